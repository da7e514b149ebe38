"""The file from which an interrupted run carries on."""

import json
import time
from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file

from ood_monitor.errors import ConfigError, OutputError
from ood_monitor.files import staged

SAVE_EVERY_S = 60.0

Tensors = dict[str, torch.Tensor]


def write_tensors(
    path: Path, tensors: Tensors, metadata: dict[str, str], *, overwrite: bool
) -> None:
    with staged(path, overwrite=overwrite) as draft:
        try:
            save_file(tensors, draft, metadata)
        except SafetensorError as error:
            raise OutputError(f"Cannot write {path}: {error}") from error


class ResumeFile:
    """Named groups of tensors, stored with the settings under which they were made."""

    def __init__(self, path: Path, settings: Mapping[str, object]) -> None:
        self.path = path
        self._settings = json.dumps(settings)
        self._saved_at = time.monotonic()
        self.resumed = path.exists()
        if self.resumed:
            self._require_same_settings()
        else:
            # Find out now, not an epoch later, whether the folder can be written.
            self.save({})

    def load(self) -> dict[str, Tensors]:
        groups: dict[str, Tensors] = {}
        for key, tensor in load_file(self.path).items():
            group, _, name = key.partition("/")
            groups.setdefault(group, {})[name] = tensor.clone()
        return groups

    def is_due(self) -> bool:
        return time.monotonic() - self._saved_at >= SAVE_EVERY_S

    def save(self, groups: Mapping[str, Tensors]) -> None:
        tensors = {
            f"{group}/{name}": tensor.contiguous()
            for group, members in groups.items()
            for name, tensor in members.items()
        }
        write_tensors(self.path, tensors, {"settings": self._settings}, overwrite=True)
        self._saved_at = time.monotonic()

    def _require_same_settings(self) -> None:
        try:
            with safe_open(self.path, "pt") as file:
                before = json.loads((file.metadata() or {})["settings"])
                self.resumed = bool(file.keys())
        except (SafetensorError, OSError, KeyError, ValueError) as error:
            raise OutputError(
                f"Cannot resume from {self.path}: it is damaged, or not from `train` ({error}). "
                "Delete it to start again."
            ) from error
        changes = [
            f"{key} was {before.get(key)} and is now {value}"
            for key, value in json.loads(self._settings).items()
            if before.get(key) != value
        ]
        if changes and self.resumed:
            raise ConfigError(
                f"{self.path} holds an unfinished run with other settings: {'; '.join(changes)}. "
                "Repeat that run's command, choose another output, or delete the file."
            )
