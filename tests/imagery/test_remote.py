"""Tile services and remote files, on a local server."""

import io
import itertools
import json
import socket
import subprocess
import sys
import threading

import morecantile
import numpy as np
import pytest
from helpers import write_raster
from PIL import Image

import aeromap
from aeromap.core.tile_matrix import LonLatBounds
from aeromap.formats.pmtiles import write_pmtiles
from aeromap.formats.tilejson import TileJson

# At this latitude, zoom 18 is preferred, so the reader must fall back to the server's only level.
ZOOM, COLUMN, ROW = 17, 68_000, 46_000
MATRIX = morecantile.tms.get("WebMercatorQuad")
BBOX = tuple(
    MATRIX.bounds(COLUMN + offset, ROW + 1 - offset, ZOOM)[index]
    for index, offset in enumerate((0, 0, 1, 1))
)
TEMPLATE = "{z}/{x}/{y}.png"


@pytest.fixture(scope="module")
def tiles(town):
    encoded = {}
    for x, y in np.ndindex(2, 2):
        buffer = io.BytesIO()
        Image.fromarray(town[y * 256 :, x * 256 :][:256, :256]).save(
            buffer, "PNG", compress_level=0
        )
        encoded[ZOOM, COLUMN + x, ROW + y] = buffer.getvalue()
    return encoded


@pytest.fixture
def tile_server(server, tiles):
    for (z, x, y), data in tiles.items():
        server.files[f"{z}/{x}/{y}.png"] = server.files[f"tms/{z}/{x}/{2**z - 1 - y}.png"] = data
    document = {"tiles": [f"tms/{TEMPLATE}"], "scheme": "tms", "maxzoom": ZOOM, "bounds": BBOX}
    server.files["a.json"] = server.files["endpoint"] = json.dumps(document).encode()
    return server


@pytest.mark.parametrize(
    ("path", "bbox"),
    [(TEMPLATE, BBOX), ("tms/{z}/{x}/{-y}.png", BBOX), ("a.json", None), ("endpoint", BBOX)],
)
def test_tile_service_is_read(read_scene, tile_server, town, path, bbox):
    image = read_scene(tile_server.url + path, bbox=bbox)
    assert np.array_equal(image.pixels, town[:512, :512]) and image.mask is None
    assert {agent for _, agent in tile_server.requests} == {f"aeromap/{aeromap.__version__}"}


def test_tiles_are_requested_concurrently_and_retried(read_scene, tile_server, town):
    paths = [f"tms/{ZOOM}/{COLUMN}/{2**ZOOM - 1 - ROW - y}.png" for y in (0, 1)]
    barrier = threading.Barrier(2, timeout=10)
    tile_server.on_request = lambda path: path in paths and barrier.wait()
    tile_server.failures = {paths[0]: [503, 429], paths[1]: [500, 502]}
    assert np.array_equal(read_scene(tile_server.url + "a.json").pixels, town[:512, :512])
    assert not barrier.broken


@pytest.mark.parametrize(("cache_control", "expected_count"), [("public", 0), ("no-store", 4)])
def test_disk_cache_follows_the_server(read_scene, tile_server, cache_control, expected_count):
    tile_server.headers = {"Cache-Control": cache_control}
    for _ in range(2):
        tile_server.requests.clear()
        read_scene(tile_server.url + "a.json")
    assert len({path for path, _ in tile_server.requests} - {"a.json"}) == expected_count


def test_disk_cache_is_limited(read_scene, tile_server, tmp_path, monkeypatch):
    monkeypatch.setattr("aeromap.formats.http.MAX_CACHE_BYTES", 500_000)
    read_scene(tile_server.url + "a.json")
    assert len(list((tmp_path / "cache" / "tiles").iterdir())) == 2


@pytest.mark.parametrize(
    ("path", "bbox", "status", "message"),
    [
        (TEMPLATE, None, None, "needs `bbox` or `aoi`"),
        (TEMPLATE, (6, 46, 8, 48), None, "the limit is 10,000"),
        (TEMPLATE, (1, 1, 1.0001, 1.0001), None, "has no tiles of the area"),
        (TEMPLATE, BBOX, 503, "HTTP 503"),
        (TEMPLATE, BBOX, 403, "HTTP 403"),
        ("{z}/{x}.png", BBOX, None, "a tile URL needs"),
        ("a.json", (BBOX[1], BBOX[0], BBOX[3], BBOX[2]), None, "swapped"),
        ("absent.json", None, None, "HTTP 404"),
        ("invalid.json", None, None, "not a TileJSON document: tiles"),
    ],
)
def test_tile_service_errors_name_the_cause(read_scene, tile_server, path, bbox, status, message):
    tile_server.files["invalid.json"] = b"{}"
    tile_server.failures = {"*": [status] * 9 if status else []}
    with pytest.raises(aeromap.ImageryError, match=message) as caught:
        read_scene(f"{tile_server.url}{path}?key=secret", bbox=bbox)
    assert "secret" not in str(caught.value)


