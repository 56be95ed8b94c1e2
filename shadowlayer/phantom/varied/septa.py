"""The bright lines of `varied` breasts: the walls of fat lobules, and long sheets. All ranges were set by eye."""

from itertools import pairwise

import numpy as np
from scipy import ndimage

from shadowlayer.phantom.anatomy import Anatomy
from shadowlayer.phantom.noise import Noise, log_uniform, power, smoothstep
from shadowlayer.phantom.presets import ScannerPreset

_WALL_KINDS = 251  # A prime, so that the two cells beside a wall hash evenly to its brightness.


class Lobules:
    """Fat as flattened Voronoi cells, which lie closer together towards the muscle.

    Args:
        noise: The source of randomness.
        depth_mm: The depths of the rows.
        floor_mm: Where the fat ends, of shape (sweep, lateral).
    """

    def __init__(self, noise: Noise, depth_mm: np.ndarray, floor_mm: np.ndarray) -> None:
        rng = noise.rng
        uniform = rng.uniform
        self._depth_mm = depth_mm
        self._floor_mm = floor_mm
        height_mm = log_uniform(rng, 2.8, 8)
        self._tiers = float(np.clip(round(float(floor_mm.mean())) / height_mm, 1.5, 7))
        self._crowding = uniform(1, 1.9)
        width_mm = uniform(10, 22) + 2.5 * height_mm
        self._y = (noise.y + 3 * noise.map(20)) / width_mm
        self._x = (noise.x + 3 * noise.map(20)) / width_mm
        self._slant = uniform(-0.5, 0.5) * self._x + uniform(0.1, 0.5) * noise.map(50)
        self._wall_db = uniform(10, 17.5) if uniform() < 0.8 else uniform(-3, 9)
        self._patchiness_db = uniform(1, 5)
        self._wall_mm = uniform(0.11, 0.27)
        self._kinds = power(uniform(2, 5) * rng.standard_normal(_WALL_KINDS).clip(None, 1))
        self._kinds *= rng.random(_WALL_KINDS) > uniform(0, 0.35)
        self._level_db = uniform(0.2, 1.1) * rng.standard_normal(256, dtype=np.float32)
        half = noise.half_mm / width_mm + 1.5
        self._seeds = rng.spawn(1)[0].uniform(-1, 1, (int(4 * half.prod() * (self._tiers + 1)), 3))
        self._seeds = (self._seeds * (*half, (self._tiers + 1) / 2) + (0, 0, self._tiers / 2)).astype(np.float32)

    def frame(self, index: int, bend: np.ndarray, patches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Cut one frame through the lobules.

        Args:
            index: The frame's number.
            bend: A smooth field of shape (depth, lateral), which curves the walls.
            patches: Another, which makes them fade in places.

        Returns:
            Each lobule's own level in dB, and the power of the walls, both of shape (depth, lateral).
        """
        floor_mm = self._floor_mm[index]
        rows = int(np.searchsorted(self._depth_mm, floor_mm.max())) + 2
        share = self._depth_mm[:rows, None] / floor_mm
        tier = self._tiers * share**self._crowding + 0.17 * bend[:rows]
        tier += np.sin(np.pi * share.clip(0, 1)) * self._slant[index].clip(-1, 1)
        cells = np.zeros(bend.shape, np.int32)
        cells[:rows] = self._nearest_seed(index, tier.astype(np.float32))
        upper = cells[: rows - 1][: len(cells) - 1]
        lower = cells[1:rows]
        row, line = np.nonzero(upper != lower)
        row_mm = 2 * float(self._depth_mm[0])
        walls = np.zeros(bend.shape, np.float32)
        kinds = self._kinds[(upper[row, line] + 1) * (lower[row, line] + 1) % _WALL_KINDS]
        fading = (patches[row, line] + 1.5 * share[row, line] - 0.5).clip(None, 0.3)
        walls[row, line] = kinds * power(self._wall_db + self._patchiness_db * fading) * 2.5 * self._wall_mm / row_mm
        walls[:rows] = ndimage.gaussian_filter1d(walls[:rows], self._wall_mm / row_mm, axis=0, truncate=2)
        # Steep walls, which do not go on in the next scan line, turn their echo away from the probe.
        walls[:, 1:-1] = np.minimum(walls[:, 1:-1], 0.25 * walls[:, 1:-1] + 0.7 * (walls[:, :-2] + walls[:, 2:]))
        return self._level_db.take(cells), walls

    def _nearest_seed(self, index: int, tier: np.ndarray) -> np.ndarray:
        """The low byte of the number of the seed that is nearest to each voxel."""
        y = self._y[index]
        near = np.flatnonzero(np.abs(self._seeds[:, 0] - y.mean()) < 1.5)
        seed_y, seed_x, seed_tier = self._seeds[near].T[:, :, None]
        apart = ((seed_y - y) ** 2 + (seed_x - self._x[index]) ** 2).astype(np.float32)
        best = np.full(tier.shape, np.iinfo(np.int32).max, np.int32)
        for seeds in np.argsort(apart, axis=0)[: int(2.2 * self._tiers) + 3]:
            distance = tier - seed_tier[seeds, 0]
            distance *= distance
            distance += apart[seeds, np.arange(len(seeds))]
            # Positive floats sort as their bits do, so the seed's number can ride in the last byte of the minimum.
            bits = distance.view(np.int32)
            bits &= ~255
            bits |= (near[seeds] & 255).astype(np.int32)
            np.minimum(best, bits, out=best)
        return best & 255


class WornSheets:
    """Long lines, any of which may be thick or vanish for centimetres, so that no boundary is known by its line alone.

    Args:
        anatomy: The breast.
        noise: The source of randomness.
        depth_mm: The depths of the rows.
        preset: Shifts the levels.
    """

    def __init__(self, anatomy: Anatomy, noise: Noise, depth_mm: np.ndarray, preset: ScannerPreset) -> None:
        uniform = noise.rng.uniform
        self._noise = noise
        self._rows = len(depth_mm)
        self._row_mm = 2 * float(depth_mm[0])
        self._wear_db = uniform(1, 8)
        self._sheets: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
        first, second, third = anatomy.boundaries_mm
        dermis = anatomy.dermis_mm
        floor = np.minimum(second, anatomy.implant_mm)
        has_gland = first < second
        deep_db = preset.deep_lines_db

        def in_fat(depth_mm: np.ndarray) -> np.ndarray:
            return (depth_mm > dermis) & (depth_mm < floor) & ((depth_mm < first) | (depth_mm > anatomy.gland_floor_mm))

        self._add(np.full_like(first, 0.3), uniform(2, 17), 1, patchy_db=0.4)
        self._add(dermis, uniform(3, 16), 1 - anatomy.nipple, patchy_db=1)
        self._add(anatomy.fascia_mm, uniform(9, 17) + preset.fascia_db, in_fat(anatomy.fascia_mm))
        for wall, level_db in zip(anatomy.ligaments_mm, (uniform(8, 18), uniform(0, 13)), strict=True):
            self._add(wall, level_db, in_fat(wall) * smoothstep(1.5 * noise.map(25) + 0.5))
        self._add(first, uniform(8, 16) + preset.boundary_db, has_gland)
        self._add(anatomy.gland_floor_mm, uniform(3, 14), has_gland)
        self._add(second, uniform(13, 19) + deep_db, 1)
        self._add(third, uniform(4, 15) + deep_db, 1 - 0.5 * anatomy.rib)
        self._add(anatomy.rib_top_mm + 0.3, uniform(3, 16) + deep_db, anatomy.rib, thickness_mm=uniform(0.5, 1.6))
        self._add(
            anatomy.pleura_mm,
            uniform(9, 19) + deep_db + 3.5 * noise.map(30).clip(None, 0.7),
            1 - anatomy.rib,
            thickness_mm=uniform(0.4, 1.3),
            patchy_db=1.3,
        )
        # Septa stacked on the muscle, which cross and so enclose flat lenses of fat.
        stack_mm = uniform(1.5, 9)
        for _ in range(noise.rng.integers(6)):
            height = np.abs(uniform(0.1, 1) + uniform(0.12, 0.35) * noise.map(uniform(18, 45)))
            septum_mm = floor - height * np.minimum(stack_mm, 0.55 * floor)
            self._add(septum_mm, uniform(9, 17), in_fat(septum_mm))
        # Further lines run with the boundaries, in every layer.
        layers = pairwise((dermis, floor, third, anatomy.pleura_mm))
        for (top, bottom), brightest_db in zip(layers, (15, 14, 10), strict=True):
            for _ in range(noise.rng.integers(4)):
                share = uniform(0.1, 0.9) + uniform(0.03, 0.2) * noise.map(uniform(20, 60))
                self._add(top + share * (bottom - top), brightest_db - uniform(0, 10), np.abs(share - 0.5) < 0.5)
        self._depth_mm, self._thickness_mm, self._strength = np.array(self._sheets, np.float32).swapaxes(0, 1)

    def _add(
        self,
        depth_mm: np.ndarray,
        level_db: np.ndarray | float,
        where: np.ndarray | float,
        *,
        thickness_mm: float | None = None,
        patchy_db: float = 2.5,
    ) -> None:
        noise = self._noise
        thickness_mm = thickness_mm or log_uniform(noise.rng, 0.2, 0.75)
        gaps = noise.map(30)
        patches = noise.map(5)
        level = level_db + patchy_db * (patches.clip(None, 1) + self._wear_db / 2.5 * (gaps + 0.2).clip(None, 0))
        thickness = thickness_mm * np.exp(0.1 * patchy_db * (gaps + patches))
        # A mirror sends back less the more it slopes, and a wide beam spreads it over more depth.
        slope = np.abs(np.gradient(depth_mm, axis=1)) / float(noise.x[0, 1] - noise.x[0, 0])
        strength = power(level) * where * np.sqrt(0.35 * thickness) / (1 + 2 * slope**2)
        rough_mm = depth_mm + 0.03 * patchy_db * noise.map(3)
        self._sheets.append((rough_mm, thickness + 0.5 * slope.clip(0, 2), strength))

    def reflections(self, index: int) -> np.ndarray:
        """Return the sheets' power in a frame, of shape (depth, lateral).

        Args:
            index: The frame's number along the sweep, from 0.
        """
        lines = self._depth_mm.shape[-1]
        samples = int(np.clip(1.1 / self._row_mm, 7, 32))
        offsets = np.linspace(-0.6, 0.6, samples, dtype=np.float32)[:, None, None]
        profile = np.exp(-6 * offsets**2)
        depth_mm = self._depth_mm[:, index] + offsets * self._thickness_mm[:, index]
        voxel = (depth_mm / self._row_mm).astype(np.intp).clip(0, self._rows) * lines + np.arange(lines)
        weights = self._strength[:, index] * profile / (profile.sum() * self._row_mm)
        reflected = np.bincount(voxel.ravel(), weights.ravel(), (self._rows + 1) * lines)
        return reflected.reshape(-1, lines)[:-1].astype(np.float32)
