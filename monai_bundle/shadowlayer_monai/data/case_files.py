"""Where one case is stored, and what is known of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from shadowlayer.training_api import CaseMetadata


@dataclass(frozen=True)
class CaseFiles:
    """The files of one volume or 2D image and of its labels. A saved result is both its `image` and its `labels`.

    Attributes:
        name: What tables and scores call the case.
        image: The scan, or None if only its labels were found.
        labels: The map of layers or, in a dataset of shadows, their mask. None if there is no such file.
        fibroglandular: A mask of fibroglandular tissue.
        excluded: A mask of masses and implants, under which fibroglandular tissue is unknown.
        patient: As a table, a datalist, a patient's folder or the case's own files state it. None if none does.
        fold: As a table or a datalist states it.
        is_for_validation: Whether a datalist has it under `validation`.
        is_complete: Whether ShadowLayer wrote the labels, so that 0 always means "no tissue" and never "not labelled".
        value_names: What a datalist calls each value of a plain label map.
        shadow_outline: The polygons of its shadows, from `labels.json`.
        read_options: For `shadowlayer.read`.
    """

    name: str
    image: Path | None
    labels: Path | None
    fibroglandular: Path | None = None
    excluded: Path | None = None
    patient: str | None = None
    fold: int | None = None
    is_for_validation: bool = False
    is_complete: bool = False
    value_names: Mapping[int, str] | None = None
    shadow_outline: Mapping[str, Any] | None = None
    read_options: Mapping[str, Any] = field(default_factory=dict)

    @property
    def files(self) -> list[Path]:
        """Those of its files that it has."""
        return [file for file in (self.image, self.labels, self.fibroglandular, self.excluded) if file]

    def with_metadata(self, metadata: CaseMetadata) -> "CaseFiles":
        """Add what a datalist's entry or a table's row says.

        Args:
            metadata: The entry or the row.

        Returns:
            A copy with the patient, the fold and the spacing that `metadata` gives, where it does.
        """
        return replace(
            self,
            patient=metadata.text("patient") or self.patient,
            fold=self.fold if metadata.fold is None else metadata.fold,
            read_options={"spacing": metadata.spacing} if metadata.spacing else self.read_options,
        )
