"""The optimiser and the preview of `carto` and of its teacher."""

import torch
from torch import Tensor, nn
from torch.optim import AdamW, Optimizer

from aeromap.core.classes import BUILDING_EDGE, CLASSES, CLOUD, FARMLAND, GREEN, LAND, WOODLAND
from aeromap.datasets import targets
from aeromap.training.data.dataset import Batch
from aeromap.training.losses import segmentation
from aeromap.training.methods.base import to_channels_first
from aeromap.training.optimisers import MIN_MUON_CHANNELS, Muon

PREVIEW_COLOURS = {
    "land": (225, 220, 210),
    "road": (255, 255, 255),
    "building": (150, 110, 100),
    "water": (90, 150, 240),
    "green": (130, 190, 110),
    "unknown": (60, 60, 60),
    "woodland": (50, 120, 70),
    "farmland": (220, 205, 120),
    "cloud": (200, 150, 220),
    "building_edge": (90, 30, 30),
}


def create_optimiser(
    network: nn.Module,
    learning_rate: float,
    encoder_learning_rate: float,
    weight_decay: float,
    use_muon: bool = False,
) -> Optimizer:
    """AdamW with a separate rate for `network.encoder`, and no decay of biases and norms.

    With `use_muon`, the hidden convolution kernels take Muon's steps.
    """
    groups: dict[tuple[float, float, bool], list[nn.Parameter]] = {}
    for name, parameter in network.named_parameters():
        if parameter.requires_grad:
            rate = encoder_learning_rate if name.startswith("encoder.") else learning_rate
            decay = weight_decay if parameter.ndim > 1 else 0.0
            is_wide = parameter.ndim == 4 and min(parameter.shape[:2]) >= MIN_MUON_CHANNELS
            is_muon = use_muon and is_wide and not name.startswith("head.")
            groups.setdefault((rate, decay, is_muon), []).append(parameter)
    options = [
        {"params": parameters, "lr": rate, "weight_decay": decay, "muon": is_muon}
        for (rate, decay, is_muon), parameters in groups.items()
    ]
    if use_muon:
        return Muon(options, fused=True, decoupled_weight_decay=True)
    return AdamW(options, fused=True)


def render_preview(network: nn.Module, batch: Batch) -> tuple[Tensor, Tensor]:
    """The prediction and the target in `PREVIEW_COLOURS`, (N, H, W, 3)."""
    predicted = segmentation.compute_probabilities(network(to_channels_first(batch.image)))
    if batch.target.shape[-1] > targets.PLANE_COUNT:
        target = segmentation.decode_pseudo_labels(batch.target)
    else:
        partial = segmentation.decode_planes(batch.target)
        target = torch.cat(
            [
                partial.allowed * (partial.allowed.sum(1, True) == 1),
                partial.labels[:, len(CLASSES) :],
                partial.positive,
            ],
            1,
        )
    colours = batch.image.new_tensor(list(PREVIEW_COLOURS.values()))
    return colours[_get_colour_indices(predicted)], colours[_get_colour_indices(target)]


def _get_colour_indices(probabilities: Tensor) -> Tensor:
    unknown_index = len(CLASSES)
    max_probability, indices = probabilities[:, :unknown_index].max(1)
    indices = indices.where(max_probability > 0, unknown_index)
    is_land_or_green = (indices == LAND) | (indices >= GREEN)
    for offset, channel in enumerate((WOODLAND, FARMLAND, CLOUD, BUILDING_EDGE), 1):
        is_positive = (probabilities[:, channel] > 0.5) & (is_land_or_green | (channel >= CLOUD))
        indices = indices.where(~is_positive, unknown_index + offset)
    return indices
