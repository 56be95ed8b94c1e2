"""Giving a slice anatomy that the traced images lack. The labels follow. All ranges were set by eye."""

import numpy as np
from scipy import ndimage

from shadowlayer.training_api import ROW_MM, smoothstep
from shadowlayer_monai.transforms.slices import RandSliceTransform, Slice, filled

_SKIN_ROWS = 8
_FASCIA_ROWS = 2


def gland_disc(transform: RandSliceTransform, piece: Slice) -> np.ndarray:
    """Draw a section through a disc of parenchyma.

    Args:
        transform: The source of randomness.
        piece: The slice that it is for.

    Returns:
        (lines,): the relative thickness, from 0 outside the disc to 1.
    """
    uniform = transform.R.uniform
    offset = (np.arange(piece.lines) - uniform(0.2, 0.8) * piece.lines) / uniform(10, 75)
    profile = (1 - offset**2).clip(0) ** uniform(0.25, 1)
    return (profile * (1 + uniform(0, 0.35) * transform.lateral_wave(piece, 12))).clip(0, 1)


class RandRecedeGlandd(RandSliceTransform):
    """Thin the parenchyma to a disc or a sheet, or take it all away, and let the slice's own fat fill its place.

    Hand-held images show gland in nearly every scan line, and whole-breast scans in half of them or fewer. The fat is
    folded back on itself, which stacks its septa. One slice in ten loses most of its fat too, as after a mastectomy.
    """

    def _alter(self, piece: Slice) -> None:
        known = (piece.boundaries[0] < piece.floor) & (piece.boundaries[1] < piece.floor)
        if known.mean() < 0.6 or (piece.skin > 2).any() or (piece.implant == 1).any():
            return
        first, second = filled(piece.boundaries[:2], known)
        choice = self.R.uniform()
        kept = gland_disc(self, piece) * self.R.uniform(0.15, 1.3) * (choice > 0.3)
        thickness = kept.clip(0, 1) * (second - first).clip(0)
        thickness *= thickness > 3
        # Where no gland is left, the fat stops short of the gland's bright top.
        fat = np.where(thickness > 0, first, ndimage.minimum_filter1d(first, 3) - 3).clip(4)
        most_fat = 1.25 * (fat + 2 * (fat - _SKIN_ROWS).clip(0))
        rise = self.R.uniform(0, 0.7) * np.mean(second - first - thickness)
        muscle = second - max(rise, np.percentile(second - thickness - most_fat, 75))
        muscle = np.maximum(muscle, thickness + ndimage.uniform_filter1d(fat, 15) * 0.7)
        if choice < 0.1:
            muscle = (self.R.uniform(3, 9) + 0.7 * self.lateral_wave(piece, 25)).clip(2.5) / ROW_MM
            fat = np.minimum(fat, muscle)
        piece.shift_rows(self._source_rows(piece.rows, fat, second, muscle - thickness, muscle))
        wall = piece.boundaries[2] - second + muscle
        piece.boundaries = np.where(known, [muscle - thickness, muscle, wall], np.nan)
        piece.floor = np.minimum(piece.floor - second + muscle, len(piece.image))
        piece.fibroglandular *= piece.rows > muscle - thickness

    @staticmethod
    def _source_rows(
        rows: np.ndarray, fat: np.ndarray, second: np.ndarray, new_first: np.ndarray, new_second: np.ndarray
    ) -> np.ndarray:
        """Down through the fat, back up and down again; then the top of the gland; then all from its bottom on."""
        turn = fat - _FASCIA_ROWS
        fold = ((new_first - fat) / 2).clip(0, (turn - _SKIN_ROWS).clip(0))
        path = rows * (fat + 2 * fold) / new_first
        in_fat = np.where(path < turn, path, turn - fold + np.abs(path - turn - fold))
        seam = new_second - np.maximum(0.3 * (new_second - new_first), _FASCIA_ROWS)
        return np.select([rows > seam, rows > new_first], [rows - new_second + second, rows - new_first + fat], in_fat)


