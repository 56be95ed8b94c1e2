"""A `Result` as one `.npz` file: its arrays, and a JSON header for the rest."""

import json
import zipfile
import zlib
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from shadowlayer.bundle import ModelIdentity
from shadowlayer.errors import InputError
from shadowlayer.io.acquisition import Acquisition
from shadowlayer.io.scan import FileGrid, Geometry
from shadowlayer.layers.grid import WorkingScan
from shadowlayer.layers.previews import Preview
from shadowlayer.layers.result import Result
from shadowlayer.layers.shadowing import Transmission
from shadowlayer.layers.surfaces import Surfaces

FORMAT_VERSION = 1
RESULT_FILE = "result.npz"
_OWN_ARRAYS = ("evidence", "fibroglandular", "trusted")


def write_result(result: Result, path: Path) -> None:
    scan = {**vars(result.scan), "geometry": asdict(result.scan.geometry)}
    scan["acquisition"] = asdict(result.scan.acquisition)
    arrays = {
        "image": scan.pop("image"),
        **vars(result.surfaces),
        **{name: getattr(result, name) for name in _OWN_ARRAYS},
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


def load_result(path: str | Path) -> Result:
    """Reopen a saved result, given its folder or its `result.npz`."""
    file = Path(path, RESULT_FILE) if Path(path).is_dir() else Path(path)
    try:
        with file.open("rb") as stream, np.load(stream) as archive:
            arrays = dict(archive)
        header = json.loads(str(arrays.pop("header")), object_hook=_with_tuples)
        if header["format_version"] > FORMAT_VERSION:
            raise InputError(f"{file} was saved by a later ShadowLayer; upgrade to open it")
        geometry = header["scan"].pop("geometry")
        geometry["grid"] = FileGrid(**geometry["grid"])
        header["scan"]["acquisition"] = Acquisition(**header["scan"].get("acquisition", {}))
        places = enumerate(header["scan"].pop("previews"))
        previews = tuple(
            Preview(sagittal, index, arrays.pop(f"preview_{number}")) for number, (sagittal, index) in places
        )
        scan = WorkingScan(
            image=arrays.pop("image"), previews=previews, geometry=Geometry(**geometry), **header["scan"]
        )
        own = {name: arrays.pop(name) for name in _OWN_ARRAYS}
        transmission = Transmission(arrays.pop("transmission"), ModelIdentity(**header["shadow_model"]))
        return Result(
            scan=scan,
            transmission=transmission,
            surfaces=Surfaces(**arrays),
            model=ModelIdentity(**header["model"]),
            **own,
        )
    except (OSError, EOFError, ValueError, KeyError, TypeError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{file} is missing, damaged or not a saved result") from error


def _with_tuples(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()}
