"""Sorting a study's files into scans and things that are none, by their headers."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from shadowlayer.errors import InputError
from shadowlayer.readers.dicom.calibration import calibrate
from shadowlayer.readers.dicom.frames import Frame
from shadowlayer.readers.dicom.headers import foreign_kind, frame_count, is_screenshot, quietly, read_header
from shadowlayer.readers.dicom.invenia import is_automated
from shadowlayer.readers.dicom.reader import read_sweep

_FEWEST_UNPLACED_FRAMES = 8  # Fewer are taken for the separate images of a hand-held examination. Set by eye.


@dataclass(frozen=True)
class Group:
    """The files of one scan; or one file that is no scan, and why.

    Attributes:
        files: One file, or the single frames of a series.
        series: What tells a stack of single frames from others in its folder.
        not_a_scan: Why the file is no scan, as a clause.
        is_clip: Whether its frames follow each other in time.
    """

    files: tuple[Path, ...]
    series: str = ""
    not_a_scan: str | None = None
    is_clip: bool = False


@dataclass(frozen=True)
class _Single:
    """What is kept of a one-frame file's header. A cohort has too many to keep them whole."""

    path: Path
    instance: Hashable
    position: tuple[float, ...] | None
    states_step: bool
    is_screenshot: bool

    def alone(self) -> Group:
        return Group((self.path,), not_a_scan="it is a screenshot" if self.is_screenshot else None)


def sort_files(paths: Iterable[Path], *, step_is_given: bool) -> list[Group]:
    """Group DICOM files into scans.

    Args:
        paths: The files, from any number of studies.
        step_is_given: Whether the user has given the distance between frames.

    Returns:
        The groups. A file that cannot be sorted is one of its own, so that reading it says what is wrong.
    """
    groups = []
    by_series = defaultdict(list)
    with quietly():
        for path in paths:
            try:
                sorted_as = _sort_file(path)
            except Exception:
                sorted_as = Group((path,))
            if isinstance(sorted_as, Group):
                groups.append(sorted_as)
            else:
                by_series[sorted_as[0]].append(sorted_as[1])
    for series, singles in by_series.items():
        for copy in _copies(singles):
            if _is_stack(copy, step_is_given=step_is_given):
                groups.append(Group(tuple(single.path for single in copy), series))
            else:
                groups.extend(single.alone() for single in copy)
    return groups


def _sort_file(path: Path) -> Group | tuple[str, _Single]:
    header = read_header(path)
    if kind := foreign_kind(header):
        return Group((path,), not_a_scan=kind)
    if frame_count(header) > 1:
        try:
            sweep = read_sweep([path])
        except InputError:
            return Group((path,))
        is_movie = is_screenshot(header) and sweep.step_mm is None and not calibrate(sweep.frames[0]).pixel_mm
        return Group((path,), not_a_scan="it is a screen recording" if is_movie else None, is_clip=sweep.is_clip)
    frame = Frame(header)
    position = None if frame.position is None else tuple(frame.position.tolist())
    calibration = calibrate(frame)
    has_region = "SequenceOfUltrasoundRegions" in header
    is_capture = is_screenshot(header) and not has_region
    single = _Single(
        path,
        (str(header.get("SOPInstanceUID")), str(header.get("InstanceNumber")), position),
        position,
        frame.stated_step_mm is not None,
        is_capture or (is_automated(header) and not calibration.pixel_mm),
    )
    orientation = (frame.directions[:2].round(1) + 0).tolist()
    return f"{header.get('SeriesInstanceUID')} {header.Columns} {header.Rows} {orientation}", single


def _copies(singles: list[_Single]) -> Iterator[list[_Single]]:
    """Archives spread one series over several folders. But folders that repeat each other's frames are copies."""
    singles = sorted(singles, key=lambda single: single.path.parent)
    by_folder = [
        list({single.instance: single for single in group}.values())
        for _, group in groupby(singles, key=lambda single: single.path.parent)
    ]
    distinct = [single for folder in by_folder for single in folder]
    is_spread = len({single.instance for single in distinct}) == len(distinct)
    yield from [distinct] if is_spread else by_folder


def _is_stack(singles: list[_Single], *, step_is_given: bool) -> bool:
    """A hand-held examination is one series too, of 2D images that have nothing to do with each other."""
    if len({single.position for single in singles} - {None}) > 1:
        return True
    if len(singles) > 1 and all(single.states_step for single in singles):
        return True
    return step_is_given and len(singles) >= _FEWEST_UNPLACED_FRAMES
