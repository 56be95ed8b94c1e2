"""MONAI's trainer, made to resume exactly, to use bfloat16 on a CPU, and to run in several processes."""

import logging
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import ignite.distributed as idist
import numpy as np
import torch
from ignite.engine import Engine, Events
from monai.engines import PrepareBatch, SupervisedTrainer
from monai.inferers import Inferer
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from shadowlayer.errors import Option, OptionError
from shadowlayer_monai.engines.loading import PrepareSlices, SeededDataset, endless_loader

_log = logging.getLogger("shadowlayer")


class TrainingInferer(Inferer):
    """The forward pass of training. MONAI's own `amp` applies only to CUDA.

    Args:
        bfloat16: About a third faster on a CPU that has such instructions, and far slower on one that has not.
            By default it is used on the GPUs and CPUs that have them.
    """

    def __init__(self, bfloat16: bool | None = None) -> None:
        self.bfloat16 = bfloat16

    def uses_bfloat16(self, device: torch.device) -> bool:
        """Say whether the network runs in bfloat16.

        Args:
            device: Where it runs. Its support for the type decides, unless `bfloat16` was given.
        """
        if self.bfloat16 is not None:
            return self.bfloat16
        if device.type == "cuda":
            return torch.cuda.get_device_capability(device)[0] >= 8
        return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()

    def __call__(self, inputs: Tensor, network: Any, *args: Any, **kwargs: Any) -> Any:
        """Give what `network` makes of the batch `inputs`."""
        is_wanted = self.uses_bfloat16(inputs.device)
        with torch.autocast(inputs.device.type, torch.bfloat16) if is_wanted else nullcontext():
            return network(inputs)


class SeededTrainer(SupervisedTrainer):
    """A trainer whose every epoch depends on the seed and the saved state alone, so that a run can be resumed exactly.

    It stops a run that diverges, and gives handlers each epoch's mean loss as the metric `name`.

    Args:
        device: Where the network is.
        dataset: The endless supply of items.
        batch_size: For each process.
        inferer: Chooses the precision.
        prepare_batch: By default, for items with an `image` and a dictionary of tensors as `label`.
        name: Of the loss, in the log and in `training.json`.
        num_workers: By default none on a CPU, and several for a GPU.
        amp: On a GPU where the inferer does not use bfloat16, use float16 with a scaled loss.
        train_handlers: As for MONAI's trainer. A `ResumeHandler` goes last.
        **options: The other arguments of `monai.engines.SupervisedTrainer`.

    Attributes:
        settings: What a resumed run must share with the run that it carries on.
        losses: Of every step so far, in this process.
    """

    inferer: TrainingInferer

    def __init__(
        self,
        *,
        device: str | torch.device,
        dataset: SeededDataset,
        batch_size: int,
        inferer: TrainingInferer,
        prepare_batch: PrepareBatch | None = None,
        name: str = "loss",
        num_workers: int | None = None,
        amp: bool = True,
        train_handlers: Sequence[Any] = (),
        **options: Any,
    ) -> None:
        device = torch.device(device)
        is_gpu = device.type == "cuda"
        self.loader = endless_loader(dataset, batch_size, num_workers, is_gpu=is_gpu)
        super().__init__(
            device=device,
            train_data_loader=self.loader,
            prepare_batch=prepare_batch or PrepareSlices(),
            non_blocking=is_gpu,
            inferer=inferer,
            amp=amp and is_gpu and not inferer.uses_bfloat16(device),
            optim_set_to_none=True,
            decollate=False,
            **options,
        )
        self.name = name
        self.settings = {
            "seed": dataset.seed,
            "epochs": self.state.max_epochs,
            "steps_per_epoch": self.state.epoch_length,
            "batch_size": batch_size * idist.get_world_size(),
        }
        self.losses: list[float] = []
        self._unread_losses: list[Tensor] = []
        self.add_event_handler(Events.EPOCH_STARTED, self._start_epoch)
        self.add_event_handler(Events.ITERATION_COMPLETED, self._keep_loss)
        self.add_event_handler(Events.EPOCH_COMPLETED, self._finish_epoch)
        self.add_event_handler(Events.EXCEPTION_RAISED, self._stop)
        self._register_handlers(train_handlers)  # After ours, so that a run that has diverged is not saved.

    @property
    def precision(self) -> str:
        """The name of the floating-point type that the forward pass uses."""
        return "float16" if self.amp else "bfloat16" if self.inferer.uses_bfloat16(self.state.device) else "float32"

    def run(self) -> None:  # type: ignore[override]
        """Train until the last epoch.

        Raises:
            OptionError: The weights are no longer finite.
        """
        if idist.get_world_size() > 1:
            self.network: nn.Module = DistributedDataParallel(self.network)
        super().run()
        self._dataloader_iter = None  # This ends the workers.

    def _start_epoch(self) -> None:
        sampler: Any = self.loader.sampler
        sampler.start = self.state.iteration * self.loader.batch_size
        # For dropout and the like.
        entropy = np.append(self.settings["seed"], [self.state.epoch, idist.get_rank()])
        torch.manual_seed(np.random.default_rng(entropy).integers(2**32))

    def _keep_loss(self) -> None:
        self._unread_losses.append(self.state.output["loss"].detach())  # Reading it now would stall a GPU.

    def _finish_epoch(self) -> None:
        if not torch.stack([value.isfinite().all() for value in self.network.state_dict().values()]).all():
            raise OptionError(
                f"training diverged in epoch {self.state.epoch}; start afresh with a lower ", Option("learning_rate")
            )
        losses = torch.stack(self._unread_losses).float().cpu()
        self._unread_losses.clear()
        self.losses += losses.tolist()
        self.state.metrics[self.name] = losses.nanmean().item()

    @staticmethod
    def _stop(_engine: Engine, error: BaseException) -> None:
        """Raise before `StatsHandler` can, which would first log a traceback, even of a message for the user."""
        if isinstance(error, KeyboardInterrupt):
            _log.warning("Stopped. Give the same command again to resume.")
        raise error
