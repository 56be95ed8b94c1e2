"""A scan in, its shadows out."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from shadowlayer.bundle import ModelIdentity
from shadowlayer.core.flags import Flag
from shadowlayer.core.geometry import Geometry
from shadowlayer.core.scan import Scan
from shadowlayer.errors import InputError, Option, OptionError
from shadowlayer.networks import NETWORK_THREADS, BundleOption, Networks
from shadowlayer.progress import Progress, silent
from shadowlayer.readers.colour import checked_for_overlay
from shadowlayer.resampling import resize_plane, resize_volume
from shadowlayer.screening.screen import screen_blanked
from shadowlayer.shadows.frames import CLEAN, FRAME_SIZE, SCORE, TRANSMISSION, Method, apply_method, unit_frames
from shadowlayer.shadows.quality import ShadowMeasurements, measure_shadows
from shadowlayer.shadows.slabs import from_slabs, to_slabs

METHODS = ("network", "random-walk", "geometric")
MAX_CLIP_PIXELS = 300_000_000
_LEAST_FRAME_MM = 0.2  # A header in metres must not make one slab of a whole volume.


@dataclass(frozen=True, eq=False)
class Shadows:
    """The shadows of a 2D image, a clip or a volume.

    Its three images are in the file's axis order, slowest axis first, on `geometry`: the input's own grid, or for a
    volume one with coarser frames in the same space. Outside a DICOM file's tissue region they are blank.

    Attributes:
        name: The scan's name.
        geometry: The grid of the three images.
        voxels: The input on that grid, (sweep, depth, lateral).
        frames: (sweep, 128, 128) from 0 to 1: the input as a method takes it.
        grey_range: The input's grey values that became 0 and 1 there.
        maps: (sweep, 3, 128, 128): what the method returned. See `shadowlayer.shadows.frames`.
        method: One of `METHODS`.
        model: None for a method without training.
        flags: Cautions about the file, such as colour over the tissue.
    """

    name: str
    geometry: Geometry
    voxels: np.ndarray
    frames: np.ndarray
    grey_range: tuple[float, float]
    maps: np.ndarray
    method: str
    model: ModelIdentity | None
    flags: tuple[Flag, ...] = ()

    @cached_property
    def measurements(self) -> ShadowMeasurements:
        """How much of the scan, and of each frame, is shadowed."""
        return measure_shadows(self.frames, self.maps)

    def transmission(self) -> np.ndarray:
        """Draw how much of the brightness is left.

        Returns:
            `float32`, from 0 to 1: the grey value as a share of what it would be without shadows. Both are counted
            from the scan's darkest grey.
        """
        # Steps of 1/256 are far finer than the estimate, and compress many times better and faster.
        return self._stacked(np.float32, lambda index: np.rint(256 * self._frame_map(index, TRANSMISSION)) / 256, 1)

    def mask(self) -> np.ndarray:
        """Draw the shadows.

        Returns:
            `uint8`: 1 in a shadow, and 0 elsewhere.
        """
        return self._stacked(np.uint8, lambda index: self._frame_map(index, SCORE) > 0.5, 0)

    def shadow_free(self) -> np.ndarray:
        """Estimate the image without shadows. The texture in them is invented, so never measure it.

        Returns:
            Grey values of the input's own type and range.
        """
        return self._stacked(self.voxels.dtype.newbyteorder("="), self.shadow_free_frame, self.voxels.min())

    def save(self, folder: str | Path) -> Path:
        """Write the three images, the measurements and the report, whole or not at all.

        Args:
            folder: Where to write them.

        Returns:
            The folder.
        """
        from shadowlayer.io.shadow_folder import save_shadows  # It imports this module.

        save_shadows(self, Path(folder))
        return Path(folder)

    def shadow_free_frame(self, index: int) -> np.ndarray:
        """Estimate one frame without shadows.

        With the transmission s, image = s * clean, so clean = image + (1 - s) * clean. Only the second term is
        taken from the method, so detail outside shadows stays as it is.

        Args:
            index: The frame.

        Returns:
            (depth, lateral), in the input's own greys.
        """
        low, high = self.grey_range
        frame = self.voxels[index]
        lost = resize_plane((1 - self.maps[index, TRANSMISSION]) * self.maps[index, CLEAN], frame.shape)
        restored = np.minimum(frame + (high - low) * lost, frame.max())
        return restored if frame.dtype.kind == "f" else np.rint(restored)

    def _frame_map(self, index: int, channel: int) -> np.ndarray:
        return resize_plane(self.maps[index, channel], self.voxels.shape[1:]).clip(0, 1)

    def _stacked(self, dtype: DTypeLike, frame_at: Callable[[int], np.ndarray], outside: float) -> np.ndarray:
        array = np.full(self.geometry.grid.size[::-1], outside, dtype)
        for index, frame in enumerate(self.geometry.beam_view(array)):
            frame[...] = frame_at(index)
        return array


def estimate_shadows(
    scan: Scan, *, method: str = "network", bundle: BundleOption = None, progress: Progress = silent
) -> Shadows:
    """Find the shadows in any 2D B-mode image, clip or volume. No spacing is needed.

    A clip is taken frame by frame. In a volume, neighbouring frames are taken together.

    Args:
        scan: What `shadowlayer.read` gives.
        method: `"network"`, `"geometric"`, or `"random-walk"`, which needs the `train` extra.
        bundle: A trained bundle's folder, or its `Networks`. By default, the shipped one.
        progress: Told after each frame.

    Returns:
        The shadows, with their maps and figures.

    Raises:
        ShadowLayerError: If the method is unknown, the image is blank, a clip is too long, or the bundle cannot be
            used.

    Example:
        >>> shadows = estimate_shadows(scan, method="geometric")
        >>> shadows.mask().shape
        (44, 128, 128)
    """
    apply, model = _choose_method(method, Networks.of(bundle))
    if scan.is_clip and scan.voxels.size > MAX_CLIP_PIXELS:
        raise InputError(f"the clip has more than {MAX_CLIP_PIXELS:,} pixels; cut it into shorter ones")
    flags = checked_for_overlay(scan).flags
    scan = screen_blanked(scan)
    if not (scan.is_2d or scan.is_clip):
        shape = (len(scan.voxels), *np.minimum(scan.voxels.shape[1:], FRAME_SIZE).tolist())
        scan = replace(scan, voxels=resize_volume(scan.voxels, shape), geometry=scan.geometry.resized(shape))
    frames, low, high = unit_frames(scan.voxels)
    # As in a file, frames that are exactly 1 apart state no distance, and may be a clip's.
    frame_mm = 1 if scan.is_2d or scan.spacing_mm is None or scan.is_clip else scan.spacing_mm[0]
    if frame_mm == 1:
        maps = apply_method(frames, apply, threads=NETWORK_THREADS, progress=progress)
    else:
        frame_mm = max(frame_mm, _LEAST_FRAME_MM)
        slab_maps = apply_method(to_slabs(frames, frame_mm), apply, threads=NETWORK_THREADS, progress=progress)
        maps = from_slabs(slab_maps, len(frames), frame_mm)
    return Shadows(scan.name, scan.geometry, scan.voxels, frames, (low, high), maps, method, model, flags)


def check_method(method: str) -> None:
    """Refuse an unknown method, before any scan is read.

    Args:
        method: Its name.

    Raises:
        OptionError: Unless it is one of `METHODS`.
    """
    if method not in METHODS:
        raise OptionError(Option("method"), f" takes {', '.join(METHODS)}, not {method!r}")


def _choose_method(method: str, networks: Networks) -> tuple[Method, ModelIdentity | None]:
    check_method(method)
    if method == "network":
        return networks.shadows, networks.shadows.identity
    from shadowlayer.shadows import classical  # It loads SciPy, which the network does without.

    return (classical.geometric if method == "geometric" else classical.random_walk), None
