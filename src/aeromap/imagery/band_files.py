"""Read an image whose bands are separate files."""

import os
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING
from xml.etree.ElementTree import Element, SubElement, tostring

from rasterio.dtypes import dtype_rev, typename_fwd
from rasterio.io import DatasetReader

from aeromap.errors import ImageryError
from aeromap.geo.grid import Grid
from aeromap.imagery.band_names import COLOUR_NAMES, find_colour_indices
from aeromap.imagery.dataset import list_files, open_dataset
from aeromap.imagery.gdal import use_gdal
from aeromap.imagery.member import Member
from aeromap.imagery.options import ReadOptions
from aeromap.imagery.raster_scene import open_raster
from aeromap.imagery.sources import RasterSource, SourceKind
from aeromap.imagery.survey import Header

if TYPE_CHECKING:
    from aeromap.geo.area import Area


def open_band_stack(
    group: list[Header], options: ReadOptions, area: Area | None, stack: ExitStack, count: int
) -> Member:
    """Open the red, green and blue files of `group` as one raster. `bands` counts the files."""
    if options.bands and max(options.bands) <= len(group) and min(options.bands) >= 1:
        indices: tuple[int, ...] | None = tuple(band - 1 for band in options.bands)
    else:
        indices = None if options.bands else find_colour_indices([h.band_name or "" for h in group])
    if indices is None:
        raise _create_unnamed_error(group)
    headers = [group[index] for index in indices * (3 // len(indices))]
    name = " + ".join(header.source.name for header in headers)
    grid = max((header.grid for header in headers if header.grid), key=lambda grid: grid.width)
    with use_gdal(headers[0].source, "cannot be read"), ExitStack() as header_stack:
        datasets = [open_dataset(header.source, header_stack) for header in group]
        files = [path for dataset in datasets for path in list_files(dataset)]
        selected = [datasets[index] for index in indices * (3 // len(indices))]
        source = RasterSource(_format_vrt(selected, grid), SourceKind.URL, name)
    member = open_raster(source, options.model_copy(update={"bands": None}), area, stack, count)
    stems = ", ".join(header.stem for header in headers)
    notes = [f"bands: the files {stems} (`bands`)", *member.scene.notes[1:]]
    return replace(member, scene=replace(member.scene, files=files, notes=notes))


def reject_unnamed_bands(groups: list[list[Header]]) -> None:
    """In a mosaic, only the last of three single-band files with one footprint would be visible."""
    headers_by_footprint = defaultdict(list)
    for header, *others in groups:
        if header.band_name is not None and not others:
            headers_by_footprint[header.footprint].append(header)
    for headers in headers_by_footprint.values():
        if len(headers) >= len(COLOUR_NAMES):
            raise _create_unnamed_error(headers)


def _create_unnamed_error(headers: list[Header]) -> ImageryError:
    return ImageryError(
        f"{headers[0].source.name}: one of {len(headers)} single-band files of the same area, but "
        "their names do not identify a red, a green and a blue band; put these words in the names"
    )


def _format_vrt(datasets: list[DatasetReader], grid: Grid) -> str:
    size = {"xOff": "0", "yOff": "0", "xSize": str(grid.width), "ySize": str(grid.height)}
    vrt = Element("VRTDataset", rasterXSize=str(grid.width), rasterYSize=str(grid.height))
    if grid.crs:
        SubElement(vrt, "SRS").text = grid.crs.to_wkt()
    if grid.transform:
        SubElement(vrt, "GeoTransform").text = ",".join(map(repr, grid.transform.to_gdal()))
    dtypes = {dataset.dtypes[0] for dataset in datasets}
    data_type = typename_fwd[dtype_rev[dtypes.pop() if len(dtypes) == 1 else "float32"]]
    for number, (dataset, colour) in enumerate(zip(datasets, COLOUR_NAMES, strict=True), 1):
        band = SubElement(vrt, "VRTRasterBand", dataType=data_type, band=str(number))
        values = {"ColorInterp": colour.title(), "NoDataValue": dataset.nodata}
        values |= {"Scale": dataset.scales[0], "Offset": dataset.offsets[0]}
        for tag, value in values.items():
            if value is not None:
                SubElement(band, tag).text = str(value)
        source = SubElement(band, "SimpleSource")
        SubElement(source, "SourceFilename").text = os.fspath(dataset.files[0])
        SubElement(source, "SourceBand").text = "1"
        SubElement(source, "SrcRect", size, xSize=str(dataset.width), ySize=str(dataset.height))
        SubElement(source, "DstRect", size)
    return tostring(vrt, encoding="unicode")
