"""Keep the masks of earlier reads, so that rendering does not decode the imagery again."""

import threading
from collections import defaultdict, deque

import numpy as np
from isal import isal_zlib

from aeromap.core.arrays import UInt8Array
from aeromap.core.window import Size, Window
from aeromap.geo.grid import ImageData
from aeromap.imagery.scene import ImageReader

# The side of a cell of the spatial index, which keeps its most recent records.
CELL_PX, MAX_RECORDS_PER_CELL = 1024, 32
# No further mask is recorded after this total of compressed bytes.
MAX_RECORDED_BYTES = 64 * 2**20
# A value that no mask has.
UNKNOWN = 1

# A window and its compressed mask, which is empty if all pixels are valid.
MaskRecord = tuple[Window, bytes]


class MaskCachingReader:
    """An `ImageReader` whose `read_mask` reads from `reader` only where no read has been."""

    def __init__(self, reader: ImageReader) -> None:
        self._reader, self.grid, self.has_overviews = reader, reader.grid, reader.has_overviews
        self._lock, self._recorded_bytes = threading.Lock(), 0
        self._records: dict[Window, deque[MaskRecord]] = defaultdict(
            lambda: deque(maxlen=MAX_RECORDS_PER_CELL)
        )

    def read(self, window: Window, out_size: Size | None = None) -> ImageData:
        image = self._reader.read(window, out_size)
        if out_size is None:
            self._record_mask(window, image.mask)
        return image

    def read_mask(self, window: Window) -> UInt8Array | None:
        with self._lock:
            records = dict(item for cell in _list_cells(window) for item in self._records[cell])
        mask = np.full((window.height, window.width), UNKNOWN, np.uint8)
        for recorded_window, data in records.items():
            if (overlap := recorded_window.intersect(window)).is_empty:
                continue
            if data:
                shape = recorded_window.height, recorded_window.width
                values = np.frombuffer(isal_zlib.decompress(data), np.uint8).reshape(shape)
                mask[overlap.to_slices(window)] = values[overlap.to_slices(recorded_window)]
            else:
                mask[overlap.to_slices(window)] = 255
        if not (mask == UNKNOWN).any():
            return None if mask.all() else mask
        source_mask = self._reader.read_mask(window)
        self._record_mask(window, source_mask)
        return source_mask

    def _record_mask(self, window: Window, mask: UInt8Array | None) -> None:
        if self._recorded_bytes > MAX_RECORDED_BYTES:
            return
        data = b"" if mask is None else isal_zlib.compress(np.ascontiguousarray(mask).data, 1)
        with self._lock:
            self._recorded_bytes += len(data)
            for cell in _list_cells(window):
                self._records[cell].append((window, data))


def _list_cells(window: Window) -> list[Window]:
    return list(window.to_tile_indices(CELL_PX).split(1, 1))
