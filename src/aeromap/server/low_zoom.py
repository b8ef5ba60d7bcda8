"""Tiles below a layer's minimum zoom level, downsampled from the tiles that it has."""

import io

import numpy as np
from PIL import Image

from aeromap.core.tile_matrix import WEB_TILE_PX, TileIndex, WorldBounds
from aeromap.core.window import Window
from aeromap.errors import ImageryError
from aeromap.formats.png import encode_png
from aeromap.pipeline.options import RenderOptions
from aeromap.server.sources import TileFunction
from aeromap.utils.cache import LruCache

# One request reads at most this many tiles of the minimum zoom level.
MAX_SOURCE_TILE_COUNT = 16_384
CACHED_TILE_COUNT = 128


def get_ancestor(index: TileIndex, zoom: int) -> TileIndex:
    """Return the tile of `zoom`, which is at most that of `index`, that contains `index`."""
    level_count = index.zoom - zoom
    return TileIndex(zoom, index.column >> level_count, index.row >> level_count)


def get_covered_range(index: TileIndex, zoom: int, bounds: WorldBounds) -> Window:
    """Return the tiles of the higher `zoom` that are inside both `index` and `bounds`.

    Across the antimeridian, the columns continue beyond the tile matrix, as those of `bounds` do.
    """
    left = bounds.to_tile_range(index.zoom).left
    column, scale = left + (index.column - left) % 2**index.zoom, 2 ** (zoom - index.zoom)
    tile_range = Window(column, index.row, column + 1, index.row + 1).scale(scale, scale)
    return tile_range.intersect(bounds.to_tile_range(zoom))


def paste_descendant(
    canvas: Image.Image, index: TileIndex, descendant: TileIndex, image: Image.Image
) -> None:
    """Draw `image`, the tile `descendant`, on `canvas`, the tile `index`."""
    scale = 2 ** (descendant.zoom - index.zoom)
    x, y = (position % scale * WEB_TILE_PX // scale for position in descendant[1:])
    side_px = max(1, WEB_TILE_PX // scale)
    # Pillow weights colours by their alpha, so transparent pixels do not darken an edge.
    canvas.paste(image.resize((side_px, side_px), Image.Resampling.BOX), (x, y))


def extend_to_zoom_0(read_tile: TileFunction, min_zoom: int, bounds: WorldBounds) -> TileFunction:
    """Add the zoom levels below `min_zoom` to `read_tile`, which must ignore its options."""
    cache = LruCache[bytes | None](CACHED_TILE_COUNT)

    def get_tile(index: TileIndex, options: RenderOptions) -> bytes | None:
        if index.zoom >= min_zoom:
            return read_tile(index, options)
        sources = get_covered_range(index, min_zoom, bounds)
        if sources.is_empty or sources.width * sources.height > MAX_SOURCE_TILE_COUNT:
            return None
        return cache.get(index, lambda: merge_children(index, options))

    def merge_children(index: TileIndex, options: RenderOptions) -> bytes:
        canvas = Image.new("RGBA", (WEB_TILE_PX, WEB_TILE_PX))
        for x, y, *_ in Window(0, 0, 2, 2).split(1, 1):
            child = TileIndex(index.zoom + 1, 2 * index.column + x, 2 * index.row + y)
            if data := get_tile(child, options):
                paste_descendant(canvas, index, child, _decode_tile(data, child))
        return encode_png(np.asarray(canvas))

    return get_tile


def _decode_tile(data: bytes, index: TileIndex) -> Image.Image:
    try:
        return Image.open(io.BytesIO(data)).convert("RGBA")
    except (OSError, Image.DecompressionBombError) as error:
        raise ImageryError(f"tile {index}: is corrupt") from error
