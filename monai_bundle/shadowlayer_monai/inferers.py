"""Two-view inference for MONAI's engines."""

from typing import Any

import numpy as np
import torch
from monai.inferers import Inferer
from torch import Tensor

from shadowlayer.layers.views import View, read_views


class TwoViewInferer(Inferer):
    """Apply a 2D layer network to the axial and sagittal slices of working images, (batch, 1, sweep, depth, lateral).

    Returns the views of each image, which `AssembleResultd` fuses.
    """

    def __call__(self, inputs: Tensor, network: Any, *args: Any, **kwargs: Any) -> list[list[View]]:
        def predict(slices: np.ndarray) -> np.ndarray:
            with torch.inference_mode():  # It holds per thread, and this runs on a worker.
                return network(torch.from_numpy(slices).to(inputs.device)).float().cpu().numpy()

        return [read_views(image, predict) for image in inputs[:, 0].cpu().numpy()]
