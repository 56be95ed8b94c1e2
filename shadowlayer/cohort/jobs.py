"""One input into its folder, and whether that is still to be done."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any
from zipfile import is_zipfile

from shadowlayer.cohort import changes
from shadowlayer.cohort.outcomes import Outcome, attempt
from shadowlayer.core.file_names import RESULT_FILE, STALE_FILE
from shadowlayer.errors import InputError, ShadowLayerError
from shadowlayer.io.folders import read_record, written_files
from shadowlayer.io.result_file import carry_corrections, load_result
from shadowlayer.io.result_folder import save_result
from shadowlayer.layers.parser import parse
from shadowlayer.layers.result import Result
from shadowlayer.networks import Networks
from shadowlayer.progress import Progress, silent
from shadowlayer.readers import names
from shadowlayer.readers.reader import parse_options, read
from shadowlayer.readers.sources import Source
from shadowlayer.version import __version__

_NO_DICOM = "No DICOM was written, since the input is not DICOM and there is no image to refer to."


@dataclass(frozen=True)
class ParseJob:
    """It is small and can be pickled, so a worker of a cluster runs the same job.

    Attributes:
        read_options: Those of `read`.
        may_reuse: Whether an up-to-date result is left as it is.
        identity: Columns of the cohort's table that the user has filled in.
    """

    source: Source
    folder: Path
    read_options: dict[str, Any]
    nifti: bool = False
    dicom: bool = False
    may_reuse: bool = True
    identity: dict[str, str] = field(default_factory=dict)

    def finished(self, networks: Networks) -> Outcome | None:
        """The outcome of an earlier run, if that left nothing to do."""
        record = read_record(self.folder)
        files = written_files(record)
        is_exported = (not self.nifti or "layers.nii.gz" in files) and (
            not self._writes_dicom or "layers.seg.dcm" in files
        )
        is_whole = all((self.folder / name).is_file() for name in files) and is_zipfile(self.folder / RESULT_FILE)
        return self._outcome(record, ", as before") if is_exported and is_whole and self.is_current(networks) else None

    def is_current(self, networks: Networks) -> bool:
        """Whether the saved result is of this input, these options, these models and this release."""
        record = read_record(self.folder)
        is_stale = record.get("stale") or (self.folder / STALE_FILE).exists()
        if not self.may_reuse or is_stale or record.get("shadowlayer_version") != __version__:
            return False
        models = [asdict(network.identity) for network in (networks.layers, networks.shadows)]
        if [record.get("model"), record.get("shadow_model")] != models or not record.get("source_checksum"):
            return False
        stamp = changes.stamp(self.source, self._options)
        is_untouched = stamp is not None and stamp == record.get("source_stamp")
        return is_untouched or changes.checksum(self.source, self._options) == record["source_checksum"]

    def run(self, networks: Networks, progress: Progress = silent) -> Outcome:
        return attempt(lambda: self._run(networks, progress), self.folder)

    def _run(self, networks: Networks, progress: Progress) -> Outcome:
        stamp = changes.stamp(self.source, self._options)
        result = self._saved(networks) or self._parsed(networks, progress)
        progress("Saving", 1.0)
        dicom = self.source if self._writes_dicom else None
        save_result(result, self.folder, nifti=self.nifti, dicom=dicom, source_stamp=stamp)
        return self._outcome(asdict(result.measurements))

    def _saved(self, networks: Networks) -> Result | None:
        """Missing files can be made again from a result that is current."""
        try:
            return load_result(self.folder) if self.is_current(networks) else None
        except ShadowLayerError:
            return None

    def _parsed(self, networks: Networks, progress: Progress) -> Result:
        progress("Reading", 0.0)
        with ThreadPoolExecutor(1) as pool:
            checksum = pool.submit(changes.checksum, self.source, self._options)
            result = parse(read(self.source, **self.read_options), bundle=networks, progress=progress)
        acquisition = replace(result.scan.acquisition, source_checksum=checksum.result())
        result = replace(result, scan=replace(result.scan, acquisition=acquisition))
        try:
            return carry_corrections(self.folder, result)
        except InputError:
            if read_record(self.folder).get("corrected") is False:
                return result  # The earlier result is damaged, and nobody's work is lost with it.
            raise

    def _outcome(self, record: dict[str, Any], remark: str = "") -> Outcome:
        density = record.get("density_percent")
        notes = (*record.get("warnings", ()), *([_NO_DICOM] if self.dicom and not self._writes_dicom else []))
        return Outcome(("density withheld" if density is None else f"density {density:.1f}%") + remark, notes)

    @property
    def _writes_dicom(self) -> bool:
        return self.dicom and names.is_dicom(self.source.files[0])

    @property
    def _options(self) -> object:
        return parse_options(**self.read_options), self.read_options.get("scanner")
