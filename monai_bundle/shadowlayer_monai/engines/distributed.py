"""Choosing a device, and joining the processes that `torchrun` has started. `ignite.distributed` does the rest."""

import os
from datetime import timedelta

import ignite.distributed as idist
import torch

from shadowlayer.errors import OptionError

_TIMEOUT = timedelta(hours=6)
"""The others wait while the first process prepares or scores every volume."""


def join() -> None:
    """Join the other processes, by NCCL with a GPU for each, or by gloo on CPUs.

    Raises:
        OptionError: `torchrun` did not start this process, or started more than there are GPUs.
    """
    if "RANK" not in os.environ:
        raise OptionError("multi_gpu_train.yaml must be started by torchrun")
    gpus = torch.cuda.device_count()
    if 0 < gpus < int(os.environ["LOCAL_WORLD_SIZE"]):
        raise OptionError(f"there are more processes than this machine's {gpus} GPUs")
    idist.initialize("nccl" if gpus else "gloo", timeout=_TIMEOUT)


def check_joined() -> None:
    """Refuse processes that would each train alone, into one folder.

    Raises:
        OptionError: `torchrun` started several processes, and they have not joined.
    """
    if int(os.environ.get("WORLD_SIZE", 1)) > idist.get_world_size():
        raise OptionError("under torchrun, lay multi_gpu_train.yaml over the config")


def best_device() -> torch.device:
    """Give this process's GPU if there is one, or else the CPU."""
    return torch.device("cuda", torch.cuda.current_device()) if torch.cuda.is_available() else torch.device("cpu")
