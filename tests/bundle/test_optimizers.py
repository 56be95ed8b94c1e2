import copy

import torch
from torch import nn

from shadowlayer_monai.engines.optimizers import MuonAndAdamW


def network_and_optimizer():
    torch.manual_seed(0)
    layers = [nn.Conv2d(1, 24, 3), nn.ReLU(), nn.Conv2d(24, 32, 3), nn.ReLU(), nn.Conv2d(32, 1, 1)]
    network = nn.Sequential(*layers).to(memory_format=torch.channels_last)
    return network, MuonAndAdamW(network, 0.01, 0)


def train(network, optimizer, steps):
    image = torch.rand(4, 1, 16, 16, generator=torch.Generator().manual_seed(0))
    for _ in range(steps):
        loss = (network(image) - image[..., 2:-2, 2:-2]).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    return loss.item()


def test_every_weight_moves_and_the_loss_falls():
    network, optimizer = network_and_optimizer()
    before = copy.deepcopy(network)
    first = train(network, optimizer, 1)
    assert not any(map(torch.equal, network.parameters(), before.parameters()))
    assert train(network, optimizer, 40) < first / 10


def test_a_wide_kernel_moves_at_the_rate_that_a_scheduler_sets():
    moves = []
    for rate in (0.01, 0.001):
        network, optimizer = network_and_optimizer()
        optimizer.param_groups[0]["lr"], before = rate, network[2].weight.detach().clone()
        train(network, optimizer, 1)
        moves.append(network[2].weight.detach() - before)
    torch.testing.assert_close(moves[0], 10 * moves[1], rtol=0.02, atol=1e-6)


def test_a_resumed_run_ends_where_an_unbroken_one_does():
    network, optimizer = network_and_optimizer()
    train(network, optimizer, 3)
    resumed, its_optimizer = network_and_optimizer()
    resumed.load_state_dict(network.state_dict())
    its_optimizer.load_state_dict(copy.deepcopy(optimizer.state_dict()))
    train(network, optimizer, 3)
    train(resumed, its_optimizer, 3)
    assert all(map(torch.equal, network.parameters(), resumed.parameters()))
