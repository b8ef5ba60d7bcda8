import warnings

import numpy as np
import pytest
import shapely
from affine import Affine
from rasterio.features import rasterize

from aeromap.geo.rasterise import rasterise_geometry


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("all_touched", [False, True])
@pytest.mark.parametrize("transform", [Affine.identity(), Affine(0.7, 0.1, -3, 0, -0.9, 35)])
def test_result_equals_rasterio_without_swapping_warning_filters(transform, all_touched):
    rng = np.random.default_rng(0)
    centres = shapely.points(rng.uniform(0, 40, (30, 2)))
    rings = shapely.buffer(centres, 6) - shapely.buffer(centres, 2)
    values = rng.integers(1, 256, len(rings))
    shapes = zip(rings, values.tolist(), strict=True)
    expected = rasterize(shapes, (30, 40), transform=transform, all_touched=all_touched)
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.delattr(warnings, "catch_warnings")
        actual = rasterise_geometry(rings, values, (40, 30), transform, all_touched)
    assert actual.dtype == np.uint8 and np.array_equal(actual, expected)


def test_no_geometry_gives_zeros():
    mask = rasterise_geometry(np.empty(0, object), 1, (3, 2), Affine.identity())
    assert mask.tolist() == [[0, 0, 0]] * 2
