"""Any supported file to a `Scan`."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from shadowlayer.core.acquisition import Acquisition
from shadowlayer.core.flags import Flag
from shadowlayer.core.geometry import Geometry
from shadowlayer.core.scan import Scan, fill_non_finite
from shadowlayer.errors import InputError, Option, OptionError, SpacingError
from shadowlayer.readers.decoded import Decoded
from shadowlayer.readers.formats import decode
from shadowlayer.readers.masks import is_mask
from shadowlayer.readers.orientation import DepthAxis, is_upright, orient, parse_depth_axis
from shadowlayer.readers.padding import content_box
from shadowlayer.readers.sources import Source
from shadowlayer.readers.spacing import (
    INVENIA_RADIUS_MM,
    ScannerModel,
    SpacingOption,
    given_spacing,
    has_invenia_size,
    header_problem,
    parse_spacing,
    scanner_spacing,
)

_UNIT_SPACING = Flag(
    "unit_spacing", "One axis has a spacing of exactly 1 mm, as converters write when they do not know. Check it."
)


def read(
    path: str | Path | Source,
    *,
    spacing: SpacingOption | None = None,
    scanner: str | None = None,
    depth_axis: str | int | None = None,
) -> Scan:
    """Read a 2D image, a clip or a volume.

    Args:
        path: A file, or a folder that holds one scan, such as DICOM frames.
        spacing: In mm, in the file's own axis order, fastest axis first; one number for square pixels.
            It overrides the header and `scanner`.
        scanner: `"invenia"` supplies that scanner's spacing and probe radius, whatever any but a DICOM header says.
        depth_axis: The file axis along the beam, `"x"`, `"y"` or `"z"`. `"+y"` puts the skin at the first index
            and `"-y"` at the last. By default the image decides.

    Returns:
        The scan, in beam order. A file without usable spacing is read too, but `parse` refuses it.

    Raises:
        ShadowLayerError: With one line that names the cause.

    Example:
        >>> read("scan.nrrd").voxels.shape
        (44, 210, 180)
    """
    parse_options(spacing=spacing, scanner=scanner, depth_axis=depth_axis)
    source = Source.of(path).found(given_steps=count_given_steps(spacing=spacing, scanner=scanner))
    decoded = decode(*source.files)
    return scan_of(decoded, name=source.name, spacing=spacing, scanner=scanner, depth_axis=depth_axis)


def scan_of(
    decoded: Decoded,
    *,
    name: str,
    spacing: SpacingOption | None = None,
    scanner: str | None = None,
    depth_axis: str | int | None = None,
) -> Scan:
    """Do all that `read` does once it has a file's values and header.

    Args:
        decoded: From `decode`, or from an image that a viewer holds.
        name: What the scan is called.
        spacing: As for `read`.
        scanner: As for `read`.
        depth_axis: As for `read`.

    Returns:
        The scan, in beam order.

    Raises:
        ShadowLayerError: With one line that names the cause.
    """
    given_mm, given_axis = parse_options(spacing=spacing, scanner=scanner, depth_axis=depth_axis)
    array = fill_non_finite(decoded.array)
    if is_mask(array) and array.min() < array.max():
        raise InputError("it is a mask or a label map, not a scan: its regions are blank, with no speckle")
    size = decoded.grid.size
    spacing_mm, problem = _spacing(decoded, given_mm, scanner)
    is_from_header = not (given_mm or scanner)
    header_mm = spacing_mm if spacing_mm and is_from_header else ()
    unit_axes = [axis for axis, step in enumerate(header_mm) if step == 1 and size[axis] > 1]
    grid = replace(decoded.grid, spacing=spacing_mm) if spacing_mm and not decoded.states_grid else decoded.grid
    stored = Geometry(grid, before=decoded.before, after=decoded.after)

    is_stack = len(size) == 3 and min(size) > 1
    lacks_sweep_step = spacing_mm is None or 2 in unit_axes
    is_clip = decoded.is_clip or (is_stack and lacks_sweep_step and not has_invenia_size(size))

    hint = DepthAxis(*decoded.top) if decoded.top else None
    top = given_axis or (hint if decoded.top_is_certain or not is_stack else None)
    if is_stack and not top and scanner and not given_mm and spacing_mm:
        top = DepthAxis(int(np.argmin(spacing_mm)))
    if is_clip and spacing_mm and not top:
        # These may be frames in time of any organ, which must not be turned over for looking unlike a breast.
        top = DepthAxis(1, False)
        if not is_upright(array, stored, spacing_mm):
            spacing_mm = None
            problem = SpacingError(
                "its frame spacing of 1 may be a placeholder; if it is a volume, give ", Option("spacing")
            )
    geometry = orient(array, stored, spacing_mm, top, hint=hint)

    steps_mm = (*(spacing_mm or size), 1.0)
    sweep_mm, depth_mm, lateral_mm = (steps_mm[axis] for axis in geometry.axes)
    if is_stack and is_from_header:
        sweep_mm *= _shear_factor(grid.direction)
    return Scan(
        voxels=geometry.beam_view(array),
        spacing_mm=(sweep_mm, depth_mm, lateral_mm) if spacing_mm else None,
        geometry=geometry,
        name=name,
        spacing_problem=problem or SpacingError(""),
        flags=(*decoded.flags, *_overruled(decoded, spacing_mm), *([_UNIT_SPACING] if unit_axes else [])),
        is_clip=is_clip,
        acquisition=_acquisition(decoded, scanner),
        top_is_assumed=not (is_stack or given_axis or decoded.top_is_certain),
        colour_samples=decoded.colour_samples,
    )


def _acquisition(decoded: Decoded, scanner: str | None) -> Acquisition:
    """An export that has lost its header is still on the grid of the scanner's scan lines, which converge."""
    if scanner and not (decoded.is_dicom or decoded.acquisition.probe_radius_mm):
        return replace(decoded.acquisition, probe_radius_mm=INVENIA_RADIUS_MM)
    return decoded.acquisition


