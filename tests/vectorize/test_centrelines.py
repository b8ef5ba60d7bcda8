import cv2
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from synthetic_models import get_node_degrees

from aeromap.core.morphology import skeletonise
from aeromap.core.window import Window
from aeromap.vectorize.centrelines import build_chains, find_edges
from aeromap.vectorize.lines import merge_lines, orient_lines


@given(st.integers(0, 10_000))
def test_skeleton_preserves_components_and_chains_contain_every_edge(seed):
    noise = np.random.default_rng(seed).random((12, 12), "float32")
    mask = cv2.resize(noise, (90, 90), interpolation=cv2.INTER_CUBIC) > 0.5
    skeleton = skeletonise(mask)
    assert not (skeleton & ~mask).any() and skeleton.sum() < 0.35 * mask.sum()
    actual, expected = (cv2.connectedComponents(m.view("uint8"))[0] for m in (skeleton, mask))
    assert actual == expected
    edges = find_edges(skeleton, window := Window(0, 0, 90, 90))
    pixels, chain_index = build_chains(edges, window)
    chain_edges = np.stack([pixels[:-1], pixels[1:]], 1)[chain_index[1:] == chain_index[:-1]]
    assert sorted(map(sorted, chain_edges.tolist())) == sorted(map(sorted, edges.tolist()))


@pytest.mark.parametrize("seed", range(5))
def test_junctions_on_tile_borders_are_preserved(seed):
    noise = np.random.default_rng(seed).random((20, 20), "float32")
    skeleton = skeletonise(cv2.resize(noise, (90, 90), interpolation=cv2.INTER_CUBIC) > 0.4)

    def trace_lines(tile_px):
        lines = []
        for window in Window(0, 0, 90, 90).split(tile_px, tile_px):
            if len(edges := find_edges(skeleton, window)):
                pixels, chain_index = build_chains(edges, window)
                lines.extend(shapely.linestrings(pixels, indices=chain_index))
        return merge_lines(np.array(lines))

    assert get_node_degrees(trace_lines(15)) == get_node_degrees(trace_lines(90))


@given(st.lists(st.tuples(st.integers(0, 7), st.integers(0, 7)), min_size=1, max_size=10))
def test_merged_lines_equal_those_of_geos(edges):
    lines = shapely.linestrings(
        [[(a, a * a, a), (index, -1, 9), (b, b * b, b)] for index, (a, b) in enumerate(edges)]
    )
    expected = orient_lines(shapely.get_parts(shapely.line_merge(shapely.multilinestrings(lines))))
    assert sorted(shapely.to_wkt(merge_lines(lines))) == sorted(shapely.to_wkt(expected))
