"""All the data of a run: checked, split by patient, and ready to draw from."""

import hashlib
import logging
from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from typing import Any

from shadowlayer.errors import InputError, OptionError
from shadowlayer.readers.reader import parse_options
from shadowlayer_monai.data.cases import Case
from shadowlayer_monai.data.datasets import Labelled, list_labelled
from shadowlayer_monai.data.patients import assign_folds, patient_of
from shadowlayer_monai.data.tracings import Tracing, list_tracings
from shadowlayer_monai.data.volumes import cached_case, labelled_parts

Source = Labelled | Tracing
AUTO = "auto"
_log = logging.getLogger("shadowlayer")


def name_of(source: Source) -> str:
    return source.picture.stem if isinstance(source, Tracing) else source.name


class Corpus:
    """Nothing is read until it is asked for.

    Args:
        folds: How many folds the patients of `dataset_dir` are dealt into, or "loo" for one each.
        fold: Which of them is scored and not trained on. "auto" is the first, unless something else is held out
            or there is only one; None is none.
        held_out_folds: The same for the traced pictures, whose table gives their folds.
    """

    def __init__(
        self,
        *,
        cache_dir: str | Path,
        dataset_dir: str | Path | None = None,
        val_dataset_dir: str | Path | None = None,
        pictures_dir: str | Path | None = None,
        tracings_dir: str | Path = "",
        held_out_folds: Collection[int] = (),
        folds: int | str = 5,
        fold: int | str | None = AUTO,
        **read_options: Any,
    ) -> None:
        self.cache_dir, self.dataset_dir, self.val_dataset_dir = cache_dir, dataset_dir, val_dataset_dir
        self.pictures_dir, self.tracings_dir, self.held_out_folds = pictures_dir, tracings_dir, held_out_folds
        self.folds, self.fold, self.read_options = folds, fold, read_options

    @cached_property
    def traced(self) -> list[Tracing]:
        try:
            return list_tracings(self.pictures_dir, self.tracings_dir)
        except (OSError, ValueError) as error:
            raise InputError(f"cannot read labels.json and cases.csv in {self.tracings_dir}: {error}") from error

    @cached_property
    def listed(self) -> list[Labelled]:
        parse_options(**self.read_options)
        return list_labelled(self.dataset_dir, **self.read_options)

    @cached_property
    def dealt(self) -> list[tuple[Labelled, int]]:
        """The cases of `dataset_dir` that are not set aside for validation, with their folds."""
        cases = [case for case in self.listed if not case.is_for_validation]
        return list(zip(cases, assign_folds(cases, self.folds), strict=True))

    @cached_property
    def held_out(self) -> list[Source]:
        if missing := set(self.held_out_folds) - {tracing.fold for tracing in self.traced}:
            raise OptionError(f"held_out_folds names {sorted(missing)}, which no traced picture is in")
        given: list[Source] = [
            *(case for case in self.listed if case.is_for_validation),
            *list_labelled(self.val_dataset_dir, **self.read_options),
            *(tracing for tracing in self.traced if tracing.fold in self.held_out_folds),
        ]
        numbers, fold = sorted({number for _, number in self.dealt}), self.fold
        if fold == AUTO:
            fold = None if given or len(numbers) < 2 else numbers[0]
        if fold is not None and fold not in numbers:
            raise OptionError(f"fold takes one of {numbers}, {AUTO} or None, not {fold!r}")
        return [*given, *(case for case, number in self.dealt if number == fold)]

    @cached_property
    def training(self) -> list[Source]:
        held_out = {id(source) for source in self.held_out}
        sources: list[Source] = [*self.listed, *self.traced]
        return [source for source in sources if id(source) not in held_out]

    def check(self, *, held_out_only: bool = False) -> None:
        """Read and prepare every case, and name all that is wrong in one error."""
        problems: list[str] = []
        owners: dict[str, Source] = {}
        sources = self.held_out if held_out_only else [*self.training, *self.held_out]
        _log.info(f"Checking {len(sources)} cases.")
        for source in sources:
            try:
                if (twin := owners.setdefault(self.digest(source), source)) is not source:
                    raise InputError(f"its image is the same as that of {name_of(twin)}")
            except (InputError, OptionError) as error:
                problems.append(f"{name_of(source)}: {error}")
            except (KeyError, TypeError, ValueError) as error:
                if not isinstance(source, Tracing):
                    raise
                problems.append(f"{name_of(source)}: its entry in labels.json is malformed ({error!r})")
        problems += self._patients_on_both_sides()
        if problems:
            raise InputError(
                "\n  ".join([f"{len(problems)} of {len(sources)} cases cannot be used:", *sorted(problems)])
            )

    def prefer_unseen(self, digests: Collection[str]) -> None:
        """Where the fold is left open, hold out only patients none of whose images has one of these digests."""
        if self.fold == AUTO and digests and any(case in self.held_out for case, _ in self.dealt):
            seen = {patient_of(case) for case, _ in self.dealt if self.digest(case) in digests}
            unseen = [(case, fold) for case, fold in self.dealt if patient_of(case) not in seen]
            # A single new patient is there to be learned from.
            has_spare = len({fold for _, fold in unseen}) > 1
            self.held_out = [case for case, fold in unseen if has_spare and fold == unseen[0][1]]
            del self.training

    def _patients_on_both_sides(self) -> list[str]:
        trained = {patient_of(case): case for case in self.training if isinstance(case, Labelled)}
        return [
            f"{case.name}: it is held out, but {other.name} of the same patient is trained on"
            for case in self.held_out
            if isinstance(case, Labelled)
            and (other := trained.get(patient_of(case)))
            # Two folders may each number their cases from 1.
            and (case.patient or case.name != other.name)
        ]

    def digest(self, source: Source) -> str:
        return cached_case(source, self.cache_dir)[1]

    def fingerprint(self) -> str:
        """Of the training cases' images and labels, wherever their files are."""
        digest = hashlib.sha256()
        for case, image_digest in (cached_case(source, self.cache_dir) for source in self.training):
            digest.update(image_digest.encode() + case.boundaries_mm.tobytes())
        return digest.hexdigest()

    @cached_property
    def _cases(self) -> list[Case]:
        return [cached_case(source, self.cache_dir)[0] for source in self.training]

    def pictures(self) -> list[Case]:
        return [case for case in self._cases if len(case.image) == 1]

    def volumes(self) -> list[Case]:
        """Each volume equally often, whether it is labelled whole or on a few slices."""
        parts = [labelled_parts(case) for case in self._cases if len(case.image) > 1]
        most = max(map(len, parts), default=0)
        return [own[index * len(own) // most] for own in parts for index in range(most)]
