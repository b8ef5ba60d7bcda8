"""`aeromap serve` on loopback. The clients and the browser share the CPUs with the server."""

import http.client
import json
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode, urlsplit

import numpy as np
import scenes
from harness import Benchmark, Row

from aeromap.core.tile_matrix import lonlat_to_world

# The first tile with content, of either the overview or the live zoom levels.
HAS_MAP_TILE = """() => performance.getEntriesByType("resource")
    .some(({ name, decodedBodySize }) => name.includes("/tiles/map/") && decodedBodySize > 4000)"""
IS_MAP_COMPLETE = "() => map.loaded() && !document.querySelector('#status progress')"
BROWSER_FLAGS = ["--enable-unsafe-swiftshader", "--disable-background-networking", "--disable-quic"]
CLIENT_COUNT, RUN_COUNT = 32, 3
REPEATS_PER_AXIS = 20
PROGRESS_BAR_DELAY_MS = 500


class Response(NamedTuple):
    seconds: float
    body: bytes


@contextmanager
def run_server(scene_path: Path) -> Iterator[str]:
    command = [sys.executable, "-m", "aeromap", "serve", str(scene_path), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            assert server.stdout
            yield server.stdout.readline().decode().strip()
        finally:
            server.terminate()


def fetch_paths(url: str, paths: list[str]) -> list[Response]:
    """Request `paths` in order, over one connection."""
    responses = []
    with closing(http.client.HTTPConnection(urlsplit(url).netloc, timeout=120)) as connection:
        for path in paths:
            start_time = time.perf_counter()
            connection.request("GET", path)
            response = connection.getresponse()
            body = response.read()
            assert response.status == 200, f"{path}: HTTP {response.status}"
            responses.append(Response(time.perf_counter() - start_time, body))
    return responses


def get_central_tile_paths(url: str, zoom: int, side_tiles: int, layer: str = "map") -> list[str]:
    longitude, latitude, _ = json.loads(fetch_paths(url, ["/about.json"])[0].body)["center"]
    x, y = (int(value * 2**zoom) for value in lonlat_to_world(longitude, latitude))
    offsets = range(-(side_tiles // 2), side_tiles - side_tiles // 2)
    return [f"/tiles/{layer}/{zoom}/{x + dx}/{y + dy}.png" for dy in offsets for dx in offsets]


def measure_viewer(benchmark: Benchmark) -> Iterator[Row]:
    """The viewer opens on the whole scene. Only the last run waits until all of it is drawn."""
    from playwright.sync_api import sync_playwright

    scene_path = benchmark.get_scene()
    durations = []
    with sync_playwright() as playwright:
        executable = shutil.which("chromium")
        browser = playwright.chromium.launch(executable_path=executable, args=BROWSER_FLAGS)
        for run_index in range(RUN_COUNT):
            with closing(browser.new_page(viewport={"width": 1280, "height": 800})) as page:
                start_time = time.perf_counter()
                with run_server(scene_path) as url:
                    ready_time = time.perf_counter()
                    page.goto(url)
                    page.wait_for_function(HAS_MAP_TILE, polling=20, timeout=0)
                    durations.append((ready_time - start_time, time.perf_counter() - ready_time))
                    if run_index == RUN_COUNT - 1:
                        page.wait_for_timeout(PROGRESS_BAR_DELAY_MS)
                        page.wait_for_function(IS_MAP_COMPLETE, polling=200, timeout=0)
                        complete_s = time.perf_counter() - ready_time
    startup_s, first_tiles_s = np.median(durations, 0)
    yield Row("Server start", startup_s)
    yield Row("First map tiles after that", first_tiles_s)
    ratio = complete_s / benchmark.run_translate("map.tif").seconds
    yield Row("The whole scene", complete_s, f"{ratio:.2f}x the COG's time")


def measure_serve(benchmark: Benchmark) -> Iterator[Row]:
    scene_path = benchmark.get_scene()
    with run_server(scene_path) as url, ThreadPoolExecutor(CLIENT_COUNT) as pool:
        paths, start_time = get_central_tile_paths(url, 17, 16), time.perf_counter()
        (response,) = fetch_paths(url, get_central_tile_paths(url, 17, 1))
        yield Row("The first tile at zoom 17", response.seconds)
        list(pool.map(lambda i: fetch_paths(url, paths[i::CLIENT_COUNT]), range(CLIENT_COUNT)))
        case = f"{len(paths)} uncached tiles, {CLIENT_COUNT} clients"
        yield Row(case, time.perf_counter() - start_time)
        latencies = [response.seconds for response in fetch_paths(url, paths * 2)]
        yield Row("A cached tile, 95th percentile", float(np.percentile(latencies, 95)))

    repeated_path = benchmark.directory / "repeated.vrt"
    scenes.write_repeated_scene(repeated_path, scene_path, REPEATS_PER_AXIS)
    with run_server(repeated_path) as url:
        paths = [
            path
            for zoom in range(6, 15)
            for layer in ("map", "imagery")
            for path in get_central_tile_paths(url, zoom, 2, layer)
        ]
        max_latency_s = max(response.seconds for response in fetch_paths(url, paths))
        area = f"{benchmark.area_km2 * REPEATS_PER_AXIS**2:,.0f} km² without overviews"
        yield Row(f"Slowest tile at zooms 6 to 14, of {area}", max_latency_s)

    benchmark.run_translate("map.gpkg")
    start_time = time.perf_counter()
    with run_server(benchmark.directory / "map.gpkg") as url:
        yield Row("Server start, with the GeoPackage", time.perf_counter() - start_time)
        bounds = json.loads(fetch_paths(url, ["/about.json"])[0].body)["bounds"]
        query = urlencode(dict(zip(("west", "south", "east", "north"), bounds, strict=True)))
        (response,) = fetch_paths(url, [f"/features.geojson?{query}&partial=true"])
        yield Row("Its features for a view of the whole scene", response.seconds)
