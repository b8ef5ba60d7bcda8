"""The low zoom levels of a live map, which are filled in batches of cells.

A cell is a web tile of the lowest zoom level that the model renders within one request.
"""

import math
import threading
from collections.abc import Callable, Mapping
from typing import NamedTuple

import cachetools
import numpy as np
from PIL import Image

from aeromap.core.arrays import UInt8Array
from aeromap.core.tile_matrix import (
    WEB_TILE_PX,
    LonLatBounds,
    TileIndex,
    WorldBounds,
    lonlat_to_world,
)
from aeromap.core.window import Window
from aeromap.server.low_zoom import get_ancestor, get_covered_range, paste_descendant
from aeromap.server.scene_tiler import SceneTiler

# A view gets the cells of at most this many columns and rows around its centre.
MAX_VIEW_SIDE_CELLS = 32
# The cells of one tile this many zoom levels lower share their context.
BATCH_LEVEL_COUNT = 1
# A cell takes about 150 kB.
CACHED_CELL_COUNT = MAX_VIEW_SIDE_CELLS**2

# For each layer, the cell's images in descending size. A cell without imagery has no layer.
CellImages = Mapping[str, list[Image.Image]]
RenderCells = Callable[[list[TileIndex]], Mapping[TileIndex, CellImages]]


class OverviewProgress(NamedTuple):
    """Counts of the cells of a view. `is_clipped` means that the view has too many to render."""

    done: int
    total: int
    is_clipped: bool


class Overview:
    """The cells of zoom level `zoom`, for one model and theme."""

    def __init__(self, tiler: SceneTiler, zoom: int, render_cells: RenderCells) -> None:
        self._tiler, self._zoom, self._render_cells = tiler, zoom, render_cells
        self._cells = cachetools.LRUCache[TileIndex, CellImages](CACHED_CELL_COUNT)
        self._cache_lock, self._render_lock = threading.Lock(), threading.Lock()

    def advance(self, view: LonLatBounds) -> OverviewProgress:
        """Render the batch of missing cells that is nearest the centre of `view`."""
        cells, is_clipped = self._list_cells(view)
        return OverviewProgress(len(cells) - self._render_batch(cells), len(cells), is_clipped)

    def complete_tile(self, index: TileIndex) -> None:
        """Render each missing cell of the tile `index`."""
        cells = self._get_cells(index)
        while self._render_batch(cells):
            pass

    def compose_tile(
        self, index: TileIndex, layer: str, background: UInt8Array | None = None
    ) -> UInt8Array:
        """Draw the rendered cells of the tile `index`. The other cells show `background`."""
        canvas = Image.new("RGBA", (WEB_TILE_PX, WEB_TILE_PX))
        if background is not None:
            canvas.paste(Image.fromarray(background))
        scale = 2 ** (self._zoom - index.zoom)
        with self._cache_lock:
            cells = {
                cell: self._cells[cell]
                for cell in list(self._cells)
                if get_ancestor(cell, index.zoom) == index
            }
        for cell, layers in cells.items():
            images = layers.get(layer) or [Image.new("RGBA", (WEB_TILE_PX // 2,) * 2)]
            image = min(images, key=lambda image: abs(image.width - WEB_TILE_PX / scale))
            paste_descendant(canvas, index, cell, image)
        return np.asarray(canvas)

    def _render_batch(self, cells: list[TileIndex]) -> int:
        """Render the first missing cell and those of its batch. Return how many remain missing."""
        initial_count = len(self._find_missing(cells))
        with self._render_lock:
            missing = self._find_missing(cells)
            if not missing or len(missing) < initial_count:  # Another thread has made progress.
                return len(missing)
            zoom = self._zoom - BATCH_LEVEL_COUNT
            batch = [c for c in missing if get_ancestor(c, zoom) == get_ancestor(missing[0], zoom)]
            images = self._render_cells(batch)
            with self._cache_lock:
                self._cells.update(images)
        return len(missing) - len(batch)

    def _find_missing(self, cells: list[TileIndex]) -> list[TileIndex]:
        with self._cache_lock:  # `get` also protects `cells` from eviction.
            return [cell for cell in cells if self._cells.get(cell) is None]

    def _get_cells(self, index: TileIndex) -> list[TileIndex]:
        bounds = self._tiler.projection.bounds
        tile_range = get_covered_range(index, self._zoom, bounds)
        if index.zoom == 0:  # It has both sides of the antimeridian.
            tile_range = bounds.to_tile_range(self._zoom)
        return [self._wrap_cell(cell) for cell in tile_range.split(1, 1)]

    def _list_cells(self, view: LonLatBounds) -> tuple[list[TileIndex], bool]:
        """The cells in `view` by distance from its centre, and whether any were left out."""
        projection = self._tiler.projection
        shift = 360 * round((projection.longitude - (view.west + view.east) / 2) / 360)
        longitudes = np.array([view.west, view.east]) + shift
        latitudes = np.clip([view.north, view.south], -89, 89)
        (left, right), (top, bottom) = lonlat_to_world(longitudes, latitudes)
        edges = np.clip(
            [[left, top], [right, bottom]], projection.bounds[:2], projection.bounds[2:]
        )
        visible = WorldBounds(left, top, right, bottom).to_tile_range(self._zoom)
        visible = visible.intersect(projection.bounds.to_tile_range(self._zoom))
        x, y = (edges.mean(0) * 2**self._zoom).tolist()
        limit = Window(round(x), round(y), round(x), round(y)).expand(MAX_VIEW_SIDE_CELLS // 2)
        selected = visible.intersect(limit)
        cells = sorted(
            selected.split(1, 1), key=lambda c: math.hypot(c.left + 0.5 - x, c.top + 0.5 - y)
        )
        return [self._wrap_cell(cell) for cell in cells], bool(cells) and selected != visible

    def _wrap_cell(self, cell: Window) -> TileIndex:
        return TileIndex(self._zoom, cell.left % 2**self._zoom, cell.top)
