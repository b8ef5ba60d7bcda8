import functools

import numpy as np
import pytest
import rasterio
from helpers import write_raster
from hypothesis import given
from hypothesis import strategies as st

from aeromap.core.window import Window
from aeromap.imagery.reduced_read import read_in_parts

SIDE_PX = 2500


@pytest.fixture(scope="module")
def coordinates(tmp_path_factory):
    """A raster whose two bands are the row and the column of each pixel."""
    values = np.moveaxis(np.indices((SIDE_PX, SIDE_PX), "uint16"), 0, -1)
    with rasterio.open(write_raster(tmp_path_factory.mktemp("a") / "a.tif", values)) as dataset:
        yield dataset


@given(origin=st.tuples(*[st.integers(0, 300)] * 2), size=st.tuples(*[st.integers(1, 90)] * 2))
def test_each_pixel_is_sampled_at_its_centre(coordinates, origin, size):
    window = Window(*origin, SIDE_PX, SIDE_PX)
    rows, columns = read_in_parts(functools.partial(coordinates.read, [1, 2]), window, size)
    assert rows.shape == size[::-1]
    for actual, start, count in zip((columns, rows.T), origin, size, strict=True):
        centres = start + (np.arange(count) + 0.5) * (SIDE_PX - start) / count
        assert np.abs(actual + 0.5 - centres).max() <= 0.501
