"""Run a model on demand, for blocks of a scene that are cached as vector features."""

import functools
import math
from concurrent.futures import Future, wait

from aeromap.core.classes import CLOUD
from aeromap.core.tile import Tile
from aeromap.core.tile_store import MemoryTileStore
from aeromap.core.window import Window
from aeromap.inference.base import Prediction, Predictor
from aeromap.pipeline.windows import WINDOW_PX
from aeromap.rendering.layers import compute_confidence_percent
from aeromap.rendering.tile_renderer import TileRenderer
from aeromap.server.caches import Block, SharedCaches
from aeromap.utils.concurrency import create_thread_pool
from aeromap.vectorize.vectorizer import VECTOR_TILE_PX

# One pass of the model covers at most this many blocks a side, which bounds its memory use.
MAX_BLOCKS_PER_PASS = WINDOW_PX // VECTOR_TILE_PX


class BlockSource:
    def __init__(self, predictor: Predictor, caches: SharedCaches) -> None:
        self._predictor, self._caches, self._cache_key = predictor, caches, object()
        self._renderer = TileRenderer(predictor, None, MemoryTileStore())

    def get_blocks(self, tile_range: Window) -> list[Block]:
        """Return the blocks in the columns and rows `tile_range`, and compute the missing ones."""

        def peek_blocks() -> dict[Window, Block | None]:
            cache = self._caches.blocks
            return {cell: cache.peek((self._cache_key, cell)) for cell in tile_range.split(1, 1)}

        if not all((blocks := peek_blocks()).values()):
            with self._caches.inference_lock:
                blocks = peek_blocks()
                if missing_cells := [cell for cell, block in blocks.items() if not block]:
                    blocks |= self._compute_blocks(missing_cells)
        return [block for block in blocks.values() if block]

    def _compute_blocks(self, cells: list[Window]) -> dict[Window, Block]:
        """Vectorize the output of each pass of the model during the next pass."""
        vectorizer = self._renderer.feature_store.vectorizer
        futures: dict[Window, Future[Block]] = {}
        with create_thread_pool(self._predictor.model.thread_count) as pool:
            for group in _group_cells(cells):
                tiles = {cell: vectorizer.create_tile(cell.left, cell.top) for cell in group}
                prediction = self._renderer.predict_tiles(tiles.values())
                wait(futures.values())  # At most two predictions are in memory.
                for cell, tile in tiles.items():
                    create = functools.partial(self._create_block, tile, prediction)
                    futures[cell] = pool.submit(
                        self._caches.blocks.get, (self._cache_key, cell), create
                    )
            return {cell: future.result() for cell, future in futures.items()}

    def _create_block(self, tile: Tile, prediction: Prediction | None) -> Block:
        store, window = MemoryTileStore(), self._predictor.get_patch_window(tile.scene_window)
        if not prediction or not (patch := prediction.extract_patch(tile)):
            return Block(store, None, window, all_valid=False)
        TileRenderer(self._predictor, None, store).store_features(tile, patch)
        confidence = compute_confidence_percent(patch)
        if CLOUD in patch.cover:
            confidence[patch.cover[CLOUD] > 0] = 0
        return Block(store, confidence, window, prediction.all_valid)


def _group_cells(cells: list[Window]) -> list[list[Window]]:
    """Divide the extent of `cells` into the fewest passes, which have nearly equal sizes."""
    extent = functools.reduce(Window.union, cells)
    width, height = (
        math.ceil(side / math.ceil(side / MAX_BLOCKS_PER_PASS))
        for side in (extent.width, extent.height)
    )
    groups = ([c for c in part.split(1, 1) if c in cells] for part in extent.split(width, height))
    return list(filter(None, groups))
