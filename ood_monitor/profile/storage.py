"""A profile on disk: one safetensors file, with the contents as JSON in its header."""

import json
from os import PathLike
from pathlib import Path

import safetensors.numpy
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError, safe_open

from ood_monitor.errors import ProfileError
from ood_monitor.files import staged
from ood_monitor.profile.profile import Contents, Profile, content_id

FORMAT_VERSION = 1
MAX_PROFILE_BYTES = 4 * 2**30
# One key only: safetensors writes several in a random order, and files would differ.
HEADER_KEY = "ood_monitor_profile"


class _Envelope(BaseModel):
    format_version: int
    id: str = ""
    contents: str = ""


def save_profile(profile: Profile, path: Path, *, overwrite: bool = False) -> None:
    envelope = _Envelope(format_version=FORMAT_VERSION, id=profile.id, contents=profile.text)
    stored = safetensors.numpy.save(profile.arrays, {HEADER_KEY: envelope.model_dump_json()})
    with staged(path, overwrite=overwrite) as draft:
        draft.write_bytes(stored)


def load_profile(path: str | PathLike[str]) -> Profile:
    """Read and verify a profile. Raises ProfileError, which names the file and the fault."""
    file = Path(path).expanduser()
    if not file.is_file():
        raise ProfileError(
            f"There is no profile at {file}. "
            f"Make one with: ood-monitor calibrate DRIVE... -o {file}"
        )
    if file.stat().st_size > MAX_PROFILE_BYTES:
        raise ProfileError(
            f"{file} is over {MAX_PROFILE_BYTES >> 30} GiB, the limit for a profile."
        )
    try:
        with safe_open(file, framework="numpy") as stored:
            envelope = _Envelope.model_validate_json((stored.metadata() or {}).get(HEADER_KEY, ""))
            if envelope.format_version != FORMAT_VERSION:
                raise ProfileError(
                    f"{file} has profile format {envelope.format_version}, and this release reads "
                    f"format {FORMAT_VERSION}. Upgrade ood_monitor."
                )
            arrays = {name: stored.get_tensor(name) for name in stored.keys()}  # noqa: SIM118
    except (SafetensorError, ValidationError, TypeError):
        raise ProfileError(f"{file} is damaged, or is not a profile.") from None
    except OSError as error:
        raise ProfileError(f"Cannot read the profile {file}: {error}") from None
    if content_id(envelope.contents, arrays) != envelope.id:
        raise ProfileError(f"{file} is damaged: its contents no longer match its id {envelope.id}.")
    try:
        contents = Contents.model_validate(json.loads(envelope.contents))
    except ValidationError as error:
        raise ProfileError(
            f"{file} holds settings that this release does not know. Upgrade ood_monitor.\n{error}"
        ) from None
    return Profile(contents, arrays, envelope.contents)
