"""Estimate the offset of a reference by correlating it with class probabilities or imagery."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from aeromap.core.arrays import Float32Array, UInt8Array
from aeromap.core.classes import CLASSES
from aeromap.core.window import Size
from aeromap.datasets.images import is_class_unknown
from aeromap.inference.detail import select_resolution
from aeromap.inference.segmentation import SegmentationModel
from aeromap.preparation.references.base import ReferenceTile

# A correlation is meaningful only if both band-passed signals have this RMS amplitude.
MIN_SIGNAL_RMS = 0.04
BAND_PASS_MIN_M, BAND_PASS_MAX_M = 1.5, 24.0
MIN_EDGE_CONTRAST = 0.04
# Most matching pairs of the Maps and Swiss datasets exceed 0.15, and few shuffled pairs 0.05.
MIN_CORRELATION = 0.06
# The threshold is at least this fraction of the median, because any two street grids correlate.
MIN_CORRELATION_RATIO = 0.25
MIN_OFFSET_M = 1.5


class OffsetCriteria(NamedTuple):
    """An offset needs `min_correlation`, and `min_gain` times the correlation at zero offset."""

    min_correlation: float
    min_gain: float


MODEL_CRITERIA = OffsetCriteria(3 * MIN_CORRELATION, 1.05)
# The edges of imagery correlate with their own map at 0.08 to 0.23, and with another at under 0.02.
IMAGERY_CRITERIA = OffsetCriteria(0.07, 1.25)


class Alignment(NamedTuple):
    """The translation to apply to the reference, and the correlation required of each pair."""

    right_px: int = 0
    down_px: int = 0
    min_correlation: float = MIN_CORRELATION


def estimate_alignment(
    surfaces: Sequence[Float32Array],
    pixel_size_m: float,
    criteria: OffsetCriteria,
    edge_surfaces: Sequence[Float32Array] = (),
) -> Alignment:
    """Locate the peak of the mean of `surfaces`, which are results of `correlate`.

    A model's peak is broad, so the mean of `edge_surfaces` may move it by one pixel on each axis.
    """
    if not surfaces:
        return Alignment()
    mean_surface = np.mean(surfaces, 0)
    radius_px = len(mean_surface) // 2
    peak = np.unravel_index(mean_surface.argmax(), mean_surface.shape)
    if edge_surfaces:
        rows, columns = np.indices(mean_surface.shape)
        is_adjacent = (abs(rows - peak[0]) <= 1) & (abs(columns - peak[1]) <= 1)
        combined = mean_surface + np.mean(edge_surfaces, 0)
        peak = np.unravel_index(np.where(is_adjacent, combined, -np.inf).argmax(), combined.shape)
    down_px, right_px = (int(index) - radius_px for index in peak)
    median_correlation = float(np.median([surface[peak] for surface in surfaces]))
    min_correlation = max(MIN_CORRELATION, MIN_CORRELATION_RATIO * median_correlation)
    min_peak = max(criteria.min_correlation, criteria.min_gain * mean_surface[radius_px, radius_px])
    offset_m = math.hypot(right_px, down_px) * pixel_size_m
    if mean_surface[peak] > min_peak and offset_m >= MIN_OFFSET_M:
        return Alignment(right_px, down_px, min_correlation)
    return Alignment(min_correlation=min_correlation)


def predict_probabilities(
    model: SegmentationModel, image: UInt8Array, pixel_size_m: float, size: Size
) -> Float32Array:
    """The probability of each class in `image`, resized to `size`.

    The model gets no context around `image`, which would cost several times as much as `image`.
    """
    metadata = model.metadata
    scale = pixel_size_m / select_resolution(metadata, model.detail, pixel_size_m)
    input_size = [
        max(1, round(side * scale / metadata.alignment_px)) * metadata.alignment_px
        for side in image.shape[1::-1]
    ]
    interpolation = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    rgb = np.asarray(cv2.resize(image, input_size, None, 0, 0, interpolation), np.uint8)
    class_logits = model.quantisation.dequantise(model.predict_logits(rgb)[: len(CLASSES)])
    exponentials = np.exp(class_logits - class_logits.max(0))
    return np.array([cv2.resize(plane, size) for plane in exponentials / exponentials.sum(0)])


def correlate_with_imagery(
    image: UInt8Array, reference: ReferenceTile, pixel_size_m: float, radius_px: int
) -> Float32Array | None:
    """As `correlate`, between the edges of `image` and those of `reference`. It needs no model."""
    bands = np.asarray(np.moveaxis(image, -1, 0) / 255, np.float32)
    return correlate(bands, reference._replace(classes=None), pixel_size_m, radius_px)


def correlate(
    probabilities: Float32Array, reference: ReferenceTile, pixel_size_m: float, radius_px: int
) -> Float32Array | None:
    """The normalised correlation at each offset of `reference`, up to `radius_px` on each axis.

    A reference without classes is compared by its edges. Return None if the tile is too small, or
    either input is too uniform.
    """
    if reference.classes is None:
        predicted_planes = [_detect_edges(np.moveaxis(probabilities, 0, -1))]
        reference_planes = [_detect_edges(np.asarray(reference.pixels / 255, np.float32))]
    else:
        indices = [index for index in range(1, len(CLASSES)) if (reference.classes == index).any()]
        predicted_planes = [
            probabilities[index] * ~is_class_unknown(reference.classes, index) for index in indices
        ]
        reference_planes = [(reference.classes == index).astype(np.float32) for index in indices]
    height, width = probabilities.shape[1:]
    if not predicted_planes or min(height, width) <= 4 * radius_px:
        return None
    prediction, target = (
        np.dstack([_apply_band_pass(plane, pixel_size_m) for plane in planes])
        for planes in (predicted_planes, reference_planes)
    )
    if min(cv2.norm(prediction), cv2.norm(target)) / (height * width) ** 0.5 < MIN_SIGNAL_RMS:
        return None
    template = target[radius_px : height - radius_px, radius_px : width - radius_px]
    return np.asarray(cv2.matchTemplate(prediction, template, cv2.TM_CCORR_NORMED), np.float32)


def _detect_edges(image: Float32Array) -> Float32Array:
    """The edge strength, normalised to the range 0 to 1 whatever the contrast of `image`."""
    gradients = cv2.morphologyEx(image, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    strength = np.maximum.reduce(cv2.split(gradients))
    contrast = max(MIN_EDGE_CONTRAST, float(np.percentile(strength, 95)))
    return np.asarray((strength / contrast).clip(0, 1), np.float32)


def _apply_band_pass(plane: Float32Array, pixel_size_m: float) -> Float32Array:
    """Remove noise, and the low frequencies in which any two towns correlate."""
    fine = cv2.GaussianBlur(plane, (0, 0), BAND_PASS_MIN_M / pixel_size_m)
    coarse = cv2.blur(fine, (2 * round(BAND_PASS_MAX_M / pixel_size_m) + 1,) * 2)
    return np.asarray(fine - coarse, np.float32)
