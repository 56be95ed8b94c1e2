"""Which folder of an output folder belongs to which input.

A result is found by its input's content, wherever either has moved. The input's path only tells identical files apart,
and says which result a changed file supersedes.
"""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

from shadowlayer.cohort import fingerprints
from shadowlayer.cohort.claims import Claim
from shadowlayer.cohort.index import listed_sources
from shadowlayer.io.folders import folder_names, is_free, survey
from shadowlayer.io.records import Origin, states_work
from shadowlayer.readers.sources import Source

_READERS = 4


@dataclass(frozen=True)
class Wish:
    """What a run says of one input.

    Attributes:
        read_options: Those of `read`.
        subject: The patient in the user's table.
        is_named: Whether the user named the file itself, and not a folder to search.
    """

    read_options: Mapping[str, Any] = field(default_factory=dict)
    subject: str | None = None
    is_named: bool = False


@dataclass(frozen=True, eq=False)
class _Stored:
    """A result in the output folder. `path` is its input's, if the cohort's table tells."""

    folder: Path
    origin: Origin
    is_work: bool
    path: Path | None

    @property
    def is_left_behind(self) -> bool:
        return self.path is not None and not os.path.lexists(self.path)


def claim_folders(wishes: Mapping[Source, Wish], output_dir: Path, *, command: str = "parse") -> list[Claim]:
    """Find each input's result, or a folder for it. It reads only inputs that have changed or moved.

    Args:
        wishes: The inputs, which are distinct.
        output_dir: The output folder.
        command: `"parse"` or `"shadows"`, whose results never share a folder.

    Returns:
        A claim for each input, in their order.
    """
    paths = listed_sources(output_dir)
    stored = [
        _Stored(folder, Origin.of(record), states_work(record), paths.get(folder.name))
        for folder, record in survey(output_dir).items()
        if record["command"] == command
    ]
    stored.sort(key=lambda result: not result.is_work)  # Of a result's folder and a copy of it, this one stands.
    by_place = {result.origin.place: result for result in stored}
    claims = {}
    at_place = {}
    for source in wishes:
        place = fingerprints.place_of(source)
        claims[source] = Claim(source, output_dir, place, fingerprints.stamp_of(source), command=command)
        if result := by_place.get(place) or by_place.get(place[:8]):
            at_place[source] = result
            if result.origin.stamp and result.origin.stamp == claims[source].stamp:
                claims[source] = replace(claims[source], content=result.origin.content)
    contents = _read_contents(claims, wishes, stored)
    same = _match_contents(claims, wishes, contents, stored)
    taken = set(same.values())
    changed = {source: result for source, result in at_place.items() if result not in taken}
    taken.update(changed.values())
    unclaimed = {result.folder: result for result in stored if result not in taken}
    # A result whose own file is still there has not strayed, and checking each such one would slow an array job.
    strays = {
        result.folder: result.origin.place
        for result in unclaimed.values()
        if result.is_work and (result.path is None or result.is_left_behind)
    }
    namesakes = Counter(source.name.casefold() for source in wishes)

    def settled(source: Source, claim: Claim) -> Claim:
        if source in at_place and at_place[source] is not same.get(source):
            claim = replace(claim, displaced=at_place[source].folder)
        if result := same.get(source):
            superseded = changed[source].folder if source in changed else None
            return replace(
                claim, folder=result.folder, found_place=result.origin.place, is_same=True, superseded=superseded
            )
        if result := changed.get(source):
            return replace(claim, folder=result.folder, found_place=result.origin.place, strays=strays)
        usual = [output_dir / name for name in islice(folder_names(source.name, claim.place), 2)]
        # What Python or Slicer saved under the scan's name has no origin, and only its image can tell whose it is.
        unknown = {folder: "" for folder in usual if folder in unclaimed and not unclaimed[folder].origin.place}
        folder = usual[0] if namesakes[source.name.casefold()] == 1 and is_free(usual[0]) else usual[1]
        return replace(claim, folder=folder, strays=strays | unknown if unknown else strays)

    return [settled(source, claim) for source, claim in claims.items()]


