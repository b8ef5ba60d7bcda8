"""Read a large window of a raster without overviews at a reduced size."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rasterio import windows

from aeromap.core.window import Size, Window

PART_PX = 1024


def read_in_parts(read: Callable[..., NDArray[Any]], window: Window, size: Size) -> NDArray[Any]:
    """Assemble `window` at `size` from calls of `read`, which has the keywords of rasterio's.

    GDAL reduces one band after another, so it decodes a window beyond its cache once per band.
    """
    x_scale, y_scale = window.width / size[0], window.height / size[1]
    part_size = max(1, int(PART_PX / x_scale)), max(1, int(PART_PX / y_scale))

    def read_part(part: Window) -> NDArray[Any]:
        origin = window.left + part.left * x_scale, window.top + part.top * y_scale
        source = windows.Window(*origin, part.width * x_scale, part.height * y_scale)
        return read(window=source, out_shape=(part.height, part.width))

    rows = Window(0, 0, *size).split(size[0], part_size[1])
    return np.block([list(map(read_part, row.split(*part_size))) for row in rows])
