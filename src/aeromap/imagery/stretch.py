"""The contrast stretch that converts the values of a whole scene to uint8."""

import functools
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from aeromap.core.arrays import Float32Array, UInt8Array


@dataclass(frozen=True)
class Calibration:
    """physical = stored * `scale` + `offset`. Each has one value, or one for each band."""

    scale: tuple[float, ...] = (1.0,)
    offset: tuple[float, ...] = (0.0,)

    def apply(self, cells: Float32Array) -> Float32Array:
        """Convert stored values of shape (bands, n, height, width)."""
        if self == Calibration():
            return cells
        scale, offset = (np.reshape(term, (-1, 1, 1, 1)) for term in (self.scale, self.offset))
        return np.asarray(cells * scale.astype("f") + offset.astype("f"), np.float32)

    def convert_to_stored(self, stretch: Stretch) -> Stretch:
        """The equivalent, for stored values, of a `stretch` of physical values."""
        low, high = (
            tuple(((np.array(limit) - self.offset) / self.scale).tolist())
            for limit in (stretch.low, stretch.high)
        )
        return stretch if self == Calibration() else Stretch(low, high, stretch.gamma)


@dataclass(frozen=True)
class Stretch:
    """`low` maps to 0 and `high` to 255. Each has one value, or one for each band."""

    low: tuple[float, ...] = (0.0,)
    high: tuple[float, ...] = (255.0,)
    gamma: float = 1.0

    def apply(self, values: NDArray[Any]) -> UInt8Array:
        """Convert `values` of shape (bands, height, width)."""
        if values.dtype == np.uint8 and self == Stretch():
            return values
        if values.dtype.itemsize > 2:
            return self.evaluate_curve(values)
        tables = _create_lookup_tables(self, values.dtype, len(values))
        indices = values.view(f"u{values.dtype.itemsize}")
        return np.stack([cv2.LUT(*pair) for pair in zip(indices, tables, strict=True)])

    def evaluate_curve(self, values: NDArray[Any]) -> UInt8Array:
        low, high = (np.reshape(limit, (-1, 1, 1)).astype("f") for limit in (self.low, self.high))
        with np.errstate(over="ignore", invalid="ignore"):
            level = (values.astype(np.float32) - low) / (high - low)
        level = np.fmax(level, 0)  # Unlike `clip`, it also replaces NaN.
        level = np.fmin(level, 1)
        result: UInt8Array = (level**self.gamma * 255 + 0.5).astype(np.uint8)
        return result

    def __str__(self) -> str:
        if self == Stretch():
            return "none"
        limits = zip(self.low, self.high, strict=True)
        ranges = ", ".join(f"{low:.5g} to {high:.5g}" for low, high in limits)
        return ranges + (f", gamma {1 / self.gamma:.2g}" if self.gamma != 1 else "")


@functools.lru_cache(maxsize=8)
def _create_lookup_tables(stretch: Stretch, dtype: np.dtype[Any], band_count: int) -> UInt8Array:
    """For each band, the result for each bit pattern of `dtype`."""
    domain = np.arange(256**dtype.itemsize, dtype=f"u{dtype.itemsize}").view(dtype)
    return stretch.evaluate_curve(np.broadcast_to(domain, (band_count, 1, domain.size)))[:, 0]
