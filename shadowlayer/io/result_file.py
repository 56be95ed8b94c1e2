"""A `Result` as one `.npz` file: its arrays, and a JSON header for the rest.

It holds the automatic result and, for a corrected one, the arrays of `correction_arrays`.
"""

import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import IO, Any

import numpy as np

from shadowlayer.bundle import ModelIdentity
from shadowlayer.core.acquisition import Acquisition
from shadowlayer.core.file_names import RESULT_FILE
from shadowlayer.core.flags import Flag
from shadowlayer.core.geometry import FileGrid, Geometry
from shadowlayer.corrections.paint import Paint
from shadowlayer.corrections.pins import Pin
from shadowlayer.corrections.record import Corrections
from shadowlayer.errors import InputError, naming
from shadowlayer.inference.grid import WorkingScan
from shadowlayer.inference.previews import Preview
from shadowlayer.inference.shadowing import Transmission
from shadowlayer.inference.surfaces import Surfaces
from shadowlayer.layers.result import Result

FORMAT_VERSION = 3
_OWN_ARRAYS = {"evidence": "depth_nll", "fibroglandular": "fibroglandular", "trusted": "measured_lines"}
"""The stored name of each array, and its attribute."""


def write_result(result: Result, path: Path | IO[bytes]) -> None:
    scan = {**vars(result.scan), "geometry": asdict(result.scan.geometry)}
    scan["acquisition"] = asdict(result.scan.acquisition)
    scan["flags"] = [(flag.code, flag.message) for flag in result.scan.flags]
    arrays = {
        "image": scan.pop("image"),
        **vars(result.automatic.surfaces),
        **{name: getattr(result.automatic, attribute) for name, attribute in _OWN_ARRAYS.items()},
        **correction_arrays(result),
    }
    arrays |= {f"preview_{number}": preview.image for number, preview in enumerate(result.scan.previews)}
    scan["previews"] = [(preview.sagittal, preview.index) for preview in result.scan.previews]
    arrays["transmission"] = result.transmission.values
    models = {"model": asdict(result.model), "shadow_model": asdict(result.transmission.model)}
    header = {"format_version": FORMAT_VERSION, "scan": scan, **models}
    # As `numpy.savez_compressed` does, but at zlib's fastest level, which it has no option for.
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, array in {"header": np.array(json.dumps(header)), **arrays}.items():
            with archive.open(f"{name}.npy", "w") as file:
                np.save(file, array)


def correction_arrays(result: Result) -> dict[str, np.ndarray]:
    """What a person did, and the surfaces that they saw come of it, which a later solver must not move."""
    if not result.corrections:
        return {}
    pins = enumerate(result.corrections.pins)
    points = [(number, pin.boundary, *point) for number, pin in pins for point in pin.points_mm]
    return {
        "pins": np.reshape(points, (-1, 5)),
        "paint": result.corrections.paint.runs,
        "corrected_depth_mm": result.surfaces.depth_mm,
        "corrected_uncertainty_mm": result.surfaces.uncertainty_mm,
        "corrected_trusted": result.measured_lines,
    }


def with_correction_arrays(automatic: Result, arrays: Mapping[str, np.ndarray]) -> Result:
    if "pins" not in arrays:
        return automatic
    table = arrays["pins"]
    strokes = (table[table[:, 0] == number] for number in np.unique(table[:, 0]))
    pins = tuple(Pin.at(int(rows[0, 1]), rows[:, 2:]) for rows in strokes)
    solved = {name: arrays[f"corrected_{name}"] for name in ("depth_mm", "uncertainty_mm")}
    return replace(
        automatic,
        surfaces=replace(automatic.surfaces, **solved),
        measured_lines=arrays["corrected_trusted"],
        corrections=Corrections(pins, Paint(arrays["paint"])),
        parent=automatic,
    )


def load_result(path: str | Path) -> Result:
    """Reopen a saved result, given its folder or its `result.npz`."""
    with _opened(_file_at(path)) as archive:
        return read_result(archive)


def holds_corrections(path: str | Path) -> bool:
    """Whether a saved result holds a person's corrections; False where there is none. It reads only the header.

    Raises:
        InputError: If the file is damaged or of a later format, so that nobody can tell.
    """
    if not _file_at(path).exists():
        return False
    with _opened(_file_at(path)) as archive:
        _header(archive)
        return "pins" in archive


def carry_corrections(path: str | Path, result: Result) -> Result:
    """A new parse with the corrections of the result saved at `path`; or as it is, if there are none.

    Raises:
        InputError: If they were made on another image, or the file cannot be read.
    """
    return result.with_corrections_of(load_result(path)) if holds_corrections(path) else result


def read_result(archive: Mapping[str, np.ndarray]) -> Result:
    """From the arrays of an open result file."""
    header = _header(archive)
    geometry = header["scan"].pop("geometry")
    geometry["grid"] = FileGrid(**geometry["grid"])
    header["scan"]["acquisition"] = Acquisition(**header["scan"].get("acquisition", {}))
    header["scan"]["flags"] = tuple(Flag(*pair) for pair in header["scan"]["flags"])
    places = enumerate(header["scan"].pop("previews"))
    previews = tuple(Preview(sagittal, index, archive[f"preview_{number}"]) for number, (sagittal, index) in places)
    automatic = Result(
        scan=WorkingScan(image=archive["image"], previews=previews, geometry=Geometry(**geometry), **header["scan"]),
        transmission=Transmission(archive["transmission"], ModelIdentity(**header["shadow_model"])),
        surfaces=Surfaces(**{field.name: archive[field.name] for field in fields(Surfaces) if field.name in archive}),
        model=ModelIdentity(**header["model"]),
        depth_nll=archive["evidence"],
        fibroglandular=archive["fibroglandular"],
        measured_lines=archive["trusted"],
    )
    return with_correction_arrays(automatic, archive)


def _header(archive: Mapping[str, np.ndarray]) -> dict[str, Any]:
    header = json.loads(str(archive["header"]), object_hook=_with_tuples)
    if header["format_version"] > FORMAT_VERSION:
        raise InputError("this result was saved by a later ShadowLayer; upgrade to open it")
    if header["format_version"] == 2:
        header["scan"]["flags"] = [("input", message) for message in header["scan"].pop("warnings")]
    return header


def _file_at(path: str | Path) -> Path:
    return Path(path, RESULT_FILE) if Path(path).is_dir() else Path(path)


@contextmanager
def _opened(file: Path) -> Iterator[Mapping[str, np.ndarray]]:
    try:
        with file.open("rb") as stream, np.load(stream) as archive, naming(file):
            yield archive
    except (OSError, EOFError, ValueError, LookupError, TypeError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{file} is missing, damaged or not a saved result") from error


def _with_tuples(entries: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in entries.items()}
