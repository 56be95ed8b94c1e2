"""The scores of `scoring` as a metric for MONAI's engines."""

from pathlib import Path

from ignite.engine import Engine
from ignite.metrics import Metric

from shadowlayer_monai.data.tracings import Tracing
from shadowlayer_monai.metrics.score_files import Cases, report_scores, write_scores
from shadowlayer_monai.metrics.scoring import mean_scores, score_picture, score_volume
from shadowlayer_monai.transforms.scans import Item


class LayerScores(Metric):
    """Gives the engine each score's mean by name, and writes them with every case's own.

    Args:
        file: The JSON file to write after each validation.

    Attributes:
        cases: The scores of the latest validation.
        before: Those of a validation before the first epoch, which are the starting model's.
    """

    def __init__(self, file: str | Path) -> None:
        self.file = Path(file)
        self.before: Cases = {}
        # Ignite would take a dictionary for its own (prediction, label) form.
        super().__init__(output_transform=lambda item: [item])

    def reset(self) -> None:
        """Start a validation."""
        self.cases: Cases = {}

    def update(self, output: list[Item | None]) -> None:
        """Score one case.

        Args:
            output: One item, which has a `result`, a `truth` and a `name`. It is None, and is passed over, if it
                failed.
        """
        (item,) = output
        if item is None:
            return
        name = item["name"]
        while name in self.cases:  # Two datasets may use one name.
            name += "'"
        if isinstance(item["truth"], Tracing):
            self.cases[name] = score_picture(item["result"], item["truth"])
        else:
            self.cases[name] = score_volume(item["result"], *item["truth"])

    def compute(self) -> dict[str, float]:
        """Give each score's mean."""
        return mean_scores(self.cases.values())

    def completed(self, engine: Engine, name: str) -> None:
        """Hand the means to the engine, and keep or write the scores.

        Args:
            engine: At epoch 0 its scores are kept as those before training. At any other they are written.
            name: The metric's name in the engine.
        """
        super().completed(engine, name)
        if engine.state.epoch == 0:
            self.before = self.cases
        else:
            write_scores(self.file, self.cases, self.before)

    def report(self) -> None:
        """Print the means, and plot the agreement of density beside the file."""
        report_scores(self.file.parent, self.cases, self.before)
