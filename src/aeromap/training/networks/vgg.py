"""The frozen VGG of the perceptual losses, with the parameter names of timm's weights.

timm's VGG always allocates and initialises the classifier, which has 120 million parameters.
"""

from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from aeromap.training.networks.pretrained import (
    IMAGENET_MEAN,
    IMAGENET_STD,
    load_pretrained_weights,
)
from aeromap.utils.config import Settings

WIDTHS = (64, 128, 256, 512, 512)
CONVOLUTION_COUNTS = {16: (2, 2, 3, 3, 3), 19: (2, 2, 4, 4, 4)}


class VggSettings(Settings):
    """`weights` is a Hugging Face name or a safetensors file. The default is timm's."""

    depth: Literal[16, 19] = 16
    stages: Annotated[int, Field(ge=1, le=5)] = 5
    weights: str = ""


class Vgg(nn.Module):
    """Maps images in -1..1 to the features at relu1_1, relu2_1 and so on."""

    input_statistics: Tensor

    def __init__(self, settings: VggSettings) -> None:
        super().__init__()
        self._weights_source = settings.weights or f"timm/vgg{settings.depth}.tv_in1k"
        layers: list[nn.Module] = []
        self._output_indices, inputs = [], 3
        for width, count in zip(WIDTHS, CONVOLUTION_COUNTS[settings.depth], strict=True):
            self._output_indices.append(len(layers) + 1)
            for _ in range(count):
                layers += nn.Conv2d(inputs, width, 3, padding=1), nn.ReLU(inplace=True)
                inputs = width
            layers.append(nn.MaxPool2d(2))
        self.features = nn.Sequential(*layers[: self._output_indices[settings.stages - 1] + 1])
        self.requires_grad_(False)
        statistics = torch.tensor([IMAGENET_MEAN, IMAGENET_STD])
        self.register_buffer("input_statistics", statistics, persistent=False)

    def load_weights(self) -> None:
        load_pretrained_weights(self, self._weights_source)

    def forward(self, image: Tensor) -> list[Tensor]:
        mean, std = self.input_statistics[..., None, None]
        x, outputs = ((image + 1) / 2 - mean) / std, []
        for index, layer in enumerate(self.features):
            x = layer(x)
            if index in self._output_indices:
                outputs.append(x)
        return outputs
