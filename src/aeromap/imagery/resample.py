"""Read a scene at a model's ground resolution.

The scene is divided into cells of a whole number of scene pixels, and each cell is resampled to
CELL_PX output pixels. The sampling positions repeat exactly in every cell, so the value of a pixel
does not depend on the window that is read.
"""

import cv2
import numpy as np
from affine import Affine

from aeromap.core.arrays import UInt8Array
from aeromap.core.window import Window
from aeromap.geo.grid import ImageData, intersect_masks
from aeromap.imagery.gdal import REMOTE_READ_PX
from aeromap.imagery.scene import Scene, SceneContext
from aeromap.imagery.sources import is_url
from aeromap.utils.concurrency import map_in_threads

CELL_PX = 32
BLOCK_PX = 1024
# Up to this reduction factor, bilinear interpolation approximates area averaging at a tenth of the
# cost.
MAX_BILINEAR_REDUCTION = 1.7


class ResampledImagery:
    """`scene` at about `resolution_m` metres per pixel, with `fill_colour` where it has no data.

    `from_scene` maps the scene's pixel coordinates to those of `grid`. `window` is the extent of
    the scene, and `context_window` that of the imagery around it, which `read` includes.
    """

    def __init__(
        self, scene: Scene, resolution_m: float, fill_colour: tuple[int, int, int]
    ) -> None:
        self.scene = scene
        self._fill_colour = fill_colour
        self._block_px = REMOTE_READ_PX if is_url(scene.source) else BLOCK_PX
        width, height = (max(1, round(CELL_PX * resolution_m / m)) for m in scene.pixel_size_m)
        self._cell_size = width, height
        self._is_downsampling = min(width, height) >= CELL_PX
        self.from_scene = Affine.scale(CELL_PX / width, CELL_PX / height)
        self.pixel_size_m: float = scene.mean_pixel_size_m / self.from_scene.determinant**0.5
        self.window = scene.grid.window.transform(self.from_scene)
        self.grid = scene.grid.derive(~self.from_scene, (self.window.width, self.window.height))
        self._context = context = scene.context or SceneContext(scene, scene.grid.window)
        self._to_context = Affine.translation(context.window.left, context.window.top)
        self._readable_window = context.scene.grid.window.transform(~self._to_context)
        self.context_window = self._readable_window.transform(self.from_scene)

    def read(self, window: Window, thread_count: int = 1) -> ImageData | None:
        """Read `window`, or return None if it has no valid pixel.

        The imagery is reflected at its edges. The mask is None only if every scene pixel that was
        read is valid. Pixels outside an `aoi` are masked, but keep their values.
        """
        cells = window.to_tile_indices(CELL_PX)
        padded = cells.scale(CELL_PX, CELL_PX)
        pixels = np.empty((padded.height, padded.width, 3), np.uint8)
        mask = np.empty(pixels.shape[:2], np.uint8)

        def fill_block(block: Window) -> tuple[bool, bool]:
            region = block.scale(CELL_PX, CELL_PX).to_slices(padded)
            source_window = self._get_source_cells(block).scale(*self._cell_size)
            inside = source_window.intersect(self._readable_window)
            if inside.is_empty:
                pixels[region], mask[region] = self._fill_colour, 0
                return False, False
            image = self._context.scene.reader.read(inside.transform(self._to_context))
            filled = image.pixels
            if image.mask is not None:
                filled = np.empty(filled.shape, np.uint8)
                filled[0] = self._fill_colour
                filled[1:] = filled[0]  # Broadcasting a row is much faster than a pixel.
                cv2.copyTo(image.pixels, image.mask, filled)
            pixels[region] = self._resample(filled, inside, block)
            valid = intersect_masks(image.mask, self._context.rasterize_area(inside))
            if valid is None:
                mask[region] = 255
                return True, True
            mask[region] = (self._resample(valid, inside, block) > 127) * np.uint8(255)
            return bool(valid.any()), False

        blocks = cells.split(*(max(1, self._block_px // side) for side in self._cell_size))
        any_valid, all_valid = zip(*map_in_threads(fill_block, blocks, thread_count), strict=True)
        if not any(any_valid):
            return None
        crop = window.to_slices(padded)
        cropped_mask = None if all(all_valid) else mask[crop]
        return ImageData(np.ascontiguousarray(pixels[crop]), cropped_mask, self.grid, window)

    def _get_source_cells(self, cells: Window) -> Window:
        """Upsampling, and reflection at an edge of the imagery, read the adjacent cells too."""
        window = cells.scale(*self._cell_size)
        is_inside = window.intersect(self._readable_window) == window
        return cells if self._is_downsampling and is_inside else cells.expand(1)

    def _resample(self, values: UInt8Array, inside: Window, cells: Window) -> UInt8Array:
        """Compute the output pixels of `cells` from the `values` of the scene window `inside`."""
        source_cells = self._get_source_cells(cells)
        source, target = source_cells.scale(*self._cell_size), source_cells.scale(CELL_PX, CELL_PX)
        if inside != source:
            top, left = inside.top - source.top, inside.left - source.left
            bottom, right = source.bottom - inside.bottom, source.right - inside.right
            values = np.asarray(
                cv2.copyMakeBorder(values, top, bottom, left, right, cv2.BORDER_REFLECT)
            )
        if not self._is_downsampling:
            # A non-square pixel may need downsampling along the other axis.
            min_size = min(target.width, source.width), min(target.height, source.height)
            values = np.asarray(cv2.resize(values, min_size, interpolation=cv2.INTER_AREA))
            interpolation = cv2.INTER_LINEAR_EXACT
        elif max(self._cell_size) > MAX_BILINEAR_REDUCTION * CELL_PX:
            interpolation = cv2.INTER_AREA
        else:
            interpolation = cv2.INTER_LINEAR
        resized = cv2.resize(values, (target.width, target.height), interpolation=interpolation)
        return np.asarray(resized, np.uint8)[cells.scale(CELL_PX, CELL_PX).to_slices(target)]
