"""Random numbers for a batch of frames, made on the device that holds it."""

import torch
from torch import Tensor
from torch.nn import functional

from shadowlayer.shadows.frames import FRAME_SIZE


class Draw:
    """Each result broadcasts against (count, 1, 128, 128). `y` and `x` are the pixels' centres, from 0 to 1."""

    def __init__(self, seed: int, count: int, device: torch.device) -> None:
        self.count, self.device = count, device
        self.generator = torch.Generator(device).manual_seed(seed)
        self.x = (torch.arange(FRAME_SIZE, device=device) + 0.5) / FRAME_SIZE
        self.y = self.x[:, None]

    def uniform(self, low: float, high: float, size: int = 1) -> Tensor:
        """One number for each frame, or for each of its `size` x `size` pixels."""
        return torch.empty(self.count, 1, size, size, device=self.device).uniform_(low, high, generator=self.generator)

    def chance(self, probability: float) -> Tensor:
        return self.uniform(0, 1) < probability

    def wave(self, rows: int, columns: int) -> Tensor:
        """A smooth field through that many knots of a standard normal distribution."""
        knots = torch.randn(self.count, 1, rows, columns, device=self.device, generator=self.generator)
        return functional.interpolate(knots, (FRAME_SIZE, FRAME_SIZE), mode="bilinear", align_corners=True)
