"""Options that override the assumptions made in reading imagery."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import rasterio
from affine import Affine
from pydantic import Field, NonNegativeFloat, PositiveFloat, field_validator
from rasterio.crs import CRS

from aeromap.utils.config import Options


class ReadOptions(Options):
    """How to interpret a raster, and which part of it to read.

    Attributes:
        resolution: The ground size of a pixel in metres.
        bands: The numbers, from 1, of the red, green and blue bands, or of one grey band.
        stretch: The stored values that map to black and to white.
        nodata: The value that marks missing pixels.
        nodata_tolerance: The largest difference from `nodata` that still counts as missing.
        transform: An `Affine` from pixel to CRS coordinates, which replaces that of the source.
        crs: Any CRS that rasterio accepts, which replaces that of the source.
        bbox: The area to read: west, south, east and north, in degrees.
        aoi: The area to read: a polygon file, or a geometry in degrees, as a GeoJSON mapping or
            an object with `__geo_interface__`. With `bbox`, their intersection is read.
        neighbours: Adjacent scenes, from which the model reads its context.
        self_contained: For untrusted files: follow no reference to another file or URL.
        is_map: The raster is a map, so it has no collar and no haze, and may be from aeromap.
        allow_generated: Open an output of aeromap, for display, instead of refusing it.
    """

    resolution: PositiveFloat | None = None
    bands: Sequence[int] | None = None
    stretch: Sequence[float] | None = None
    nodata: Annotated[float, Field(allow_inf_nan=True)] | None = None
    nodata_tolerance: NonNegativeFloat = 0.0
    transform: Any = None
    crs: Any = None
    bbox: Sequence[float] | None = None
    aoi: Any = None
    neighbours: tuple[Any, ...] = ()
    self_contained: bool = False
    is_map: bool = False
    allow_generated: bool = False

    @field_validator("bands", "stretch", "bbox", mode="before")
    @classmethod
    def _convert_to_sequence(cls, values: object) -> object:
        """An array or an iterator is not a `Sequence`."""
        if isinstance(values, np.ndarray):
            return values.tolist()
        return tuple(values) if isinstance(values, Iterator) else values

    @field_validator("bands")
    @classmethod
    def _validate_bands(cls, bands: Sequence[int] | None) -> tuple[int, ...] | None:
        if bands is not None and len(bands) not in (1, 3):
            raise ValueError("must be red, green and blue, such as 3,2,1, or one grey band")
        return None if bands is None else tuple(bands)

    @field_validator("stretch")
    @classmethod
    def _validate_stretch(cls, stretch: Sequence[float] | None) -> tuple[float, ...] | None:
        if stretch is not None and not (len(stretch) == 2 and stretch[0] < stretch[1]):
            raise ValueError("must be a low and a higher value, such as 0,2047")
        return None if stretch is None else tuple(stretch)

    @field_validator("transform")
    @classmethod
    def _validate_transform(cls, transform: object) -> Affine | None:
        if transform is None:
            return None
        # Six plain numbers could be in the order of GDAL, of a world file or of `Affine`.
        if not isinstance(transform, Affine):
            raise ValueError("must be an affine.Affine; Affine.from_gdal converts a geotransform")
        if transform.is_degenerate or not np.isfinite(transform[:6]).all():
            raise ValueError("must be finite and invertible")
        return transform

    @field_validator("crs")
    @classmethod
    def _validate_crs(cls, crs: object) -> CRS | None:
        if crs is None:
            return None
        with rasterio.Env():  # Sends the messages of PROJ to the logger, not to stderr.
            return CRS.from_user_input(crs)  # CRSError is a ValueError.

    @field_validator("bbox")
    @classmethod
    def _validate_bbox(cls, bbox: Sequence[float] | None) -> tuple[float, ...] | None:
        if bbox is None:
            return None
        if len(bbox) != 4:
            raise ValueError("must be west, south, east and north, in degrees")
        west, south, east, north = bbox
        if max(abs(west), abs(east)) > 360:
            raise ValueError("must be in degrees of longitude and latitude, not in projected units")
        if max(abs(south), abs(north)) > 90:
            raise ValueError(
                "has a latitude beyond 90; latitude and longitude may be swapped: "
                "the order is west, south, east, north"
            )
        # West exceeds east only in a box that crosses the antimeridian.
        if south >= north or 0 <= west - east <= 180:
            raise ValueError("is empty: west must be less than east, and south less than north")
        return tuple(bbox)

    @field_validator("aoi")
    @classmethod
    def _validate_aoi(cls, aoi: Any) -> Path | dict[str, Any] | None:
        if aoi is None:
            return None
        if isinstance(aoi, str | os.PathLike):
            return Path(aoi).absolute()
        if getattr(aoi, "crs", None):  # A GeoDataFrame or a GeoSeries.
            aoi = aoi.to_crs(4326)
        if not isinstance(mapping := getattr(aoi, "__geo_interface__", aoi), Mapping):
            raise ValueError("must be the path of a polygon file, or a geometry in degrees")
        return dict(mapping)
