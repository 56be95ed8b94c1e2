"""Several processes under `torchrun`. Each function also works in a single process."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

import torch
from torch import distributed

_PATIENCE = timedelta(hours=6)
"""The others wait while the first process prepares or scores every volume."""


def join() -> None:
    if "RANK" not in os.environ:
        raise SystemExit("error: multi_gpu_train.yaml must be started by torchrun")
    if torch.cuda.is_available():
        if int(os.environ["LOCAL_WORLD_SIZE"]) > torch.cuda.device_count():
            raise SystemExit(f"error: there are more processes than this machine's {torch.cuda.device_count()} GPUs")
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    distributed.init_process_group("nccl" if torch.cuda.is_available() else "gloo", timeout=_PATIENCE)


def leave() -> None:
    distributed.barrier()
    distributed.destroy_process_group()


def own_device() -> torch.device:
    return torch.device(f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if torch.cuda.is_available() else "cpu")


def is_joined() -> bool:
    return distributed.is_available() and distributed.is_initialized()


def rank() -> int:
    return distributed.get_rank() if is_joined() else 0


def process_count() -> int:
    return distributed.get_world_size() if is_joined() else 1


def is_first() -> bool:
    """The first process alone logs, scores and writes."""
    return rank() == 0


@contextmanager
def first_then_others() -> Iterator[None]:
    """For work that the first process leaves on disk, where the others then find it."""
    if int(os.environ.get("WORLD_SIZE", 1)) > process_count():
        raise SystemExit("error: under torchrun, lay multi_gpu_train.yaml over the config")
    if not is_first():
        distributed.barrier()
    yield
    if is_first() and is_joined():
        distributed.barrier()
