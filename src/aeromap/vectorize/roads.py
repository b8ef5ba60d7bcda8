"""Convert centre lines to a road network: prune, bridge, classify, smooth and node them."""

import functools
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import shapely

from aeromap.core.arrays import Float64Array, IndexArray
from aeromap.core.classes import KINDS_OF_CLASS, ROAD
from aeromap.vectorize.bridging import BRIDGE_Z, bridge_probable_gaps, bridge_short_gaps
from aeromap.vectorize.centrelines import VertexAttributes
from aeromap.vectorize.features import GeometryArray, Roads
from aeromap.vectorize.graph import END_ARTEFACT_M, LineGraph
from aeromap.vectorize.lines import merge_lines, orient_lines
from aeromap.vectorize.road_costs import CostRaster
from aeromap.vectorize.smoothing import smooth_network

MIN_SPUR_LENGTH_M = 6.0  # Measured from the edge of the road from which it branches.
MIN_LOOP_LENGTH_M = 40.0
MIN_COMPONENT_LENGTH_M = 30.0
# A dead end below this confidence is removed, unless it is longer than the second.
MIN_DEAD_END_CONFIDENCE, MAX_WEAK_DEAD_END_M = 0.6, 150.0
# A line below this confidence is removed if its component is shorter than the second.
MIN_ISOLATED_CONFIDENCE, MIN_WEAK_COMPONENT_M = 0.8, 120.0
MIN_MAJOR_ROAD_LENGTH_M = 120.0
SCENE_EDGE_TOLERANCE_M = 3.0
# A later round can attach a dead end to a bridge of an earlier one.
BRIDGING_ROUND_COUNT = 2


def build_road_network(centrelines: GeometryArray, spacing_m: float, costs: CostRaster) -> Roads:
    """`spacing_m` is the skeleton's pixel size. No gap is bridged across cloud or nodata."""
    steps: list[Callable[[LineGraph], GeometryArray]] = [
        _prune_spurs,
        _prune_spurs,
        functools.partial(bridge_short_gaps, costs=costs),
        *[functools.partial(bridge_probable_gaps, costs=costs)] * BRIDGING_ROUND_COUNT,
        _prune_spurs,
        _prune_weak_dead_ends,
        _remove_short_components,
    ]
    lines = merge_lines(centrelines)
    for step in steps:
        lines = step(LineGraph(lines, spacing_m)) if len(lines) else lines
    if len(lines) == 0:
        return Roads()

    graph = LineGraph(lines, spacing_m)
    attributes = VertexAttributes.from_z(graph.z.clip(0))
    detected_fraction = np.maximum(graph.average_by_line(graph.z != BRIDGE_Z), 1e-9)
    width_m = graph.average_by_line(attributes.width_m) / detected_fraction
    label = _classify_lines(graph, attributes.label)
    _extend_to_scene_edge(graph, width_m, costs.scene_size_m)
    geometry, source_index = _node_lines(*smooth_network(graph, width_m))
    confidence = _compute_confidence(graph)
    bridged_m = (1 - detected_fraction) * graph.length
    roads = Roads(lines, label, width_m.round(1), confidence, bridged_m)[source_index]
    return replace(roads, geometry=orient_lines(geometry))


def _prune_spurs(graph: LineGraph) -> GeometryArray:
    """Remove short dead ends at junctions, and short loops."""
    radius_m = VertexAttributes.from_z(graph.z[graph.endpoints].clip(0)).width_m.max(1) / 2
    is_dangling = (graph.degree.min(1) == 1) & (graph.degree.max(1) > 2)
    is_spur = is_dangling & (graph.length < radius_m + MIN_SPUR_LENGTH_M)
    is_short_loop = (graph.nodes[:, 0] == graph.nodes[:, 1]) & (graph.length < MIN_LOOP_LENGTH_M)
    return merge_lines(graph.lines[~is_spur & ~is_short_loop])


def _prune_weak_dead_ends(graph: LineGraph) -> GeometryArray:
    is_weak = (graph.degree.min(1) == 1) & (graph.length < MAX_WEAK_DEAD_END_M)
    is_weak &= _compute_confidence(graph) < MIN_DEAD_END_CONFIDENCE
    return merge_lines(graph.lines[~is_weak])


