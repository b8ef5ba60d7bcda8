"""Read one zoom level of a set of web tiles as a raster."""

import io
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from aeromap.core.arrays import UInt8Array
from aeromap.core.tile_matrix import WEB_TILE_PX, TileIndex
from aeromap.core.window import Size, Window
from aeromap.errors import ImageryError
from aeromap.formats.tile_container import Tileset
from aeromap.geo.grid import ImageData
from aeromap.geo.web_mercator import get_tile_grid
from aeromap.imagery.composite import CompositeReader
from aeromap.imagery.sampling import StoredValues
from aeromap.imagery.stretch import Calibration
from aeromap.utils.cache import LruCache
from aeromap.utils.concurrency import map_in_threads

CACHE_BYTES = 32 * 2**20
MAX_TILE_PX = 2048
# The longest side of the extent, in tiles, along which a tile is searched for.
MAX_EXTENT_TILES = 16_384


class TilesetReader(CompositeReader):
    """The `ValueReader` of `tile_range` at `zoom`. Its errors start with `source_name`.

    `sample_index` is a tile that exists. By default, the first column must have one.
    """

    calibration = Calibration()
    nodata: float | None = None
    white_level: float | None = None
    # A reduced read assembles the window at full resolution.
    max_reduced_read_px: float = 4096**2

    def __init__(
        self,
        tileset: Tileset,
        zoom: int,
        tile_range: Window,
        source_name: str,
        sample_index: TileIndex | None = None,
        thread_count: int = 1,
    ) -> None:
        self.zoom, self.is_lossy = zoom, False
        self._tileset, self._tile_range, self._source_name = tileset, tile_range, source_name
        self._thread_count = thread_count
        self._cache: LruCache[UInt8Array | None] = LruCache(
            CACHE_BYTES, lambda rgba: 1024 if rgba is None else rgba.nbytes
        )
        if max(tile_range.width, tile_range.height) > MAX_EXTENT_TILES:
            raise ImageryError(
                f"{source_name}: its tiles of zoom {zoom} span {tile_range.width:,} x "
                f"{tile_range.height:,} tiles; the limit is {MAX_EXTENT_TILES:,} per side"
            )
        rows = range(tile_range.top, tile_range.bottom)
        first_column = (TileIndex(zoom, tile_range.left, row) for row in rows)
        tiles = map(self._get_tile, [sample_index] if sample_index else first_column)
        self._tile_px = next((len(rgba) for rgba in tiles if rgba is not None), WEB_TILE_PX)
        self.grid = get_tile_grid(zoom, tile_range, self._tile_px)

    def read_values(self, window: Window, out_size: Size | None = None) -> StoredValues:
        image = self.read(window, out_size)
        return StoredValues(
            window, np.ascontiguousarray(image.pixels.transpose(2, 0, 1)), image.mask
        )

    def read_probes(self, windows: Sequence[Window]) -> list[StoredValues]:
        return map_in_threads(self.read_values, windows, self._thread_count)

    def read_parts(self, window: Window) -> Iterator[ImageData]:
        tile_px, (left, top, _, _) = self._tile_px, self._tile_range
        cells = list(window.to_tile_indices(tile_px).split(1, 1))
        # Columns wrap at the antimeridian.
        indices = [TileIndex(self.zoom, (left + c.left) % 2**self.zoom, top + c.top) for c in cells]
        tiles: Iterable[UInt8Array | None] = map(self._get_tile, indices)
        if self._thread_count > 1:
            tiles = map_in_threads(self._get_tile, indices, self._thread_count)
        for cell, rgba in zip(cells, tiles, strict=True):
            if rgba is None:
                continue
            if rgba.shape[:2] != (tile_px, tile_px):
                raise ImageryError(
                    f"{self._source_name}: a tile is {rgba.shape[1]} x {rgba.shape[0]} px; "
                    "all tiles must be squares of one size"
                )
            is_opaque = rgba[..., 3] > 127
            mask = None if is_opaque.all() else is_opaque * np.uint8(255)
            yield ImageData(rgba[..., :3], mask, self.grid, cell.scale(tile_px, tile_px))

    def _get_tile(self, index: TileIndex) -> UInt8Array | None:
        return self._cache.get(index, lambda: self._decode_tile(index))

    def _decode_tile(self, index: TileIndex) -> UInt8Array | None:
        """The RGBA pixels of a tile."""
        from PIL import Image

        if (data := self._tileset.read_tile(*index)) is None:
            return None
        try:
            with Image.open(io.BytesIO(data), formats=["PNG", "JPEG", "WEBP"]) as image:
                if max(image.size) > MAX_TILE_PX:
                    raise ImageryError(
                        f"{self._source_name}: tile {index} exceeds {MAX_TILE_PX:,} px per side"
                    )
                self.is_lossy |= image.format != "PNG"
                return np.asarray(image.convert("RGBA"))
        except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
            raise ImageryError(
                f"{self._source_name}: tile {index} is corrupt, or is not PNG, JPEG or WebP"
            ) from error
