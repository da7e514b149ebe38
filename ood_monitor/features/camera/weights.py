"""Finding a network's weights, and telling whether they have changed."""

import hashlib
import threading
from collections.abc import Iterable
from pathlib import Path

from ood_monitor.errors import ConfigError, ModelError

_HUB_FILE = "model.safetensors"
_downloading = threading.Lock()


def sha256_of(paths: Iterable[Path]) -> str:
    """The SHA-256 of the files' bytes, one after another."""
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                digest.update(block)
    return digest.hexdigest()


def hub_weights(model: str) -> Path:
    """A timm model's pretrained weights, downloaded only if the hub's local cache lacks them."""
    # Nearly every model lives under its own name, which saves importing timm to ask.
    if cached := _in_hub_cache(f"timm/{model}"):
        return cached
    repository = _repository_of(model)
    with _downloading:
        return _in_hub_cache(repository) or _download(repository)


def _in_hub_cache(repository: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    found = try_to_load_from_cache(repository, _HUB_FILE)
    return Path(found) if isinstance(found, str) else None


def _repository_of(model: str) -> str:
    from ood_monitor.features.camera.timm_network import pretrained_config

    repository = pretrained_config(model).hf_hub_id
    if not repository:
        raise ConfigError(f"timm has no weights on the hub for {model}. Give a `checkpoint`.")
    return str(repository)


def _download(repository: str) -> Path:
    from huggingface_hub import constants, hf_hub_download

    # The client reads its opt-out from the environment once, on import, and from here ever after.
    users_choice = constants.HF_HUB_DISABLE_TELEMETRY
    constants.HF_HUB_DISABLE_TELEMETRY = True
    try:
        return Path(hf_hub_download(repository, _HUB_FILE))
    except Exception as error:  # The client's versions raise the errors of different HTTP stacks.
        raise ModelError(
            f"The weights of {repository} are not on this machine and could not be downloaded "
            f"({type(error).__name__}). Connect once, give a local `checkpoint`, or run "
            f"`hf download {repository} {_HUB_FILE}` elsewhere and copy that machine's hub "
            f"cache to {constants.HF_HUB_CACHE}."
        ) from error
    finally:
        constants.HF_HUB_DISABLE_TELEMETRY = users_choice
