"""The viewer, in Chromium. The tests share one server, which requires a token, and one page."""

import io
import json
import re
import threading
from concurrent.futures import CancelledError

import numpy as np
import pytest
import rasterio
from browser_helpers import (
    DESKTOP,
    HTML_MARKUP,
    PHONE,
    assert_shows_whole_scene,
    drop_files,
    find_accessibility_violations,
    get_colour_fraction,
    get_outline_box,
    open_page,
    read_canvas,
    wait_until_idle,
)
from helpers import UTM, UTM_TRANSFORM, write_raster
from PIL import Image
from playwright.sync_api import expect
from rasterio.warp import transform
from synthetic_models import encode_channels

from aeromap.core.classes import BUILDING, ROAD, WATER
from aeromap.rendering.theme import load_theme
from aeromap.server import exports

ROAD_NAME = f"Rue Émile {HTML_MARKUP}"
ROAD_ROW, BUILDING_PIXEL = 150, (210, 100)
TIMEOUT_MS = 20_000


def to_lonlat(column, row):
    x, y = UTM_TRANSFORM @ (column, row)
    return [value for (value,) in transform(UTM, "EPSG:4326", [x], [y])]


@pytest.fixture(scope="module")
def pixels():
    channels = np.zeros((300, 400), int)
    channels[ROAD_ROW - 4 : ROAD_ROW + 4], channels[200:280, 200:380] = ROAD, WATER
    channels[90:110, 200:220] = BUILDING
    return encode_channels(channels)


@pytest.fixture(scope="module")
def client(start_server, pixels, lookup_model, tmp_path_factory):
    directory = tmp_path_factory.mktemp("viewer")
    line = {"type": "LineString", "coordinates": [to_lonlat(x, ROAD_ROW) for x in (0, 400)]}
    fields = {"name": ROAD_NAME, "highway": "residential"}
    reference = directory / "roads.geojson"
    reference.write_text(json.dumps({"type": "Feature", "geometry": line, "properties": fields}))
    options = {"attribution": HTML_MARKUP, "model": lookup_model, "reference": reference}
    scene = write_raster(directory / "scene.tif", pixels)
    with start_server(scene, host="0.0.0.0", **options) as client:
        yield client


@pytest.fixture(scope="module")
def shared_page(browser, client):
    expect.set_options(timeout=TIMEOUT_MS)
    with open_page(browser) as page:
        statuses = set()
        page.on("response", lambda response: statuses.add(response.status))
        page.goto(str(client.base_url))
        wait_until_idle(page)
        assert statuses == {200}, "a request lacks the token"
        yield page


@pytest.fixture
def page(shared_page, client):
    """The page in its initial state, without the cost of loading it again."""
    shared_page.unroute_all()
    shared_page.set_viewport_size(DESKTOP)
    wait_until_idle(shared_page)  # A pending request for a deleted upload would show a message.
    for source in client.get("about.json").json()["sources"][1:]:
        client.delete(f"uploads/{source['id']}")
    shared_page.evaluate("""() => {
        document.getElementById("messages").replaceChildren();
        for (const item of document.querySelectorAll("details")) item.open = item.id === "panel";
    }""")
    open_address(shared_page, "layers=imagery")
    return shared_page


def open_address(page, fragment):
    page.evaluate("(fragment) => { location.hash = fragment; }", fragment)
    page.wait_for_function("() => /map=.*theme=/.test(location.hash)", polling=20)
    wait_until_idle(page)


def project_pixel(page, column, row):
    return page.evaluate("(point) => Object.values(map.project(point))", to_lonlat(column, row))


def get_highlight_type(page):
    return page.evaluate("async () => (await map.getSource('highlight').getData()).geometry?.type")


def encode_image(pixels, image_format):
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, image_format)
    return buffer.getvalue()


def test_it_opens_on_the_whole_scene_with_the_divider_across_it(page):
    assert_shows_whole_scene(page)
    water = load_theme("default").water.fill
    assert get_colour_fraction(read_canvas(page), water) > 0.02
    expect(page.locator("footer")).to_contain_text(f"{HTML_MARKUP}; © OpenStreetMap")
    page.hover("#swipe span")
    page.mouse.down()
    page.mouse.move(799, 300)
    page.mouse.up()
    assert get_colour_fraction(read_canvas(page), water) == 0


def test_the_scene_is_marked_at_zoom_2_and_the_fit_button_returns_to_it(page):
    page.evaluate("() => { map.setZoom(2); }")
    assert get_colour_fraction(read_canvas(page), (0x25, 0x63, 0xA8)) > 0
    page.click("#fit")
    assert_shows_whole_scene(page)


