"""Regularise the model's rounded building outlines to right-angled footprints.

Points and directions are complex numbers, x + iy.
"""

import numpy as np
import shapely

from aeromap.core.arrays import BoolArray, Float64Array, IndexArray
from aeromap.postprocess.parameters import Parameters
from aeromap.vectorize.features import ComplexArray, GeometryArray, Polygons
from aeromap.vectorize.polygons import get_parts, remove_small_polygons, repair_polygons
from aeromap.vectorize.walls import fit_rectilinear_rings, resample_rings

# An outline becomes a rectangle if its area is smaller, or if it fills more of its bounding box.
# An ellipse fills 0.79.
MIN_COMPLEX_AREA_M2, MAX_COMPLEX_FILL_RATIO = 110.0, 0.75
# The Hausdorff distance that regularisation may cause: the larger of the first, and the second
# times the square root of the area. Round or oblique buildings exceed it, and are only simplified.
MIN_TOLERANCE_M, RELATIVE_TOLERANCE = 5.0, 0.16
SIMPLIFY_TOLERANCE_M = 0.9
# A road within this distance contributes to a building's orientation, with this weight.
MAX_ROAD_DISTANCE_M, ROAD_WEIGHT = 45.0, 0.3
# Outlines whose bounding boxes are this close are neighbours, and tend to share their orientation.
NEIGHBOUR_DISTANCE_M, NEIGHBOUR_WEIGHT = 0.2, 1.0
# Two tiles may disagree on a division, which then ends on their border inside a building. That
# end is an axis-parallel edge shorter than the first, and a closing by the second removes it.
MAX_SLIT_END_M, SLIT_WIDTH_M = 0.2, 1.0


def regularise_footprints(
    outlines: Polygons, roads: GeometryArray, parameters: Parameters
) -> Polygons:
    """Give each outline right angles, in an orientation that also considers the lines `roads`."""
    outlines = remove_small_polygons(outlines, parameters.min_footprint_area_m2)
    # Resampling depends on a ring's start, which must not depend on the tiles.
    polygons = shapely.normalize(outlines.geometry)
    if len(polygons) == 0:
        return outlines
    rings, centroids = resample_rings(polygons), shapely.centroid(polygons)
    origins = _to_complex(shapely.get_coordinates(centroids))
    polygon_index = rings.polygon_index.take(rings.ring_index)
    polygon_starts = np.flatnonzero(np.diff(polygon_index, prepend=-1))

    # Four times the angle is equal, modulo 2 pi, for all four sides of a rectangle.
    chords = rings.compute_chords()
    directions = np.square(np.square(chords / (np.abs(chords) + 1e-9)))
    perimeters = shapely.length(polygons)
    orientations = np.add.reduceat(directions, polygon_starts) / np.bincount(polygon_index)
    priors = ROAD_WEIGHT * _find_road_directions(centroids, roads) ** 4
    if parameters.has_overlays:
        priors += NEIGHBOUR_WEIGHT * _average_over_neighbours(polygons, orientations, perimeters)
    rotations = np.exp(0.25j * np.angle(orientations + priors))
    points = (rings.points - origins.take(polygon_index)) * rotations.conj().take(polygon_index)

    area = shapely.area(polygons)
    width, height = (
        np.maximum.reduceat(axis, polygon_starts) - np.minimum.reduceat(axis, polygon_starts)
        for axis in (points.real, points.imag)
    )
    fill_ratio = area / (width * height)
    half_size = (width + 1j * height)[:, None] * np.sqrt(fill_ratio)[:, None] / 2
    corners = half_size.real * [-1, 1, 1, -1] + 1j * half_size.imag * [-1, -1, 1, 1]
    footprints = shapely.polygons(_to_xy(corners * rotations[:, None] + origins[:, None]))

    is_complex = (area > MIN_COMPLEX_AREA_M2) & (fill_ratio < MAX_COMPLEX_FILL_RATIO)
    is_complex |= np.bincount(rings.polygon_index) > 1
    fitted = fit_rectilinear_rings(rings._replace(points=points), is_complex)
    if len(fitted.points):
        index = fitted.polygon_index.take(fitted.ring_index)
        xy = _to_xy(fitted.points * rotations.take(index) + origins.take(index))
        linear_rings = shapely.linearrings(xy, indices=fitted.ring_index)
        shapely.polygons(linear_rings, indices=fitted.polygon_index, out=footprints)
    footprints[is_complex] = _select_within_tolerance(footprints[is_complex], polygons[is_complex])
    simple = Polygons(footprints, outlines.confidence)
    return Polygons.concatenate([simple[~is_complex], repair_polygons(simple[is_complex])])


