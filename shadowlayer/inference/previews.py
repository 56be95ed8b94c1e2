"""A few slices kept sharp and in their own greys. The working grid is too coarse for a person to read."""

from dataclasses import dataclass

import numpy as np

from shadowlayer.resampling import resize_plane

_POSITIONS = (0.25, 0.5, 0.75)
_LARGEST = (480, 900)


@dataclass(frozen=True, eq=False)
class Preview:
    """One slice in the scan's own greys.

    Attributes:
        sagittal: Whether it runs along the sweep.
        index: Its place on the working grid.
        image: `uint8`, (depth, along).
    """

    sagittal: bool
    index: int
    image: np.ndarray

    def plane_of(self, volume: np.ndarray) -> np.ndarray:
        """Cut the same slice from a volume.

        Args:
            volume: (sweep, depth, lateral), on the working grid.

        Returns:
            (depth, along).
        """
        return volume[:, :, self.index].T if self.sagittal else volume[self.index]

    def line_of(self, maps: np.ndarray) -> np.ndarray:
        """Take this slice's scan lines from coronal maps.

        Args:
            maps: (..., sweep, lateral), on the working grid.

        Returns:
            (..., along).
        """
        return maps[..., self.index] if self.sagittal else maps[..., self.index, :]


def take_previews(voxels: np.ndarray, working_shape: tuple[int, int, int]) -> tuple[Preview, ...]:
    """Keep a 2D image itself, or three slices of a volume in each view.

    Args:
        voxels: (sweep, depth, lateral).
        working_shape: The shape of the same scan on the working grid.

    Returns:
        The slices, all with one scale of grey.
    """
    stacks = [(False, voxels, working_shape[0]), (True, voxels.T, working_shape[2])]
    places = [(stack, share) for stack in stacks for share in _POSITIONS] if len(voxels) > 1 else [(stacks[0], 0.0)]
    slices = []
    for (sagittal, stack, count), share in places:
        index = int(share * count)
        plane = stack[int((index + 0.5) * len(stack) / count)]
        slices.append(
            (sagittal, index, resize_plane(plane, tuple(np.minimum(plane.shape, _LARGEST))).astype(np.float32))
        )
    low, high = np.percentile(np.concatenate([plane.ravel()[::7] for *_, plane in slices]), [0.01, 99.99])
    scale = 255 / (high - low) if high > low else 0
    return tuple(
        Preview(sagittal, index, ((plane - low) * scale).clip(0, 255).astype(np.uint8))
        for sagittal, index, plane in slices
    )
