"""Static int8 quantisation of an ONNX graph that takes uint8 RGB and subtracts a constant."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnxruntime import quantization
from torch import Tensor

from aeromap.inference.session import PROVIDERS
from aeromap.training.export.onnx_graph import suppress_export_warnings
from aeromap.training.export.pixel_shuffle import rewrite_output


def quantise_graph(graph: bytes, samples: Tensor, parent_graph: bytes | None = None) -> bytes:
    """Static int8, with ranges measured on `samples`. The output is uint8; see `rewrite_output`.

    If `parent_graph` has the same tensors, its ranges are used instead. They cover imagery that
    `samples` do not, and the channels that both graphs have in common then give equal values.
    """
    with tempfile.TemporaryDirectory() as directory, suppress_export_warnings():
        path = Path(directory) / "int8.onnx"
        float_path = _fold_constants(graph, Path(directory) / "float.onnx")
        overrides = _get_parent_overrides(float_path, parent_graph) if parent_graph else {}
        quantization.quantize_static(
            float_path,
            path,
            _CalibrationReader(samples[:1] if overrides else samples),
            op_types_to_quantize=["Conv", "Relu", "MaxPool", "Add", "Resize", "DepthToSpace"],
            activation_type=quantization.QuantType.QUInt8,
            per_channel=True,
            # With 7-bit weights, the 16-bit sums of CPUs without VNNI cannot saturate.
            reduce_range=True,
            extra_options={
                "CalibMovingAverage": True,
                "TensorQuantOverrides": overrides | _get_input_overrides(float_path),
            },
        )
        model = onnx.load(path)
    _remove_input_requantisation(model)
    rewrite_output(model)
    return bytes(model.SerializeToString())


def _remove_input_requantisation(model: onnx.ModelProto) -> None:
    """uint8 minus a constant is already quantised, so remove its Cast, Sub and QuantizeLinear."""
    graph = model.graph
    producers = {node.output[0]: node for node in graph.node}
    constants = {tensor.name: tensor for tensor in graph.initializer}
    for node in list(graph.node):
        sub = producers.get(node.input[0]) if node.op_type == "QuantizeLinear" else None
        cast = producers.get(sub.input[0]) if sub and sub.op_type == "Sub" else None
        if sub and cast and cast.op_type == "Cast":
            for consumer in graph.node:
                consumer.input[:] = [
                    cast.input[0] if n == node.output[0] else n for n in consumer.input
                ]
            graph.initializer.remove(constants[sub.input[1]])
            for unused_node in (node, sub, cast):
                graph.node.remove(unused_node)


def _get_input_overrides(path: Path) -> dict[str, list[dict[str, object]]]:
    """Quantise the centred input with a step of exactly one level."""
    graph = onnx.load(path).graph
    constants = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    sub = next(node for node in graph.node if node.op_type == "Sub")
    zero_point = constants[sub.input[1]].astype(np.uint8).reshape(())
    return {sub.output[0]: [{"scale": np.array(1, np.float32), "zero_point": zero_point}]}


def _get_parent_overrides(path: Path, parent_graph: bytes) -> dict[str, list[dict[str, object]]]:
    """The activation parameters of `parent_graph`, or none unless `path` has all its tensors."""
    parent = onnx.load_from_string(parent_graph).graph
    constants = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in parent.initializer}
    overrides: dict[str, list[dict[str, object]]] = {
        node.output[0].removesuffix("_QuantizeLinear_Output"): [
            {"scale": constants[node.input[1]], "zero_point": constants[node.input[2]]}
        ]
        for node in parent.node
        if node.op_type == "QuantizeLinear"
    }
    tensor_names = {name for node in onnx.load(path).graph.node for name in node.output}
    return overrides if overrides.keys() <= tensor_names else {}


def _fold_constants(graph: bytes, path: Path) -> Path:
    """Fold constants, and padding into its convolution, which the quantiser does not do."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(path)
    onnxruntime.InferenceSession(graph, options, providers=[PROVIDERS["cpu"]])
    model = onnx.load(path)
    nodes, constants = model.graph.node, {tensor.name: tensor for tensor in model.graph.initializer}
    for pad in [node for node in nodes if node.op_type == "Pad"]:
        (conv,) = (node for node in nodes if pad.output[0] in node.input)
        _, _, top, left, _, _, bottom, right = onnx.numpy_helper.to_array(constants[pad.input[1]])
        next(a for a in conv.attribute if a.name == "pads").ints[:] = top, left, bottom, right
        conv.input[0] = pad.input[0]
        nodes.remove(pad)
        model.graph.initializer.remove(constants[pad.input[1]])
    onnx.save(model, path)
    return path


class _CalibrationReader(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, samples: Tensor) -> None:
        self._feeds = ({"rgb": rgb[None]} for rgb in samples.numpy())

    def get_next(self) -> dict[str, NDArray[np.uint8]] | None:
        return next(self._feeds, None)
