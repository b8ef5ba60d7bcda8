"""Split, merge and orient lines."""

import itertools

import numpy as np
import shapely

from aeromap.core.arrays import BoolArray, Float64Array, IndexArray
from aeromap.vectorize.features import ComplexArray, GeometryArray


def split_line(line: shapely.LineString, distances_m: Float64Array) -> list[shapely.LineString]:
    """Split at ascending, interior `distances_m`. Adjacent parts share an identical vertex."""
    xy = shapely.get_coordinates(line)
    vertex_m = np.append(0, np.hypot(*np.diff(xy, axis=0).T).cumsum())
    positions = np.searchsorted(vertex_m, distances_m)
    cut_points = shapely.get_coordinates(shapely.line_interpolate_point(line, distances_m))
    xy = np.insert(xy, positions, cut_points, axis=0)
    cuts = [0, *(positions + np.arange(len(positions))), len(xy) - 1]
    return [shapely.LineString(xy[start : end + 1]) for start, end in itertools.pairwise(cuts)]


def orient_lines(lines: GeometryArray) -> GeometryArray:
    """Give each line a direction, and each isolated ring a start, that its coordinates decide."""
    oriented: GeometryArray = shapely.normalize(lines)
    if (is_closed := shapely.is_closed(lines)).any():
        _, nodes, degree = np.unique(_get_ends(lines), return_inverse=True, return_counts=True)
        # Normalising a loop would move its start away from its junction.
        is_attached_loop = is_closed & (degree.take(nodes[::2]) > 2)
        loops = lines[is_attached_loop]
        oriented[is_attached_loop] = np.where(shapely.is_ccw(loops), shapely.reverse(loops), loops)
    return oriented


def merge_lines(lines: GeometryArray) -> GeometryArray:
    """Merge lines at every node of degree 2, and orient them. Their vertices keep their z."""
    if len(lines) == 0:
        return np.empty(0, object)
    half_edges, chain_index, is_on_cycle = order_half_edges(_get_ends(lines))
    line_index = half_edges // 2
    is_single = np.bincount(chain_index).take(chain_index) == 1
    cycles = shapely.line_merge(shapely.multilinestrings(lines[line_index[is_on_cycle]]))
    singles = lines.take(line_index[is_single & ~is_on_cycle])
    parts = lines.take(line_index[~is_single])
    is_reversed = half_edges[~is_single] % 2 == 1
    parts[is_reversed] = shapely.reverse(parts[is_reversed])
    _, part_chains = np.unique(chain_index[~is_single], return_inverse=True)
    xyz, part_index = shapely.get_coordinates(parts, include_z=True, return_index=True)
    vertex_chains = part_chains.take(part_index)
    is_repeated = np.diff(part_index, prepend=-1) > np.diff(vertex_chains, prepend=-1)
    chains = shapely.linestrings(xyz[~is_repeated], indices=vertex_chains[~is_repeated])
    rings = shapely.get_parts(cycles)
    return orient_lines(np.concatenate([singles, np.asarray(chains, object), rings]))


def order_half_edges(
    starts: IndexArray | ComplexArray, is_passable: BoolArray | bool = True
) -> tuple[IndexArray, IndexArray, BoolArray]:
    """Order edges into chains through the nodes of degree 2 at which `is_passable`.

    Half-edge i runs from the node `starts[i]` to `starts[i ^ 1]`. Return one half-edge of each
    edge, in order, its chain index, and whether it is on a cycle, whose edges remain separate.
    """
    half_edges = np.arange(len(starts))
    reverse = half_edges ^ 1
    _, node, degree = np.unique(starts, return_inverse=True, return_counts=True)
    # At a node of degree 2, the other half-edge that starts there.
    sibling = np.bincount(node, half_edges).astype(np.intp).take(node) - half_edges
    has_successor = ((degree.take(node) == 2) & is_passable).take(reverse)
    # Pointer jumping finds each chain's last half-edge, and the distance to it.
    last = np.where(has_successor, sibling.take(reverse), half_edges)
    distance = has_successor.astype(np.intp)
    for _ in range(len(half_edges).bit_length()):
        if not (remainder := distance.take(last)).any():
            break
        last, distance = last.take(last), distance + remainder
    is_on_cycle = has_successor.take(last)
    last[is_on_cycle], distance[is_on_cycle] = half_edges[is_on_cycle], 0

    forward = np.flatnonzero(last < last.take(reverse))
    forward = forward.take(np.argsort((last * len(last) - distance).take(forward)))
    chain_index = np.cumsum(np.diff(last.take(forward), prepend=-1) > 0) - 1
    return forward, chain_index, is_on_cycle.take(forward)


def _get_ends(lines: GeometryArray) -> ComplexArray:
    """The first and the last point of each line, interleaved."""
    points = shapely.get_coordinates(lines).view(complex)[:, 0]
    counts = shapely.get_num_coordinates(lines)
    ends = np.cumsum(counts)
    indices = np.column_stack([ends - counts, ends - 1])
    return np.asarray(points.take(indices.ravel()))
