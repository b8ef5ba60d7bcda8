"""A coarse raster of the road probability, along which gaps in the network are bridged."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from aeromap.core.arrays import BoolArray, Float32Array, IndexArray, UInt8Array
from aeromap.core.classes import CLOUD
from aeromap.core.window import Window
from aeromap.postprocess.logits import ClassLogits
from aeromap.vectorize.features import ComplexArray

# Logit pixels smaller than this are pooled in squares of four.
MIN_CELL_M = 2.0
# A level is -ln(probability) times this.
LEVELS_PER_NAT = 8
MAX_LEVEL = 48
# The level of cloud and nodata.
BLOCKED = 255


@dataclass(frozen=True)
class CostTile:
    """`left` and `top` are the indices of the first cell on the scene's grid of cells."""

    left: int
    top: int
    levels: UInt8Array

    def to_bytes(self) -> bytes:
        header = np.array([self.left, self.top, self.levels.shape[1]], "<i4")
        return header.tobytes() + self.levels.tobytes()

    @staticmethod
    def from_bytes(data: bytes) -> CostTile:
        left, top, width = (header := np.frombuffer(data, "<i4", 3)).tolist()
        levels = np.frombuffer(data, np.uint8, offset=header.nbytes)
        return CostTile(left, top, levels.reshape(-1, width))


def create_cost_tile(
    patch: ClassLogits, probability: Float32Array, core: Window, window: Window, cell_px: int
) -> CostTile:
    """The cells of `core`. `window` is the whole tile of `patch`, which is from `crop_patch`.

    Both windows and `cell_px` are on the tile's grid, which has two pixels per logit.
    """
    slices = core.to_tile_indices(2).to_slices(window.to_tile_indices(2))
    is_blocked = np.zeros(probability[slices].shape, bool)
    if CLOUD in patch.cover:
        is_blocked |= patch.cover[CLOUD][slices] > 0
    if patch.mask is not None:
        mask = patch.mask[core.to_slices(window)]
        is_blocked |= (mask[::2, ::2] | mask[::2, 1::2] | mask[1::2, ::2] | mask[1::2, 1::2]) == 0
    levels = _encode_levels(probability[slices], is_blocked, cell_px // 2)
    return CostTile(core.left // cell_px, core.top // cell_px, levels)


def _encode_levels(probability: Float32Array, is_blocked: BoolArray, pool_size: int) -> UInt8Array:
    """A cell of `pool_size` logits a side has their mean, and is blocked if any of them is."""
    values = np.where(is_blocked, np.nan, probability) if is_blocked.any() else probability
    bottom, right = (-side % pool_size for side in values.shape)
    padded = cv2.copyMakeBorder(values, 0, bottom, 0, right, cv2.BORDER_REPLICATE)
    scale = 1 / pool_size
    means = cv2.resize(padded, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    levels = np.minimum(-LEVELS_PER_NAT * np.log(means + 1e-9) + 0.5, MAX_LEVEL)
    return np.asarray(np.fmin(levels, BLOCKED), np.uint8)


class CostRaster:
    """A mosaic of `tiles`. Cells that no tile covers, including a border of one, are blocked."""

    def __init__(
        self,
        tiles: Sequence[CostTile],
        cell_size_m: tuple[float, float],
        scene_size_m: tuple[float, float],
    ) -> None:
        self.cell_size_m, self.scene_size_m = cell_size_m, scene_size_m
        self._left, self._top = min(t.left for t in tiles) - 1, min(t.top for t in tiles) - 1
        width = max(t.left + t.levels.shape[1] for t in tiles) + 1 - self._left
        height = max(t.top + t.levels.shape[0] for t in tiles) + 1 - self._top
        self.levels = np.full((height, width), BLOCKED, np.uint8)
        for tile in tiles:
            row_count, column_count = tile.levels.shape
            view = self.levels[tile.top - self._top :, tile.left - self._left :]
            view[:row_count, :column_count] = tile.levels

    def find_cells(self, points: ComplexArray) -> IndexArray:
        """Flat indices into `levels`. A point beyond the mosaic gets a cell of its border."""
        height, width = self.levels.shape
        columns = np.floor(points.real / self.cell_size_m[0]).astype(np.intp) - self._left
        rows = np.floor(points.imag / self.cell_size_m[1]).astype(np.intp) - self._top
        return np.asarray(rows.clip(0, height - 1) * width + columns.clip(0, width - 1))

    def find_outside(self, points: ComplexArray) -> BoolArray:
        """A mask of the `points` that are on or beyond the scene's edge."""
        (width_m, height_m), x, y = self.scene_size_m, points.real, points.imag
        return np.asarray((x <= 0) | (y <= 0) | (x >= width_m) | (y >= height_m))
