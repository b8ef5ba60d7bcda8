"""Remove the overlaps that regularisation creates between footprints, preserving right angles."""

import numpy as np
import shapely

from aeromap.core.arrays import BoolArray, Float64Array, IndexArray
from aeromap.vectorize import borders
from aeromap.vectorize.features import GeometryArray, Polygons
from aeromap.vectorize.walls import MIN_WALL_LENGTH_M

# Larger than the rounding error of GeoJSON coordinates.
CLEARANCE_M = 0.02
# A rectangular cut that would remove more of a footprint is replaced by the overlap itself.
MAX_CUT_FRACTION = 0.25
MIN_REMAINDER_M2 = 4.0
# Anything smaller is rounding error between walls that coincide.
MIN_OVERLAP_M2 = 1e-9
# Bounds how far regularisation moves the outline of a building of up to about 150 m a side.
MAX_DISPLACEMENT_M = 25.0


def separate_footprints(footprints: Polygons) -> Polygons:
    """Of two that overlap, the larger is clipped. The result does not depend on their order."""
    geometry = footprints.geometry
    area = shapely.area(geometry)
    left, top, *_ = shapely.bounds(geometry).reshape(-1, 4).T
    rank = np.argsort(np.lexsort([top, left, area.round(3)]))
    larger, smaller = shapely.STRtree(geometry).query(geometry)
    larger, smaller = (side[rank[larger] > rank[smaller]] for side in (larger, smaller))
    is_overlapping = shapely.intersects(geometry[larger], geometry[smaller])
    larger, smaller = larger[is_overlapping], smaller[is_overlapping]
    overlap = shapely.intersection(geometry[larger], geometry[smaller])
    has_area = shapely.area(overlap) > MIN_OVERLAP_M2
    larger, overlap = larger[has_area], overlap[has_area]
    if len(overlap) == 0:
        return footprints

    cutters, cut_area = _enclose_overlaps(overlap, geometry[larger])
    is_too_large = cut_area > MAX_CUT_FRACTION * area[larger]
    cutters[is_too_large] = shapely.buffer(overlap[is_too_large], CLEARANCE_M, join_style="mitre")
    return _subtract_cutters(footprints, larger, cutters)


def subtract_cloud(footprints: Polygons, cloud: GeometryArray) -> Polygons:
    cloud_index, target = shapely.STRtree(footprints.geometry).query(cloud, "intersects")
    return _subtract_cutters(footprints, target, cloud[cloud_index])


def find_near_border(
    footprints: Polygons, deferred: Polygons, rectangle: borders.Rectangle
) -> BoolArray:
    """The footprints that `deferred` outlines, or those beyond `rectangle`, could overlap."""
    inset = MAX_DISPLACEMENT_M * np.array([1, 1, -1, -1])
    left, top, right, bottom = (rectangle + inset).tolist()
    is_near = borders.find_border_features(footprints, (left, top, right, bottom))
    boxes = shapely.box(*(shapely.bounds(deferred.geometry).reshape(-1, 4) - inset).T)
    is_near[shapely.STRtree(footprints.geometry).query(boxes)[1]] = True
    return is_near


def _enclose_overlaps(
    overlaps: GeometryArray, footprints: GeometryArray
) -> tuple[GeometryArray, Float64Array]:
    """Rectangles that are parallel to the footprints' walls, and their areas before extension.

    Each is extended along its longer side, so that it leaves no sliver at the end of a wall.
    """
    corners, footprint_index = shapely.get_coordinates(footprints, return_index=True)
    first_corner = np.flatnonzero(np.diff(footprint_index, prepend=-1))
    direction = np.exp(1j * np.angle((corners[first_corner + 1] - corners[first_corner]) @ [1, 1j]))
    xy, overlap_index = shapely.get_coordinates(overlaps, return_index=True)
    rotated = xy @ [1, 1j] / direction[overlap_index]
    aligned = np.column_stack([rotated.real, rotated.imag])
    starts = np.flatnonzero(np.diff(overlap_index, prepend=-1))
    low, high = np.minimum.reduceat(aligned, starts), np.maximum.reduceat(aligned, starts)
    size = high - low
    extension = np.where(size > size[:, ::-1], MIN_WALL_LENGTH_M, CLEARANCE_M)
    x, y = np.stack([low - extension, high + extension], -1).transpose(1, 0, 2)
    points = (x[:, [0, 1, 1, 0]] + 1j * y[:, [0, 0, 1, 1]]) * direction[:, None]
    return shapely.polygons(np.stack([points.real, points.imag], -1)), size.prod(1)


def _subtract_cutters(
    footprints: Polygons, targets: IndexArray, cutters: GeometryArray
) -> Polygons:
    """Subtract `cutters[i]` from footprint `targets[i]`, and keep the largest part of each."""
    if len(targets) == 0:
        return footprints
    geometry, changed_index = footprints.geometry.copy(), np.unique(targets)
    while len(targets):
        unique_targets, first = np.unique(targets, return_index=True)
        geometry[unique_targets] = shapely.difference(geometry[unique_targets], cutters[first])
        targets, cutters = np.delete(targets, first), np.delete(cutters, first)
    parts, source_index = shapely.get_parts(geometry[changed_index], return_index=True)
    order = np.lexsort([-shapely.area(parts), source_index])
    source_index, largest = np.unique(source_index[order], return_index=True)
    geometry[changed_index[source_index]] = parts[order[largest]]
    return Polygons(geometry, footprints.confidence)[shapely.area(geometry) >= MIN_REMAINDER_M2]
