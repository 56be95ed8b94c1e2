"""Any supported file to a `Scan`."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from shadowlayer.errors import InputError, OptionError, ShadowLayerError
from shadowlayer.io import names
from shadowlayer.io.decoded import Decoded
from shadowlayer.io.itk_files import decode_metaimage, decode_nrrd
from shadowlayer.io.nifti_files import decode_nifti
from shadowlayer.io.orientation import DepthAxis, is_upright, orient, parse_depth_axis
from shadowlayer.io.picture_files import decode_picture
from shadowlayer.io.scan import Scan
from shadowlayer.io.spacing import (
    ScannerModel,
    SpacingOption,
    given_spacing,
    has_invenia_size,
    header_problem,
    parse_spacing,
    scanner_spacing,
)

_UNIT_SPACING_WARNING = "One axis has a spacing of exactly 1 mm, as converters write when they do not know. Check it."
_FORMATS: list[tuple[str, tuple[str, ...], Callable[[Path], Decoded]]] = [
    ("NRRD", names.NRRD, decode_nrrd),
    ("NIfTI", names.NIFTI, decode_nifti),
    ("MetaImage", names.METAIMAGE, decode_metaimage),
    ("PNG, JPEG or TIFF", names.PICTURE, decode_picture),
]


def read(
    path: str | Path,
    *,
    spacing: SpacingOption | None = None,
    scanner: str | None = None,
    depth_axis: str | int | None = None,
) -> Scan:
    """Read a picture or a volume. A file without usable spacing is read too, but `parse` refuses it.

    Args:
        spacing: In mm, in the file's own axis order, fastest axis first; one number for square pixels.
            It overrides the header and `scanner`.
        scanner: `"invenia"` supplies that scanner's spacing, whatever the header says.
        depth_axis: The file axis along the beam, `"x"`, `"y"` or `"z"`. `"+y"` puts the skin at the first index
            and `"-y"` at the last. By default a volume's own look decides.

    Raises:
        ShadowLayerError: With one line that names the cause.
    """
    path = Path(path)
    values, given_axis = parse_options(spacing=spacing, scanner=scanner, depth_axis=depth_axis)
    decoded = decode(path)
    size = decoded.grid.size
    spacing_mm, problem = _spacing(decoded, values, scanner)
    is_from_header = not (values or scanner)
    ones = [is_from_header and step == 1 and length > 1 for step, length in zip(spacing_mm or (), size, strict=False)]
    if decoded.top and not given_axis:
        given_axis = DepthAxis(*decoded.top)
    is_stack = len(size) == 3 and min(size) > 1
    is_clip = decoded.is_clip or (is_stack and (spacing_mm is None or ones[2]) and not has_invenia_size(size))
    if is_clip and spacing_mm and not given_axis:
        # These may be frames in time of any organ, which must not be turned over for looking unlike a breast.
        given_axis = DepthAxis(1, False)
        if not is_upright(decoded.array, decoded.grid, spacing_mm):
            spacing_mm, problem = None, "its frame spacing of 1 may be a placeholder; if it is a volume, give --spacing"
    geometry = orient(decoded.array, decoded.grid, spacing_mm, given_axis)
    sweep_mm, depth_mm, lateral_mm = ((*(spacing_mm or size), 1.0)[axis] for axis in geometry.axes)
    return Scan(
        voxels=geometry.beam_view(decoded.array),
        spacing_mm=(sweep_mm, depth_mm, lateral_mm) if spacing_mm else None,
        geometry=geometry,
        name=names.scan_name(path),
        source_key=names.source_key(path),
        spacing_problem=problem or "",
        warnings=(_UNIT_SPACING_WARNING,) if any(ones) else (),
        is_clip=is_clip,
    )


def _spacing(
    decoded: Decoded, values: tuple[float, ...] | None, scanner: str | None
) -> tuple[tuple[float, ...] | None, str | None]:
    """The spacing in the file's axis order, or why there is none."""
    size = decoded.grid.size
    if decoded.is_clip:
        return None, "it is a clip in time, not a picture or a volume"
    if values or scanner:
        return given_spacing(values, size) if values else scanner_spacing(size), None
    problem = header_problem(decoded.spacing_mm, size)
    return None if problem else decoded.spacing_mm, problem


def parse_options(
    *, spacing: SpacingOption | None = None, scanner: str | None = None, depth_axis: str | int | None = None
) -> tuple[tuple[float, ...] | None, DepthAxis | None]:
    """Check `read`'s options, and return the spacing and the depth axis that they give."""
    values = None if spacing is None else parse_spacing(spacing)
    given_axis = None if depth_axis is None else parse_depth_axis(depth_axis)
    if scanner is not None and scanner not in list(ScannerModel):
        raise OptionError(f"--scanner takes {', '.join(ScannerModel)}, not {scanner!r}")
    return values, given_axis


def decode(path: Path) -> Decoded:
    """A file's grey values and header, in the file's own order."""
    _check_readable(path)
    suffix = names.image_suffix(path)
    if suffix is None:
        raise InputError("this is not a NRRD, NIfTI, MetaImage, PNG, JPEG or TIFF file, by its name")
    title, decoder = next((title, decoder) for title, suffixes, decoder in _FORMATS if suffix in suffixes)
    try:
        decoded = decoder(path)
    except ShadowLayerError:
        raise
    except MemoryError as error:
        raise InputError("there is not enough memory to read it") from error
    except Exception as error:  # The three libraries raise a dozen unrelated types on a damaged file.
        detached = ", or its data file is missing" if suffix in (".nhdr", ".mhd") else ""
        raise InputError(f"the file is cut off, damaged or not really {title}{detached}") from error
    if decoded.array.dtype.kind not in "uif":
        raise InputError(f"it holds {decoded.array.dtype} values, not grey levels")
    if decoded.array.dtype.kind == "f":
        return replace(decoded, array=_with_gaps_black(decoded.array))
    return decoded


def _check_readable(path: Path) -> None:
    if path.is_dir():
        raise InputError("this is a folder; name the scans in it")
    try:
        if not path.stat().st_size:
            raise InputError("the file is empty")
        path.open("rb").close()
    except OSError as error:
        raise InputError(f"the file cannot be opened: {error.strerror}") from error


def _with_gaps_black(array: np.ndarray) -> np.ndarray:
    """Some tools store the space outside the scan as NaN."""
    finite = np.isfinite(array)
    if finite.all():
        return array
    return np.where(finite, array, array.min(where=finite, initial=np.inf) if finite.any() else 0)
