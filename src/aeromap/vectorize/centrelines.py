"""Convert a tile's road mask to lines that run from junction to junction.

Each vertex stores its attributes in its z coordinate, which merging lines preserves.
"""

import itertools
import math
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from aeromap.core.arrays import BoolArray, Float32Array, Float64Array, IndexArray
from aeromap.core.morphology import skeletonise
from aeromap.core.window import Window
from aeromap.postprocess import scores
from aeromap.postprocess.logits import ClassLogits
from aeromap.vectorize.lines import order_half_edges

# Smaller holes in the road mask are filled.
MIN_HOLE_AREA_M2 = 40.0
# By the skeleton's pixel size: twice the distance transform exceeds a road's width by this.
WIDTH_BIAS_PX = {1: 0.5, 2: 0.75}
# The kind of road is a mean over a long distance, so it is sampled at least this far apart.
KIND_CELL_M = 3.5


class VertexAttributes(NamedTuple):
    label: IndexArray
    confidence_percent: IndexArray
    width_m: Float64Array

    def to_z(self) -> Float64Array:
        return self.label * 1e6 + self.confidence_percent * 1e3 + np.minimum(self.width_m, 999)

    @staticmethod
    def from_z(z: Float64Array) -> VertexAttributes:
        thousands = (z / 1e3).astype(np.intp)
        label, confidence_percent = np.divmod(thousands, 1000)
        return VertexAttributes(label, confidence_percent, z - 1e3 * thousands)


def trace_centrelines(
    patch: ClassLogits,
    margin: Float32Array,
    probability: Float32Array,
    is_valid: BoolArray | None,
    core: Window,
    skeleton_px: int,
) -> tuple[IndexArray, VertexAttributes, IndexArray]:
    """The column and row, the attributes and the chain index of each vertex in `core`.

    `margin` and `probability` are the road's, on the grid of `patch.logits`. The tile has two
    pixels per logit, and `skeleton_px`, 1 or 2, per pixel of the skeleton.
    """
    pixel_m = patch.pixel_m / 2
    is_road = (margin if skeleton_px == 2 else scores.upsample_scores(margin)) > 0
    filled = _fill_holes(is_road, MIN_HOLE_AREA_M2 / (skeleton_px * pixel_m) ** 2)
    skeleton = skeletonise(filled)
    if is_valid is not None:
        skeleton &= is_valid[::skeleton_px, ::skeleton_px]
    window = core.to_tile_indices(skeleton_px)
    if len(edges := find_edges(skeleton, window)) == 0:
        no_index = np.empty(0, np.intp)
        return no_index.reshape(0, 2), VertexAttributes(no_index, no_index, np.empty(0)), no_index
    pixels, chain_index = build_chains(edges, window)
    rows, columns = pixels.T * skeleton_px
    if skeleton_px == 2:
        filled = scores.upsample_scores(np.where(filled & ~is_road, np.float32(1), margin)) > 0
    distance_px = cv2.distanceTransform(filled.view(np.uint8), cv2.DIST_L2, 3)

    # A vertex moves to the most central of the tile's pixels that its skeleton pixel covers. The
    # ends of a chain do not, so that adjacent tiles agree on them.
    row_steps, column_steps = np.divmod(np.arange(skeleton_px**2), skeleton_px)
    radii_px = distance_px[rows[:, None] + row_steps, columns[:, None] + column_steps]
    is_end = (np.diff(chain_index, prepend=-1) | np.diff(chain_index, append=-1)) != 0
    best = radii_px.argmax(1) * ~is_end
    xy = np.column_stack([columns + column_steps.take(best), rows + row_steps.take(best)])
    # Without a background pixel, the distance is the largest float.
    diameter_px = 2 * radii_px.max(1).clip(0.5, max(filled.shape))
    width_m = (diameter_px - WIDTH_BIAS_PX[skeleton_px]) * pixel_m
    percent = (probability[rows // 2, columns // 2] * 100 + 0.5).astype(np.intp)
    labels = _classify_vertices(patch, margin, rows // 2, columns // 2)
    return xy, VertexAttributes(labels, percent, width_m.astype(float)), chain_index


def _fill_holes(mask: BoolArray, min_area_px: float) -> BoolArray:
    filled = mask.astype(np.uint8)
    contours, hierarchy = cv2.findContours(filled, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    for hole in itertools.compress(contours, hierarchy[0, :, 3] >= 0 if contours else ()):
        if cv2.contourArea(hole) < min_area_px:
            cv2.fillPoly(filled, [hole], (1,))
    return filled.view(bool)


def _classify_vertices(
    patch: ClassLogits, margin: Float32Array, rows: IndexArray, columns: IndexArray
) -> IndexArray:
    """The kind of road at the logits `rows` and `columns`."""
    step = math.ceil(KIND_CELL_M / patch.parameters.pixel_m)
    parameters = replace(patch.parameters, pixel_m=step * patch.parameters.pixel_m)
    subsampled = replace(patch, logits=patch.logits[:, ::step, ::step], parameters=parameters)
    kind_scores = scores.compute_road_scores(subsampled, margin[::step, ::step] > 0)
    best = np.argmax([score[rows // step, columns // step] for score in kind_scores.values()], 0)
    return np.array(list(kind_scores)).take(best)


def find_edges(skeleton: BoolArray, window: Window) -> IndexArray:
    """Pairs of adjacent skeleton pixels, (n, 2, [row, column]), with the first in `window`."""
    padded = np.pad(skeleton, 1)
    flat_indices = np.flatnonzero(skeleton[window.top : window.bottom])
    rows, columns = np.divmod(flat_indices, skeleton.shape[1])
    is_inside = (columns >= window.left) & (columns < window.right)
    y, x = rows[is_inside] + window.top + 1, columns[is_inside] + 1
    east, south, west = padded[y, x + 1], padded[y + 1, x], padded[y, x - 1]
    # A diagonal edge next to an orthogonal neighbour would form a triangle.
    masks_by_offset = {
        (0, 1): east,
        (1, 0): south,
        (1, 1): padded[y + 1, x + 1] & ~east & ~south,
        (1, -1): padded[y + 1, x - 1] & ~west & ~south,
    }
    offset_index, pixel_index = np.nonzero(np.stack(list(masks_by_offset.values())))
    starts = (np.column_stack([y, x]) - 1).take(pixel_index, 0)
    return np.stack([starts, starts + np.take(list(masks_by_offset), offset_index, 0)], 1)


def build_chains(edges: IndexArray, window: Window) -> tuple[IndexArray, IndexArray]:
    """Order `edges` into chains that end at junctions. Return the pixels and their chain indices.

    A chain also ends on the outermost pixels of `window`, where an edge of the adjacent tile may
    form a junction.
    """
    # Half-edge i runs from pixels[i] to pixels[i ^ 1].
    pixels = edges.reshape(-1, 2)
    rows, columns = pixels.T
    is_interior = (rows > window.top) & (rows < window.bottom)
    is_interior &= (columns > window.left) & (columns < window.right - 1)
    half_edges, chain_index, _ = order_half_edges(rows << 16 | columns, is_interior)
    # The edges of a cycle remain separate until `merge_lines`.
    ends = np.flatnonzero(np.diff(chain_index, append=-1))
    vertices = np.insert(half_edges, ends + 1, half_edges.take(ends) ^ 1)
    return pixels.take(vertices, 0), np.insert(chain_index, ends + 1, chain_index.take(ends))
