"""Opening a folder of `shadowlayer parse` on the volume that it was made from."""

import hashlib
import json
from pathlib import Path
from typing import Any

import slicer
from shadowlayer.core.file_names import RESULT_FILE
from shadowlayer.corrections.record import is_read_from
from shadowlayer.errors import InputError
from shadowlayer.io.result_file import load_result
from shadowlayer.layers.result import Result
from ShadowLayerLib.node_facts import fingerprint, grey_of
from ShadowLayerLib.nodes import Nodes, is_own
from ShadowLayerLib.placement import Placement
from ShadowLayerLib.review import Review, Step
from ShadowLayerLib.storage import as_text


def find_step(folder: Path, preferred: Any) -> tuple[Any, Step]:
    file = folder / RESULT_FILE
    if not file.is_file():
        raise InputError(f"{folder} holds no {RESULT_FILE}; choose the folder of one scan, which has its report in it")
    result = load_result(file)
    volumes = [node for node in slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode") if not is_own(node)]
    for volume in sorted(volumes, key=lambda volume: volume is not preferred):
        if (is_flipped := slice_order(result, volume)) is not None:
            return volume, Step(result, as_text(file.read_bytes()), is_flipped, fingerprint(volume))
    raise InputError(f'this is the result of "{result.scan.name}", which is not loaded; load that scan first')


def slice_order(result: Result, volume: Any) -> bool | None:
    """Whether a volume shows a result's image with its slices reversed; None if it shows another image."""
    if not Placement.of(volume, result.scan, False).fits(volume):
        return None
    grey = grey_of(volume)
    return next((flip for flip in (False, True) if is_read_from(result.scan, grey[::-1] if flip else grey)), None)


def load_edited_maps(review: Review, folder: Path) -> None:
    """A label map that was edited in the folder holds work that the saved result lacks."""
    try:
        written = json.loads((folder / "measurements.json").read_bytes())["label_map_sha256"]
    except (OSError, ValueError, LookupError, TypeError):
        return
    for name, segments in zip(("layers", "fibroglandular", "excluded"), review.maps.all, strict=True):
        file = folder / f"{name}.seg.nrrd"
        if file.is_file() and hashlib.sha256(file.read_bytes()).hexdigest() != written.get(file.name):
            apart = slicer.vtkMRMLScene()
            loaded, reader = (apart.AddNewNodeByClass(f"vtkMRMLSegmentation{kind}Node") for kind in ("", "Storage"))
            reader.SetFileName(str(file))
            if not reader.ReadData(loaded):
                raise InputError(f"{file} was edited but cannot be read, so the result is shown without those edits")
            segments.node.GetSegmentation().DeepCopy(loaded.GetSegmentation())
            segments.is_edited = True


def set_aside(volume: Any) -> None:
    """Nodes of an earlier result that cannot be continued stay in the scene, hidden, as ordinary nodes."""
    nodes = Nodes(volume)
    if nodes.find("layers"):
        nodes.disown()
