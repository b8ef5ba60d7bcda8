"""The margin of each polygon label, which is positive inside its polygons, on a grid of nodes."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
from affine import Affine

from aeromap.core.arrays import BoolArray, Float32Array, IndexArray, UInt8Array
from aeromap.core.classes import BUILDING, CLOUD, FARMLAND, GREEN, LAND, WATER, WOODLAND
from aeromap.core.window import Window
from aeromap.postprocess import scores
from aeromap.postprocess.cover import compute_sigmoid
from aeromap.postprocess.instances import find_divisions, label_instances
from aeromap.postprocess.logits import ClassLogits

NODATA_MARGIN = -20.0
# A contour passes so close to a node with this margin that two houses lose no area between them.
DIVISION_MARGIN = 0.0


class NodeMargin(NamedTuple):
    """`margin` and `probability` have a value at each of the tile's columns and rows `pixels`."""

    label: int
    pixels: tuple[IndexArray, IndexArray]
    margin: Float32Array
    probability: Float32Array


def crop_patch(patch: ClassLogits) -> ClassLogits:
    """Remove the logits beyond the tile, which has two pixels per logit."""
    left, top, (width, height) = round(patch.from_tile.c), round(patch.from_tile.f), patch.size
    region = np.s_[top : top + height // 2, left : left + width // 2]
    cover = {label: margin[region] for label, margin in patch.cover.items()}
    return replace(patch, from_tile=Affine.scale(0.5), logits=patch.logits[:, *region], cover=cover)


def iterate_node_margins(
    patch: ClassLogits,
    building_margin: Float32Array,
    probabilities: Float32Array,
    is_valid: BoolArray | None,
    core: Window,
) -> Iterator[NodeMargin]:
    """Yield each label that occurs in `patch`, which is from `crop_patch`.

    The nodes cover `core` of its tile, and the first column and row of the next tiles.
    """
    nodes = Window(core.left, core.top, core.right + 1, core.bottom + 1)
    nodes = nodes.intersect(tile_window := Window(0, 0, *patch.size))
    region = nodes.to_slices(tile_window)
    columns, rows = np.arange(nodes.left, nodes.right), np.arange(nodes.top, nodes.bottom)
    if building_margin.max() > 0:
        margin = scores.upsample_scores(building_margin)
        if (instances := label_instances(patch, margin > 0)) is not None:
            margin[find_divisions(instances)] = DIVISION_MARGIN
        if is_valid is not None:
            margin[~is_valid] = NODATA_MARGIN
        probability = scores.upsample_scores(probabilities[BUILDING])
        yield NodeMargin(BUILDING, (columns, rows), margin[region], probability[region])

    # Every second node suffices for the other labels.
    columns, rows = (np.append(pixels[:-1:2], pixels[-1]) for pixels in (columns, rows))
    for label, margin in _compute_ground_margins(patch).items():
        if margin.max() > 0:
            margin = _interpolate_nodes(margin, columns, rows)
            if is_valid is not None:
                margin[~is_valid.take(rows, 0).take(columns, 1)] = NODATA_MARGIN
            is_class = label < len(probabilities)
            probability = probabilities[label] if is_class else compute_sigmoid(patch.logits[label])
            probability = probability.take(rows // 2, 0).take(columns // 2, 1)
            yield NodeMargin(label, (columns, rows), margin, probability)


def _compute_ground_margins(patch: ClassLogits) -> dict[int, Float32Array]:
    """Green continues under woodland and farmland."""
    logits, cover = patch.logits, patch.cover
    if patch.parameters.has_overlays and not cover and (logits[WATER] <= logits[LAND]).all():
        return {}
    ground = scores.compute_ground_scores(patch)
    margins = {label: scores.compute_margin(ground, label) for label in (WATER, GREEN)}
    uncovered = -margins[WATER]
    for overlay in (WOODLAND, FARMLAND):
        if overlay in cover:
            margins[overlay] = np.minimum(cover[overlay], uncovered)
            uncovered = np.minimum(uncovered, -cover[overlay])
    if CLOUD in cover:
        margins = {label: np.minimum(margin, -cover[CLOUD]) for label, margin in margins.items()}
        margins[CLOUD] = cover[CLOUD]
    return margins


def _interpolate_nodes(values: Float32Array, columns: IndexArray, rows: IndexArray) -> Float32Array:
    """Sample `values` linearly at the pixels `columns` and `rows` of a grid twice as fine."""
    for axis, pixels in enumerate((rows, columns)):
        nearest = values.take(pixels // 2, axis)
        neighbour = values.take(pixels // 2 + 2 * (pixels % 2) - 1, axis, mode="clip")
        values = nearest + (neighbour - nearest) / 4
    return values


def dilate_mask(mask: UInt8Array) -> BoolArray:
    """The last row may be half outside the scene, and one nodata pixel must not split a road."""
    return np.asarray(cv2.dilate(mask, np.ones((3, 3), np.uint8)) > 0)