def test_the_address_restores_the_state_on_reload_and_back(page):
    page.select_option("#theme", "dark")
    page.check("#layer-confidence")
    expect(page.locator("#legend")).to_contain_text("≤45%")
    page.evaluate("() => { map.setZoom(15); }")
    expect(page).to_have_url(re.compile(r"map=15.00/.*theme=dark&layers=imagery,confidence"))
    url = page.url
    page.reload()
    assert get_colour_fraction(read_canvas(page), load_theme("dark").water.fill) > 0.002
    assert page.url == url and page.is_checked("#layer-confidence")
    page.go_back()
    expect(page.locator("#layer-confidence")).not_to_be_checked()
    page.go_back()
    expect(page.locator("#theme")).to_have_value("default")
    assert_shows_whole_scene(page)


def test_an_address_with_unknown_names_shows_the_defaults(page):
    open_address(page, "map=x/999/0&scene=gone&model=gone&theme=gone&layers=gone")
    expect(page.locator(".message")).to_contain_text(
        ["no longer open", "no such model: gone", "no such theme: gone"]
    )
    assert_shows_whole_scene(page)


def test_the_legend_follows_the_theme(page):
    page.select_option("#theme", "dark")
    swatch = page.locator("#legend li", has_text="Water").locator(".swatch")
    expect(swatch).to_have_css("background-color", f"rgb{load_theme('dark').water.fill}")


def test_a_feature_is_highlighted_and_its_popup_closes_with_its_layer(page):
    open_address(page, "layers=features")
    x, y = project_pixel(page, 300, ROAD_ROW)
    page.mouse.move(x, y + 8)
    assert get_highlight_type(page) == "LineString"
    page.mouse.click(x, y + 8)
    popup = page.locator(".maplibregl-popup")
    expect(popup).to_contain_text(re.compile(r"Confidence\d+%.*Length4\d\d(\.\d)? m"))
    expect(popup).to_contain_text(ROAD_NAME)
    page.uncheck("#layer-features")
    expect(popup).to_have_count(0)
    assert get_highlight_type(page) is None


def test_a_feature_opens_by_keyboard(page):
    longitude, latitude = to_lonlat(*BUILDING_PIXEL)
    open_address(page, f"map=17/{latitude}/{longitude}&layers=features")
    page.locator("canvas").press("Enter")
    expect(page.locator(".maplibregl-popup")).to_contain_text(re.compile(r"Building.*\d m²"))
    page.keyboard.press("Escape")
    expect(page.locator("canvas")).to_be_focused()


def test_a_name_is_found_without_its_accent(page):
    page.fill("#search", "emile rue")
    expect(page.locator("#results button")).to_contain_text(ROAD_NAME)
    page.keyboard.press("Enter")
    expect(page.locator("#results button")).to_have_count(0)
    assert get_highlight_type(page) == "GeometryCollection"


def test_each_control_that_does_not_apply_says_why(page):
    page.route("**/tiles/map/**model=sam-gan*", lambda route: route.fulfill(status=204))
    open_address(page, "model=sam-gan&layers=confidence,features")
    page.click("#download-section summary")
    for layer in ("confidence", "features"):
        expect(page.locator(f"#layer-{layer}")).not_to_be_checked()
        expect(page.locator(f"#layer-{layer}-reason")).to_contain_text("sam-gan predicts")
    expect(page.locator("#theme-reason")).to_have_text("sam-gan draws its own colours.")
    expect(page.locator("#format-reasons")).to_contain_text("GeoPackage")
    assert "GeoPackage" not in page.inner_text("#format")
    assert re.findall(r"model (\S+)", page.inner_text("footer")) == ["sam-gan"]


def test_the_overview_fills_with_visible_progress(page):
    open_address(page, "layers=none")
    routes = []
    page.route("**/overview?*", lambda route: routes.append(route))
    page.evaluate("() => { map.setZoom(12); }")
    expect(page.locator("#status-overview progress")).to_be_visible()
    routes.pop().fulfill(json={"done": 1, "total": 4, "is_clipped": False})
    expect(page.locator("#status-overview")).to_have_text("Drawing the map: 25%")
    page.unroute_all()
    page.evaluate("() => { map.setZoom(12.4); }")
    assert get_colour_fraction(read_canvas(page), load_theme("default").water.fill) > 0


def test_a_stopped_server_is_reported_and_retried(page):
    page.route("**/tiles/**", lambda route: route.abort("connectionrefused"))
    page.select_option("#theme", "print")
    expect(page.locator(".message")).to_contain_text(["The server does not respond"])
    page.unroute_all()
    with page.expect_response("**/tiles/map/**theme=print"):
        page.get_by_role("button", name="Retry").click()
    expect(page.locator(".message")).to_have_count(0)


