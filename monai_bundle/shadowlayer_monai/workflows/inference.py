"""What `inference.yaml` does around its evaluator."""

import atexit
import gc
from pathlib import Path
from typing import Any

from shadowlayer.errors import InputError
from shadowlayer.training_api import Run, count_given_steps, find_scans
from shadowlayer_monai.engines.evaluator import ScanEvaluator


class ScanFolder:
    """The scans that lie directly in a folder, each with the job that stores its result as `shadowlayer parse` does.

    Args:
        dataset_dir: That folder.
        output_dir: Where the results go.
        spacing: As for `shadowlayer.read`.
        scanner: Likewise.
        depth_axis: Likewise.

    Attributes:
        items: For each scan, its source under `image` and its job under `job`.
    """

    def __init__(
        self,
        dataset_dir: str,
        output_dir: str,
        spacing: Any = None,
        scanner: str | None = None,
        depth_axis: str | int | None = None,
    ) -> None:
        self.dataset_dir = dataset_dir
        given_steps = count_given_steps(spacing=spacing, scanner=scanner)
        found = find_scans([dataset_dir], recursive=False, given_steps=given_steps)
        read_options = {"spacing": spacing, "scanner": scanner, "depth_axis": depth_axis}
        self._run = Run(found, Path(output_dir), read_options, may_reuse=False)
        self.items = [{"image": job.claim.source, "job": job} for job in self._run.jobs]

    def parse(self, evaluator: ScanEvaluator) -> None:
        """Parse every scan.

        Args:
            evaluator: It runs over `items`, and saves their results.

        Raises:
            InputError: There is no scan, or some have failed. The others are finished first.
        """
        if not self.items:
            raise InputError(f"no DICOM, NRRD, NIfTI, MetaImage or 2D image file lies directly in {self.dataset_dir}")
        atexit.register(gc.freeze)  # On its way out, Python would search all of MONAI's objects for cycles.
        self._run.begin()
        evaluator.run()
        self._run.renew_cohort()
        evaluator.raise_failures()
