"""The scores of `scoring` as a metric for MONAI's engines."""

import json
from pathlib import Path

from ignite.metrics import Metric

from shadowlayer_monai.data.tracings import Tracing
from shadowlayer_monai.scoring import mean_scores, score_picture, score_volume
from shadowlayer_monai.transforms import Item


class LayerScores(Metric):
    """Gives the engine each score's mean by name, and writes them with every case's own to the JSON `file`."""

    def __init__(self, file: str | Path) -> None:
        self.file = Path(file)
        # Ignite would take a dictionary for its own (prediction, label) form.
        super().__init__(output_transform=lambda item: [item])

    def reset(self) -> None:
        self.cases: dict[str, dict[str, float]] = {}

    def update(self, output: list[Item | None]) -> None:
        (item,) = output
        if item is not None:
            result, truth = item["result"], item["truth"]
            self.cases[item["name"]] = (
                score_picture(result, truth) if isinstance(truth, Tracing) else score_volume(result, *truth)
            )

    def compute(self) -> dict[str, float]:
        means = mean_scores(self.cases.values())
        self.file.parent.mkdir(parents=True, exist_ok=True)
        self.file.write_text(json.dumps({"format_version": 1, "mean": means, "cases": self.cases}, indent=1) + "\n")
        return means
