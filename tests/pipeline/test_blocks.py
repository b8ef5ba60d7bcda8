"""Adjacent tiles of a directory share one job."""

from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import rasterio
from affine import Affine
from helpers import UTM, UTM_TRANSFORM, read_raster, read_tree, write_raster
from rasterio.crs import CRS
from rasterio.warp import transform_geom

import aeromap
from aeromap.geo.grid import Grid
from aeromap.imagery.directory import DirectoryScene
from aeromap.imagery.options import ReadOptions
from aeromap.pipeline import directory
from aeromap.pipeline.blocks import plan_blocks


def plan_indices(origins, side_px=100):
    transforms = [UTM_TRANSFORM @ Affine.translation(*origin) for origin in origins]
    grids = [Grid(side_px, side_px, item, CRS.from_string(UTM)) for item in transforms]
    paths = [Path(f"{index}.tif") for index in range(len(grids))]
    scenes = [DirectoryScene(p, p, ReadOptions(), g) for p, g in zip(paths, grids, strict=True)]
    return [block.indices for block in plan_blocks(scenes, [(0.0, 0.0)] * len(scenes))]


@pytest.mark.parametrize(
    ("side_px", "expected_counts"), [(100, [64, 8, 8]), (1000, [9] * 9), (1800, [])]
)
def test_block_size_is_limited(side_px, expected_counts):
    blocks = plan_indices(side_px * np.array(list(np.ndindex(9, 9))), side_px)
    assert list(map(len, blocks)) == expected_counts


def test_overlapping_and_misaligned_tiles_are_in_no_block():
    origins = [(0, 0), (100, 0), (200, 0), (290, 0), (0, 100.5), (100, 100)]
    assert plan_indices(origins) == [[0, 1, 5]]


@pytest.fixture
def translate_tiles(street_pixels, lookup_model, tmp_path, monkeypatch):
    """Writes two tiles of `pixel_m` to `tiles/`, and translates them to `output/`."""
    monkeypatch.chdir(tmp_path)
    Path("tiles").mkdir()

    def translate(output, pixel_m=1.2, **options):
        for left in (0, 48):
            transform = UTM_TRANSFORM @ Affine.scale(pixel_m / 1.2) @ Affine.translation(left, 0)
            if not (path := Path(f"tiles/{left}.tif")).exists():
                write_raster(path, street_pixels[40:80, left : left + 48], transform)
        options |= {"classes": f"{output}/classes", "model": lookup_model, "draw": "scores"}
        return aeromap.translate("tiles", f"{output}/maps", **options)

    return translate


@pytest.mark.parametrize("variant", ["upsampled", "aoi"])
def test_cropped_maps_equal_those_of_separate_jobs(translate_tiles, variant):
    ring = [UTM_TRANSFORM @ point for point in [(9, 5), (80, 9), (30, 35), (9, 5)]]
    aoi = transform_geom(UTM, "EPSG:4326", {"type": "Polygon", "coordinates": [ring]})
    options = {"aoi": aoi} if variant == "aoi" else {"pixel_m": 3.0}
    with mock.patch.object(directory, "run_and_warn", wraps=directory.run_and_warn) as run:
        actual_paths = translate_tiles("actual", **options).outputs
    assert run.call_count == 1
    with mock.patch.object(directory, "plan_blocks", return_value=[]):
        expected_paths = translate_tiles("expected", **options).outputs
    for actual_path, expected_path in zip(actual_paths, expected_paths, strict=True):
        with rasterio.open(actual_path) as actual, rasterio.open(expected_path) as expected:
            assert (actual.profile, actual.tags()) == (expected.profile, expected.tags())
            assert np.array_equal(actual.read_masks(1), expected.read_masks(1))
            assert (actual.read() == expected.read()).mean() > 0.99


def test_resumed_block_writes_only_the_missing_map(translate_tiles, tmp_path):
    translate_tiles("output")
    expected = read_tree(tmp_path)
    (missing_path := Path("output/maps/48.tif")).unlink()
    assert translate_tiles("output").outputs == [missing_path]
    assert read_tree(tmp_path) == expected


def test_corrupt_tile_does_not_fail_its_block(translate_tiles, street_pixels):
    transform = UTM_TRANSFORM @ Affine.translation(96, 0)
    path = write_raster(Path("tiles/96.tif"), street_pixels[:40, :96], transform)
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(aeromap.FolderError, match=r"1 input files failed.*96\.tif") as caught:
        translate_tiles("output")
    assert [read_raster(path).shape[:2] for path in caught.value.outputs] == [(40, 48)] * 4
