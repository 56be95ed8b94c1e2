"""The endless supply of training slices."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from monai.config import KeysCollection
from monai.transforms import Compose, MapTransform, Randomizable

from shadowlayer.errors import InputError, Option, OptionError
from shadowlayer.training_api import SLICE_SIZE, WHOLE_BREAST_WIDTH_MM
from shadowlayer_monai.data.cases import Case
from shadowlayer_monai.transforms.slices import Item, Slice

# All set by eye.
_SIMULATED_SHARE = 0.75
_SAGITTAL_SHARE = 0.45
_NARROWED_SHARE = 0.1
_STRIP_LINES = (28, 52)
_GAP_LINES = (3, 9)
_FEWEST_LINES = 16
_FAT_WEIGHT = 0.3


class RandLayerSliced(Randomizable, MapTransform):
    """Draw one square slice, with its labels, from volumes and 2D images.

    A hand-held image is only about 40 scan lines wide, so several lie side by side with black between them, as one
    lies in black at inference. Each passes through `transform` on its own.

    Args:
        keys: The keys of the result: the image, (1, size, size), and a dictionary of the other fields of `Slice`.
        transform: Is given a `Case` of one frame under the first key, its `kind`, and `max_lines`. It begins with
            `RandCropResized`.
        volumes: The labelled volumes.
        pictures: The labelled 2D images.
        shares: How often each kind is drawn. Kinds that the data cannot supply are left out. They are "pictures"
            side by side, one as a "panorama", a "whole_breast" 2D image, a slice of a "volume", such a slice as the
            host of a "graft", and "strips": simulated slices as narrow as hand-held images.
        simulated: Unrelated axial frames, which stand in for most of the volumes' slices.
        volume_gland_weight: How much the fibroglandular labels of volumes count, beside those of 2D images.
        spatial_size: The height and the width of the result.
    """

    def __init__(
        self,
        keys: KeysCollection,
        transform: Compose,
        volumes: Sequence[Case],
        pictures: Sequence[Case],
        shares: Mapping[str, float],
        simulated: Case | None = None,
        volume_gland_weight: float = 1.0,
        spatial_size: int = SLICE_SIZE,
    ) -> None:
        MapTransform.__init__(self, keys)
        self.transform = transform
        self.volumes = volumes
        self.simulated = simulated
        self.volume_gland_weight = volume_gland_weight
        self.spatial_size = spatial_size
        self.images = {
            "pictures": pictures,
            "panorama": [case for case in pictures if case.width_mm < WHOLE_BREAST_WIDTH_MM],
            "whole_breast": [case for case in pictures if case.width_mm >= WHOLE_BREAST_WIDTH_MM],
        }
        sources = {**self.images, "volume": volumes or simulated, "strips": simulated}
        sources["graft"] = sources["panorama"] and sources["volume"]
        if strangers := set(shares) - set(sources):
            raise OptionError(Option("shares"), f" takes {', '.join(sources)}, not {', '.join(sorted(strangers))}")
        self.shares = {kind: share for kind, share in shares.items() if sources[kind] and share > 0}

    def set_random_state(self, seed: int | None = None, state: np.random.RandomState | None = None) -> Any:
        """Seed this transform and those within it, which share its generator since making one is slow.

        Args:
            seed: Starts a new generator.
            state: A generator to use, if there is no seed.

        Returns:
            This transform.
        """
        super().set_random_state(seed, state)
        for part in self.transform.transforms:
            if isinstance(part, Randomizable):
                part.set_random_state(state=self.R)
        return self

    def __call__(self, data: Any = None) -> Item:
        """Return a new slice as tensors, whatever `data` is."""
        if not self.shares:
            raise InputError(Option("held_out_folds"), " and ", Option("shares"), " leave nothing to train on")
        shares = np.array(list(self.shares.values()))
        kind = self.R.choice(list(self.shares), p=shares / shares.sum())
        size = self.spatial_size
        canvas = Slice.black(size, size)
        if kind in ("pictures", "strips"):
            left = self.R.randint(8)
            while left < size - _FEWEST_LINES:
                piece = self._piece(kind, min(size - left, self.R.randint(*_STRIP_LINES) if kind == "strips" else size))
                canvas.paste(piece, left)
                left += piece.lines + self.R.randint(*_GAP_LINES)
        else:
            piece = self._piece(kind, self.R.randint(24, size) if self.R.uniform() < _NARROWED_SHARE else size)
            canvas.paste(piece, self.R.randint(size - piece.lines + 1))
        _finish(canvas)
        image_key, label_key = self.keys
        label = {name: torch.from_numpy(value) for name, value in canvas.label.items() if name != "field_of_view"}
        return {image_key: torch.from_numpy(canvas.image)[None], label_key: label}

    def _piece(self, kind: str, max_lines: int) -> Slice:
        image_key, label_key = self.keys
        item = self.transform({image_key: self._case(kind), "kind": kind, "max_lines": max_lines})
        return Slice.from_item(item[image_key], item[label_key])

    def _case(self, kind: str) -> Case:
        if kind in self.images:
            return self.images[kind][self.R.randint(len(self.images[kind]))]
        if self.simulated and (not self.volumes or self.R.uniform() < _SIMULATED_SHARE):
            case = self.simulated.section(self.R.randint(len(self.simulated.image)))
        else:
            volume = self.volumes[self.R.randint(len(self.volumes))]
            sagittal = len(volume.image) > 1 and self.R.uniform() < _SAGITTAL_SHARE
            case = volume.section(self.R.randint(volume.image.shape[2 if sagittal else 0]), sagittal=sagittal)
        return replace(case, weights=(*case.weights[:-1], case.weights[-1] * self.volume_gland_weight))


def _finish(piece: Slice) -> None:
    """Black out the margins, and say where fibroglandular tissue is to be learnt."""
    rows = piece.rows
    is_seen = piece.floor > rows
    piece.image = piece.image.clip(0, 1) * piece.field_of_view * is_seen
    # Taught as absent around layer 2, gland would stay absent wherever a person then widens that layer.
    first, second, _ = piece.boundaries
    in_layer_two = ~((first > rows) | (second < rows))
    in_pure_fat = (first >= second) & (rows < second)
    piece.fibroglandular_weight *= is_seen * np.where(in_pure_fat, np.float32(_FAT_WEIGHT), in_layer_two)
