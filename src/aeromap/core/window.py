"""Rectangles of whole pixels."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from affine import Affine

Size = tuple[int, int]

# Floating-point error in a transformed coordinate, which must not add a row or column of pixels.
ROUNDING_TOLERANCE_PX = 1e-6


class Window(NamedTuple):
    """Whole pixels; `right` and `bottom` are excluded."""

    left: int
    top: int
    right: int
    bottom: int

    @property
    def width(self) -> int:
        return self.right - self.left

    @property
    def height(self) -> int:
        return self.bottom - self.top

    @property
    def is_empty(self) -> bool:
        return self.width <= 0 or self.height <= 0

    def expand(self, margin: int) -> Window:
        return Window(
            self.left - margin, self.top - margin, self.right + margin, self.bottom + margin
        )

    def intersect(self, limit: Window) -> Window:
        left, top = max(self.left, limit.left), max(self.top, limit.top)
        return Window(left, top, min(self.right, limit.right), min(self.bottom, limit.bottom))

    def union(self, other: Window) -> Window:
        left, top = min(self.left, other.left), min(self.top, other.top)
        return Window(left, top, max(self.right, other.right), max(self.bottom, other.bottom))

    def scale(self, x: int, y: int) -> Window:
        return Window(self.left * x, self.top * y, self.right * x, self.bottom * y)

    def to_tile_indices(self, size: int) -> Window:
        """The indices of the squares of `size` px that this box touches."""
        return Window(self.left // size, self.top // size, *(-(-end // size) for end in self[2:]))

    def transform(self, transform: Affine) -> Window:
        """The smallest box that holds this one after `transform`, within ROUNDING_TOLERANCE_PX."""
        # Indexing an `Affine` is ten times as slow as its attributes.
        a, b, c = transform.a, transform.b, transform.c
        d, e, f = transform.d, transform.e, transform.f
        corners = [(x, y) for x in self[::2] for y in self[1::2]]
        xs, ys = [a * x + b * y + c for x, y in corners], [d * x + e * y + f for x, y in corners]
        starts = (math.floor(min(values) + ROUNDING_TOLERANCE_PX) for values in (xs, ys))
        ends = (math.ceil(max(values) - ROUNDING_TOLERANCE_PX) for values in (xs, ys))
        return Window(*starts, *ends)

    def to_slices(self, outer: Window) -> tuple[slice, slice]:
        """Where this box is in an array that covers `outer`."""
        rows = slice(self.top - outer.top, self.bottom - outer.top)
        return rows, slice(self.left - outer.left, self.right - outer.left)

    def split(self, width: int, height: int) -> Iterator[Window]:
        for top in range(self.top, self.bottom, height):
            for left in range(self.left, self.right, width):
                yield Window(left, top, left + width, top + height).intersect(self)
