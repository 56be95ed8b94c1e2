"""What makes a real breast harder to read than a drawing of one."""

import numpy as np

from shadowlayer.phantom.noise import Noise, power, smoothstep


class Clutter:
    """Lines that are no boundary, dark ducts, uneven layers and ragged edges, each in an amount of its own.

    Every method takes a frame's position in mm: `y` along the sweep, `z` down and `x` across.
    """

    def __init__(self, rng: np.random.Generator, noise: Noise) -> None:
        uniform = rng.uniform
        self.lobules = noise.field(uniform(14, 34), uniform(4, 10))
        self.leaves = noise.field(uniform(20, 60), uniform(2, 6))
        self.gaps = noise.field(uniform(4, 12), uniform(1.5, 4))
        self.ducts = noise.field(uniform(2.5, 9), uniform(0.8, 2.2))
        self.clouds = noise.field(uniform(15, 50), uniform(5, 14))
        self.ripples = noise.field(uniform(2, 5), uniform(1, 3))
        self.tails, self.tail_db = noise.field(uniform(2, 7), 40), uniform(0, 3)
        self.wall_db, self.leaf_db, self.duct_db = uniform(-5, 14), uniform(0, 14), max(0, uniform(-4, 10))
        self.cloud_db, self.ripple_mm = uniform(0, 2.2), uniform(0.03, 0.25)
        self.inner_fat_db = uniform(-2, 2.5)
        self.bubbles, self.bubble_db = noise.field(uniform(1.5, 4), 200), max(0, uniform(-5, 6))
        self.near_db, self.near_mm = uniform(-2, 7), uniform(3, 10)

    def rippled(self, plane: np.ndarray, y: float, z: np.ndarray, x: np.ndarray) -> np.ndarray:
        """Move each voxel a little up or down. The skin stays straight."""
        shown_mm = z[:, None] + self.ripple_mm * smoothstep(z[:, None] / 2 - 1.5) * self.ripples.frame(y, z, x)
        return np.take_along_axis(plane, (shown_mm / (2 * z[0])).astype(int).clip(0, len(z) - 1), axis=0)

    def level_db(
        self, y: float, z: np.ndarray, x: np.ndarray, *, gland: np.ndarray, inner: np.ndarray, lung: np.ndarray
    ) -> np.ndarray:
        """`gland`, `inner` (the second layer) and `lung` are memberships from 0 to 1."""
        ducts = smoothstep(2 * self.ducts.frame(y, z, x) - 1.6)
        uneven_db = self.cloud_db * self.clouds.frame(y, z, x) + self.tail_db * lung * self.tails.frame(y, z, x)
        return uneven_db - self.duct_db * ducts * gland + self.inner_fat_db * (inner - gland)

    def near_loss_db(self, y: float, z: np.ndarray, x: np.ndarray) -> np.ndarray:
        """A dim field near the probe, and thin streaks under bubbles in the gel."""
        streaks = (self.bubbles.frame(y, z, x) - 1).clip(0, 1.5)
        return self.near_db * np.exp(-z[:, None] / self.near_mm) + self.bubble_db * streaks

    def lines(self, y: float, z: np.ndarray, x: np.ndarray, *, fat: np.ndarray, deep: np.ndarray) -> np.ndarray:
        """The power of the walls of fat lobules, and of the long flat leaves under the first boundary."""
        gaps = self.gaps.frame(y, z, x).clip(None, 1)
        walls = _zero_line(self.lobules.frame(y, z, x), 0.8 / self.lobules.down_mm)
        leaves = _zero_line(self.leaves.frame(y, z, x) - 0.7, 0.8 / self.leaves.down_mm)
        return fat * walls * power(self.wall_db + 5 * gaps) + deep * leaves * power(self.leaf_db - 4 * gaps.clip(-1))


def _zero_line(values: np.ndarray, width: float) -> np.ndarray:
    """Bright where a field changes sign, and only where that contour faces the probe."""
    down, across = np.abs(np.gradient(values))
    return 0.4 * smoothstep(1 - 2 * np.abs(values) / width) * down / (down + across + 1e-6)
