"""Labelled scans on the working grid, kept on disk so that memory does not grow with their number."""

import hashlib
import json
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from shadowlayer import __version__
from shadowlayer.errors import OutputError, naming
from shadowlayer.inference.grid import prepare
from shadowlayer.inference.views import read_views
from shadowlayer.io.staging import staged
from shadowlayer.networks import Networks
from shadowlayer.resampling import resize_plane, resize_volume
from shadowlayer_monai.data.cases import UNKNOWN_GLAND, Case
from shadowlayer_monai.data.datasets import Labelled, list_labelled
from shadowlayer_monai.data.tracings import Tracing
from shadowlayer_monai.data.truth import UNLABELLED, read_truth
from shadowlayer_monai.data.truth import boundaries_of as boundaries_of

_CACHE_FORMAT = 2
_ARRAYS_FILE, _FIELDS_FILE = "arrays.npy", "fields.json"


def volume_folders(dataset_dir: str | Path | None) -> list[Path]:
    return [case.files[0].parent for case in list_labelled(dataset_dir)]


def load_volumes(dataset_dir: str | Path | None, cache_dir: str | Path) -> list[Case]:
    """Every case of a dataset, in the order of `volume_folders`."""
    cases = []
    for source in list_labelled(dataset_dir):
        with naming(Path(source.name)):
            cases.append(cached_case(source, cache_dir)[0])
    return cases


def cached_case(source: Labelled | Tracing, cache_dir: str | Path) -> tuple[Case, str]:
    """The case, mapped from `cache_dir`, and a digest of its image that tells a copy under another name."""
    if isinstance(source, Tracing):
        return cached(source.case, [source.picture, source.mass_file], source, Path(cache_dir))
    return cached(lambda: _prepared(source), source.files, (source.value_names, source.read_options), Path(cache_dir))


def cached(make: Callable[[], Case], files: Sequence[Path], facts: object, cache_dir: Path) -> tuple[Case, str]:
    stamps = [(str(f.resolve()), f.is_file() and (f.stat().st_mtime_ns, f.stat().st_size)) for f in files]
    entry = cache_dir / hashlib.sha256(repr((__version__, _CACHE_FORMAT, stamps, facts)).encode()).hexdigest()[:16]
    if not entry.is_dir():
        try:
            _store(make(), entry)
        except OutputError:
            if not entry.is_dir():  # Or else another run has just stored the same.
                raise
    fields = json.loads((entry / _FIELDS_FILE).read_bytes())
    digest = fields.pop("digest")
    fields = {name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()}
    # Each mapping holds a file open, so a case has one at most.
    is_large = (entry / _ARRAYS_FILE).stat().st_size > 1_000_000
    record = np.load(entry / _ARRAYS_FILE, mmap_mode="r" if is_large else None).view(np.ndarray)
    return Case(**{name: record[name][0] for name in record.dtype.names}, **fields), digest


def _store(case: Case, entry: Path) -> None:
    arrays = {name: value for name, value in vars(case).items() if isinstance(value, np.ndarray)}
    fields = {name: value for name, value in vars(case).items() if name not in arrays}
    fields["digest"] = hashlib.sha256(case.image.tobytes()).hexdigest()[:16]
    layout = np.dtype([(name, array.dtype, array.shape) for name, array in arrays.items()], align=True)
    with staged(entry) as stage:
        np.save(stage / _ARRAYS_FILE, np.array([tuple(arrays.values())], layout))
        (stage / _FIELDS_FILE).write_text(json.dumps(fields))


def labelled_parts(case: Case) -> list[Case]:
    """The case itself or, if only some of its slices are labelled, those slices."""
    traced = ~np.isnan(case.boundaries_mm).all(axis=0)
    if len(traced) == 1 or (traced | ~np.isnan(case.contact)).mean() > 0.6:
        return [case]
    frames, sagittals = traced.mean(axis=1), traced.mean(axis=0)
    least = max(frames.max(), sagittals.max()) / 2
    return [
        *(case.section(index) for index in np.flatnonzero(frames > least).tolist()),
        *(case.section(index, sagittal=True) for index in np.flatnonzero(sagittals > least).tolist()),
    ]


def _prepared(source: Labelled) -> Case:
    truth = read_truth(source)
    working = prepare(truth.scan)
    frames, _, columns = shape = working.image.shape
    depths = boundaries_of(truth.labels, row_mm=working.extent_mm[1] / truth.labels.shape[1])
    known = truth.labels[:, 0] != UNLABELLED
    frame, column = _nearest(known.mean(axis=1), frames), _nearest(known.mean(axis=0), columns)
    # Interpolate only among traced columns; beside "unknown" or "below", take the nearest column's word.
    smooth = np.stack([resize_plane(depth, (frames, columns)) for depth in depths])
    if truth.fibroglandular is None:
        # Left untaught, the network would forget this tissue, and density with it.
        gland = np.mean([view.fibroglandular for view in read_views(working.image, Networks().layers)], axis=0) > 0.5
    else:
        gland = truth.fibroglandular if known.all() else truth.fibroglandular[frame][:, :, column]
    share, unknown = (resize_volume((gland == value) * np.uint8(UNKNOWN_GLAND - 1), shape) for value in (1, UNLABELLED))
    return Case(
        image=working.image,
        spacing_mm=working.spacing_mm,
        boundaries_mm=np.where(np.isfinite(smooth), smooth, depths[:, frame][:, :, column]),
        contact=np.where(known, truth.labels.any(axis=1), np.nan)[np.ix_(frame, column)].astype(np.float32),
        fibroglandular=np.where(unknown > 0, np.uint8(UNKNOWN_GLAND), share),
    )


def _nearest(labelled_share: np.ndarray, count: int) -> np.ndarray:
    """For each of `count` working slices, the best-labelled of the file's slices within it; of equals, the middle."""
    centres = (np.arange(count) + 0.5) * len(labelled_share) / count
    distance = np.abs(np.arange(len(labelled_share)) + 0.5 - centres[:, None])
    is_within = distance <= max(1, len(labelled_share) / count) / 2 + 1e-6
    return np.where(is_within, labelled_share.round(1) - 1e-4 * distance, -1).argmax(axis=1)
