"""Skeletonisation by the two-subiteration algorithm of Guo and Hall (1989).

scikit-image is as fast, but importing it takes longer than translating a small scene.
"""

import numpy as np

from aeromap.core.arrays import BoolArray

# Row and column offsets of the eight neighbours, clockwise from the north.
NEIGHBOUR_OFFSETS = np.array([(-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1)])


def _build_keep_tables() -> list[BoolArray]:
    """For each subiteration, whether a pixel is kept, indexed by its neighbours' bit mask."""
    n, ne, e, se, s, sw, w, nw = (np.arange(256) >> bit & 1 for bit in range(8))
    component_count = (~n & (ne | e)) + (~e & (se | s)) + (~s & (sw | w)) + (~w & (nw | n))
    pair_count = np.minimum(
        (nw | n) + (ne | e) + (se | s) + (sw | w), (n | ne) + (e | se) + (s | sw) + (w | nw)
    )
    is_required = (component_count != 1) | (pair_count < 2) | (pair_count > 3)
    direction_conditions = (s | sw | ~nw) & w, (n | ne | ~se) & e
    return [(is_required | condition) > 0 for condition in direction_conditions]


def _build_final_table() -> BoolArray:
    """Whether a pixel is kept whichever of its neighbours are removed, by their bit mask."""
    masks = np.arange(256)
    is_always_kept = KEEP_TABLES[0] & KEEP_TABLES[1]
    return np.asarray(is_always_kept.take(masks[:, None] & masks).all(1))


KEEP_TABLES = _build_keep_tables()
FINAL_TABLE = _build_final_table()


def skeletonise(mask: BoolArray) -> BoolArray:
    """Thin the regions of the 2-D `mask` to lines one pixel wide, and preserve their topology."""
    padded = np.pad(mask, 1).astype(np.uint8, order="C")
    flat, offsets = padded.ravel(), (NEIGHBOUR_OFFSETS @ [padded.shape[1], 1]).tolist()
    # `indices` address each pixel's north-west neighbour, so that no slice start is negative.
    centre_offset = -offsets[-1]
    indices, has_changed = np.flatnonzero(flat.view(np.bool_)) - centre_offset, True
    neighbours = [flat[centre_offset + offset :] for offset in reversed(offsets)]
    while has_changed:
        has_changed = False
        for table in KEEP_TABLES:
            neighbour_bits = np.zeros(len(indices), np.uint8)
            for values in neighbours:
                neighbour_bits += neighbour_bits
                neighbour_bits += values.take(indices)
            masks = neighbour_bits.astype(np.intp)
            removed = indices.compress((~table).take(masks))
            flat[centre_offset:][removed] = 0
            has_changed |= len(removed) > 0
            indices = indices.compress((table & ~FINAL_TABLE).take(masks))
    return padded[1:-1, 1:-1] > 0
