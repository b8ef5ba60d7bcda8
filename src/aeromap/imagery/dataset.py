"""Open a source as a rasterio dataset whose pixels lie on a regular grid.

Each function registers the dataset that it returns on `stack`, which closes it.
"""

from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import numpy as np
from affine import Affine
from numpy.typing import NDArray
from rasterio.enums import ColorInterp, Resampling
from rasterio.errors import RasterioError
from rasterio.io import DatasetReader
from rasterio.vrt import WarpedVRT

from aeromap.errors import ImageryError
from aeromap.geo.grid import Grid
from aeromap.imagery.gdal import (
    BLOCK_CACHE_BYTES,
    GEOREFERENCING_WARNING_FILTER,
    open_with_gdal,
    use_gdal,
)
from aeromap.imagery.options import ReadOptions
from aeromap.imagery.sources import SELF_CONTAINED_DRIVERS, RasterSource, SourceKind

MAX_PIXELS = 10**12
MAX_SIDE_PX = 4_000_000
MAX_BANDS = 512
# To read an earlier row, these drivers decode the file from its start.
SEQUENTIAL_DRIVERS = ("JPEG", "PNG")
# The ground height of one pass of a model at the default detail, with its context.
WINDOW_HEIGHT_M = 3500.0
# The block cache for strips, many bands, remote rasters and the sources of a VRT.
LARGE_CACHE_BYTES = 160 * 2**20
# The largest block cache for a whole image, and for the strips of a row of windows.
MAX_IMAGE_BYTES, MAX_STRIP_BYTES = 320 * 2**20, 640 * 2**20
# GDAL's accounting of each cached block, and the blocks of other datasets.
BLOCK_CACHE_OVERHEAD = 1.1


def is_raster(path: Path) -> bool:
    """Whether GDAL opens `path` as a raster with at least one band."""
    with suppress(RasterioError), open_with_gdal(path) as dataset:
        return bool(dataset.count)
    return False


def get_grid(dataset: DatasetReader) -> Grid:
    if dataset.transform.is_identity and not dataset.crs:
        return Grid(dataset.width, dataset.height)
    return Grid(dataset.width, dataset.height, dataset.transform, dataset.crs or None)


def get_pixel_bytes(dataset: DatasetReader) -> int:
    return sum(int(np.dtype(dtype).itemsize) for dtype in dataset.dtypes)


def estimate_block_cache_bytes(
    dataset: DatasetReader, pixel_height_m: float, is_remote: bool
) -> int:
    """The size of GDAL's block cache that saves a job from decoding `dataset` repeatedly.

    A working set over its limit gets no larger cache, because a part of it would never be hit.
    """
    pixel_bytes, is_tiled = get_pixel_bytes(dataset), dataset.block_shapes[0][1] < dataset.width
    if dataset.driver == "GTiff" and is_tiled and pixel_bytes <= 4 and not is_remote:
        return BLOCK_CACHE_BYTES
    row_bytes = BLOCK_CACHE_OVERHEAD * dataset.width * pixel_bytes
    size_bytes = dataset.height * row_bytes
    # Sampling decodes nearly all of such an image.
    if dataset.driver in (*SEQUENTIAL_DRIVERS, "JP2OpenJPEG") and size_bytes <= MAX_IMAGE_BYTES:
        return max(LARGE_CACHE_BYTES, int(size_bytes))
    # Each strip spans a whole row of windows.
    size_bytes = min(size_bytes, WINDOW_HEIGHT_M / pixel_height_m * row_bytes)
    if not is_tiled and size_bytes <= MAX_STRIP_BYTES:
        return max(LARGE_CACHE_BYTES, int(size_bytes))
    return LARGE_CACHE_BYTES


def override_grid(grid: Grid, options: ReadOptions, name: str) -> Grid:
    """Apply `options.transform` and `options.crs`."""
    transform = options.transform or grid.transform
    if options.crs and transform is None:
        raise ImageryError(f"{name}: not georeferenced, so `crs` needs `transform`")
    return Grid(grid.width, grid.height, transform, options.crs or grid.crs)


def list_files(dataset: DatasetReader) -> list[Path]:
    """The local files of `dataset`, including sidecars and, recursively, the sources of a VRT."""
    if dataset.name.startswith(("http://", "https://")):
        return []  # Listing them would send a request for each possible sidecar.
    names = dict.fromkeys(dataset.files)
    pending = [name for name in names if name.lower().endswith(".vrt")]
    for vrt_name in pending:
        with suppress(RasterioError), open_with_gdal(vrt_name) as vrt:
            new_names = [name for name in vrt.files if name not in names]
            pending += [name for name in new_names if name.lower().endswith(".vrt")]
            names |= dict.fromkeys(new_names)
    return [Path(name) for name in names]


