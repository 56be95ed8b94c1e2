"""Slices of many different phantoms. Many breasts and scanners teach more than many slices of a few."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from shadowlayer import Scan
from shadowlayer.phantom import make_phantom
from shadowlayer.resampling import resize_plane
from shadowlayer.training_api import prepare
from shadowlayer_monai.data.cache import cached
from shadowlayer_monai.data.cases import LINE_MAPS, UNKNOWN_GLAND, Case

FIRST_SEED = 1_000_000
"""Far from any seed that a person would choose to score on."""

_SHAPE = (4, 320, 320)
_log = logging.getLogger("shadowlayer")


def simulated_slices(phantoms: int, cache_dir: str | Path) -> Case | None:
    """Simulate four frames each of some `varied` phantoms, or find them in the cache.

    Args:
        phantoms: How many.
        cache_dir: Where the frames are kept.

    Returns:
        One case of all the frames, which are unrelated and so have no sagittal view; None for no phantoms.
    """
    if not phantoms:
        return None
    return cached(lambda: _stacked(phantoms), [], ("simulated", phantoms), Path(cache_dir)).case


def _stacked(phantoms: int) -> Case:
    _log.info(f"Simulating {phantoms} phantoms.")
    cases = [case for number in range(phantoms) for case in _frames(FIRST_SEED + number)]
    stacked = {
        name: np.concatenate([getattr(case, name) for case in cases], axis=int(name == "boundaries_mm"))
        for name in ("image", "fibroglandular", *LINE_MAPS)
    }
    return replace(cases[0], **stacked)  # type: ignore[arg-type]


def _frames(seed: int) -> list[Case]:
    phantom = make_phantom(seed, shape=_SHAPE, look="varied")
    cases = []
    for index, voxels in enumerate(phantom.scan.voxels):
        working = prepare(Scan.from_array(voxels[None], phantom.scan.spacing_mm or (1, 1, 1)))
        _, rows, columns = working.image.shape
        nearest = ((np.arange(columns) + 0.5) * _SHAPE[2] / columns).astype(int)
        contact = phantom.contact[index, None][:, nearest]
        surfaces = (*phantom.boundaries_mm, phantom.skin_mm, phantom.implant_mm)
        lines = np.array([surface[index, None][:, nearest] for surface in surfaces], np.float32)
        lines = np.where(contact, np.where(lines < working.extent_mm[1], lines, np.inf), np.nan)
        gland = resize_plane(phantom.fibroglandular[index] * np.uint8(UNKNOWN_GLAND - 1), (rows, columns))
        cases.append(
            Case(
                image=working.image,
                spacing_mm=working.spacing_mm,
                boundaries_mm=lines[:3],
                contact=contact.astype(np.float32),
                fibroglandular=gland[None],
                skin_mm=lines[3],
                implant_mm=lines[4],
            )
        )
    return cases
