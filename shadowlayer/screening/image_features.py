"""Plain statistics of how a slice looks, in which breast ultrasound differs from other images and from itself turned.

They use no network, so they hold whichever bundle is applied. `benchmarks/screening.py` measures them.
"""

from functools import cached_property

import numpy as np

from shadowlayer.resampling import resize_plane

GRAIN_ROWS = 128
_FAINT = 2e-3
_LIT = 0.1
_TILE_MM = 4.0
_FINE_MM, _SKIN_ROWS = (0.2, 0.6), 14


class ImageFeatures:
    """Of a (depth, lateral) slice with this (row, column) spacing."""

    def __init__(self, plane: np.ndarray, spacing_mm: tuple[float, float]) -> None:
        self._plane, self._spacing_mm = plane, spacing_mm
        self.rows, self.depth_mm = len(plane), len(plane) * spacing_mm[0]
        self._low, self._high = np.percentile(self._resized(*_FINE_MM), [0.5, 99.5]).tolist()

    @cached_property
    def layering(self) -> float:
        """The log of how much more brightness bends down the beam than across it, in a typical textured tile."""
        down, across = self._bends
        is_textured = down + across >= np.percentile(down + across, 75) / 2
        return float(np.median(np.log((down + 1e-4) / (across + 1e-4))[is_textured]))

    @property
    def skin(self) -> float:
        """The log of the steps that all columns share in the top 3 mm, over those between columns. Skin is above 0."""
        top = _under_the_probe(self._fine)[: _SKIN_ROWS + 1]
        shared = np.abs(np.median(np.diff(top, axis=0), axis=1)).mean()
        return float(np.log((shared + _FAINT) / (np.median(np.abs(np.diff(top[:10], axis=1))) + _FAINT)))

    @property
    def uprightness(self) -> float:
        """Log odds that the top, not the bottom, is the skin: it has the shared lines and the stronger texture."""
        return float((self._end(self._fine) - self._end(self._fine[::-1])).clip(-1.5, 1.5) @ (1.5, 2.0, 1.0))

    @property
    def structure(self) -> float:
        """The share of the contrast that is left at a scale of 8 mm."""
        return float(self._unit(8.0, 8.0).std() / (self._square.std() + 1e-6))

    @property
    def variety(self) -> float:
        """How much the strength of the texture varies from tile to tile, as the spread of its log."""
        return float(np.log(self._bends[0] + _FAINT).std())

    @cached_property
    def grain(self) -> float:
        """How much brightness bends over 128 rows against over 24, whatever the spacing. CT and MRI are smooth."""
        fine, coarse = (resize_plane(self._plane, (rows, 32)).astype(np.float32) for rows in (GRAIN_ROWS, 24))
        return float(np.abs(np.diff(fine, 2, axis=0)).mean() / (np.abs(np.diff(coarse, 2, axis=0)).mean() or np.inf))

    @property
    def flatness(self) -> float:
        """1 less the median step down shallow tissue over the mean one. Even organs with sharp edges give 1."""
        shallow = self._beams[:81]
        steps = np.abs(np.diff(shallow, axis=0))[shallow[1:] > _LIT]
        return float(1 - np.median(steps) / (steps.mean() + 1e-6)) if steps.size else 1.0

    @property
    def footprint(self) -> float:
        """The width at which the tissue begins, over its greatest. A flat probe gives 1, a fan or a body little."""
        widths = (self._beams > _LIT).sum(axis=1)
        first = np.argmax(widths > 0.3 * widths.max())
        return float(widths[first : first + 1 + int(1.25 * len(widths) / self.depth_mm)].max() / max(widths.max(), 1))

    @cached_property
    def _fine(self) -> np.ndarray:
        return self._unit(*_FINE_MM)

    @cached_property
    def _beams(self) -> np.ndarray:
        return self._unit(max(0.25, self._spacing_mm[0]), 1.0)

    @cached_property
    def _square(self) -> np.ndarray:
        return self._unit(*[max(0.5, *self._spacing_mm)] * 2)

    @cached_property
    def _bends(self) -> tuple[np.ndarray, np.ndarray]:
        square = self._square
        tiles = self._shape_at(_TILE_MM, _TILE_MM, least=1, most=100)
        down, across = np.diff(square[:, 1:-1], 2, axis=0), np.diff(square[1:-1], 2, axis=1)
        return resize_plane(np.abs(down), tiles), resize_plane(np.abs(across), tiles)

    @staticmethod
    def _end(fine: np.ndarray) -> np.ndarray:
        """Logs of the shared steps and of all steps in the first 3 mm, and of all steps in the first quarter."""
        steps = np.diff(fine, axis=0)
        first = np.diff(_under_the_probe(fine)[: _SKIN_ROWS + 1], axis=0)
        parts = (np.median(first, axis=1), first, steps[: len(fine) // 4])
        return np.log([np.median(np.abs(part)) + _FAINT for part in parts])

    def _unit(self, *pitch_mm: float) -> np.ndarray:
        return ((self._resized(*pitch_mm) - self._low) / (self._high - self._low or 1)).clip(0, 1)

    def _resized(self, *pitch_mm: float) -> np.ndarray:
        return resize_plane(self._plane, self._shape_at(*pitch_mm)).astype(np.float32)

    def _shape_at(self, *pitch_mm: float, least: int = 4, most: int = 600) -> tuple[int, ...]:
        """Bounded, since the spacing may be absurd."""
        return tuple(np.rint(np.multiply(self._plane.shape, self._spacing_mm) / pitch_mm).clip(least, most).astype(int))


def _under_the_probe(fine: np.ndarray) -> np.ndarray:
    """Less the columns that begin black, as beside a trapezoid, so long as those are not most of them."""
    is_lit = fine[:3].max(axis=0) > 0.02
    return fine[:, is_lit] if is_lit.mean() > 0.5 else fine
