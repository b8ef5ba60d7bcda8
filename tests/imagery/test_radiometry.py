import cv2
import numpy as np
import pytest
import rasterio
from affine import Affine
from helpers import UTM_TRANSFORM, write_raster
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays


def get_mean_error(actual, expected):
    return np.abs(actual.astype(int) - expected).mean()


def make_surface(colour, noise, variation):
    """Sensor noise on a surface that varies smoothly."""
    rng = np.random.default_rng(0)
    smooth = cv2.resize(rng.normal(0, variation, (4, 4)), (192, 160), interpolation=cv2.INTER_CUBIC)
    return (colour + smooth[..., None] + rng.normal(0, noise, (160, 192, 3))).clip(0, 255)


SURFACES = {
    "clear water": ((20, 40, 55), 2, 1),
    "turbid water": ((120, 125, 105), 3, 3),
    "choppy water": ((90, 110, 130), 12, 0),
    "field": ((150, 135, 95), 4, 3),
    "cloud": ((215, 215, 220), 1, 12),
}


@pytest.mark.parametrize(
    ("gain", "haze"), [(0.7, 65), (0.5, 110), (0.3, 140), (0.5, (70, 90, 110))]
)
@pytest.mark.parametrize("divisor", [None, 255])
def test_haze_is_removed(read_scene, patch, gain, haze, divisor):
    hazy = patch * gain + haze
    values = hazy / divisor if divisor else hazy.astype(np.uint8)
    assert get_mean_error(read_scene(values).pixels, patch) < 16 < get_mean_error(hazy, patch)


@pytest.mark.parametrize("surface", SURFACES)
def test_uniform_8_bit_surface_keeps_its_values(read_scene, surface):
    pixels = make_surface(*SURFACES[surface]).astype(np.uint8)
    assert np.array_equal(read_scene(pixels).pixels, pixels)


@pytest.mark.parametrize("seed", range(5))
def test_small_scene_of_cloud_is_not_corrected_for_haze(read_scene, seed):
    field = np.random.default_rng(seed).uniform(170, 250, (5, 5))
    cloud = cv2.resize(field, (64, 64), interpolation=cv2.INTER_CUBIC).clip(0, 255)
    pixels = np.dstack([cloud] * 3).astype(np.uint8)
    assert np.array_equal(read_scene(pixels).pixels, pixels)


@pytest.mark.parametrize("surface", SURFACES)
@pytest.mark.parametrize(("dtype", "white"), [("float32", 0.35), ("uint16", 3500)])
def test_uniform_sensor_surface_is_not_amplified(read_scene, surface, dtype, white):
    levels = make_surface(*SURFACES[surface])
    pixels = read_scene(((levels / 255) ** 1.4 * white + white / 100).astype(dtype)).pixels
    assert (pixels.std((0, 1)) < 1.5 * levels.std((0, 1))).all()


@pytest.mark.parametrize("cloud_rows", [2, 50])
def test_cloud_does_not_change_the_stretch(read_scene, patch, cloud_rows):
    reflectance = ((patch / 255) ** 2.2 * 0.35).astype("float32")
    cloud = np.full((cloud_rows, 192, 3), 0.8, "float32")
    pixels = read_scene(np.vstack([reflectance, cloud])).pixels
    assert get_mean_error(pixels[:160], read_scene(reflectance).pixels) < 3
    assert (pixels[160:] == 255).all()


def test_scale_and_offset_give_physical_values(read_scene, patch, tmp_path):
    reflectance = (patch / 255) ** 1.4 * 0.3 + 0.01
    paths = []
    for left, scale, offset in ((0, 1e-4, -0.1), (96, 2.75e-5, -0.2)):
        values = ((reflectance[:, left : left + 96] - offset) / scale).round().astype("uint16")
        transform = UTM_TRANSFORM @ Affine.translation(left, 0)
        paths.append(write_raster(tmp_path / f"{left}.tif", values, transform))
        with rasterio.open(paths[-1], "r+") as dataset:
            dataset.scales, dataset.offsets = [scale] * 3, [offset] * 3
    assert get_mean_error(read_scene(paths).pixels, read_scene(reflectance).pixels) < 1


@pytest.mark.parametrize(("dtype", "factor"), [("uint8", 1), ("uint16", 257)])
def test_white_is_zero_is_inverted(read_scene, patch, tmp_path, dtype, factor):
    values = (255 - patch[..., 1]).astype(dtype) * factor
    path = write_raster(tmp_path / "a.tif", values, photometric="MINISWHITE")
    assert np.array_equal(read_scene(path).pixels[..., 0], patch[..., 1])


def test_haze_removal_keeps_the_colour_of_vegetation(read_scene, patch):
    pixels = read_scene((patch[..., 1:2] * 0.3 + (110, 125, 100)).astype(np.uint8)).pixels
    red, green, blue = pixels.mean((0, 1))
    assert green > red > blue and pixels.min() < 25


@pytest.mark.filterwarnings("error")
@given(
    arrays(
        st.sampled_from(["uint8", "int8", "uint16", "int32", "uint64", "float32", "float64"]),
        st.tuples(st.sampled_from([5, 40]), st.sampled_from([5, 40]), st.sampled_from([1, 3, 4])),
    )
)
def test_any_values_are_read_without_a_warning(read_scene, values):
    image = read_scene(values, transform=UTM_TRANSFORM)
    assert image.pixels.shape == (*values.shape[:2], 3)


def test_map_is_not_corrected_for_haze(read_scene, patch):
    pale = patch // 2 + 110
    assert np.array_equal(read_scene(pale, is_map=True).pixels, pale)