def test_a_resolution_applies_only_to_the_image_that_it_names(page, pixels, tmp_path):
    drop_files(page, [("plain.png", encode_image(pixels[:64, :64], "PNG"))])
    expect(page.locator("#draw-box-reason")).to_contain_text("no CRS")
    page.fill("#resolution", "0.3")
    page.keyboard.press("Enter")
    expect(page.locator("#notes")).to_contain_text("0.3 m/px as given")
    page.fill("#resolution", "0.4")
    drop_files(page, [("a.tif", write_raster(tmp_path / "a.tif", pixels[:64, :64]).read_bytes())])
    expect(page.locator("#notes")).to_contain_text("1.2 m/px from the georeferencing")


def test_a_dropped_jpeg_is_positioned_by_its_sidecars_and_can_be_closed(page, pixels, tmp_path):
    write_raster(tmp_path / "a.jpg", pixels, driver="JPEG", worldfile="YES")
    outline_box = get_outline_box(page)
    files = [(path.name.upper(), path.read_bytes()) for path in tmp_path.iterdir()]
    drop_files(page, [*files, ("notes.txt", b"")])
    expect(page.locator("#name")).to_have_text("A.JPG")
    expect(page.locator(".message")).to_contain_text(["notes.txt: not read"])
    page.get_by_role("button", name="Dismiss").click()
    expect(page.locator(".message")).to_have_count(0)
    wait_until_idle(page)
    assert project_pixel(page, 0, 0)[1] == pytest.approx(outline_box[1], abs=12)
    page.get_by_role("button", name="scene.tif", exact=True).click()
    expect(page.locator("#name")).to_have_text("scene.tif")
    page.get_by_role("button", name="Close A.JPG").click()
    expect(page.locator("#scenes li")).to_have_count(1)


def test_a_scene_that_the_server_closed_is_reported(page, client, pixels):
    drop_files(page, [(f"{HTML_MARKUP}.png", encode_image(pixels[:64, :64], "PNG"))])
    expect(page.locator("#name")).to_have_text(f"{HTML_MARKUP}.png")
    client.delete(f"uploads/{client.get('about.json').json()['sources'][1]['id']}")
    page.evaluate("() => { map.setZoom(14); }")
    expect(page.locator(".message")).to_contain_text(["the scene is no longer open"])
    expect(page.locator("#name")).to_have_text("scene.tif")


def test_a_drawn_box_downloads_under_the_name_of_its_request(page):
    page.click("#download-section summary")
    page.click("#draw-box")
    page.mouse.move(*project_pixel(page, 180, 120))
    page.mouse.down()
    page.mouse.move(*project_pixel(page, 380, 220))
    page.mouse.up()
    routes = []
    page.route("**/download.*", lambda route: routes.append(route))
    page.click("#download")
    page.select_option("#theme", "dark")
    with page.expect_download() as download:
        routes[0].continue_()
    assert download.value.suggested_filename == "scene-lookup-default.tif"
    with rasterio.open(download.value.path()) as dataset:
        assert dataset.res[0] * np.array(dataset.shape) == pytest.approx((120, 240), abs=12)
    page.click("#clear-box")


def test_cancel_stops_the_job_on_the_server(page, monkeypatch):
    cancelled = threading.Event()

    def run_endless_job(*arguments):
        observer = arguments[-1].observer
        observer.advanced(0.25)
        with pytest.raises(CancelledError):
            while not cancelled.wait(0.02):
                observer.advanced(0)
        cancelled.set()
        raise CancelledError

    monkeypatch.setattr(exports, "run_job", run_endless_job)
    page.click("#download-section summary")
    page.click("#download")
    expect(page.locator("#download-progress")).to_have_attribute("value", "0.25")
    page.click("#cancel")
    assert cancelled.wait(TIMEOUT_MS / 1000)
    expect(page.locator("#download")).to_be_visible()
    expect(page.locator(".message")).to_have_count(0)


def test_a_copied_tilejson_address_has_the_selection(page, client):
    page.select_option("#theme", "dark")
    page.click("#address-section summary")
    expect(page.get_by_role("textbox", name="XYZ")).to_have_value(re.compile(r"\{y\}.*=dark"))
    page.context.grant_permissions(["clipboard-read"])
    page.get_by_role("button", name="Copy the TileJSON address").click()
    tilejson = client.get(page.evaluate("() => navigator.clipboard.readText()")).json()
    assert tilejson["tiles"] == [page.get_by_role("textbox", name="XYZ").input_value()]


def test_on_a_phone_the_panel_folds_and_never_covers_the_swipe_handle(page):
    page.set_viewport_size(PHONE)
    open_address(page, "layers=imagery,confidence,features&theme=gone")
    page.evaluate("() => { for (const d of document.querySelectorAll('details')) d.open = true; }")
    handle, panel = page.locator("#swipe span").bounding_box(), page.locator("#panel")
    assert handle["y"] > sum(map(panel.bounding_box().get, ("y", "height")))
    page.hover("#swipe span")
    assert find_accessibility_violations(page) == []
    page.click("#panel > summary")
    assert panel.bounding_box()["height"] < 50
