"""The drawing order, symbols and generalisation of the map. All outputs share this."""

import enum
import functools
from collections.abc import Iterator

import numpy as np
import shapely

from aeromap.core.arrays import Float64Array
from aeromap.core.classes import LABELS, Rgb
from aeromap.rendering.styled_layers import StyledLayer, Symbol
from aeromap.rendering.theme import LabelStyle, Theme, mix_colours
from aeromap.vectorize.features import Features, GeometryArray, Roads

# The `z_index` of each layer, from the bottom. Labels are above all of them.
DrawingOrder = enum.IntEnum(
    "DrawingOrder",
    "BUILT_UP GREEN FARMLAND WOODLAND WATER BUILDING "
    "ROAD_CASING MAIN_ROAD_CASING HIGHWAY_CASING ROAD MAIN_ROAD HIGHWAY "
    "RAILWAY RAILWAY_DASH STATION CLOUD",
)

# The pixel sizes up to which the map has each detail. At 45 degrees of latitude, zoom 15 has
# 3.4 m/px, and zoom 12 has 27 m/px.
MAX_DETAILED_PIXEL_M = 3.0  # Outlines, and unsimplified geometry.
MAX_CASED_STREET_PIXEL_M = 5.0  # Also railway dashes and stations.
MAX_BUILDING_PIXEL_M = 10.0  # Also lanes. Beyond it, a tint marks built-up areas.
MAX_STREET_PIXEL_M = 20.0
MAX_MAIN_ROAD_PIXEL_M = 160.0

SIMPLIFICATION_PX = 0.25
MIN_AREA_PX = 4.0
BUILT_UP_CELL_M, MIN_BUILT_UP_CELL_PX = 40.0, 1.5
# The weight of the building colour in the tint, and the limit of its difference from the land.
BUILT_UP_WEIGHT, MAX_BUILT_UP_CONTRAST = 0.4, 32
MIN_CASING_PX, MIN_OVERVIEW_CASING_PX = 0.7, 0.8
STATION_PX = 9.0
RAILWAY_WIDTH_M, MIN_RAILWAY_PX, MAX_RAILWAY_PX, RAILWAY_DASH_PX = 3.0, 2.5, 5.0, 8.0

MIN_WIDE_ROAD_M, WIDTH_STEP_M, MAX_ROAD_WIDTH_M = 15.0, 5.0, 40.0
# A street with a measured width below each limit is drawn at that fraction of the theme's width.
LANE_WIDTH_FRACTIONS = {7.5: 0.6, 5.5: 0.4}
# Lanes have a legend entry where streets are wider than the minimum by this factor.
MIN_DISTINCT_LANE_RATIO = 1.3
# The legend text and the minimum width in pixels.
ROAD_CLASSES = {"road": ("Street", 1.5), "main_road": ("Main road", 2), "highway": ("Highway", 2.5)}


@functools.singledispatch
def build_map_layers(features: Features, theme: Theme, pixel_m: float) -> list[StyledLayer]:
    """Style `features` for an output whose pixels are `pixel_m` wide, above `theme.land.fill`.

    Each feature is styled independently, so batches may be styled separately. A subclass of
    `Features` registers its own styling, which all raster and print outputs then use.
    """
    layers = [
        *_build_area_layers(features, theme, pixel_m),
        _build_building_layer(features.buildings.geometry, theme, pixel_m),
        *_build_road_layers(features.roads, theme, pixel_m),
        *_build_railway_layers(features, theme, pixel_m),
    ]
    return [layer for layer in layers if len(layer.geometry)]


