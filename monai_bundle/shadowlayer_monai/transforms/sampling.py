"""The endless supply of training slices."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from monai.transforms import Randomizable, Transform

from shadowlayer.errors import InputError
from shadowlayer.inference.grid import SLICE_SIZE
from shadowlayer_monai.data.cases import Case
from shadowlayer_monai.transforms.appearance import cut_short, vary_appearance
from shadowlayer_monai.transforms.grafts import donors_among, graft
from shadowlayer_monai.transforms.panoramas import panorama
from shadowlayer_monai.transforms.slices import ROWS, Slice, random_crop

_SIMULATED_SHARE = 0.75


class RandLayerSlice(Randomizable, Transform):
    """Draw one 160 x 160 slice, with its labels, from volumes and pictures at their true physical scale.

    A picture is only about 40 columns wide, so several lie side by side with black between them, as a picture
    lies in black at inference.

    Args:
        shares: How often a slice is "pictures", one picture as a "panorama", a "volume"'s own, a volume's with
            pictures as a "graft", or "strips": simulated slices cut to look like pictures.
            Kinds that the data cannot supply are left out.
        stretch: The natural logarithm of the largest change of scale.
        simulated: Unrelated axial frames, which stand in for most of the volumes' slices.
    """

    def __init__(
        self,
        volumes: Sequence[Case],
        pictures: Sequence[Case],
        shares: Mapping[str, float],
        stretch: float = 0.35,
        simulated: Case | None = None,
        volume_gland_weight: float = 1.0,
    ) -> None:
        self.volumes, self.pictures, self.donors = volumes, pictures, donors_among(pictures)
        self.stretch, self.simulated, self.volume_gland_weight = stretch, simulated, volume_gland_weight
        hosts = volumes or simulated
        possible = {
            "pictures": pictures,
            "panorama": pictures,
            "volume": hosts,
            "graft": hosts and self.donors,
            "strips": simulated,
        }
        self.shares = {kind: share for kind, share in shares.items() if possible[kind] and share > 0}

    def __call__(self, data: Any = None) -> dict[str, Any]:
        if not self.shares:
            raise InputError("held_out_folds and shares leave nothing to train on")
        shares = np.array(list(self.shares.values()))
        kind = self.R.choice(list(self.shares), p=shares / shares.sum())
        if kind in ("pictures", "strips"):
            canvas = self._side_by_side(self._picture if kind == "pictures" else self._strip)
        elif kind == "panorama":
            canvas = self._on_black(panorama(self.R, self._any_picture(), stretch=self.stretch))
        else:
            canvas = self._volume(grafted=kind == "graft")
        # Taught as absent outside layer 2, gland would stay absent wherever a person then widens that layer.
        first, second, _ = canvas.boundaries
        canvas.fibroglandular_weight *= ~((first > ROWS) | (second < ROWS))
        label = {name: torch.from_numpy(value) for name, value in vars(canvas).items()}
        return {"image": label.pop("image")[None], "label": label}

    def _side_by_side(self, draw: Callable[[int], Slice]) -> Slice:
        canvas, left = Slice.black(SLICE_SIZE), self.R.randint(8)
        while left < SLICE_SIZE - 16:
            piece = draw(SLICE_SIZE - left)
            vary_appearance(self.R, piece)
            canvas.paste(piece, left)
            left += piece.columns + self.R.randint(3, 9)
        return canvas

    def _any_picture(self) -> Case:
        return self.pictures[self.R.randint(len(self.pictures))]

    def _picture(self, most: int) -> Slice:
        return random_crop(self.R, self._any_picture(), most=most, stretch=self.stretch)

    def _strip(self, most: int) -> Slice:
        piece = self._crop_of_volume(min(most, self.R.randint(28, 52)), self.stretch)
        cut_short(self.R, piece)
        return piece

    def _volume(self, *, grafted: bool) -> Slice:
        most = self.R.randint(24, SLICE_SIZE) if self.R.uniform() < 0.1 else SLICE_SIZE
        piece = self._crop_of_volume(most, 0.6 * self.stretch)
        if grafted:
            graft(self.R, piece, self.donors)
        elif self.R.uniform() < 0.03:
            piece = self._no_tissue(piece.columns)
        return self._on_black(piece)

    def _on_black(self, piece: Slice) -> Slice:
        vary_appearance(self.R, piece)
        canvas = Slice.black(SLICE_SIZE)
        canvas.paste(piece, self.R.randint(SLICE_SIZE - piece.columns + 1))
        return canvas

    def _crop_of_volume(self, most: int, stretch: float) -> Slice:
        piece = random_crop(self.R, self._section(), most=most, stretch=stretch)
        piece.fibroglandular_weight *= self.volume_gland_weight
        return piece

    def _section(self) -> Case:
        if self.simulated and (not self.volumes or self.R.uniform() < _SIMULATED_SHARE):
            return self.simulated.section(self.R.randint(len(self.simulated.image)))
        volume = self.volumes[self.R.randint(len(self.volumes))]
        sagittal = len(volume.image) > 1 and self.R.uniform() < 0.45
        return volume.section(self.R.randint(volume.image.shape[2 if sagittal else 0]), sagittal=sagittal)

    def _no_tissue(self, columns: int) -> Slice:
        """Plain noise, so that the network does not find a breast in whatever is grey."""
        piece = Slice.black(columns)
        piece.image += self.R.normal(0.45, self.R.uniform(0.03, 0.25), piece.image.shape)
        return piece
