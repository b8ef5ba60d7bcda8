"""One model's map of one scene, computed on demand by `TileRenderer` and cached in memory."""

import functools
import math
from contextlib import nullcontext

import numpy as np
import shapely
from affine import Affine

from aeromap.core.arrays import UInt8Array
from aeromap.core.tile import Tile, create_tile
from aeromap.core.tile_store import MemoryTileStore
from aeromap.core.window import Window
from aeromap.geo.warp import warp_affine
from aeromap.imagery.scene import Scene
from aeromap.inference.base import Model, read_tile_mask
from aeromap.inference.capabilities import Capability
from aeromap.pipeline.windows import WINDOW_PX
from aeromap.reference.data import Reference
from aeromap.rendering.layers import LayerName
from aeromap.rendering.theme import Theme
from aeromap.rendering.tile_renderer import (
    TileRenderer,
    VectorTileFunction,
    create_vector_tile_function,
    get_bounding_window,
)
from aeromap.server.blocks import BlockSource
from aeromap.server.caches import Block, SharedCaches
from aeromap.server.naming import SceneNames
from aeromap.utils.concurrency import map_in_threads
from aeromap.vectorize.features import Features
from aeromap.vectorize.roads import MIN_MAJOR_ROAD_LENGTH_M

OVERLAY_COLOUR, OVERLAY_RANGE_PERCENT = (216, 0, 140), (45, 85)
# The overlay's alpha for each confidence.
OVERLAY_ALPHA = np.interp(np.arange(256), OVERLAY_RANGE_PERCENT, (200, 0))
# A road's class depends on its whole length, and on the roads within this distance.
NEIGHBOUR_DISTANCE_M = MIN_MAJOR_ROAD_LENGTH_M + 40
# A road that ends this near the edge of the merged blocks may continue beyond it.
ROAD_END_MARGIN_M = 80
OVERVIEW_CONTEXT_M = 200
# A request for any tile of a scene of this area may wait for the model to map all of it.
SMALL_SCENE_KM2 = 16.0
ALIGNMENT_RADIUS_M = 1_200
CLIPPING_TOLERANCE_M = 10