def get_road_widths_m(roads: Roads, theme: Theme) -> Float64Array:
    """The drawn width: the theme's, but less for a lane and more for several carriageways."""
    theme_m = np.array([style.width_m for style in theme.styles])[roads.label]
    measured_m = roads.width_m.round(1)  # The precision of vector files. NaN is unknown.
    excess_m = np.nan_to_num(measured_m).clip(max=MAX_ROAD_WIDTH_M) - MIN_WIDE_ROAD_M
    step_counts = np.floor(excess_m / WIDTH_STEP_M + 1).clip(0)
    widths_m = theme_m + WIDTH_STEP_M * step_counts * (measured_m > theme_m)
    for limit_m, fraction in LANE_WIDTH_FRACTIONS.items():
        is_lane = (roads.label == LABELS.index("road")) & (measured_m < limit_m)
        widths_m = np.where(is_lane, theme_m * fraction, widths_m)
    return np.asarray(widths_m)


def _simplify_geometry(geometry: GeometryArray, pixel_m: float) -> GeometryArray:
    if pixel_m < MAX_DETAILED_PIXEL_M:
        return geometry
    simplified = shapely.simplify(geometry, SIMPLIFICATION_PX * pixel_m, preserve_topology=False)
    return np.asarray(simplified[~shapely.is_empty(simplified)])


def _create_area_symbol(style: LabelStyle, pixel_m: float, hatch: Rgb | None = None) -> Symbol:
    if style.outline is None or pixel_m >= MAX_DETAILED_PIXEL_M:
        return Symbol(style.fill, hatch=hatch)
    width_px = style.get_outline_width_m(pixel_m) / pixel_m
    return Symbol(style.fill, style.outline, width_px, hatch=hatch)


def _build_area_layers(features: Features, theme: Theme, pixel_m: float) -> Iterator[StyledLayer]:
    for z_index, legend, style, polygons, hatch in (
        (DrawingOrder.GREEN, "Green space", theme.green, features.green, None),
        (DrawingOrder.FARMLAND, "Farmland", theme.farmland, features.farmland, None),
        (DrawingOrder.WOODLAND, "Woodland", theme.woodland, features.woodland, None),
        (DrawingOrder.WATER, "Water", theme.water, features.water, None),
        (DrawingOrder.CLOUD, "Cloud (no data)", theme.cloud, features.cloud, theme.cloud.hatch),
    ):
        if style:
            visible = polygons.geometry[shapely.area(polygons.geometry) >= MIN_AREA_PX * pixel_m**2]
            symbol = _create_area_symbol(style, pixel_m, hatch)
            yield StyledLayer(z_index, legend, symbol, _simplify_geometry(visible, pixel_m))


def _build_building_layer(footprints: GeometryArray, theme: Theme, pixel_m: float) -> StyledLayer:
    if pixel_m <= MAX_BUILDING_PIXEL_M:
        style = theme.building.model_copy(update={"outline": theme.division_colour})
        symbol = _create_area_symbol(style, pixel_m)
        return StyledLayer(DrawingOrder.BUILDING, "Building", symbol, footprints)
    # Each grid cell with a building's vertex is a square, which its stroke rounds and joins to
    # those nearby. Unlike a union of buffers, this is fast and does not depend on the batches.
    cell_m = max(BUILT_UP_CELL_M, MIN_BUILT_UP_CELL_PX * pixel_m)
    cells = np.floor(shapely.get_coordinates(footprints) / cell_m).view(complex)[:, 0]
    cells = np.unique(cells[cells != np.append(cells[1:], np.nan)])  # Most are repeated at once.
    x, y = cells.real * cell_m, cells.imag * cell_m
    contrast = max(
        1, *(abs(a - b) for a, b in zip(theme.building.fill, theme.land.fill, strict=True))
    )
    weight = min(BUILT_UP_WEIGHT, MAX_BUILT_UP_CONTRAST / contrast)
    tint = mix_colours(theme.land.fill, theme.building.fill, weight)
    symbol = Symbol(tint, tint, cell_m / pixel_m)
    squares = shapely.box(x, y, x + cell_m, y + cell_m)
    return StyledLayer(DrawingOrder.BUILT_UP, "Built-up area", symbol, squares)


