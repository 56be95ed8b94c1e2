"""Where a scan is stored, and finding the scans among files and folders."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from shadowlayer.errors import InputError
from shadowlayer.readers import names

_is_folder = os.path.isdir  # `Path.is_dir` raises where it may not look.
_MASK_NAME = re.compile(r"(?i)(?<![a-z])(mask|seg|segmentation|label|labelmap|gt|roi|tumou?r|anno(tation)?)s?(?![a-z])")
_OUR_RECORDS = {"measurements.json", "truth.json"}
_OUR_STEMS = {"layers", "fibroglandular", "excluded", "measurements", "transmission", "shadow_mask", "shadow_free"}


@dataclass(frozen=True)
class Source:
    """A file, or the single DICOM frames of one sweep.

    Attributes:
        path: The file, or the folder that holds all the frames.
        frames: The frames' files; nothing for a single file.
        series: What tells these frames from others in that folder.
    """

    path: Path
    frames: tuple[Path, ...] = ()
    series: str = ""

    @classmethod
    def of(cls, path: "str | Path | Source") -> "Source":
        """Take a path as a source.

        Args:
            path: A file, a folder or a source.

        Returns:
            The source.
        """
        return path if isinstance(path, Source) else cls(Path(path))

    @property
    def files(self) -> tuple[Path, ...]:
        """Every file that holds part of the scan."""
        return self.frames or (self.path,)

    @property
    def name(self) -> str:
        """After the file, or after the frames' own folder. The folders above that are often named for the patient."""
        if not self.frames:
            return names.scan_name(self.path)
        folders = sorted(folder.resolve() for folder in {frame.parent for frame in self.frames})
        return names.scan_name(max(folders, key=lambda folder: len(folder.parts)))

    @property
    def digest(self) -> str:
        """A SHA-256 of where it is, however its path was spelt."""
        return hashlib.sha256(os.fsencode(os.path.realpath(self.path) + self.series)).hexdigest()

    def found(self, *, given_steps: int) -> "Source":
        """Resolve a bare folder to the one scan in it.

        Args:
            given_steps: How many numbers the user gave as the spacing.

        Returns:
            That scan, or this source if it is no bare folder.

        Raises:
            InputError: If the folder holds no scan, or several.
        """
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
        """Make its paths independent of the working directory.

        Returns:
            The same source.
        """
        return Source(self.path.absolute(), tuple(file.absolute() for file in self.frames), self.series)

    def __str__(self) -> str:
        return str(self.path)


@dataclass(frozen=True)
class Found:
    """What a search found.

    Attributes:
        scans: In the order of the inputs, and of the names inside a folder.
        skipped: Why each other image or DICOM file in a folder is no scan, as a clause.
    """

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
    """Search folders for scans. A file that is named is always taken, so that its user hears what is wrong with it.

    Args:
        inputs: Files and folders.
        given_steps: How many numbers the user gave as the spacing.
        to_parse: Leave out clips, and the screenshots that lie among scans, which only `shadows` could take.
        recursive: Whether to look into the folders inside a folder.
        exclude: A folder not to look into.

    Returns:
        The scans, and what was left out.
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
    masks = [scan.path for scan in found.scans if scan.path not in must_take and _is_named_mask(scan)]
    found.skipped.update(dict.fromkeys(masks, "it is a mask or a label map"))
    found.scans[:] = [scan for scan in found.scans if scan.path not in found.skipped]
    images = {scan.path for scan in found.scans if names.image_suffix(scan.path) in names.IMAGE_2D} - must_take
    if to_parse and given_steps not in (1, 2) and len(images) < len(found.scans):
        found.skipped.update(dict.fromkeys(sorted(images), "it is a 2D image, and no spacing was given for 2D images"))
    scans = {scan.digest: scan for scan in reversed(found.scans) if scan.path not in found.skipped}
    return Found(sorted(scans.values(), key=lambda scan: min(map(order.__getitem__, scan.files))), found.skipped)


def _is_named_mask(source: Source) -> bool:
    """The name only chooses which files to open. A mask under another name is refused when it is read."""
    if source.frames or not (_MASK_NAME.search(source.name) or _MASK_NAME.fullmatch(source.path.parent.name)):
        return False
    from shadowlayer.readers.formats import decode
    from shadowlayer.readers.masks import is_mask

    try:
        return is_mask(decode(source.path).array)
    except InputError:
        return False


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
