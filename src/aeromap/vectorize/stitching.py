"""Store vectorized tiles, and merge them block by block, so that memory use is bounded."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from aeromap.core.classes import BUILDING, CLOUD
from aeromap.core.tile import Tile
from aeromap.core.tile_store import TileKey, TileStore
from aeromap.core.window import Window
from aeromap.inference.base import Predictor
from aeromap.postprocess.logits import ClassLogits
from aeromap.utils.concurrency import create_thread_pool
from aeromap.vectorize import borders
from aeromap.vectorize.features import Features, GeometryArray, Polygons, Roads
from aeromap.vectorize.overlaps import find_near_border
from aeromap.vectorize.polygons import dissolve_polygons
from aeromap.vectorize.road_costs import CostTile
from aeromap.vectorize.serialisation import decode_geometry, encode_geometry
from aeromap.vectorize.topology import number_batches, number_graph
from aeromap.vectorize.vectorizer import (
    POLYGON_LABELS,
    VECTOR_TILE_PX,
    TileFeatures,
    Vectorizer,
    collect_cloud,
    create_features,
)

# The side of a block: about 38 million model pixels, whose features use less memory than the model.
BLOCK_TILES = 12
# Two blocks compute the same road if both contain all of it, from junction to junction.
CONTEXT_M = 400
# The levels of the keys in the `TileStore`.
STORE_LEVELS = CENTRELINE_LEVEL, CONFIDENCE_LEVEL, COST_LEVEL, POLYGON_LEVEL = range(4)


class FeatureStore:
    """The vectorized tiles of one scene, serialised in `store`."""

    def __init__(
        self, predictor: Predictor[ClassLogits], store: TileStore, tile_px: int = VECTOR_TILE_PX
    ) -> None:
        self.vectorizer = Vectorizer(predictor, tile_px)
        self.tile_size = self.vectorizer.tile_size
        self._store, self._scene = store, predictor.scene
        self._tile_range = self.vectorizer.extent.to_tile_indices(tile_px)

    def iterate_tiles(self, scene_window: Window) -> Iterator[Tile]:
        """Yield the tiles whose origin is in `scene_window`."""
        return self.vectorizer.iterate_tiles(scene_window)

    def put(self, tile: Tile, patch: ClassLogits) -> None:
        """Vectorize `patch` and store the result. It is thread-safe."""
        features = self.vectorizer.vectorize_tile(tile, patch)
        groups = features.complete, features.deferred
        layers = [group[label] for group in groups for label in POLYGON_LABELS]
        polygons, counts = Polygons.concatenate(layers), [len(layer.geometry) for layer in layers]
        index = tile.column, tile.row
        self._store.put((POLYGON_LEVEL, *index), encode_geometry(polygons.geometry))
        values = np.concatenate([counts, polygons.confidence], dtype="<f8")
        self._store.put((CONFIDENCE_LEVEL, *index), values.tobytes())
        self._store.put((COST_LEVEL, *index), features.road_costs.to_bytes())
        # Last, because it marks the tile as stored for concurrent readers.
        self._store.put((CENTRELINE_LEVEL, *index), encode_geometry(features.centrelines))

    def load_tiles(self, tile_range: Window, has_polygons: bool = True) -> list[TileFeatures]:
        """The stored tiles in the columns and rows `tile_range`, with or without their polygons."""
        tiles = []
        for column, row, *_ in tile_range.split(1, 1):
            if (data := self._store.get((CENTRELINE_LEVEL, column, row))) is not None:
                costs = CostTile.from_bytes(self._store.get((COST_LEVEL, column, row)) or b"")
                layers = iter(self._load_polygons(column, row) if has_polygons else ())
                complete = dict(zip(POLYGON_LABELS, layers, strict=False))
                deferred = dict(zip(POLYGON_LABELS, layers, strict=False))
                tiles.append(TileFeatures(decode_geometry(data), complete, deferred, costs))
        return tiles

    def _load_polygons(self, column: int, row: int) -> list[Polygons]:
        """The complete polygons of each label, and then the deferred ones."""
        geometry = decode_geometry(self._store.get((POLYGON_LEVEL, column, row)) or b"")
        values = np.frombuffer(self._store.get((CONFIDENCE_LEVEL, column, row)) or b"", "<f8")
        counts, confidence = np.split(values, [2 * len(POLYGON_LABELS)])
        offsets = itertools.pairwise([0, *counts.cumsum().astype(int).tolist()])
        return [Polygons(geometry[start:end], confidence[start:end]) for start, end in offsets]

    def get_input_keys(self, scene_window: Window) -> list[TileKey]:
        """The keys of the tiles within `CONTEXT_M`. Tiles without imagery are not stored."""
        return [
            (level, column, row)
            for column, row, *_ in self.get_context_range(scene_window).split(1, 1)
            for level in STORE_LEVELS
        ]

    def get_block_windows(self) -> list[Window]:
        """The blocks, in scene pixels."""
        corners = np.ceil(np.multiply(self._get_blocks(), self.tile_size * 2)).astype(int).tolist()
        windows = (Window(*bounds).intersect(self._scene.grid.window) for bounds in corners)
        return [window for window in windows if not window.is_empty]

    def iterate_batches(self) -> Iterator[Features]:
        """Yield every feature once: one batch per block, then those that span several blocks."""
        if len(blocks := self._get_blocks()) > 1:
            yield from number_batches(self._merge_blocks(blocks))
        else:
            features = self.vectorizer.merge_tiles(self.load_tiles(self._tile_range))
            yield replace(features, roads=number_graph(features.roads))

    def _merge_blocks(self, blocks: list[Window]) -> Iterator[Features]:
        vectorizer = self.vectorizer
        clipped_roads: list[Roads] = []
        deferred: dict[int, list[Polygons]] = {label: [] for label in POLYGON_LABELS}
        border_footprints: list[Polygons] = []
        cloud: list[GeometryArray] = []
        for block, network in zip(blocks, self._iterate_networks(blocks), strict=True):
            rectangle = self._get_rectangle(block)
            roads, crossing_roads = borders.clip_roads(network, rectangle)
            clipped_roads.append(crossing_roads)
            tiles, layers = self.load_tiles(block), {}
            for label in POLYGON_LABELS:
                joined = dissolve_polygons(Polygons.concatenate([t.deferred[label] for t in tiles]))
                is_on_border = borders.find_border_features(joined, rectangle)
                is_deferred = vectorizer.select_deferred(label, joined, is_on_border)
                deferred[label].append(joined[is_deferred])
                inner = vectorizer.postprocess_polygons(
                    label, joined[~is_deferred], network.geometry
                )
                layers[label] = Polygons.concatenate([*(t.complete[label] for t in tiles), inner])
            # A footprint near the border may overlap one that is regularised later.
            footprints = vectorizer.remove_overlaps(layers[BUILDING], collect_cloud(tiles))
            is_near = find_near_border(footprints, deferred[BUILDING][-1], rectangle)
            border_footprints.append(footprints[is_near])
            cloud.append(layers[CLOUD].geometry)
            layers[BUILDING] = footprints[~is_near]
            yield create_features(roads, layers)
        roads = borders.join_clipped_roads(clipped_roads, list(map(self._get_rectangle, blocks)))
        layers = {
            label: vectorizer.postprocess_polygons(
                label, dissolve_polygons(Polygons.concatenate(parts)), roads.geometry
            )
            for label, parts in deferred.items()
        }
        layers[BUILDING] = vectorizer.remove_overlaps(
            Polygons.concatenate([*border_footprints, layers[BUILDING]]),
            np.concatenate([*cloud, layers[CLOUD].geometry]),
        )
        yield create_features(roads, layers)

    def _iterate_networks(self, blocks: list[Window]) -> Iterator[Roads]:
        """Yield the roads of each block and its context, while a thread merges the next ones."""
        context_tiles = math.ceil(CONTEXT_M / (min(self.tile_size) * self._scene.mean_pixel_size_m))

        def merge_roads(block: Window) -> Roads:
            context_range = block.expand(context_tiles).intersect(self._tile_range)
            return self.vectorizer.merge_roads(self.load_tiles(context_range, has_polygons=False))

        with create_thread_pool(1) as pool:
            yield from pool.map(merge_roads, blocks, buffersize=1)

    def _get_blocks(self) -> list[Window]:
        """The tile ranges of the blocks, which have nearly equal sizes."""
        columns, rows = (
            np.linspace(0, count, math.ceil(count / BLOCK_TILES) + 1).round().astype(int).tolist()
            for count in self._tile_range[2:]
        )
        pairs = itertools.product(itertools.pairwise(rows), itertools.pairwise(columns))
        return [Window(left, top, right, bottom) for (top, bottom), (left, right) in pairs]

    def _get_rectangle(self, block: Window) -> borders.Rectangle:
        """The borders with the adjacent blocks. A side on the scene's edge is unbounded."""
        pixels = np.array(block) * self.vectorizer.tile_px
        sides_m = [float(self.vectorizer.to_metres(i % 2, pixels[i : i + 1])[0]) for i in range(4)]
        unbounded_m = np.array([-1, -1, 1, 1]) * 1e9
        is_on_edge = np.equal(block, self._tile_range)
        left, top, right, bottom = np.where(is_on_edge, unbounded_m, sides_m).tolist()
        return left, top, right, bottom

    def get_context_range(self, scene_window: Window, context_m: float | None = None) -> Window:
        """The columns and rows of the tiles within `context_m` of `scene_window`.

        With the default, `CONTEXT_M`, adjacent windows agree on the roads that they share.
        """
        context_m = CONTEXT_M if context_m is None else context_m
        context_px = round(context_m / self._scene.mean_pixel_size_m)
        return self.vectorizer.get_tile_range(scene_window.expand(context_px))
