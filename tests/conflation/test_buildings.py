import numpy as np
import shapely

from aeromap.conflation import buildings


def test_unconfirmed_footprints_equal_their_definition():
    rng = np.random.default_rng(0)
    corners = rng.uniform(0, 300, (2, 150, 2))
    opposite_corners = corners + rng.uniform(2, 25, corners.shape)
    footprints, detected = shapely.box(*corners.T, *opposite_corners.T).T
    # The centroid of a courtyard building is outside it.
    footprints[::3] -= shapely.buffer(footprints[::3], -1)
    surroundings = shapely.buffer(detected, buildings.POSITION_TOLERANCE_M, join_style="mitre")
    expected = buildings.compute_cover(footprints, surroundings) < buildings.MAX_UNCONFIRMED_COVER
    expected &= shapely.area(footprints) >= buildings.MIN_UNCONFIRMED_AREA_M2
    assert 20 < expected.sum() < 130
    assert np.array_equal(buildings.select_unconfirmed(footprints, detected), expected)
