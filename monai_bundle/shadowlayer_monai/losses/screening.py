"""The loss of the screening network."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from shadowlayer.training_api import BREAST, COLUMNS, INVERTED, PROBE_EDGE, ROWS, SKIN


class ScreeningLoss(nn.Module):
    """The sum of each answer's cross-entropy. A label of NaN is unknown, and costs nothing.

    Args:
        box_weight: Of the rows and the columns. Few of them lie near an edge, so their mean loss is small.
    """

    def __init__(self, box_weight: float = 10.0) -> None:
        super().__init__()
        self.box_weight = box_weight

    def forward(self, logits: Tensor, label: dict[str, Tensor]) -> Tensor:
        """Compare the network's logits with the right answers.

        Args:
            logits: (images, 231).
            label: Its `answers` are probabilities of the same shape. NaN adds no loss, but is not allowed for the
                probe's edge.

        Returns:
            The loss, a scalar.
        """
        logits = logits.float()
        answers = label["answers"]
        each = functional.binary_cross_entropy_with_logits(logits, answers.nan_to_num(), reduction="none")
        each = torch.where(answers.isnan(), 0, each)
        edge = functional.cross_entropy(logits[:, PROBE_EDGE], answers[:, PROBE_EDGE])
        box = each[:, ROWS].mean() + each[:, COLUMNS].mean()
        return edge + each[:, [INVERTED, SKIN, BREAST]].sum(1).mean() + self.box_weight * box
