"""What a real slice shows besides its layers. All ranges were set by eye."""

import numpy as np
from scipy import ndimage

from shadowlayer.training_api import ROW_MM, smoothstep
from shadowlayer_monai.transforms.slices import RandSliceTransform, Slice

_FADE_ROWS = 8


class RandHazed(RandSliceTransform):
    """Fade a hand-held image into the haze that fills the depths of a whole-breast slice, and add corner wedges."""

    def _alter(self, piece: Slice) -> None:
        uniform = self.R.uniform
        rows = piece.rows
        wall = piece.boundaries[2][np.isfinite(piece.boundaries[2])]
        end = np.minimum(piece.floor, wall.max() + uniform(20, 70)) if len(wall) else piece.floor
        haze = uniform(0.05, 0.3) * (1 + uniform(0, 0.1) * self.R.standard_normal(piece.image.shape))
        piece.image = np.hypot(piece.image * ((end - rows) / uniform(_FADE_ROWS, 24)).clip(0, 1), haze)
        piece.boundaries[piece.boundaries > end - _FADE_ROWS / 2] = np.nan
        piece.fibroglandular_weight *= smoothstep((end - rows) / _FADE_ROWS - 1)
        piece.floor[:] = len(rows)
        wedge = uniform(0.09, 0.13) * (1 - rows * ROW_MM / uniform(18, 25)) * (uniform() < 0.7)
        piece.field_of_view = np.abs(np.linspace(-1, 1, piece.lines)) <= 1 - wedge


class RandFasciad(RandSliceTransform):
    """Add a bright wavy line in the fat: the commonest decoy for the first boundary on whole-breast scanners."""

    def _alter(self, piece: Slice) -> None:
        row = np.nan_to_num(piece.skin) + (self.R.uniform(2.5, 8) + 0.7 * self.lateral_wave(piece, 10)) / ROW_MM
        in_fat = np.nan_to_num(smoothstep((piece.boundaries[0] - row - 6) / 3))
        strength = self.R.uniform(0.15, 0.5) * (1 + 0.4 * self.lateral_wave(piece, 7)).clip(0)
        piece.image = piece.image + strength * in_fat * _line(self.R, piece.rows - row)


class RandSeptad(RandSliceTransform):
    """Add stacked, slanting septa to the fat, as it has beyond the gland."""

    def _alter(self, piece: Slice) -> None:
        uniform = self.R.uniform
        first = np.nan_to_num(piece.boundaries[0]).clip(0, len(piece.image))
        septa = np.zeros_like(piece.image)
        for _ in range(self.R.randint(2, 9)):
            row = first * (uniform(0.3, 1) + uniform(0.03, 0.2) * self.lateral_wave(piece, self.R.randint(8, 24)))
            strength = (self.lateral_wave(piece, 20) + 0.4 * self.lateral_wave(piece, 2) + uniform(0, 1)).clip(0, 1.2)
            septa = np.maximum(septa, strength * _line(self.R, piece.rows - row))
        in_fat = smoothstep(first - piece.rows - 1) * (piece.rows > np.nan_to_num(piece.skin) + 6)
        piece.image = piece.image + uniform(0.25, 0.75) * septa * in_fat * (1 - piece.image)


class RandSkinLinesd(RandSliceTransform):
    """Add the double band of a whole-breast scanner's membrane and the skin, and its straight reverberation."""

    def _alter(self, piece: Slice) -> None:
        for depth_mm in self.R.uniform([0.2, 1.2, 3], [0.6, 2.2, 4]):
            piece.image = piece.image + self.R.uniform(-0.1, 0.35) * _line(self.R, piece.rows - depth_mm / ROW_MM)


class RandShadowBandd(RandSliceTransform):
    """Add a soft vertical band that fades to haze."""

    def _alter(self, piece: Slice) -> None:
        uniform = self.R.uniform
        distance = np.abs(np.arange(piece.lines) - uniform(0, piece.lines))
        band = smoothstep((uniform(1, 8) - distance) / uniform(1, 4)) * smoothstep((piece.rows - uniform(15, 80)) / 12)
        _fade_to_haze(self.R, piece, uniform(0.4, 0.95) * band)


