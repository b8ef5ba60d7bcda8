"""Render tiles directly from logits, with anti-aliased edges and outlines."""

import functools
import itertools
import math

import cv2
import numpy as np
from affine import Affine
from numpy.typing import NDArray

from aeromap.core.arrays import Float64Array, UInt8Array
from aeromap.core.classes import (
    BUILDING,
    CLASS_OF_MAP_LABEL,
    CLOUD,
    FARMLAND,
    GREEN,
    LAND,
    ROAD,
    WATER,
    WOODLAND,
)
from aeromap.geo.warp import apply_affine
from aeromap.postprocess.instances import label_instances, trace_divisions
from aeromap.postprocess.logits import ClassLogits
from aeromap.postprocess.scores import (
    compute_margin,
    compute_surface_scores,
    remove_small_regions,
    upsample_scores,
)
from aeromap.rendering.distance_fields import (
    LEVELS_PER_PIXEL,
    EdgeCodes,
    compute_edge_codes,
    get_labels,
)
from aeromap.rendering.theme import Theme

# Where two classes meet, the first here that has an outline draws it. Cloud hides all others.
OUTLINE_PRIORITY = (CLOUD, ROAD, BUILDING, WATER, WOODLAND, FARMLAND, GREEN, LAND)
# The fixed-point precision of the coordinates that OpenCV draws.
FRACTION_BITS = 4
# The width that OpenCV's thinnest anti-aliased line covers.
THIN_LINE_PX = 1.3


class RasterRenderer:
    def __init__(self, theme: Theme) -> None:
        self.theme = theme
        styles = theme.styles_by_label
        self._labels = [
            label
            for label, style in styles.items()
            if label == CLASS_OF_MAP_LABEL[label] or style != styles[CLASS_OF_MAP_LABEL[label]]
        ]
        # The land colour, because a viewer's interpolation would turn black into a dark fringe.
        self.nodata_pixel = np.array([*theme.land.fill, 0], np.uint8)

    def render_tile(self, patch: ClassLogits) -> UInt8Array:
        """Return the RGBA pixels of the patch's tile, (H, W, 4)."""
        scale = abs(patch.from_tile.determinant) ** 0.5
        table = _build_colour_table(self.theme, round(scale, 2), round(patch.pixel_m, 1))
        surface = remove_small_regions(compute_surface_scores(patch), patch)
        codes = compute_edge_codes(patch, self._labels, surface)
        packed = table.take(codes, mode="wrap")
        rgba = packed[..., None].view(np.uint8)
        instances = label_instances(patch, upsample_scores(compute_margin(surface, BUILDING)) > 0)
        if instances is not None and len(segments := trace_divisions(instances)):
            to_tile = ~patch.from_tile @ Affine.scale(0.5)
            points = apply_affine(to_tile, segments.reshape(-1, 2))
            self._draw_divisions(rgba, codes, points.reshape(-1, 2, 2), scale * patch.pixel_m)
        if CLOUD in patch.cover:
            self.theme.hatching.draw(rgba)
        if patch.mask is not None:
            packed[patch.mask == 0] = self.nodata_pixel.view(np.uint32)[0]
        return rgba

    def _draw_divisions(
        self, rgba: UInt8Array, codes: EdgeCodes, segments: Float64Array, pixel_m: float
    ) -> None:
        """Blend the lines between touching buildings into `rgba`. `segments` is in its pixels."""
        width_px = self.theme.building.get_outline_width_m(pixel_m) / pixel_m
        # OpenCV moves the ends of a line that it clips, so the canvas contains every segment.
        padding = 2 + math.ceil(np.abs(segments[:, 1] - segments[:, 0]).max() + width_px)
        coverage = np.zeros(np.add(codes.shape, 2 * padding), np.uint8)
        points = ((segments + padding - 0.5) * 2**FRACTION_BITS).round().astype(np.int32)
        thickness = max(1, round(width_px))
        cv2.polylines(coverage, list(points), False, (255,), thickness, cv2.LINE_AA, FRACTION_BITS)
        coverage = coverage[padding:-padding, padding:-padding]
        is_covered = (coverage > 0) & (get_labels(codes) == BUILDING)
        rows, columns = np.divmod(np.flatnonzero(is_covered), codes.shape[1])
        alpha = coverage[rows, columns, None] * (min(1, width_px / THIN_LINE_PX) / 255)
        colours = rgba[rows, columns, :3]
        rgba[rows, columns, :3] = colours * (1 - alpha) + alpha * self.theme.division_colour + 0.5


@functools.lru_cache(maxsize=64)
def _build_colour_table(theme: Theme, scale: float, score_pixel_m: float) -> NDArray[np.uint32]:
    """RGBA for every edge code. Lengths are in score pixels; `scale` is that of a tile pixel."""
    styles, classes = theme.styles_by_label, CLASS_OF_MAP_LABEL
    scale = max(scale, 2 / LEVELS_PER_PIXEL)
    distance = np.arange(256)[:, None] / LEVELS_PER_PIXEL

    def compute_coverage(boundary: float) -> Float64Array:
        """The fraction of a pixel at each distance that is on the inner side of `boundary`."""
        return np.clip((distance - boundary) / scale + 0.5, 0, 1)

    table = np.full((256, 16, 16, 4), 255, np.uint8)
    for inner, outer in itertools.product(styles, repeat=2):
        pair = sorted((inner, outer), key=lambda label: OUTLINE_PRIORITY.index(classes[label]))
        pair = [CLOUD] if CLOUD in pair else pair
        outlined = [styles[label] for label in pair if styles[label].outline]
        half_width, outline = 0.0, None
        if outlined and classes[inner] != classes[outer]:
            half_width = outlined[0].get_outline_width_m(scale * score_pixel_m) / score_pixel_m / 2
            outline = outlined[0].outline
        inside, outside = compute_coverage(half_width), 1 - compute_coverage(-half_width)
        colour = inside * styles[inner].fill + outside * styles[outer].fill
        table[:, inner, outer, :3] = colour + (1 - inside - outside) * (outline or 0) + 0.5
    return table.view(np.uint32).ravel()
