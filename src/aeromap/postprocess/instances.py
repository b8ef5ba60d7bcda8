"""Split touching buildings by the building-edge channel, on a grid twice as fine as the scores.

Markers are the building pixels away from any edge. They grow through the other building pixels
in a fixed order of directions, so that the result does not depend on their indices or on the tile.
"""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from aeromap.core.arrays import BoolArray, Float64Array
from aeromap.core.classes import BUILDING_EDGE
from aeromap.postprocess.cover import compute_logit
from aeromap.postprocess.logits import ClassLogits
from aeromap.postprocess.parameters import (
    EDGE_SHARPENING,
    EDGE_SHARPENING_SIGMA_M,
    MARKER_EDGE_PROBABILITY,
    MAX_MARKER_GROWTH_M,
    MIN_MARKER_AREA_M2,
)
from aeromap.postprocess.scores import upsample_scores

Instances = NDArray[np.int32]


def label_instances(patch: ClassLogits, is_building: BoolArray) -> Instances | None:
    """An index for each pixel of `is_building`, and 0 elsewhere. None if no edge can split one."""
    if not patch.parameters.has_overlays or not is_building.any():
        return None
    pixel_m = patch.parameters.pixel_m / 2
    edge = patch.logits[BUILDING_EDGE]
    local_mean = cv2.GaussianBlur(edge, (0, 0), EDGE_SHARPENING_SIGMA_M / patch.parameters.pixel_m)
    sharpened = cv2.addWeighted(edge, 1 + EDGE_SHARPENING, local_mean, -EDGE_SHARPENING, 0)
    is_edge = upsample_scores(np.asarray(sharpened)) >= compute_logit(MARKER_EDGE_PROBABILITY)
    is_marker = _pad_mask(is_building & ~is_edge)
    marker_count, markers = cv2.connectedComponents(is_marker.view(np.uint8), connectivity=4)
    instances = np.asarray(markers, np.int32)

    flat, marker_pixels = instances.ravel(), np.flatnonzero(is_marker)
    marker_index = flat.take(marker_pixels).astype(np.intp)
    is_small_marker = np.bincount(marker_index) * pixel_m**2 < MIN_MARKER_AREA_M2
    discarded_pixels = marker_pixels[is_small_marker.take(marker_index)]
    flat[discarded_pixels] = 0
    pending = np.concatenate([np.flatnonzero(_pad_mask(is_building & is_edge)), discarded_pixels])
    row_step = instances.shape[1]
    for _ in range(math.ceil(MAX_MARKER_GROWTH_M / pixel_m)):
        # North and west take precedence, so `find_divisions` selects the middle pixel of an edge.
        neighbour = flat.take(pending - row_step)
        for step in (-1, 1, row_step):
            neighbour += flat.take(pending + step) * (neighbour == 0)
        flat[pending] = neighbour
        pending = pending[neighbour == 0]
    # Buildings that are too small to have a marker share one further index.
    flat[pending] = marker_count
    return instances[1:-1, 1:-1]


def find_divisions(instances: Instances) -> BoolArray:
    """Building pixels without which no two instances touch, not even diagonally."""
    # A column of zeros separates the rows, so that each neighbour is a contiguous slice.
    padded = cv2.copyMakeBorder(instances, 0, 0, 0, 1, cv2.BORDER_CONSTANT)
    flat, row_step = padded.ravel(), padded.shape[1]
    divisions, is_building = np.zeros(len(flat), bool), flat > 0
    for step in (1, row_step, row_step + 1, row_step - 1):
        is_touching = flat[:-step] != flat[step:]
        is_touching &= is_building[:-step]
        is_touching &= is_building[step:] > divisions[step:]
        divisions[:-step] |= is_touching
    return divisions.reshape(padded.shape)[:, :-1]


def trace_divisions(instances: Instances) -> Float64Array:
    """Line segments between touching instances, (n, 2, [x, y]), in pixels of `instances`."""
    padded = np.pad(instances, 1, "edge")
    segments = []
    for (first, second), start, end in (
        ((padded[1:-1, :-1], padded[1:-1, 1:]), (0, 0), (0, 1)),
        ((padded[:-1, 1:-1], padded[1:, 1:-1]), (0, 0), (1, 0)),
    ):
        is_division = (first != second) & (first > 0) & (second > 0)
        rows, columns = np.divmod(np.flatnonzero(is_division), first.shape[1])
        segments.append(np.column_stack([columns, rows])[:, None] + [start, end])
    corners = np.concatenate(segments)

    # Moving each pixel corner to the mean of the boundaries that meet there removes the steps.
    x, y = corners[..., 0], corners[..., 1]
    adjacent = padded[y, x], padded[y, x + 1], padded[y + 1, x + 1], padded[y + 1, x]
    north, east, south, west = (
        (adjacent[index] != adjacent[(index + 1) % 4]).astype(float) for index in range(4)
    )
    shift = np.stack([east - west, south - north], -1) / 2
    return np.asarray(corners + shift / (north + east + south + west)[..., None])


def _pad_mask(mask: BoolArray) -> BoolArray:
    return cv2.copyMakeBorder(mask.view(np.uint8), 1, 1, 1, 1, cv2.BORDER_CONSTANT).view(bool)