@pytest.mark.usefixtures("server")
def test_dead_server_raises(read_scene, monkeypatch):
    monkeypatch.setattr("aeromap.formats.http.READ_TIMEOUT_S", 0.01)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/{TEMPLATE}"
        with pytest.raises(aeromap.ImageryError, match="the server does not respond"):
            read_scene(url, bbox=BBOX)


@pytest.mark.parametrize("bounds", [(-180, -90, 180, 90), (5, 45, 9, 49), (0, 0, 0, 0)])
def test_pmtiles_extent_is_that_of_its_tiles(read_scene, server, tiles, town, tmp_path, bounds):
    path, tilejson = (
        tmp_path / "a.pmtiles",
        TileJson("a", "", 0, 20, LonLatBounds(*bounds), (0, 0, 0)),
    )
    write_pmtiles(path, tilejson, tiles, tiles.__getitem__)
    server.files["a.pmtiles"], url = path.read_bytes(), f"{server.url}a.pmtiles"
    for source, bbox in ((path, None), (url, None), (url, BBOX)):
        assert np.array_equal(read_scene(source, bbox=bbox).pixels, town[:512, :512])


def test_remote_raster_is_retried_and_reports_the_status(read_scene, server, patch, patch_tif):
    server.files["a.tif"] = patch_tif.read_bytes()
    server.on_request = lambda _: (
        len(server.requests) == 3 and server.failures.update({"*": [503] * 99})
    )
    with pytest.raises(aeromap.ImageryError, match="responded with HTTP 503"):
        read_scene(f"{server.url}a.tif")
    server.failures = {"a.tif": [503, 502]}
    assert np.array_equal(read_scene(f"{server.url}a.tif").pixels, patch)


@pytest.mark.parametrize("prefetch_bytes", [0, 2**30])
def test_remote_raster_is_sampled_in_few_round_trips(
    read_scene, server, town, tmp_path, monkeypatch, prefetch_bytes
):
    monkeypatch.setattr("aeromap.imagery.sampling.TYPICAL_BLOCK_PX", 1)
    monkeypatch.setattr("aeromap.imagery.sampling.MAX_PROBE_COUNT", 3)
    monkeypatch.setattr("aeromap.imagery.raster_reader.MAX_PREFETCH_BYTES", prefetch_bytes)
    path = write_raster(tmp_path / "a.tif", town.astype("uint16") * 7, tiled=True)
    server.files["a.tif"], barrier = path.read_bytes(), threading.Barrier(2, timeout=10)
    # The first two requests read the header. GDAL fetches a region as one range.
    request_indices, concurrent_indices = itertools.count(), () if prefetch_bytes else (2, 3)
    server.on_request = lambda _: next(request_indices) in concurrent_indices and barrier.wait()
    assert np.array_equal(read_scene(f"{server.url}a.tif").pixels, read_scene(path).pixels)
    assert not barrier.broken
    assert len(server.requests) <= 5 or not prefetch_bytes


FAILING_SIDECAR_SERVER = """
from http.server import HTTPServer, SimpleHTTPRequestHandler

class Handler(SimpleHTTPRequestHandler):
    def send_head(self):
        return self.send_error(503) if self.path.endswith(".aux.xml") else super().send_head()

server = HTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
"""


def test_failed_sidecar_request_raises(read_scene, patch, tmp_path, monkeypatch):
    """The server has its own process, because rasterio holds the GIL while it reads a sidecar."""
    monkeypatch.setenv("GDAL_HTTP_RETRY_DELAY", "0.001")
    write_raster(tmp_path / "a.png", patch[:32, :32], driver="PNG")
    command = [sys.executable, "-c", FAILING_SIDECAR_SERVER]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as server:
        try:
            with pytest.raises(aeromap.ImageryError, match=r"HTTP 503.*aux\.xml"):
                read_scene(f"http://127.0.0.1:{server.stdout.readline().strip()}/a.png")
        finally:
            server.kill()
