"""Where a scan is stored, and finding the scans among files and folders."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from shadowlayer.errors import InputError
from shadowlayer.readers import names

_is_folder = os.path.isdir  # `Path.is_dir` raises where it may not look.
_OUR_RECORDS = {"measurements.json", "truth.json"}
_OUR_STEMS = {"layers", "fibroglandular", "excluded", "measurements", "transmission", "shadow_mask", "shadow_free"}


@dataclass(frozen=True)
class Source:
    """A file, or the single DICOM frames of one sweep.

    Attributes:
        path: The file, or the folder of the frames.
        series: What tells these frames from others in that folder.
    """

    path: Path
    frames: tuple[Path, ...] = ()
    series: str = ""

    @classmethod
    def of(cls, path: "str | Path | Source") -> "Source":
        return path if isinstance(path, Source) else cls(Path(path))

    @property
    def files(self) -> tuple[Path, ...]:
        return self.frames or (self.path,)

    @property
    def name(self) -> str:
        return names.scan_name(self.path.resolve() if self.frames else self.path)

    @property
    def digest(self) -> str:
        """Of where it is, however its path was spelt."""
        return hashlib.sha256(os.fsencode(os.path.realpath(self.path) + self.series)).hexdigest()

    @property
    def key(self) -> str:
        return self.digest[:8]

    def found(self, *, given_steps: int) -> "Source":
        """For a bare folder, the one scan in it."""
        if self.frames or not _is_folder(self.path):
            return self
        scans = find_scans([self.path], given_steps=given_steps).scans
        if scans == [self]:
            raise InputError("the folder cannot be opened")
        if len(scans) != 1:
            raise InputError(
                f"this folder holds {len(scans)} scans; name one of them" if scans else "this folder holds no scans"
            )
        return scans[0]

    def absolute(self) -> "Source":
        return Source(self.path.absolute(), tuple(file.absolute() for file in self.frames), self.series)

    def __str__(self) -> str:
        return str(self.path)


@dataclass(frozen=True)
class Found:
    """The scans, and why each other image or DICOM file in a folder is none."""

    scans: list[Source] = field(default_factory=list)
    skipped: dict[Path, str] = field(default_factory=dict)


def find_scans(
    inputs: Iterable[str | Path],
    *,
    given_steps: int = 0,
    to_parse: bool = True,
    recursive: bool = True,
    exclude: Path | None = None,
) -> Found:
    """Search folders. A file that is named is always taken, so that its user hears what is wrong with it.

    Args:
        given_steps: How many numbers the user gave as the spacing.
        to_parse: Leave out clips, and the screenshots that lie among scans, which only `shadows` could take.
        exclude: A folder not to look into.
    """
    named: list[Path] = []
    listed: list[Path] = []
    for path in map(Path, inputs):
        if _is_folder(path):
            barred = {os.path.realpath(exclude or path)} - {os.path.realpath(path)}
            listed.extend(_files_in(path, recursive, barred))
        else:
            named.append(path)
    order = {path: place for place, path in enumerate(dict.fromkeys([*named, *listed]))}
    dicom = dict.fromkeys(path for path in order if names.is_dicom(path))
    must_take = set(named)
    unread = {path: why for path in listed if path not in dicom and (why := names.unread_format(path))}
    found = Found([Source(path) for path in order if path not in dicom and path not in unread], unread)
    if len(dicom) == len(order) == len(named) == 1:
        return Found([Source(named[0])])
    if dicom:
        _add_dicom(found, dicom, must_take, step_is_given=given_steps == 3, to_parse=to_parse)
    pictures = {scan.path for scan in found.scans if names.image_suffix(scan.path) in names.SINGLE_PICTURE} - must_take
    if to_parse and given_steps not in (1, 2) and len(pictures) < len(found.scans):
        found.skipped.update(
            dict.fromkeys(sorted(pictures), "it is a 2D image, and no spacing was given for 2D images")
        )
    scans = {scan.digest: scan for scan in reversed(found.scans) if scan.path not in found.skipped}
    return Found(sorted(scans.values(), key=lambda scan: min(map(order.__getitem__, scan.files))), found.skipped)


def _add_dicom(found: Found, paths: Iterable[Path], named: set[Path], *, step_is_given: bool, to_parse: bool) -> None:
    from shadowlayer.readers.dicom.series import sort_files

    for group in sort_files(paths, step_is_given=step_is_given):
        first = group.files[0]
        reason = group.not_a_scan or ("it is a clip in time" if group.is_clip and to_parse else None)
        if group.series:
            folder = Path(os.path.commonpath([file.parent.absolute() for file in group.files]))
            found.scans.append(
                Source(first.parent if first.parent.absolute() == folder else folder, group.files, group.series)
            )
        elif reason and first not in named:
            found.skipped[first] = reason
        else:
            found.scans.append(Source(first))


def _files_in(folder: Path, recursive: bool, visited: set[str]) -> Iterator[Path]:
    """What may hold a scan, less hidden files and ShadowLayer's own. A closed folder stands for itself."""
    if os.path.realpath(folder) in visited:
        return
    visited.add(os.path.realpath(folder))
    try:
        paths = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    except OSError:
        yield folder
        return
    ours = _OUR_STEMS if any(path.name in _OUR_RECORDS for path in paths) else set()
    for path in paths:
        if _is_folder(path):
            yield from _files_in(path, recursive, visited) if recursive else ()
        elif path.name.split(".")[0] not in ours and not path.name.endswith(".seg.nrrd"):
            yield from [path] if names.image_suffix(path) or names.unread_format(path) or names.is_dicom(path) else ()
