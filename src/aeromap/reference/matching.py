"""Match lines by position and direction, and polygons by overlap.

Points and directions are complex numbers, x + iy.
"""

from typing import NamedTuple

import numpy as np
import shapely

from aeromap.core.arrays import Float64Array, IndexArray
from aeromap.vectorize.features import ComplexArray, GeometryArray
from aeromap.vectorize.polygons import make_valid

SAMPLE_SPACING_M = 5.0
MAX_DISTANCE_M, MAX_ANGLE = 12.0, np.radians(35)
# The cost of a match is its distance plus this times its angle in radians.
ANGLE_COST_M = 10.0
NO_MATCH = -1
# Distances along lines are integers of this unit, so a sum over several lines has no rounding.
DISTANCE_UNIT_M = 2.0**-30


class LineSamples(NamedTuple):
    """Equal sections of each line, in order: their line, midpoint, unit direction and length."""

    line_index: IndexArray
    point: ComplexArray
    direction: ComplexArray
    length_m: Float64Array


class Candidates(NamedTuple):
    """Pairs of a sample and a nearby segment of a reference line.

    Attributes:
        direction: The segment's unit direction.
        angle: Between the sample and the segment, from 0 to pi / 2.
        displacement: From the segment's nearest point to the sample, in the segment's frame. The
            real part is 0 unless the sample is beyond an end of the segment.
    """

    sample_index: IndexArray
    reference_index: IndexArray
    direction: ComplexArray
    angle: Float64Array
    displacement: ComplexArray


class LineMatches(NamedTuple):
    """For each sample, its reference line and the cost in metres, or `NO_MATCH` and infinity."""

    reference_index: IndexArray
    cost_m: Float64Array


def sample_lines(lines: GeometryArray, spacing_m: float = SAMPLE_SPACING_M) -> LineSamples:
    lengths_m = shapely.length(lines)
    counts = np.ceil(lengths_m / spacing_m).astype(np.intp)
    line_index = np.repeat(np.arange(len(lines)), counts)
    section_m = lengths_m[line_index] / counts[line_index]
    start_m = (np.arange(len(line_index)) - (np.cumsum(counts) - counts)[line_index]) * section_m
    start, end = _interpolate_points(lines, line_index, np.stack([start_m, start_m + section_m]))
    return LineSamples(line_index, (start + end) / 2, np.exp(1j * np.angle(end - start)), section_m)


def _interpolate_points(
    lines: GeometryArray, line_index: IndexArray, distance_m: Float64Array
) -> ComplexArray:
    """`shapely.line_interpolate_point`, which creates geometries and takes ten times as long."""
    vertices = shapely.get_coordinates(lines) @ [1, 1j]
    vertex_counts = shapely.get_num_coordinates(lines)
    last_indices = vertex_counts.cumsum() - 1
    first, last = (last_indices - vertex_counts + 1).take(line_index), last_indices.take(line_index)
    steps = np.diff(vertices, prepend=vertices[:1])
    step_lengths = np.rint(np.abs(steps) / DISTANCE_UNIT_M).astype(np.int64)
    step_lengths[first] = 0
    distances = step_lengths.cumsum()
    targets = distances[first] + np.rint(distance_m / DISTANCE_UNIT_M).astype(np.int64)
    ends = np.searchsorted(distances, targets).clip(first + 1, last)
    fractions = (distances[ends] - targets).clip(0) / step_lengths[ends].clip(1)
    return np.asarray(vertices[ends] - fractions * steps[ends])


def find_candidates(
    samples: LineSamples, reference_lines: GeometryArray, max_distance_m: float, max_angle: float
) -> Candidates:
    """Every segment of `reference_lines` within `max_distance_m` and `max_angle` of a sample."""
    xy, line_index = shapely.get_coordinates(reference_lines, return_index=True)
    vertices = xy @ [1, 1j]
    first = np.flatnonzero((line_index[1:] == line_index[:-1]) & (vertices[1:] != vertices[:-1]))
    segments = shapely.linestrings(np.stack([xy[first], xy[first + 1]], 1))
    x, y = samples.point.real, samples.point.imag
    boxes = shapely.box(
        x - max_distance_m, y - max_distance_m, x + max_distance_m, y + max_distance_m
    )
    sample_index, segment_index = shapely.STRtree(segments).query(boxes)
    first = first[segment_index]
    vector = vertices[first + 1] - vertices[first]
    direction = vector / np.abs(vector)
    angle = np.abs(np.angle((samples.direction[sample_index] / direction) ** 2)) / 2
    displacement = (samples.point[sample_index] - vertices[first]) / direction
    displacement -= displacement.real.clip(0, np.abs(vector))
    is_near = (np.abs(displacement) <= max_distance_m) & (angle <= max_angle)
    columns = sample_index, line_index[first], direction, angle, displacement
    return Candidates(*(column[is_near] for column in columns))


def match_lines(samples: LineSamples, reference_lines: GeometryArray) -> LineMatches:
    """The reference line of least cost for each sample, whichever way either was digitised."""
    candidates = find_candidates(samples, reference_lines, MAX_DISTANCE_M, MAX_ANGLE)
    cost_m = np.abs(candidates.displacement) + ANGLE_COST_M * candidates.angle
    best = select_minima(candidates.sample_index, cost_m, candidates.reference_index)
    sample_count, matched = len(samples.point), candidates.sample_index[best]
    matches = LineMatches(np.full(sample_count, NO_MATCH), np.full(sample_count, np.inf))
    matches.reference_index[matched] = candidates.reference_index[best]
    matches.cost_m[matched] = cost_m[best]
    return matches


def match_polygons(
    polygons: GeometryArray, reference_geometries: GeometryArray
) -> tuple[IndexArray, IndexArray, GeometryArray]:
    """Each intersecting pair: its polygon index, its reference index and its intersection."""
    index, reference_index = shapely.STRtree(reference_geometries).query(polygons, "intersects")
    valid_geometries = make_valid(reference_geometries)[reference_index]
    return index, reference_index, shapely.intersection(polygons[index], valid_geometries)


def select_minima(groups: IndexArray, cost: Float64Array, tie_break: IndexArray) -> IndexArray:
    """The index of the lowest `cost` for each distinct value of `groups`."""
    order = np.lexsort([tie_break, cost, groups])
    first = np.unique(groups[order], return_index=True)[1]
    return order[first]
