"""SMAPGAN: a semi-supervised CycleGAN, with losses on the map's gradients."""

from pydantic import NonNegativeFloat
from torch import Tensor
from torch.nn import functional as F

from aeromap.training.data.cache import TargetType
from aeromap.training.data.dataset import Batch
from aeromap.training.losses.edges import compute_gradient_loss, compute_gradient_structure_loss
from aeromap.training.methods.base import DataRequirements, Losses, sum_losses
from aeromap.training.methods.cyclegan import CycleGan, CycleGanSettings
from aeromap.training.methods.image_to_image import (
    SEMI_SUPERVISED_PAIRED_FRACTION,
    sort_paired_first,
)


class SmapGanSettings(CycleGanSettings):
    identity_weight: NonNegativeFloat = 1.0
    paired_weight: NonNegativeFloat = 100.0
    structure_weight: NonNegativeFloat = 10.0


class SmapGan(CycleGan):
    settings_type = SmapGanSettings
    settings: SmapGanSettings

    def get_data_requirements(self) -> DataRequirements:
        return DataRequirements(TargetType.MAP, paired_fraction=SEMI_SUPERVISED_PAIRED_FRACTION)

    def compute_losses(self, batch: Batch) -> Losses:
        batch, paired_count = sort_paired_first(batch)
        paired, unpaired = slice(paired_count), slice(paired_count, None)
        settings, paired_fraction, summands = self.settings, paired_count / len(batch.image), []
        for direction in self.create_directions(batch):
            fake, terms = direction.forward_generator(direction.source), {}
            is_to_map = direction.forward_generator is self.network
            if paired_fraction > 0:
                terms["paired"] = paired_fraction * self._compute_distance(
                    fake[paired], direction.real[paired], settings.paired_weight, is_to_map
                )
            if paired_fraction < 1:
                cycled = direction.inverse_generator(fake[unpaired])
                terms["cycle"] = (1 - paired_fraction) * self._compute_distance(
                    cycled, direction.source[unpaired], settings.cycle_weight, not is_to_map
                )
            summands += [self.compute_domain_losses(direction, fake), {"generator": terms}]
        return sum_losses(summands)

    def _compute_distance(
        self, prediction: Tensor, target: Tensor, weight: float, are_maps: bool
    ) -> Tensor:
        pixel_loss = weight * F.l1_loss(prediction, target)
        if not are_maps:
            return pixel_loss
        structure_loss = compute_gradient_structure_loss(prediction, target)
        gradient_loss = compute_gradient_loss(prediction, target)
        return pixel_loss + weight * gradient_loss + self.settings.structure_weight * structure_loss