class LiveMap:
    def __init__(
        self, scene: Scene, model: Model, reference: Reference | None, caches: SharedCaches
    ) -> None:
        self._predictor, self._caches = model.create_predictor(scene), caches
        self._has_classes, self._reference = Capability.CLASSES in model.capabilities, reference
        self._renderer, self._blocks = self._create_renderer(), BlockSource(self._predictor, caches)
        # Unlike `self`, this key does not keep an evicted upload in memory.
        self._cache_key = object()

    def render_from_features(
        self, tile: Tile, theme: Theme | None, shared_window: Window
    ) -> UInt8Array | None:
        """Render `tile` from the features that a job computes for it.

        The tiles that have the same `shared_window` around them share one merge of the blocks.
        """
        return self._render_range(tile, theme, self._select_range(tile.scene_window, shared_window))

    def render_overview_tiles(
        self, tiles: list[Tile], theme: Theme | None
    ) -> list[UInt8Array | None]:
        """Render adjacent tiles from one merge. Some roads may differ from those of a job."""
        store = self._renderer.feature_store
        tile_range = store.get_context_range(get_bounding_window(tiles), OVERVIEW_CONTEXT_M)
        render_tile = functools.partial(self._render_range, theme=theme, tile_range=tile_range)
        return map_in_threads(render_tile, tiles, self._predictor.model.thread_count)

    def render_from_prediction(self, tile: Tile, theme: Theme | None) -> UInt8Array:
        """Render `tile` directly from the model's output, in passes of at most WINDOW_PX."""
        renderer, extent = self._create_renderer(theme), Window(0, 0, *tile.size)
        pixels = np.tile(renderer.get_layer(LayerName.MAP).nodata_pixel, (*tile.size[::-1], 1))
        reduction = abs((self._predictor.imagery.from_scene @ tile.to_scene).determinant) ** 0.5
        # A power of two keeps the cloud hatching continuous between parts.
        part_px = 2 ** max(0, math.floor(math.log2(WINDOW_PX / reduction)))
        scene_window = self._predictor.scene.grid.window
        for window in extent.split(part_px, part_px):
            column, row = window.left // part_px, window.top // part_px
            part = create_tile(column, row, extent, tile.to_scene, part_px)
            if part.scene_window.intersect(scene_window).is_empty:
                continue
            # An RGB model works in small cached tiles, so its passes may overlap.
            with self._caches.inference_lock if self._has_classes else nullcontext():
                prediction = renderer.predict_tiles([part])
            if prediction and (patch := prediction.extract_patch(part)):
                pixels[window.to_slices(extent)] = renderer.render_patch(patch, LayerName.MAP)
        return pixels

    def render_confidence_overlay(self, tile: Tile) -> UInt8Array:
        """Return RGBA that is transparent where the model is confident."""
        predictor, blocks = self._predictor, self._get_tile_blocks(tile)
        window = predictor.get_patch_window(tile.scene_window)
        percent = np.full((window.height, window.width), 100, np.uint8)
        for block in blocks:
            overlap = block.output_window.intersect(window)
            if block.confidence is not None and not overlap.is_empty:
                values = block.confidence[overlap.to_slices(block.output_window)]
                percent[overlap.to_slices(window)] = values
        from_scene = Affine.translation(-window.left, -window.top) @ predictor.from_scene
        percent = warp_affine(percent, from_scene @ tile.to_scene, tile.size)
        rgba = np.empty((*percent.shape, 4), np.uint8)
        rgba[..., :3], rgba[..., 3] = OVERLAY_COLOUR, OVERLAY_ALPHA[percent]
        all_valid = all(block.all_valid for block in blocks)
        if (mask := read_tile_mask(predictor.scene, tile, all_valid)) is not None:
            rgba[..., 3] &= mask
        return rgba

    def get_features(self, scene_window: Window) -> tuple[Features, shapely.Polygon]:
        """Return at least the features that intersect `scene_window`, and a rectangle in metres.

        A feature that the rectangle does not contain may be clipped.
        """
        tile_range = self._select_range(scene_window, scene_window)
        store, scene = self._renderer.feature_store, self._predictor.scene
        edges_m = np.multiply(tile_range, store.tile_size * 2) * (scene.pixel_size_m * 2)
        is_scene_edge = np.equal(tile_range, store.get_context_range(scene.grid.window, 0))
        inward_m = np.array([1, 1, -1, -1]) * CLIPPING_TOLERANCE_M
        rectangle = shapely.box(*edges_m + np.where(is_scene_edge, -inward_m, inward_m))
        return self._load_features(tile_range), rectangle

    def _create_renderer(
        self, theme: Theme | None = None, tile_store: MemoryTileStore | None = None
    ) -> TileRenderer:
        return TileRenderer(self._predictor, theme, tile_store or MemoryTileStore())

    def _render_range(
        self, tile: Tile, theme: Theme | None, tile_range: Window
    ) -> UInt8Array | None:
        assert theme

        def create_function() -> VectorTileFunction:
            labeller = self._names.get_labeller(theme) if self._names else None
            features = self._load_features(tile_range)
            return create_vector_tile_function(features, theme, self._predictor.scene, labeller)

        key = self._cache_key, tile_range, theme
        render_tile = self._caches.vector_renderers.get(key, create_function)
        return render_tile(tile, all(block.all_valid for block in self._get_tile_blocks(tile)))

    def _select_range(self, scene_window: Window, shared_window: Window) -> Window:
        """Return the blocks to merge, so that the roads in `scene_window` equal those of a job.

        In a large scene, the range starts around `shared_window`, and grows until it contains each
        road near `scene_window` from junction to junction, but not beyond the range of a job.
        """
        store, scene = self._renderer.feature_store, self._predictor.scene
        job_range = self._get_job_range(scene_window)
        if scene.area_km2 <= SMALL_SCENE_KM2:
            return job_range
        to_metres = Affine.scale(*scene.pixel_size_m)
        nearby = scene_window.expand(round(NEIGHBOUR_DISTANCE_M / scene.mean_pixel_size_m))
        box = shapely.box(*nearby.transform(to_metres))
        tile_range = store.get_context_range(scene_window.union(shared_window))
        while len(roads := self._merge_blocks(tile_range).roads.geometry):
            bounds_m = shapely.total_bounds([box, *roads[shapely.intersects(roads, box)]])
            extent = Window(*bounds_m.astype(int).tolist()).transform(~to_metres)
            needed = store.get_context_range(extent, ROAD_END_MARGIN_M).intersect(job_range)
            if tile_range.union(needed) == tile_range:
                break
            tile_range = tile_range.union(needed)
        return tile_range

    def _get_job_range(self, scene_window: Window) -> Window:
        """The blocks that a job merges to render `scene_window`."""
        store = self._renderer.feature_store
        left, top, right, bottom = scene_window.intersect(self._predictor.scene.grid.window)
        x, y = (left + right) // 2, (top + bottom) // 2
        windows = (w for w in self._job_windows if w.left <= x < w.right and w.top <= y < w.bottom)
        return store.get_context_range(functools.reduce(Window.union, windows, scene_window))

    @functools.cached_property
    def _job_windows(self) -> list[Window]:
        return self._renderer.feature_store.get_block_windows()

    def _load_features(self, tile_range: Window) -> Features:
        """Return the merged features, named after the reference if there is one."""
        features = self._merge_blocks(tile_range)
        if (names := self._names) is None:
            return features
        key = self._cache_key, tile_range, "named"
        return self._caches.features.get(key, lambda: names.name_features(features))

    @functools.cached_property
    def _names(self) -> SceneNames | None:
        if self._reference is None:
            return None
        store, scene = self._renderer.feature_store, self._predictor.scene
        x, y = scene.grid.width // 2, scene.grid.height // 2
        tile_range = store.get_context_range(Window(x, y, x + 1, y + 1), ALIGNMENT_RADIUS_M)
        is_complete = tile_range == store.get_context_range(scene.grid.window, 0)
        return SceneNames(self._reference, scene, self._merge_blocks(tile_range), is_complete)

    def _merge_blocks(self, tile_range: Window) -> Features:
        def merge() -> Features:
            # A separate store is unaffected by concurrent evictions from the block cache.
            blocks = self._blocks.get_blocks(tile_range)
            store = MemoryTileStore(block.tile_store for block in blocks)
            return self._create_renderer(tile_store=store).load_features(tile_range)

        return self._caches.features.get((self._cache_key, tile_range), merge)

    def _get_tile_blocks(self, tile: Tile) -> list[Block]:
        return self._blocks.get_blocks(
            self._renderer.feature_store.get_context_range(tile.scene_window, context_m=0)
        )
