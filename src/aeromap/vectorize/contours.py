"""Marching squares on whole arrays. After two comparisons per node, it visits only the outlines.

A crossing is a pair of adjacent nodes of which one is inside a region. Each gives one vertex.
contourpy takes longer, and holds the GIL.
"""

import cv2
import numpy as np
import shapely

from aeromap.core.arrays import BoolArray, Float32Array, Float64Array, IndexArray
from aeromap.vectorize.features import Polygons

# Margins are quantised, so that adjacent tiles compute identical vertices on their border.
LEVELS_PER_UNIT = 64
DISTANCE_BITS = 32


def contour_polygons(
    margin: Float32Array, probability: Float32Array, x_m: Float64Array, y_m: Float64Array
) -> Polygons:
    """The 8-connected regions where the interpolated `margin` is positive.

    The confidence of each is the mean `probability` of its nodes. `x_m` and `y_m` are the
    coordinates of the columns and rows of both arrays.
    """
    if min(margin.shape) < 2:
        return Polygons()
    # The padding closes the rings on the outermost nodes. `_find_successors` needs an even width.
    padding = 1, 1, 1, 1 + margin.shape[1] % 2
    padded = cv2.copyMakeBorder(margin, *padding, cv2.BORDER_CONSTANT, value=-np.inf)
    values, width = np.asarray(padded, np.float32).ravel(), padded.shape[1]
    is_inside = values > 0
    horizontal = np.flatnonzero(is_inside[1:] != is_inside[:-1])
    if len(horizontal) == 0:
        return Polygons()
    vertical = np.flatnonzero(is_inside[width:] != is_inside[:-width])
    nodes = np.concatenate([horizontal, vertical])
    is_vertical = np.arange(len(nodes)) >= len(horizontal)
    steps = np.where(is_vertical, width, 1)
    successor = _find_successors(is_inside, nodes, steps, width)
    first, distance = _measure_cycles(successor)

    # The first crossing of an exterior ring enters a region. That of a hole leaves it, so the
    # previous crossing of the row belongs to the same polygon.
    is_first = distance == 0
    ring_index = (np.cumsum(is_first) - 1).take(first)
    ring_starts = np.flatnonzero(is_first)
    exterior = ring_index.take(ring_starts & ~1)
    while ((parent := exterior.take(exterior)) != exterior).any():
        exterior = parent
    _, polygon_index, ring_counts = np.unique(exterior, return_inverse=True, return_counts=True)

    before, after = _quantise_margins(values.take([nodes, nodes + steps]))
    # On the border, only the corners of the grid are not collinear with their neighbours.
    is_on_border = np.isinf(before + after)
    is_turning = is_vertical != is_vertical.take(successor)
    is_kept = ~is_on_border | (is_turning & is_on_border.take(successor))
    ring_order = np.argsort(exterior, kind="stable")
    order, ring_offsets = _order_vertices(ring_index, distance, ring_order, is_kept)
    with np.errstate(invalid="ignore"):
        fraction = np.where(np.isinf(before), 1, before / (before - after)).take(order)
    rows, columns = np.divmod(nodes.take(order), width)
    row_fraction = fraction * is_vertical.take(order)
    xy = np.empty((len(order), 2))
    xy[:, 0] = _interpolate_axis(x_m, columns, fraction - row_fraction)
    xy[:, 1] = _interpolate_axis(y_m, rows, row_fraction)
    offsets = ring_offsets, np.append(0, ring_counts.cumsum())
    geometry = shapely.from_ragged_array(shapely.GeometryType.POLYGON, xy, offsets)

    # Consecutive horizontal crossings enclose a run of nodes.
    flat_probability = cv2.copyMakeBorder(probability, *padding, cv2.BORDER_CONSTANT).ravel()
    run_sums = np.add.reduceat(flat_probability, horizontal + 1)[::2]
    run_polygons = polygon_index.take(ring_index[: len(horizontal) : 2])
    node_counts = np.bincount(run_polygons, horizontal[1::2] - horizontal[::2])
    return Polygons(geometry, (np.bincount(run_polygons, run_sums) / node_counts).clip(0, 1))


def _find_successors(
    is_inside: BoolArray, nodes: IndexArray, steps: IndexArray, width: int
) -> IndexArray:
    """The next crossing along each ring. Crossing i is from `nodes[i]` to that plus `steps[i]`."""
    starts_inside = is_inside.take(nodes)
    outward = np.where(starts_inside, steps, -steps)
    forward = np.where(steps == 1, -width * outward, np.sign(outward))
    ahead = nodes + steps * ~starts_inside + forward
    turn = np.where(is_inside.take(ahead), forward, -outward)
    turn = np.where(is_inside.take(ahead + outward), outward, turn)
    # Twice the midpoint of its nodes identifies a crossing.
    keys = 2 * nodes + steps
    index_by_key = np.empty(2 * len(is_inside), np.int32)
    index_by_key[keys] = np.arange(len(keys))
    return index_by_key.take(keys + forward + turn).astype(np.intp)


def _measure_cycles(successor: IndexArray) -> tuple[IndexArray, IndexArray]:
    """For each element of a permutation, the least index of its cycle and the steps to that."""
    packed, step_count = np.arange(len(successor)) << DISTANCE_BITS, 1
    while ((candidates := packed.take(successor) + step_count) < packed).any():
        np.minimum(packed, candidates, out=packed)
        successor, step_count = successor.take(successor), 2 * step_count
    return packed >> DISTANCE_BITS, packed & (1 << DISTANCE_BITS) - 1


def _order_vertices(
    ring_index: IndexArray, distance: IndexArray, ring_order: IndexArray, is_kept: BoolArray
) -> tuple[IndexArray, IndexArray]:
    """The kept crossings of the closed rings of `ring_order`, and the offsets of those rings."""
    counts = np.bincount(ring_index).take(ring_order) + 1
    ends = np.cumsum(counts)
    starts = np.empty_like(ends)
    starts[ring_order] = ends - counts
    order = np.empty(ends[-1], np.intp)
    order[starts.take(ring_index) + distance] = np.arange(len(distance))
    order[ends - 1] = 0
    is_vertex = is_kept.take(order)
    is_vertex[ends - 1] = True
    offsets = np.concatenate([[0], np.cumsum(is_vertex).take(ends - 1)])
    order = order[is_vertex]
    order[offsets[1:] - 1] = order.take(offsets[:-1])
    return order, offsets


def _quantise_margins(margins: Float32Array) -> Float32Array:
    """The result has the same sign, and is never 0."""
    return np.asarray(np.ceil(margins * LEVELS_PER_UNIT) - 0.5, np.float32)


def _interpolate_axis(
    coordinates_m: Float64Array, padded_index: IndexArray, fraction: Float32Array
) -> Float64Array:
    padded = np.concatenate([coordinates_m[:1], coordinates_m, coordinates_m[-1:]])
    starts, ends = padded.take(padded_index), padded.take(padded_index + 1)
    return np.asarray(starts + fraction * (ends - starts))