def _shear_factor(direction: tuple[float, ...]) -> float:
    """Slanted axes make a voxel smaller than the product of its sides."""
    return round(abs(float(np.linalg.det(np.reshape(direction, (3, 3))))), 4)


def _spacing(
    decoded: Decoded, given_mm: tuple[float, ...] | None, scanner: str | None
) -> tuple[tuple[float, ...] | None, SpacingError | None]:
    """The spacing in the file's axis order, or why there is none."""
    size = decoded.grid.size
    if decoded.is_clip:
        return None, SpacingError("it is a clip in time, not a 2D image or a volume")
    if given_mm:
        return given_spacing(given_mm, size), None
    problem = decoded.spacing_problem or header_problem(decoded.spacing_mm, size)
    # What a scanner wrote into its own file is better than its usual spacing.
    if scanner and (problem or not decoded.is_dicom):
        unpadded = tuple(part.stop - part.start for part in content_box(decoded.array.T))
        return scanner_spacing(size, unpadded), None
    return None if problem else decoded.spacing_mm, problem


def _overruled(decoded: Decoded, spacing_mm: tuple[float, ...] | None) -> list[Flag]:
    """One option applies to a whole folder, in which some files may know better."""
    if not (decoded.spacing_mm and spacing_mm) or header_problem(decoded.spacing_mm, decoded.grid.size):
        return []
    is_long = np.greater(decoded.grid.size, 1)
    own_mm = np.array(decoded.spacing_mm)[is_long]
    if np.allclose(own_mm, np.array(spacing_mm)[is_long], rtol=0.01):
        return []
    steps = " x ".join(f"{mm:.4g}" for mm in own_mm)
    return [Flag("spacing_overruled", f"The given spacing was used in place of the file's own, {steps} mm.")]


def count_given_steps(*, spacing: SpacingOption | None = None, scanner: str | None = None) -> int:
    """Count the axes whose spacing the user has given.

    Args:
        spacing: As for `read`.
        scanner: As for `read`.

    Returns:
        0 to 3.
    """
    if spacing is not None:
        return len(parse_spacing(spacing))
    return 3 if scanner else 0


def parse_options(
    *, spacing: SpacingOption | None = None, scanner: str | None = None, depth_axis: str | int | None = None
) -> tuple[tuple[float, ...] | None, DepthAxis | None]:
    """Check the options of `read`, before any file is opened.

    Args:
        spacing: As for `read`.
        scanner: As for `read`.
        depth_axis: As for `read`.

    Returns:
        The spacing in mm and the depth axis, each None where it is not given.

    Raises:
        OptionError: If no file could make one of them valid.
    """
    given_mm = None if spacing is None else parse_spacing(spacing)
    given_axis = None if depth_axis is None else parse_depth_axis(depth_axis)
    if scanner is not None and str(scanner).lower() not in list(ScannerModel):
        raise OptionError(Option("scanner"), f" takes {', '.join(ScannerModel)}, not {scanner!r}")
    return given_mm, given_axis
