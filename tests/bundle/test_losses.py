import math

import pytest
import torch

from shadowlayer_monai.losses.layers import LayerLoss, class_balanced_edge_loss, edge_targets

NAN, BELOW = math.nan, math.inf


def fitted(boundaries, floor=30.0):
    """The depth distributions of one column that minimise the loss."""
    target = {
        "boundaries": torch.tensor(boundaries).view(1, 3, 1),
        "floor": torch.tensor([[floor]]),
        "weights": torch.ones(1, 3, 1),
    }
    logits = torch.zeros(1, 3, 41, 1, requires_grad=True)
    optimizer = torch.optim.Adam([logits], lr=0.3)
    for _ in range(150):
        optimizer.zero_grad()
        LayerLoss().depth_loss(logits, target).backward()
        optimizer.step()
    return logits.detach().softmax(2)[0, :, :, 0]


def test_a_traced_boundary_is_learnt_between_rows():
    assert (fitted([5.3, 12.0, 20.75]) @ torch.arange(41.0)).tolist() == pytest.approx([5.3, 12, 20.75], abs=0.05)


@pytest.mark.parametrize("third", [BELOW, 35.0])
def test_a_boundary_below_the_picture_may_be_anywhere_under_it(third):
    under = fitted([5.0, 12.0, third])[2, 30:]
    assert under.sum() > 0.99
    assert under.max() == pytest.approx(under.min().item(), rel=0.01)


def test_an_unknown_boundary_only_has_to_lie_under_the_one_above():
    first, _, third = fitted([NAN, 12.0, NAN])
    assert first.max() == first.min()
    assert third[12:].sum() > 0.99
    assert third[12:].max() == pytest.approx(third[12:].min().item(), rel=0.01)


def test_the_edge_map_is_known_only_above_the_first_unknown_boundary():
    edges, known = edge_targets(
        torch.tensor([[[2.5, 2.5, 2.5, 2.5], [NAN, NAN, 5.5, 5.5], [NAN, NAN, BELOW, BELOW]]]), rows=8
    )
    assert edges[0, 0].T.int().tolist() == [[0, 0, 1, 0, 0, 0, 0, 0], [0, 0, 1, 0, 0, 1, 0, 0]]
    assert known[0, 0].T.int().tolist() == [[1, 1, 1, 0, 0, 0, 0, 0], [1] * 8]


def test_one_edge_pixel_weighs_as_much_as_all_the_others():
    edges, known = torch.tensor([True, False, False, False, False]), torch.tensor([True, True, True, True, False])
    logits = torch.tensor([0.2, 0.1, 0.1, 0.1, 0.99]).logit()
    assert class_balanced_edge_loss(logits, edges, known) == pytest.approx(-(math.log(0.2) + math.log(0.9)) / 2)
