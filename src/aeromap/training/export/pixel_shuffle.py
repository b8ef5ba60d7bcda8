"""Make a quantised graph that ends in a pixel shuffle return uint8."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from aeromap.core.quantisation import Quantisation


def rewrite_output(model: onnx.ModelProto) -> None:
    """Replace the final DepthToSpace by two transposes, and remove the dequantisation.

    ONNX Runtime moves a single axis five times as fast. The `Quantisation` of the output goes
    into the metadata of `model`.
    """
    graph = model.graph
    producers = {node.output[0]: node for node in graph.node}
    constants = {tensor.name: tensor for tensor in graph.initializer}
    tail = [producers["output"]]
    while tail[-1].op_type != "Conv":
        tail.append(producers[tail[-1].input[0]])
    *replaced_nodes, quantise, head = tail

    channel_count = graph.output[0].type.tensor_type.shape.dim[1].dim_value
    # From (channel, row offset, column offset) to (column offset, channel, row offset).
    order = np.arange(4 * channel_count).reshape(-1, 2).T.ravel()
    for name in (name for parameter in head.input[1:] for name in producers[parameter].input):
        permuted = numpy_helper.to_array(constants[name])[order]
        constants[name].CopyFrom(numpy_helper.from_array(permuted, name))

    shapes = {
        "shuffle.columns": [0, 0, -1, 2 * channel_count],
        "shuffle.rows": [0, 0, channel_count, -1],
        "shuffle.leading_sizes": [1, channel_count, -1],
    }
    graph.initializer.extend(
        numpy_helper.from_array(np.array(shape, np.int64), name) for name, shape in shapes.items()
    )
    for node in replaced_nodes:
        graph.node.remove(node)
    used_names = {name for node in graph.node for name in node.input}
    for name in constants.keys() - used_names:
        graph.initializer.remove(constants[name])
    graph.node.extend(
        helper.make_node(operator, inputs, [output], **attributes)
        for operator, inputs, output, attributes in (
            ("Transpose", quantise.output, "channels_last", {"perm": [0, 2, 3, 1]}),
            ("Reshape", ["channels_last", "shuffle.columns"], "fine_columns", {}),
            ("Transpose", ["fine_columns"], "columns_last", {"perm": [0, 1, 3, 2]}),
            ("Reshape", ["columns_last", "shuffle.rows"], "row_pairs", {}),
            ("Transpose", ["row_pairs"], "planes", {"perm": [0, 2, 1, 3]}),
            ("Shape", ["columns_last"], "column_count", {"start": 3}),
            ("Concat", ["shuffle.leading_sizes", "column_count"], "output_shape", {"axis": 0}),
            ("Reshape", ["planes", "output_shape"], "output", {}),
        )
    )
    graph.output[0].type.tensor_type.elem_type = onnx.TensorProto.UINT8
    for key, name in zip(Quantisation._fields, quantise.input[1:], strict=True):
        model.metadata_props.add(key=key, value=str(numpy_helper.to_array(constants[name]).item()))
