import copy

import pytest
import torch

from aeromap.training.optimisers import OptimiserSettings, create_optimiser, orthogonalise_matrices


@pytest.mark.parametrize("shape", [(16, 90), (90, 16)])
def test_orthogonalisation_equalises_the_singular_values(shape):
    torch.manual_seed(0)
    matrix = torch.randn(shape) * torch.logspace(0, -1.3, 16).view(-1, *[1] * (shape[0] == 16))
    (result,) = orthogonalise_matrices(matrix[None])
    values = torch.linalg.svdvals(result)
    assert values.min() > 0.6 and values.max() < 1.25 and (result * matrix).sum() > 0


def test_muon_updates_kernels_of_one_shape_independently():
    torch.manual_seed(0)
    layers = [torch.nn.Conv2d(16, 24, 3) for _ in range(3)]
    copies, settings = copy.deepcopy(layers), OptimiserSettings(kind="muon", weight_decay=0.1)
    optimisers = [create_optimiser(settings, *layers)]
    optimisers += [create_optimiser(settings, layer) for layer in copies]
    for _ in range(2):
        for index, (layer, duplicate) in enumerate(zip(layers, copies, strict=True)):
            layer.weight.grad = 10**index * torch.randn_like(layer.weight)
            duplicate.weight.grad = layer.weight.grad.clone()
        for optimiser in optimisers:
            optimiser.step()
    for layer, duplicate in zip(layers, copies, strict=True):
        torch.testing.assert_close(layer.weight, duplicate.weight, rtol=0, atol=1e-7)
