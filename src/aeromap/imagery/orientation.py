"""Present mirrored and rotated rasters upright, as the model and a reader of the map expect."""

import itertools
from dataclasses import replace
from typing import Any

import numpy as np
from affine import Affine
from numpy.typing import NDArray

from aeromap.core.arrays import UInt8Array
from aeromap.core.window import Size, Window
from aeromap.geo.grid import Grid, ImageData
from aeromap.imagery.scene import ImageReader, Scene

# For each EXIF orientation: whether to transpose, and then the column step and the row step.
Orientation = tuple[bool, int, int]
UPRIGHT: Orientation = (False, 1, 1)
ORIENTATIONS_BY_EXIF_VALUE: dict[str | None, Orientation] = {
    "2": (False, -1, 1),
    "3": (False, -1, -1),
    "4": (False, 1, -1),
    "5": (True, 1, 1),
    "6": (True, -1, 1),
    "7": (True, -1, -1),
    "8": (True, 1, -1),
}


def orient_scene(scene: Scene, exif_orientation: str | None) -> Scene:
    """Make a georeferenced `scene` nearest to north-up, and apply EXIF to any other."""
    if scene.grid.transform is None:
        orientation = ORIENTATIONS_BY_EXIF_VALUE.get(exif_orientation, UPRIGHT)
    else:
        orientation = _find_north_up_orientation(scene.grid)
    if orientation == UPRIGHT:
        return scene
    reader = OrientedReader(scene.reader, orientation)
    width_m, height_m = scene.pixel_size_m
    pixel_size_m = (height_m, width_m) if orientation[0] else (width_m, height_m)
    return replace(scene, grid=reader.grid, reader=reader, pixel_size_m=pixel_size_m)


class OrientedReader:
    """An `ImageReader` that transposes and flips `reader` without resampling."""

    def __init__(self, reader: ImageReader, orientation: Orientation) -> None:
        self.has_overviews, self._reader = reader.has_overviews, reader
        self._orientation = orientation
        self._to_source, size = _get_transform_to_source(reader.grid, orientation)
        self.grid = reader.grid.derive(self._to_source, size)

    def read(self, window: Window, out_size: Size | None = None) -> ImageData:
        if out_size and self._orientation[0]:
            out_size = out_size[1], out_size[0]
        image = self._reader.read(window.transform(self._to_source), out_size)
        mask = None if image.mask is None else self._orient_array(image.mask)
        return ImageData(self._orient_array(image.pixels), mask, self.grid, window)

    def read_mask(self, window: Window) -> UInt8Array | None:
        mask = self._reader.read_mask(window.transform(self._to_source))
        return None if mask is None else self._orient_array(mask)

    def _orient_array(self, array: NDArray[Any]) -> NDArray[Any]:
        is_transposed, column_step, row_step = self._orientation
        array = array.swapaxes(0, 1) if is_transposed else array
        array = array[::row_step, ::column_step]
        return np.ascontiguousarray(array)


def _get_transform_to_source(grid: Grid, orientation: Orientation) -> tuple[Affine, Size]:
    is_transposed, column_step, row_step = orientation
    width, height = (grid.height, grid.width) if is_transposed else (grid.width, grid.height)
    flip = Affine(column_step, 0, width * (column_step < 0), 0, row_step, height * (row_step < 0))
    return (Affine.permutation() @ flip if is_transposed else flip), (width, height)


def _find_north_up_orientation(grid: Grid) -> Orientation:
    transform = grid.transform
    # Without a CRS, a y axis that points down is that of pixel coordinates.
    if transform is None or transform.is_identity or not grid.crs:
        return UPRIGHT
    if transform.b == transform.d == 0 and transform.a > 0 > transform.e:
        return UPRIGHT

    def measure_alignment(orientation: Orientation) -> float:
        a, b, _, d, e, _ = (transform @ _get_transform_to_source(grid, orientation)[0])[:6]
        return round(float(a / np.hypot(a, d) - e / np.hypot(b, e)), 6)

    return max(itertools.product((False, True), (1, -1), (1, -1)), key=measure_alignment)