def _read_contents(
    claims: dict[Source, Claim], wishes: Mapping[Source, Wish], stored: Collection[_Stored]
) -> dict[Source, set[str]]:
    """The digests under which each input's result may be stored. What it learns goes into `claims` too."""
    known = {result.origin.content for result in stored}
    sizes = {result.origin.stamp[0] for result in stored if result.origin.stamp}
    has_old_checksums = any(result.origin.content and not result.origin.stamp for result in stored)

    def contents_of(source: Source) -> set[str]:
        claim = claims[source]
        if not claim.content and claim.stamp and claim.stamp[0] in sizes:
            claim = claims[source] = replace(claim, content=fingerprints.content_of(source))
        if claim.content and claim.content in known:
            return {claim.content}
        return fingerprints.checksums_of_0_4(source, wishes[source].read_options) if has_old_checksums else set()

    with ThreadPoolExecutor(_READERS) as pool:
        return {source: found & known for source, found in zip(wishes, pool.map(contents_of, wishes), strict=True)}


def _match_contents(
    claims: Mapping[Source, Claim],
    wishes: Mapping[Source, Wish],
    contents: Mapping[Source, set[str]],
    stored: Collection[_Stored],
) -> dict[Source, _Stored]:
    """Pair inputs with results of the same bytes, one to one. Among identical files, the surest hint decides."""
    hints: list[tuple[Callable[[Claim], Hashable], Callable[[_Stored], Hashable]]] = [
        (lambda claim: claim.place, lambda result: result.origin.first_place),
        (lambda claim: claim.place[:8], lambda result: result.origin.place[:8]),
        (lambda claim: wishes[claim.source].subject, lambda result: result.origin.stated.get("subject_key")),
        (lambda claim: claim.source.path.absolute().parts[-2:], lambda result: result.path and result.path.parts[-2:]),
        (
            lambda claim: fingerprints.modified_of(claim.stamp),
            lambda result: fingerprints.modified_of(result.origin.stamp),
        ),
        (lambda claim: claim.source.name, lambda result: Source(result.path or result.folder).name),
        (lambda _: True, lambda _: True),
    ]
    matches: dict[Source, _Stored] = {}
    for of_claim, of_result in hints:
        taken = set(matches.values())
        candidates = defaultdict(list)
        for result in stored:
            if result not in taken and (hint := of_result(result)):
                candidates[result.origin.content, hint].append(result)
        for source in [source for source in claims if source not in matches]:
            claim = claims[source]
            for results in (candidates[content, of_claim(claim)] for content in sorted(contents[source])):
                if match := next((result for result in results if _may_take(claim, wishes[source], result)), None):
                    matches[source] = match
                    results.remove(match)
                    break
    # After a renaming, 0.4.0 parsed a scan into a second folder and forgot the corrected one.
    taken = set(matches.values())
    forgotten = {
        result.origin.content: result
        for result in stored
        if result.is_work and not (result.origin.stamp or result.path or result in taken)
    }
    for source, match in matches.items():
        if not match.is_work and (found := contents[source].intersection(forgotten)):
            matches[source] = forgotten.pop(min(found))
    return matches


def _may_take(claim: Claim, wish: Wish, result: _Stored) -> bool:
    """Whether a result of the same bytes is this input's, and not that of another patient's identical file."""
    origin = result.origin
    if claim.place[:8] in (origin.place[:8], origin.first_place[:8]) or result.is_left_behind:
        return True
    if len({wish.subject, origin.stated.get("subject_key")} - {None}) > 1:
        return False
    # A copy of a whole study keeps its results. A copy that is named alone needs only a person's work.
    return (
        result.is_work
        or not wish.is_named
        or fingerprints.modified_of(origin.stamp) == fingerprints.modified_of(claim.stamp)
    )
