import numpy as np
import onnx

from aeromap.inference.loader import load_model
from aeromap.model_file.archive import MAIN_GRAPH
from aeromap.model_file.registry import open_model_file


def test_declared_context_covers_receptive_field(town):
    model = load_model(open_model_file("carto"))
    context_px, stride = model.metadata.context_px, model.metadata.output_stride
    side_px = model.metadata.alignment_px * 2
    size_px = 2 * context_px + side_px
    image = np.tile(town, (2, 1, 1))[: size_px + 2 * side_px, : size_px + 2 * side_px]
    crop = image[side_px:-side_px, side_px:-side_px]
    actual, expected = (
        model.predict_logits(np.ascontiguousarray(rgb))[:, start:-start, start:-start]
        for rgb, start in ((crop, context_px // stride), (image, (context_px + side_px) // stride))
    )
    assert actual.size > 0 and np.array_equal(actual, expected)


def test_integer_sums_cannot_saturate_without_vnni():
    """AVX2 adds two products of a byte and a weight in 16 signed bits."""
    graph = onnx.load_from_string(open_model_file("carto").read(MAIN_GRAPH)).graph
    kernels = [onnx.numpy_helper.to_array(t) for t in graph.initializer if len(t.dims) == 4]
    assert len(kernels) == sum(node.op_type == "Conv" for node in graph.node)
    assert all(kernel.dtype == np.int8 for kernel in kernels)
    assert 2 * 255 * max(np.abs(kernel.astype(int)).max() for kernel in kernels) < 2**15
