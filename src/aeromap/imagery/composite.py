"""The base class of readers that assemble a window from several images."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import cv2
import numpy as np

from aeromap.core.arrays import UInt8Array
from aeromap.core.window import Size, Window
from aeromap.geo.grid import Grid, ImageData


class CompositeReader(ABC):
    """An `ImageReader` whose pixels are nodata where no part covers them."""

    grid: Grid
    has_overviews = False

    @abstractmethod
    def read_parts(self, window: Window) -> Iterator[ImageData]:
        """Yield the images on `grid` that intersect `window`. Later ones overwrite earlier ones."""

    def read(self, window: Window, out_size: Size | None = None) -> ImageData:
        pixels = np.zeros((window.height, window.width, 3), np.uint8)
        mask = np.zeros((window.height, window.width), np.uint8)
        for part in self.read_parts(window):
            overlap = part.window.intersect(window)
            source, target = overlap.to_slices(part.window), overlap.to_slices(window)
            if part.mask is None:
                pixels[target], mask[target] = part.pixels[source], 255
            else:
                cv2.copyTo(part.pixels[source], part.mask[source], pixels[target])
                mask[target] |= part.mask[source]
        if out_size:
            pixels = np.asarray(cv2.resize(pixels, out_size, interpolation=cv2.INTER_AREA))
            mask = np.asarray(cv2.resize(mask, out_size, interpolation=cv2.INTER_NEAREST))
        return ImageData(pixels, None if mask.all() else mask, self.grid, window)

    def read_mask(self, window: Window) -> UInt8Array | None:
        return self.read(window).mask
