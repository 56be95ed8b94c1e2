"""Labelled scans on the working grid."""

from pathlib import Path

import numpy as np

from shadowlayer import Networks
from shadowlayer.bundle import LAYERS
from shadowlayer.errors import naming
from shadowlayer.resampling import resize_plane, resize_volume
from shadowlayer.training_api import mean_fibroglandular, prepare, read_views
from shadowlayer_monai.data.cache import CachedCase, cached
from shadowlayer_monai.data.case_files import CaseFiles
from shadowlayer_monai.data.cases import UNKNOWN_GLAND, Case
from shadowlayer_monai.data.datasets import list_labelled
from shadowlayer_monai.data.partial_labels import TOLERANCE_MM, UNLABELLED
from shadowlayer_monai.data.tracings import Tracing
from shadowlayer_monai.data.truth import boundaries_of, read_truth, skin_of

_WHOLE_VOLUME_SHARE = 0.6  # With more of its scan lines known, any slice of a volume is worth drawing. Set by eye.


def load_volumes(dataset_dir: str | Path | None, cache_dir: str | Path) -> list[Case]:
    """Prepare every case of a dataset.

    Args:
        dataset_dir: A folder or a datalist, or None for no cases.
        cache_dir: Where prepared cases are kept.

    Returns:
        The cases, in the order of `list_labelled`.
    """
    cases = []
    for source in list_labelled(dataset_dir):
        with naming(Path(source.name)):
            cases.append(cached_case(source, cache_dir).case)
    return cases


def cached_case(source: CaseFiles | Tracing, cache_dir: str | Path, bundle: str | Path | None = None) -> CachedCase:
    """Prepare one case, unless the cache has it.

    Args:
        source: A label map's files, or a traced 2D image.
        cache_dir: Where prepared cases are kept.
        bundle: Its layer model labels the fibroglandular tissue of a case that has no such label. By default, the
            shipped one.

    Returns:
        The case and its digests.
    """
    if isinstance(source, Tracing):
        return cached(source.case, [source.picture, source.mass_file], source, Path(cache_dir))
    settings = (source.value_names, source.read_options, source.is_complete)
    networks = Networks(bundle)
    files = source.files if source.fibroglandular else [*source.files, networks.folder / LAYERS.onnx_file]
    return cached(lambda: _prepared(source, networks), files, settings, Path(cache_dir))


def labelled_parts(case: Case) -> list[Case]:
    """Cut a sparsely labelled volume into its labelled slices.

    Args:
        case: A volume or a 2D image.

    Returns:
        The axial and sagittal slices that are labelled, or the case itself if most of it is.
    """
    traced = ~np.isnan(case.boundaries_mm).all(axis=0)
    if len(traced) == 1 or (traced | ~np.isnan(case.contact)).mean() > _WHOLE_VOLUME_SHARE:
        return [case]
    axial = traced.mean(axis=1)
    sagittal = traced.mean(axis=0)
    min_share = max(axial.max(), sagittal.max()) / 2
    return [
        *(case.section(index) for index in np.flatnonzero(axial > min_share).tolist()),
        *(case.section(index, sagittal=True) for index in np.flatnonzero(sagittal > min_share).tolist()),
    ]


def _prepared(source: CaseFiles, networks: Networks) -> Case:
    truth = read_truth(source)
    working = prepare(truth.scan)
    shape = working.image.shape
    row_mm = working.extent_mm[1] / truth.labels.shape[1]
    known = truth.labels[:, 0] != UNLABELLED
    frames = _nearest(known.mean(axis=1), shape[0])
    lines = _nearest(known.mean(axis=0), shape[2])

    def on_working_grid(depth_mm: np.ndarray) -> np.ndarray:
        # Interpolate only among finite depths; beside "unknown" or "below", take the nearest scan line's value.
        smooth = resize_plane(depth_mm, shape[::2])
        return np.where(np.isfinite(smooth), smooth, depth_mm[np.ix_(frames, lines)])

    boundaries_mm = boundaries_of(truth.labels, row_mm=row_mm)
    if source.is_complete:
        boundaries_mm[np.isinf(boundaries_mm) & _ends_early(truth.labels, truth.scan.voxels, row_mm)] = np.nan
    if truth.fibroglandular is None:
        # Left untaught, the network would forget this tissue, and density with it.
        views = read_views(working.image, networks.layers)
        gland = np.stack([mean_fibroglandular(views, index) > 0.5 for index in range(len(working.image))])
    else:
        gland = truth.fibroglandular if known.all() else truth.fibroglandular[frames][:, :, lines]
    share, unknown = (resize_volume((gland == value) * np.uint8(UNKNOWN_GLAND - 1), shape) for value in (1, UNLABELLED))
    return Case(
        image=working.image,
        spacing_mm=working.spacing_mm,
        boundaries_mm=np.stack([on_working_grid(depth_mm) for depth_mm in boundaries_mm]),
        contact=np.where(known, truth.labels.any(axis=1), np.nan)[np.ix_(frames, lines)].astype(np.float32),
        fibroglandular=np.where(unknown > 0, np.uint8(UNKNOWN_GLAND), share),
        skin_mm=on_working_grid(skin_of(truth.labels, row_mm=row_mm)),
    )


def _ends_early(labels: np.ndarray, voxels: np.ndarray, row_mm: float) -> np.ndarray:
    """The scan lines whose labels end above the image's bottom, as on an implant, which hides the deeper boundaries."""
    is_lit = voxels.max(axis=(0, 2)) > voxels.min()
    bottom = len(is_lit) - int(is_lit[::-1].argmax())  # Black padding is no part of the image.
    return labels[:, max(0, bottom - 1 - round(TOLERANCE_MM / row_mm)) :].max(axis=1) == 0


def _nearest(labelled_share: np.ndarray, count: int) -> np.ndarray:
    """For each of `count` working slices, the best-labelled of the file's slices within it; of equals, the middle."""
    centres = (np.arange(count) + 0.5) * len(labelled_share) / count
    distance = np.abs(np.arange(len(labelled_share)) + 0.5 - centres[:, None])
    is_within = distance <= max(1, len(labelled_share) / count) / 2 + 1e-6
    return np.where(is_within, labelled_share.round(1) - 1e-4 * distance, -1).argmax(axis=1)
