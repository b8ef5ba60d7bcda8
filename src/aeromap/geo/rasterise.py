"""Rasterise geometry from several threads at once."""

import json

import numpy as np
import rasterio
import shapely
from affine import Affine
from numpy.typing import ArrayLike, NDArray
from rasterio.features import rasterize

from aeromap.core.arrays import UInt8Array
from aeromap.core.window import Size
from aeromap.geo.warp import apply_affine

# rasterio warns of a dataset with the identity transform.
DATASET_TRANSFORM = Affine.scale(2)


def rasterise_geometry(
    geometry: NDArray[np.object_],
    values: ArrayLike,
    size: Size,
    from_pixels: Affine,
    all_touched: bool = False,
) -> UInt8Array:
    """Burn `values` into an image of zeros, in order. No item of `geometry` may be empty.

    `rasterize` is given a dataset, because for an array it swaps the process's warning filters.
    Concurrent calls then leak its own warnings, and can leave all later warnings ignored.
    """
    to_dataset = DATASET_TRANSFORM @ ~from_pixels
    geometry = shapely.transform(geometry, lambda points: apply_affine(to_dataset, points))
    shapes = map(json.loads, shapely.to_geojson(geometry))
    with rasterio.open("", "w+", "MEM", *size, 1, None, DATASET_TRANSFORM, "uint8") as dataset:
        rasterize(
            zip(shapes, np.broadcast_to(values, len(geometry)).tolist(), strict=True),
            all_touched=all_touched,
            dtype="uint8",
            dst_path=dataset,
        )
        return np.asarray(dataset.read(1))
