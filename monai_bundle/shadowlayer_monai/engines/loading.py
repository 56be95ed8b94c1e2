"""The endless, repeatable supply of training batches."""

import itertools
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import ignite.distributed as idist
import numpy as np
import torch
from monai.engines import PrepareBatch
from monai.transforms import Compose, Randomizable, Transform
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from shadowlayer.training_api import usable_cpus

_MAX_WORKERS = 8  # Set by eye.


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
        >>> seventh, again, eighth = (dataset[n]["image"] for n in (7, 7, 8))
        >>> seventh.equal(again), seventh.equal(eighth)
        (True, False)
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


class EndlessSampler:
    """Counts upwards. Under `torchrun` the processes take turns, so that each has items of its own.

    Attributes:
        start: How many items this process has drawn in earlier runs.
    """

    start = 0

    def __iter__(self) -> Iterator[int]:
        processes = idist.get_world_size()
        return itertools.count(self.start * processes + idist.get_rank(), processes)


def endless_loader(dataset: SeededDataset, batch_size: int, num_workers: int | None, *, is_gpu: bool) -> DataLoader:
    """Batch a dataset's items in order.

    Args:
        dataset: The items.
        batch_size: For each process.
        num_workers: None gives a GPU several, and a CPU none, since they would take cores from the network.
        is_gpu: Whether the batches go to a GPU.

    Returns:
        A loader whose `sampler` is an `EndlessSampler`.
    """
    # Only a forked worker shares the mapped volumes; any other kind gets a copy of them all.
    can_fork = sys.platform == "linux"
    if num_workers is None:
        spare_cpus = usable_cpus() // int(os.environ.get("LOCAL_WORLD_SIZE", 1)) - 1
        num_workers = min(_MAX_WORKERS, max(0, spare_cpus)) if is_gpu and can_fork else 0
    return DataLoader(
        dataset,
        batch_size,
        sampler=EndlessSampler(),
        num_workers=num_workers,
        multiprocessing_context="fork" if num_workers and can_fork else None,
        pin_memory=is_gpu,
        generator=torch.Generator(),  # Or else it would take a number from the network's own stream.
    )


class PrepareSlices(PrepareBatch):
    """Moves a batch whose `label` is a dictionary of tensors to the device."""

    def __call__(
        self,
        batchdata: dict[str, Any],
        device: str | torch.device | None = None,
        non_blocking: bool = False,
        **kwargs: Any,
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """Give the batch's image and its labels, on `device`."""
        label = {name: value.to(device, non_blocking=non_blocking) for name, value in batchdata["label"].items()}
        return batchdata["image"].to(device, non_blocking=non_blocking), label
