"""Find the most probable continuation of many dead ends at once, by dynamic programming.

Each search advances one step at a time along its heading, and may shift sideways by up to 45°.
"""

from typing import NamedTuple

import cv2
import numpy as np

from aeromap.core.arrays import BoolArray, Float32Array, Float64Array, IndexArray
from aeromap.vectorize.features import ComplexArray
from aeromap.vectorize.road_costs import BLOCKED, LEVELS_PER_NAT, CostRaster

STEP_M, MAX_STEP_COUNT = 2.8, 70
# The lateral positions are half a step apart, and reach this many to either side.
LATERAL_RADIUS = 24
MAX_SHIFT = 2
# In order of preference.
SHIFTS = np.array(sorted(range(-MAX_SHIFT, MAX_SHIFT + 1), key=abs))
# The cost of a metre is `LENGTH_COST`, plus the excess of -ln(probability) over `FREE_NATS`.
LENGTH_COST, FREE_NATS = 0.1, 1.0
# No path enters a cell below this road probability, such as open water or a roof.
MIN_PROBABILITY = 0.02
# The cost of a shift by one lateral position. It grows with the square of the shift.
SHIFT_COST = 0.8
# A search starts on its own road, so it ignores the network for this many steps.
BLIND_STEP_COUNT = 3

# Before each step: the searches that are active, and their totals, (lateral positions, searches),
# with `MAX_SHIFT` rows of padding on both sides.
History = list[tuple[IndexArray, Float32Array]]


class Path(NamedTuple):
    """`points` run from the start of search `search_index` to a road."""

    search_index: int
    cost: float
    points: ComplexArray


def find_paths(
    costs: CostRaster,
    network_points: ComplexArray,
    starts: ComplexArray,
    headings: ComplexArray,
    max_costs: Float64Array,
) -> list[Path]:
    """For each search that has one, its cheapest path with a cost below its `max_costs`."""
    if len(starts) == 0:
        return []
    is_network = _rasterise_points(costs, network_points)
    nats = np.arange(BLOCKED + 1) / LEVELS_PER_NAT
    step_costs = (STEP_M * (LENGTH_COST + np.maximum(nats - FREE_NATS, 0))).astype(np.float32)
    step_costs[nats > -np.log(MIN_PROBABILITY)] = np.inf
    lateral_m = 0.5j * STEP_M * np.arange(-LATERAL_RADIUS, LATERAL_RADIUS + 1)
    best_costs, best_ends = max_costs.copy(), np.zeros((len(starts), 2), np.intp)
    active = np.arange(len(starts))
    totals = np.full((len(lateral_m) + 2 * MAX_SHIFT, len(active)), np.inf, np.float32)
    totals[LATERAL_RADIUS + MAX_SHIFT] = 0
    history: History = []
    for step in range(1, MAX_STEP_COUNT + 1):
        history.append((active, totals))
        shifted = _apply_best_shifts(totals)
        indices = np.flatnonzero(shifted < best_costs.take(active).astype(np.float32))
        positions, columns = np.divmod(indices, len(active))
        searches = active.take(columns)
        offsets = (step * STEP_M + lateral_m).take(positions)
        cells = costs.find_cells(starts.take(searches) + headings.take(searches) * offsets)
        values = shifted.take(indices) + step_costs.take(costs.levels.take(cells))
        is_end = is_network.take(cells) & (step > BLIND_STEP_COUNT)

        ends = np.flatnonzero(is_end & (values < best_costs.take(searches)))
        ends = ends.take(np.argsort(values.take(ends), kind="stable"))
        improved, first = np.unique(searches.take(ends), return_index=True)
        ends = ends.take(first)
        best_costs[improved] = values.take(ends)
        best_ends[improved, 0], best_ends[improved, 1] = step, positions.take(ends)

        is_open = ~is_end & (values < best_costs.take(searches))
        is_active = np.bincount(columns := columns[is_open], minlength=len(active)) > 0
        if len(active := active[is_active]) == 0:
            break
        totals = np.full((len(totals), len(active)), np.inf, np.float32)
        columns = (np.cumsum(is_active) - 1).take(columns)
        totals[positions[is_open] + MAX_SHIFT, columns] = values[is_open]

    found = np.flatnonzero(best_ends[:, 0])
    path_positions = _trace_back(history, found, best_ends[found])
    local_points = STEP_M * np.arange(MAX_STEP_COUNT + 1) + lateral_m[path_positions]
    all_points = starts[found, None] + headings[found, None] * local_points
    return [
        Path(index, float(best_costs[index]), points[: best_ends[index, 0] + 1])
        for index, points in zip(found.tolist(), all_points, strict=True)
    ]


def _rasterise_points(costs: CostRaster, points: ComplexArray) -> BoolArray:
    """The cells of `points` and their neighbours, so that no step can pass over a line."""
    mask = np.zeros(costs.levels.shape, np.uint8)
    mask.put(costs.find_cells(points), 1)
    return np.asarray(cv2.dilate(mask, np.ones((3, 3), np.uint8)) > 0)


def _apply_best_shifts(totals: Float32Array) -> Float32Array:
    """The least total with which each lateral position is reached. It removes the padding."""
    best, count = totals[MAX_SHIFT:-MAX_SHIFT], len(totals) - 2 * MAX_SHIFT
    for shift in range(1, MAX_SHIFT + 1):
        shifted = np.minimum(*(totals[MAX_SHIFT + s :][:count] for s in (-shift, shift)))
        shifted += SHIFT_COST * shift**2
        best = np.minimum(best, shifted, out=shifted)
    return best


def _trace_back(history: History, searches: IndexArray, ends: IndexArray) -> IndexArray:
    """The lateral position of each of `searches` at each step. `ends` has its last of both."""
    last_steps, positions = ends[:, 0], ends[:, 1].copy()
    path_positions = np.full((len(ends), MAX_STEP_COUNT + 1), LATERAL_RADIUS)
    shift_costs = (SHIFT_COST * SHIFTS**2).astype(np.float32)
    for step in range(last_steps.max(initial=0), 0, -1):
        path_positions[:, step] = positions
        (active, totals), is_started = history[step - 1], step <= last_steps
        rows = positions[is_started, None] + MAX_SHIFT - SHIFTS
        columns = active.searchsorted(searches[is_started, None])
        positions[is_started] -= SHIFTS.take((totals[rows, columns] + shift_costs).argmin(1))
    return path_positions