def _remove_short_components(graph: LineGraph) -> GeometryArray:
    lengths_m = graph.compute_component_lengths(np.ones(len(graph.lines), bool))
    is_weak = _compute_confidence(graph) < MIN_ISOLATED_CONFIDENCE
    is_removed = lengths_m < np.where(is_weak, MIN_WEAK_COMPONENT_M, MIN_COMPONENT_LENGTH_M)
    return merge_lines(graph.lines[~is_removed]) if is_removed.any() else graph.lines


def _compute_confidence(graph: LineGraph) -> Float64Array:
    """The mean road probability of each line. A bridge counts as 0."""
    return graph.average_by_line(VertexAttributes.from_z(graph.z.clip(0)).confidence_percent) / 100


def _extend_to_scene_edge(
    graph: LineGraph, width_m: Float64Array, scene_size_m: tuple[float, float]
) -> None:
    """A skeleton ends half a road width before the scene's edge. Move such ends to it, in place."""
    is_dead_end, step_count = graph.degree == 1, graph.count_steps(END_ARTEFACT_M)
    ends, anchors = graph.endpoints[is_dead_end], graph.get_inner_vertices(step_count)[is_dead_end]
    headings = graph.compute_headings(is_dead_end)
    axis_distances = np.where(headings > 0, scene_size_m - graph.xy[anchors], graph.xy[anchors])
    edge_distance = (axis_distances / np.maximum(np.abs(headings), 1e-9)).min(1)
    end_distance = np.hypot(*(graph.xy[ends] - graph.xy[anchors]).T)
    line_index = graph.line_index[ends]
    is_near = edge_distance < end_distance + width_m[line_index] + SCENE_EDGE_TOLERANCE_M
    is_near &= graph.vertex_count[line_index] > 2 * step_count
    ends, anchors = ends[is_near], anchors[is_near]
    offsets = headings[is_near] * edge_distance[is_near, None]
    for step in range(1, step_count + 1):
        vertices = anchors + step * np.sign(ends - anchors)
        graph.xy[vertices] = graph.xy[anchors] + offsets * step / step_count


def _classify_lines(graph: LineGraph, vertex_labels: IndexArray) -> IndexArray:
    """One label for each line. A short, isolated section of major road becomes `ROAD`."""
    kinds = np.array(KINDS_OF_CLASS[ROAD])
    fractions = np.array([graph.average_by_line(vertex_labels == kind) for kind in kinds])
    is_major = fractions.sum(0) > graph.average_by_line(vertex_labels == ROAD)
    is_major &= graph.compute_component_lengths(is_major) >= MIN_MAJOR_ROAD_LENGTH_M
    return np.where(is_major, kinds[fractions.argmax(0)], ROAD)


def _node_lines(lines: GeometryArray, source_index: IndexArray) -> tuple[GeometryArray, IndexArray]:
    """Remove duplicate lines and split crossing ones. Smoothing can produce both."""
    _, unique_index = np.unique(shapely.to_wkb(shapely.normalize(lines)), return_index=True)
    kept_index = np.sort(unique_index[shapely.length(lines[unique_index]) > 0])
    lines, source_index = lines[kept_index], source_index[kept_index]
    is_crossing = ~shapely.is_simple(lines)
    pairs = shapely.STRtree(lines).query(lines)
    pairs = pairs[:, pairs[0] < pairs[1]]
    is_crossing[pairs[:, shapely.crosses(*lines[pairs])]] = True
    if not is_crossing.any():
        return lines, source_index
    parts = shapely.get_parts(shapely.node(shapely.multilinestrings(lines[is_crossing])))
    midpoints = shapely.line_interpolate_point(parts, 0.5, normalized=True)
    part_sources = source_index[is_crossing][shapely.STRtree(lines[is_crossing]).nearest(midpoints)]
    return (
        np.concatenate([lines[~is_crossing], parts]),
        np.concatenate([source_index[~is_crossing], part_sources]),
    )
