"""Keep the logits that adjacent windows share, so that the network computes them once."""

import threading
from collections.abc import Callable, Hashable
from typing import Any

import cachetools
import numpy as np
from numpy.typing import NDArray

from aeromap.core.window import Window

# One row of windows of a scene 40,000 model pixels wide. A wider scene recomputes the overlap.
CAPACITY_BYTES = 64 * 2**20

# (channels, height, width)
Planes = NDArray[Any]


class OverlapCache:
    """Holds the last `overlap_px` columns and rows of each window, for the next in row-major order.

    The windows are on the grid `extent`. Their order affects only the time. It is thread-safe.
    """

    def __init__(self, extent: Window, overlap_px: int) -> None:
        self._extent, self._overlap_px, self._lock = extent, overlap_px, threading.Lock()
        self._strips = cachetools.FIFOCache[Hashable, tuple[Window, Planes]](
            CAPACITY_BYTES, lambda strip: strip[1].nbytes
        )

    def get_planes(self, window: Window, compute: Callable[[Window], Planes]) -> Planes:
        """Return a new array for `window`. Call `compute` once, for the part that is not cached."""
        left, top, right, bottom = missing = window
        row_key, column_key = ("row", top, bottom), ("column", left, right)
        with self._lock:
            west, north = self._strips.pop(row_key, None), self._strips.pop(column_key, None)
        parts = []
        if west and west[0].left <= left < west[0].right < right:
            parts.append(west)
            missing = missing._replace(left=west[0].right)
        if north and north[0].top <= top < north[0].bottom < bottom:
            parts.append(north)
            missing = missing._replace(top=north[0].bottom)
        computed = compute(missing)
        planes = np.empty((len(computed), window.height, window.width), computed.dtype)
        for part, values in (*parts, (missing, computed)):
            overlap = part.intersect(window)
            planes[:, *overlap.to_slices(window)] = values[:, *overlap.to_slices(part)]

        def store_strip(key: Hashable, strip: Window) -> None:
            if (values := planes[:, *strip.to_slices(window)]).nbytes <= CAPACITY_BYTES:
                with self._lock:
                    self._strips[key] = strip, values.copy()

        if right < self._extent.right:
            store_strip(row_key, window._replace(left=max(left, right - self._overlap_px)))
        if bottom < self._extent.bottom:
            store_strip(column_key, window._replace(top=max(top, bottom - self._overlap_px)))
        return planes
