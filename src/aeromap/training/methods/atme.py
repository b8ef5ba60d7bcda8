"""ATME: pix2pix with a generator that is conditioned on the discriminator's previous logits."""

from typing import ClassVar

import torch
from pydantic import PositiveInt
from torch import Tensor
from torch.nn import functional as F

from aeromap.training.data.dataset import Batch
from aeromap.training.methods.base import Losses
from aeromap.training.methods.image_to_image import normalise_image
from aeromap.training.methods.pix2pix import ConditionalGan, ConditionalSettings
from aeromap.training.networks.atme import LOGIT_MAP_SIZE, AtmeGenerator
from aeromap.training.networks.blocks import SpaceToDepth
from aeromap.training.networks.patchgan import build_patchgan

# By dataset index and sample index.
type LogitsBySample = dict[tuple[int, int], Tensor]


class AtmeSettings(ConditionalSettings):
    groups: PositiveInt = 8
    heads: PositiveInt = 4


class Atme(ConditionalGan[SpaceToDepth[AtmeGenerator]]):
    settings_type = AtmeSettings
    architecture_keys: ClassVar = ConditionalGan.architecture_keys | {"groups", "heads"}

    def __init__(self, settings: AtmeSettings) -> None:
        super().__init__(settings)
        inner = AtmeGenerator(settings.channels, settings.width, settings.groups, settings.heads)
        self.network = SpaceToDepth(inner, settings.patch)
        self.discriminator = build_patchgan(6, settings.discriminator_width, "instance")
        self.previous_logits: LogitsBySample = {}

    def get_extra_state(self) -> LogitsBySample:
        return self.previous_logits

    def set_extra_state(self, state: LogitsBySample) -> None:
        self.previous_logits = state

    def compute_losses(self, batch: Batch) -> Losses:
        image, target = normalise_image(batch.image), normalise_image(batch.target)
        keys = list(zip(batch.source_index.tolist(), batch.sample_index.tolist(), strict=True))
        shape = 1, LOGIT_MAP_SIZE, LOGIT_MAP_SIZE
        initial = torch.rand(len(keys), *shape, device=image.device)
        # Logits that were restored from a checkpoint are on the CPU.
        previous = [
            self.previous_logits.get(key, default).to(image.device)
            for key, default in zip(keys, initial, strict=True)
        ]
        prediction = self.network(image, torch.stack(previous))
        losses, logits = self.compute_paired_losses(self.discriminator, image, prediction, target)
        logits = F.interpolate(logits.detach().float(), LOGIT_MAP_SIZE, mode="bilinear")
        self.previous_logits.update(zip(keys, map(torch.clone, logits), strict=True))
        return losses
