"""Vector references on a blank scene of 1,000 x 1,000 m. Coordinates are metres, right and down."""

import json
import re

import numpy as np
import pytest
import shapely
from affine import Affine
from helpers import UTM, write_raster
from rasterio import warp

import aeromap
from aeromap.core.classes import BUILDING, GREEN, LAND, ROAD, WATER
from aeromap.datasets.images import is_class_unknown
from aeromap.errors import LabelWarning
from aeromap.imagery.open import open_scene
from aeromap.imagery.options import ReadOptions
from aeromap.preparation.references.layer_labels import label_layer
from aeromap.preparation.references.vector import VectorReference
from aeromap.rendering.theme import load_theme
from aeromap.writers.vector_layers import LAYER_SCHEMAS

PIXEL_SIZE_M, LEFT_M, TOP_M = 4, 500_000, 4_500_000
HOUSES = [shapely.box(x, y, x + 16, y + 12) for x in range(20, 400, 40) for y in range(20, 400, 40)]
STREETS = [shapely.LineString([(x, -20), (x, 1020)]) for x in range(4, 1001, 124)]
POND = shapely.Point(200, 600).buffer(40).exterior
RESIDENTIAL = {"highway": "residential"}


@pytest.fixture(scope="module")
def blank_scene(tmp_path_factory):
    pixels = np.random.default_rng(0).integers(60, 200, (250, 250, 3), dtype="uint8")
    transform = Affine(PIXEL_SIZE_M, 0, LEFT_M, 0, -PIXEL_SIZE_M, TOP_M)
    return write_raster(tmp_path_factory.mktemp("blank") / "scene.tif", pixels, transform)


def convert_to_degrees(points):
    x, y = points.T
    return np.column_stack(warp.transform(UTM, "EPSG:4326", LEFT_M + x, TOP_M - y))


