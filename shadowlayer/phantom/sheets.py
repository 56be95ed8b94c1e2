"""The thin reflectors of the fixed scanner presets: skin, fascia, ligaments, boundaries, ribs and pleura.

All levels were set by eye.
"""

import numpy as np

from shadowlayer.phantom.anatomy import Anatomy
from shadowlayer.phantom.noise import Noise, power
from shadowlayer.phantom.presets import ScannerPreset


def squared_slope(depth_mm: np.ndarray, noise: Noise) -> np.ndarray:
    """Return the squared gradient of surfaces.

    Args:
        depth_mm: Their depths, (..., sweep, lateral).
        noise: Gives the scan lines' positions.

    Returns:
        The same shape, without a unit.
    """
    axes = [(axis, at) for axis, at in zip((-2, -1), noise.axes_mm, strict=True) if len(at) > 1]
    return np.sum([np.gradient(depth_mm, at, axis=axis) ** 2 for axis, at in axes], axis=0)


class Sheets:
    """Thin reflectors, each with a depth and a strength in every scan line.

    Args:
        anatomy: The breast.
        noise: The source of randomness.
        depth_mm: The depths of the rows.
        preset: Shifts the levels.
    """

    def __init__(self, anatomy: Anatomy, noise: Noise, depth_mm: np.ndarray, preset: ScannerPreset) -> None:
        uniform = noise.rng.uniform
        self._shape = (len(depth_mm), anatomy.contact.shape[1])
        self._row_mm = 2 * float(depth_mm[0])
        first, second, third = anatomy.boundaries_mm

        def sheet(
            depth_mm: np.ndarray, level_db: tuple[float, float], patchy_db: float, where: np.ndarray | float = 1
        ) -> tuple[np.ndarray, np.ndarray]:
            patches_db = patchy_db * (noise.map(14) + 0.7 * noise.map(4) + 0.5 * noise.map(1.6) - 0.3).clip(None, 1.0)
            facing = 1 / (1 + 8 * squared_slope(depth_mm, noise))  # A mirror sends back less the more it slopes.
            strength = power(uniform(*level_db) + patches_db) * where * facing
            return depth_mm + 0.035 * patchy_db * noise.map(3), strength

        def in_fat(depth_mm: np.ndarray) -> np.ndarray:
            return (depth_mm > anatomy.dermis_mm) & (depth_mm < first)

        deep = power(preset.deep_lines_db)
        second_fascia = anatomy.fascia_mm + uniform(0.15, 0.6) * (first - anatomy.fascia_mm) + 0.6 * noise.map(10)
        self._sheets = [
            sheet(np.full_like(first, 0.3), (12, 20), 0.7),
            sheet(anatomy.dermis_mm, (10, 19), 1.5, 1 - anatomy.nipple),
            sheet(anatomy.fascia_mm, (7, 19), 3.5, in_fat(anatomy.fascia_mm) * power(preset.fascia_db)),
            sheet(second_fascia, (0, 12), 5, in_fat(second_fascia) * power(preset.fascia_db)),
            *(sheet(wall, (5, 15), 5, in_fat(wall)) for wall in anatomy.ligaments_mm),
            sheet(first, (6, 15), 4, power(preset.boundary_db)),
            sheet(anatomy.gland_floor_mm, (3, 14), 5),
            sheet(second, (11, 19), 3.5, deep),
            sheet(second - 0.7 + 0.3 * noise.map(12), (2, 14), 5),
            sheet(second + uniform(0.3, 0.7) * (third - second) + 0.4 * noise.map(20), (0, 15), 4),
            sheet(third, (8, 17), 3.5, deep * (1 - anatomy.rib)),
            *(sheet(anatomy.rib_top_mm + mm, (8, 19), 2.5, deep * anatomy.rib) for mm in (0, 0.35, 0.7)),
            *(sheet(anatomy.pleura_mm + mm, (10, 21), 2.5, deep * (1 - anatomy.rib)) for mm in (0, 0.35)),
        ]

    def reflections(self, index: int) -> np.ndarray:
        """Return the sheets' power in a frame, of shape (depth, lateral). Each is shared between two rows.

        Args:
            index: The frame's number along the sweep, from 0.
        """
        rows, lines = self._shape
        columns = np.arange(lines)
        reflected = np.zeros((rows + 2, lines), np.float32)
        for depth_mm, strengths in self._sheets:
            row = np.clip(depth_mm[index] / self._row_mm - 0.5, 0, rows)
            upper = row.astype(np.intp)
            strength = strengths[index] * 0.25 / self._row_mm
            reflected[upper, columns] += strength * (1 - row + upper)
            reflected[upper + 1, columns] += strength * (row - upper)
        return reflected[:rows]
