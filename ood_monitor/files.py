"""Where the product keeps files, and how it writes them without ever leaving half of one."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from ood_monitor.errors import OutputError


def cache_dir() -> Path:
    """The folder for what can be made again, such as compiled models."""
    return platformdirs.user_cache_path("ood_monitor", ensure_exists=True)


def default_profile_path() -> Path:
    """Where `calibrate` writes, and the launch file looks, unless told otherwise."""
    return platformdirs.user_data_path("ood_monitor") / "default.profile"


def require_free(path: Path, *, overwrite: bool) -> None:
    """Refuse to replace a user's file unasked. Call it before long work, too."""
    if path.is_dir():
        if any(path.iterdir()):
            raise OutputError(f"{path} is a folder that already holds files. Choose another name.")
    elif path.exists() and not path.is_file():
        raise OutputError(f"{path} is not a regular file. Give the name of one to write.")
    elif path.exists() and path.stat().st_size and not overwrite:
        raise OutputError(f"{path} already exists. Choose another name, or pass --force.")


@contextmanager
def staged(path: Path, *, overwrite: bool = False) -> Iterator[Path]:
    """Yield a scratch path for a file or folder, which becomes `path` in one step on success."""
    require_free(path, overwrite=overwrite)
    target = path.resolve()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".partial-") as scratch:
            draft = Path(scratch) / target.name
            yield draft
            for written in (draft, *draft.rglob("*")):
                _flush_to_disk(written)
            draft.replace(target)
    except OSError as error:
        raise OutputError(f"Cannot write {path}: {error}") from error


def _flush_to_disk(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
