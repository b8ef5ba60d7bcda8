import csv
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import shapely
from affine import Affine
from helpers import UTM, write_raster
from PIL import Image
from rasterio.warp import transform, transform_bounds
from synthetic_models import LEVELS_PER_CHANNEL
from typer.testing import CliRunner

import aeromap
from aeromap.cli.app import app
from aeromap.core.classes import BUILDING, CLASS_OF_MAP_LABEL, ROAD, WATER
from aeromap.imagery.open import open_scene
from aeromap.imagery.options import ReadOptions
from aeromap.inference.loader import load_model
from aeromap.model_file.registry import open_model_file
from aeromap.preparation.pairs import PairExtractor
from aeromap.preparation.references.vector import VectorReference
from aeromap.rendering.theme import load_theme

TUTORIAL_PATH = Path(__file__).parents[2] / "docs/guides/fine-tuning.md"


def assemble_masks(directory, shape):
    """The masks of a dataset on the scene's grid, with -1 where there is none."""
    classes = np.full(shape, -1)
    for path in directory.glob("*/labels/*.png"):
        mask, (row, column) = np.asarray(Image.open(path)), map(int, re.findall(r"\d+", path.stem))
        height, width = mask.shape
        classes[row * height : (row + 1) * height, column * width : (column + 1) * width] = mask
    return classes


def test_matching_vectors_are_kept_unshifted_and_split_at_one_end(scene_path, truth, tmp_path):
    vectors, directory = truth.write_geopackage(tmp_path / "town.gpkg"), tmp_path / "dataset"
    dataset = aeromap.prepare(scene_path, directory, vectors=vectors, val_share=0.3)
    assert dataset.labelled == ["road", "building", "water"]
    assert dataset.shift_m == (0, 0) and dataset.dropped == {"a blank map": 2}
    classes = assemble_masks(directory, truth.classes.shape)
    assert min(truth.measure_iou(classes, index) for index in (ROAD, BUILDING, WATER)) > 0.9
    rows = list(csv.DictReader((directory / "pairs.csv").read_text().splitlines()))
    train_x, val_x = ([float(r["x"]) for r in rows if r["part"] == p] for p in ("train", "val"))
    assert (len(train_x), len(val_x)) == (dataset.train, dataset.val) == (7, 3)
    assert max(train_x) < min(val_x) and len(list(directory.glob("val/*/*.png"))) == 9
    assert Image.open(directory / "contact-sheet.jpg").width > 1000
    with pytest.raises(aeromap.OutputError, match="already exists"):
        aeromap.prepare(scene_path, directory, vectors=vectors)


def test_offset_of_vectors_is_corrected(scene_path, truth, tmp_path):
    vectors = truth.write_layer(BUILDING, tmp_path / "buildings.gpkg", offset_m=(7.2, 4.8))
    dataset = aeromap.prepare(scene_path, tmp_path / "dataset", vectors=vectors)
    assert dataset.shift_m == pytest.approx((-7.2, 4.8), abs=1.25)  # One pixel.
    assert dataset.val_shift_m == pytest.approx((-7.2, 4.8), abs=1.25)
    assert truth.measure_iou(assemble_masks(dataset.path, truth.classes.shape), BUILDING) > 0.75