class RandGeld(RandSliceTransform):
    """Put a film of gel above the skin, or a wedge of lotion at one side, or both. It may be clear or speckled."""

    def _alter(self, piece: Slice) -> None:
        uniform = self.R.uniform
        choice = uniform()
        film_mm = uniform(0.5, 10) * (1 + uniform(0, 0.1) * self.lateral_wave(piece, 40)) * (choice < 0.7)
        from_end = np.arange(piece.lines)[:: self.R.choice([1, -1])]
        wedge = (1 - from_end / min(uniform(12, 40), piece.lines / 2)).clip(0) ** uniform(1, 2.5) * (choice > 0.55)
        gel = (film_mm + uniform(3, 13) * wedge) / ROW_MM
        rows = piece.rows
        top = piece.image[:8].copy()
        piece.shift_rows(rows - gel)
        level = [0, uniform(0.01, 0.15), uniform(0.15, 0.6)][self.R.choice(3, p=[0.1, 0.45, 0.45])]
        grain = self.wave(piece.image.shape, (self.R.randint(60, 200), piece.lines))
        fill = level * (1 + uniform(0, 0.3) * grain) * np.exp(uniform(-0.03, 0.01) * rows)
        if uniform() < 0.5:  # The probe's own face rings, much as skin does.
            ringing = top if uniform() < 0.4 else uniform(0.3, 0.9)
            fill[:8] += smoothstep(uniform(1, 6) - rows[:8]) * (ringing - fill[:8])
        in_gel = (gel - rows + 0.5).clip(0, 1)
        piece.image += in_gel * (fill - piece.image)
        piece.image += (
            uniform(0, 0.4) * smoothstep(8 * wedge - 1.5) * np.exp(-(((rows - gel - 2.5) / 2.5) ** 2).clip(0, 30))
        )
        piece.boundaries = piece.boundaries + gel
        piece.skin = np.where(np.isnan(piece.skin) & (gel > 6) & (piece.contact == 1), 0, piece.skin) + gel
        piece.floor = np.minimum(piece.floor + gel, len(rows))
        piece.fibroglandular_weight *= rows > gel


class RandImplantd(RandSliceTransform):
    """Put an implant under the gland or under the muscle: a dark lens with a bright shell, and echoes behind it."""

    def _alter(self, piece: Slice) -> None:
        uniform = self.R.uniform
        line = piece.boundaries[self.R.randint(1, 3), None]
        known = line[0] < piece.floor - 15
        if known.mean() < 0.6:
            return
        offset = (np.arange(piece.lines) - uniform(0.35, 0.65) * piece.lines) / uniform(40, 110)
        front = ndimage.gaussian_filter1d(filled(line, known)[0], 6, mode="nearest") + uniform(-4, 1)
        front += uniform(0, 25) * offset**4
        height = uniform(18, 60) / ROW_MM * np.sqrt((1 - offset**2).clip(0))
        present = (height > 10) & (piece.contact != 0)
        beneath = piece.rows - front
        grain = 1 + uniform(0.05, 0.3) * self.wave(piece.image.shape, (100, piece.lines))
        inside = uniform(0, 0.12) + uniform(0, 0.35) * np.exp(-beneath.clip(0) / uniform(3, 20))
        gaps = np.cumsum([0, uniform(2, 5), uniform(2, 5)])[: self.R.randint(1, 4)]
        shell = sum(np.exp(-(((beneath - gap) / 1.1) ** 2).clip(0, 30)) for gap in gaps)
        shell = shell * uniform(0.2, 0.7) + uniform(0, 0.6) * np.exp(-(((beneath - height) / 1.5) ** 2).clip(0, 30))
        within = present * smoothstep(beneath) * smoothstep(height - beneath)
        piece.image = piece.image + within * (inside * grain - piece.image) + present * shell * grain
        in_front = np.minimum(piece.boundaries, front)
        piece.boundaries = np.where(present, [*in_front[:2], front], piece.boundaries)
        piece.weights[2] = np.where(present, 1, piece.weights[2])
        piece.implant = np.where(present, front < piece.floor, piece.implant)


class RandShadowingMassd(RandSliceTransform):
    """Put a shallow, dark mass under intact skin, with a deep shadow behind it. The probe still has contact there."""

    def _alter(self, piece: Slice) -> None:
        uniform = self.R.uniform
        offset = (np.arange(piece.lines) - uniform(0, piece.lines)) / uniform(4, 18)
        half_height = uniform(6, 25) * np.sqrt((1 - offset**2).clip(0))
        top = np.nan_to_num(piece.skin) + uniform(6, 35) + half_height.max() - half_height + self.lateral_wave(piece, 3)
        across = smoothstep((1 - np.abs(offset)) / uniform(0.05, 0.3)) * (piece.contact != 0)
        beneath = piece.rows - top
        loss = across * smoothstep(beneath / 2) * (1 - uniform(0.02, 0.5) * np.exp(-beneath.clip(0) / uniform(10, 60)))
        piece.image = piece.image + uniform(0.8, 1) * loss * np.minimum(uniform(0, 0.15) - piece.image, 0)
        piece.boundaries[0, (across > 0.3) & (piece.boundaries[0] > top)] = np.nan
        piece.fibroglandular_weight *= loss < 0.3
