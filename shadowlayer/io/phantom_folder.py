"""A phantom as a folder, in the layout that bundle training reads."""

import json
from pathlib import Path

import numpy as np

from shadowlayer.core.file_names import SCAN_FILE
from shadowlayer.io.nrrd_writer import write_fibroglandular, write_layers, write_nrrd
from shadowlayer.io.staging import staged
from shadowlayer.phantom.generator import Phantom

FORMAT_VERSION = 1


def save_scan(phantom: Phantom, path: Path) -> None:
    """Write a phantom's image alone, marked as simulated.

    Args:
        phantom: The phantom.
        path: An NRRD file.
    """
    note = {"ShadowLayer_Simulated": f"not a patient: phantom of seed {phantom.seed}"}
    write_nrrd(path, phantom.scan.voxels, phantom.scan.geometry.grid, note)


def save_phantom(phantom: Phantom, folder: Path) -> None:
    """Write a phantom's image and all of its truth.

    Args:
        phantom: The phantom.
        folder: Its own folder.
    """
    grid = phantom.scan.geometry.grid
    truth = {
        "format_version": FORMAT_VERSION,
        "simulated": True,
        "seed": phantom.seed,
        "density_percent": round(phantom.density_percent, 2),
    }
    with staged(folder) as stage:
        save_scan(phantom, stage / SCAN_FILE)
        write_layers(stage, phantom.labels, grid)
        write_fibroglandular(stage, phantom.fibroglandular, grid)
        write_nrrd(stage / "transmission.nrrd", phantom.transmission, grid, {})
        np.savez_compressed(
            stage / "surfaces.npz",
            boundaries_mm=phantom.boundaries_mm,
            contact=phantom.contact,
            skin_mm=phantom.skin_mm,
            implant_mm=phantom.implant_mm,
        )
        (stage / "truth.json").write_text(json.dumps(truth, indent=2) + "\n")
