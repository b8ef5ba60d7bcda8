"""Generalise green, woodland, farmland and cloud into whole regions with smooth outlines.

The computation uses integers, on a coarse grid that is aligned to the scene. Every step has a
bounded neighbourhood, so that two windows compute identical values where they overlap.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from aeromap.core.arrays import BoolArray, Float32Array
from aeromap.core.classes import BUILDING, CLASSES, CLOUD, FARMLAND, GREEN, LAND, ROAD, WOODLAND
from aeromap.core.quantisation import Quantisation
from aeromap.core.window import Window
from aeromap.postprocess.components import find_small_components
from aeromap.postprocess.parameters import (
    COVER_CELL_M,
    COVER_OUTLINE_BLUR_M,
    COVER_RULES,
    DENSITY_BLUR_M,
    JOINT_COVER_THRESHOLD,
    MAX_BUILDING_DENSITY,
    get_kernel_size,
)

FixedPoint = NDArray[np.uint16]

FIXED_POINT_ONE = 2**14
MIN_WEIGHT = FIXED_POINT_ONE // 4
# A region's margin ranges from minus this value, far outside it, to plus this value.
MAX_MARGIN = 32.0


def compute_sigmoid(logits: Float32Array) -> Float32Array:
    return np.asarray(0.5 + 0.5 * np.tanh(logits / 2), np.float32)


def compute_logit(probability: float) -> float:
    return math.log(probability / (1 - probability))


@dataclass(frozen=True)
class Cover:
    """For each label that occurs, its blurred mask on `cells`, which have a side of `cell_px`."""

    fractions: dict[int, FixedPoint]
    cells: Window
    cell_px: int

    def compute_margins(self, window: Window) -> dict[int, Float32Array]:
        """For each label that occurs near `window`, a plane that is positive inside its regions."""
        size, margins = self.cell_px, {}
        cells = window.to_tile_indices(size).expand(1).intersect(self.cells)
        for label, fractions in self.fractions.items():
            if (fraction := fractions[cells.to_slices(self.cells)]).any():
                coarse = (fraction * np.float32(2 / FIXED_POINT_ONE) - 1) * np.float32(MAX_MARGIN)
                fine = np.asarray(cv2.resize(coarse, None, fx=size, fy=size), np.float32)
                margins[label] = fine[window.to_slices(cells.scale(size, size))]
        return margins


class CoverDecoder:
    """The regions at a score pixel depend on those within `margin_px`."""

    def __init__(self, score_pixel_m: float) -> None:
        self._cell_px = max(1, round(COVER_CELL_M / score_pixel_m))
        self._cell_m = self._cell_px * score_pixel_m
        widths_m = *DENSITY_BLUR_M.values(), *(rule.blur_m for rule in COVER_RULES.values())
        extent_m = max(rule.min_extent_m for rule in COVER_RULES.values())
        # One cell each for the overlap of farmland under woodland, and for interpolation.
        margin_cells = 2 + math.ceil(extent_m / self._cell_m)
        for width_m in (max(widths_m), COVER_OUTLINE_BLUR_M):
            margin_cells += get_kernel_size(width_m, self._cell_m) // 2
        self.margin_px = (margin_cells + 1) * self._cell_px - 1

    def decode_cover(
        self, logits: NDArray[Any], quantisation: Quantisation, window: Window
    ) -> Cover:
        """`logits` covers `window` of the scene's score pixels."""
        size, cells = self._cell_px, window.to_tile_indices(self._cell_px)
        padded = cells.scale(size, size)
        rows = window.top - padded.top, padded.bottom - window.bottom
        columns = window.left - padded.left, padded.right - window.right

        def sample_cells(label: int) -> Float32Array:
            """The mean of two pixels that are symmetric about each cell's centre."""
            plane = logits[label]
            if padded != window:
                plane = np.pad(plane, (rows, columns), "edge")
            if size % 2:
                return quantisation.dequantise(plane[size // 2 :: size, size // 2 :: size])
            first, second = (
                plane[start::size, start::size] for start in (size // 2 - 1, size // 2)
            )
            return quantisation.dequantise(np.add(first, second, dtype=np.float32) / 2)

        fractions = {
            label: self._blur(mask, COVER_OUTLINE_BLUR_M)
            for label, mask in self._find_regions(sample_cells).items()
            if mask.any()
        }
        return Cover(fractions, cells, size)

    def _find_regions(self, sample_cells: Callable[[int], Float32Array]) -> dict[int, BoolArray]:
        logits = {label: sample_cells(label) for label in {*range(len(CLASSES)), *COVER_RULES}}
        max_logit = functools.reduce(np.maximum, (logits[label] for label in range(len(CLASSES))))
        is_building = logits[BUILDING] >= max_logit
        # Roads have no weight in the average, so that a field extends to the road beside it.
        is_included = (logits[ROAD] < max_logit) | (logits[CLOUD] >= 0)
        logits[GREEN] -= logits[LAND]
        logits = {label: logits[label] for label in COVER_RULES}
        weights = {
            blur_m: np.maximum(self._blur(is_included, blur_m), MIN_WEIGHT)
            for blur_m in {rule.blur_m for rule in COVER_RULES.values()}
        }
        probabilities = {}
        for label, rule in COVER_RULES.items():
            # The threshold shifts the logit before the blur. After it, it would erode every region.
            probability = compute_sigmoid(logits.pop(label) - compute_logit(rule.threshold))
            total = self._blur(probability * is_included, rule.blur_m)
            probabilities[label] = np.divide(total, weights[rule.blur_m], dtype=np.float32)
        masks = {label: probability > 0.5 for label, probability in probabilities.items()}
        is_either = probabilities[WOODLAND] + probabilities[FARMLAND] > JOINT_COVER_THRESHOLD
        prefers_woodland = probabilities[WOODLAND] > probabilities[FARMLAND]
        masks[WOODLAND] = (masks[WOODLAND] | is_either) & prefers_woodland
        masks[FARMLAND] = (masks[FARMLAND] | is_either) & ~prefers_woodland

        for label, max_density in MAX_BUILDING_DENSITY.items():
            if masks[label].any():
                density = self._blur(is_building, DENSITY_BLUR_M[label])
                masks[label] &= density < max_density * FIXED_POINT_ONE

        masks = {label: self._remove_small_regions(mask, label) for label, mask in masks.items()}
        # Woodland is drawn over farmland. Without an overlap, land would show between them.
        near_farmland = cv2.dilate(masks[FARMLAND].view(np.uint8), np.ones((3, 3), np.uint8))
        masks[FARMLAND] |= masks[WOODLAND] & near_farmland.view(bool)
        return {label: masks[label] for label in (GREEN, WOODLAND, FARMLAND, CLOUD)}

    def _remove_small_regions(self, mask: BoolArray, label: int) -> BoolArray:
        """Filling a hole preserves its region's extent, so the neighbourhoods do not add."""
        if not mask.any():
            return mask
        max_extent = math.floor(COVER_RULES[label].min_extent_m / self._cell_m)
        mask = mask | find_small_components(~mask, max_extent, connectivity=4)
        return mask & ~find_small_components(mask, max_extent, connectivity=4)

    def _blur(self, fraction: Float32Array | BoolArray, width_m: float) -> FixedPoint:
        """Blur values from 0 to 1. OpenCV's blur of 16-bit integers is bit-exact."""
        size = get_kernel_size(width_m, self._cell_m)
        values = (fraction * np.float32(FIXED_POINT_ONE)).astype(np.uint16)
        return np.asarray(cv2.GaussianBlur(values, (size, size), size / 5), np.uint16)
