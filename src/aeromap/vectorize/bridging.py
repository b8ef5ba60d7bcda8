"""Close the gaps in a road network, as where a tree or a shadow occludes the road.

Every decision depends only on a bounded neighbourhood, so adjacent blocks make the same ones.
"""

from typing import NamedTuple

import numpy as np
import shapely

from aeromap.core.arrays import BoolArray, Float64Array, IndexArray
from aeromap.vectorize.features import GeometryArray
from aeromap.vectorize.graph import NO_VERTEX, LineGraph
from aeromap.vectorize.lines import merge_lines
from aeromap.vectorize.path_search import Path, find_paths
from aeromap.vectorize.road_costs import BLOCKED, CostRaster
from aeromap.vectorize.router import Router

# The z coordinate of the vertices that bridge a gap.
BRIDGE_Z = -1.0
# A shorter line has no reliable heading.
MIN_EXTENDABLE_LENGTH_M = 12.0
MAX_GAP_M, MAX_GAP_ANGLE = 22.0, np.radians(25)
# A dead end this close to the scene's edge, along its heading, is a road that leaves the scene.
EDGE_DISTANCE_M = 8.0
# Each dead end is searched at these angles to its heading, each with an initial cost.
TURN_COST_BY_ANGLE = {0: 0.0, -75: 15.0, 75: 15.0}
# A path may cost this much however short the existing route between its ends is.
MAX_SHORTCUT_COST = 15.0
# Without a route of up to `MAX_DETOUR_M`, it may cost the first for each metre of the shorter of
# the components that it joins, within the range of the second.
COST_PER_COMPONENT_M, COST_RANGE, MAX_DETOUR_M = 0.3, (50.0, 160.0), 800.0
# A path is redundant if that route is under this many times as long, plus the second.
MIN_DETOUR_RATIO, MIN_DETOUR_M = 2.0, 40.0
# Of two paths that come this close, only the cheaper is used.
MIN_SEPARATION_M = 8.0
# The vertex to which a path is attached is within this distance of its last point.
MAX_SNAP_M = 12.0


class Bridge(NamedTuple):
    """`line` runs from vertex `source` to vertex `target`."""

    cost: float
    source: int
    target: int
    line: shapely.LineString


def bridge_short_gaps(graph: LineGraph, costs: CostRaster) -> GeometryArray:
    """Extend each dead end straight to a road within `MAX_GAP_M`, whatever the probability."""
    gaps = _find_short_gaps(graph)
    if len(gaps) == 0:
        return graph.lines
    lines = shapely.linestrings(graph.xy[gaps])
    tree = shapely.STRtree(np.concatenate([graph.lines, lines]))
    is_accepted = ~_find_blocked(lines, costs)
    is_accepted[tree.query(lines, "crosses")[0]] = False
    return _insert_bridges(graph, lines[is_accepted], gaps[is_accepted])


def bridge_probable_gaps(graph: LineGraph, costs: CostRaster) -> GeometryArray:
    """Extend each dead end along the road probability to another road."""
    is_extendable, points = _find_extendable_ends(graph), graph.xy @ [1, 1j]
    sources, headings = (
        graph.endpoints[is_extendable],
        graph.compute_headings(is_extendable) @ [1, 1j],
    )
    is_inside = ~costs.find_outside(points[sources] + EDGE_DISTANCE_M * headings)
    sources = np.repeat(sources[is_inside], len(TURN_COST_BY_ANGLE))
    turns = np.exp(1j * np.radians(list(TURN_COST_BY_ANGLE)))
    headings = np.outer(headings[is_inside], turns).ravel()
    turn_costs = np.resize(list(TURN_COST_BY_ANGLE.values()), len(sources))
    component_m = graph.compute_component_lengths(np.ones(len(graph.lines), bool))
    max_costs = np.clip(COST_PER_COMPONENT_M * component_m, *COST_RANGE)[graph.line_index]
    paths = find_paths(costs, points, points[sources], headings, max_costs[sources] - turn_costs)
    paths = [path._replace(cost=path.cost + turn_costs[path.search_index]) for path in paths]
    bridges = [b for b in _attach_paths(graph, paths, sources) if b.cost < max_costs[b.target]]
    bridges = _select_bridges(graph, bridges, costs)
    lines = np.array([bridge.line for bridge in bridges], object)
    return _insert_bridges(graph, lines, np.array([(b.source, b.target) for b in bridges]))


def _find_extendable_ends(graph: LineGraph) -> BoolArray:
    return np.asarray((graph.degree == 1) & (graph.length >= MIN_EXTENDABLE_LENGTH_M)[:, None])


