"""An approximation of Semi-MapGen, implemented from its abstract alone.

A pix2pix teacher and a pix2pix student both train on the paired samples. On the unpaired ones, the
student matches the teacher's maps and the spatial distribution of each of its feature channels.
"""

from collections.abc import Sequence
from dataclasses import replace

import torch
from pydantic import NonNegativeFloat
from torch import Tensor, nn
from torch.nn import functional as F

from aeromap.training.data.dataset import Batch
from aeromap.training.losses.perceptual import compute_channel_loss
from aeromap.training.methods.base import DataRequirements, Losses, sum_losses
from aeromap.training.methods.image_to_image import (
    SEMI_SUPERVISED_PAIRED_FRACTION,
    normalise_image,
    sort_paired_first,
)
from aeromap.training.methods.pix2pix import Pix2pix, Pix2pixSettings, build_networks
from aeromap.training.networks.blocks import SpaceToDepth
from aeromap.training.networks.unet import UNet


class SemiMapGenSettings(Pix2pixSettings):
    expansion_weight: NonNegativeFloat = 30.0
    channel_weight: NonNegativeFloat = 1.0


class SemiMapGen(Pix2pix):
    settings_type = SemiMapGenSettings
    settings: SemiMapGenSettings

    def __init__(self, settings: SemiMapGenSettings) -> None:
        super().__init__(settings)
        self.teacher, self.teacher_discriminator = build_networks(settings)

    def get_generators(self) -> Sequence[nn.Module]:
        return [self.network, self.teacher]

    def get_discriminators(self) -> Sequence[nn.Module]:
        return [self.discriminator, self.teacher_discriminator]

    def get_data_requirements(self) -> DataRequirements:
        requirements = super().get_data_requirements()
        return replace(requirements, paired_fraction=SEMI_SUPERVISED_PAIRED_FRACTION)

    def compute_losses(self, batch: Batch) -> Losses:
        batch, paired_count = sort_paired_first(batch)
        paired, unpaired = slice(paired_count), slice(paired_count, None)
        image = normalise_image(batch.image)
        features, prediction = _predict_with_features(self.network, image)
        summands = []
        if paired_count:
            source, target = image[paired], normalise_image(batch.target[paired])
            student_losses, _ = self.compute_paired_losses(
                self.discriminator, source, prediction[paired], target
            )
            teacher_losses, _ = self.compute_paired_losses(
                self.teacher_discriminator, source, self.teacher(source), target
            )
            summands += [student_losses, teacher_losses]
        if paired_count < len(image):
            with torch.no_grad():
                teacher_features, target = _predict_with_features(self.teacher, image[unpaired])
            expansion = F.l1_loss(prediction[unpaired], target)
            channel = compute_channel_loss(features[unpaired], teacher_features)
            terms = {
                "expansion": self.settings.expansion_weight * expansion,
                "channel": self.settings.channel_weight * channel,
            }
            summands.append({"generator": terms})
        return sum_losses(summands)


def _predict_with_features(network: SpaceToDepth[UNet], image: Tensor) -> tuple[Tensor, Tensor]:
    """The decoder's last hidden features, and the map."""
    *_, features, output = network.inner.compute_decoder_outputs(network.unshuffle_pixels(image))
    return features, network.shuffle_pixels(output)
