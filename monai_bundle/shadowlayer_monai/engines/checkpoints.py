"""Saving a run after each epoch, and carrying on from there."""

import hashlib
import logging
import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import ignite.distributed as idist
import torch
from ignite.engine import Events
from ignite.handlers import Checkpoint, DiskSaver

from shadowlayer.errors import InputError, OutputError

CHECKPOINTS = "checkpoints"
"""The folder, in a run's output folder, that holds its checkpoints."""

_FORMAT_VERSION = 2
"""Format 1, of release 0.4.0, has other names for the attention blocks' weights, and fewer settings."""

_log = logging.getLogger("shadowlayer")


class ResumeHandler:
    """Saves a `SeededTrainer`'s checkpoint after each epoch, and loads it at the start if there is one.

    MONAI's `CheckpointSaver` overwrites in place and ignite's `Checkpoint` deletes before it writes, so with either a
    killed run could lose its only checkpoint. List this handler last: it then saves what a validation has learned, and
    a validation at the start sees the starting weights. Under `torchrun`, every process needs it.

    Args:
        path: The checkpoint's file.
        save_dict: Objects that have a `state_dict`, among them `network` and `optimizer`.
        data_key: Tells this run's data from any other.
        settings: Further plain values that shape the run. A checkpoint is refused if one of these differs, or the
            data, the starting weights, the optimiser or the trainer's own settings.
        data_key_of_0_4: What release 0.4.0 made of the same data, if that is not `data_key`.
    """

    def __init__(
        self,
        path: str | Path,
        save_dict: Mapping[str, Any],
        data_key: str = "",
        settings: Mapping[str, Any] | None = None,
        data_key_of_0_4: str | None = None,
    ) -> None:
        self.path = Path(path).absolute()  # `DiskSaver` would take a leading ~ for the home folder.
        self.save_dict = save_dict
        self.settings = {"data": data_key, "optimizer": repr(save_dict["optimizer"]), **(settings or {})}
        self.data_key_of_0_4 = data_key_of_0_4 or data_key

    def attach(self, engine: Any) -> None:
        """Resume a run when it starts, and save it after each epoch.

        Args:
            engine: The run's `SeededTrainer`. Its settings are added to this handler's.
        """
        self.settings |= engine.settings
        engine.add_event_handler(Events.STARTED, self._resume)
        engine.add_event_handler(Events.EPOCH_COMPLETED, self._save)

    def _save(self, engine: Any) -> None:
        content = {
            "format_version": _FORMAT_VERSION,
            "settings": self.settings,
            "epoch": engine.state.epoch,
            "losses": engine.losses,
            **{name: part.state_dict() for name, part in self.save_dict.items()},
        }
        try:
            DiskSaver(self.path.parent, require_empty=False)(content, self.path.name)
        except (OSError, RuntimeError) as error:  # Torch reports a full disk as the latter.
            raise OutputError(f"cannot write {self.path}: {error}") from error

    def _resume(self, engine: Any) -> None:
        weights = self.save_dict["network"].state_dict().values()
        sample = torch.cat([value.flatten()[:64].float() for value in weights])
        self.settings["starting weights"] = hashlib.sha256(sample.cpu().numpy().tobytes()).hexdigest()
        if not self.path.exists():
            return
        content = self._read()
        Checkpoint.load_objects(self.save_dict, content)
        engine.load_state_dict({**engine.state_dict(), "iteration": content["epoch"] * engine.state.epoch_length})
        engine.losses = content["losses"]
        if idist.get_rank() == 0:
            _log.info(f"Resuming after epoch {engine.state.epoch} of {engine.state.max_epochs}.")

    def _read(self) -> dict[str, Any]:
        afresh = f"choose another output folder, or delete {self.path.parent} to start afresh"
        try:
            content = torch.load(self.path, map_location="cpu", weights_only=True)
            version = content["format_version"]
            saved = content["settings"]
        except (OSError, RuntimeError, EOFError, KeyError, pickle.UnpicklingError) as error:
            raise InputError(f"{self.path} is damaged; {afresh}") from error
        if version > _FORMAT_VERSION:
            raise InputError(f"{self.path} was written by a later ShadowLayer; upgrade to resume it")
        wanted = self.settings
        if version == 1:
            wanted = {name: wanted[name] for name in saved} | {"data": self.data_key_of_0_4}
        if changed := [name for name, value in wanted.items() if saved.get(name) != value]:
            raise InputError(
                f"the unfinished run in {self.path.parent.parent} had other {', '.join(changed)}; {afresh}"
            )
        return content
