"""Slices of many different phantoms. A whole volume costs as much as fifteen of these, and shows only one breast."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from shadowlayer.core.scan import Scan
from shadowlayer.inference.grid import prepare
from shadowlayer.phantom import make_phantom
from shadowlayer.resampling import resize_plane
from shadowlayer_monai.data.cases import UNKNOWN_GLAND, Case
from shadowlayer_monai.data.volumes import cached
from shadowlayer_monai.engines import distributed

FIRST_SEED = 1_000_000
"""Far from any seed that a person would choose to score on."""

_SHAPE = (4, 320, 320)
_log = logging.getLogger("shadowlayer")


def simulated_slices(phantoms: int, cache_dir: str | Path) -> Case | None:
    """Four frames of each of so many `varied` phantoms. The frames are unrelated, so there is no sagittal view."""
    if not phantoms:
        return None
    with distributed.first_then_others():
        return cached(lambda: _stacked(phantoms), [], ("simulated", phantoms), Path(cache_dir))[0]


def _stacked(phantoms: int) -> Case:
    _log.info(f"Simulating {phantoms} phantoms, at about five a second.")
    cases = [case for number in range(phantoms) for case in _frames(FIRST_SEED + number)]
    stacked = {
        name: np.concatenate([getattr(case, name) for case in cases], axis=int(name == "boundaries_mm"))
        for name in ("image", "boundaries_mm", "contact", "fibroglandular")
    }
    return replace(cases[0], **stacked)  # type: ignore[arg-type]


def _frames(seed: int) -> list[Case]:
    phantom = make_phantom(seed, shape=_SHAPE, look="varied")
    cases = []
    for index, voxels in enumerate(phantom.scan.voxels):
        working = prepare(Scan.from_array(voxels[None], phantom.scan.spacing_mm or (1, 1, 1)))
        _, rows, columns = working.image.shape
        lines = resize_plane(phantom.boundaries_mm[:, index], (3, columns))
        contact = resize_plane(phantom.contact[index, None].astype(np.float32), (1, columns)) > 0.5
        lines = np.where(contact, np.where(lines < working.extent_mm[1], lines, np.inf), np.nan)
        gland = resize_plane(phantom.fibroglandular[index] * np.uint8(UNKNOWN_GLAND - 1), (rows, columns))
        cases.append(Case(working.image, working.spacing_mm, lines[:, None], contact.astype(np.float32), gland[None]))
    return cases
