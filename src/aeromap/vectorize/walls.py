"""Resample the rings of many outlines, and fit axis-parallel walls to them.

Points and directions are complex numbers, x + iy.
"""

import itertools
from typing import NamedTuple

import numpy as np
import shapely

from aeromap.core.arrays import BoolArray, IndexArray
from aeromap.vectorize.features import ComplexArray, GeometryArray

MIN_WALL_LENGTH_M = 2.5
SPACING_M, MIN_POINT_COUNT = 1.2, 12


class Rings(NamedTuple):
    """Rings without their closing points. A polygon's exterior precedes its holes.

    `ring_index` is the ring of each point, and `polygon_index` the polygon of each ring.
    """

    points: ComplexArray
    ring_index: IndexArray
    polygon_index: IndexArray

    def compute_chords(self) -> ComplexArray:
        """For each point, the vector to the third next. Pixel steps would bias a single edge."""
        successor = _find_successors(self.ring_index)
        ends = successor.take(successor.take(successor))
        return self.points.take(ends) - self.points


def resample_rings(polygons: GeometryArray) -> Rings:
    """The rings of `polygons`, with points that are evenly spaced at about `SPACING_M`."""
    rings, polygon_index = shapely.get_rings(polygons, return_index=True)
    vertices = shapely.get_coordinates(rings).view(complex)[:, 0]
    ends = np.cumsum(shapely.get_num_coordinates(rings)) - 1
    # Integer lengths are summed exactly, so a ring's points do not depend on the other rings.
    lengths = (np.abs(np.diff(vertices, prepend=vertices[0])) * 2**16).astype(np.int64) + 1
    lengths[ends[:-1] + 1] = 1
    distance = np.cumsum(lengths)
    starts = distance.take(np.concatenate([[0], ends[:-1] + 1]))
    perimeters = distance.take(ends) - starts
    counts = np.maximum(perimeters // round(SPACING_M * 2**16), MIN_POINT_COUNT)
    ring_index = np.repeat(np.arange(len(rings)), counts)
    steps = np.arange(len(ring_index)) - np.repeat(np.cumsum(counts) - counts, counts)
    positions = np.repeat(starts, counts) + steps * np.repeat(perimeters // counts, counts)
    return Rings(np.interp(positions, distance, vertices), ring_index, polygon_index)


def fit_rectilinear_rings(rings: Rings, is_selected: BoolArray) -> Rings:
    """The corners of axis-parallel walls, for the polygons that `is_selected` marks.

    A ring with fewer than four walls is omitted, and so are the holes of such an exterior.
    """
    is_used = is_selected.take(rings.polygon_index).take(rings.ring_index)
    points, ring_index = rings.points[is_used], rings.ring_index[is_used]
    successor = _find_successors(ring_index)
    edges = points.take(successor) - points
    is_horizontal = np.abs(edges.real) >= np.abs(edges.imag)
    midpoints, lengths = points + edges / 2, np.abs(edges) + 1e-9
    moments = lengths * np.where(is_horizontal, midpoints.imag, midpoints.real)
    wall_starts = np.flatnonzero(np.diff(2 * ring_index + is_horizontal, prepend=-1))
    if len(wall_starts) == 0:
        return Rings(points, ring_index, ring_index)
    all_moments = np.add.reduceat(moments, wall_starts).tolist()
    all_weights = np.add.reduceat(lengths, wall_starts).tolist()
    axes = is_horizontal.take(wall_starts).tolist()
    ring_ids, first_walls = np.unique(ring_index.take(wall_starts), return_index=True)

    corners: list[list[complex]] = []
    polygon_index: list[int] = []
    previous_polygon = -1
    for polygon, (start, end) in zip(
        rings.polygon_index.take(ring_ids).tolist(),
        itertools.pairwise([*first_walls.tolist(), len(axes)]),
        strict=True,
    ):
        has_exterior = polygon != previous_polygon or polygon_index[-1:] == [polygon]
        previous_polygon = polygon
        if has_exterior and end - start >= 4:
            corners.append(_join_walls(all_moments[start:end], all_weights[start:end], axes[start]))
            polygon_index.append(polygon)
    ring_index = np.repeat(np.arange(len(corners)), list(map(len, corners)))
    points = np.fromiter(itertools.chain.from_iterable(corners), complex)
    return Rings(points, ring_index, np.array(polygon_index, np.intp))


def _find_successors(ring_index: IndexArray) -> IndexArray:
    """The index of the next point of each point's ring."""
    successor = np.arange(1, len(ring_index) + 1)
    starts = np.flatnonzero(np.diff(ring_index, prepend=-1))
    successor[starts - 1] = np.roll(starts, 1)
    return successor


def _join_walls(moments: list[float], weights: list[float], is_horizontal: bool) -> list[complex]:
    """The corners of walls of alternating axes. `is_horizontal` is the axis of the first.

    A wall's offset from its axis is its moment divided by its weight.
    """
    if len(moments) % 2:  # The ring starts within a wall.
        moments[0], weights[0] = moments[0] + moments.pop(), weights[0] + weights.pop()
    offsets = [moment / weight for moment, weight in zip(moments, weights, strict=True)]
    # lengths[i] is the length of wall i - 1: the distance between its two neighbours.
    lengths = [abs(offsets[index - 2] - offset) for index, offset in enumerate(offsets)]
    while len(offsets) > 4 and (min_length := min(lengths)) < MIN_WALL_LENGTH_M:
        # After this rotation, removing the last wall merges the first with the last but one.
        index = lengths.index(min_length)
        is_horizontal ^= index % 2 == 1
        offsets, weights = offsets[index:] + offsets[:index], weights[index:] + weights[:index]
        lengths = lengths[index:] + lengths[:index]
        weight = weights[0] + weights[-2]
        offsets[0] = (offsets[0] * weights[0] + offsets[-2] * weights[-2]) / weight
        weights[0] = weight
        del offsets[-2:], weights[-2:], lengths[-2:]
        lengths[:3] = [abs(offsets[index - 2] - offsets[index]) for index in range(3)]
    pairs = enumerate(itertools.pairwise([*offsets, offsets[0]]), is_horizontal)
    return [complex(b, a) if index % 2 else complex(a, b) for index, (a, b) in pairs]