def write_geojson(path, geometries, properties=None):
    features = [
        {"type": "Feature", "geometry": geometry.__geo_interface__, "properties": properties or {}}
        for geometry in shapely.transform(geometries, convert_to_degrees)
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def write_osm(path, ways, bounds_m=None):
    """The IDs are negative and descend. Without bounds, ways precede nodes, as in Overpass."""
    node_ids, lines = {}, []
    for way_id, (line, tags) in enumerate(ways, 1):
        points = map(tuple, convert_to_degrees(shapely.get_coordinates(line)).tolist())
        references = [node_ids.setdefault(point, -1 - len(node_ids)) for point in points]
        lines += [f'<way id="{-way_id}">', *(f'<nd ref="{ref}"/>' for ref in references)]
        lines += [*(f'<tag k="{key}" v="{value}"/>' for key, value in tags.items()), "</way>"]
    nodes = [f'<node id="{ref}" lon="{x:.7f}" lat="{y:.7f}"/>' for (x, y), ref in node_ids.items()]
    (west, north), (east, south) = convert_to_degrees(np.array(bounds_m or [(0, 0), (1000, 1000)]))
    bounds = f'<bounds minlat="{south}" minlon="{west}" maxlat="{north}" maxlon="{east}"/>'
    elements = [bounds, *nodes, *lines] if bounds_m else [*lines, *nodes]
    path.write_text("\n".join(['<osm version="0.6">', *elements, "</osm>"]))
    return path


def get_state(mask, class_index, x_m, y_m):
    """True or False if the mask determines whether the point has the class, else None."""
    pixel = mask[y_m // PIXEL_SIZE_M, x_m // PIXEL_SIZE_M]
    return None if is_class_unknown(pixel, class_index) else pixel == class_index


def test_each_class_is_unknown_outside_its_layer(read_reference, blank_scene, tmp_path):
    # The houses form an L, whose bounding box is the whole scene.
    houses = [
        shapely.box(x, y, x + 16, y + 12)
        for x in range(20, 1000, 40)
        for y in range(20, 1000, 40)
        if min(x, y) < 200
    ]
    buildings = write_geojson(tmp_path / "buildings.geojson", houses)
    roads = write_geojson(tmp_path / "roads.geojson", STREETS)
    mask, _ = read_reference(blank_scene, vectors=[buildings, roads])
    points = (28, 24), (48, 900), (440, 440), (930, 930)
    assert [get_state(mask, BUILDING, *point) for point in points] == [True, False, None, None]
    assert {get_state(mask, ROAD, *point) for point in points} == {False}
    assert read_reference(blank_scene, vectors=[buildings])[0][200, 200] == 255


def test_scattered_farms_cover_the_fields_between_them(read_reference, blank_scene, tmp_path):
    farms = [shapely.box(x, y, x + 20, y + 20) for x in (20, 490, 960) for y in (20, 490, 960)]
    mask, _ = read_reference(blank_scene, vectors=[write_geojson(tmp_path / "house.json", farms)])
    assert get_state(mask, BUILDING, 250, 250) == np.False_


def test_osm_is_unknown_beyond_its_bounds(read_reference, blank_scene, tmp_path):
    ways = [(street, RESIDENTIAL) for street in STREETS]
    path = write_osm(tmp_path / "wow!.osm", ways, [(0, 0), (1000, 400)])
    mask, _ = read_reference(blank_scene, vectors=[path])
    points = (128, 200), (128, 800), (190, 200), (190, 800)
    assert [get_state(mask, ROAD, *point) for point in points] == [True, True, False, None]


@pytest.mark.parametrize(
    ("coastline", "expected"),
    [
        ([(700, 1100), (650, 500), (700, -100)], [True, False]),
        ([(700, 1100), (650, 500)], [None, None]),  # It ends inside the scene.
        ([(700, -100), (650, 500), (700, 1100)], [None, None]),  # It is reversed.
    ],
)
def test_the_sea_is_never_land(read_reference, blank_scene, tmp_path, coastline, expected):
    coast = {"natural": "coastline"}
    island = shapely.box(850, 200, 910, 260, ccw=False).exterior
    ways = [(shapely.LineString(coastline), coast), (island, coast), (POND, {"natural": "water"})]
    ways += [(house.exterior, {"building": "yes"}) for house in HOUSES]
    ways.append((shapely.box(870, 220, 890, 240).exterior, {"building": "hut"}))
    mask, _ = read_reference(blank_scene, vectors=[write_osm(tmp_path / "coast.osm", ways)])
    sea, town, shore = (get_state(mask, WATER, *p) for p in [(850, 700), (48, 48), (860, 230)])
    assert [sea, town] == expected and not shore
    assert get_state(mask, WATER, 200, 600)


def test_waterway_areas_are_filled_and_omissions_counted(read_reference, blank_scene, tmp_path):
    ways = [
        (shapely.box(100, 100, 300, 300).exterior, {"waterway": "dock"}),
        (shapely.box(400, 100, 600, 300).exterior, {"waterway": "riverbank"}),
        (shapely.box(700, 100, 900, 300).exterior, {"waterway": "canal"}),
        (shapely.box(100, 500, 200, 600).exterior, {"building": "yes", "location": "underground"}),
        (STREETS[5], {"highway": "footway"}),
    ]
    path = write_osm(tmp_path / "harbour.osm", ways)
    mask, labelled_classes = read_reference(blank_scene, vectors=[path])
    assert labelled_classes == {WATER}
    points = (200, 200), (500, 200), (700, 200), (800, 200)
    assert [bool(get_state(mask, WATER, *point)) for point in points] == [True, True, True, False]
    with open_scene(blank_scene, ReadOptions()) as scene:
        note = VectorReference([path], scene, load_theme("classic")).notes[0]
    assert note == "harbour.osm: 3 water; left out 1 paths or streams, 1 underground"


def test_a_class_prefix_selects_from_an_osm_extract(read_reference, blank_scene, tmp_path):
    ways = [(HOUSES[0].exterior, {"building": "yes"}), (POND, {"leisure": "park"})]
    path = write_osm(tmp_path / "town.osm", ways)
    mask, labelled_classes = read_reference(blank_scene, vectors=[f"building={path}"])
    assert labelled_classes == {BUILDING} and mask[150, 50] not in (BUILDING, GREEN, LAND)


@pytest.mark.parametrize("name", ["Salt_Lake_City", "Twin_Lakes", "Tobacco_Road", "Oak_Park"])
def test_a_toponym_does_not_label_houses(read_reference, blank_scene, tmp_path, name):
    path = write_geojson(tmp_path / f"{name}.geojson", HOUSES)
    with pytest.raises(aeromap.DatasetError, match=f"specify its class, as in building={name}"):
        read_reference(blank_scene, vectors=[path])
    write_geojson(path, HOUSES, {"class": "building", "type": "house"})
    assert read_reference(blank_scene, vectors=[path])[1] == {BUILDING}


def test_attributes_override_only_an_inferred_layer_class():
    geometry, tags = np.array([POND.convex_hull] * 2), [{"building": "yes"}, {}]
    assert label_layer(geometry, tags, ["parks"]).labels.tolist() == ["building"]
    assert label_layer(geometry, tags, [], "green").labels.tolist() == ["green", "green"]
    assert label_layer(geometry, [{}, {}], ["town_lakes"]).labels.tolist() == ["water", "water"]


@pytest.mark.parametrize(
    ("pattern", "replacement"), [('"Feature"', '"feature."'), (r"\[\[\[[\d.]+", "[[[null")]
)
def test_a_malformed_geojson_feature_warns(
    read_reference, blank_scene, tmp_path, pattern, replacement
):
    path = write_geojson(tmp_path / "buildings.geojson", HOUSES[:3])
    path.write_text(re.sub(pattern, replacement, path.read_text(), count=1))
    with pytest.warns(LabelWarning, match="left out 1 of 3 features"):
        read_reference(blank_scene, vectors=[path])


def test_a_layer_of_no_class_warns(read_reference, scene_path, truth, tmp_path):
    path = truth.write_layer(ROAD, tmp_path / "town.gpkg", layer="roads")
    truth.write_layer(BUILDING, path, layer="Gebaeude")
    with pytest.warns(LabelWarning, match="layers of no known class: Gebaeude"):
        assert read_reference(scene_path, vectors=[path])[1] == {ROAD}


@pytest.mark.parametrize("schema", LAYER_SCHEMAS[:-1], ids=lambda schema: schema.name)
def test_each_layer_of_aeromap_has_a_known_class(schema):
    shape = {"LineString": STREETS[0], "Polygon": shapely.Polygon(POND)}[schema.geometry_type]
    tags = [{"class": name} for name in schema.classes]
    layer = label_layer(np.array([shape] * len(tags)), tags, [schema.name])
    assert len(layer.labels) + layer.omitted_counts[schema.classes[0]] == len(tags)
