"""Partition a scene into windows, each of which is one pass of the model."""

import itertools
import math

from aeromap.core.window import Window
from aeromap.inference.base import Predictor
from aeromap.model_file.metadata import ModelMetadata
from aeromap.writers.base import RENDERED_TILE_PX

# A model's context adds 30% to the work of the first size of window, and 20% to that of the second.
WINDOW_PX, LARGE_WINDOW_PX = 2048, 3072
# A network's memory grows with its cost per pixel. Above this, a large window needs over 1 GB.
MAX_MULTIPLY_ADDS_PER_PX = 25_000
MIN_WINDOW_PX, MAX_WINDOW_PX = 64, 8192
# A remainder below this fraction of a window enlarges the other windows instead of adding one.
MAX_REMAINDER_FRACTION = 0.05


def select_window_px(metadata: ModelMetadata) -> int:
    """The default side of a window. A model that predicts RGB gains nothing from a large one."""
    cost_per_px = (metadata.multiply_adds_per_km2 or math.inf) * (metadata.resolution_m / 1000) ** 2
    is_large = metadata.output == "labels" and cost_per_px <= MAX_MULTIPLY_ADDS_PER_PX
    return LARGE_WINDOW_PX if is_large else WINDOW_PX


def plan_windows(
    predictor: Predictor, window_px: int, tile_size: tuple[float, float] | None = None
) -> list[Window]:
    """Return near-equal windows of scene pixels, of at most about `window_px` model pixels a side.

    Their borders are multiples of `tile_size`, in scene pixels, so that no tile needs two passes.
    The default is the size of a writer's tiles. The order is row-major, and the first window is the
    largest: ONNX Runtime reuses its allocations, but cannot enlarge them.
    """
    grid, to_model = predictor.scene.grid, predictor.imagery.from_scene
    tile_width, tile_height = tile_size or (RENDERED_TILE_PX, RENDERED_TILE_PX)
    column_edges = _split_axis(grid.width, window_px / to_model.a, tile_width)
    row_edges = _split_axis(grid.height, window_px / to_model.e, tile_height)
    return [
        Window(left, top, right, bottom)
        for top, bottom in itertools.pairwise(row_edges)
        for left, right in itertools.pairwise(column_edges)
    ]


def _split_axis(length_px: int, max_window_px: float, tile_px: float) -> list[int]:
    tile_count, tiles_per_window = length_px / tile_px, max(1, round(max_window_px / tile_px))
    window_count = math.ceil(tile_count / tiles_per_window - MAX_REMAINDER_FRACTION) or 1
    starts = {
        math.floor(math.ceil(round(tile_count) * index / window_count) * tile_px)
        for index in range(window_count)
    }
    return [*sorted(start for start in starts if start < length_px), length_px]
