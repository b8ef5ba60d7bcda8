"""The same imagery gives the same pixels and mask, however it is stored."""

import numpy as np
import pytest
import rasterio
from helpers import write_raster
from PIL import Image
from rasterio.enums import ColorInterp

import aeromap
from aeromap.core.window import Window
from aeromap.imagery.dataset import get_grid
from aeromap.imagery.open import open_scene
from aeromap.imagery.options import ReadOptions
from aeromap.imagery.raster_reader import RasterReader
from aeromap.imagery.sources import classify_source


@pytest.mark.parametrize(
    "convert",
    [
        lambda rgb: rgb.astype("uint16") * 257,
        lambda rgb: rgb.astype("int16"),
        lambda rgb: rgb.astype("float32"),
        lambda rgb: rgb / 255,
        lambda rgb: np.dstack([rgb, np.full_like(rgb[..., 0], 255)]),
        lambda rgb: np.dstack([rgb, np.full_like(rgb[..., 0], 255)]).astype("int16"),
    ],
)
def test_display_ready_values_are_not_stretched(read_scene, patch, tmp_path, convert):
    image = read_scene(write_raster(tmp_path / "a.tif", convert(patch)))
    assert np.array_equal(image.pixels, patch) and image.mask is None


def test_sensor_values_get_one_stretch_and_bgr_order(patch, tmp_path):
    infrared = patch[..., 1:2]
    values = (np.dstack([patch[..., ::-1], infrared]) / 255) ** 1.4 * 2000 + 100
    path = write_raster(tmp_path / "a.tif", values.astype("uint16"))
    with open_scene(path, ReadOptions()) as scene:
        pixels = scene.reader.read(scene.grid.window).pixels
        corner = scene.reader.read(Window(0, 0, 9, 9)).pixels
    assert any("bands: 3,2,1" in note and "`bands`" in note for note in scene.notes)
    assert np.array_equal(corner, pixels[:9, :9])
    for band in range(3):
        assert np.corrcoef(pixels[..., band].ravel(), patch[..., band].ravel())[0, 1] > 0.99
    assert pixels.min() == 0 and pixels.max() == 255


def test_options_override_bands_and_stretch(read_scene, patch, tmp_path):
    path = write_raster(tmp_path / "a.tif", patch[..., ::-1].astype("uint16") * 4 + 7)
    assert np.array_equal(read_scene(path, bands=[3, 2, 1], stretch=(7, 1027)).pixels, patch)


def test_bands_are_selected_by_description(read_scene, patch, tmp_path):
    path = write_raster(tmp_path / "a.tif", patch[..., [1, 0, 2, 0, 1]].astype("uint16") * 257)
    with rasterio.open(path, "r+") as dataset:
        dataset.descriptions = "NIR", "Red edge", "Blue", "Red", "Green"
    assert np.array_equal(read_scene(path).pixels, patch)


def test_infrared_tagged_as_alpha_is_not_a_mask(read_scene, patch, tmp_path):
    infrared = patch[..., 1].copy()
    infrared[:20, :20] = 0  # Water is black in infrared.
    path = write_raster(tmp_path / "a.tif", np.dstack([patch, infrared]))
    with rasterio.open(path) as dataset:
        assert dataset.colorinterp[3] == ColorInterp.alpha
    assert read_scene(path).mask is None


@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGBA"])
def test_png_colour_modes_convert_to_rgb(read_scene, patch, tmp_path, mode):
    image = Image.fromarray(patch).convert(mode)
    image.save(tmp_path / "a.png")
    assert np.array_equal(read_scene(tmp_path / "a.png").pixels, image.convert("RGB"))


@pytest.mark.parametrize("kind", ["nodata", "nan", "alpha", "mask", "option", "black", "white"])
def test_nodata_is_transparent_in_the_map(patch, tmp_path, kind):
    is_nodata = np.zeros(patch.shape[:2], bool)
    is_nodata[:50, :70] = True
    pixels, path = patch.copy(), tmp_path / "a.tif"
    pixels[is_nodata] = {"nodata": 255, "white": 255, "option": 251}.get(kind, 0)
    pixels[100, 100, 0] = 255  # One saturated band is not nodata.
    if kind == "nan":
        pixels = np.where(is_nodata[..., None], np.nan, pixels).astype("float32")
    if kind == "alpha":
        pixels = np.dstack([patch, np.uint8(255) * ~is_nodata])
    write_raster(path, pixels, nodata=255 if kind == "nodata" else None)
    if kind == "mask":
        with rasterio.open(path, "r+") as dataset:
            dataset.write_mask(~is_nodata)
    options = {"nodata": 255, "nodata_tolerance": 5} if kind == "option" else {}
    if kind in ("black", "white"):
        is_nodata[:51, :71] = True  # A detected collar is dilated by one pixel.
    for draw in ("scores", "vectors"):
        alpha = aeromap.translate(path, draw=draw, **options).pixels[..., 3]
        assert np.array_equal(alpha, 255 * ~is_nodata)


@pytest.mark.parametrize("fourth_band", ["alpha", "sparse_alpha", "infrared"])
def test_fourth_band_of_a_large_raster_is_classified_from_probes(
    read_scene, town, tmp_path, monkeypatch, fourth_band
):
    monkeypatch.setattr("aeromap.imagery.sampling.TYPICAL_BLOCK_PX", 1)
    monkeypatch.setattr("aeromap.imagery.sampling.MAX_PROBE_COUNT", 3)
    band = np.zeros(town.shape[:2], np.uint8)
    band[:, 100 : 200 if fourth_band == "sparse_alpha" else None] = 255
    expected_mask = band.copy()
    band[:, 99] = 9  # Only a sample with opaque pixels masks this column.
    if fourth_band == "infrared":
        band, expected_mask = town[..., 1], None
    image = read_scene(write_raster(tmp_path / "a.tif", np.dstack([town, band])))
    assert np.array_equal(image.mask, expected_mask)


@pytest.mark.parametrize("driver", ["PNG", "GTiff"])
def test_probes_have_the_values_of_their_windows(patch, tmp_path, driver):
    source = classify_source(write_raster(tmp_path / "a", patch, driver=driver))
    windows = [Window(0, 0, 9, 9), Window(50, 0, 59, 9), Window(20, 90, 40, 160)]
    with rasterio.open(source.path) as dataset:
        grid = get_grid(dataset)
        probes = RasterReader(dataset, source, ReadOptions(), grid, grid.window).read_probes(
            windows
        )
    for window, probe in zip(windows, probes, strict=True):
        assert np.array_equal(probe.values.transpose(1, 2, 0), patch[window.to_slices(grid.window)])
