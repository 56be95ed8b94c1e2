"""Prepared cases on disk, so that memory does not grow with their number."""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import fields
from pathlib import Path
from typing import NamedTuple

import numpy as np

from shadowlayer import __version__
from shadowlayer.errors import OutputError
from shadowlayer.training_api import staged
from shadowlayer_monai.data.cases import Case

_FORMAT_VERSION = 4
_ARRAYS_FILE = "arrays.npy"
_FIELDS_FILE = "fields.json"
_MIN_MAPPED_BYTES = 1_000_000  # Each mapping holds a file open, so small cases are read whole.


class CachedCase(NamedTuple):
    """A case from the cache.

    Attributes:
        case: Its arrays, which are mapped from the disk if they are large.
        image_digest: Tells a copy of its image under another name. Trained bundles store these in `training.json`.
        digest: Of all its arrays and other fields.
    """

    case: Case
    image_digest: str
    digest: str


def cached(make: Callable[[], Case], files: Sequence[Path], settings: object, cache_dir: Path) -> CachedCase:
    """Get a case from the cache, and make it first if it is not there.

    Args:
        make: Prepares the case.
        files: What `make` reads. A change of their time or size makes the case anew.
        settings: All else that the case depends on. Its `repr` is part of the key.
        cache_dir: The cache. Several runs may share it.

    Returns:
        The case, with whichever fields `Case` has, and its digests.
    """
    stamps = [(str(f.resolve()), f.is_file() and (f.stat().st_mtime_ns, f.stat().st_size)) for f in files]
    key = repr((__version__, _FORMAT_VERSION, [field.name for field in fields(Case)], stamps, settings))
    entry = cache_dir / hashlib.sha256(key.encode()).hexdigest()[:16]
    if not entry.is_dir():
        try:
            _store(make(), entry)
        except OutputError:
            if not entry.is_dir():  # Or else another run has just stored the same.
                raise
    return _load(entry)


def _store(case: Case, entry: Path) -> None:
    arrays = {name: value for name, value in vars(case).items() if isinstance(value, np.ndarray)}
    others = {name: value for name, value in vars(case).items() if name not in arrays}
    layout = [(name, array.dtype.str, array.shape) for name, array in arrays.items()]
    digest = hashlib.sha256(json.dumps([layout, others]).encode())
    for array in arrays.values():
        digest.update(np.ascontiguousarray(array).data)
    image_digest = hashlib.sha256(case.image.tobytes()).hexdigest()[:16]
    with staged(entry) as stage:
        # One record holds all arrays, so that a case needs one mapping.
        np.save(stage / _ARRAYS_FILE, np.array([tuple(arrays.values())], np.dtype(layout, align=True)))
        (stage / _FIELDS_FILE).write_text(json.dumps([others, image_digest, digest.hexdigest()]))


def _load(entry: Path) -> CachedCase:
    others, image_digest, digest = json.loads((entry / _FIELDS_FILE).read_bytes())
    others = {name: tuple(value) if isinstance(value, list) else value for name, value in others.items()}
    is_large = (entry / _ARRAYS_FILE).stat().st_size > _MIN_MAPPED_BYTES
    record = np.load(entry / _ARRAYS_FILE, mmap_mode="r" if is_large else None).view(np.ndarray)
    arrays = {name: record[name][0] for name in record.dtype.names}
    return CachedCase(Case(**arrays, **others), image_digest, digest)
