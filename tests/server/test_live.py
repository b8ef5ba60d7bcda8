"""A live map of a scene that is much longer than a tile."""

import io

import morecantile
import numpy as np
import pytest
from helpers import UTM, UTM_TRANSFORM, write_raster
from PIL import Image
from pmtiles.reader import MemorySource, all_tiles
from rasterio.warp import transform_bounds
from synthetic_models import encode_channels

import aeromap
from aeromap.core.classes import ROAD, WATER
from aeromap.core.window import Window
from aeromap.server.blocks import BlockSource
from aeromap.server.imagery_source import ImagerySource

WIDTH_PX, HEIGHT_PX = 3000, 80


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    """3.6 km of one road, which is wide except for its first third, beside a canal."""
    channels = np.zeros((HEIGHT_PX, WIDTH_PX), int)
    channels[20:28], channels[12:36, 1000:], channels[50:70] = ROAD, ROAD, WATER
    return write_raster(tmp_path_factory.mktemp("live") / "scene.tif", encode_channels(channels))


@pytest.fixture
def client(start_server, scene, lookup_model, monkeypatch):
    monkeypatch.setattr("aeromap.server.live.SMALL_SCENE_KM2", 0)
    with start_server(scene, model=lookup_model) as client:
        yield client


def get_box(left_px, right_px):
    corners = *(UTM_TRANSFORM @ (left_px, HEIGHT_PX)), *(UTM_TRANSFORM @ (right_px, 0))
    bounds = transform_bounds(UTM, "EPSG:4326", *corners)
    return dict(zip(("west", "south", "east", "north"), bounds, strict=True))


def test_a_long_road_is_drawn_as_translate_draws_it(client, scene, lookup_model, tmp_path):
    """The width of a road, like its class, is computed from its whole length."""
    aeromap.translate(scene, tmp_path / "a.pmtiles", model=lookup_model, min_zoom=16, max_zoom=16)
    tiles = sorted(all_tiles(MemorySource((tmp_path / "a.pmtiles").read_bytes())))
    for (z, x, y), data in tiles[:4]:
        actual = Image.open(io.BytesIO(client.get(f"tiles/map/{z}/{x}/{y}.png").content))
        assert np.array_equal(actual, Image.open(io.BytesIO(data)))


def test_the_overview_advances_by_one_batch_per_request(client):
    view = get_box(0, WIDTH_PX)
    progress = [client.post("overview", params=view).json()]
    tile_url = "tiles/map/8/133/90.png?partial=true"
    partial_tile = client.get(tile_url).content
    while progress[-1]["done"] < progress[-1]["total"] and len(progress) < 20:
        progress.append(client.post("overview", params=view).json())
    steps = np.diff([item["done"] for item in progress])
    assert progress[-1]["done"] == progress[-1]["total"] and 1 <= steps.min() <= steps.max() <= 4
    assert client.get(tile_url).content != partial_tile


def test_a_tile_maps_only_its_surroundings_and_each_block_once(
    start_server, scene, lookup_model, monkeypatch
):
    columns, create_block = [], BlockSource._create_block

    def record_block(source, tile, prediction):
        columns.append(tile.column)
        return create_block(source, tile, prediction)

    monkeypatch.setattr(BlockSource, "_create_block", record_block)
    monkeypatch.setattr(ImagerySource, "warm_up", lambda *_: None)
    monkeypatch.setattr("aeromap.server.live.SMALL_SCENE_KM2", 0)
    pixels = encode_channels(np.zeros((HEIGHT_PX, 2 * WIDTH_PX), int))
    with start_server(write_raster(scene.with_stem("land"), pixels), model=lookup_model) as client:
        longitude, latitude, _ = client.get("about.json").json()["center"]
        x, y, _ = morecantile.tms.get("WebMercatorQuad").tile(longitude, latitude, 17)
        for column in (x, x + 2):
            assert client.get(f"tiles/map/17/{column}/{y}.png").status_code == 200
    assert 0 < len(columns) == len(set(columns)) <= 7


def test_features_are_never_silently_incomplete(client, monkeypatch):
    monkeypatch.setattr("aeromap.server.live.LiveMap._get_job_range", lambda *_: Window(0, 0, 3, 1))
    collection = client.get("features.geojson", params=get_box(0, 100)).json()
    assert collection["complete"] and len(collection["features"]) == 2
    for feature in collection["features"]:
        assert feature["properties"]["clipped"]
        assert not {"area_m2", "length_m"} & feature["properties"].keys()
    monkeypatch.setattr("aeromap.server.imagery_source.MAX_FEATURE_QUERY_KM2", 0.1)
    response = client.get("features.geojson", params=get_box(0, WIDTH_PX))
    assert response.status_code == 422 and "the limit is 0.1 km²" in response.text


def test_bbox_limits_the_scene(start_server, scene, lookup_model):
    box = list(get_box(100, 300).values())
    with start_server(scene, model=lookup_model, bbox=box) as client:
        assert client.get("about.json").json()["bounds"] == pytest.approx(box, abs=2e-4)
        response = client.get("download.png", params=get_box(0, WIDTH_PX))
        assert Image.open(io.BytesIO(response.content)).width == pytest.approx(200, abs=10)
        response = client.get("download.png", params=get_box(500, 600))
        assert response.json()["detail"] == "the box does not overlap scene.tif"
