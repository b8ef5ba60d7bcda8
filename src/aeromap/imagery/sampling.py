"""Sample the stored values of a region at a bounded cost."""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from aeromap.core.arrays import Float32Array, UInt8Array
from aeromap.core.window import Window

# The probes along each side of a region. The members of a mosaic share them, and the cells.
MAX_PROBE_COUNT, MIN_PROBE_COUNT = 10, 3
PROBE_PX = 64
# Reading a probe decodes at least one block of about this size.
TYPICAL_BLOCK_PX = 256
# A cell has about one sample per metre, so that its statistics do not depend on the resolution.
CELL_SIDE = 16
MAX_CELL_COUNT, MIN_CELL_COUNT = 1280, 16
MAX_STRIDE_PX = 8
# Its multiples form a low-discrepancy sequence, which does not alias with the lattice of cells.
GOLDEN_RATIO = (1 + math.sqrt(5)) / 2


class StoredValues(NamedTuple):
    """The colour bands on `window`, (bands, height, width). `mask` is as in `ImageData`."""

    window: Window
    values: NDArray[Any]
    mask: UInt8Array | None


def plan_probes(region: Window, member_count: int, pixel_size_m: float) -> list[Window]:
    """A lattice of windows that includes the corners of `region`, or `region` if it is small."""
    probe_count = max(MIN_PROBE_COUNT, round(MAX_PROBE_COUNT / math.sqrt(member_count)))
    if region.width * region.height <= (probe_count * TYPICAL_BLOCK_PX) ** 2:
        return [region]
    side_px = PROBE_PX * _get_stride(pixel_size_m)
    tops, lefts = (
        sorted(set(np.linspace(start, max(start, stop - side_px), probe_count, dtype=int).tolist()))
        for start, stop in ((region.top, region.bottom), (region.left, region.right))
    )
    return [
        Window(left, top, left + side_px, top + side_px).intersect(region)
        for top, left in itertools.product(tops, lefts)
    ]


def extract_cells(
    probes: Sequence[StoredValues], member_count: int, pixel_size_m: float
) -> Float32Array:
    """A uniform selection of cells, (bands, n, CELL_SIDE, CELL_SIDE), with NaN for nodata."""
    stride = _get_stride(pixel_size_m)
    value_cells, mask_cells = [], []
    for _, values, mask in probes:
        mask = np.ones(values.shape[1:], np.uint8) if mask is None else mask
        value_cells.append(_split_into_cells(values[:, ::stride, ::stride]))
        mask_cells.append(_split_into_cells(mask[None, ::stride, ::stride])[0])
    masks = np.concatenate(mask_cells)
    candidates = np.flatnonzero(masks.any((1, 2)))
    candidates = candidates.take(np.argsort(np.arange(len(candidates)) * GOLDEN_RATIO % 1))
    indices = candidates[: max(MIN_CELL_COUNT, MAX_CELL_COUNT // member_count)]
    with np.errstate(over="ignore", invalid="ignore"):  # Nodata may exceed the range of float32.
        cells: Float32Array = np.concatenate(value_cells, 1).take(indices, 1).astype(np.float32)
    np.copyto(cells, np.nan, where=masks.take(indices, 0) == 0)
    return cells


def subsample_valid_values(probes: Sequence[StoredValues]) -> NDArray[Any]:
    """Every fourth valid pixel along each axis, as (bands, n)."""
    samples = []
    for _, values, mask in probes:
        sample = values[:, ::4, ::4].reshape(len(values), -1)
        samples.append(sample if mask is None else sample.compress(mask[::4, ::4].ravel(), 1))
    return np.hstack(samples)


def _get_stride(pixel_size_m: float) -> int:
    return min(max(1, round(1 / pixel_size_m)), MAX_STRIDE_PX)


def _split_into_cells(values: NDArray[Any]) -> NDArray[Any]:
    """Pad (bands, height, width) with zeros to a whole number of cells."""
    band_count, height, width = values.shape
    padded = np.pad(values, ((0, 0), (0, -height % CELL_SIDE), (0, -width % CELL_SIDE)))
    blocks = padded.reshape(band_count, -1, CELL_SIDE, padded.shape[2] // CELL_SIDE, CELL_SIDE)
    return blocks.swapaxes(2, 3).reshape(band_count, -1, CELL_SIDE, CELL_SIDE)
