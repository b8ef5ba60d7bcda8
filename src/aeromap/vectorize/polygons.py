"""Repair, dissolve and filter polygons."""

from dataclasses import replace

import numpy as np
import shapely

from aeromap.core.arrays import IndexArray
from aeromap.vectorize.features import GeometryArray, Polygons


def dissolve_polygons(parts: Polygons) -> Polygons:
    """Merge the polygons that share an edge on the border of their tiles.

    The confidence is averaged by area.
    """
    if len(parts.geometry) == 0:
        return parts
    left, top, right, bottom = shapely.bounds(parts.geometry).reshape(-1, 4).T
    is_shared = np.isin(left, right) | np.isin(right, left)
    is_shared |= np.isin(top, bottom) | np.isin(bottom, top)
    separate, parts = parts[~is_shared], repair_polygons(parts[is_shared])
    unions = shapely.get_parts(shapely.disjoint_subset_union_all(parts.geometry))
    interior_points = shapely.point_on_surface(parts.geometry)
    union_index, part_index = shapely.STRtree(interior_points).query(unions, "intersects")
    areas = shapely.area(parts.geometry)[part_index]
    sums = np.bincount(union_index, areas * parts.confidence[part_index], len(unions))
    confidence = sums / np.maximum(np.bincount(union_index, areas, len(unions)), 1e-9)
    return Polygons.concatenate([separate, Polygons(unions, confidence)])


def repair_polygons(polygons: Polygons) -> Polygons:
    """Return valid, single-part polygons with positive areas."""
    parts, source_index = get_parts(make_valid(polygons.geometry))
    return replace(polygons[source_index], geometry=parts)[shapely.area(parts) > 0]


def get_parts(geometry: GeometryArray) -> tuple[GeometryArray, IndexArray]:
    """`shapely.get_parts` with the index, but it does not copy an array without collections."""
    type_ids = shapely.get_type_id(geometry)
    if ((type_ids >= 0) & (type_ids < shapely.GeometryType.MULTIPOINT)).all():
        return geometry, np.arange(len(geometry))
    parts, source_index = shapely.get_parts(geometry, return_index=True)
    return parts, source_index


def make_valid(geometry: GeometryArray) -> GeometryArray:
    """A copy in which only the invalid geometries have changed."""
    geometry, is_invalid = geometry.copy(), ~shapely.is_valid(geometry)
    geometry[is_invalid] = shapely.make_valid(
        geometry[is_invalid], method="structure", keep_collapsed=False
    )
    return geometry


def remove_small_polygons(polygons: Polygons, min_area_m2: float) -> Polygons:
    """Remove the polygons, and fill the holes, that are smaller than `min_area_m2`."""
    polygons = polygons[shapely.area(polygons.geometry) >= min_area_m2]
    geometry = polygons.geometry
    if (has_holes := shapely.get_num_interior_rings(geometry) > 0).any():
        rings, polygon_index = shapely.get_rings(geometry[has_holes], return_index=True)
        is_kept = shapely.area(shapely.polygons(rings)) >= min_area_m2
        geometry[has_holes] = shapely.polygons(rings[is_kept], indices=polygon_index[is_kept])
    return polygons
