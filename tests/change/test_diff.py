import csv
import json
from functools import partial

import numpy as np
import pypdfium2
import pytest
import rasterio.warp
import shapely
from affine import Affine
from change_scenes import (
    HOUSES,
    OFFSET_M,
    SIDE_PX,
    TRANSFORM,
    draw_date,
    get_box,
    get_house,
    get_house_statuses,
    read_layer,
    write_dates,
    write_polygons,
)
from helpers import UTM, read_raster, write_raster
from typer.testing import CliRunner

import aeromap
from aeromap.change import style
from aeromap.cli.app import app
from aeromap.pipeline.job import Job

EXPECTED_STATUSES = {
    **dict.fromkeys(("kept", "kept_too", "south"), "unchanged"),
    "removed": "missing",
    "added": "new",
    "clouded": "not_observed",
}
# Keeps the red levels from which the lookup model reads the classes.
STRETCH = 0, 255


@pytest.fixture(scope="module")
def dates(tmp_path_factory):
    return write_dates(tmp_path_factory.mktemp("dates"))


@pytest.fixture(scope="module")
def run_diff(lookup_model):
    return partial(aeromap.diff, model=lookup_model, stretch=STRETCH, threads=1)


@pytest.fixture(scope="module")
def completed_job(dates, run_diff, tmp_path_factory):
    directory = tmp_path_factory.mktemp("outputs")
    zones = {"=north": get_box(0, 0, 400, 150), "south": get_box(0, 150, 400, 400)}
    result = run_diff(
        *dates,
        [directory / f"change.{s}" for s in ("gpkg", "geojson", "tif", "pdf", "mbtiles")],
        zones=write_polygons(directory / "zones.gpkg", "name", zones),
        json=directory / "counts.json",
        csv=directory / "counts.csv",
    )
    return result, directory


def test_buildings_have_their_status_and_the_offset_is_reported(completed_job):
    result, directory = completed_job
    assert get_house_statuses(directory / "change.gpkg") == EXPECTED_STATUSES
    assert result.offset_m == pytest.approx(OFFSET_M, abs=0.3)
    buildings = read_layer(directory / "change.gpkg", "buildings")
    probabilities = dict(zip(buildings["status"], buildings["change_probability"], strict=True))
    assert probabilities["missing"] > 0.9 > 0.1 > probabilities["unchanged"]
    assert np.isnan(probabilities["not_observed"])


def test_road_under_new_water_is_flooded(completed_job):
    counts = completed_job[0].counts
    assert counts["roads_m"]["flooded"] == pytest.approx(120 * 0.7, abs=25)
    assert counts["roads_m"]["missing"] == counts["roads_m"]["new"] == 0
    assert counts["water_m2"]["new"] == pytest.approx(90 * 120 * 0.7**2, rel=0.1)


def test_geojson_is_in_degrees_with_the_same_features(completed_job):
    result, directory = completed_job
    features = json.loads((directory / "change.geojson").read_text())["features"]
    buildings = [f for f in features if f["properties"]["class"] == "building"]
    assert len(buildings) == sum(result.counts["buildings"].values()) == len(HOUSES)
    assert buildings[0]["geometry"]["coordinates"][0][0] == pytest.approx([7.69, 46.95], abs=0.01)


def test_raster_and_sheet_draw_the_statuses_with_a_legend(completed_job):
    _, directory = completed_job
    pixels = read_raster(directory / "change.tif")
    for name, colour in (("removed", style.VERMILION), ("added", style.BLUE), ("kept", style.GREY)):
        x, y = np.add(HOUSES[name], 8) * len(pixels) // SIDE_PX
        assert tuple(pixels[y, x, :3]) == colour
    text = pypdfium2.PdfDocument(directory / "change.pdf")[0].get_textpage().get_text_range()
    assert "Building, missing" in text and "Road, flooded" in text and "Cloud or no" in text
    assert "Building, missing" in (directory / "change.tif.legend.svg").read_text()


