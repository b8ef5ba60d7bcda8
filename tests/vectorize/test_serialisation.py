import pickle

import numpy as np
import pytest
import shapely

from aeromap.vectorize.features import Roads
from aeromap.vectorize.serialisation import decode_geometry, encode_geometry

LINES = shapely.from_wkt(["LINESTRING Z (0 0 7, 1 1 8)", "LINESTRING (0 0, 0.1 1, 2 3)"])


@pytest.mark.parametrize("count", range(3))
def test_geometry_and_any_selection_of_it_are_restored(count):
    data, selection = encode_geometry(LINES[:count]), np.arange(count) == 1
    assert decode_geometry(data).tolist() == LINES[:count].tolist()
    assert decode_geometry(data, selection).tolist() == LINES[1:count].tolist()


def test_pickled_table_keeps_its_columns():
    roads = pickle.loads(pickle.dumps(Roads(LINES, width_m=np.array([3.0, 4.0]))))
    assert roads.geometry.tolist() == LINES.tolist() and roads[np.array([1])].width_m == [4]
