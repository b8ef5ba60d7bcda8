"""An encoder for int8 inference on a CPU: it has no pooling, and no layer above stride 4."""

from pydantic import PositiveInt
from torch import Tensor, nn

from aeromap.training.networks.blocks import build_conv_relu
from aeromap.training.networks.resnet import BasicBlock
from aeromap.utils.config import Settings

PATCH_PX = 4
# A small residual branch lets a deep stage train without pretrained weights.
INITIAL_RESIDUAL_GAIN = 0.2


class CompactEncoderSettings(Settings):
    """The `[method.compact_encoder]` table."""

    # The channels at strides 4, 8 and 16.
    widths: tuple[PositiveInt, PositiveInt, PositiveInt]
    # The residual blocks at stride 16.
    blocks: PositiveInt


class CompactEncoder(nn.Module):
    """Returns features at strides 4, 8 and 16."""

    def __init__(self, settings: CompactEncoderSettings) -> None:
        super().__init__()
        fine, middle, coarse = settings.widths
        self.conv1 = nn.Conv2d(3 * PATCH_PX**2, fine, 3, 1, 1, bias=False)
        self.stage4 = nn.Sequential(
            nn.BatchNorm2d(fine), nn.ReLU(), build_conv_relu(fine, fine, 3, "batch")
        )
        self.stage8 = _build_stage(fine, middle, 1)
        self.stage16 = _build_stage(middle, coarse, settings.blocks)

    def forward(self, image: Tensor) -> list[Tensor]:
        return self.encode_patches(to_patches(image.permute(0, 2, 3, 1), PATCH_PX))

    def encode_patches(self, patches: Tensor) -> list[Tensor]:
        stride4 = self.stage4(self.conv1(patches))
        stride8 = self.stage8(stride4)
        return [stride4, stride8, self.stage16(stride8)]


def to_patches(pixels: Tensor, size: int) -> Tensor:
    """(N, H, W, 3) to (N, size * size * 3, H / size, W / size), in channels-last memory."""
    rows, columns = pixels.shape[1] // size, pixels.shape[2] // size
    blocks = pixels.reshape(-1, size, columns, size * 3).transpose(1, 2)
    return blocks.reshape(-1, rows, columns, size * size * 3).permute(0, 3, 1, 2)


def _build_stage(inputs: int, outputs: int, block_count: int) -> nn.Sequential:
    blocks = [BasicBlock(outputs, outputs, 1, "batch") for _ in range(block_count)]
    for block in blocks:
        nn.init.constant_(block.get_parameter("bn2.weight"), INITIAL_RESIDUAL_GAIN)
    downsample = nn.Conv2d(inputs, outputs, 3, 2, 1, bias=False)
    return nn.Sequential(downsample, nn.BatchNorm2d(outputs), nn.ReLU(), *blocks)
