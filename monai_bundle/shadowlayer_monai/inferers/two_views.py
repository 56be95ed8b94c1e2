"""Two-view inference for MONAI's engines."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from monai.inferers import Inferer
from torch import Tensor

from shadowlayer.training_api import NETWORK_THREADS, Predict, View, read_views

_THREADS_LOCK = threading.Lock()


class TwoViewInferer(Inferer):
    """Applies a 2D layer network to the axial and the sagittal slices of working images."""

    def __call__(self, inputs: Tensor, network: Any, *args: Any, **kwargs: Any) -> list[list[View]]:
        """Read both views.

        Args:
            inputs: Working images, (batch, 1, sweep, depth, lateral), uint8.
            network: A layer network in eval mode.
            *args: Unused.
            **kwargs: Unused.

        Returns:
            The views of each image, which `AssembleResultd` fuses.
        """
        predict = numpy_predictor(network, inputs.device)
        images = inputs[:, 0].cpu().numpy()
        with side_by_side(images.shape[1] if inputs.is_cpu else 1) as threads:
            return [read_views(image, predict, threads=threads) for image in images]


def numpy_predictor(network: Any, device: torch.device | str = "cpu") -> Predict:
    """Let a torch network stand in for an ONNX one.

    Args:
        network: In eval mode.
        device: Where it is.

    Returns:
        A function from (N, 1, H, W) float32 arrays to (N, channels, H, W) ones.
    """

    def predict(slices: np.ndarray) -> np.ndarray:
        with torch.inference_mode():  # It holds per thread, and this runs on a worker.
            return network(torch.from_numpy(slices).to(device)).float().cpu().numpy()

    return predict


@contextmanager
def side_by_side(slices: int) -> Iterator[int]:
    """Share torch's threads out among slices that run at once.

    One slice is too small to keep several threads busy. Their number is the whole process's, so servers take turns.

    Args:
        slices: How many there are in all.

    Yields:
        How many to run at once.
    """
    with _THREADS_LOCK:
        threads = torch.get_num_threads()
        workers = min(threads, slices, NETWORK_THREADS)
        torch.set_num_threads(threads // workers)
        try:
            yield workers
        finally:
            torch.set_num_threads(threads)
