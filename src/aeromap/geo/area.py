"""An area of interest, and its position on a grid."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
from rasterio import warp
from rasterio.crs import CRS
from shapely import affinity

from aeromap.core.arrays import UInt8Array
from aeromap.core.tile_matrix import LonLatBounds
from aeromap.core.window import Size, Window
from aeromap.errors import ImageryError, OptionError
from aeromap.geo.grid import Grid, get_window_transform
from aeromap.geo.rasterise import rasterise_geometry
from aeromap.geo.warp import (
    LONLAT_GRID,
    WGS84,
    GdalError,
    transform_pixels,
    transform_points,
    unwrap_values,
)

# An edge is curved after reprojection, so it is first divided into about this many segments.
SEGMENT_COUNT = 64
# Degrees are given with limited precision, which must not add a row or column of pixels.
TOLERANCE_PX = 0.01


@dataclass(frozen=True)
class Area:
    """A polygon in degrees, from the API parameter `parameter`. Its longitudes may exceed 180."""

    geometry: shapely.Geometry
    parameter: str

    @property
    def bounds(self) -> LonLatBounds:
        return LonLatBounds(*self.geometry.bounds)

    def project(self, grid: Grid, name: str, margin_px: int = 0) -> PixelArea | None:
        """The part of the area on `grid` or within `margin_px` of it, or None if it has none."""
        extent = grid.window.expand(margin_px)
        west, south, east, north = self._get_lonlat_bounds(grid, extent, name)
        # The padding covers the curvature of the grid's edges.
        limit = shapely.box(west, south, east, north).buffer(0.01 * (north - south), quad_segs=1)
        copies = [affinity.translate(self.geometry, shift) for shift in (-360, 0, 360)]
        geometry = shapely.union_all(shapely.intersection(copies, limit))
        if geometry.area == 0:
            return None
        geometry = shapely.transform(
            _segmentize(geometry), lambda points: transform_pixels(points, LONLAT_GRID, grid, name)
        )
        polygon = _merge_polygons([shapely.make_valid(geometry)]).intersection(shapely.box(*extent))
        return PixelArea(polygon) if polygon.area > TOLERANCE_PX else None

    def create_outside_error(self, grids: Sequence[Grid], name: str) -> ImageryError:
        """The error for an area that intersects none of `grids`."""
        swapped = Area(shapely.transform(self.geometry, np.fliplr), self.parameter)
        extents = np.array([self._get_lonlat_bounds(grid, grid.window, name) for grid in grids])
        extent = _format_bounds([*extents[:, :2].min(0), *extents[:, 2:].max(0)])
        is_swapped = any(swapped.project(grid, name) for grid in grids)
        hint = "; latitude and longitude are swapped: longitude comes first" if is_swapped else ""
        return ImageryError(
            f"{name}: `{self.parameter}` ({_format_bounds(self.bounds)}) is outside the imagery "
            f"({extent}){hint}"
        )

    def _get_lonlat_bounds(self, grid: Grid, window: Window, name: str) -> LonLatBounds:
        crs = grid.crs
        if grid.transform is None or not (crs and (crs.is_projected or crs.is_geographic)):
            raise ImageryError(f"{name}: not georeferenced, so `{self.parameter}` cannot apply")
        bounds = affinity.affine_transform(shapely.box(*window), grid.transform.to_shapely()).bounds
        try:
            west, south, east, north = warp.transform_bounds(crs, WGS84, *bounds)
        except GdalError as error:
            raise ImageryError(f"{name}: the coordinates do not fit the CRS: {error}") from error
        if not np.isfinite([west, south, east, north]).all():
            raise ImageryError(f"{name}: the coordinates do not fit the CRS")
        return LonLatBounds(west, south, east + 360 * (east < west), north)


@dataclass(frozen=True)
class PixelArea:
    """A polygon in the pixel coordinates of a grid."""

    polygon: shapely.Geometry

    @property
    def window(self) -> Window:
        left, top, right, bottom = self.polygon.bounds
        left, top = math.floor(left + TOLERANCE_PX), math.floor(top + TOLERANCE_PX)
        right, bottom = math.ceil(right - TOLERANCE_PX), math.ceil(bottom - TOLERANCE_PX)
        return Window(left, top, max(right, left + 1), max(bottom, top + 1))

    def rasterize(self, window: Window, size: Size) -> UInt8Array | None:
        """255 at the pixels of `window`, read at `size`, that are inside. None if all are."""
        part = self.polygon.intersection(shapely.box(*window.expand(1)))
        if part.area == 0:
            return np.zeros(size[::-1], np.uint8)
        if part.contains(shapely.box(*window)):
            return None
        transform = ~get_window_transform(window, size)
        mask = rasterise_geometry(np.array([_merge_polygons([part])]), 255, size, transform)
        return None if mask.all() else mask


def load_area(bbox: Sequence[float] | None, aoi: Any) -> Area:
    """The intersection of the validated options `bbox` and `aoi`, of which one may be None."""
    if bbox:
        west, south, east, north = bbox
        box = shapely.box(west, south, east + 360 * (east < west), north)
        if aoi is None:
            return Area(box, "bbox")
    label = "the geometry" if isinstance(aoi, Mapping) else aoi
    layers = [_parse_geojson(aoi)] if isinstance(aoi, Mapping) else _read_layers(aoi)
    geometry = _merge_polygons([_convert_to_lonlat(*layer, label) for layer in layers])
    if geometry.area == 0:
        raise OptionError("aoi", label, "has no polygon, or only empty ones")
    if bbox and (geometry := _merge_polygons([geometry.intersection(box)])).area == 0:
        raise OptionError("bbox", tuple(bbox), "does not intersect `aoi`")
    return Area(geometry, "aoi")


def _parse_geojson(mapping: Mapping[str, Any]) -> tuple[Any, None]:
    try:
        return [shapely.from_geojson(json.dumps(mapping, default=str))], None
    except shapely.GEOSException as error:
        raise OptionError("aoi", "the geometry", f"is not valid GeoJSON: {error}") from error


def _read_layers(path: Any) -> list[tuple[Any, str | None]]:
    """The geometries and the CRS of each layer."""
    import pyogrio.errors
    import pyogrio.raw

    if not path.exists():
        raise OptionError("aoi", path, "no such file")
    try:
        names = [name for name, geometry_type in pyogrio.list_layers(path) if geometry_type]
        layers = [pyogrio.raw.read(path, name, columns=[], force_2d=True) for name in names]
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        raise OptionError("aoi", path, "is not a vector file, or is corrupt") from error
    return [(shapely.from_wkb(wkb, on_invalid="fix"), info["crs"]) for info, _, wkb, _ in layers]


def _convert_to_lonlat(geometries: Any, crs_text: str | None, label: object) -> shapely.Geometry:
    if not np.isfinite(shapely.get_coordinates(geometries)).all():
        raise OptionError("aoi", label, "has coordinates that are not finite")
    geometry = _merge_polygons(shapely.make_valid(geometries))
    if geometry.is_empty:
        return geometry
    if crs_text and (crs := CRS.from_user_input(crs_text)).is_projected:

        def convert_points(points: Any) -> Any:
            longitude, latitude = transform_points(points, crs, WGS84, label).T
            return np.column_stack([unwrap_values(longitude, longitude[0]), latitude])

        geometry = shapely.make_valid(shapely.transform(_segmentize(geometry), convert_points))
    west, south, east, north = np.abs(geometry.bounds)
    if max(west, east, south, north) > 360:
        raise OptionError("aoi", label, "is not in degrees, and declares no projected CRS")
    if max(south, north) > 90:
        raise OptionError("aoi", label, "has a latitude beyond 90; the coordinates may be swapped")
    return geometry


def _merge_polygons(geometries: Any) -> shapely.Geometry:
    """The union of the polygons in `geometries`, without their points and lines."""
    parts = shapely.get_parts(geometries)
    while (shapely.get_type_id(parts) >= shapely.GeometryType.MULTIPOINT).any():
        parts = shapely.get_parts(parts)
    return shapely.union_all(parts.compress(shapely.get_dimensions(parts) == 2))


def _segmentize(geometry: shapely.Geometry) -> shapely.Geometry:
    left, bottom, right, top = geometry.bounds
    return shapely.segmentize(geometry, max(right - left, top - bottom) / SEGMENT_COUNT)


def _format_bounds(bounds: Sequence[float]) -> str:
    return ",".join(f"{degrees:.5f}".rstrip("0").rstrip(".") for degrees in bounds)
