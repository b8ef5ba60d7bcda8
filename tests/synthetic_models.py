"""Models and logits with known output, so that tests do not depend on trained weights."""

from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import onnx
import shapely
from affine import Affine
from onnx import TensorProto, helper, numpy_helper

from aeromap.core.classes import BUILDING, BUILDING_EDGE, CHANNELS, LABELS, LAND
from aeromap.core.quantisation import Quantisation
from aeromap.core.tile import Tile
from aeromap.core.tile_store import MemoryTileStore
from aeromap.geo.grid import Grid
from aeromap.imagery.scene import Scene
from aeromap.inference.segmentation import SegmentationPredictor
from aeromap.model_file.archive import MAIN_GRAPH, write_model_file
from aeromap.model_file.metadata import ModelMetadata
from aeromap.rendering.layers import LayerName, create_layer
from aeromap.rendering.theme import load_theme
from aeromap.vectorize.features import Features
from aeromap.vectorize.stitching import FeatureStore

LEVELS_PER_CHANNEL = 16


def make_metadata(labels=CHANNELS, resolution_m=0.7, resolution_range_m=None):
    return ModelMetadata(
        method="lookup",
        settings={},
        output="labels",
        labels=list(labels),
        resolution_m=resolution_m,
        resolution_range_m=resolution_range_m,
        context_px=16,
        alignment_px=16,
        output_stride=2,
        parameters=0,
    )


def write_lookup_model(path: Path, labels=CHANNELS, resolution_range_m=(0.5, 1.5)):
    """A model in which the red level of a pixel selects the channel that is positive."""
    table = np.full((256, len(CHANNELS)), -6, np.float32)
    table[:, LAND] = 0
    for level in range(LEVELS_PER_CHANNEL, LEVELS_PER_CHANNEL * len(CHANNELS)):
        table[level, level // LEVELS_PER_CHANNEL] = 6
    table[table[:, BUILDING_EDGE] > 0, BUILDING] = 6
    constants = {"table": table[:, : len(labels)].copy(), "red": np.array(0)}
    nodes = [
        helper.make_node("Cast", ["rgb"], ["levels"], to=TensorProto.INT64),
        helper.make_node("Gather", ["levels", "red"], ["index"], axis=3),
        helper.make_node("Gather", ["table", "index"], ["channels_last"]),
        helper.make_node("Transpose", ["channels_last"], ["logits"], perm=[0, 3, 1, 2]),
        helper.make_node(
            "AveragePool", ["logits"], ["output"], kernel_shape=[2, 2], strides=[2, 2]
        ),
    ]
    graph = helper.make_graph(
        nodes,
        "lookup",
        [helper.make_tensor_value_info("rgb", TensorProto.UINT8, [1, "height", "width", 3])],
        [helper.make_tensor_value_info("output", TensorProto.FLOAT, [1, len(labels), "h", "w"])],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    model = helper.make_model(
        graph, ir_version=10, opset_imports=[onnx.OperatorSetIdProto(version=17)]
    )
    metadata = make_metadata(labels, resolution_range_m=resolution_range_m)
    write_model_file(path, metadata, {MAIN_GRAPH: model.SerializeToString()})
    return path


def encode_channels(channels):
    """The image in which the lookup model finds the given channel at each pixel."""
    levels = channels * LEVELS_PER_CHANNEL + LEVELS_PER_CHANNEL // 2
    return np.dstack([levels, np.full_like(levels, 90), np.full_like(levels, 60)]).astype(np.uint8)


def make_logits(shapes, side_px=256, score_pixel_m=1.4):
    """Each channel's logit is the signed distance to its shape, in metres, up to 8."""
    x, y = np.meshgrid(*[(np.arange(side_px) + 0.5) * score_pixel_m] * 2)
    logits = np.full((len(CHANNELS), side_px, side_px), -8, np.float32)
    logits[LAND] = 0
    for channel, shape in shapes.items():
        is_near = shapely.contains_xy(shape.boundary.buffer(8.1), x, y)
        distance = np.full(x.shape, 8.0)
        distance[is_near] = shapely.distance(shape.boundary, shapely.points(x[is_near], y[is_near]))
        logits[channel] = np.where(shapely.contains_xy(shape, x, y), distance, -distance).clip(
            -8, 8
        )
    return logits


def make_smooth_noise(rng, node_count, side_px, deviation=3):
    """Gaussian noise on `node_count` nodes a side, interpolated to `side_px`."""
    noise = rng.normal(0, deviation, (node_count, node_count)).astype("float32")
    return cv2.resize(noise, (side_px, side_px), interpolation=cv2.INTER_CUBIC)


def make_prediction(logits, pixel_m=0.7):
    """A prediction for a scene with two pixels per logit. Nine planes give a model of `LABELS`."""
    metadata = make_metadata(CHANNELS[: len(logits)], pixel_m)
    grid = Grid(2 * logits.shape[2], 2 * logits.shape[1])
    scene = Scene(grid, (pixel_m, pixel_m), None, [], [])
    model = SimpleNamespace(metadata=metadata, detail="medium", quantisation=Quantisation())
    predictor = SegmentationPredictor(scene, model)
    return predictor.create_prediction(predictor.output_window, True, logits)


def predict_shapes(shapes, side_px=160):
    """The prediction of a model of `LABELS`, with 2.8 m per logit."""
    return make_prediction(make_logits(shapes, side_px, 2.8)[: len(LABELS)], 1.4)


def vectorize_prediction(prediction, tile_px=512):
    store = FeatureStore(prediction.predictor, MemoryTileStore(), tile_px)
    for tile in store.iterate_tiles(prediction.predictor.scene.grid.window):
        store.put(tile, prediction.extract_patch(tile))
    return Features.concatenate(list(store.iterate_batches()))


def render_layer(prediction, name=LayerName.MAP, theme="default", tile_px=4096):
    grid, layer = prediction.predictor.scene.grid, create_layer(name, load_theme(theme))
    pixels = np.empty((grid.height, grid.width, len(layer.nodata_pixel)), np.uint8)
    for window in grid.window.split(tile_px, tile_px):
        tile = Tile(0, 0, window.width, window.height, Affine.translation(window.left, window.top))
        pixels[window.to_slices(grid.window)] = layer.render(prediction.extract_patch(tile))
    return pixels


def render_classes(prediction, tile_px=4096):
    return render_layer(prediction, LayerName.CLASSES, tile_px=tile_px)[..., 0]


def assert_noded(lines):
    assert shapely.is_valid(lines).all() and shapely.is_simple(lines).all()
    assert shapely.STRtree(lines).query(lines, "crosses").size == 0


def get_node_degrees(lines):
    """The number of line ends at each node, in ascending order."""
    ends = [shapely.get_coordinates(line)[[0, -1]] for line in lines]
    return sorted(np.unique(np.concatenate(ends), axis=0, return_counts=True)[1].tolist())
