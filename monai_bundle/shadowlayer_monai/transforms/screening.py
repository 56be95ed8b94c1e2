"""Training images for the screening network: a view of some tissue, as any scanner might have shown it.

A sample is a dictionary. `image` is `float32` (rows, columns) from 0 to 1, `depth_mm` is its depth, and `is_cut` says
whether its top was cut off. `probe_edge`, `inverted`, `skin`, `breast` and `box` are the answers so far, with NaN for
an unknown one. Every transform treats breasts and other organs alike, so that only the tissue tells them apart.
Every range is set by eye.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
from monai.transforms import MapTransform, Randomizable

from shadowlayer.resampling import resize_plane
from shadowlayer.training_api import screening_network as signature
from shadowlayer_monai.data.screening import SourceImage

Sample = dict[str, Any]

VIEW_SIZE = (160, 128)
_DEPTH = np.linspace(0, 1, VIEW_SIZE[0], dtype=np.float32)[:, None]
_LATERAL = np.linspace(0, 1, VIEW_SIZE[1], dtype=np.float32)


class RandAlterationd(Randomizable, MapTransform):
    """Base of the transforms that change a share of the samples.

    Args:
        prob: That share.
    """

    def __init__(self, prob: float = 1.0) -> None:
        super().__init__("image")
        self.prob = prob

    def __call__(self, data: Mapping[str, Any]) -> Sample:
        """Return a sample with what `alter` changes, or as it is."""
        sample = dict(data)
        return sample | self.alter(sample) if self.R.rand() < self.prob else sample

    def alter(self, sample: Sample) -> Sample:
        """Return the entries of `sample` that change.

        Args:
            sample: The image and what is known of it.
        """
        raise NotImplementedError

    def _noise(self) -> np.ndarray:
        """White noise of `VIEW_SIZE`, cut from a store, which is far quicker than drawing it."""
        top, left = self.R.randint(256, size=2)
        return _noise_store()[top : top + VIEW_SIZE[0], left : left + VIEW_SIZE[1]]

    def _coarse_noise(self, shape: tuple[int, int]) -> np.ndarray:
        return resize_plane(self._noise()[: shape[0], : shape[1]], VIEW_SIZE)


class RandViewd(Randomizable, MapTransform):
    """Begin a sample: choose an image, and cut a view from it.

    Args:
        groups: Pairs of a weight and a list of images. An empty list is passed over.
        skinless_prob: The share of views that begin 3.5 to 12 mm below the top.
        wide_prob: The share of views that are as wide as a whole-breast slice. A narrow image is mirrored to fill it.
        graft_prob: The share of views whose top 2 to 5 mm come from any other ultrasound image. The line of the probe
            and the skin mark a scanner more than an organ.
    """

    def __init__(
        self,
        groups: Sequence[tuple[float, Sequence[SourceImage]]],
        skinless_prob: float,
        wide_prob: float,
        graft_prob: float,
    ) -> None:
        super().__init__("image")
        self.groups = [images for _, images in groups if images]
        self.cumulative_weights = np.cumsum([weight for weight, images in groups if images])
        self.skinless_prob = skinless_prob
        self.wide_prob = wide_prob
        self.graft_prob = graft_prob

    def __call__(self, data: object) -> Sample:
        """Return a new sample. `data` is not used."""
        source = self._source()
        is_skinless = self.R.rand() < self.skinless_prob
        cut_mm = self.R.triangular(3.5, 4.5, 12) if is_skinless else max(0, self.R.uniform(-1.2, 0.5))
        image, depth_mm = self._view(source, cut_mm)
        skin = float(not is_skinless) if source.is_breast else np.nan
        if source.is_ultrasound and not is_skinless and self.R.rand() < self.graft_prob:
            donor = self._source()
            if donor.is_ultrasound:
                cover = (self.R.uniform(2, 5) - _DEPTH * depth_mm).clip(0, 1)
                image = cover * self._view(donor, 0)[0] + (1 - cover) * image
                skin = 1.0 if donor.is_breast else np.nan
        return {
            "image": image,
            "depth_mm": depth_mm,
            "probe_edge": signature.TOP if source.is_ultrasound else None,
            "inverted": 0.0 if source.is_ultrasound else np.nan,
            "skin": skin,
            "is_cut": is_skinless,
            "breast": float(source.is_breast),
            "box": ((0.0, 1.0), (0.0, 1.0)),
        }

    def _source(self) -> SourceImage:
        images = self.groups[np.searchsorted(self.cumulative_weights, self.R.rand() * self.cumulative_weights[-1])]
        return images[self.R.randint(len(images))]

    def _view(self, source: SourceImage, cut_mm: float) -> tuple[np.ndarray, float]:
        row_mm, column_mm = source.pixel_mm
        pixels = source.pixels[min(round(cut_mm / row_mm), len(source.pixels) // 2) :]
        pixels = pixels[: round(len(pixels) * min(1, self.R.uniform(0.55, 1.4)))]
        depth_mm = len(pixels) * row_mm
        is_wide = self.R.rand() < self.wide_prob
        columns = round(depth_mm / column_mm * (self.R.uniform(2, 4.5) if is_wide else self.R.uniform(0.6, 1.7)))
        if is_wide:
            pixels = np.pad(pixels, ((0, 0), (0, max(0, columns - pixels.shape[1]))), "reflect")
        left = self.R.randint(max(0, pixels.shape[1] - columns) + 1)
        pixels = pixels[:, left : left + columns][:, :: self.R.choice([-1, 1])]
        return resize_plane(pixels, VIEW_SIZE).astype(np.float32) / 255, depth_mm


class RandGeld(RandAlterationd):
    """Put 1 to 10 mm of gel above the skin: black or speckled, level or as a wedge, maybe under a bright line."""

    def alter(self, sample: Sample) -> Sample:
        """Return the image under gel. One whose top was cut off stays as it is.

        Args:
            sample: Its `image` has shape `VIEW_SIZE`, with grey values from 0 to 1. `depth_mm` and `is_cut` are read
                too.

        Returns:
            The new `image`, of the same shape, or no entry if it was cut.
        """
        if sample["is_cut"]:
            return {}
        image = sample["image"]
        rows = VIEW_SIZE[0] * self.R.uniform(1, 10) / max(sample["depth_mm"], 20)
        slope = self.R.uniform(0, 2) * (self.R.rand() < 0.4)
        shift = np.rint(rows * (1 - slope * _LATERAL[:: self.R.choice([-1, 1])]).clip(0)).astype(int)
        speckle = self._coarse_noise((self.R.randint(80, 160), self.R.randint(40, 128)))
        gel = self.R.choice([0, 0.03, 0.08, 0.15, 0.3]) * (1 + self.R.uniform(0.1, 0.7) * speckle)
        if self.R.rand() < 0.5:
            gel[: self.R.randint(1, 5)] += self.R.uniform(0.2, 0.9)
        source_rows = np.arange(VIEW_SIZE[0] + self.R.choice([0, shift.min()]))[:, None] - shift
        lowered = np.take_along_axis(image, source_rows.clip(0), 0)
        lowered[: VIEW_SIZE[0]][source_rows[: VIEW_SIZE[0]] < 0] = gel[source_rows[: VIEW_SIZE[0]] < 0]
        return {"image": resize_plane(lowered, VIEW_SIZE).clip(0, 1)}


class RandDropoutd(RandAlterationd):
    """Hide some tissue: by a shadow, lost contact, an implant, or the corners that a probe does not reach."""

    def alter(self, sample: Sample) -> Sample:
        """Hide some tissue in one of the four ways.

        Args:
            sample: Its `image` has shape `VIEW_SIZE`, with grey values from 0 to 1. `depth_mm` is read too.

        Returns:
            The new `image`, of the same shape.
        """
        image = sample["image"]
        across = _LATERAL[:: self.R.choice([-1, 1])]
        haze = self.R.uniform(0, 0.2) * (1 + 0.1 * self._noise())
        kind = self.R.choice(["shadow", "contact", "implant", "corners"], p=[0.25, 0.3, 0.15, 0.3])
        if kind == "shadow":
            band = ((self.R.uniform(0.05, 0.25) - np.abs(across - self.R.rand())) * 15).clip(0, 1)
            hidden = band * ((_DEPTH - self.R.uniform(0, 0.4)) * 10).clip(0, 1)
        elif kind == "contact":
            hidden = ((self.R.uniform(0.1, 0.5) - across) * self.R.uniform(8, 60)).clip(0, 1)
            depth_mm = _DEPTH * sample["depth_mm"]
            echoes = 0.6 + 0.4 * np.cos(depth_mm * self.R.uniform(2, 8))
            haze = haze + self.R.uniform(0, 0.9) * echoes * np.exp(-depth_mm / self.R.uniform(1, 5))
        elif kind == "implant":
            below = _DEPTH - self.R.uniform(0.3, 0.6) - self.R.uniform(0, 0.6) * (across - self.R.rand()) ** 2
            hidden = (below * 80).clip(0, 1)
            haze = haze / 2 + self.R.uniform(0.3, 0.8) * (np.abs(below - 0.015) < 0.012)
        else:
            inset = self.R.uniform(0.05, 0.3) * (1 - _DEPTH / self.R.uniform(0.3, 1))
            hidden = np.minimum(across, 1 - across * self.R.randint(2)) < inset
            haze = np.zeros_like(haze)
        return {"image": (image + hidden * (haze - image)).astype(np.float32)}


class RandScannerd(RandAlterationd):
    """Change what scanners differ in: resolution, sharpening, noise, gain and the grey map."""

    def alter(self, sample: Sample) -> Sample:
        """Return the image as another scanner might show it.

        Args:
            sample: Its `image` has shape `VIEW_SIZE`, with grey values from 0 to 1.

        Returns:
            The new `image`, of the same shape and range.
        """
        image = sample["image"]
        coarse = np.rint(VIEW_SIZE * self.R.uniform((0.5, 0.3), 1)).astype(int)
        blurred = resize_plane(resize_plane(image, tuple(coarse)), VIEW_SIZE)
        image = image + self.R.choice([0, 1, self.R.uniform(-1.5, 1)]).item() * (blurred - image)
        speckle = self._coarse_noise((self.R.randint(80, 161), self.R.randint(50, 129)))
        gain = np.exp(self.R.normal(0, 0.4) * (_DEPTH - 0.3) + self.R.uniform(0, 0.12) * self._coarse_noise((5, 2)))
        gain *= 1 + max(0, self.R.uniform(-0.2, 0.06)) * speckle[0]
        image = image * gain * (1 + max(0, self.R.uniform(-0.15, 0.2)) * speckle)
        image += max(0, self.R.uniform(-0.03, 0.03)) * self._noise()
        black = max(0, self.R.uniform(-0.2, 0.12))
        image = (image / (image[::4, ::4].max() * self.R.uniform(0.75, 1.1) + 1e-3) - black).clip(0, 1)
        # Half the time the brightness is drawn afresh, since each data set has its own.
        levelling = np.log(self.R.uniform(0.12, 0.55)) / np.log(image[:100].mean().clip(0.05, 0.9))
        gamma = levelling if self.R.rand() < 0.5 else np.exp(self.R.uniform(-0.4, 0.4))
        return {"image": image ** float(np.clip(gamma, 0.45, 2.2))}


class RandTurnd(RandAlterationd):
    """Turn the image upside down or onto its side."""

    def alter(self, sample: Sample) -> Sample:
        """Return the turned image, which has no skin at its top.

        Args:
            sample: Its `image` is a 2D array of grey values from 0 to 1.

        Returns:
            The new `image`, `probe_edge` and `skin`. An image on its side has its rows and columns swapped.
        """
        edge = self.R.choice([signature.BOTTOM, signature.LEFT, signature.RIGHT], p=[0.5, 0.25, 0.25])
        image = sample["image"] if edge == signature.LEFT else sample["image"][::-1]
        return {
            "image": image if edge == signature.BOTTOM else image.T,
            "probe_edge": None if sample["probe_edge"] is None else edge,
            "skin": 0 * sample["skin"],
        }


class RandInvertd(RandAlterationd):
    """Invert the grey."""

    def alter(self, sample: Sample) -> Sample:
        """Return the negative of the image.

        Args:
            sample: Its `image` is a 2D array of grey values from 0 to 1.

        Returns:
            The new `image` and `inverted`.
        """
        return {"image": 1 - sample["image"], "inverted": 1 - sample["inverted"]}


class AssembleAnswersd(MapTransform):
    """End a sample: `image` becomes the input, and `label["answers"]` the right answers, as probabilities."""

    def __init__(self) -> None:
        super().__init__("image")

    def __call__(self, data: Mapping[str, Any]) -> Sample:
        """Return `image` of shape (1, 128, 96) and `label`."""
        answers = np.empty(signature.COLUMNS.stop, np.float32)
        answers[signature.PROBE_EDGE] = 0.25 if data["probe_edge"] is None else np.arange(4) == data["probe_edge"]
        answers[[signature.INVERTED, signature.SKIN, signature.BREAST]] = data["inverted"], data["skin"], data["breast"]
        for lines, (start, stop) in zip((signature.ROWS, signature.COLUMNS), data["box"], strict=True):
            count = lines.stop - lines.start
            line = np.arange(count)
            covered = (np.minimum(line + 1, stop * count) - np.maximum(line, start * count)).clip(0)
            # Drawn shapes look like menus, so such an image has no box.
            answers[lines] = np.nan if data["probe_edge"] is None else covered
        return {"image": signature.network_input(data["image"])[None], "label": {"answers": answers}}


@cache
def _noise_store() -> np.ndarray:
    return np.random.default_rng(0).standard_normal((512, 512), np.float32)