def _find_short_gaps(graph: LineGraph) -> IndexArray:
    """Pairs of a dead end and the vertex to connect it to, (n, 2)."""
    is_extendable = _find_extendable_ends(graph)
    dead_ends = graph.endpoints[is_extendable]
    headings = graph.compute_headings(is_extendable)
    is_dead_end = np.zeros(len(graph.xy), bool)
    is_dead_end[graph.endpoints[graph.degree == 1]] = True
    query_index, targets = graph.find_vertices_within(graph.xy[dead_ends], MAX_GAP_M)
    sources = dead_ends[query_index]
    offset = (graph.xy[targets] - graph.xy[sources]) @ [1, 1j]
    angle = np.abs(np.angle(offset * (headings @ [1, -1j])[query_index]))
    # Another dead end is probably the continuation of the same road.
    cost = np.abs(offset) * (1 + angle) * np.where(is_dead_end[targets], 0.5, 1)
    order = np.lexsort([*graph.xy[sources].T, *graph.xy[targets].T, cost])
    is_candidate = (angle < MAX_GAP_ANGLE) & (offset != 0)
    order = order[is_candidate[order]]
    gaps, connected = [], set()
    for source, target in np.column_stack([sources, targets])[order].tolist():
        if source not in connected:
            gaps.append((source, target))
            connected |= {source, target}
    return np.array(gaps, np.intp).reshape(-1, 2)


def _attach_paths(graph: LineGraph, paths: list[Path], sources: IndexArray) -> list[Bridge]:
    """End each path at the vertex nearest to its next step."""
    next_points = np.array([2 * path.points[-1] - path.points[-2] for path in paths], complex)
    targets = graph.find_nearest_vertices(next_points.view(float).reshape(-1, 2), MAX_SNAP_M)
    pairs = [pair for pair in zip(paths, targets.tolist(), strict=True) if pair[1] != NO_VERTEX]
    if not pairs:
        return []
    counts = [len(path.points) for path, _ in pairs]
    xy = np.concatenate([path.points for path, _ in pairs]).view(float).reshape(-1, 2)
    xy[np.cumsum(counts) - 1] = graph.xy[targets[targets != NO_VERTEX]]
    lines = shapely.linestrings(xy, indices=np.repeat(np.arange(len(pairs)), counts))
    return [
        Bridge(path.cost, int(sources[path.search_index]), target, line)
        for (path, target), line in zip(pairs, np.asarray(lines), strict=True)
    ]


def _select_bridges(graph: LineGraph, bridges: list[Bridge], costs: CostRaster) -> list[Bridge]:
    """Accept the cheapest first, if it is useful and does not interfere with another."""
    lines = np.fromiter((bridge.line for bridge in bridges), object)
    rounded_costs = np.round([bridge.cost for bridge in bridges], 3)
    order = np.lexsort([*shapely.bounds(lines).reshape(-1, 4).T[::-1], rounded_costs])
    is_rejected = _find_blocked(lines, costs)
    network_tree, bridge_tree = shapely.STRtree(graph.lines), shapely.STRtree(lines)
    router, accepted = Router(graph), []
    for index in order.tolist():
        bridge = bridges[index]
        if is_rejected[index] or not _is_useful(bridge, router):
            continue
        if len(network_tree.query(bridge.line, "crosses")) == 0:
            accepted.append(bridge)
            is_rejected[bridge_tree.query(bridge.line, "dwithin", MIN_SEPARATION_M)] = True
            router.add_edge(bridge.source, bridge.target, bridge.line.length)
    return accepted


def _is_useful(bridge: Bridge, router: Router) -> bool:
    min_detour_m = MIN_DETOUR_RATIO * bridge.line.length + MIN_DETOUR_M
    limit_m = min_detour_m if bridge.cost < MAX_SHORTCUT_COST else MAX_DETOUR_M
    return not router.has_route(bridge.source, bridge.target, limit_m)


def _find_blocked(lines: GeometryArray, costs: CostRaster) -> BoolArray:
    """A mask of the `lines` that pass through cloud or nodata."""
    xy, line_index = _sample_vertices(lines, min(costs.cell_size_m) / 2)
    is_blocked = costs.levels.take(costs.find_cells(xy @ [1, 1j])) == BLOCKED
    return np.isin(np.arange(len(lines)), line_index[is_blocked])


def _sample_vertices(lines: GeometryArray, spacing_m: float) -> tuple[Float64Array, IndexArray]:
    xy, line_index = shapely.get_coordinates(
        shapely.segmentize(lines, spacing_m), return_index=True
    )
    return xy, line_index


def _insert_bridges(graph: LineGraph, bridges: GeometryArray, ends: IndexArray) -> GeometryArray:
    """`ends` has the vertices of `graph` at which `bridges` start or end."""
    if len(bridges) == 0:
        return graph.lines
    # Skeleton vertices are on average this far apart, and a line's attributes are their mean.
    xy, bridge_index = _sample_vertices(bridges, 1.15 * graph.spacing_m)
    bridges = shapely.linestrings(*xy.T, np.full(len(xy), BRIDGE_Z), indices=bridge_index)

    # Split each line at the interior vertices where a bridge ends, by repeating those vertices.
    repeat_counts = np.ones(len(graph.xy), np.intp)
    repeat_counts[np.setdiff1d(ends, graph.endpoints)] = 2
    vertices = np.repeat(np.arange(len(repeat_counts)), repeat_counts)
    split_counts = np.concatenate([[0], np.cumsum(vertices[1:] == vertices[:-1])])
    split_lines = shapely.linestrings(
        *graph.xy[vertices].T, graph.z[vertices], indices=graph.line_index[vertices] + split_counts
    )
    return merge_lines(np.concatenate([split_lines, bridges]))
