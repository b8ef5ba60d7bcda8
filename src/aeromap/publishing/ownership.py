"""Distinguish the files that aeromap wrote from data that `overwrite` must not replace."""

import importlib
import re
import sqlite3
import warnings
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

from aeromap.errors import ImageryError
from aeromap.formats import class_names, osm
from aeromap.formats.provenance import LAYERS_METADATA_KEY, NOTICE_PREFIX, STYLE_TABLE_NAME
from aeromap.formats.sqlite import connect_read_only, read_metadata_item
from aeromap.formats.tilesets import open_tileset
from aeromap.imagery.gdal import GEOREFERENCING_WARNING_FILTER

# The layers of a GeoPackage from release 0.1.0, which has no LAYERS_METADATA_KEY.
DEFAULT_LAYER_NAMES = "roads,buildings,water,green"
HEADER_BYTE_COUNT = 16_384
TEXT_GEODATA_PATTERN = re.compile(rb'"(Feature|FeatureCollection|coordinates)"|<VRTDataset')
SHEET_SUFFIXES = ".pdf", ".svg"
SHEET_NOTICE_PATTERN = re.compile(rb"(/Subject\s*\(|<desc>)" + NOTICE_PREFIX.encode())
PILLOW_PLUGINS = {".png": "Png", ".jpg": "Jpeg", ".jpeg": "Jpeg", ".webp": "WebP"}
IMAGE_DESCRIPTION_TAG = 270
GEOPACKAGE_SYSTEM_TABLE_PREFIXES = ("gpkg_", "rtree_", "sqlite_")


def read_header(path: Path) -> bytes:
    """Return the first `HEADER_BYTE_COUNT` bytes of the file."""
    with path.open("rb") as file:
        return file.read(HEADER_BYTE_COUNT)


def has_json_notice(path: Path) -> bool:
    """True for a GeoJSON file or a style that aeromap wrote."""
    return f'"description": "{NOTICE_PREFIX}'.encode() in read_header(path)


def is_class_legend(path: Path) -> bool:
    """True for the unchanged sidecar of a class raster, which has no value without the raster."""
    return path.is_file() and read_header(path).endswith(class_names.SIGNATURE)


def is_replaceable(path: Path) -> bool:
    """True for an output of aeromap, and for a text file that is not geodata."""
    header = read_header(path)
    if header and path.suffix.lower() in SHEET_SUFFIXES:
        return bool(SHEET_NOTICE_PATTERN.search(header))
    if header and path.suffix.lower() == ".osm":
        return header.startswith(osm.SIGNATURE.encode())
    if b"\0" not in header:
        return has_json_notice(path) or not TEXT_GEODATA_PATTERN.search(header)
    detector = DETECTORS_BY_SUFFIX.get(path.suffix.lower(), _is_generated_raster)
    try:
        return detector(path)
    except OSError, sqlite3.Error, ImageryError:
        return False


def read_raster_description(path: Path) -> str:
    """Return the description of a TIFF, PNG, JPEG or WebP file, or an empty string.

    GDAL does not read it from WebP, and would take it from a stale .aux.xml sidecar.
    """
    # `Image.open` rejects the size of a large map, and imports the plugins of other formats.
    name = PILLOW_PLUGINS.get(path.suffix.lower(), "Tiff")
    image_type = getattr(importlib.import_module(f"PIL.{name}ImagePlugin"), f"{name}ImageFile")
    try:
        with GEOREFERENCING_WARNING_FILTER, ExitStack() as stack:  # It restores the filters.
            warnings.filterwarnings("ignore", module="PIL")  # It warns of tags that it skips.
            image = stack.enter_context(image_type(path))
            if image.format == "PNG":
                return str(image.info.get("TIFFTAG_IMAGEDESCRIPTION", ""))
            return str(image.getexif().get(IMAGE_DESCRIPTION_TAG, ""))
    except SyntaxError, ValueError:  # Pillow raises these for a file that it cannot parse.
        return ""


def _is_generated_raster(path: Path) -> bool:
    return read_raster_description(path).startswith(NOTICE_PREFIX)


def _is_generated_tileset(path: Path) -> bool:
    with ExitStack() as stack:
        return str(open_tileset(path, stack).metadata.get("description")).startswith(NOTICE_PREFIX)


def _is_generated_geopackage(path: Path) -> bool:
    """False if a layer, table or style was added or replaced, including by a copy of another."""
    with closing(connect_read_only(path)) as database:
        layer_names = (
            read_metadata_item(database, LAYERS_METADATA_KEY) or DEFAULT_LAYER_NAMES
        ).split(",")
        descriptions = dict(database.execute("SELECT table_name, description FROM gpkg_contents"))
        rows = database.execute("SELECT name FROM sqlite_master WHERE type IN ('table', 'view')")
        tables = [name for (name,) in rows if not name.startswith(GEOPACKAGE_SYSTEM_TABLE_PREFIXES)]
        if STYLE_TABLE_NAME in tables:
            tables.remove(STYLE_TABLE_NAME)
            rows = database.execute(f"SELECT description FROM {STYLE_TABLE_NAME}")
            if not all(str(description).startswith(NOTICE_PREFIX) for (description,) in rows):
                return False
    return bool(tables) and all(
        name in layer_names and str(descriptions.get(name)).startswith(NOTICE_PREFIX)
        for name in tables
    )


DETECTORS_BY_SUFFIX: dict[str, Callable[[Path], bool]] = {
    ".pmtiles": _is_generated_tileset,
    ".mbtiles": _is_generated_tileset,
    ".gpkg": _is_generated_geopackage,
}
