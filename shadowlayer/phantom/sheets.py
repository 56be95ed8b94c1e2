"""The thin reflectors of a breast: skin, fascia, ligaments, the boundaries' own lines, ribs and pleura."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from shadowlayer.phantom.anatomy import Anatomy
from shadowlayer.phantom.looks import Look
from shadowlayer.phantom.noise import Noise, power


@dataclass(frozen=True, eq=False)
class _Sheet:
    """A thin reflector: its depth and its strength in each column."""

    depth_mm: np.ndarray
    strength: np.ndarray
    thickness_mm: float = 0


class Sheets:
    def __init__(
        self,
        rng: np.random.Generator,
        noise: Noise,
        anatomy: Anatomy,
        axes_mm: tuple[np.ndarray, np.ndarray, np.ndarray],
        look: Look,
    ) -> None:
        self.anatomy = anatomy
        self.sweep_mm, self.depth_mm, self.lateral_mm = axes_mm
        self.row_mm = 2 * float(self.depth_mm[0])
        self.sheets = self._usual(rng, noise, look)
        if look.is_rough:
            self.sheets = [self._worn(rng, noise, sheet) for sheet in (*self.sheets, *self._decoys(rng, noise))]

    def _usual(self, rng: np.random.Generator, noise: Noise, look: Look) -> list[_Sheet]:
        anatomy = self.anatomy
        first, second, third = anatomy.boundaries_mm

        def sheet(
            depth_mm: np.ndarray, level_db: tuple[float, float], patchy_db: float, where: np.ndarray | float = 1
        ) -> _Sheet:
            patches_db = patchy_db * (noise.map(14) + 0.7 * noise.map(4) + 0.5 * noise.map(1.6) - 0.3).clip(None, 1.0)
            strength = power(rng.uniform(*level_db) + patches_db) * where * self._facing(depth_mm)
            return _Sheet(depth_mm + 0.035 * patchy_db * noise.map(3), strength)

        def in_fat(depth_mm: np.ndarray) -> np.ndarray:
            return (depth_mm > anatomy.skin_mm) & (depth_mm < first)

        deep = power(look.deep_lines_db)
        second_fascia = anatomy.fascia_mm + rng.uniform(0.15, 0.6) * (first - anatomy.fascia_mm) + 0.6 * noise.map(10)
        return [
            sheet(np.full_like(first, 0.3), (12, 20), 0.7),
            sheet(anatomy.skin_mm, (10, 19), 1.5, 1 - anatomy.nipple),
            sheet(anatomy.fascia_mm, (7, 19), 3.5, in_fat(anatomy.fascia_mm) * power(look.fascia_db)),
            sheet(second_fascia, (0, 12), 5, in_fat(second_fascia) * power(look.fascia_db)),
            *(sheet(wall, (5, 15), 5, in_fat(wall)) for wall in anatomy.ligaments_mm),
            sheet(first, (6, 15), 4, power(look.boundary_db)),
            sheet(anatomy.gland_floor_mm, (3, 14), 5),
            sheet(second, (11, 19), 3.5, deep),
            sheet(second - 0.7 + 0.3 * noise.map(12), (2, 14), 5),
            sheet(second + rng.uniform(0.3, 0.7) * (third - second) + 0.4 * noise.map(20), (0, 15), 4),
            sheet(third, (8, 17), 3.5, deep * (1 - anatomy.rib)),
            *(sheet(anatomy.rib_top_mm + mm, (8, 19), 2.5, deep * anatomy.rib) for mm in (0, 0.35, 0.7)),
            *(sheet(anatomy.pleura_mm + mm, (10, 21), 2.5, deep * (1 - anatomy.rib)) for mm in (0, 0.35)),
        ]

    def _decoys(self, rng: np.random.Generator, noise: Noise) -> Iterator[_Sheet]:
        """Further long lines, which run with the boundaries and may be as bright."""
        anatomy = self.anatomy
        surfaces = (anatomy.skin_mm, *anatomy.boundaries_mm, anatomy.pleura_mm)
        for (top, bottom), most in zip(pairwise(surfaces), (3, 3, 3, 1), strict=True):
            for _ in range(rng.integers(most + 1)):
                share = rng.uniform(0.1, 0.9) + rng.uniform(0.03, 0.2) * noise.map(rng.uniform(20, 60))
                depth_mm = top + share * (bottom - top) + 0.12 * noise.map(4)
                strength = power(rng.uniform(4, 15) + 3 * (noise.map(8) + 0.7 * noise.map(2.5)).clip(None, 1))
                yield _Sheet(depth_mm, strength * self._facing(depth_mm) * (np.abs(share - 0.5) < 0.5))

    @staticmethod
    def _worn(rng: np.random.Generator, noise: Noise, sheet: _Sheet) -> _Sheet:
        """Any line may be thick, or vanish for centimetres, so that no boundary can be known by its line alone."""
        gaps_db = rng.uniform(0, 10) * (noise.map(rng.uniform(20, 60)) + 0.2).clip(None, 0)
        thickness_mm = max(0, rng.uniform(-0.8, 0.8))
        return _Sheet(sheet.depth_mm, sheet.strength * power(gaps_db + 3 * thickness_mm), thickness_mm)

    def _facing(self, depth_mm: np.ndarray) -> np.ndarray:
        """A mirror sends back less the more it slopes."""
        axes = [(axis, at) for axis, at in enumerate((self.sweep_mm, self.lateral_mm)) if len(at) > 1]
        return 1 / (1 + 8 * np.sum([np.gradient(depth_mm, at, axis=axis) ** 2 for axis, at in axes], axis=0))

    def reflections(self, index: int) -> np.ndarray:
        """Each sheet's power, shared between the two rows beside it."""
        rows, columns = len(self.depth_mm), np.arange(len(self.lateral_mm))
        reflected = np.zeros((rows + 2, len(columns)), np.float32)
        for sheet in self.sheets:
            offsets_mm = np.array([-0.5, 0, 0.5]) * sheet.thickness_mm if sheet.thickness_mm else [0]
            for offset_mm in offsets_mm:
                row = np.clip((sheet.depth_mm[index] + offset_mm) / self.row_mm - 0.5, 0, rows)
                upper, strength = row.astype(np.intp), sheet.strength[index] * 0.25 / self.row_mm / len(offsets_mm)
                reflected[upper, columns] += strength * (1 - row + upper)
                reflected[upper + 1, columns] += strength * (row - upper)
        return reflected[:rows]
