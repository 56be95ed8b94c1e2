"""MONAI's trainer, made to resume, to use mixed precision, and to run in several processes."""

import hashlib
import itertools
import logging
import os
import pickle
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
import torch
from ignite.engine import Events
from monai.engines import PrepareBatch, SupervisedTrainer
from monai.handlers import TensorBoardStatsHandler
from monai.inferers import Inferer
from monai.transforms import Compose, Randomizable, Transform
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, Dataset
from torch.utils.tensorboard import SummaryWriter

from shadowlayer.errors import InputError, OptionError
from shadowlayer.io.staging import staged
from shadowlayer_monai.engines import distributed
from shadowlayer_monai.exits import errors_as_exit

CHECKPOINTS = "checkpoints"
_CHECKPOINT_FORMAT = 1
_MOST_WORKERS = 8
_log = logging.getLogger("shadowlayer")


class PrepareSlices(PrepareBatch):
    """Move a batch whose label is a dictionary of tensors to the device."""

    def __call__(
        self,
        batchdata: dict[str, Any],
        device: str | torch.device | None = None,
        non_blocking: bool = False,
        **kwargs: Any,
    ) -> tuple[Tensor, dict[str, Tensor]]:
        label = {name: value.to(device, non_blocking=non_blocking) for name, value in batchdata["label"].items()}
        return batchdata["image"].to(device, non_blocking=non_blocking), label


class TrainingInferer(Inferer):
    """The forward pass of training. MONAI's own `amp` applies only to CUDA.

    Args:
        bfloat16: About a third faster on a processor that has such instructions, and far slower on one that has not.
            By default it is used on the GPUs and processors that have them.
    """

    def __init__(self, bfloat16: bool | None = None) -> None:
        self.bfloat16 = bfloat16

    def uses_bfloat16(self, device: torch.device) -> bool:
        if self.bfloat16 is not None:
            return self.bfloat16
        if device.type == "cuda":
            return torch.cuda.get_device_capability(device)[0] >= 8
        return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()

    def __call__(self, inputs: Tensor, network: Any, *args: Any, **kwargs: Any) -> Any:
        is_wanted = self.uses_bfloat16(inputs.device)
        with torch.autocast(inputs.device.type, torch.bfloat16) if is_wanted else nullcontext():
            return network(inputs)


class SeededDataset(Dataset):
    """An endless dataset whose item n depends on the seed and on n alone, however many workers or restarts.

    Args:
        transform: Makes an item. A `Compose` is called on an empty dictionary, and anything else on n. Every
            `Randomizable` in it draws from one stream of random numbers.
        seed: One or more whole numbers from 0 up.

    Example:
        >>> from monai.transforms import Lambda, RandGaussianNoised
        >>> noise = Compose([Lambda(lambda _: {"image": torch.zeros(1, 2, 2)}), RandGaussianNoised("image", prob=1)])
        >>> dataset = SeededDataset(noise, seed=0)
        >>> [torch.equal(dataset[7]["image"], dataset[n]["image"]) for n in (7, 8)]
        [True, False]
    """

    def __init__(self, transform: Callable[[Any], Any], seed: int | Sequence[int]) -> None:
        self.transform = transform
        self.seed = seed
        self._random_parts = [part for part in _parts_of(transform) if isinstance(part, Randomizable)]

    def __getitem__(self, index: int) -> Any:
        state = np.random.RandomState(np.append(self.seed, index))
        # `Compose.set_random_state` would seed a new generator for each transform, which costs more than most of them.
        for part in self._random_parts:
            part.R = state
        return self.transform({} if isinstance(self.transform, Compose) else index)


def _parts_of(holder: object) -> Iterator[object]:
    """Every transform that `holder` is or holds, at any depth."""
    if isinstance(holder, Transform | Randomizable):
        yield holder
        holder = vars(holder)
    if isinstance(holder, dict):
        holder = list(holder.values())
    if isinstance(holder, list | tuple):
        for part in holder:
            yield from _parts_of(part)


class _Numbers:
    """The draws of this process, from `start` on."""

    start = 0

    def __iter__(self) -> Iterator[int]:
        count = distributed.process_count()
        return itertools.count(self.start * count + distributed.rank(), count)


