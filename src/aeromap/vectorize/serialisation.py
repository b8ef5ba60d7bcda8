"""Serialise an array of geometry. A `GeometryCollection` would copy each geometry several times."""

import numpy as np
import shapely

from aeromap.core.arrays import BoolArray
from aeromap.vectorize.features import GeometryArray

INTEGER = np.dtype("<i8")


def encode_geometry(geometry: GeometryArray) -> bytes:
    """The offset of each geometry's WKB and of the end, followed by all WKB."""
    records = shapely.to_wkb(geometry).tolist()
    sizes = [(len(records) + 1) * INTEGER.itemsize, *map(len, records)]
    return b"".join([np.cumsum(sizes, dtype=INTEGER).tobytes(), *records])


def decode_geometry(data: bytes, selection: BoolArray | slice = slice(None)) -> GeometryArray:
    """The rows `selection` of the array that `encode_geometry` received."""
    header_size = int.from_bytes(data[: INTEGER.itemsize], "little")
    offsets = np.frombuffer(data[:header_size], INTEGER)
    starts, ends = offsets[:-1][selection].tolist(), offsets[1:][selection].tolist()
    records = (data[start:end] for start, end in zip(starts, ends, strict=True))
    return np.asarray(shapely.from_wkb(np.fromiter(records, object, len(starts))))
