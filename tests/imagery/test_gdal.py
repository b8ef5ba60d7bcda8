"""Reading imagery leaves the settings of the host process unchanged."""

import os
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
import rasterio
from helpers import UTM, UTM_TRANSFORM
from PIL import Image
from rasterio.env import get_gdal_config, set_gdal_config

import aeromap
from aeromap.imagery.dataset import LARGE_CACHE_BYTES, WINDOW_HEIGHT_M
from aeromap.imagery.gdal import BLOCK_CACHE_BYTES, reserve_block_cache, use_gdal
from aeromap.imagery.open import open_scene
from aeromap.imagery.options import ReadOptions
from aeromap.imagery.sources import classify_source

HOST_CACHE_BYTES = 123_000_000


@pytest.fixture
def host_cache():
    previous_bytes = get_gdal_config("GDAL_CACHEMAX")
    set_gdal_config("GDAL_CACHEMAX", HOST_CACHE_BYTES)
    yield
    set_gdal_config("GDAL_CACHEMAX", previous_bytes)


@pytest.mark.usefixtures("host_cache")
def test_block_cache_is_limited_until_the_last_scene_closes(patch, monkeypatch):
    monkeypatch.delenv("GDAL_CACHEMAX", raising=False)
    with ExitStack() as first, ExitStack() as second:
        for stack in (first, second):
            stack.enter_context(open_scene(patch, ReadOptions()))
        first.close()
        assert get_gdal_config("GDAL_CACHEMAX") == LARGE_CACHE_BYTES
    assert get_gdal_config("GDAL_CACHEMAX") == HOST_CACHE_BYTES


@pytest.mark.usefixtures("host_cache")
def test_environment_overrides_the_cache_limit(patch, monkeypatch):
    monkeypatch.setenv("GDAL_CACHEMAX", str(HOST_CACHE_BYTES))
    with open_scene(patch, ReadOptions()):
        assert get_gdal_config("GDAL_CACHEMAX") == HOST_CACHE_BYTES


@pytest.mark.usefixtures("host_cache")
@pytest.mark.parametrize(
    ("size", "layout", "expected_bytes"),
    [
        ((40_000, 20_000), {}, pytest.approx(40_000 * 3 * WINDOW_HEIGHT_M / 1.2, rel=0.15)),
        ((40_000, 20_000), {"tiled": True}, BLOCK_CACHE_BYTES),
        ((400_000, 20_000), {}, LARGE_CACHE_BYTES),
    ],
)
def test_block_cache_holds_the_strips_of_a_row_of_windows(
    tmp_path, monkeypatch, get_lonlat_bounds, size, layout, expected_bytes
):
    monkeypatch.delenv("GDAL_CACHEMAX", raising=False)
    profile = {"crs": UTM, "transform": UTM_TRANSFORM, "dtype": "uint8", "sparse_ok": True}
    rasterio.open(tmp_path / "a.tif", "w", "GTiff", *size, 3, **profile, **layout).close()
    options = ReadOptions(bbox=get_lonlat_bounds(0, 0, 9, 9), nodata=1)
    with reserve_block_cache():
        with open_scene(tmp_path / "a.tif", options):
            actual_bytes = get_gdal_config("GDAL_CACHEMAX")
        assert get_gdal_config("GDAL_CACHEMAX") == BLOCK_CACHE_BYTES
    assert actual_bytes == expected_bytes


def test_http_timeout_applies_within_a_worker_thread():
    def get_timeouts():
        with use_gdal(classify_source("a.tif"), "cannot be read"):
            timeout_s = get_gdal_config("GDAL_HTTP_LOW_SPEED_TIME")
        return timeout_s, get_gdal_config("GDAL_HTTP_LOW_SPEED_TIME")

    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(get_timeouts).result() == (60, None)


@pytest.mark.filterwarnings("error")
def test_plain_image_changes_no_environment_or_warning_filter(read_scene, patch, tmp_path):
    Image.fromarray(patch).save(tmp_path / "a.png")
    expected = dict(os.environ), list(warnings.filters)
    for source in (tmp_path / "a.png", patch):
        read_scene(source)
    assert (dict(os.environ), warnings.filters) == expected


@pytest.mark.filterwarnings("error::rasterio.errors.NotGeoreferencedWarning")
@pytest.mark.parametrize("suffix", ["tif", "png", "jpg", "webp"])
def test_writing_and_replacing_a_plain_map_does_not_warn(patch, tmp_path, suffix):
    path = tmp_path / f"map.{suffix}"
    for _ in range(2):
        assert aeromap.translate(patch, path, overwrite=True).outputs == [path]
