"""The files of `shadows`."""

from dataclasses import asdict
from pathlib import Path

from shadowlayer.io.folders import locked, publish, write_report
from shadowlayer.io.nrrd_writer import write_nrrd
from shadowlayer.io.records import Origin
from shadowlayer.report.shadows import render_shadow_report
from shadowlayer.shadows.estimate import Shadows

_MASK_FILE = "shadow_mask.nrrd"
_ESTIMATE = {"ShadowLayer_Estimate": "texture in shadows is invented; not for diagnosis or measurement"}


def save_shadows(shadows: Shadows, folder: Path) -> None:
    """Save shadows into a folder of the user's choice.

    Args:
        shadows: The estimate.
        folder: The folder. A mask that was edited there stays in its history.
    """
    with locked(folder):
        publish_shadows(shadows, folder, Origin())


def publish_shadows(shadows: Shadows, folder: Path, origin: Origin) -> None:
    """Write the three images, the record and the report into a locked folder.

    Args:
        shadows: The estimate.
        folder: The folder, whose lock the caller holds.
        origin: The input that it belongs to.
    """
    grid = shadows.geometry.grid
    record = {
        "command": "shadows",
        "method": shadows.method,
        "model": asdict(shadows.model) if shadows.model else None,
        "warnings": [flag.message for flag in shadows.flags],
        "flags": [flag.code for flag in shadows.flags],
        **asdict(shadows.measurements),
    }
    writers = [
        lambda stage: write_nrrd(stage / "transmission.nrrd", shadows.transmission(), grid, {}),
        lambda stage: write_nrrd(stage / "shadow_free.nrrd", shadows.shadow_free(), grid, _ESTIMATE),
        lambda stage: write_nrrd(stage / _MASK_FILE, shadows.mask(), grid, {}),
        lambda stage: write_report(stage, render_shadow_report(shadows)),
    ]
    publish(folder, writers, record, origin=origin, label_maps=(_MASK_FILE,))
