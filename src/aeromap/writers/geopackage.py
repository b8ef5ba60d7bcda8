"""GeoPackage, with a default QGIS style for each layer."""

import sqlite3
import tempfile
import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from rasterio.crs import CRS

from aeromap.formats.provenance import LAYERS_METADATA_KEY, STYLE_TABLE_NAME, Provenance
from aeromap.formats.pyogrio_paths import alias_for_pyogrio
from aeromap.imagery.gdal import GEOREFERENCING_WARNING_FILTER
from aeromap.writers.base import WriterContext, create_write_error
from aeromap.writers.scene_metadata import GEOPACKAGE_KEY, encode_scene_metadata
from aeromap.writers.vector_layers import VectorLayer

# Older GIS programs warn about later versions.
GEOPACKAGE_VERSION = "1.2"
# The table in which QGIS saves styles.
STYLE_TABLE_SCHEMA = f"""
CREATE TABLE {STYLE_TABLE_NAME} (
    id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL,
    f_table_catalog TEXT(256) DEFAULT '', f_table_schema TEXT(256) DEFAULT '',
    f_table_name TEXT(256), f_geometry_column TEXT(256) DEFAULT 'geom',
    styleName TEXT(30) DEFAULT 'aeromap', styleQML TEXT, styleSLD TEXT,
    useAsDefault BOOLEAN DEFAULT 1, description TEXT, owner TEXT(30), ui TEXT(30),
    update_time DATETIME DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ', 'now'))
)
"""


def write_geopackage(
    context: WriterContext,
    batches: Iterable[Sequence[VectorLayer]],
    styles: Mapping[str, str],
) -> None:
    """Every batch has the same layers and fields. `styles` has QML documents by layer name."""
    path = context.output_path
    # GDAL also creates a .aux.xml with a copy of the metadata, which must not be published.
    with (
        tempfile.TemporaryDirectory(dir=path.parent) as directory,
        alias_for_pyogrio(Path(directory)) as alias,
    ):
        staged_path = Path(alias, "map.gpkg")
        for index, layers in enumerate(batches):
            options = {"append": True} if index else _get_options(context, layers)
            for layer in layers:
                if index == 0 or len(layer.geometry):
                    _write_layer(staged_path, layer, context.scene.grid.crs, options)
        with closing(sqlite3.connect(staged_path)) as database, database:
            _validate_spatial_indexes(database)
            if styles:
                _write_styles(database, styles, context.provenance)
        Path(directory, staged_path.name).replace(path)


def _get_options(context: WriterContext, layers: Sequence[VectorLayer]) -> dict[str, Any]:
    provenance = context.provenance
    metadata = {
        LAYERS_METADATA_KEY: ",".join(layer.name for layer in layers),
        GEOPACKAGE_KEY: encode_scene_metadata(context),
    }
    return {
        "dataset_metadata": provenance.dataset_tags | metadata,
        "dataset_options": {"VERSION": GEOPACKAGE_VERSION},
        "layer_options": {"DESCRIPTION": provenance.credit},
    }


def _write_layer(path: Path, layer: VectorLayer, crs: CRS | None, options: dict[str, Any]) -> None:
    import pyogrio.errors  # It loads a second GDAL, which no other output needs.
    import pyogrio.raw

    columns = layer.columns.values()
    try:
        with GEOREFERENCING_WARNING_FILTER:  # It restores the filters on exit.
            # The features of a plain image are in pixel coordinates.
            warnings.filterwarnings("ignore", "'crs' was not provided")
            pyogrio.raw.write(
                str(path),
                shapely.to_wkb(layer.geometry, output_dimension=2),
                [np.ma.getdata(values) for values in columns],
                list(layer.columns),
                field_mask=[np.ma.getmaskarray(values) for values in columns],
                layer=layer.name,
                driver="GPKG",
                geometry_type=layer.geometry_type,
                crs=crs.to_wkt() if crs else None,
                **options,
            )
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        raise create_write_error(error) from error


def _validate_spatial_indexes(database: sqlite3.Connection) -> None:
    """GDAL builds an index when it closes the file, and ignores an I/O error at that point."""
    query = (
        "SELECT table_name FROM gpkg_geometry_columns WHERE "
        "'rtree_' || table_name || '_' || column_name NOT IN (SELECT name FROM sqlite_master)"
    )
    if row := database.execute(query).fetchone():
        raise create_write_error(f"layer {row[0]} has no spatial index")


def _write_styles(
    database: sqlite3.Connection, styles: Mapping[str, str], provenance: Provenance
) -> None:
    database.execute("PRAGMA synchronous = OFF")
    database.execute(STYLE_TABLE_SCHEMA)
    database.execute(
        "INSERT INTO gpkg_contents (table_name, data_type, identifier, description, srs_id) "
        "VALUES (:name, 'attributes', :name, :notice, 0)",
        {"name": STYLE_TABLE_NAME, "notice": provenance.notice},
    )
    database.executemany(
        f"INSERT INTO {STYLE_TABLE_NAME} (f_table_name, styleQML, description) VALUES (?, ?, ?)",
        [(name, qml, provenance.notice) for name, qml in styles.items()],
    )
