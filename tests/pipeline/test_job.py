"""Large scenes: several blocks of features, and bounded memory."""

import collections
import gc
import os
import subprocess
import sys

import numpy as np
import pyogrio.raw
import pytest
import shapely
from affine import Affine
from helpers import UTM_TRANSFORM, get_mismatch_fraction, write_raster

import aeromap
from aeromap.imagery.resample import ResampledImagery
from aeromap.inference.session import GraphRunner
from aeromap.vectorize import stitching

# Prints the peak resident memory in kB after each job, including that of native libraries.
PEAK_MEMORY_SCRIPT = """
import pathlib, sys, aeromap
from aeromap.imagery import sampling
# The radiometric sample is bounded, but by default only larger scenes than these reach the bound.
sampling.MAX_PROBE_COUNT = sampling.MIN_PROBE_COUNT
options = {"model": sys.argv[1], "draw": "scores", "window": 256, "threads": 1}
for source in sys.argv[2:]:
    aeromap.translate(source, source + ".tif", **options)
    print(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
"""


@pytest.fixture(scope="module")
def source(town, tmp_path_factory):
    return write_raster(tmp_path_factory.mktemp("blocks") / "scene.tif", town[:380, :640])


def measure_features(path):
    """Return the counts of polygons and of dead ends, and the total area and road length."""
    layers = (pyogrio.raw.read(path, layer)[2] for layer, kind in pyogrio.list_layers(path) if kind)
    geometry = shapely.from_wkb(np.concatenate(list(layers)))
    lines = geometry[shapely.get_dimensions(geometry) == 1]
    endpoints = collections.Counter(line.coords[end] for line in lines for end in (0, -1))
    counts = len(geometry) - len(lines), list(endpoints.values()).count(1)
    return counts, (shapely.area(geometry).sum(), shapely.length(lines).sum())


@pytest.mark.parametrize("suffix", [".gpkg", ".geojson"])
def test_block_size_does_not_affect_the_features(source, tmp_path, monkeypatch, suffix):
    aeromap.translate(source, single_block := tmp_path / f"single{suffix}")
    monkeypatch.setattr(stitching, "BLOCK_TILES", 1)
    aeromap.translate(source, many_blocks := tmp_path / f"many{suffix}")
    expected_counts, expected_totals = measure_features(single_block)
    counts, totals = measure_features(many_blocks)
    assert counts == expected_counts and totals == pytest.approx(expected_totals, rel=0.002)


def test_block_size_does_not_affect_the_rendered_map(town, monkeypatch):
    rgb = np.tile(town[100:300], (1, 2, 1))[:, :1300]
    expected = aeromap.translate(rgb, resolution=1.2).pixels
    monkeypatch.setattr(stitching, "BLOCK_TILES", 1)
    assert get_mismatch_fraction(aeromap.translate(rgb, resolution=1.2).pixels, expected) < 0.001


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc/self/status")
def test_peak_memory_does_not_grow_with_the_scene(patch, lookup_model, tmp_path):
    transform, sources, map_sizes_kb = UTM_TRANSFORM @ Affine.scale(1 / 8), [], []
    for row_count in (32, 80):  # The smaller scene contains a window with all of its context.
        rgb = np.tile(patch, (row_count, 8, 1))
        sources.append(write_raster(tmp_path / f"{row_count}.tif", rgb, transform, tiled=True))
        map_sizes_kb.append(4 * rgb[..., 0].size / 1024)
    command = [sys.executable, "-c", PEAK_MEMORY_SCRIPT, lookup_model, *sources]
    # GDAL's block cache is bounded, but by default it would hold all of these scenes.
    environment = os.environ | {"GDAL_CACHEMAX": "4"}
    # glibc then returns freed arrays at once. Otherwise each thread's heap retains a few of them.
    environment["MALLOC_MMAP_THRESHOLD_"] = "65536"
    small_peak_kb, large_peak_kb = map(
        int, subprocess.check_output(command, env=environment).split()
    )
    assert large_peak_kb - small_peak_kb < (map_sizes_kb[1] - map_sizes_kb[0]) / 3


@pytest.mark.parametrize("name", ["map.tif", "map.gpkg", "map.pmtiles"])
def test_the_model_is_freed_without_garbage_collection(patch_tif, tmp_path, name):
    def count_runners():
        return sum(type(value) is GraphRunner for value in gc.get_objects())

    gc.disable()
    try:
        expected_count = count_runners()
        aeromap.translate(patch_tif, tmp_path / name)
        assert count_runners() <= expected_count
    finally:
        gc.enable()


def test_checksum_of_an_array_does_not_read_it_again(patch, lookup_model, tmp_path, monkeypatch):
    windows, read = [], ResampledImagery.read
    monkeypatch.setattr(ResampledImagery, "read", lambda *a: windows.append(a[1]) or read(*a))
    aeromap.translate(patch, tmp_path / "map.tif", model=lookup_model, resolution=1)
    assert len(windows) == 1
