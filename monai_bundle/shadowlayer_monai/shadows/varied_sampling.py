"""Samples for the shipped model: several sources, other scanners' looks, and dark things that are no shadow."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from monai.transforms import Randomizable, Transform
from scipy import ndimage

from shadowlayer.resampling import resize_plane
from shadowlayer.shadows.frames import FRAME_SIZE
from shadowlayer_monai.shadows.frames import Frame
from shadowlayer_monai.shadows.labels import local_label
from shadowlayer_monai.shadows.sampling import as_sample, cropped
from shadowlayer_monai.shadows.synthetic import RandSyntheticShadow, X, Y


class RandVariedSample(Randomizable, Transform):
    """Args:
    frames, breast, phantoms: The sources. `frames` is split into "labelled" and "unlabelled".
    shares: How often each of those four is drawn.
    injected: The share of labelled samples that also get a synthetic shadow. All unlabelled ones do.
    """

    def __init__(
        self,
        frames: Sequence[Frame],
        breast: Sequence[Frame],
        phantoms: Sequence[Frame],
        shares: Mapping[str, float],
        shadow: RandSyntheticShadow,
        injected: float = 0.5,
    ) -> None:
        sources = {
            "labelled": [frame for frame in frames if frame.mask is not None],
            "unlabelled": [frame for frame in frames if frame.mask is None],
            "breast": breast,
            "phantoms": phantoms,
        }
        self.sources = [source for source in sources.values() if source]
        self.shares = np.array([shares[name] for name, source in sources.items() if source])
        self.shadow, self.injected = shadow, injected

    def __call__(self, data: Any = None) -> dict[str, Any]:
        rng = self.shadow.R = self.R
        source = self.sources[rng.choice(len(self.sources), p=self.shares / self.shares.sum())]
        frame = source[rng.randint(len(source))]
        image, mask = self._reframed(*cropped(rng, frame, smallest=0.7))
        image = self._with_other_look(image)
        if rng.uniform() < 0.15:
            image = self._with_fluid(image, mask)
        label, lit, synthetic = local_label(image, mask), ndimage.uniform_filter(image, 7) > 0.05, np.ones_like(image)
        clean = np.minimum((image + 0.01 * mask) / np.maximum(label, 0.03), 1).astype(np.float32)
        if frame.mask is None or rng.uniform() < self.injected:
            image, synthetic = self.shadow(image)
        return as_sample(
            image,
            labelled=frame.mask is not None,
            synthetic=synthetic,
            label=label,
            mask=mask.astype(np.float32),
            lit=lit,
            clean=clean,
        )

    def _reframed(self, image: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Steered, fanned out like a convex probe's picture, or set in a black margin; most often left alone."""
        uniform = self.R.uniform
        if uniform() < 0.55:
            return image, mask
        fan, zoom = uniform(0, 1.2) * (uniform() < 0.4), uniform(1, 1.3)
        across = (X - 0.5 + uniform(-0.2, 0.2) * (Y - 0.5)) * zoom * (1 + fan) / (1 + fan * Y)
        down = (Y - 0.5) * zoom + 0.5 + uniform(-0.2, 0.2) * (X - 0.5) + 0.3 * fan * across**2
        where = np.array([down, across + 0.5]) * FRAME_SIZE - 0.5
        return ndimage.map_coordinates(image, where, order=1), ndimage.map_coordinates(mask, where, order=0)

    def _with_other_look(self, image: np.ndarray) -> np.ndarray:
        """Gain, gamma, depth gain, a noise floor, and the few columns that a picture has on the working grid."""
        rng, in_view = self.R, image > 0
        if rng.uniform() < 0.15:
            image = resize_plane(resize_plane(image, (FRAME_SIZE, rng.randint(32, 90))), image.shape)
        log_gain = rng.uniform(-0.25, 0.25) + 0.15 * resize_plane(rng.standard_normal((3, 1)), (FRAME_SIZE, 1))
        image = image ** np.float32(np.exp(rng.uniform(-0.45, 0.35))) * np.exp(log_gain)
        if rng.uniform() < 0.3:
            image = np.hypot(image, rng.uniform(0, 0.2) * (0.85 + 0.3 * rng.random_sample(image.shape))) * in_view
        return image.clip(0, 1).astype(np.float32)

    def _with_fluid(self, image: np.ndarray, mask: np.ndarray) -> np.ndarray:
        """A cyst or a vessel: as dark as a shadow, but with tissue beneath it that is no darker."""
        uniform = self.R.uniform
        height = uniform(0.03, 0.14)
        across, down = (X - uniform(0.15, 0.85)) / (height * uniform(0.8, 2)), (Y - uniform(0.15, 0.7)) / height
        inside = np.clip((1 - np.hypot(across, down)) * uniform(4, 12), 0, 1)
        enhancement = uniform(0, 0.4) * np.clip(3 * (1 - np.abs(across)), 0, 1) * (down > 0) * ~mask
        return (image * (1 + enhancement) * (1 - uniform(0.8, 1) * inside)).clip(0, 1).astype(np.float32)
