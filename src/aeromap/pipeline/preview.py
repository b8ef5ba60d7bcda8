"""The HTML representation of a result, for notebooks."""

import base64
import html
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from affine import Affine
from rasterio.enums import Resampling

from aeromap.core.arrays import UInt8Array
from aeromap.core.tile import Tile
from aeromap.core.window import Size
from aeromap.formats.png import encode_png
from aeromap.imagery.gdal import open_with_gdal
from aeromap.imagery.scene import Scene
from aeromap.rendering.theme import Theme
from aeromap.rendering.tile_renderer import create_vector_tile_function
from aeromap.vectorize.features import Features

MAX_PREVIEW_PX = 768
RASTER_SUFFIXES = (".tif", ".tiff", ".png", ".jpg", ".jpeg", ".webp")


def read_map(paths: Sequence[Path]) -> UInt8Array | None:
    """Read the first of `paths` that is an RGB raster, at the size of a preview, as RGBA."""
    for path in paths:
        if path.suffix.lower() in RASTER_SUFFIXES and path.is_file():
            with open_with_gdal(path) as file:
                if file.count >= 3:
                    shape = _fit_size(file.width, file.height)[::-1]
                    rgb = file.read((1, 2, 3), out_shape=shape, resampling=Resampling.average)
                    return np.dstack([*rgb, file.read_masks(1, out_shape=shape)])
    return None


def render_features(features: Features, theme: Theme, scene: Scene) -> UInt8Array | None:
    """Render all of `scene` at the size of a preview. Its reader is not used."""
    grid = scene.grid
    width, height = _fit_size(grid.width, grid.height)
    tile = Tile(0, 0, width, height, Affine.scale(grid.width / width, grid.height / height))
    return create_vector_tile_function(features, theme, scene)(tile, True)


def format_html(pixels: UInt8Array | None, paths: Sequence[Path], notes: Sequence[str]) -> str:
    """An image of the RGBA `pixels`, and below it `paths` and `notes` as escaped text."""
    image = ""
    if pixels is not None:
        size = _fit_size(pixels.shape[1], pixels.shape[0])
        png = encode_png(np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)))
        source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
        image = f'<img alt="The generated map" src="{source}">'
    text = html.escape("\n".join([*map(str, paths), *notes]))
    return f"<div>{image}<pre>{text}</pre></div>"


def _fit_size(width: int, height: int) -> Size:
    factor = min(1, MAX_PREVIEW_PX / max(width, height))
    return max(1, round(width * factor)), max(1, round(height * factor))
