"""The network of `carto`. Every layer is local, so windows with enough context agree exactly."""

import copy

from torch import Tensor, nn
from torch.nn import functional as F

from aeromap.core.classes import CHANNELS, LABELS
from aeromap.training.networks.blocks import build_conv_relu
from aeromap.training.networks.compact_encoder import (
    PATCH_PX,
    CompactEncoder,
    CompactEncoderSettings,
    to_patches,
)
from aeromap.training.networks.resnet import WIDTHS, ResNet18

# ImageNet's mean and standard deviation, averaged over the colours.
INPUT_MEAN, INPUT_STD = 116.0, 57.6
INITIAL_OVERLAY_LOGIT = -4.0
# The receptive radius: with ResNet-18, and with the compact encoder before and per coarse block.
RESNET_CONTEXT_PX, COMPACT_CONTEXT_PX, BLOCK_CONTEXT_PX = 144, 80, 32


def build_conv_block(in_channels: int, out_channels: int, size: int = 3) -> nn.Sequential:
    return build_conv_relu(in_channels, out_channels, size, "batch")


def upsample_2x(x: Tensor) -> Tensor:
    return F.interpolate(x, scale_factor=2, mode="bilinear")


def build_head(in_channels: int, upscale: int = 1) -> nn.Conv2d:
    """The logits of `CHANNELS`, for a pixel shuffle by `upscale`.

    The sigmoid channels start constant and negative, and stay so if no dataset labels them.
    """
    head = nn.Conv2d(in_channels, len(CHANNELS) * upscale**2, 1)
    assert head.bias is not None
    head.weight.data[len(LABELS) * upscale**2 :] = 0
    head.bias.data[len(LABELS) * upscale**2 :] = INITIAL_OVERLAY_LOGIT
    return head


class CartoNet(nn.Module):
    """RGB in 0..255, (N, 3, H, W), to logits (N, channels, H/2, W/2)."""

    ALIGNMENT_PX = 16
    OUTPUT_STRIDE = 2

    def __init__(
        self,
        widths: tuple[int, int, int],
        out_channels: int | None = None,
        compact: CompactEncoderSettings | None = None,
    ) -> None:
        """`out_channels` replaces the logits of `CHANNELS` with that many feature channels.

        The encoder is ResNet-18, unless `compact` is given.
        """
        super().__init__()
        coarse, middle, fine = self.widths = widths
        self.compact = compact
        self.context_px = (
            COMPACT_CONTEXT_PX + BLOCK_CONTEXT_PX * compact.blocks if compact else RESNET_CONTEXT_PX
        )
        self.encoder = CompactEncoder(compact) if compact else ResNet18(stages=3)
        encoder_widths = compact.widths if compact else WIDTHS
        self.lateral16 = build_conv_block(encoder_widths[2], coarse, 1)
        self.lateral8 = build_conv_block(encoder_widths[1], coarse, 1)
        self.merge8 = build_conv_block(coarse, middle)
        self.lateral4 = build_conv_block(encoder_widths[0], middle, 1)
        self.merge4 = nn.Sequential(build_conv_block(middle, fine), build_conv_block(fine, fine))
        self.head = nn.Conv2d(fine, out_channels * 4, 1) if out_channels else build_head(fine, 2)

    def forward(self, rgb: Tensor) -> Tensor:
        return self.decode(self.encode(rgb))

    def encode(self, rgb: Tensor) -> list[Tensor]:
        features: list[Tensor] = self.encoder((rgb - INPUT_MEAN) / INPUT_STD)
        return features

    def decode(self, features: list[Tensor]) -> Tensor:
        stride4, stride8, stride16 = features[-3:]
        x = self.merge8(upsample_2x(self.lateral16(stride16)) + self.lateral8(stride8))
        x = self.merge4(upsample_2x(x) + self.lateral4(stride4))
        return F.pixel_shuffle(self.head(x), 2)


class DeployedCartoNet(nn.Module):
    """The same function of uint8 RGB, (1, H, W, 3), in a form that int8 runs fast.

    Each channel is shifted by its entry of `offsets`, then multiplied by that of `scales`.

    Integer kernels take four input channels at a time, so ResNet's 7 x 7 stem on 3 channels becomes
    an equal 4 x 4 one on the 12 channels of each 2 x 2 block of pixels.
    """

    def __init__(self, trained: CartoNet, offsets: Tensor, scales: Tensor) -> None:
        super().__init__()
        self.network = copy.deepcopy(trained).cpu()
        encoder = self.network.encoder
        encoder.conv1.weight.data /= INPUT_STD
        if isinstance(encoder, ResNet18):
            kernel = F.pad(encoder.conv1.weight.detach(), (1, 0, 1, 0)).reshape(-1, 3, 4, 2, 4, 2)
            encoder.conv1 = nn.Conv2d(12, WIDTHS[0], 4, bias=False)
            encoder.conv1.weight.data = kernel.permute(0, 3, 5, 1, 2, 4).flatten(1, 3)
        head, row_scales = self.network.head, scales.repeat_interleave(4)
        assert head.bias is not None
        head.bias.data = (head.bias.data + offsets.repeat_interleave(4)) * row_scales
        head.weight.data *= row_scales.view(-1, 1, 1, 1)
        self.eval()

    def forward(self, rgb: Tensor) -> Tensor:
        encoder = self.network.encoder
        if isinstance(encoder, ResNet18):
            features = encoder(F.pad(to_patches(rgb, 2).float() - INPUT_MEAN, (2, 1, 2, 1)))
        else:
            features = encoder.encode_patches(to_patches(rgb, PATCH_PX).float() - INPUT_MEAN)
        return self.network.decode(features)
