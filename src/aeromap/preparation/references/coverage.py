"""Estimate the area in which a vector layer is complete, from the positions of its features."""

import math

import cv2
import numpy as np
import shapely
from affine import Affine

from aeromap.core.arrays import BoolArray, Float32Array
from aeromap.core.window import Size
from aeromap.geo.rasterise import rasterise_geometry
from aeromap.geo.warp import warp_affine
from aeromap.imagery.scene import Scene
from aeromap.vectorize.features import GeometryArray

# A layer covers gaps of up to MAX_GAP_M between its features, and OUTER_MARGIN_M around them.
MAX_GAP_M, OUTER_MARGIN_M = 300, 10
MAX_ENCLOSED_AREA_M2 = 1e6
# This many separate clusters are farms or ponds, which are sparse, and not parts of a survey.
MIN_SPARSE_CLUSTER_COUNT = 5
MIN_CELL_SIZE_M, MAX_CELLS_PER_SIDE = 4, 2048


class CoverageGrid:
    """A coarse grid over `scene` and its surroundings. A coverage is a boolean array on it."""

    def __init__(self, scene: Scene) -> None:
        sides_m = np.multiply((scene.grid.width, scene.grid.height), scene.pixel_size_m)
        padding_m = 1.5 * MAX_GAP_M
        self._cell_size_m = max(MIN_CELL_SIZE_M, float(sides_m.max()) / MAX_CELLS_PER_SIDE)
        width, height = (math.ceil((side + 2 * padding_m) / self._cell_size_m) for side in sides_m)
        self.shape = height, width
        self._to_metres = Affine.translation(-padding_m, -padding_m) @ Affine.scale(
            self._cell_size_m
        )

    def rasterise(self, geometry: GeometryArray | list[shapely.Geometry]) -> BoolArray:
        """The cells that `geometry`, in ground coordinates, touches."""
        size, shapes = self.shape[::-1], np.asarray(geometry, object)
        return rasterise_geometry(shapes, 1, size, self._to_metres, all_touched=True) > 0

    def find_surroundings(self, geometry: GeometryArray, max_gap_m: float) -> BoolArray:
        """The morphological closing of `geometry`, with a margin."""
        occupied, radius_m = self.rasterise(geometry), max_gap_m / 2
        dilated = self._measure_distances_m(occupied) <= radius_m
        return np.asarray(self._measure_distances_m(~dilated) > radius_m - OUTER_MARGIN_M)

    def estimate_coverage(self, geometry: GeometryArray) -> BoolArray:
        """The surroundings of `geometry` without small holes, or its hull if it is sparse."""
        outside = ~self.find_surroundings(geometry, MAX_GAP_M)
        if cv2.connectedComponents((~outside).view(np.uint8))[0] > MIN_SPARSE_CLUSTER_COUNT:
            hull = shapely.convex_hull(shapely.geometrycollections(geometry))
            return self.rasterise([hull.buffer(OUTER_MARGIN_M)])
        _, components, stats, _ = cv2.connectedComponentsWithStats(outside.view(np.uint8))
        regions = np.asarray(components, np.intp)
        is_covered = stats[:, cv2.CC_STAT_AREA] * self._cell_size_m**2 < MAX_ENCLOSED_AREA_M2
        for border in (regions[0], regions[-1], regions[:, 0], regions[:, -1]):
            is_covered[border] = False
        is_covered[0] = True
        return np.asarray(is_covered.take(regions))

    def read_coverage(self, coverage: BoolArray, to_metres: Affine, size: Size) -> BoolArray:
        """Resample `coverage` onto an image of `size`, whose pixels `to_metres` locates."""
        to_cells = ~self._to_metres @ to_metres
        return warp_affine(coverage.view(np.uint8), to_cells, size, cv2.INTER_NEAREST) > 0

    def _measure_distances_m(self, target: BoolArray) -> Float32Array:
        distances = cv2.distanceTransform((~target).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
        return np.asarray(np.multiply(distances, self._cell_size_m), np.float32)
