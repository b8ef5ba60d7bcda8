"""Export a network to an ONNX graph, and verify it against PyTorch."""

import io
import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from aeromap.core.arrays import Float32Array
from aeromap.errors import TrainingError
from aeromap.inference.session import get_output_quantisation, open_session

OPSET = 17
FLOAT_TOLERANCE = 1e-3
# At a few positions, a vector quantiser may choose the other of two equally near codes.
COMPARED_QUANTILE = 0.99
EXPORTER_MESSAGES = (
    "You are using the legacy TorchScript-based ONNX export",
    "The feature will be removed. Please remove usage of this function",
    "Constant folding - Only steps=1 can be constant folded",
    "ONNX export mode is set to TrainingMode.EVAL, but operator 'instance_norm'",
)
QUANTISER_MESSAGE = "pre-processing before quantization"

Inputs = dict[str, Tensor]


class _FunctionModule(nn.Module):
    def __init__(self, owner: nn.Module, function: Callable[..., Tensor]) -> None:
        super().__init__()
        self.owner, self.function = owner, function

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.function(*inputs)


def export_verified_graph(
    owner: nn.Module, function: Callable[..., Tensor], samples: Inputs
) -> bytes:
    """Export `function`, which uses the weights of `owner`, for one input shaped as `samples`."""
    single_inputs = list(zip(*(values.split(1) for values in samples.values()), strict=True))
    graph = export_graph(
        _FunctionModule(owner, function).eval(), dict(zip(samples, single_inputs[0], strict=True))
    )
    graph = _convert_initialisers_to_float16(graph)
    expected = torch.cat([function(*inputs) for inputs in single_inputs])
    verify_graph(graph, samples, expected.numpy(), COMPARED_QUANTILE)
    return graph


def _convert_initialisers_to_float16(graph: bytes) -> bytes:
    """Store the tensors that are exact in float16 as such. The runtime casts them on loading."""
    model = onnx.load_from_string(graph)
    for tensor in model.graph.initializer:
        values = onnx.numpy_helper.to_array(tensor)
        if values.dtype == np.float32 and values.ndim > 1:
            float16_values, name = values.astype(np.float16), tensor.name
            if np.array_equal(float16_values, values):
                tensor.CopyFrom(onnx.numpy_helper.from_array(float16_values, f"{name}.half"))
                cast = onnx.helper.make_node(
                    "Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT
                )
                model.graph.node.insert(0, cast)
    return bytes(model.SerializeToString())


def export_graph(network: nn.Module, inputs: Inputs, dynamic_size: bool = False) -> bytes:
    """Trace `network`. With `dynamic_size`, its input "rgb" may have any height and width."""
    buffer = io.BytesIO()
    axes = {"rgb": {1: "height", 2: "width"}, "output": {2: "rows", 3: "columns"}}
    with suppress_export_warnings():
        torch.onnx.export(
            network,
            tuple(inputs.values()),
            buffer,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=["output"],
            dynamic_axes=axes if dynamic_size else None,
            opset_version=OPSET,
            # Folding a norm into a kernel would give it more precision than float16 has.
            do_constant_folding=dynamic_size,
            # The exporter based on torch.export takes 7 to 20 times as long in PyTorch 2.16.
            dynamo=False,
        )
    return buffer.getvalue()


def verify_graph(
    graph: bytes, samples: Inputs, expected: Float32Array, quantile: float = 1.0
) -> float:
    """The `quantile` of the error against `expected`, relative to its largest magnitude.

    Raises `TrainingError` if that exceeds `FLOAT_TOLERANCE`.
    """
    difference = np.quantile(np.abs(run_graph(graph, samples) - expected), quantile)
    error = float(difference / np.maximum(np.abs(expected).max(), FLOAT_TOLERANCE))
    if not error <= FLOAT_TOLERANCE:
        raise TrainingError(f"the exported graph differs from PyTorch by {error:.2g}")
    return error


def run_graph(graph: bytes, samples: Inputs) -> Float32Array:
    """Run `graph` on each of `samples`, and concatenate the dequantised outputs."""
    session = open_session(graph, "cpu", torch.get_num_threads())
    input_names = [graph_input.name for graph_input in session.get_inputs()]
    rows = zip(*(samples[name].contiguous().numpy()[:, None] for name in input_names), strict=True)
    outputs = [session.run(None, dict(zip(input_names, row, strict=True)))[0] for row in rows]
    return get_output_quantisation(session).dequantise(np.concatenate(outputs))


@contextmanager
def suppress_export_warnings() -> Iterator[None]:
    """Filter the warnings that concern how aeromap calls the exporter and the quantiser."""

    def is_relevant(record: logging.LogRecord) -> bool:
        return QUANTISER_MESSAGE not in record.getMessage()

    logging.root.addFilter(is_relevant)
    try:
        with warnings.catch_warnings():
            # A trace that depends on its example input fails `verify_graph`.
            warnings.simplefilter("ignore", torch.jit.TracerWarning)  # type: ignore[attr-defined]
            for message in EXPORTER_MESSAGES:
                warnings.filterwarnings("ignore", message)
            yield
    finally:
        logging.root.removeFilter(is_relevant)