class Trainer(SupervisedTrainer):
    """Saves a checkpoint after each epoch, and carries on from it when it is run again. It logs to TensorBoard.

    Args:
        name: Of the checkpoint and of the loss's curve.
        batch_size: For each process.
        num_workers: By default none on a CPU, where they would take cores from the network, and several for a GPU.
        amp: On a GPU where the inferer does not use bfloat16, use float16 with a scaled loss.
        data_key: Tells this run's data from any other. A checkpoint of other data or settings is refused.
        also_saved: Further objects that have a `state_dict`.
    """

    def __init__(
        self,
        *,
        device: str | torch.device,
        max_epochs: int,
        epoch_length: int,
        dataset: SeededDataset,
        batch_size: int,
        network: nn.Module,
        inferer: TrainingInferer,
        loss_function: nn.Module,
        optimizer: torch.optim.Optimizer,
        lr_scheduler: torch.optim.lr_scheduler.LRScheduler,
        output_dir: str,
        prepare_batch: PrepareBatch | None = None,
        name: str = "loss",
        num_workers: int | None = None,
        amp: bool = True,
        data_key: str = "",
        also_saved: Mapping[str, Any] | None = None,
        train_handlers: Sequence[Any] = (),
    ) -> None:
        device = torch.device(device)
        is_gpu, self.numbers = device.type == "cuda", _Numbers()
        super().__init__(
            device=device,
            max_epochs=max_epochs,
            epoch_length=epoch_length,
            train_data_loader=_loader(dataset, self.numbers, batch_size, num_workers, is_gpu=is_gpu),
            prepare_batch=prepare_batch or PrepareSlices(),
            non_blocking=is_gpu,
            network=network,
            inferer=inferer,
            loss_function=loss_function,
            optimizer=optimizer,
            amp=amp and is_gpu and not inferer.uses_bfloat16(device),
            optim_set_to_none=True,
            decollate=False,
        )
        self.name, self.output_dir, self.batch_size = name, Path(output_dir), batch_size
        self.parts = {"network": network, "optimizer": optimizer, "lr_scheduler": lr_scheduler, **(also_saved or {})}
        self.settings = {
            "data": data_key,
            "seed": dataset.seed,
            "epochs": max_epochs,
            "steps_per_epoch": epoch_length,
            "batch_size": batch_size * distributed.process_count(),
            "optimizer": repr(optimizer),
        }
        self.inferer: TrainingInferer
        self.losses: list[float] = []
        self._epochs_losses: list[Tensor] = []
        self.add_event_handler(Events.ITERATION_COMPLETED, self._finish_step)
        self.add_event_handler(Events.EPOCH_COMPLETED, self._finish_epoch)
        if distributed.is_first():
            self._register_handlers(train_handlers)
            # Last, so that what a validation has learned is saved too.
            self.add_event_handler(Events.EPOCH_COMPLETED, self._save)

    @property
    def checkpoint(self) -> Path:
        return self.output_dir / CHECKPOINTS / f"{self.name}.pt"

    @property
    def precision(self) -> str:
        return "float16" if self.amp else "bfloat16" if self.inferer.uses_bfloat16(self.state.device) else "float32"

    @errors_as_exit()
    def run(self) -> None:  # type: ignore[override]
        sample = torch.cat([value.flatten()[:64].float() for value in self.network.state_dict().values()])
        self.settings["starting weights"] = hashlib.sha256(sample.cpu().numpy().tobytes()).hexdigest()
        if self.checkpoint.exists():
            self._resume()
        if self.state.epoch == self.state.max_epochs:
            return
        self.numbers.start = self.state.iteration * self.batch_size
        if distributed.is_joined():
            self.network = DistributedDataParallel(self.network)
        with self._tensorboard() if distributed.is_first() else nullcontext():
            try:
                super().run()
            except KeyboardInterrupt:
                raise SystemExit("Stopped. Give the same command again to resume.") from None
        self._dataloader_iter = None  # This ends the workers.

    def _tensorboard(self) -> SummaryWriter:
        writer = SummaryWriter(str(self.output_dir / "tensorboard"))
        TensorBoardStatsHandler(
            writer,
            tag_name=self.name,
            iteration_log=lambda _, step: step % 10 == 0,
            output_transform=itemgetter("loss"),
        ).attach(self)
        return writer

    def _finish_step(self) -> None:
        self.parts["lr_scheduler"].step()
        self._epochs_losses.append(self.state.output["loss"].detach())  # Reading it now would stall a GPU.

    def _finish_epoch(self) -> None:
        losses, self._epochs_losses = torch.stack(self._epochs_losses).float().cpu(), []
        if not torch.stack([value.isfinite().all() for value in self.network.state_dict().values()]).all():
            raise OptionError(f"training diverged in epoch {self.state.epoch}; start afresh with a lower learning_rate")
        self.losses += losses.tolist()
        if distributed.is_first():
            _log.info(f"Epoch {self.state.epoch} of {self.state.max_epochs}: {self.name} {losses.nanmean():.4f}")

    def _save(self) -> None:
        content = {
            "format_version": _CHECKPOINT_FORMAT,
            "settings": self.settings,
            "epoch": self.state.epoch,
            "losses": self.losses,
            **{name: part.state_dict() for name, part in self.parts.items()},
        }
        with staged(self.checkpoint.parent) as stage, (stage / self.checkpoint.name).open("wb") as file:
            torch.save(content, file)

    def _resume(self) -> None:
        afresh = f"choose another output folder, or delete {self.checkpoint.parent} to start afresh"
        try:
            content = torch.load(self.checkpoint, map_location="cpu", weights_only=True)
            changed = [name for name, value in self.settings.items() if content["settings"].get(name) != value]
        except (OSError, RuntimeError, EOFError, KeyError, pickle.UnpicklingError) as error:
            raise InputError(f"{self.checkpoint} is damaged; {afresh}") from error
        if changed:
            raise InputError(f"the unfinished run in {self.output_dir} had other {', '.join(changed)}; {afresh}")
        for name, part in self.parts.items():
            part.load_state_dict(content[name])
        self.losses, self.state.epoch = content["losses"], content["epoch"]
        self.state.iteration = self.state.epoch * self.state.epoch_length
        if distributed.is_first():
            _log.info(f"Resuming after epoch {self.state.epoch} of {self.state.max_epochs}.")


def _loader(
    dataset: SeededDataset, numbers: _Numbers, batch_size: int, workers: int | None, *, is_gpu: bool
) -> DataLoader:
    # Only a forked worker shares the mapped volumes; any other kind gets a copy of them all.
    can_fork = sys.platform == "linux"
    if workers is None:
        cores = (os.cpu_count() or 1) // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
        workers = min(_MOST_WORKERS, max(0, cores - 1)) if is_gpu and can_fork else 0
    context = "fork" if workers and can_fork else None
    return DataLoader(
        dataset, batch_size, sampler=numbers, num_workers=workers, multiprocessing_context=context, pin_memory=is_gpu
    )
