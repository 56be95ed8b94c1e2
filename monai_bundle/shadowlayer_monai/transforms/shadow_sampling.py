"""From frames to training samples. `losses` describes their fields."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from monai.transforms import Randomizable, Transform
from PIL import Image

from shadowlayer.shadows.frames import FRAME_SIZE
from shadowlayer_monai.data.shadow_frames import KEPT_SIZE, Frame, having_labels
from shadowlayer_monai.transforms.shadow_labels import constant_label
from shadowlayer_monai.transforms.shadow_synthesis import RandSyntheticShadow


def oversampled(frames: Sequence[Frame], *, labelled_only: bool = False) -> list[Frame]:
    """The paper's mix: the labelled frames, repeated floor(unlabelled / labelled) times, beside the unlabelled."""
    labelled, unlabelled = having_labels(frames, True), [] if labelled_only else having_labels(frames, False)
    return unlabelled + labelled * max(1, len(unlabelled) // max(1, len(labelled)))


def cropped(rng: np.random.RandomState, frame: Frame, smallest: float) -> tuple[np.ndarray, np.ndarray]:
    """A random crop at 128 x 128, mirrored half of the time: the image from 0 to 1, and where it is shadowed."""
    size = KEPT_SIZE * np.minimum(rng.uniform(smallest, 1.1, 2), 1)
    corner = rng.uniform(0, 1, 2) * (KEPT_SIZE - size)
    box, step = (*corner, *np.minimum(corner + size, KEPT_SIZE)), rng.choice([1, -1])
    image, mask = (
        np.asarray(Image.fromarray(plane).resize((FRAME_SIZE, FRAME_SIZE), Image.Resampling.BILINEAR, box))[:, ::step]
        for plane in (frame.image, np.zeros_like(frame.image) if frame.mask is None else frame.mask)
    )
    return image / np.float32(255), mask > 127


def as_sample(image: np.ndarray, *, labelled: bool, **maps: np.ndarray) -> dict[str, Any]:
    label = {
        name: torch.from_numpy(np.ascontiguousarray(plane))[None] for name, plane in {"image": image, **maps}.items()
    }
    return {"image": label["image"], "label": {**label, "labelled": torch.tensor(labelled)}}


class RandPaperSample(Randomizable, Transform):
    """A random crop of a random frame: with Algorithm 1's label if it has an outline, else with a synthetic shadow."""

    def __init__(self, frames: Sequence[Frame], shadow: RandSyntheticShadow) -> None:
        self.frames, self.shadow = frames, shadow

    def __call__(self, data: Any = None) -> dict[str, Any]:
        frame = self.frames[self.R.randint(len(self.frames))]
        image, mask = cropped(self.R, frame, smallest=0.75)
        label, synthetic, self.shadow.R = constant_label(image, mask), np.ones_like(image), self.R
        if frame.mask is None:
            image, synthetic = self.shadow(image)
        return as_sample(
            image, labelled=frame.mask is not None, synthetic=synthetic, label=label, mask=mask.astype(np.float32)
        )


def validation_samples(frames: Sequence[Frame], shadow: RandSyntheticShadow) -> list[dict[str, Any]]:
    """The frames that have an outlined shadow. If none has, seeded synthetic shadows stand in for outlines."""
    rng = shadow.set_random_state(0).R
    outlined = [frame for frame in frames if frame.mask is not None and frame.mask.any()]
    pairs = [cropped(rng, frame, smallest=1.0) for frame in outlined or frames]
    if not outlined:
        pairs = [(image, synthetic < 0.75) for image, synthetic in (shadow(image) for image, _ in pairs)]
    return [
        {"image": torch.from_numpy(image.copy())[None], "label": torch.from_numpy(mask.copy())}
        for image, mask in pairs
        if mask.any()
    ]
