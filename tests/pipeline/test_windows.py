"""The map does not depend on the windows, and any image size translates at any resolution."""

import numpy as np
import pyogrio.raw
import pytest
import shapely
from affine import Affine
from helpers import read_raster, write_raster
from hypothesis import example, given
from hypothesis import strategies as st
from synthetic_models import make_metadata

import aeromap
from aeromap.core.window import Window
from aeromap.imagery.open import open_scene
from aeromap.imagery.options import ReadOptions
from aeromap.imagery.resample import ResampledImagery
from aeromap.pipeline.windows import select_window_px

pytestmark = pytest.mark.filterwarnings("ignore::aeromap.EmptyMapWarning")

RESOLUTIONS = st.sampled_from([0.15, 0.3, 0.5, 0.6, 0.905, 1.0, 1.2, 2.0]) | st.floats(0.1, 1.999)
SIDES = st.integers(1, 6).map(lambda multiple: 75 * multiple) | st.integers(1, 450)
# Each axis is rounded independently, so one long side per example is enough.
SIZES = st.tuples(SIDES, st.integers(1, 40)).flatmap(st.permutations)


@given(st.integers(1, 500), st.integers(-10_000, 10_000), st.integers(1, 10_000))
@example(75, 0, 8)
def test_transforming_an_exact_multiple_adds_no_pixel(cell_px, start, cell_count):
    cells = Window(start, start, start + cell_count, start + cell_count)
    transform = ~Affine.scale(cell_px / 32)
    assert cells.scale(cell_px, cell_px).transform(transform) == cells.scale(32, 32)


def test_transforming_keeps_a_partly_covered_pixel():
    assert Window(0, 0, 10, 10).transform(Affine.translation(-0.001, 0.001)) == Window(
        -1, 0, 10, 11
    )


@pytest.mark.parametrize("resolution", [0.5, 1.2, 2.5])
@pytest.mark.parametrize("draw", ["scores", "vectors"])
def test_window_size_and_thread_count_do_not_affect_the_map(town, resolution, draw):
    # The scene spans several output tiles and vectorization tiles.
    side_px = max(530, round(400 / resolution))
    rgb = np.tile(town, (2, 2, 1))[: 120 if resolution > 2 else side_px, : side_px + 1]
    options = {"resolution": resolution, "draw": draw, "confidence": True}
    expected = aeromap.translate(rgb, window=8192, threads=1, **options)
    actual = aeromap.translate(rgb, window=100, threads=3, **options)
    assert np.array_equal(actual.pixels, expected.pixels)
    assert np.array_equal(actual.confidence, expected.confidence)


def test_tiles_join_without_a_seam(town):
    pixels = aeromap.translate(town, resolution=1.2, draw="scores").pixels.astype(int)
    row_differences = np.abs(np.diff(pixels, axis=0)).mean((1, 2))
    neighbours = np.r_[row_differences[507:511], row_differences[512:516]]
    assert row_differences[511] <= 1.2 * neighbours.max()


@given(
    st.integers(1, 70),
    st.integers(1, 70),
    st.floats(0.2, 6),
    st.sampled_from(["scores", "vectors"]),
)
def test_every_pixel_of_a_tiny_image_is_rendered(town, height, width, resolution, draw):
    grey = town[200 : 200 + height, 250 : 250 + width, 1]
    result = aeromap.translate(grey, resolution=resolution, draw=draw)
    assert result.pixels.shape == (height, width, 4) and (result.pixels[..., 3] == 255).all()


@pytest.mark.parametrize(("width", "height"), [(300, 300), (600, 600), (1600, 1200)])
def test_common_image_sizes_translate(town, width, height):
    rgb = np.tile(town, (2, 2, 1))[:height, :width]
    assert aeromap.translate(rgb, resolution=0.6).pixels.shape == (height, width, 4)


@given(size=SIZES, resolution=RESOLUTIONS)
@example(size=(300, 300), resolution=0.6)
def test_any_size_and_resolution_gives_rasters_and_vectors(
    town, tmp_path_factory, size, resolution
):
    width, height = size
    directory = tmp_path_factory.mktemp("grid")
    transform = Affine(resolution, 0, 400_000, 0, -resolution, 5_200_000)
    scene = write_raster(directory / "scene.tif", town[-height:, -width:], transform)

    # UTM's scale factor makes these pixels 0.03% larger on the ground. Above 2 m, they are halved.
    factor = 2 if resolution == 2 else 1
    pixels = aeromap.translate(scene, draw="vectors").pixels
    assert pixels.shape == (factor * height, factor * width, 4) and pixels[..., 3].all()

    aeromap.translate(scene, directory / "map.gpkg", classes=directory / "classes.tif")
    classes = read_raster(directory / "classes.tif")
    assert classes.shape == (factor * height, factor * width, 1) and classes.max() < 255
    # Squaring can move a building's corner slightly outside the scene.
    footprint = shapely.box(*transform @ (0, height), *transform @ (width, 0)).buffer(5)
    for layer in (name for name, kind in pyogrio.list_layers(directory / "map.gpkg") if kind):
        geometry = shapely.from_wkb(pyogrio.raw.read(directory / "map.gpkg", layer=layer)[2])
        assert shapely.is_valid(geometry).all() and shapely.contains(footprint, geometry).all()


@pytest.mark.parametrize("resolution", [0.7, 0.35])
def test_reflection_at_the_edge_does_not_depend_on_the_window(resolution):
    """The last block of the read from 0 has fewer pixels than its reflection needs."""
    rgb = np.random.default_rng(0).integers(0, 256, (8, 1028, 3), np.uint8)
    with open_scene(rgb, ReadOptions(resolution=resolution)) as scene:
        imagery = ResampledImagery(scene, 0.7, (0, 0, 0))
        right = imagery.window.to_tile_indices(16).right * 16
        expected, actual = (imagery.read(Window(left, 0, right, 4)).pixels for left in (32, 0))
    assert np.array_equal(actual[:, 32:], expected)


@pytest.mark.parametrize(
    ("output", "multiply_adds_per_km2", "expected_px"),
    [("labels", 1e10, 3072), ("labels", 3e10, 2048), ("labels", None, 2048), ("rgb", 1e10, 2048)],
)
def test_only_a_small_segmentation_network_has_large_windows(
    output, multiply_adds_per_km2, expected_px
):
    update = {"output": output, "multiply_adds_per_km2": multiply_adds_per_km2}
    assert select_window_px(make_metadata(resolution_m=1).model_copy(update=update)) == expected_px
