import pytest
import torch

from shadowlayer_monai.inferers import two_views as inferers


@pytest.mark.parametrize(("frames", "threads_each"), [(1, 4), (2, 2), (6, 1)])
def test_slices_share_out_torchs_threads_and_give_them_back(frames, threads_each, monkeypatch):
    monkeypatch.setattr(inferers, "NETWORK_THREADS", 8)
    seen, before = set(), torch.get_num_threads()

    def network(slices):
        seen.add(torch.get_num_threads())
        return slices.expand(-1, 6, -1, -1)

    torch.set_num_threads(4)
    try:
        inferers.TwoViewInferer()(torch.full((1, 1, frames, 32, 32), 60, dtype=torch.uint8), network)
        assert (seen, torch.get_num_threads()) == ({threads_each}, 4)
    finally:
        torch.set_num_threads(before)
