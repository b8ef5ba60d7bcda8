"""The table of output formats. Most writers are imported on use, which shortens the start-up."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from aeromap.errors import OptionError, OutputError
from aeromap.formats.mbtiles import write_mbtiles
from aeromap.formats.pmtiles import write_pmtiles
from aeromap.formats.tile_directory import STYLE_FILE_NAME
from aeromap.viewer.assets import PAGE_FILES
from aeromap.writers.array import ArrayWriter
from aeromap.writers.base import OutputFormat, Writer, WriterContext
from aeromap.writers.geotiff import CogWriter
from aeromap.writers.tile_layout import Container
from aeromap.writers.web_fonts import FONT_FILES


def _define_format(
    name: str,
    suffixes: tuple[str, ...],
    create_writer: Callable[..., Writer],
    is_vector: bool = False,
) -> OutputFormat:
    """`create_writer` also receives `name`, as `format_name`."""
    return OutputFormat(name, suffixes, partial(create_writer, format_name=name), is_vector)


def _define_tile_format(name: str, container: Container) -> OutputFormat:
    """A raster format. `VECTOR_TILE_FORMATS` derives its vector counterpart."""
    is_directory = isinstance(container, str)
    return OutputFormat(
        name,
        () if is_directory else (f".{name.lower()}",),
        partial(_create_web_tile_writer, container=container),
        is_directory=is_directory,
        has_zoom_levels=True,
        owned_files=(*PAGE_FILES, STYLE_FILE_NAME, *FONT_FILES) if is_directory else (),
    )


def _create_web_tile_writer(context: WriterContext, container: Container) -> Writer:
    from aeromap.writers.web_tiles import WebTileWriter

    return WebTileWriter(context, container)


def _create_image_writer(context: WriterContext, format_name: str) -> Writer:
    from aeromap.writers.image import ENCODERS, ImageWriter

    return ImageWriter(context, ENCODERS[format_name])


def _create_vector_writer(context: WriterContext, format_name: str) -> Writer:
    from aeromap.writers.vector import GeoJsonWriter, GeoPackageWriter

    return GeoJsonWriter(context) if format_name == "GeoJSON" else GeoPackageWriter(context)


def _create_vector_tile_writer(context: WriterContext, container: Container) -> Writer:
    from aeromap.writers.vector_tiles import VectorTileWriter

    return VectorTileWriter(context, container)


def _create_sheet_writer(context: WriterContext, format_name: str) -> Writer:
    from aeromap.writers.print_sheet import SheetWriter

    return SheetWriter(context, format_name)


def _reject_osm_output(context: WriterContext) -> Writer:
    raise OutputError("a .osm output holds the features that a reference lacks; use conflate")


TILE_CONTAINERS: dict[str, Container] = {
    "PMTiles": write_pmtiles,
    "MBTiles": write_mbtiles,
    "xyz": "xyz",
    "tms": "tms",
}
RASTER_TILE_FORMATS = {name: _define_tile_format(name, c) for name, c in TILE_CONTAINERS.items()}
VECTOR_TILE_FORMATS = {
    name: replace(
        RASTER_TILE_FORMATS[name],
        create_writer=partial(_create_vector_tile_writer, container=container),
        is_vector=True,
    )
    for name, container in TILE_CONTAINERS.items()
}
TILE_FORMATS = {"png": RASTER_TILE_FORMATS, "mvt": VECTOR_TILE_FORMATS}
ARRAY_FORMAT = OutputFormat("array", (), ArrayWriter)
GEOTIFF_FORMAT = OutputFormat("GeoTIFF", (".tif", ".tiff"), CogWriter)
# Only conflation supplies a writer for it.
OSM_FORMAT = OutputFormat("OSM", (".osm",), _reject_osm_output, is_vector=True)
FILE_FORMATS = (
    GEOTIFF_FORMAT,
    _define_format("PNG", (".png",), _create_image_writer),
    _define_format("JPEG", (".jpg", ".jpeg"), _create_image_writer),
    _define_format("WebP", (".webp",), _create_image_writer),
    RASTER_TILE_FORMATS["PMTiles"],
    RASTER_TILE_FORMATS["MBTiles"],
    _define_format("GeoPackage", (".gpkg",), _create_vector_writer, is_vector=True),
    _define_format("GeoJSON", (".geojson",), _create_vector_writer, is_vector=True),
    _define_format("PDF", (".pdf",), _create_sheet_writer, is_vector=True),
    _define_format("SVG", (".svg",), _create_sheet_writer, is_vector=True),
)
FORMATS_BY_SUFFIX = {suffix: row for row in FILE_FORMATS for suffix in row.suffixes}
FORMATS_BY_TILE_SCHEME = {scheme: RASTER_TILE_FORMATS[scheme] for scheme in ("xyz", "tms")}


def get_output_format(
    path: Path | None, tiles: str | None = None, tile_format: str | None = None
) -> OutputFormat:
    """Select the format by the suffix of `path`, or by the tile scheme `tiles`.

    A path without a suffix is a directory of XYZ tiles, and None is an array. `tile_format` is
    "png", the default, or "mvt".

    Raises:
        OptionError: `tiles` or `tile_format` is unknown, or does not apply to `path`.
        OutputError: The suffix is unknown.
    """
    if tile_format is not None and tile_format not in TILE_FORMATS:
        raise OptionError("tile_format", tile_format, f"must be {' or '.join(TILE_FORMATS)}")
    output_format = _select_format(path, tiles)
    if output_format.has_zoom_levels:
        return TILE_FORMATS[tile_format or "png"][output_format.name]
    if tile_format == "mvt":
        reason = "the output must be a .pmtiles file, an .mbtiles file or a directory"
        raise OptionError("tile_format", tile_format, reason)
    return output_format


def _select_format(path: Path | None, tiles: str | None) -> OutputFormat:
    if path is None:
        return ARRAY_FORMAT
    suffix = path.suffix.lower()
    if suffix in OSM_FORMAT.suffixes:
        return OSM_FORMAT
    if tiles is not None and tiles not in FORMATS_BY_TILE_SCHEME:
        raise OptionError("tiles", tiles, f"must be {' or '.join(FORMATS_BY_TILE_SCHEME)}")
    if tiles and suffix in FORMATS_BY_SUFFIX:
        raise OptionError("tiles", tiles, f"the output must be a directory, not a {suffix} file")
    if tiles or not suffix:
        return FORMATS_BY_TILE_SCHEME[tiles or "xyz"]
    if suffix not in FORMATS_BY_SUFFIX:
        raise OutputError(f"{path}: unknown format; use one of: {' '.join(FORMATS_BY_SUFFIX)}")
    return FORMATS_BY_SUFFIX[suffix]
