"""Where one labelled scan is stored, and what is known of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from shadowlayer.cohort.user_tables import CaseMetadata


@dataclass(frozen=True)
class Labelled:
    """The files of one labelled volume or picture. A saved result is both its `image` and its `labels`.

    Attributes:
        excluded: A mask of masses and implants, under which fibroglandular tissue is unknown.
        patient, fold: As a datalist, a table, a patient's folder or the case's own files state them, if one does.
        value_names: What a datalist calls each value of a plain label map.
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
    value_names: Mapping[int, str] | None = None
    read_options: Mapping[str, Any] = field(default_factory=dict)

    @property
    def files(self) -> list[Path]:
        return [file for file in (self.image, self.labels, self.fibroglandular, self.excluded) if file]

    def described(self, facts: CaseMetadata) -> "Labelled":
        """With what a datalist's entry or a table's row says of it."""
        return replace(
            self,
            patient=facts.text("patient") or self.patient,
            fold=self.fold if facts.fold is None else facts.fold,
            read_options={"spacing": facts.spacing} if facts.spacing else self.read_options,
        )
