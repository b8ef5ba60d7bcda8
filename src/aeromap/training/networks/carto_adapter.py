"""Widen `carto`'s decoder with trainable channels that its original channels do not read.

The original channels then compute the same features on any imagery, so every frozen row of the head
keeps its logit exactly. The result is a plain `CartoNet` with larger widths.
"""

from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor, nn

from aeromap.training.networks.carto import CartoNet

# The head has one row for each channel of each pixel of a 2 x 2 block.
HEAD_ROWS_PER_CHANNEL = 4
# The adapter's largest activation, relative to the mean maximum of the original channels.
RANGE_FRACTION = 0.8


@torch.no_grad()
def add_adapter(
    parent: CartoNet, adapter_width: int, is_trainable: Tensor
) -> tuple[CartoNet, dict[str, Tensor]]:
    """A wider network with the output of `parent`, and the gradient mask of each decoder parameter.

    `is_trainable` has one flag per output channel. The encoder is frozen.
    """
    coarse, middle, fine = (width + adapter_width for width in parent.widths)
    network = CartoNet((coarse, middle, fine), compact=parent.compact).eval()
    parent_state = parent.state_dict()
    for name, tensor in network.state_dict().items():
        original = parent_state[name]
        if tensor.ndim == 4:
            nn.init.kaiming_normal_(tensor)
            tensor[: len(original)] = 0
        tensor[tuple(map(slice, original.shape))] = original
    network.encoder.requires_grad_(False)

    gradient_masks = {}
    for name, parameter in network.named_parameters():
        if name.startswith("head."):
            rows = is_trainable.repeat_interleave(HEAD_ROWS_PER_CHANNEL)
        else:
            rows = torch.arange(len(parameter)) >= len(parent_state[name])
        if parameter.requires_grad:
            gradient_masks[name] = rows.view(-1, *[1] * (parameter.ndim - 1))
    return network, gradient_masks


def mask_gradients(network: nn.Module, gradient_masks: dict[str, Tensor]) -> None:
    """Zero the gradients outside `gradient_masks`. Call it on the device, as copies lose hooks."""
    for name, mask in gradient_masks.items():
        parameter = network.get_parameter(name)
        parameter.register_hook(mask.to(parameter.device).mul)


@torch.no_grad()
def fit_adapter_range(network: CartoNet, adapter_width: int, images: Tensor) -> None:
    """Scale the adapter's activations on `images` into the range of the original channels.

    The int8 graph keeps the parent model's ranges, and would clip them. ReLU commutes with a
    positive factor, so the output of `network` does not change.
    """
    producers_by_consumer: dict[Any, list[Any]] = {
        network.merge8[0]: [network.lateral16, network.lateral8],
        network.get_submodule("merge4.0.0"): [network.merge8, network.lateral4],
        network.get_submodule("merge4.1.0"): [network.merge4[0]],
        network.head: [network.merge4[1]],
    }
    maxima: dict[nn.Module, list[Tensor]] = {consumer: [] for consumer in producers_by_consumer}
    with ExitStack() as stack:
        for consumer in maxima:
            stack.enter_context(
                consumer.register_forward_pre_hook(
                    lambda module, inputs: maxima[module].append(inputs[0].amax((2, 3)))
                )
            )
        for image in images.split(1):
            network(image)
    for consumer, producers in producers_by_consumer.items():
        original, added = torch.cat(maxima[consumer]).tensor_split([-adapter_width], 1)
        limit = RANGE_FRACTION * original.amax(1).mean().clamp(min=1)
        factors = (added.amax(0) / limit).clamp(min=1)
        consumer.weight[:, -adapter_width:] *= factors.view(-1, 1, 1)
        for _, norm, _ in producers:
            norm.weight[-adapter_width:] /= factors
            norm.bias[-adapter_width:] /= factors
