import numpy as np
import torch
from torch import nn

from aeromap.inference.session import open_session
from aeromap.training.export import quantise
from aeromap.training.export.onnx_graph import export_graph, run_graph


class ShuffleNetwork(nn.Module):
    def __init__(self):
        super().__init__()
        self.head = nn.Conv2d(3, 20, 4, 4)

    def forward(self, rgb):
        return nn.functional.pixel_shuffle(self.head(rgb.permute(0, 3, 1, 2).float() - 116), 2)


def test_uint8_output_dequantises_to_the_float_output(monkeypatch):
    torch.manual_seed(0)
    rgb = torch.randint(0, 256, (2, 24, 40, 3), dtype=torch.uint8)
    float_graph = export_graph(ShuffleNetwork(), {"rgb": rgb[:1, :8]}, dynamic_size=True)
    graph = quantise.quantise_graph(float_graph, rgb)
    monkeypatch.setattr(quantise, "rewrite_output", lambda model: None)
    expected = run_graph(quantise.quantise_graph(float_graph, rgb), {"rgb": rgb})
    assert open_session(graph, "cpu", 1).get_outputs()[0].type == "tensor(uint8)"
    assert np.array_equal(run_graph(graph, {"rgb": rgb}), expected)
