"""What people say of a result without changing its figures: verdicts, findings and the nipple.

Each statement has its time, and none is ever edited. So what two people saved of one image can always be merged.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from typing import Literal

from shadowlayer.core.flags import Flag
from shadowlayer.core.geometry import Triple

ACCEPTED = "accepted"
REJECTED = "rejected"


@dataclass(frozen=True)
class Verdict:
    """Whether a reader holds a result fit for use.

    Attributes:
        decision: `"accepted"` or `"rejected"`. None withdraws the last verdict of the same source.
        reader: Who decided.
        reason: Why.
        source: `"table"` for the user's table, and `"direct"` for Python or 3D Slicer.
        figures: The `Result.digest` of what was judged.
        is_unseen: Whether the table gave it before there was a result to look at.
        time: When the result took it, in ISO 8601 and UTC.
    """

    decision: str | None
    reader: str | None = None
    reason: str | None = None
    source: Literal["table", "direct"] = field(default="direct", compare=False)
    figures: str = field(default="", compare=False, repr=False)
    is_unseen: bool = field(default=False, compare=False, repr=False)
    time: str = field(default="", compare=False, repr=False)


@dataclass(frozen=True)
class Mark:
    """A point that a person or a detector has marked.

    Attributes:
        point_mm: (sweep, depth, lateral), as for a `Pin`.
        name: What it is called.
        volume_ml: Of the region that it stands for, if it comes from a mask of a volume.
        time: When the result took it, in ISO 8601 and UTC. No two marks share one.
    """

    point_mm: Triple
    name: str = ""
    volume_ml: float | None = None
    time: str = field(default="", compare=False, repr=False)


@dataclass(frozen=True)
class Nipple:
    """Where a person has marked the nipple.

    Attributes:
        point_mm: (sweep, depth, lateral), or None once the mark was removed.
        orientation: Where they say that the file's three axes point in the patient, such as `"LPS"`.
        time: When the result took it, in ISO 8601 and UTC.
    """

    point_mm: Triple | None = None
    orientation: str | None = None
    time: str = ""


@dataclass(frozen=True)
class Annotations:
    """All the statements on one image. It is false when none is in force.

    Attributes:
        verdicts: Every one that was given, the oldest first.
        marks: The findings, the oldest first.
        removed: The times of the marks that were removed, so that merging does not bring them back.
        nipple: The latest mark of the nipple.
    """

    verdicts: tuple[Verdict, ...] = ()
    marks: tuple[Mark, ...] = ()
    removed: tuple[str, ...] = ()
    nipple: Nipple = Nipple()

    def __bool__(self) -> bool:
        return bool(self._current or self.marks or self.nipple.point_mm)

    def last_verdict(self, source: str) -> Verdict:
        """Look up the last word of one source.

        Args:
            source: `"table"` or `"direct"`.

        Returns:
            Its verdict, whose decision is None if it has given none.
        """
        return next((verdict for verdict in self.verdicts[::-1] if verdict.source == source), Verdict(None))

    def standing_verdict(self, figures: str) -> Verdict | None:
        """Choose between the table and a direct verdict. An acceptance holds only for the figures that were judged.

        Args:
            figures: The result's `digest`.

        Returns:
            The later of those that hold, if any does.
        """
        holding = [verdict for verdict in self._current if verdict.decision == REJECTED or verdict.figures == figures]
        return holding[-1] if holding else None

    def flags(self, figures: str) -> list[Flag]:
        """Say where a verdict needs another look.

        Args:
            figures: The result's `digest`.

        Returns:
            The cautions. They quote no reader and no reason.
        """
        flags = []
        standing = self.standing_verdict(figures)
        if self._current and (last := self._current[-1]).figures != figures:
            effect = "it is still rejected" if last.decision == REJECTED else "that acceptance no longer holds"
            flags.append(Flag("verdict_outdated", f"The figures have changed since it was {last.decision}; {effect}."))
        if standing and len({verdict.decision for verdict in self._current}) > 1:
            table, direct = (self.last_verdict(source).decision for source in ("table", "direct"))
            message = f"The table has {table} it, but in Slicer or Python it was {direct}."
            flags.append(Flag("verdict_conflict", f"{message} It counts as {standing.decision}."))
        if standing and standing.decision == ACCEPTED and standing.is_unseen:
            message = (
                "The table accepted this scan before it was parsed here, so its reader may have seen other figures."
            )
            flags.append(Flag("accepted_unseen", message))
        return flags

    def with_verdict(self, verdict: Verdict) -> "Annotations":
        """Add a verdict.

        Args:
            verdict: Without its time.

        Returns:
            The annotations, in which it is the latest.
        """
        return replace(self, verdicts=(*self.verdicts, replace(verdict, time=self._next_times(1)[0])))

    def with_marks(self, marks: Iterable[Mark]) -> "Annotations":
        """Replace the findings.

        Args:
            marks: Any that are to stay, and the new ones. Equal ones count once.

        Returns:
            The annotations with just these.
        """
        wanted = dict.fromkeys(marks)
        kept = [mark for mark in self.marks if mark in wanted]
        new = [mark for mark in wanted if mark not in kept]
        added = (replace(mark, time=time) for mark, time in zip(new, self._next_times(len(new)), strict=True))
        removed = {*self.removed, *(mark.time for mark in self.marks if mark not in wanted)}
        return replace(self, marks=(*kept, *added), removed=tuple(sorted(removed)))

    def with_nipple(self, point_mm: Triple | None, orientation: str | None) -> "Annotations":
        """Replace the mark of the nipple.

        Args:
            point_mm: As in `Nipple`.
            orientation: Likewise.

        Returns:
            The annotations with it.
        """
        if (point_mm, orientation) == (self.nipple.point_mm, self.nipple.orientation):
            return self
        return replace(self, nipple=Nipple(point_mm, orientation, self._next_times(1)[0]))

    def merged(self, other: "Annotations") -> "Annotations":
        """Join the statements on two copies of a result.

        Args:
            other: With its points in the same space.

        Returns:
            All verdicts, all findings that neither has removed, and the later mark of the nipple.
        """
        verdicts = {(verdict.time, verdict.source): verdict for verdict in (*other.verdicts, *self.verdicts)}
        marks = {(mark.time, mark.name): mark for mark in (*other.marks, *self.marks)}
        removed = {*self.removed, *other.removed}
        latest = {marks[key]: marks[key].time for key in sorted(marks) if marks[key].time not in removed}
        removed |= {mark.time for mark in marks.values() if mark.time != latest.get(mark)}  # Equal ones count once.
        return Annotations(
            verdicts=tuple(verdicts[key] for key in sorted(verdicts)),
            marks=tuple(marks[key] for key in sorted(marks) if marks[key].time not in removed),
            removed=tuple(sorted(removed)),
            nipple=max(self.nipple, other.nipple, key=lambda nipple: nipple.time),
        )

    def moved(self, move: Callable[[Triple], Triple]) -> "Annotations":
        """Put the points into the space of another reading of the image.

        Args:
            move: Gives the new place of a point.

        Returns:
            The same statements.
        """
        marks = tuple(replace(mark, point_mm=move(mark.point_mm)) for mark in self.marks)
        nipple = replace(self.nipple, point_mm=self.nipple.point_mm and move(self.nipple.point_mm))
        return replace(self, marks=marks, nipple=nipple)

    @property
    def _current(self) -> list[Verdict]:
        """The last word of each source that has not withdrawn it, the later last."""
        last_words = map(self.last_verdict, ("table", "direct"))
        return sorted((verdict for verdict in last_words if verdict.decision), key=lambda verdict: verdict.time)

    def _next_times(self, count: int) -> list[str]:
        """Later than every statement so far, even if another computer's clock is ahead of this one."""
        times = [*self.removed, self.nipple.time, *(each.time for each in self.verdicts + self.marks)]
        start = max([datetime.now(UTC), *map(datetime.fromisoformat, filter(None, times))])
        return [(start + timedelta(microseconds=1 + step)).isoformat(timespec="microseconds") for step in range(count)]
