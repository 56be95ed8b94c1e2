"""The scores of `scoring` as a metric for MONAI's engines."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ignite.metrics import Metric

from shadowlayer_monai.data.tracings import Tracing
from shadowlayer_monai.metrics.score_files import Cases, report_scores, write_scores
from shadowlayer_monai.metrics.scoring import mean_scores, score_picture, score_volume
from shadowlayer_monai.transforms.scans import Item


class LayerScores(Metric):
    """Gives the engine each score's mean by name, and writes them with every case's own to the JSON `file`."""

    def __init__(self, file: str | Path) -> None:
        self.file = Path(file)
        self.before: Cases = {}
        self._is_before = False
        # Ignite would take a dictionary for its own (prediction, label) form.
        super().__init__(output_transform=lambda item: [item])

    def reset(self) -> None:
        self.cases: Cases = {}

    def update(self, output: list[Item | None]) -> None:
        (item,) = output
        if item is not None:
            result, truth, name = item["result"], item["truth"], item["name"]
            while name in self.cases:  # Two datasets may use one name.
                name += "'"
            self.cases[name] = (
                score_picture(result, truth) if isinstance(truth, Tracing) else score_volume(result, *truth)
            )

    def compute(self) -> dict[str, float]:
        if not self._is_before:
            write_scores(self.file, self.cases, self.before)
        return mean_scores(self.cases.values())

    @contextmanager
    def as_before(self) -> Iterator[None]:
        """Keep what is scored meanwhile as the starting model's scores."""
        self._is_before = True
        yield
        self._is_before, self.before, self.cases = False, self.cases, {}

    def report(self) -> None:
        report_scores(self.file.parent, self.cases, self.before)
