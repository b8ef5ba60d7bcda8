"""Compare the detected features of a scene with a reference."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import shapely
from affine import Affine

from aeromap.conflation.buildings import propose_buildings, select_unconfirmed
from aeromap.conflation.registration import Offset, Registration, register_features
from aeromap.conflation.roads import propose_roads
from aeromap.core.arrays import BoolArray
from aeromap.reference.data import Reference
from aeromap.reference.road_names import replace_lines
from aeromap.utils.concurrency import create_thread_pool
from aeromap.vectorize.features import (
    Features,
    FeatureTable,
    GeometryArray,
    Polygons,
    Roads,
    TextArray,
    transform_geometries,
)
from aeromap.vectorize.polygons import make_valid
from aeromap.writers.geometry import split_parts

# Haze extends this far beyond the outline of a cloud, and this far from nodata a roof may be cut.
CLOUD_MARGIN_M, NODATA_MARGIN_M = 10.0, 2.0


class Coverage(NamedTuple):
    """The regions that have valid imagery, and that the reference describes, in ground metres."""

    imagery: shapely.Geometry
    reference: shapely.Geometry


@dataclass(frozen=True)
class Comparison:
    """All geometry is aligned with `reference`, which is as it was read.

    Attributes:
        proposals: The roads and buildings that `reference` lacks.
        unconfirmed: The buildings of `reference` that the imagery does not show.
        unconfirmed_ids: Their OpenStreetMap elements.
        background: The detected water and cloud.
    """

    reference: Reference
    registration: Registration
    proposals: Features
    unconfirmed: Polygons
    unconfirmed_ids: TextArray
    background: Features


def compare_features(detected: Features, reference: Reference, coverage: Coverage) -> Comparison:
    """Raise `DatasetError` if the two cannot be registered."""
    cloud = shapely.union_all(shapely.buffer(detected.cloud.geometry, CLOUD_MARGIN_M, quad_segs=2))
    observed = coverage.imagery.difference(cloud)
    shapely.prepare(observed)
    registration = register_features(detected, reference, observed)
    road_offset_m, building_offset_m = (offset_m or (0.0, 0.0) for offset_m in registration)

    roads = _clip_roads(detected.roads, reference.footprint)
    roads = _clip_roads(_subtract_offset(roads, road_offset_m), coverage.reference)
    buildings = _subtract_offset(detected.buildings, building_offset_m)
    is_included = _select_inside(detected.buildings.geometry, reference.footprint)
    is_included &= _select_inside(buildings.geometry, coverage.reference)
    footprints = make_valid(reference.buildings.geometry)
    with create_thread_pool(1) as pool:  # Shapely releases the GIL.
        future_roads = pool.submit(propose_roads, replace(roads, name=Roads().name), reference)
        new_buildings = propose_buildings(buildings[is_included], reference)
        rows = np.flatnonzero(select_unconfirmed(footprints, buildings.geometry))
        proposals = Features(future_roads.result(), new_buildings)
    on_imagery = transform_geometries(footprints[rows], Affine.translation(*building_offset_m))
    rows = rows[shapely.covers(observed, shapely.buffer(on_imagery, NODATA_MARGIN_M))]
    background = Features(
        water=_subtract_offset(detected.water, road_offset_m),
        cloud=_subtract_offset(detected.cloud, road_offset_m),
    )
    unconfirmed, ids = reference.buildings[rows], reference.building_ids[rows]
    return Comparison(reference, registration, proposals, unconfirmed, ids, background)


def _subtract_offset[T: FeatureTable](table: T, offset_m: Offset) -> T:
    transform = ~Affine.translation(*offset_m)
    return replace(table, geometry=transform_geometries(table.geometry, transform))


def _select_inside(polygons: GeometryArray, region: shapely.Geometry) -> BoolArray:
    shapely.prepare(region)
    return np.asarray(shapely.intersects(region, shapely.point_on_surface(polygons)))


def _clip_roads(roads: Roads, region: shapely.Geometry) -> Roads:
    shapely.prepare(region)
    lines, is_cut = roads.geometry.copy(), ~shapely.covers(region, roads.geometry)
    lines[is_cut] = shapely.intersection(lines[is_cut], region)
    parts, source_index = split_parts(lines)
    return replace_lines(roads[source_index], parts)[shapely.length(parts) > 0]
