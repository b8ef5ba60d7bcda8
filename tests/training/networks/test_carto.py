import pytest
import torch

from aeromap.training.networks.carto import CartoNet, DeployedCartoNet
from aeromap.training.networks.compact_encoder import CompactEncoderSettings

ENCODERS = [None, *(CompactEncoderSettings(widths=(8, 8, 8), blocks=count) for count in (1, 3))]


@pytest.mark.parametrize("compact", ENCODERS[:2])
def test_the_deployed_network_equals_the_trained_network(compact):
    network = CartoNet((8, 8, 8), compact=compact).eval()
    rgb = torch.randint(0, 256, (1, 48, 80, 3), dtype=torch.uint8, generator=torch.manual_seed(0))
    offsets, scales = torch.arange(13.0), torch.linspace(0.5, 1, 13)
    logits = network(rgb.permute(0, 3, 1, 2).float())
    expected = (logits + offsets.view(-1, 1, 1)) * scales.view(-1, 1, 1)
    assert torch.allclose(DeployedCartoNet(network, offsets, scales)(rgb), expected, atol=1e-5)


@pytest.mark.parametrize("compact", ENCODERS)
def test_context_px_covers_the_receptive_field(compact):
    torch.manual_seed(0)
    network = CartoNet((8, 8, 8), compact=compact).eval()
    rgb = (255 * torch.rand(1, 3, 32, 528)).requires_grad_()
    start, stop = 256, 272
    network(rgb)[..., start // 2 : stop // 2].square().sum().backward()
    columns = rgb.grad.abs().sum((0, 1, 2)).nonzero()
    radius_px = max(start - columns.min(), columns.max() + 1 - stop)
    assert network.context_px - 2 * CartoNet.ALIGNMENT_PX < radius_px <= network.context_px