def test_offset_is_exact_with_an_exact_model(truth, lookup_model, tmp_path):
    pixels = np.dstack([truth.classes * LEVELS_PER_CHANNEL + LEVELS_PER_CHANNEL // 2] * 3)
    scene_path = write_raster(tmp_path / "scene.tif", pixels, truth.transform)
    vectors = truth.write_layer(BUILDING, tmp_path / "buildings.gpkg", offset_m=(7.2, 4.8))
    with open_scene(scene_path, ReadOptions()) as scene:
        reference = VectorReference([vectors], scene, load_theme("classic"))
        extractor = PairExtractor(scene, reference)
        model = load_model(open_model_file(lookup_model))
        alignment = extractor.estimate_alignment(extractor.tiles, model)
    assert extractor.get_offset_m(alignment) == pytest.approx((-7.2, 4.8), abs=0.1)


def test_validation_split_does_not_depend_on_the_model(
    scene_path, truth, lookup_model, tmp_path, monkeypatch
):
    map_pixels = truth.map_pixels.copy()
    map_pixels[100:200, 300:] = np.rot90(map_pixels[100:200, :100])
    shifted_transform = truth.transform @ Affine.translation(4, 3)
    map_path = write_raster(tmp_path / "map.tif", map_pixels, shifted_transform)
    splits = []
    for index, model in enumerate(["carto", lookup_model]):
        monkeypatch.setattr("aeromap.preparation.build.DEFAULT_MODEL", model)
        dataset = aeromap.prepare(scene_path, tmp_path / str(index), map=map_path, val_share=0.4)
        paths = dataset.path.glob("val/*/*.png")
        splits.append({path.relative_to(dataset.path): path.read_bytes() for path in paths})
    assert splits[0] == splits[1] and Path("val/B/r001c003.png") in splits[0]


def test_bbox_limits_the_dataset(scene_path, truth, tmp_path):
    left, top = truth.transform @ (0, 0)
    bbox = transform_bounds(UTM, "EPSG:4326", left, top - 240, left + 240, top)
    vectors = truth.write_layer(ROAD, tmp_path / "roads.gpkg")
    dataset = aeromap.prepare(scene_path, tmp_path / "dataset", vectors=vectors, bbox=bbox)
    rows = list(csv.DictReader((dataset.path / "pairs.csv").read_text().splitlines()))
    assert len(rows) == 4 and max(float(row["x"]) for row in rows) < left + 240


def test_labels_are_unknown_outside_a_polygon(scene_path, truth, tmp_path):
    left, top = truth.transform @ (0, 0)
    outline = np.add([(40, 0), (240, 0), (240, -240), (0, -240), (0, -40)], (left, top))
    aoi = shapely.Polygon(np.column_stack(transform(UTM, "EPSG:4326", *outline.T)))
    map_path = write_raster(tmp_path / "classes.tif", truth.classes, truth.transform)
    dataset = aeromap.prepare(scene_path, tmp_path / "dataset", map=map_path, aoi=aoi, val_share=0)
    mask = np.asarray(Image.open(dataset.path / "train/labels/r000c000.png"))
    assert (mask[:12, :12] == 255).all() and (mask[25:, 25:] != 255).all()


def test_unusable_pairs_are_rejected_with_their_reasons(scene_pixels, truth, tmp_path):
    pixels, map_pixels = scene_pixels.copy(), truth.map_pixels.copy()
    pixels[:100, 100:200], pixels[:100, 200:300], pixels[:50, 300:] = 0, 250, 0
    map_pixels[100:200, 200:300] = (232, 229, 222)
    map_pixels[100:200, 100:200] = np.rot90(map_pixels[100:200, :100])
    # The inverted palette is unknown, so only edges can be compared.
    map_path = write_raster(tmp_path / "map.tif", 255 - map_pixels[:260], truth.transform)
    scene_path = write_raster(tmp_path / "scene.tif", pixels, truth.transform, nodata=0)
    dataset = aeromap.prepare(scene_path, tmp_path / "dataset", map=map_path, val_share=0)
    assert dataset.labelled == [] and dataset.dropped == {
        "no imagery": 1,
        "blank imagery, such as cloud": 1,
        "gaps in the imagery": 1,
        "a blank map": 1,
        "the map does not match the imagery": 1,
        "beyond the map": 4,
    }


def test_invalid_arguments_raise_and_write_nothing(scene_pixels, scene_path, truth, tmp_path):
    unlabelled = truth.write_layer(BUILDING, tmp_path / "data.shp")
    distant_roads = truth.write_layer(ROAD, tmp_path / "roads.gpkg", offset_m=(9000, 0))
    without_crs = truth.write_layer(BUILDING, tmp_path / "buildings.shp")
    without_crs.with_suffix(".prj").unlink()
    distant_transform = truth.transform @ Affine.translation(9000, 0)
    distant_map = write_raster(tmp_path / "map.tif", truth.map_pixels, distant_transform)
    expected_files = set(tmp_path.iterdir())
    for imagery, options, message in (
        (scene_path, {}, "either `map` or `vectors`"),
        (scene_path, {"map": distant_map, "val_share": 1}, "`val_share`=1"),
        (scene_path, {"vectors": unlabelled}, "building=data.shp"),
        (scene_path, {"vectors": f"cars={unlabelled}"}, "'cars' is not one of"),
        (scene_path, {"vectors": [distant_roads]}, "check its CRS"),
        (scene_path, {"vectors": without_crs}, r"\.prj"),
        (scene_path, {"vectors": scene_path}, "cannot be read as vectors"),
        (scene_path, {"map": distant_map}, "12: beyond the map"),
        (scene_pixels, {"map": distant_map}, "both be georeferenced"),
        (scene_pixels, {"map": scene_pixels[:100]}, "aspect ratio"),
        (scene_pixels[:50, :50], {"map": scene_pixels[:50, :50]}, "too small"),
    ):
        with pytest.raises(aeromap.AeromapError, match=message):
            aeromap.prepare(imagery, tmp_path / "dataset", **options)
    assert set(tmp_path.iterdir()) == expected_files


def test_fine_tuning_tutorial_keeps_unlabelled_roads(scene_path, truth, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(scene_path, "city.tif")
    truth.write_layer(BUILDING, "buildings.gpkg")
    lines = re.findall(r"^aeromap (.*)", TUTORIAL_PATH.read_text(encoding="utf-8"), re.MULTILINE)
    Path("small.toml").write_text("[training]\nbatch_size = 2\ncrop_px = 64\nloader_workers = 0")
    budget = "--max-steps 3 --config small.toml"
    commands = [shlex.split(re.sub(r"--max-\S+ \d+", budget, line)) for line in lines]
    assert [command[0] for command in commands] == ["prepare", "train", "compare", "translate"]
    for command in commands:
        result = CliRunner().invoke(app, command, catch_exceptions=False)
        assert result.exit_code == 0, result.output
    model_path = tmp_path / "run/model.aeromap"
    (model_file,) = aeromap.models(model_path)
    assert model_file.metadata.training[-1].data[0].resolution_m == pytest.approx(1.2, abs=0.01)
    base_roads, tuned_roads = (
        np.take(CLASS_OF_MAP_LABEL, aeromap.translate(scene_path, model=m, classes=True).classes)
        == ROAD
        for m in ("carto", model_path)
    )
    assert tuned_roads[base_roads].mean() > 0.85
