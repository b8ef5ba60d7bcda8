"""Undeclared fill is nodata, and imagery of the same value is not."""

import cv2
import numpy as np
import pytest
from helpers import UTM, UTM_TRANSFORM, write_raster
from rasterio.control import GroundControlPoint

from aeromap.core.window import Window
from aeromap.imagery.open import open_scene
from aeromap.imagery.options import ReadOptions

REGIONS = {
    "left": np.s_[:, :40],
    "thin bottom": np.s_[-5:],
    "corner": np.s_[-30:, -30:],
    "middle of the top": np.s_[:50, 50:150],
}


def fill_region(pixels, region, fill):
    pixels, is_filled = pixels.copy(), np.zeros(pixels.shape[:2], np.uint8)
    pixels[region], is_filled[region] = fill, 1
    return pixels, is_filled


def assert_mask_matches(mask, is_filled, tolerance_px=1):
    is_near = cv2.dilate(is_filled, np.ones((2 * tolerance_px + 1,) * 2, np.uint8))
    assert not mask[is_filled > 0].any() and mask[is_near == 0].all()


@pytest.mark.parametrize("region", REGIONS)
@pytest.mark.parametrize("fill", [0, 255])
def test_only_the_collar_is_masked(read_scene, patch, tmp_path, region, fill):
    pixels, is_filled = fill_region(patch, REGIONS[region], fill)
    pixels[80:120, 80:120] = fill  # A shadow or a roof.
    assert_mask_matches(read_scene(write_raster(tmp_path / "a.tif", pixels)).mask, is_filled)


@pytest.mark.parametrize(
    ("dtype", "fill", "nodata"),
    [
        ("uint16", 65535, None),
        ("uint16", 0, None),
        ("uint16", 4095, 0),
        ("int16", -9999, None),
        ("int16", -32768, None),
        ("int32", -123456, None),
        ("float32", -1, None),
        ("float32", 1e20, None),
        ("float32", np.finfo("float32").min, -3.40282e38),
        ("float64", -8888.888888, -8888.89),
    ],
)
def test_fill_does_not_set_the_stretch(read_scene, patch, tmp_path, dtype, fill, nodata):
    values, is_filled = fill_region(patch.astype(dtype) * 8 + 20, np.s_[:, -60:], fill)
    image = read_scene(write_raster(tmp_path / "a.tif", values, nodata=nodata))
    expected = read_scene(values[:, :-60]).pixels[:, :-1]
    assert_mask_matches(image.mask, is_filled)
    assert np.abs(image.pixels[:, :-61].astype(int) - expected).mean() < 1


def test_sentinel_is_masked_inside_the_scene(read_scene, patch):
    values, is_filled = fill_region(patch.astype("int16") * 8, np.s_[70:73, 70:73], -9999)
    assert_mask_matches(read_scene(values).mask, is_filled, 0)


@pytest.mark.parametrize("nodata", [None, 0])
def test_jpeg_smear_is_masked_in_any_window(patch, tmp_path, nodata):
    is_filled = (np.add.outer(np.arange(160), np.arange(192) * 0.7) < 90).astype(np.uint8)
    pixels = np.where(is_filled[..., None], 0, patch).astype(np.uint8)
    options = {"compress": "jpeg", "photometric": "ycbcr", "nodata": nodata}
    with open_scene(write_raster(tmp_path / "a.tif", pixels, **options), ReadOptions()) as scene:
        mask, window = scene.reader.read_mask(scene.grid.window), Window(41, 37, 77, 70)
        assert np.array_equal(scene.reader.read_mask(window), mask[37:70, 41:77])
    # The tip of the wedge is narrower than the smear.
    assert_mask_matches(mask[4:, 4:], is_filled[4:, 4:], 12)


def test_collar_of_a_large_scene_is_found_from_probes(read_scene, patch, tmp_path, monkeypatch):
    monkeypatch.setattr("aeromap.imagery.sampling.TYPICAL_BLOCK_PX", 1)
    monkeypatch.setattr("aeromap.imagery.collar.MAX_OVERVIEW_PX", 64)
    pixels, is_filled = fill_region(patch, REGIONS["middle of the top"], 0)
    assert_mask_matches(read_scene(write_raster(tmp_path / "a.tif", pixels)).mask, is_filled)


def test_only_a_black_collar_is_masked_without_georeferencing(read_scene, patch):
    black, white = patch.copy(), patch.copy()
    black[:, :40], white[:, :40] = 0, 255
    mask = read_scene(black).mask
    assert not mask[:, :40].any() and mask[:, 44:].all()
    assert read_scene(white).mask is None


def test_saturated_cloud_at_the_border_is_not_a_collar(read_scene, patch, tmp_path):
    opacity = np.clip(np.linspace(1.5, -0.5, 192), 0, 1)[None, :, None]
    pixels = (patch + (255 - patch) * opacity).round().astype(np.uint8)
    assert read_scene(write_raster(tmp_path / "a.tif", pixels)).mask is None


def test_missing_sheet_inside_a_merged_mosaic_is_masked(read_scene, town, tmp_path):
    pixels, is_filled = fill_region(town[:200, :200], np.s_[30:170, 30:170], 0)
    assert_mask_matches(read_scene(write_raster(tmp_path / "a.tif", pixels)).mask, is_filled)


def test_collar_is_masked_after_rectification(read_scene, patch, tmp_path):
    pixels, is_filled = fill_region(patch, REGIONS["left"], 0)
    corners = [(0, 0), (192, 0), (0, 160), (192, 160)]
    points = [GroundControlPoint(y, x, *(UTM_TRANSFORM @ (x, y))) for x, y in corners]
    image = read_scene(write_raster(tmp_path / "a.tif", pixels, None, gcps=points))
    assert_mask_matches(image.mask, is_filled)


def test_vrt_gap_is_masked(read_scene, patch_tif, tmp_path):
    rectangles = [(0, 0, 192, 70), (0, 80, 192, 80), (0, 70, 90, 10), (100, 70, 92, 10)]
    attributes = ['xOff="{}" yOff="{}" xSize="{}" ySize="{}"'.format(*r) for r in rectangles]
    sources = "".join(
        f"<SimpleSource><SourceFilename>{patch_tif}</SourceFilename>"
        f"<SrcRect {text}/><DstRect {text}/></SimpleSource>"
        for text in attributes
    )
    (tmp_path / "a.vrt").write_text(
        f'<VRTDataset rasterXSize="192" rasterYSize="160"><SRS>{UTM}</SRS>'
        f"<GeoTransform>{str(UTM_TRANSFORM.to_gdal())[1:-1]}</GeoTransform>"
        f'<VRTRasterBand dataType="Byte" band="1">{sources}</VRTRasterBand></VRTDataset>'
    )
    mask = read_scene(tmp_path / "a.vrt").mask
    assert_mask_matches(mask, fill_region(mask, np.s_[70:80, 90:100], 0)[1], 0)


@pytest.mark.parametrize("ramp_px", [40, 190])
def test_feathered_alpha_is_a_mask(read_scene, patch, tmp_path, ramp_px):
    alpha = np.broadcast_to(np.clip((np.arange(192) - 1) / ramp_px, 0, 1) * 255, (160, 192))
    path = write_raster(tmp_path / "a.tif", np.dstack([patch, alpha.astype(np.uint8)]))
    assert np.array_equal(read_scene(path).mask > 0, alpha >= 128)
