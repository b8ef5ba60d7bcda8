"""`translate` to a COG from each kind of input."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import rasterio
import rasterio.shutil
from affine import Affine
from harness import Benchmark, Row
from numpy.typing import NDArray
from range_server import LATENCY_S, serve_file
from rasterio import warp

from aeromap.core.window import Window

# The formats are compared on this fraction of the large scene.
FORMAT_AREA_FRACTION = 1 / 7
DRONE_AREA_FRACTION, DRONE_PIXEL_SIZE_M = 1 / 280, 0.05
# The large scene of 70 km² is 2,025 tiles of this size.
SMALL_TILE_PX = 208
DEFLATE = {"compress": "deflate", "zlevel": 1}
TILED_DEFLATE = {"tiled": True, **DEFLATE}


def write_raster(path: Path, bands: NDArray[Any], **profile: Any) -> Path:
    """The suffix of `path` selects the driver."""
    count, height, width = bands.shape
    with rasterio.open(path, "w", None, width, height, count, dtype=bands.dtype, **profile) as file:
        file.write(bands)
    return path


def read_raster(path: Path) -> tuple[NDArray[Any], dict[str, Any]]:
    """The bands and the georeferencing."""
    with rasterio.open(path) as file:
        return file.read(), {"crs": file.crs, "transform": file.transform}


def create_footprint(side_px: int) -> NDArray[np.uint8]:
    """The mask of a rotated square, as of an orthorectified scene."""
    corners = np.array([(1, 0), (8, 1), (7, 8), (0, 7)]) * side_px // 8
    return cv2.fillConvexPoly(np.zeros((side_px, side_px), np.uint8), corners, 255)


def measure_input_formats(benchmark: Benchmark) -> Iterator[Row]:
    area_km2 = FORMAT_AREA_FRACTION * benchmark.area_km2
    rgb, georeferencing = read_raster(tiled_path := benchmark.get_scene(area_km2))
    baseline = benchmark.run_translate("input-map.tif", source=tiled_path)
    yield Row(f"{area_km2:.3g} km², tiled GeoTIFF", baseline)

    side_px, transform = rgb.shape[1], georeferencing["transform"]
    bounds = *transform @ (0, side_px), *transform @ (side_px, 0)
    west, south, east, north = warp.transform_bounds(georeferencing["crs"], "EPSG:4326", *bounds)
    to_lonlat = Affine((east - west) / side_px, 0, west, 0, (south - north) / side_px, north)
    lonlat = {"crs": "EPSG:4326", "transform": to_lonlat}
    sensor_values = rgb[[2, 1, 0, 1]].astype(np.uint16) * 7 + 100
    collared = rgb.clip(1) & create_footprint(side_px)
    for case, name, bands, profile in (
        ("stripped TIFF", "stripped.tif", rgb, DEFLATE),
        ("JPEG 2000", "scene.jp2", rgb, {"quality": 10}),
        ("JPEG", "scene.jpg", rgb, {"quality": 90}),
        ("PNG", "scene.png", rgb, {"zlevel": 1}),
        ("four 16-bit bands", "sensor.tif", sensor_values, TILED_DEFLATE),
        ("EPSG:4326", "lonlat.tif", rgb, TILED_DEFLATE | lonlat),
        ("a black collar", "collar.tif", collared, TILED_DEFLATE),
    ):
        path = write_raster(benchmark.directory / name, bands, **georeferencing | profile)
        usage = benchmark.run_translate("input-map.tif", source=path)
        note = f"{usage.seconds / baseline.seconds:.2f}x the tiled GeoTIFF's time"
        yield Row(f"{area_km2:.3g} km², {case}", usage, note)


def measure_drone_scene(benchmark: Benchmark) -> Iterator[Row]:
    area_km2 = DRONE_AREA_FRACTION * benchmark.area_km2
    rgb, georeferencing = read_raster(benchmark.get_scene(area_km2))
    side_px = round(1000 * math.sqrt(area_km2) / DRONE_PIXEL_SIZE_M)
    alpha = create_footprint(side_px)
    bands = np.stack([*(cv2.resize(band, alpha.shape) & alpha for band in rgb), alpha])
    georeferencing["transform"] @= Affine.scale(rgb.shape[1] / side_px)
    path = benchmark.directory / "drone.tif"
    write_raster(path, bands, **georeferencing, **TILED_DEFLATE)
    case = f"{area_km2:.2g} km² at 5 cm, with alpha"
    usage = benchmark.run_translate("drone-map.tif", source=path)
    yield Row(case, usage, f"{side_px**2 / 1e6:.0f} megapixels in and out")
    with rasterio.open(path, "r+") as file:
        file.build_overviews([2, 4, 8])
    yield Row(f"{case} and overviews", benchmark.run_translate("drone-overview.tif", source=path))


def measure_directory(benchmark: Benchmark) -> Iterator[Row]:
    rgb, georeferencing = read_raster(benchmark.get_scene())
    (directory := benchmark.directory / "input-tiles").mkdir()
    extent = Window(0, 0, rgb.shape[2], rgb.shape[1])
    windows = list(extent.split(SMALL_TILE_PX, SMALL_TILE_PX))
    for window in windows:
        transform = georeferencing["transform"] @ Affine.translation(window.left, window.top)
        path, bands = (
            directory / f"{window.top}-{window.left}.tif",
            rgb[:, *window.to_slices(extent)],
        )
        write_raster(path, bands, crs=georeferencing["crs"], transform=transform, **DEFLATE)
    usage = benchmark.run_translate("small-maps", source=directory)
    yield benchmark.compare_with_cog(f"The scene as {len(windows):,} tiles, one map each", usage)


def measure_remote_scene(benchmark: Benchmark) -> Iterator[Row]:
    path = benchmark.directory / "remote.tif"
    options = {"compress": "jpeg", "overview_resampling": "average"}
    rasterio.shutil.copy(benchmark.get_scene(), path, driver="COG", **options)
    with rasterio.open(path) as file:
        x, y = file.transform @ (file.width / 2, file.height / 2)
        bbox = warp.transform_bounds(file.crs, "EPSG:4326", x - 500, y - 500, x + 500, y + 500)
    for case, options in (
        (f"Remote COG of {path.stat().st_size / 1e6:.0f} MB, {LATENCY_S * 1000:.0f} ms away", []),
        ("Remote COG, `--bbox` of 1 km²", [f"--bbox={','.join(map(str, bbox))}"]),
    ):
        with serve_file(path) as server:
            paths = server.url, benchmark.directory / "remote-map.tif"
            usage = benchmark.run_command("translate", *paths, "--overwrite", "-q", *options)
        sizes, run_count = server.response_sizes, benchmark.repeat_count
        note = f"{len(sizes) / run_count:.0f} requests, {sum(sizes) / run_count / 1e6:.1f} MB"
        yield Row(case, usage, note)