def open_dataset(source: RasterSource, stack: ExitStack, **open_options: Any) -> DatasetReader:
    """Open and validate `source`. `open_options` go to `rasterio.open`."""
    if source.kind == SourceKind.ARRAY:
        return _create_memory_dataset(_convert_to_array(source), source.name, stack)
    if source.kind == SourceKind.OPEN_DATASET:
        dataset: DatasetReader = source.location
        if dataset.closed:
            raise ImageryError(f"{source.name}: the dataset is closed")
        _validate_dataset(dataset, source.name)
        return dataset
    # A remote COG has no sidecars, and probing for them takes dozens of requests.
    is_remote_tiff = source.kind == SourceKind.URL and source.name.lower().endswith(
        (".tif", ".tiff")
    )
    gdal_options = {"GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR"} if is_remote_tiff else {}
    with use_gdal(source, "cannot be opened as an image or a raster", **gdal_options) as log:
        dataset = _close_on_exit(open_with_gdal(source.location, **open_options), stack)
        if not dataset.crs:
            log.validate_sidecars()
    _validate_dataset(dataset, source.name)
    return dataset


def open_self_contained(source: RasterSource, stack: ExitStack) -> DatasetReader:
    """Open a file with its suffix's driver only, which excludes VRTs and external overviews."""
    driver = SELF_CONTAINED_DRIVERS.get(source.path.suffix.lower())
    if driver is None:
        suffixes = " ".join(SELF_CONTAINED_DRIVERS)
        raise ImageryError(f"{source.name}: the suffix must be one of: {suffixes}")
    dataset = open_dataset(source, stack, driver=driver)
    if dataset.tags(ns="OVERVIEWS"):
        raise ImageryError(f"{source.name}: refers to another file for its overviews")
    return dataset


def rectify_dataset(dataset: DatasetReader, stack: ExitStack) -> DatasetReader:
    """Warp a dataset that has ground control points or RPCs to a north-up grid."""
    has_alpha = ColorInterp.alpha in dataset.colorinterp
    has_palette = ColorInterp.palette in dataset.colorinterp
    resampling = Resampling.nearest if has_palette else Resampling.bilinear
    crs = dataset.gcps[1] if dataset.gcps[0] else "EPSG:4326"  # RPCs are always in degrees.
    vrt = WarpedVRT(dataset, src_crs=crs, crs=crs, add_alpha=not has_alpha, resampling=resampling)
    return _close_on_exit(vrt, stack)


def _close_on_exit(dataset: DatasetReader, stack: ExitStack) -> DatasetReader:
    """Entering the dataset as a context manager would bind it to the current thread."""
    stack.callback(dataset.close)
    return dataset


def _validate_dataset(dataset: DatasetReader, name: str) -> None:
    if dataset.count == 0:
        example = f", such as {dataset.subdatasets[0]}" if dataset.subdatasets else ""
        raise ImageryError(f"{name}: has no bands; specify one of its subdatasets{example}")
    if dataset.count > MAX_BANDS:
        raise ImageryError(f"{name}: has {dataset.count} bands; the limit is {MAX_BANDS}")
    if dataset.width * dataset.height > MAX_PIXELS or max(dataset.shape) > MAX_SIDE_PX:
        raise ImageryError(
            f"{name}: is {dataset.width} x {dataset.height} px; "
            f"the limit is {MAX_PIXELS:,} px in total, and {MAX_SIDE_PX:,} px per side"
        )
    if any("complex" in dtype for dtype in dataset.dtypes):
        raise ImageryError(
            f"{name}: has complex values, as radar does; optical imagery is required"
        )


def _convert_to_array(source: RasterSource) -> NDArray[Any]:
    """The pixels of an array, or of a PIL image as a viewer shows it."""
    image: Any = source.location
    if isinstance(image, np.ndarray):
        return image
    from PIL import ImageOps

    try:
        image = ImageOps.exif_transpose(image)
    except (OSError, ValueError) as error:
        raise ImageryError(f"{source.name}: is closed, truncated or corrupt: {error}") from error
    if image.has_transparency_data:
        return np.asarray(image.convert("RGBA"))
    return np.asarray(image if image.mode[0] in "IF" else image.convert("RGB"))


def _create_memory_dataset(array: NDArray[Any], name: str, stack: ExitStack) -> DatasetReader:
    if array.ndim not in (2, 3) or array.size == 0 or array.dtype.kind not in "uif":
        raise ImageryError(
            f"{name}: must be numbers of shape (height, width, bands), "
            f"not {array.dtype} of shape {array.shape}"
        )
    array = array[..., None] if array.ndim == 2 else array
    is_band_first = array.shape[2] > 4 and array.shape[0] < min(array.shape[1:])
    if not is_band_first:
        array = np.moveaxis(array, -1, 0)
    dtype = np.dtype(np.float32 if array.dtype == np.float16 else array.dtype.name)
    band_count, height, width = array.shape
    dataset = open_with_gdal("", "w+", "MEM", width, height, band_count, dtype=dtype)
    _validate_dataset(_close_on_exit(dataset, stack), name)
    with GEOREFERENCING_WARNING_FILTER:
        dataset.transform = Affine.identity()  # GDAL's default would georeference it at 1 m/px.
    if np.ma.is_masked(array):
        dataset.write_mask(~np.ma.getmaskarray(array).all(0))
    dataset.write(np.asarray(array, dtype))
    if band_count in (2, 4):
        dataset.colorinterp = [*dataset.colorinterp[:-1], ColorInterp.alpha]
    return dataset
