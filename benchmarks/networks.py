"""Print the int8 seconds per megapixel of each encoder of `carto`, as JSON. Weights are random."""

import json

import aeromap  # noqa: F401  # It disables the telemetry of ONNX Runtime.

# isort: split
import numpy as np
import onnxruntime
import torch
from timing import measure_seconds

from aeromap.core.classes import CHANNELS
from aeromap.training.export.onnx_graph import export_graph
from aeromap.training.export.quantise import quantise_graph
from aeromap.training.networks.carto import CartoNet, DeployedCartoNet
from aeromap.training.networks.compact_encoder import CompactEncoderSettings

WINDOW_PX, REPEAT_COUNT = 1024, 5
# The decoder's widths, and the compact encoder.
NETWORKS = {
    "ResNet-18, as bundled": ((96, 64, 48), None),
    "Compact: 64, 96, 192; 3 blocks": (
        (96, 64, 48),
        CompactEncoderSettings(widths=(64, 96, 192), blocks=3),
    ),
    "Compact: 48, 80, 160; 2 blocks; decoder 80, 48, 32": (
        (80, 48, 32),
        CompactEncoderSettings(widths=(48, 80, 160), blocks=2),
    ),
}


@torch.no_grad()
def measure_network(network: CartoNet) -> float:
    deployed = DeployedCartoNet(network, torch.zeros(len(CHANNELS)), torch.ones(len(CHANNELS)))
    samples = torch.randint(256, (1, 64, 64, 3), dtype=torch.uint8)
    graph = quantise_graph(export_graph(deployed, {"rgb": samples}, dynamic_size=True), samples)
    session = onnxruntime.InferenceSession(graph)
    rgb = np.random.default_rng(0).integers(256, size=(1, WINDOW_PX, WINDOW_PX, 3), dtype=np.uint8)
    seconds = measure_seconds(lambda: session.run(None, {"rgb": rgb}), REPEAT_COUNT)
    return seconds / WINDOW_PX**2 * 1e6


if __name__ == "__main__":
    networks = {name: CartoNet(w, compact=compact) for name, (w, compact) in NETWORKS.items()}
    print(json.dumps({name: measure_network(network) for name, network in networks.items()}))
