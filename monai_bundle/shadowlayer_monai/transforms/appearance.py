"""Another scanner, or other settings: changes that leave the anatomy where it is. All ranges were set by eye."""

import numpy as np
from scipy import ndimage

from shadowlayer.resampling import resize_plane
from shadowlayer.training_api import TISSUE_GREY, smoothstep
from shadowlayer_monai.transforms.slices import RandSliceTransform, Slice, filled


class RandAdaptiveGaind(RandSliceTransform):
    """Even out the brightness of regions, as some scanners do. It makes fat grey and muscle bright."""

    def _alter(self, piece: Slice) -> None:
        cells = (self.R.randint(6, 20), max(1, piece.lines // self.R.randint(8, 60)))
        lit = piece.field_of_view * (piece.floor > piece.rows).astype(np.float32)
        total, count = (resize_plane(resize_plane(plane, cells), lit.shape) for plane in (piece.image * lit, lit))
        local_grey = (total / (count + 1e-3)).clip(0)
        piece.image = piece.image * (0.5 / (local_grey + self.R.uniform(0.05, 0.15))) ** self.R.uniform(0.2, 0.8)


class RandLayerGaind(RandSliceTransform):
    """Change the gain of each layer. Each step is soft and a little beside its boundary, so as not to give it away."""

    def _alter(self, piece: Slice) -> None:
        uniform = self.R.uniform
        for line in piece.boundaries:
            if (seen := line < piece.floor).sum() > 5:
                row = ndimage.uniform_filter1d(filled(line[None], seen)[0], 9) + uniform(-4, 4)
                piece.image = piece.image * np.exp(
                    uniform(-0.25, 0.25) * smoothstep((piece.rows - row) / uniform(4, 10))
                )


class RandSharpnessd(RandSliceTransform):
    """Blur or sharpen, by a different amount along and across the beam."""

    def _alter(self, piece: Slice) -> None:
        blurred = ndimage.gaussian_filter(piece.image, self.R.uniform(0.3, 1.2, 2), truncate=2.5)
        piece.image = piece.image + self.R.uniform(-0.8, 1) * (blurred - piece.image)


class RandGreyMapd(RandSliceTransform):
    """Apply a rising curve that keeps the standard grey of tissue."""

    def _alter(self, piece: Slice) -> None:
        greys = np.linspace(0, 1, 6)
        curve = np.cumsum([0, *np.exp(0.4 * self.R.standard_normal(5))])
        curve /= curve[-1]
        gamma = np.log(TISSUE_GREY) / np.log(np.interp(TISSUE_GREY, greys, curve))
        piece.image = np.interp(piece.image, greys, curve**gamma)


class RandGaind(RandSliceTransform):
    """Change the gamma about the standard grey of tissue and the depth gain, and add uneven coupling and haze."""

    def _alter(self, piece: Slice) -> None:
        uniform = self.R.uniform
        depth_gain = 0.15 * self.wave(piece.rows.shape, (4, 1))
        coupling = 0.08 * self.wave(piece.image.shape, (6, piece.lines // 20 + 2))
        gamma = np.float32(np.exp(uniform(-0.45, 0.35)))
        image = TISSUE_GREY * (piece.image.clip(1e-3) / TISSUE_GREY) ** gamma
        image *= np.exp(uniform(-0.2, 0.2) + depth_gain + coupling)
        piece.image = np.hypot(image, uniform(0, 0.3)) if uniform() < 0.3 else image


class RandSpeckled(RandSliceTransform):
    """Add the coarse grain of a wide beam. Without it, grain anywhere passes for parenchyma."""

    def _alter(self, piece: Slice) -> None:
        uniform = self.R.uniform
        sizes = uniform([0.4, 0.3], [1.3, 1.0])
        grain = ndimage.gaussian_filter(self.R.standard_normal(piece.image.shape), sizes, truncate=2.5)
        softened = ndimage.gaussian_filter(piece.image, uniform(0, 1) * sizes, truncate=2.5)
        contrast = uniform(0.04, 0.24) * grain / grain.std()
        piece.image = softened + contrast * (softened + uniform(0, 1) * (TISSUE_GREY - softened))
