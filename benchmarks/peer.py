"""The baselines of the speed benchmark: python benchmarks/peer.py SCENE

The weights are random, which does not affect the times.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import aeromap  # noqa: F401  # It disables the telemetry of ONNX Runtime.

# isort: split
import numpy as np
import onnx
import rasterio
import timm
import torch
from rasterio.windows import Window
from scenes import PIXEL_SIZE_M, TILE_AREA_KM2
from timing import measure_seconds
from torch import Tensor, nn
from torch.nn import functional as F

from aeromap.inference.session import open_session
from aeromap.training.networks.blocks import build_conv_relu
from aeromap.training.networks.unet import UNet
from aeromap.utils.concurrency import get_cpu_count

PIX2PIX_PARAMETER_COUNT = 54_413_955
REPEAT_COUNT = 25
WINDOW_PX, OVERLAP_PX, CLASS_COUNT = 512, 64, 5
DECODER_WIDTHS = 256, 128, 64, 32, 16


def measure_pix2pix() -> float:
    """Return the generator's seconds per km², at one 256 px input for each Maps tile."""
    generator, tile = UNet(3, 64, 8, "batch", 0).eval(), torch.randn(1, 3, 256, 256)
    assert sum(tensor.numel() for tensor in generator.parameters()) == PIX2PIX_PARAMETER_COUNT
    return measure_seconds(lambda: generator(tile), REPEAT_COUNT) / TILE_AREA_KM2


class ResNetUNet(nn.Module):
    """A U-Net with a ResNet-34 encoder, and the decoder widths of segmentation_models_pytorch."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = timm.create_model("resnet34", features_only=True)
        width, *skip_widths = reversed(self.encoder.feature_info.channels())
        self.blocks = nn.ModuleList()
        for skip_width, out_width in zip([*skip_widths, 0], DECODER_WIDTHS, strict=True):
            first = build_conv_relu(width + skip_width, out_width, 3, "batch")
            second = build_conv_relu(out_width, out_width, 3, "batch")
            self.blocks.append(nn.Sequential(first, second))
            width = out_width
        self.head = nn.Conv2d(width, CLASS_COUNT, 3, padding=1)

    def forward(self, image: Tensor) -> Tensor:
        *skips, x = self.encoder(image)
        for block in self.blocks:
            x = F.interpolate(x, scale_factor=2)
            x = block(torch.cat([x, skips.pop()], 1) if skips else x)
        return self.head(x)


def measure_unet_pipeline(scene_path: Path) -> float:
    """Return the seconds per km² to read, classify and write the whole windows of a scene."""
    network, step_px, margin_px = ResNetUNet().eval(), WINDOW_PX - OVERLAP_PX, OVERLAP_PX // 2
    network(torch.zeros(1, 3, WINDOW_PX, WINDOW_PX))
    start_time = time.perf_counter()
    with tempfile.TemporaryDirectory() as directory, rasterio.open(scene_path) as scene:
        starts = range(0, scene.width - WINDOW_PX + 1, step_px)
        with rasterio.open(Path(directory, "map.tif"), "w", **scene.profile | {"count": 1}) as file:
            for top in starts:
                for left in starts:
                    pixels = scene.read(window=Window(left, top, WINDOW_PX, WINDOW_PX))
                    logits = network(torch.from_numpy(pixels)[None] / 255)[0].numpy()
                    core = logits[:, margin_px:-margin_px, margin_px:-margin_px]
                    window = Window(left + margin_px, top + margin_px, step_px, step_px)
                    file.write(core.argmax(0).astype(np.uint8), 1, window=window)
    return (time.perf_counter() - start_time) / (len(starts) * step_px * PIXEL_SIZE_M / 1000) ** 2


def measure_int8_limit() -> float:
    """Return the multiply-adds per second of an integer matrix product that fits in the cache."""
    row_count, depth, column_count = 4096, 1024, 256
    weights = onnx.numpy_helper.from_array(np.ones((depth, column_count), np.int8), "weights")
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node("MatMulInteger", ["input", "weights"], ["output"])],
        "product",
        [onnx.helper.make_tensor_value_info("input", onnx.TensorProto.UINT8, None)],
        [onnx.helper.make_tensor_value_info("output", onnx.TensorProto.INT32, None)],
        [weights],
    )
    model = onnx.helper.make_model_gen_version(
        graph, opset_imports=[onnx.helper.make_opsetid("", 17)]
    )
    session = open_session(model.SerializeToString(), "cpu", get_cpu_count())
    feeds = {"input": np.ones((row_count, depth), np.uint8)}
    seconds = min(measure_seconds(lambda: session.run(None, feeds), 1) for _ in range(REPEAT_COUNT))
    return row_count * depth * column_count / seconds


if __name__ == "__main__":
    with torch.inference_mode():
        baselines = {
            "pix2pix_s_per_km2": measure_pix2pix(),
            "unet_s_per_km2": measure_unet_pipeline(Path(sys.argv[1])),
            "int8_multiply_adds_per_s": measure_int8_limit(),
        }
    print(json.dumps(baselines))
