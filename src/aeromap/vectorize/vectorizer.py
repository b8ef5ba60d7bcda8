"""Vectorize a scene tile by tile, and merge the features that span several tiles."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import shapely
from affine import Affine

from aeromap.core.arrays import BoolArray, Float64Array, IndexArray
from aeromap.core.classes import BUILDING, CLOUD, FARMLAND, GREEN, ROAD, WATER, WOODLAND
from aeromap.core.tile import Tile, create_tile, get_tile_range, iterate_tiles
from aeromap.core.window import Window
from aeromap.inference.base import Predictor
from aeromap.postprocess import scores
from aeromap.postprocess.logits import ClassLogits
from aeromap.postprocess.parameters import select_parameters
from aeromap.utils.concurrency import create_thread_pool
from aeromap.vectorize import centrelines, margins
from aeromap.vectorize.buildings import close_slits, extend_to_clusters, regularise_footprints
from aeromap.vectorize.contours import contour_polygons
from aeromap.vectorize.features import Features, GeometryArray, Polygons, Roads
from aeromap.vectorize.overlaps import separate_footprints, subtract_cloud
from aeromap.vectorize.polygons import (
    dissolve_polygons,
    remove_small_polygons,
    repair_polygons,
)
from aeromap.vectorize.road_costs import MIN_CELL_M, CostRaster, CostTile, create_cost_tile
from aeromap.vectorize.roads import build_road_network

VECTOR_TILE_PX = 512
# Adjacent tiles compute the same skeleton for roads of up to twice this width.
TILE_MARGIN_M = 33.6
MIN_AREAS_M2 = {WATER: 100.0, GREEN: 200.0, WOODLAND: 100.0, FARMLAND: 100.0, CLOUD: 1.0}
AREA_TOLERANCE_M, ROAD_TOLERANCE_M = 0.25, 3.0
# The skeleton is computed on the grid of the logits if that is finer, and else on the tile's.
MAX_SKELETON_PIXEL_M = 2.1
# In the order of the fields of `Features`.
POLYGON_LABELS = BUILDING, WATER, GREEN, WOODLAND, FARMLAND, CLOUD


@dataclass(frozen=True)
class TileFeatures:
    """Polygons are by label. `deferred` has the raw ones that may continue in an adjacent tile."""

    centrelines: GeometryArray
    complete: dict[int, Polygons]
    deferred: dict[int, Polygons]
    road_costs: CostTile


class Vectorizer:
    """Works on the grid `extent`, which has twice the resolution of the predictor's output.

    `tile_px` is in pixels of that grid, and `tile_size` in scene pixels.
    """

    def __init__(self, predictor: Predictor[ClassLogits], tile_px: int = VECTOR_TILE_PX) -> None:
        scene = predictor.scene
        self._parameters = select_parameters(predictor.model.metadata, predictor.pixel_m)
        self._margin_px = 2 * round(TILE_MARGIN_M / self._parameters.pixel_m)
        self.extent, self.tile_px = predictor.output_window.scale(2, 2), tile_px
        self.to_scene = ~(Affine.scale(2) @ predictor.from_scene)
        self.tile_size = self.to_scene.a * tile_px, self.to_scene.e * tile_px
        self._pixel_m = (
            self.to_scene.a * scene.pixel_size_m[0],
            self.to_scene.e * scene.pixel_size_m[1],
        )
        self._cell_px = 4 if predictor.pixel_m < MIN_CELL_M else 2
        self._skeleton_px = 2 if self._parameters.pixel_m < MAX_SKELETON_PIXEL_M else 1
        self._size_m = (
            scene.grid.width * scene.pixel_size_m[0],
            scene.grid.height * scene.pixel_size_m[1],
        )

    def iterate_tiles(self, scene_window: Window) -> Iterator[Tile]:
        """Yield the tiles whose origin is in `scene_window`."""
        return iterate_tiles(
            scene_window, self.extent, self.to_scene, self.tile_px, self._margin_px
        )

    def create_tile(self, column: int, row: int) -> Tile:
        return create_tile(column, row, self.extent, self.to_scene, self.tile_px, self._margin_px)

    def get_tile_range(self, scene_window: Window) -> Window:
        """The columns and rows of the tiles that intersect `scene_window`."""
        return get_tile_range(scene_window, self.extent, self.to_scene, self.tile_px)

    def vectorize_tile(self, tile: Tile, patch: ClassLogits) -> TileFeatures:
        """`tile` must come from `iterate_tiles` or `create_tile`."""
        core = Window(tile.column, tile.row, tile.column + 1, tile.row + 1)
        core = core.scale(self.tile_px, self.tile_px).intersect(self.extent)
        window = self._add_margin(core)
        local_core = Window(*np.subtract(core, window[:2] * 2).tolist())
        patch = margins.crop_patch(patch)
        surface = scores.compute_surface_scores(patch)
        is_valid = None if patch.mask is None else margins.dilate_mask(patch.mask)
        probabilities = patch.compute_probabilities()

        road_margin = scores.compute_margin(surface, ROAD)
        xy, attributes, chain_index = centrelines.trace_centrelines(
            patch, road_margin, probabilities[ROAD], is_valid, local_core, self._skeleton_px
        )
        x, y = (self.to_metres(axis, xy[:, axis] + window[axis]) for axis in range(2))
        lines = shapely.linestrings(x, y, attributes.to_z(), indices=chain_index)
        lines = np.asarray(lines, object)
        roads = shapely.simplify(lines, ROAD_TOLERANCE_M, preserve_topology=False)

        complete = dict.fromkeys(POLYGON_LABELS, Polygons())
        deferred = complete.copy()
        building_margin = scores.compute_margin(surface, BUILDING)
        for label, (columns, rows), margin, probability in margins.iterate_node_margins(
            patch, building_margin, probabilities, is_valid, local_core
        ):
            x, y = self.to_metres(0, columns + window.left), self.to_metres(1, rows + window.top)
            polygons = contour_polygons(margin, probability, x, y)
            bounds = shapely.bounds(polygons.geometry).reshape(-1, 4)
            is_on_border = (np.abs(bounds - [x[0], y[0], x[-1], y[-1]]) < 1e-6).any(1)
            is_deferred = self.select_deferred(label, polygons, is_on_border)
            complete[label] = self._finish_polygons(label, polygons[~is_deferred], roads)
            deferred[label] = polygons[is_deferred]
        costs = create_cost_tile(patch, probabilities[ROAD], core, window, self._cell_px)
        return TileFeatures(lines, complete, deferred, costs)

    def merge_tiles(self, tiles: list[TileFeatures]) -> Features:
        """Join the features of `tiles` across their borders, and post-process them."""
        with create_thread_pool(1) as pool:
            future_roads = pool.submit(self.merge_roads, tiles)
            layers = {}
            for label in reversed(POLYGON_LABELS):  # Buildings are last: they wait for the roads.
                joined = dissolve_polygons(Polygons.concatenate([t.deferred[label] for t in tiles]))
                roads = future_roads.result().geometry if label == BUILDING else np.empty(0, object)
                joined = self.postprocess_polygons(label, joined, roads)
                layers[label] = Polygons.concatenate([*(t.complete[label] for t in tiles), joined])
            layers[BUILDING] = self.remove_overlaps(layers[BUILDING], layers[CLOUD].geometry)
            return create_features(future_roads.result(), layers)

    def merge_roads(self, tiles: list[TileFeatures]) -> Roads:
        if not tiles:
            return Roads()
        cell_size_m = self._cell_px * self._pixel_m[0], self._cell_px * self._pixel_m[1]
        costs = CostRaster([tile.road_costs for tile in tiles], cell_size_m, self._size_m)
        lines = np.concatenate([tile.centrelines for tile in tiles])
        return build_road_network(lines, self._skeleton_px * self._parameters.pixel_m / 2, costs)

    def select_deferred(self, label: int, polygons: Polygons, is_on_border: BoolArray) -> BoolArray:
        """The polygons to post-process later. Adjacent buildings are regularised together."""
        if label == BUILDING and self._parameters.has_overlays:
            return extend_to_clusters(polygons.geometry, is_on_border)
        return is_on_border

    def postprocess_polygons(
        self, label: int, polygons: Polygons, roads: GeometryArray
    ) -> Polygons:
        """Finish polygons that were dissolved across tiles. Buildings align with `roads`."""
        if label == BUILDING and self._parameters.has_overlays:
            polygons = close_slits(polygons)
        return self._finish_polygons(label, polygons, roads)

    def remove_overlaps(self, footprints: Polygons, cloud: GeometryArray) -> Polygons:
        """Make regularised `footprints` disjoint from each other and from `cloud`."""
        if not self._parameters.has_overlays:
            return footprints
        return subtract_cloud(separate_footprints(footprints), cloud)

    def to_metres(self, axis: int, indices: IndexArray) -> Float64Array:
        """The centres of columns (`axis` 0) or rows (1). The outermost map to the scene's edges."""
        size_m = self._size_m[axis]
        metres = np.where(indices == 0, 0, (indices + 0.5) * self._pixel_m[axis])
        is_last = indices == self.extent[2 + axis] - 1
        return np.asarray(np.where(is_last, size_m, metres.clip(max=size_m)))

    def _add_margin(self, core: Window) -> Window:
        return core.expand(self._margin_px).intersect(self.extent)

    def _finish_polygons(self, label: int, polygons: Polygons, roads: GeometryArray) -> Polygons:
        """Regularise buildings. Filter and simplify other labels."""
        if len(polygons.geometry) == 0:
            return polygons
        if label == BUILDING:
            return regularise_footprints(polygons, roads, self._parameters)
        polygons = remove_small_polygons(polygons, MIN_AREAS_M2[label])
        geometry = shapely.simplify(polygons.geometry, AREA_TOLERANCE_M, preserve_topology=False)
        return repair_polygons(Polygons(geometry, polygons.confidence))


def create_features(roads: Roads, layers: dict[int, Polygons]) -> Features:
    """`layers` has the polygons of each of `POLYGON_LABELS`."""
    buildings, water, green, woodland, farmland, cloud = (layers[i] for i in POLYGON_LABELS)
    return Features(roads, buildings, water, green, woodland, farmland, cloud)


def collect_cloud(tiles: list[TileFeatures]) -> GeometryArray:
    """The cloud polygons of `tiles`, not dissolved."""
    parts = [layers[CLOUD] for tile in tiles for layers in (tile.complete, tile.deferred)]
    return repair_polygons(Polygons.concatenate(parts)).geometry
