"""An input's hold on the folder of its result, while other runs may want that folder too."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from shadowlayer.cohort import fingerprints
from shadowlayer.errors import OutputError
from shadowlayer.io.folders import amend, folder_names, is_foreign, is_free, locked
from shadowlayer.io.records import Origin, Record, read_record
from shadowlayer.readers.sources import Source


@dataclass(frozen=True)
class Claim:
    """An input, and the folder that holds its result or is meant to.

    Attributes:
        source: The input.
        folder: If it holds no result yet, another run may still take it first.
        place: The digest of the input's path.
        stamp: The input's size and times when the run began.
        content: The digest of its bytes, if that is known already.
        command: `"parse"` or `"shadows"`.
        found_place: The place that the folder's result had when the run began; None if there was no result.
        is_same: Whether that result was made from these very bytes.
        superseded: Another folder, whose result was made from what lay at this path before.
        displaced: The same, even if that image has moved to the path of another input, and so keeps its result.
        strays: Results that may be of this image, though not of its bytes, each with its place.
    """

    source: Source
    folder: Path
    place: str
    stamp: tuple[int, str, str] | None
    content: str | None = None
    command: str = "parse"
    found_place: str | None = None
    is_same: bool = False
    superseded: Path | None = None
    displaced: Path | None = None
    strays: Mapping[Path, str] = field(default_factory=dict)

    def owns(self, record: Record) -> bool:
        """Tell whether a result belongs to this input's path.

        Args:
            record: The result's record.

        Returns:
            Whether it does.
        """
        return record.get("command") == self.command and Origin.of(record).place in (self.place, self.place[:8])

    def take(self, *, is_stale: bool) -> None:
        """Note in the folder that its result belongs to this path now, and let go of any that it supersedes.

        Args:
            is_stale: Mark the result until the work is done, so that the mark holds if the run fails or is killed.
        """
        with suppress(OutputError):  # The work itself will meet the same error, and report it.
            if self.superseded:
                with locked(self.superseded):
                    self.let_go(self.superseded)
            if self.found_place is None and not self.owns(read_record(self.folder)):
                return
            with locked(self.folder):
                record = read_record(self.folder)
                origin = Origin.of(record)
                if record and (self.owns(record) or origin.place == self.found_place):
                    amend(self.folder, record, self.moved(origin), stale=is_stale or record.get("stale", False))

    def let_go(self, folder: Path) -> None:
        """Part a result from this path, where another image lies now. It is found again if its own comes back.

        Args:
            folder: The result's folder, whose lock the caller holds.
        """
        if self.owns(record := read_record(folder)):
            amend(folder, record, replace(Origin.of(record), place=""), stale=True)

    def moved(self, origin: Origin) -> Origin:
        """Give a result's origin this input's place.

        Args:
            origin: The origin so far.

        Returns:
            The new one. Its first place follows only a file that was moved, and not a copy.
        """
        is_moved = origin.place != self.place and fingerprints.modified_of(origin.stamp) == fingerprints.modified_of(
            self.stamp
        )
        return replace(
            origin, place=self.place, first_place=self.place if is_moved else origin.first_place or self.place
        )

    def folders(self) -> Iterator[Path]:
        """Name the folders to try, since other runs may take one first. Check each with `may_write` under its lock.

        Yields:
            Paths in the output folder, without end.
        """
        usual = [self.folder, *islice(self._named_folders(), 2)]
        yield from (folder for folder in usual if self.owns(read_record(folder)))
        yield from (folder for folder in [self.folder] if not is_foreign(folder))
        yield from (folder for folder in self._named_folders() if not is_foreign(folder))

    def may_write(self, folder: Path) -> bool:
        """Tell whether this input's result may go into a locked folder.

        Args:
            folder: One of `folders`.

        Returns:
            Whether it is free, or this input's already.
        """
        return is_free(folder) or self.owns(read_record(folder))

    def absolute(self) -> "Claim":
        """Make the claim independent of the working directory.

        Returns:
            The claim with absolute paths.
        """
        return replace(
            self,
            source=self.source.absolute(),
            folder=self.folder.absolute(),
            superseded=self.superseded and self.superseded.absolute(),
            displaced=self.displaced and self.displaced.absolute(),
            strays={folder.absolute(): place for folder, place in self.strays.items()},
        )

    def _named_folders(self) -> Iterator[Path]:
        return (self.folder.parent / name for name in folder_names(self.source.name, self.place))
