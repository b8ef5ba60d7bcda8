"""Convert logits to hierarchical scores: three decisions, each with its own smoothing.

A pixel is first classified as road, building or ground, and then as one kind of road or of ground.
Uncertainty about a park or a highway therefore never moves the edge of a road.
"""

import functools
from collections.abc import Collection, Iterable

import cv2
import numpy as np

from aeromap.core.arrays import BoolArray, Float32Array
from aeromap.core.classes import (
    BUILDING,
    CLOUD,
    FARMLAND,
    GREEN,
    KINDS_OF_CLASS,
    LAND,
    ROAD,
    WATER,
    WOODLAND,
)
from aeromap.postprocess.components import find_small_components
from aeromap.postprocess.cover import MAX_MARGIN
from aeromap.postprocess.logits import ClassLogits
from aeromap.postprocess.parameters import (
    BRIDGE_NEIGHBOURHOOD_M,
    GREEN_BLUR_M,
    KIND_BLUR_M,
    MAX_BRIDGE_WIDTH_M,
    SHORE_BLUR_M,
)

# Each pixel belongs to the label with the highest score.
ScoresByLabel = dict[int, Float32Array]

# If every kind's logit is below this, their combined score is below that of the plain class.
MIN_KIND_LOGIT = -1
# The mean logit of a road kind where the kernel contains no road.
OFF_ROAD_LOGIT = -5


def compute_surface_scores(patch: ClassLogits) -> ScoresByLabel:
    """Scores of road, building, cloud, and `LAND`, which represents all ground labels."""
    logits = patch.logits
    land_or_water: Float32Array = np.maximum(logits[LAND], logits[WATER])
    ground = np.maximum(land_or_water, logits[GREEN])
    scores = {LAND: ground, ROAD: logits[ROAD], BUILDING: logits[BUILDING]}
    if CLOUD in patch.cover:
        scores[CLOUD] = _find_maximum(scores.values()) + patch.cover[CLOUD]
    return scores


def remove_small_regions(surface: ScoresByLabel, patch: ClassLogits) -> ScoresByLabel:
    """Reassign road and building components below their minimum area to the ground."""
    result = dict(surface)
    # The dilation and the interpolation of the result each read one more pixel.
    max_extent_px = patch.parameters.margin_px - 2
    for label, min_area_px in patch.parameters.min_areas_px.items():
        mask = compute_margin(surface, label) > 0
        if (is_small := find_small_components(mask, max_extent_px, min_area_px)).any():
            dilated = cv2.dilate(is_small.view(np.uint8), np.ones((3, 3), np.uint8))
            suppressed = np.minimum(surface[label], surface[LAND] - 2)
            result[label] = np.where(dilated, suppressed, surface[label])
    return result


def compute_ground_scores(patch: ClassLogits, labels: Collection[int] = ()) -> ScoresByLabel:
    """Scores of land, water and green, and of those kinds and overlays that are in `labels`."""
    logits, get_kernel_size = patch.logits, patch.parameters.get_kernel_size
    land = logits[LAND]
    if patch.parameters.has_overlays:
        green = patch.cover.get(GREEN, np.full_like(land, -MAX_MARGIN))
    else:
        green = _blur(logits[GREEN] - land, get_kernel_size(GREEN_BLUR_M))
    scores: ScoresByLabel = {}
    for parent, parent_score in {LAND: np.zeros_like(land), GREEN: green}.items():
        scores[parent] = parent_score
        if kinds := [kind for kind in KINDS_OF_CLASS[parent] if kind in labels]:
            kind_logits = {
                kind: _blur(logits[kind], get_kernel_size(KIND_BLUR_M)) for kind in kinds
            }
            kind_scores = _compute_kind_scores(parent, kind_logits)
            max_score = _find_maximum(kind_scores.values())
            scores |= {
                kind: parent_score + score - max_score for kind, score in kind_scores.items()
            }
    # Each further label replaces the previous ones wherever its own margin is positive.
    top_score = np.maximum(green, 0)
    for overlay in (FARMLAND, WOODLAND):
        if overlay in labels and overlay in patch.cover:
            scores[overlay] = top_score + patch.cover[overlay]
            top_score = np.maximum(top_score, scores[overlay])
    scores[WATER] = top_score + _blur(_compute_water_margin(patch), get_kernel_size(SHORE_BLUR_M))
    return scores


def compute_road_scores(patch: ClassLogits, is_road: BoolArray) -> ScoresByLabel:
    """Scores of the kinds of road. Their logits are valid, and averaged, only where `is_road`."""
    logits = {kind: patch.logits[kind] for kind in KINDS_OF_CLASS[ROAD]}
    if max(logit.max(initial=-np.inf, where=is_road) for logit in logits.values()) < MIN_KIND_LOGIT:
        return {ROAD: np.zeros(is_road.shape, np.float32)}
    kernel_size = patch.parameters.get_kernel_size(KIND_BLUR_M)
    weights = is_road.astype(np.float32)
    weight_sums = _blur(weights, kernel_size) + 1e-4
    mean_logits = {
        kind: _blur((logit - OFF_ROAD_LOGIT) * weights, kernel_size) / weight_sums + OFF_ROAD_LOGIT
        for kind, logit in logits.items()
    }
    return _compute_kind_scores(ROAD, mean_logits)


def compute_margin(scores: ScoresByLabel, label: int) -> Float32Array:
    """The score of `label` minus the highest other score. It is positive inside `label`."""
    other_scores = [score for other_label, score in scores.items() if other_label != label]
    return np.asarray(scores[label] - _find_maximum(other_scores))


def upsample_scores(scores: Float32Array) -> Float32Array:
    """Upsample by a factor of 2, with bicubic interpolation."""
    return np.asarray(cv2.resize(scores, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC))


def _compute_water_margin(patch: ClassLogits) -> Float32Array:
    """Water's margin over dry ground, closed across roads, which occlude the water under them."""
    logits = patch.logits
    dry_ground = np.maximum(logits[LAND], logits[GREEN])
    margin: Float32Array = logits[WATER] - dry_ground
    if margin.max() <= 0:
        return margin
    closing_kernel, dilation_kernel = (
        np.ones((patch.parameters.get_kernel_size(width_m),) * 2, np.uint8)
        for width_m in (MAX_BRIDGE_WIDTH_M, BRIDGE_NEIGHBOURHOOD_M)
    )
    closed = cv2.morphologyEx(margin, cv2.MORPH_CLOSE, closing_kernel)
    near_road = cv2.dilate((logits[ROAD] > dry_ground).view(np.uint8), dilation_kernel)
    return np.where((near_road > 0) & (closed > 0), closed, margin)


def _compute_kind_scores(parent: int, logits: ScoresByLabel) -> ScoresByLabel:
    """The best kind scores the log-sum-exp of all kinds' `logits`, against 0 for `parent`."""
    stacked = np.stack(list(logits.values()))
    max_logit = stacked.max(0)
    offset = np.log(np.exp(stacked - max_logit).sum(0))
    kind_scores = {kind: logit + offset for kind, logit in logits.items()}
    return {parent: np.zeros_like(max_logit)} | kind_scores


def _find_maximum(planes: Iterable[Float32Array]) -> Float32Array:
    """`np.maximum.reduce` would first copy them into one array."""
    return functools.reduce(np.maximum, planes)


def _blur(values: Float32Array, kernel_size: int) -> Float32Array:
    return np.asarray(cv2.GaussianBlur(values, (kernel_size, kernel_size), kernel_size / 5))
