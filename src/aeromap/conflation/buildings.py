"""Find the buildings that only the imagery has, and those that only the reference has."""

from dataclasses import replace

import numpy as np
import shapely

from aeromap.core.arrays import BoolArray, Float64Array
from aeromap.reference.data import Reference
from aeromap.reference.matching import match_polygons
from aeromap.vectorize.features import GeometryArray, Polygons
from aeromap.vectorize.polygons import make_valid, repair_polygons

# The clearance of a proposal from a reference footprint, and from a road's or track's centre line.
FOOTPRINT_CLEARANCE_M, LINE_CLEARANCE_M = 0.75, 2.0
# A detection that loses less than this fraction to the reference is trimmed, and otherwise divided.
MAX_TRIMMED_FRACTION = 0.2
# Of a divided detection, narrower or smaller parts are errors in the outline of a mapped building.
MIN_PART_WIDTH_M, MIN_PART_AREA_M2 = 5.0, 50.0
MIN_TRIMMED_WIDTH_M, MIN_TRIMMED_AREA_M2 = 2.0, 10.0
SIMPLIFICATION_M, MITRE_LIMIT = 0.3, 2
# A footprint is unconfirmed if detections within the tolerance cover less than this fraction of it.
MAX_UNCONFIRMED_COVER, POSITION_TOLERANCE_M = 0.1, 2.0
# The model does not resolve a smaller building, so its absence is no evidence.
MIN_UNCONFIRMED_AREA_M2 = 25.0


def propose_buildings(detected: Polygons, reference: Reference) -> Polygons:
    """The parts of `detected` that are clear of the reference's buildings, roads and railways.

    One detection may comprise a mapped building and its unmapped neighbour, which is then proposed.
    """
    lines = np.concatenate([reference.roads.geometry, reference.railways.geometry])
    # A detection in a courtyard is an error in the outline of the building around it.
    footprints = shapely.polygons(shapely.get_exterior_ring(reference.buildings.geometry))
    obstacles = np.concatenate(
        [
            _buffer_mitred(make_valid(footprints), FOOTPRINT_CLEARANCE_M),
            shapely.buffer(lines, LINE_CLEARANCE_M, quad_segs=2),
        ]
    )
    remainder = detected.geometry.copy()
    index, obstacle_index = shapely.STRtree(obstacles).query(remainder, "intersects")
    is_cut = np.bincount(index, minlength=len(remainder)) > 0
    # Each pass subtracts one obstacle from every detection that has another.
    while len(index):
        rows, first = np.unique(index, return_index=True)
        remainder[rows] = shapely.difference(remainder[rows], obstacles.take(obstacle_index[first]))
        index, obstacle_index = np.delete(index, first), np.delete(obstacle_index, first)
    min_area_m2 = (1 - MAX_TRIMMED_FRACTION) * shapely.area(detected.geometry)
    is_divided = shapely.area(remainder) < min_area_m2
    remainders = replace(detected, geometry=remainder)
    parts = [
        detected[~is_cut],
        _remove_slivers(remainders[is_cut & ~is_divided], MIN_TRIMMED_WIDTH_M, MIN_TRIMMED_AREA_M2),
        _remove_slivers(remainders[is_divided], MIN_PART_WIDTH_M, MIN_PART_AREA_M2),
    ]
    return Polygons.concatenate(parts)


def select_unconfirmed(footprints: GeometryArray, detected: GeometryArray) -> BoolArray:
    """Whether each of the valid `footprints` is large enough to detect, but was not detected."""
    areas_m2 = shapely.area(footprints)
    is_unconfirmed = np.asarray(areas_m2 >= MIN_UNCONFIRMED_AREA_M2)
    # Most footprints share a large enough disc with a detection, which is much quicker to test.
    tree, centres = shapely.STRtree(detected), shapely.centroid(footprints)
    rows, matches = tree.query(centres, "within")
    is_inside = shapely.contains(footprints[rows], centres[rows])
    radii_m = np.minimum(
        shapely.distance(centres[rows], shapely.boundary(footprints[rows])) * is_inside,
        shapely.distance(centres[rows], shapely.boundary(detected[matches])),
    )
    is_covered = np.pi * radii_m**2 >= MAX_UNCONFIRMED_COVER * areas_m2[rows]
    is_unconfirmed[rows[is_covered]] = False

    remaining = footprints[is_unconfirmed]
    _, nearby = tree.query(remaining, "dwithin", (MITRE_LIMIT + 1) * POSITION_TOLERANCE_M)
    surroundings = _buffer_mitred(detected.take(np.unique(nearby)), POSITION_TOLERANCE_M)
    is_unconfirmed[is_unconfirmed] = compute_cover(remaining, surroundings) < MAX_UNCONFIRMED_COVER
    return is_unconfirmed


def compute_cover(polygons: GeometryArray, others: GeometryArray) -> Float64Array:
    """The fraction of each of the valid `polygons` that `others` cover."""
    index, _, overlap = match_polygons(polygons, others)
    overlap_m2 = np.bincount(index, shapely.area(overlap), len(polygons))
    return np.asarray((overlap_m2 / shapely.area(polygons).clip(1e-9)).clip(max=1))


def _remove_slivers(polygons: Polygons, min_width_m: float, min_area_m2: float) -> Polygons:
    """A morphological opening. Its mitred corners may protrude, so it is clipped to `polygons`."""
    core = _buffer_mitred(polygons.geometry, -min_width_m / 2)
    opened = shapely.intersection(_buffer_mitred(core, min_width_m / 2), polygons.geometry)
    parts = repair_polygons(replace(polygons, geometry=shapely.simplify(opened, SIMPLIFICATION_M)))
    return parts[shapely.area(parts.geometry) >= min_area_m2]


def _buffer_mitred(geometry: GeometryArray, distance_m: float) -> GeometryArray:
    return np.asarray(
        shapely.buffer(geometry, distance_m, join_style="mitre", mitre_limit=MITRE_LIMIT)
    )
