"""`translate` to a COG: against the baselines, by stage, and at ten times the area."""

import functools
import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from harness import Benchmark, Row
from scenes import PIXEL_SIZE_M

from aeromap.inference.detail import DEFAULT_DETAIL, select_resolution
from aeromap.model_file.registry import open_model_file

UNET_SAMPLE_KM2 = 2
SCALE_FACTOR = 10
SCALED_OUTPUTS = {"COG": "map.tif", "PMTiles": "map.pmtiles", "GeoPackage": "map.gpkg"}


def run_script(name: str, *arguments: object) -> dict[str, float]:
    """Return the JSON on the last line of the output of a script in this directory."""
    command = [sys.executable, Path(__file__).with_name(name), *map(str, arguments)]
    return json.loads(subprocess.check_output(command).splitlines()[-1])


@functools.cache
def get_baselines(sample_path: Path) -> dict[str, float]:
    return run_script("peer.py", sample_path)


def measure_translate(benchmark: Benchmark) -> Iterator[Row]:
    baselines = get_baselines(benchmark.get_scene(UNET_SAMPLE_KM2))
    pix2pix_s = baselines["pix2pix_s_per_km2"] * benchmark.area_km2
    unet_s = baselines["unet_s_per_km2"] * benchmark.area_km2
    yield Row("pix2pix in PyTorch, network alone", pix2pix_s, "Scaled from 25 tiles")
    yield Row("U-Net, ResNet-34, PyTorch, rasterio", unet_s, f"Scaled from {UNET_SAMPLE_KM2} km²")
    for case, *arguments in (
        ["COG", "map.tif"],
        ["COG, `--detail low`", "low.tif", "--detail", "low"],
        ["COG, `--draw scores`", "scores.tif", "--draw", "scores"],
    ):
        usage = benchmark.run_translate(*arguments)
        speedups = pix2pix_s / usage.seconds, unet_s / usage.seconds
        yield Row(case, usage, "{:.1f}x as fast as pix2pix, {:.0f}x as the U-Net".format(*speedups))


def measure_stages(benchmark: Benchmark) -> Iterator[Row]:
    """The CPU time of each stage of the default command, and the lower bound of the network."""
    paths = benchmark.get_scene(), benchmark.directory / "stages.tif"
    seconds_by_stage = run_script("stages.py", "translate", *paths, "--threads", 1, "-q")
    for stage, seconds in seconds_by_stage.items():
        share = seconds / sum(seconds_by_stage.values())
        yield Row(stage, seconds, f"{share:.0%} of the CPU time, on one thread")
    limit = get_baselines(benchmark.get_scene(UNET_SAMPLE_KM2))["int8_multiply_adds_per_s"]
    metadata = open_model_file("carto").metadata
    pixel_ratio = metadata.resolution_m / select_resolution(metadata, DEFAULT_DETAIL, PIXEL_SIZE_M)
    multiply_adds = metadata.multiply_adds_per_km2 * pixel_ratio**2 * benchmark.area_km2
    note = f"{limit / 1e9:.0f} G multiply-adds/s in a matrix product, on all cores"
    yield Row("Network at the int8 limit, without context", multiply_adds / limit, note)


def measure_networks(benchmark: Benchmark) -> Iterator[Row]:
    megapixel_count = benchmark.area_km2 / PIXEL_SIZE_M**2
    for name, seconds_per_megapixel in run_script("networks.py").items():
        yield Row(name, seconds_per_megapixel * megapixel_count, "Scaled, without context")


def measure_scale(benchmark: Benchmark) -> Iterator[Row]:
    area_km2 = SCALE_FACTOR * benchmark.area_km2
    for case, name in SCALED_OUTPUTS.items():
        small = benchmark.run_translate(name)
        large = benchmark.run_translate(f"large-{name}", source=benchmark.get_scene(area_km2))
        ratios = large.seconds / small.seconds, large.peak_memory_mb / small.peak_memory_mb
        note = "{:.1f}x the time, {:.2f}x the memory".format(*ratios)
        yield Row(f"{case}, {area_km2:g} km²", large, note)