def _build_road_layers(roads: Roads, theme: Theme, pixel_m: float) -> Iterator[StyledLayer]:
    widths_m = get_road_widths_m(roads, theme)
    min_casing_px = MIN_OVERVIEW_CASING_PX if pixel_m > MAX_BUILDING_PIXEL_M else MIN_CASING_PX
    for name, (class_legend, min_width_px) in ROAD_CLASSES.items():
        style: LabelStyle = getattr(theme, name)
        is_street, is_in_class = name == "road", roads.label == LABELS.index(name)
        if name == "main_road" and pixel_m > MAX_MAIN_ROAD_PIXEL_M:
            continue
        for width_m in np.unique(widths_m[is_in_class]).tolist():
            is_lane = width_m < style.width_m
            if is_lane and pixel_m > MAX_BUILDING_PIXEL_M:
                continue
            selection = is_in_class & (widths_m == width_m)
            lines = _simplify_geometry(roads.geometry[selection], pixel_m)
            is_distinct = (
                is_lane and style.width_m / pixel_m > MIN_DISTINCT_LANE_RATIO * min_width_px
            )
            legend = "Lane" if is_distinct else class_legend
            width_px = max(width_m / pixel_m, min_width_px)
            z_index = DrawingOrder[name.upper()]
            if is_street and pixel_m > MAX_CASED_STREET_PIXEL_M:
                if symbol := _create_uncased_street_symbol(theme, width_px, pixel_m):
                    yield StyledLayer(DrawingOrder.ROAD_CASING, legend, symbol, lines)
                continue
            if style.outline:
                casing_px = max(style.get_outline_width_m(pixel_m) / pixel_m, min_casing_px)
                casing = Symbol(stroke=style.outline, width_px=width_px, casing_px=casing_px)
                yield StyledLayer(DrawingOrder[f"{name.upper()}_CASING"], legend, casing, lines)
            yield StyledLayer(z_index, legend, Symbol(stroke=style.fill, width_px=width_px), lines)


def _create_uncased_street_symbol(theme: Theme, width_px: float, pixel_m: float) -> Symbol | None:
    """A single line, in whichever of the fill and the outline is visible against the land."""
    if pixel_m > 2 * MAX_STREET_PIXEL_M:
        return None
    road, land = theme.road, theme.land.fill
    if road.outline and sum(road.fill) < sum(land):
        colour, width_px = mix_colours(land, road.outline, 0.6), width_px / 2
    else:
        colour = road.fill
    if pixel_m > MAX_STREET_PIXEL_M:
        return Symbol(stroke=mix_colours(land, colour, 0.7), width_px=0.6)
    return Symbol(stroke=colour, width_px=1.0 if pixel_m > MAX_BUILDING_PIXEL_M else width_px)


def _build_railway_layers(
    features: Features, theme: Theme, pixel_m: float
) -> Iterator[StyledLayer]:
    style, lines = theme.railway, _simplify_geometry(features.railways.geometry, pixel_m)
    if pixel_m > MAX_CASED_STREET_PIXEL_M:
        symbol = Symbol(stroke=style.fill, width_px=1.2)
        yield StyledLayer(DrawingOrder.RAILWAY, "Railway", symbol, lines)
        return
    width_px = min(max(RAILWAY_WIDTH_M / pixel_m, MIN_RAILWAY_PX), MAX_RAILWAY_PX)
    track = Symbol(stroke=style.fill, width_px=width_px / 2, casing_px=width_px / 4)
    dashes = Symbol(stroke=style.dash, width_px=width_px / 2, dash_px=RAILWAY_DASH_PX)
    yield StyledLayer(DrawingOrder.RAILWAY, "Railway", track, lines)
    yield StyledLayer(DrawingOrder.RAILWAY_DASH, "Railway", dashes, lines)
    stations = features.places.geometry[features.places.kind == "station"]
    markers = shapely.buffer(stations, STATION_PX / 2 * pixel_m, cap_style="square")
    symbol = Symbol(theme.text.fill, theme.text.halo, 1.5, marker_px=STATION_PX)
    yield StyledLayer(DrawingOrder.STATION, "Station", symbol, markers)