class RandStreaksd(RandSliceTransform):
    """Add many thin shadows, such as the ligaments cast."""

    def _alter(self, piece: Slice) -> None:
        uniform = self.R.uniform
        strength = (self.lateral_wave(piece, self.R.randint(2, 7)) - uniform(0, 1)).clip(0, 1.5)
        top = uniform(10, 50) + 8 * self.lateral_wave(piece, 10)
        _fade_to_haze(self.R, piece, uniform(0.15, 0.55) * strength * smoothstep((piece.rows - top) / 8))


class RandLoseContactd(RandSliceTransform):
    """Put air under one end of the probe: a ragged bright band, then haze. Those scan lines lose their labels."""

    def _alter(self, piece: Slice) -> None:
        uniform = self.R.uniform
        from_end = np.arange(piece.lines)[:: self.R.choice([1, -1])]
        air = smoothstep((uniform(0.08, 0.35) * piece.lines - from_end) / uniform(1, 6))
        band_rows = (uniform(3, 6) + 0.5 * self.lateral_wave(piece, 12)) / ROW_MM
        in_band = smoothstep((band_rows - piece.rows) / uniform(3, 12))
        smeared = ndimage.uniform_filter1d(piece.image, self.R.randint(1, 12), axis=1)
        haze = uniform(0, 0.35) * np.exp(0.3 * self.wave(piece.rows.shape, (3, 1))) + uniform(0, 0.06) * smeared
        piece.image = piece.image + air * (haze + in_band * (smeared + uniform(0, 0.35) - haze) - piece.image)
        piece.contact = np.where(air > 0.8, 0, np.where(air > 0.4, np.nan, piece.contact))
        for name in ("boundaries", "skin", "implant"):
            setattr(piece, name, np.where(air > 0.6, np.nan, getattr(piece, name)))
        piece.fibroglandular_weight = piece.fibroglandular_weight * (air < 0.6)


class RandGhostd(RandSliceTransform):
    """Repeat the shallow tissue, deeper and dimmer: texture under the chest wall is not more breast."""

    def _alter(self, piece: Slice) -> None:
        source = np.abs((piece.rows[:, 0] - self.R.uniform(0, 40)) / self.R.uniform(1, 2.3)).astype(int)
        ghost = self.R.uniform(0.25, 0.7) * smoothstep((piece.rows - 50) / 30) * piece.image[source]
        piece.image = np.hypot(piece.image, ghost)


class RandCalipersd(RandSliceTransform):
    """Add the crosses and letters that a scanner burns in. At this scale they are bright specks."""

    def _alter(self, piece: Slice) -> None:
        for _ in range(self.R.randint(2, 7)):
            row, line = self.R.randint(piece.image.shape)
            speck = piece.image[row : row + self.R.randint(2, 7), line : line + self.R.randint(1, 5)]
            speck += self.R.uniform(0.1, 0.5, speck.shape)


class RandCutShortd(RandSliceTransform):
    """End the scan at a shallower depth."""

    def _alter(self, piece: Slice) -> None:
        piece.floor = np.minimum(piece.floor, np.float32(self.R.uniform(0.4, 1) * len(piece.image)))


class RandNoTissued(RandSliceTransform):
    """Replace the slice with plain noise, so that the network does not find a breast in whatever is grey."""

    def _alter(self, piece: Slice) -> None:
        piece.paste(Slice.black(*piece.image.shape), 0)
        piece.image += self.R.normal(0.45, self.R.uniform(0.03, 0.25), piece.image.shape).clip(0)
        piece.field_of_view[:] = 1


def _line(rng: np.random.RandomState, offset_rows: np.ndarray) -> np.ndarray:
    return np.exp(-((offset_rows / rng.uniform(0.7, 1.4)) ** 2).clip(0, 30))


def _fade_to_haze(rng: np.random.RandomState, piece: Slice, share: np.ndarray) -> None:
    piece.image = piece.image + share * np.minimum(rng.uniform(0.03, 0.25) - piece.image, 0)
