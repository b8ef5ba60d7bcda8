"""The grid and footprint of a scene, which a vector file stores so that it can be rendered."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
import rasterio.features
import shapely
from affine import Affine
from pydantic import BaseModel, ConfigDict, Field, PositiveInt
from rasterio.crs import CRS

from aeromap.core.arrays import UInt8Array
from aeromap.core.window import Size, Window
from aeromap.geo.grid import Grid, ImageData, get_window_transform
from aeromap.geo.rasterise import rasterise_geometry
from aeromap.imagery.gdal import GEOREFERENCING_WARNING_FILTER
from aeromap.imagery.scene import Scene
from aeromap.vectorize.features import Polygons
from aeromap.vectorize.polygons import remove_small_polygons
from aeromap.writers.base import WriterContext

GEOPACKAGE_KEY, GEOJSON_MEMBER = "AEROMAP_SCENE", "aeromap"
MASK_BLOCK_PX = 2048
# The footprint omits smaller islands and holes, and is simplified within the tolerance.
MIN_REGION_PX, FOOTPRINT_TOLERANCE_PX = 256, 1.0

PixelSize = Annotated[float, Field(gt=1e-4, lt=1e4)]


class SceneMetadata(BaseModel):
    """`crs` and `footprint` are WKT. `footprint` is in pixels."""

    model_config = ConfigDict(allow_inf_nan=False)

    width: PositiveInt
    height: PositiveInt
    transform: tuple[float, float, float, float, float, float] | None
    crs: str | None
    pixel_size_m: tuple[PixelSize, PixelSize]
    footprint: str

    def create_grid(self) -> Grid:
        transform = Affine(*self.transform) if self.transform else None
        return Grid(
            self.width, self.height, transform, CRS.from_wkt(self.crs) if self.crs else None
        )


def encode_scene_metadata(context: WriterContext) -> str:
    """Return one line of JSON."""
    scene, grid = context.scene, context.scene.grid
    return SceneMetadata(
        width=grid.width,
        height=grid.height,
        transform=grid.transform[:6] if grid.transform else None,
        crs=grid.crs.to_wkt(version="WKT2_2019") if grid.crs else None,
        pixel_size_m=scene.pixel_size_m,
        footprint=compute_footprint(context).wkt,
    ).model_dump_json()


def compute_footprint(context: WriterContext) -> shapely.MultiPolygon:
    """The region of the scene that has imagery, in pixels."""
    scene = context.scene
    if isinstance(scene.reader, FootprintReader):
        return scene.reader.footprint
    if context.is_all_valid():
        return shapely.MultiPolygon([shapely.box(*scene.grid.window)])
    parts = shapely.get_parts(trace_valid_region(scene))
    min_area_px = min(MIN_REGION_PX, shapely.area(parts).max(initial=0))
    parts = remove_small_polygons(Polygons(parts), min_area_px).geometry
    footprint = shapely.simplify(shapely.union_all(parts), FOOTPRINT_TOLERANCE_PX)
    return shapely.MultiPolygon(list(shapely.get_parts(footprint)))


def trace_valid_region(scene: Scene) -> shapely.Geometry:
    """The exact outline of the valid pixels."""
    regions = []
    for window in scene.grid.window.split(MASK_BLOCK_PX, MASK_BLOCK_PX):
        if (mask := scene.reader.read_mask(window)) is None:
            regions.append(shapely.box(*window))
        else:
            offset = Affine.translation(window.left, window.top)
            with GEOREFERENCING_WARNING_FILTER:
                shapes = list(rasterio.features.shapes(mask, mask > 0, transform=offset))
            regions += [shapely.geometry.shape(shape) for shape, _ in shapes]
    return shapely.union_all(regions)


@dataclass(frozen=True)
class FootprintReader:
    """The `ImageReader` of a stored map. Its pixels are black, and valid inside `footprint`."""

    grid: Grid
    footprint: shapely.MultiPolygon
    has_overviews: bool = True

    def read(self, window: Window, out_size: Size | None = None) -> ImageData:
        width, height = size = out_size or (window.width, window.height)
        pixels = np.zeros((height, width, 3), np.uint8)
        return ImageData(pixels, self._rasterise_footprint(window, size), self.grid, window)

    def read_mask(self, window: Window) -> UInt8Array | None:
        return self._rasterise_footprint(window, (window.width, window.height))

    def _rasterise_footprint(self, window: Window, size: Size) -> UInt8Array | None:
        return rasterise_footprint(self.footprint, ~get_window_transform(window, size), size)


def rasterise_footprint(
    footprint: shapely.MultiPolygon, to_scene: Affine, size: Size, all_touched: bool = False
) -> UInt8Array | None:
    """Return the mask of an image of `size`, or None if `footprint` covers all of it."""
    box = shapely.box(*Window(0, 0, *size).transform(to_scene))
    if footprint.contains(box):
        return None
    parts = shapely.get_parts(footprint & box)
    if len(polygons := parts[shapely.area(parts) > 0]) == 0:
        return np.zeros(size[::-1], np.uint8)
    return rasterise_geometry(polygons, 255, size, to_scene, all_touched)
