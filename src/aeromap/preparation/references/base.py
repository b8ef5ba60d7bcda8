"""The interface of references, and the rendering of their labels."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import cv2
import numpy as np

from aeromap.core.arrays import UInt8Array
from aeromap.core.classes import CLASS_OF_LABEL, LAND
from aeromap.core.tile import Tile
from aeromap.rendering.theme import Theme

SUPERSAMPLING = 2


class ReferenceTile(NamedTuple):
    """The reference on the pixel grid of one tile.

    Attributes:
        pixels: The RGB map.
        classes: The label mask, as `read_mask` returns it, or None if the map's palette is unknown.
        coverage: The fraction of the tile that the reference covers.
    """

    pixels: UInt8Array
    classes: UInt8Array | None
    coverage: float = 1.0

    def subsample(self, step_px: int) -> ReferenceTile:
        index = np.s_[::step_px, ::step_px]
        classes = None if self.classes is None else self.classes[index].copy()
        return ReferenceTile(self.pixels[index], classes, self.coverage)


class Reference(Protocol):
    """The ground truth of a scene.

    Attributes:
        labelled_classes: The indices into `CLASSES` that it labels. Empty means all.
        notes: The assumptions made in reading it.
    """

    labelled_classes: set[int]
    notes: list[str]

    def read_tile(self, tile: Tile) -> ReferenceTile:
        """Resample the reference onto `tile`. It is thread-safe."""


def render_labels(labels: UInt8Array, theme: Theme, pixel_size_m: float) -> ReferenceTile:
    """Render indices into `LABELS`, on a grid SUPERSAMPLING times as fine as `pixel_size_m`."""
    classes = _look_up(labels, CLASS_OF_LABEL)
    # An outline has the index of its label's colour, plus the number of labels.
    colour_indices = labels.copy()
    for label, style in enumerate(theme.styles):
        if style.outline and label != LAND and (label_mask := labels == label).any():
            kernel_px = 2 * max(1, round(style.outline_width_m / pixel_size_m * SUPERSAMPLING)) + 1
            dilated = cv2.dilate(label_mask.view(np.uint8), np.ones((kernel_px,) * 2, np.uint8))
            is_outline = np.asarray(dilated).view(bool) & (classes != CLASS_OF_LABEL[label])
            np.copyto(colour_indices, len(theme.styles) + label, where=is_outline)
    colours = [style.fill for style in theme.styles]
    colours += [style.outline or style.fill for style in theme.styles]
    scale = 1 / SUPERSAMPLING
    planes = [
        cv2.resize(_look_up(colour_indices, levels), None, None, scale, scale, cv2.INTER_AREA)
        for levels in zip(*colours, strict=True)
    ]
    return ReferenceTile(np.asarray(cv2.merge(planes)), _downsample_by_majority(classes))


def _look_up(indices: UInt8Array, values: Sequence[int]) -> UInt8Array:
    """`np.take`, which is several times as slow because it widens `indices`."""
    return np.asarray(cv2.LUT(indices, np.resize(np.array(values, np.uint8), 256)))


def _downsample_by_majority(classes: UInt8Array) -> UInt8Array:
    """The most frequent class in each output pixel. Taking one subpixel would shift the labels."""
    subpixels = [
        classes[y::SUPERSAMPLING, x::SUPERSAMPLING].copy()
        for y, x in np.ndindex(SUPERSAMPLING, SUPERSAMPLING)
    ]
    # The vote count is in the high bits. The low three bits break a tie for the lower class.
    ranks = [
        sum((other == candidate).view(np.uint8) for other in subpixels) * 8 + 7 - candidate
        for candidate in subpixels
    ]
    return np.asarray(7 - (np.maximum.reduce(ranks) & 7))
