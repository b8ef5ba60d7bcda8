import cv2
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from aeromap.vectorize.contours import contour_polygons


@given(st.integers(0, 10_000), st.integers(2, 15), st.integers(2, 15), st.floats(-2, 2))
def test_each_component_is_one_valid_polygon_with_its_mean_probability(seed, width, height, bias):
    rng = np.random.default_rng(seed)
    margin = rng.normal(bias, 1, (height, width)).round(1).astype("float32")
    probability = rng.random((height, width), "float32")
    x, y = np.arange(width) * 2.0 + 5, np.arange(height) * 3.0
    polygons = contour_polygons(margin, probability, x, y)
    count, components = cv2.connectedComponents((margin > 0).view("uint8"))
    assert len(polygons.geometry) == count - 1 and shapely.is_valid(polygons.geometry).all()
    for polygon, confidence in zip(polygons.geometry, polygons.confidence, strict=True):
        is_inside = shapely.intersects_xy(polygon, *np.meshgrid(x, y))
        assert (is_inside == (components == components[is_inside][0])).all()
        assert confidence == pytest.approx(probability[is_inside].mean(), abs=1e-5)


def test_vertices_are_interpolated_and_nested_regions_are_separate():
    x = y = np.arange(61.0)
    radius = np.hypot(*np.meshgrid(x - 30, y - 30))
    margin = np.maximum(5.3 - np.abs(radius - 20), 6.4 - radius).astype("float32")
    ring, island = contour_polygons(margin, margin, x, y).geometry
    assert ring.area == pytest.approx(np.pi * (25.3**2 - 14.7**2), rel=0.005)
    assert island.area == pytest.approx(np.pi * 6.4**2, rel=0.01)


def test_full_grid_is_a_rectangle_of_four_corners():
    ones = np.ones((9, 12), "float32")
    (polygon,) = contour_polygons(ones, ones, np.arange(12.0), np.arange(9.0)).geometry
    assert polygon.normalize() == shapely.box(0, 0, 11, 8).normalize()
