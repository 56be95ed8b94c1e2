"""Which way the beam runs through a file. Headers are often wrong about it, so the image decides."""

import re
from dataclasses import dataclass, replace

import numpy as np

from shadowlayer.core.geometry import Geometry
from shadowlayer.errors import InputError, Option, OptionError
from shadowlayer.readers.padding import content_box
from shadowlayer.readers.screening_network import appearance_of, sampled_frames

# Both are set by eye.
_PLANES_PER_VIEW = 2
_FULL_WEIGHT_MM = 40.0


@dataclass(frozen=True)
class DepthAxis:
    """The axis of a file along which the beam runs.

    Attributes:
        axis: 0 is the fastest.
        reversed: Whether the skin is at its last index. `None` leaves that to the image.
    """

    axis: int
    reversed: bool | None = None


def parse_depth_axis(option: str | int) -> DepthAxis:
    """Read the option `depth_axis`.

    Args:
        option: `x`, `y`, `z`, 0, 1 or 2. A `+` before it puts the skin at the first index, and a `-` at the last.

    Returns:
        The axis.

    Raises:
        OptionError: It is none of these.

    Example:
        >>> parse_depth_axis("-y")
        DepthAxis(axis=1, reversed=True)
    """
    match = re.fullmatch(r"([+-]?)([012xyz])", str(option).strip().lower())
    if not match:
        raise OptionError(
            Option("depth_axis"), f" takes x, y, z, 0, 1 or 2, with + or - to fix the direction, not {option!r}"
        )
    return DepthAxis("012xyz".index(match[2]) % 3, {"": None, "+": False, "-": True}[match[1]])


def orient(
    array: np.ndarray,
    stored: Geometry,
    spacing_mm: tuple[float, ...] | None,
    given: DepthAxis | None,
    *,
    hint: DepthAxis | None = None,
) -> Geometry:
    """Find the sweep, depth and lateral axes of a file.

    A 2D image, or a volume without spacing, has the skin in its first row unless `given` says otherwise.

    Args:
        array: The file's values, slowest axis first.
        stored: Its grid, and the window in which the scan lies.
        spacing_mm: Fastest axis first, if it is known.
        given: What is certain of the depth axis.
        hint: Settles a volume whose image is unclear.

    Returns:
        `stored`, with its axes and the direction of depth.

    Raises:
        InputError: `given` names an axis that a 2D image lacks, or a volume is blank or does not show its skin.
    """
    size = (*stored.grid.size, 1)[:3]
    long_axes = [axis for axis in range(3) if size[axis] > 1]
    if given and given.axis not in long_axes:
        raise InputError(Option("depth_axis"), f" names axis {given.axis}, but the image lies along axes {long_axes}")
    depth = given or DepthAxis(long_axes[1])
    if len(long_axes) == 3 and spacing_mm and depth.reversed is None:
        volume = stored.beam_view(array).T
        depth = _depth_axis(volume[content_box(volume)], spacing_mm, given, hint)
    steps = (*(spacing_mm or stored.grid.spacing), 1.0)
    # The frames of a file that has a top are the scanner's own, however closely they lie.
    lateral, sweep = sorted(
        (axis for axis in range(3) if axis != depth.axis),
        key=lambda axis: (size[axis] == 1, axis if hint and hint.axis == depth.axis else steps[axis]),
    )
    return replace(stored, axes=(sweep, depth.axis, lateral), depth_reversed=bool(depth.reversed))


def is_upright(array: np.ndarray, stored: Geometry, spacing_mm: tuple[float, ...]) -> bool:
    """Say whether a volume clearly has the skin in the first row of its frames.

    Args:
        array: The file's values, slowest axis first.
        stored: Its grid, and the window in which the scan lies.
        spacing_mm: Fastest axis first.
    """
    try:
        geometry = orient(array, stored, spacing_mm, None)
    except InputError:
        return False
    return geometry.axes[1] == 1 and not geometry.depth_reversed


def _depth_axis(
    volume: np.ndarray, spacing_mm: tuple[float, ...], given: DepthAxis | None, hint: DepthAxis | None
) -> DepthAxis:
    """The first end of an axis at which the probe more likely lies than not. `volume` has the fastest axis first."""
    # The likeliest axis goes first: scanners sample most finely along the beam.
    axes = sorted(range(3), key=lambda axis: (not (hint and hint.axis == axis), spacing_mm[axis]))
    for axis in [given.axis] if given else axes:
        first, last = _probe_at_ends(volume, spacing_mm, axis)
        if max(first, last) > 0.5:
            return DepthAxis(axis, last > first)
    if volume.min() == volume.max():
        raise InputError("the image is blank")
    if hint and (not given or given.axis == hint.axis):
        return DepthAxis(hint.axis, False)
    if not given:
        raise InputError(
            "no axis shows layers of tissue; if this is breast ultrasound, name the axis with ", Option("depth_axis")
        )
    name = "xyz"[given.axis]
    raise InputError(
        "it is unclear which end is the skin; give ",
        Option("depth_axis", f"+{name}"),
        " (first) or ",
        Option("depth_axis", f"-{name}"),
        " (last)",
    )


def _probe_at_ends(volume: np.ndarray, spacing_mm: tuple[float, ...], axis: int) -> list[float]:
    """The probabilities that the probe lies at the first index of `axis`, and at the last.

    Two views contain the axis. If it is the wrong one, the tissue lies on its side in one of them, so a geometric mean
    lets either view veto it. A view of a few frames shows little, and counts for less.
    """
    others = [other for other in range(3) if other != axis]
    ends = []
    widths_mm = []
    for across, through in (others, others[::-1]):
        planes = sampled_frames(volume.transpose(through, axis, across), _PLANES_PER_VIEW)
        seen = appearance_of(planes, (spacing_mm[axis], spacing_mm[across]))
        ends.append((seen.upright, seen.upside_down))
        widths_mm.append(min(volume.shape[across] * spacing_mm[across], _FULL_WEIGHT_MM))
    return np.exp(np.average(np.log(ends), axis=0, weights=widths_mm)).tolist()