def close_slits(outlines: Polygons) -> Polygons:
    """Close the divisions that end inside `outlines`, which were dissolved across tiles."""
    geometry = outlines.geometry.copy()
    xy, polygon_index = shapely.get_coordinates(geometry, return_index=True)
    x_steps, y_steps = np.abs(np.diff(xy, axis=0)).T
    is_end = ((x_steps == 0) != (y_steps == 0)) & (x_steps + y_steps < MAX_SLIT_END_M)
    index = np.unique(polygon_index[1:][is_end])
    dilated = shapely.buffer(geometry[index], SLIT_WIDTH_M / 2, quad_segs=1)
    geometry[index] = shapely.buffer(dilated, -SLIT_WIDTH_M / 2, join_style="mitre")
    parts, source_index = get_parts(geometry)
    return Polygons(parts, outlines.confidence[source_index])


def extend_to_clusters(outlines: GeometryArray, is_selected: BoolArray) -> BoolArray:
    """Also select every outline that a chain of neighbours connects to a selected one."""
    first, second = _find_neighbours(outlines)
    is_selected = is_selected.copy()
    while len(new_indices := second[is_selected[first] & ~is_selected[second]]):
        is_selected[new_indices] = True
    return is_selected


def _find_neighbours(outlines: GeometryArray) -> IndexArray:
    """Pairs of indices, (2, n), in both orders. Each outline is also its own neighbour."""
    padding = NEIGHBOUR_DISTANCE_M * np.array([-1, -1, 1, 1])
    bounds = shapely.bounds(outlines).reshape(-1, 4) + padding
    return np.asarray(shapely.STRtree(outlines).query(shapely.box(*bounds.T)), np.intp)


def _average_over_neighbours(
    outlines: GeometryArray, values: ComplexArray, weights: Float64Array
) -> ComplexArray:
    """The weighted mean of `values`, or 0 for an outline with no neighbour."""
    first, second = _find_neighbours(outlines)
    sums = np.zeros(len(outlines), complex)
    np.add.at(sums, first, (values * weights)[second])
    weight_sums = np.bincount(first, weights[second])
    has_neighbour = np.bincount(first) > 1
    return np.asarray(sums / weight_sums * has_neighbour)


def _to_complex(xy: Float64Array) -> ComplexArray:
    return xy[:, 0] + 1j * xy[:, 1]


def _to_xy(points: ComplexArray) -> Float64Array:
    return np.stack([points.real, points.imag], -1)


def _find_road_directions(points: GeometryArray, roads: GeometryArray) -> ComplexArray:
    """The unit direction of the road nearest to each point, or 0 beyond `MAX_ROAD_DISTANCE_M`."""
    directions = np.zeros(len(points), complex)
    xy, road_index = shapely.get_coordinates(roads, return_index=True)
    segments = np.stack([xy[:-1], xy[1:]], 1)[road_index[1:] == road_index[:-1]]
    if len(segments):
        point_index, segment_index = shapely.STRtree(shapely.linestrings(segments)).query_nearest(
            points, max_distance=MAX_ROAD_DISTANCE_M, all_matches=False
        )
        vectors = _to_complex(segments[segment_index, 1] - segments[segment_index, 0])
        directions[point_index] = np.exp(1j * np.angle(vectors))
    return directions


def _select_within_tolerance(footprints: GeometryArray, outlines: GeometryArray) -> GeometryArray:
    """Replace each footprint that is invalid or too far from its outline by that outline."""
    tolerance_m = np.maximum(MIN_TOLERANCE_M, RELATIVE_TOLERANCE * np.sqrt(shapely.area(outlines)))
    outlines = shapely.simplify(outlines, SIMPLIFY_TOLERANCE_M, preserve_topology=False)
    is_accepted = shapely.hausdorff_distance(footprints, outlines) < tolerance_m
    return np.where(is_accepted & shapely.is_valid(footprints), footprints, outlines)