def test_counts_are_written_by_zone(completed_job):
    result, directory = completed_job
    document = json.loads((directory / "counts.json").read_text())
    assert (document["counts"], document["zone_counts"]) == (result.counts, result.zone_counts)
    north, south = csv.DictReader((directory / "counts.csv").read_text().splitlines())
    assert north["zone"] == "'=north"
    assert (north["buildings_missing"], south["buildings_missing"]) == ("1", "0")
    assert int(south["roads_m_flooded"]) == result.counts["roads_m"]["flooded"]


def test_dates_may_differ_in_crs_resolution_and_extent(dates, run_diff, tmp_path):
    with rasterio.open(dates[1]) as source:
        transform, width, height = rasterio.warp.calculate_default_transform(
            source.crs, "EPSG:3857", SIDE_PX, SIDE_PX, *source.bounds, resolution=0.8
        )
        bands = np.zeros((3, height * 3 // 4, width), np.uint8)
        source_bands = rasterio.band(source, [1, 2, 3])
        rasterio.warp.reproject(source_bands, bands, dst_transform=transform, dst_crs="EPSG:3857")
    after = write_raster(
        tmp_path / "a.tif", bands.transpose(1, 2, 0), transform, "EPSG:3857", nodata=0
    )
    result = run_diff(dates[0], after, tmp_path / "change.gpkg")
    assert result.offset_m == pytest.approx(OFFSET_M, abs=0.5)
    expected = EXPECTED_STATUSES | {"south": "not_observed"}
    assert get_house_statuses(tmp_path / "change.gpkg") == expected


def test_nodata_on_the_earlier_date_is_not_new(dates, run_diff, tmp_path):
    pixels = draw_date(False)
    pixels[:70, 135:185] = 0
    before = write_raster(tmp_path / "before.tif", pixels, TRANSFORM, nodata=0)
    run_diff(before, dates[1], tmp_path / "change.gpkg")
    expected = EXPECTED_STATUSES | {"added": "not_observed"}
    assert get_house_statuses(tmp_path / "change.gpkg") == expected


@pytest.mark.parametrize("has_before", [True, False])
def test_footprints_keep_their_geometry_and_identifier(dates, run_diff, tmp_path, has_before):
    transform = TRANSFORM if has_before else TRANSFORM @ Affine.translation(5, 3)
    houses = {name: get_house(name, transform) for name in HOUSES if name != "added"}
    footprints = write_polygons(tmp_path / "cadastre.gpkg", "id", houses)
    output = tmp_path / "change.gpkg"
    run_diff(dates[0] if has_before else None, dates[1], output, footprints=footprints)
    buildings = read_layer(output, "buildings")
    identifiers = [identifier or "added" for identifier in buildings["footprint_id"]]
    assert dict(zip(identifiers, buildings["status"], strict=True)) == EXPECTED_STATUSES
    assert shapely.hausdorff_distance(buildings["geometry"][:5], list(houses.values())).max() < 1e-6


@pytest.mark.parametrize("parameter", ["bbox", "aoi"])
def test_area_limits_the_comparison(dates, run_diff, parameter):
    bounds = rasterio.warp.transform_bounds(UTM, "EPSG:4326", *get_box(0, 0, 140, 140).bounds)
    area = bounds if parameter == "bbox" else shapely.box(*bounds)
    counts = run_diff(*dates, **{parameter: area}).counts["buildings"]
    assert (counts["missing"], counts["new"], counts["unchanged"]) == (1, 0, 2)


def test_much_larger_scene_is_cropped_to_the_overlap(dates, run_diff, tmp_path):
    pixels = np.pad(draw_date(False), ((0, 0), (0, 5 * SIDE_PX), (0, 0)), "edge")
    result = run_diff(write_raster(tmp_path / "wide.tif", pixels, TRANSFORM), dates[1])
    assert result.counts["buildings"]["missing"] == 1
    assert result.pixels.shape[1] < 2 * result.pixels.shape[0]


def test_plain_images_without_features_have_zero_counts(run_diff):
    ground = draw_date(False)[210:275]
    result = run_diff(ground, ground[2:, 2:], resolution=0.7)
    assert result.offset_m == pytest.approx((-1.4, 1.4), abs=0.3)
    assert not any(any(counts.values()) for counts in result.counts.values())


def test_interrupted_job_resumes_in_the_later_date(run_diff, tmp_path, monkeypatch):
    paths = [
        write_raster(
            tmp_path / f"{index}.tif", np.tile(draw_date(index)[:100], (1, 3, 1)), TRANSFORM
        )
        for index in (0, 1)
    ]
    prefetch_task, windows = Job.prefetch_task, []

    def prefetch_or_interrupt(job, task):
        windows.append((job.plan.scene.name[-5], task.window))
        if len(windows) == 4:
            raise KeyboardInterrupt
        return prefetch_task(job, task)

    monkeypatch.setattr(Job, "prefetch_task", prefetch_or_interrupt)
    with pytest.raises(KeyboardInterrupt):
        run_diff(*paths, tmp_path / "change.gpkg", window=512)
    result = run_diff(*paths, tmp_path / "change.gpkg", window=512)
    assert "before: resuming: 2 of 2 windows are done" in result.notes
    assert {date for date, _ in windows[4:]} == {"1"}
    assert result.counts["buildings"]["missing"] == 3
    assert sorted(path.name for path in tmp_path.iterdir()) == ["0.tif", "1.tif", "change.gpkg"]


@pytest.mark.parametrize(
    ("pixels", "transform", "crs", "message"),
    [
        (draw_date(True), TRANSFORM @ Affine.translation(900, 0), UTM, "do not overlap"),
        (draw_date(True), TRANSFORM, "EPSG:32718", "do not overlap"),
        (draw_date(False, seed=1)[210:275], TRANSFORM, UTM, "cannot be registered"),
        (draw_date(True), TRANSFORM, None, "not georeferenced"),
    ],
)
def test_incomparable_scenes_are_refused(
    dates, run_diff, tmp_path, pixels, transform, crs, message
):
    after = write_raster(tmp_path / "after.tif", pixels, transform, crs)
    with pytest.raises(aeromap.ImageryError, match=message):
        run_diff(dates[0], after, tmp_path / "change.gpkg", json=tmp_path / "counts.json")
    assert list(tmp_path.iterdir()) == [after]


def test_invalid_files_are_refused(dates, run_diff, tmp_path):
    distant = write_polygons(tmp_path / "distant.gpkg", "id", {"a": shapely.box(0, 0, 9, 9)})
    for parameter in ("footprints", "zones"):
        with pytest.raises(aeromap.DatasetError, match=f"`{parameter}` has no"):
            run_diff(*dates, **{parameter: distant})
    with pytest.raises(aeromap.SettingsError, match="`before` is needed"):
        run_diff(None, dates[1])
    with pytest.raises(aeromap.OutputError, match="is an input"):
        run_diff(*dates, dates[1], overwrite=True)
    with pytest.raises(aeromap.OutputError, match="overlaps"):
        run_diff(*dates, json=tmp_path / "counts", csv=tmp_path / "counts")


def test_command_prints_the_offset_and_the_counts(dates, lookup_model, tmp_path):
    options = [tmp_path / "change.gpkg", "--model", lookup_model, "--stretch", "0,255"]
    result = CliRunner().invoke(app, ["diff", *map(str, [*dates, *options])])
    assert "m east, 2.1 m south" in result.stdout
    rows = [line.split() for line in result.stdout.splitlines()]
    assert ["buildings", "1", "-", "1", "3", "|", "0", "1"] in rows
    result = CliRunner().invoke(app, ["diff", *map(str, [dates[1], *options])])
    assert result.exit_code == 2 and "--footprints" in result.stderr


@pytest.mark.parametrize("status", ["missing", "new"])
def test_road_that_one_date_lacks_has_changed(run_diff, status):
    with_road, without_road = draw_date(False), draw_date(False)
    without_road[180:200, 100:] = without_road[220:240, 100:]
    images = (with_road, without_road) if status == "missing" else (without_road, with_road)
    counts = run_diff(*images, resolution=0.7).counts["roads_m"]
    assert counts[status] == pytest.approx(220 * 0.7, abs=30)
    assert counts["unchanged"] == pytest.approx(100 * 0.7, abs=30)
