"""The base class of the methods that predict a map's RGB pixels."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from aeromap.core.palette import Palette
from aeromap.model_file.archive import MAIN_GRAPH
from aeromap.model_file.metadata import MODEL_TILE_PX, StyleMetadata
from aeromap.training.data.cache import TargetType
from aeromap.training.data.dataset import Batch, CropDataset
from aeromap.training.export.onnx_graph import export_verified_graph
from aeromap.training.methods.base import (
    DataRequirements,
    Export,
    ExportDescription,
    Method,
    to_channels_first,
)
from aeromap.training.networks.blocks import get_output_parameters

# The semi-supervised methods get one paired crop per four unpaired ones.
SEMI_SUPERVISED_PAIRED_FRACTION = 0.2
COLOUR_SAMPLE_COUNT = 32
EXPORT_SAMPLE_COUNT = 3
CONTEXT_PX = ALIGNMENT_PX = 16
CLASSIC_TOLERANCE_LEVELS = 4


class ImageToImageMethod[Network: nn.Module = Any](Method[Network]):
    """By default, the data are paired, and `network` maps imagery to a map, both in -1..1."""

    def get_data_requirements(self) -> DataRequirements:
        return DataRequirements(TargetType.MAP)

    def render_preview(self, network: Network, batch: Batch) -> tuple[Tensor, Tensor]:
        return denormalise_image(network(normalise_image(batch.image))), batch.target

    def export_graphs(self, crops: CropDataset) -> Export:
        graph = export_verified_graph(
            self.network,
            lambda rgb: self.network(normalise_image(rgb)),
            {"rgb": sample_export_inputs(crops)},
        )
        return Export({MAIN_GRAPH: graph}, describe_rgb_export(detect_styles(crops)))


def sort_paired_first(batch: Batch) -> tuple[Batch, int]:
    """Also returns the count of paired crops. Unlike masks, slices do not synchronise a GPU."""
    order = (~batch.is_paired).byte().argsort(stable=True)
    return Batch(*(values[order] for values in batch)), int(batch.is_paired.sum())


def sample_export_inputs(crops: CropDataset) -> Tensor:
    """A few uint8 training images of the size that the exported graphs take."""
    training = crops.training.model_copy(update={"crop_px": MODEL_TILE_PX})
    return replace(crops, training=training).get_first_batch(EXPORT_SAMPLE_COUNT).image


def detect_styles(crops: CropDataset) -> dict[str, StyleMetadata]:
    """The styles of the training maps by name, and whether each has the classic palette."""
    crops = replace(crops, examples=(0, crops.training.crop_px))
    styles = {}
    for name in crops.styles:
        maps = crops.sample_style_patches(name, COLOUR_SAMPLE_COUNT).flatten(0, 1).numpy()
        styles[name] = StyleMetadata(classic=Palette().matches(maps, CLASSIC_TOLERANCE_LEVELS))
    return styles


def describe_rgb_export(styles: dict[str, StyleMetadata]) -> ExportDescription:
    return ExportDescription(
        output="map",
        styles=styles,
        context_px=CONTEXT_PX,
        alignment_px=ALIGNMENT_PX,
        output_stride=1,
    )


def normalise_image(pixels: Tensor) -> Tensor:
    """Convert uint8 (N, H, W, 3) to (N, 3, H, W) in -1..1, in the channels-last memory format."""
    return to_channels_first(pixels) / 127.5 - 1


def denormalise_image(image: Tensor) -> Tensor:
    """The inverse of `normalise_image`."""
    return ((image.permute(0, 2, 3, 1).float() + 1) * 127.5).round().clamp(0, 255).byte()


@torch.no_grad()
def initialise_output_layer(network: nn.Module, crops: CropDataset) -> None:
    """Bias the last convolution, which precedes a tanh, to the median colour of the maps."""
    weight, bias = get_output_parameters(network)
    maps = normalise_image(crops.get_first_batch(COLOUR_SAMPLE_COUNT).target)
    median = maps.transpose(0, 1).flatten(1).median(1).values
    weight *= 0.2
    bias.copy_(median.clamp(-0.9, 0.9).atanh().repeat_interleave(len(bias) // 3))
