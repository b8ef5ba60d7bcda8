import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from shapely import affinity

from aeromap.postprocess.parameters import Parameters
from aeromap.vectorize.buildings import close_slits, regularise_footprints
from aeromap.vectorize.features import Polygons
from aeromap.vectorize.overlaps import separate_footprints
from aeromap.vectorize.polygons import dissolve_polygons


@given(st.floats(0, 180), st.sampled_from(["box", "L", "courtyard"]))
def test_regularisation_restores_corners_of_rounded_outline(angle, kind):
    cutouts = {
        "box": shapely.Polygon(),
        "L": shapely.box(14, 14, 50, 50),
        "courtyard": shapely.box(12, 10, 28, 22),
    }
    expected = affinity.rotate(shapely.box(0, 0, 40, 32) - cutouts[kind], angle)
    rounded = expected.buffer(-3).buffer(6).buffer(-3).segmentize(1.4)
    (result,) = regularise_footprints(
        Polygons(np.array([rounded]), np.ones(1)), np.empty(0, object), Parameters(1.4)
    ).geometry
    assert shapely.get_num_coordinates(result) == shapely.get_num_coordinates(expected)
    assert (result ^ expected).area < 0.06 * expected.area


def test_larger_footprint_is_clipped_to_rectangle():
    small, large = shapely.box(0, 1, 8, 9), shapely.box(7.5, 0, 20, 10)
    kept, clipped = separate_footprints(Polygons(np.array([small, large]), np.ones(2))).geometry
    assert kept == small and clipped.bounds == pytest.approx((8, 0, 20, 10), abs=0.05)
    assert len(clipped.exterior.coords) == 5


def test_division_that_only_one_tile_finds_is_closed():
    parts = shapely.box([0, 0, 30], [0, 20.01, 0], [30, 30, 60], [20, 40, 40])
    (outline,) = close_slits(dissolve_polygons(Polygons(parts, np.ones(3)))).geometry
    assert outline.length == pytest.approx(200, abs=1)
