from unittest import mock

import numpy as np
import pytest
from helpers import write_raster

from aeromap.core.window import Window
from aeromap.imagery.open import open_scene
from aeromap.imagery.options import ReadOptions
from aeromap.imagery.raster_reader import RasterReader


@pytest.fixture
def masked_scene(patch, tmp_path, monkeypatch):
    """A scene with a triangle of nodata, and its expected mask."""
    monkeypatch.setattr("aeromap.imagery.mask_cache.CELL_PX", 48)
    is_valid = np.add.outer(np.arange(160), np.arange(192)) > 90
    path = write_raster(tmp_path / "a.tif", patch.clip(1) * is_valid[..., None], nodata=0)
    with open_scene(path, ReadOptions()) as scene:
        yield scene, is_valid * np.uint8(255)


def assert_mask_equal(scene, window, expected_mask):
    expected = expected_mask[window.to_slices(scene.grid.window)]
    actual = scene.reader.read_mask(window)
    assert actual is None if expected.all() else np.array_equal(actual, expected)


@pytest.mark.parametrize("max_recorded_bytes", [0, 2**20])
def test_mask_does_not_depend_on_earlier_reads(masked_scene, monkeypatch, max_recorded_bytes):
    monkeypatch.setattr("aeromap.imagery.mask_cache.MAX_RECORDED_BYTES", max_recorded_bytes)
    (scene, expected_mask), rng = masked_scene, np.random.default_rng(0)
    for index in range(60):
        left, top, width, height = rng.integers(1, 80, 4).tolist()
        window = Window(left, top, left + width, top + height)
        if index % 2:
            assert_mask_equal(scene, window, expected_mask)
        else:
            scene.reader.read(window, None if index % 3 else (1, 1))


def test_mask_of_pixels_that_were_read_is_not_decoded_again(masked_scene):
    scene, expected_mask = masked_scene
    for window in scene.grid.window.split(70, 70):
        scene.reader.read(window)
    with mock.patch.object(RasterReader, "read_values", side_effect=AssertionError):
        for window in scene.grid.window.split(64, 100):
            assert_mask_equal(scene, window, expected_mask)
