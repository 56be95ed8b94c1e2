"""Dictionary transforms around `shadowlayer`'s own reading, preparation, fusion and saving."""

from pathlib import Path
from typing import Any

import torch
from monai.transforms import Transform

from shadowlayer import read
from shadowlayer.bundle import ModelIdentity
from shadowlayer.layers.grid import prepare
from shadowlayer.layers.parser import assemble
from shadowlayer.layers.shadowing import estimate_transmission
from shadowlayer.networks import NETWORK_THREADS, Networks
from shadowlayer_monai.data.tracings import Tracing
from shadowlayer_monai.data.volumes import read_labelled

Item = dict[str, Any]


class LoadScand(Transform):
    """Replace the path under `image` with its `Scan`. The options are those of `shadowlayer.read`."""

    def __init__(self, spacing: Any = None, scanner: str | None = None, depth_axis: str | int | None = None) -> None:
        self.options = {"spacing": spacing, "scanner": scanner, "depth_axis": depth_axis}

    def __call__(self, data: Item) -> Item:
        return {**data, "image": read(data["image"], **self.options)}


class LoadLabelledScan(Transform):
    """From a `Tracing` or a labelled volume's folder to its `Scan` under `image` and its labels under `truth`."""

    def __call__(self, data: Tracing | Path) -> Item:
        if isinstance(data, Tracing):
            return {"image": data.read(), "truth": data, "name": data.picture.stem}
        scan, labels, fibroglandular = read_labelled(data)
        return {"image": scan, "truth": (labels, fibroglandular), "name": data.name}


class PrepareScand(Transform):
    """Replace the `Scan` under `image` with its working image, and keep the `WorkingScan` under `scan`."""

    def __call__(self, data: Item) -> Item:
        scan = prepare(data["image"])
        return {**data, "image": torch.from_numpy(scan.image)[None], "scan": scan}


class EstimateTransmissiond(Transform):
    """Add the shadows of the `WorkingScan` under `transmission`.

    It applies the ONNX file, which alone says which kind of shadow network the bundle was trained with.
    """

    def __init__(self, bundle_root: str) -> None:
        self.networks = Networks(bundle_root)

    def __call__(self, data: Item) -> Item:
        transmission = estimate_transmission(data["scan"].image, self.networks.shadows, threads=NETWORK_THREADS)
        return {**data, "transmission": transmission}


class AssembleResultd(Transform):
    """Fuse the views under `pred` into a `Result` under `result`."""

    def __init__(self, model: ModelIdentity | None = None) -> None:
        self.model = model or ModelIdentity(version="in training", sha256="")

    def __call__(self, data: Item) -> Item:
        return {**data, "result": assemble(data["scan"], data["pred"], self.model, data.get("transmission"))}


class SaveResultd(Transform):
    """Write the `Result` into the folder under `folder`, as the command line does."""

    def __call__(self, data: Item) -> Item:
        data["result"].save(data["folder"])
        return data
