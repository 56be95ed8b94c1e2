"""One run of many jobs into an output folder, which other runs may be writing to as well."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from shadowlayer.cohort.folder_matching import Wish, claim_folders
from shadowlayer.cohort.index import CohortSummary, check_cohort_files, renew_cohort
from shadowlayer.cohort.jobs import ParseJob
from shadowlayer.cohort.manifest import Manifest, ManifestEntry
from shadowlayer.cohort.outcomes import Outcome
from shadowlayer.cohort.table import Listing
from shadowlayer.errors import Option, OutputError
from shadowlayer.networks import Networks
from shadowlayer.readers.sources import Found


class Run:
    """The jobs of one run, and their rows in the cohort's table. Making one changes nothing.

    Args:
        found: The scans, and what the search left out.
        output_dir: The output folder.
        read_options: Those of `read`.
        searched: The folders that were searched. With any, or with a manifest, the output folder becomes a cohort's.
        manifest: The user's table, which chooses among the scans.
        wording: Words an option in an error for the table.
        **job_options: `nifti`, `dicom`, `may_reuse` and `redo`, as `ParseJob` takes them.

    Attributes:
        found: The scans that were chosen, and what was left out.
        jobs: One for each scan.
        outcomes: By the place of each job's claim. Add to it as jobs end.

    Raises:
        InputError: If the manifest does not fit the scans.
        OutputError: If the cohort's files would overwrite the user's own.
    """

    def __init__(
        self,
        found: Found,
        output_dir: Path,
        read_options: Mapping[str, Any],
        *,
        searched: Sequence[Path] = (),
        manifest: Manifest | None = None,
        wording: Callable[[Option], str] = str,
        **job_options: bool,
    ) -> None:
        self.is_cohort = bool(searched or manifest)
        if self.is_cohort:
            check_cohort_files(output_dir)
        self.found, entries = manifest.choose(found) if manifest and found.scans else (found, {})
        self.output_dir = output_dir
        self.outcomes: dict[str, Outcome] = {}
        self._searched = [folder.absolute() for folder in searched]
        self._table = manifest.table.name if manifest else None
        self._unlisted = {scan.path.absolute() for scan in set(found.scans) - set(self.found.scans)}
        self._wording = wording
        self._kept_table: Path | None = None
        wishes = {}
        for source in self.found.scans:
            entry = entries.get(source, ManifestEntry())
            options = {**read_options, "spacing": entry.spacing or read_options.get("spacing")}
            wishes[source] = Wish(options, entry.identity.get("subject_key"), is_named=not self.is_cohort)
        self.jobs = [
            ParseJob(
                claim,
                wishes[claim.source].read_options,
                entries.get(claim.source),
                **job_options,
            )
            for claim in claim_folders(wishes, output_dir)
        ]

    def begin(self, networks: Networks | None = None) -> list[ParseJob]:
        """Take the folders, and put no outdated figure in the way of anyone who reads the table before the run ends.

        Args:
            networks: The models of this run. None if they are not applied through ONNX Runtime.

        Returns:
            The jobs that are still to do. The others have their outcomes.
        """
        to_do = []
        for job in self.jobs:
            if outcome := job.begin(networks):
                self.outcomes[job.claim.place] = outcome
            else:
                to_do.append(job)
        if to_do:
            with suppress(OutputError):  # The end of the run will meet the same error, and report it.
                self.renew_cohort()
        return to_do

    def renew_cohort(self) -> CohortSummary | None:
        """Bring the cohort's table and page up to date.

        Returns:
            What the table holds; None if the output folder is no cohort's.

        Raises:
            OutputError: If they cannot be written.
        """
        skipped = self.found.skipped if self.is_cohort else None
        summary = renew_cohort(self.output_dir, map(self._listing, self.jobs), skipped=skipped, is_dropped=self._drops)
        if summary is None:
            return None
        self._kept_table = summary.kept_table or self._kept_table
        return replace(summary, kept_table=self._kept_table)

    def _listing(self, job: ParseJob) -> Listing:
        claim = job.claim
        outcome = self.outcomes.get(claim.place)
        error = outcome.error.worded(self._wording) if outcome and outcome.error else None
        status = "failed" if error else "pending"
        source = claim.source.path.absolute()
        columns = job.row.columns if job.row else None
        return Listing(source, claim.place, claim.folder.name, status, error, self._table, job.stated or {}, columns)

    def _drops(self, listing: Listing) -> bool:
        """A scan that has left a searched folder, or that the user's table omits. Other tables keep theirs."""
        if listing.source in self._unlisted:
            return listing.table in (None, "", self._table)
        return not os.path.lexists(listing.source) and any(map(listing.source.is_relative_to, self._searched))
