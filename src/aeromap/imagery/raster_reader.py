"""Read the colour bands of a rasterio dataset, and the validity that it declares."""

import copy
import functools
import itertools
import math
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rasterio import windows
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.io import DatasetReader

from aeromap.core.arrays import BoolArray, UInt8Array
from aeromap.core.window import Size, Window
from aeromap.errors import ImageryError
from aeromap.geo.grid import Grid
from aeromap.imagery.bands import (
    MAX_FLOAT_MAGNITUDE,
    detect_colour_bands,
    find_alpha_band,
    is_transparency,
)
from aeromap.imagery.dataset import SEQUENTIAL_DRIVERS, get_pixel_bytes
from aeromap.imagery.gdal import REMOTE_READ_PX, use_gdal
from aeromap.imagery.metadata import is_lossy
from aeromap.imagery.options import ReadOptions
from aeromap.imagery.reduced_read import read_in_parts
from aeromap.imagery.sampling import StoredValues, plan_probes
from aeromap.imagery.sources import RasterSource, SourceKind
from aeromap.imagery.stretch import Calibration
from aeromap.imagery.vrt import VrtCoverage
from aeromap.utils.concurrency import map_in_threads

SAMPLE_SIDE_PX = 768
# Probes with fewer nonzero values have missed most of the imagery.
MIN_NONZERO_FRACTION = 0.1
# The probes of a smaller remote region need most of its blocks, so all are fetched into the cache.
MAX_PREFETCH_BYTES = 128 * 2**20
MAX_CONCURRENT_REQUESTS = 16
# Headers often store a floating-point nodata value with six digits.
FLOAT_NODATA_PRECISION = 1e-5


class RasterReader:
    """The `ValueReader` of a dataset on `grid`. It samples only `region`.

    `reopen` opens a remote dataset again, on the given stack, so that requests can overlap.

    Attributes:
        notes: The assumptions made about the bands.
    """

    max_reduced_read_px = math.inf

    def __init__(
        self,
        dataset: DatasetReader,
        source: RasterSource,
        options: ReadOptions,
        grid: Grid,
        region: Window,
        reopen: Callable[[ExitStack], DatasetReader] | None = None,
    ) -> None:
        self.grid, self.has_overviews = grid, bool(dataset.overviews(1))
        self._dataset, self._source, self._lock = dataset, source, threading.Lock()
        self._reopen = reopen
        sample_band = functools.cache(lambda band: self._sample_band(band, region))
        self._bands, reason = (
            (options.bands, "as given")
            if options.bands
            else detect_colour_bands(dataset, sample_band)
        )
        for band in self._bands:
            if band not in dataset.indexes:
                raise ImageryError(
                    f"{source.name}: has no band {band}; `bands` must be from 1 to {dataset.count}"
                )
        self.notes = [f"bands: {','.join(map(str, self._bands))} {reason} (`bands`)"]

        first_index = self._bands[0] - 1
        self.nodata: float | None = (
            dataset.nodatavals[first_index] if options.nodata is None else options.nodata
        )
        self._nodata_tolerance = options.nodata_tolerance
        if self._nodata_tolerance and self.nodata is None:
            raise ImageryError(
                f"{source.name}: has no nodata value for `nodata_tolerance`; set `nodata` too"
            )
        flags = dataset.mask_flag_enums[first_index]
        self._has_mask_band = MaskFlags.per_dataset in flags and MaskFlags.alpha not in flags
        self._alpha_band = alpha = find_alpha_band(dataset, self._bands)
        # A pixel that is more than half transparent is nodata.
        self._alpha_threshold: float | None = None
        if alpha and is_transparency(
            dataset, sample_band(alpha), lambda: sample_band(self._bands[0])
        ):
            self._alpha_threshold = float(sample_band(alpha).max()) / 2
        elif alpha:
            self.notes.append(f"band {alpha} is tagged as alpha but read as infrared")
        unused = [band for band in dataset.indexes if band not in (*self._bands, alpha)]
        self._extra_bands = unused[:1] if options.nodata is None and not options.bands else []
        self._coverage = VrtCoverage(dataset, self._bands[0]) if dataset.driver == "VRT" else None

        self._palette: UInt8Array | None = None
        structure = dataset.tags(ns="IMAGE_STRUCTURE")
        self.is_lossy = is_lossy(dataset)
        self.calibration = Calibration()
        self.white_level: float | None = None
        if dataset.colorinterp[first_index] == ColorInterp.palette:
            entries = dataset.colormap(self._bands[0])
            self._palette = np.array([entries[index] for index in sorted(entries)], np.uint8)
        elif structure.get("MINISWHITE") == "YES":
            self.white_level = _get_max_value(dataset, self._bands[0])
        else:
            self.calibration = _get_calibration(dataset, self._bands)

    def read_values(self, window: Window, out_size: Size | None = None) -> StoredValues:
        values = self._read_bands(self._bands, window, out_size)
        mask = self._compute_mask(values, window, out_size)
        if self._palette is not None:
            values = self._palette.T[:3].take(values[0], axis=1, mode="clip")
        return StoredValues(window, values, mask)

    def read_probes(self, windows: Sequence[Window]) -> list[StoredValues]:
        if self._dataset.driver in SEQUENTIAL_DRIVERS:
            return list(self._read_sequentially(windows))
        if self._reopen and len(windows) > 1:
            region = functools.reduce(Window.union, windows)
            if region.width * region.height * get_pixel_bytes(self._dataset) > MAX_PREFETCH_BYTES:
                return map_in_threads(self._read_reopened, windows, MAX_CONCURRENT_REQUESTS)
            for window in region.split(REMOTE_READ_PX, REMOTE_READ_PX):
                self._read_bands(self._bands, window)
        return [self.read_values(window) for window in windows]

    def close(self) -> None:
        """Close the dataset after any read in another thread, which would otherwise crash."""
        with self._lock:
            if self._source.kind != SourceKind.OPEN_DATASET:
                self._dataset.close()

    def _read_reopened(self, window: Window) -> StoredValues:
        assert self._reopen
        with ExitStack() as stack:
            reader = copy.copy(self)
            reader._dataset, reader._lock = self._reopen(stack), threading.Lock()
            return reader.read_values(window)

    def _read_sequentially(self, windows: Sequence[Window]) -> Iterator[StoredValues]:
        """The rows between `windows` must be decoded anyway. Reading a column caches them."""
        for previous, window in itertools.pairwise([windows[0], *windows]):
            if previous.bottom < window.top:
                self._read_bands(self._bands, Window(0, previous.bottom, 1, window.top))
            yield self.read_values(window)

    def _sample_band(self, band: int, region: Window) -> NDArray[Any]:
        """Without overviews, a reduced read decodes all of `region`, so probes are tried first."""
        if not self.has_overviews and len(probes := plan_probes(region, 1, 1.0)) > 1:
            sample = np.vstack([self._read_bands([band], window)[0] for window in probes])
            if np.count_nonzero(sample) >= MIN_NONZERO_FRACTION * sample.size:
                return sample
        size = min(region.width, SAMPLE_SIDE_PX), min(region.height, SAMPLE_SIDE_PX)
        return np.asarray(self._read_bands([band], region, size)[0])

    def _compute_mask(
        self, values: NDArray[Any], window: Window, out_size: Size | None = None
    ) -> UInt8Array | None:
        invalid = []
        if self.nodata is not None:
            # A bright roof or a deep shadow may equal nodata in some bands, but not in all.
            is_nodata = self._match_nodata(values)
            if self._extra_bands and is_nodata.any():
                extra_values = self._read_bands(self._extra_bands, window, out_size)
                is_nodata &= self._match_nodata(extra_values)
            invalid.append(is_nodata)
        if values.dtype.kind == "f":
            invalid.append(~(np.abs(values) < MAX_FLOAT_MAGNITUDE).all(0))
        if self._palette is not None:
            invalid.append(self._palette[:, 3].take(values[0], mode="clip") == 0)
        if self._has_mask_band:
            invalid.append(self._read_bands(self._bands[:1], window, out_size, masks=True)[0] == 0)
        if self._coverage:
            invalid.append(self._coverage.find_gaps(window, (values.shape[2], values.shape[1])))
        if self._alpha_band:
            alpha = self._read_bands([self._alpha_band], window, out_size)[0]
            if self._alpha_threshold is None:
                invalid.append((alpha == 0) & ~values.any(0))
            else:
                invalid.append(alpha <= self._alpha_threshold)
        invalid = [condition for condition in invalid if condition.any()]
        return np.uint8(255) * ~functools.reduce(np.logical_or, invalid) if invalid else None

    def _match_nodata(self, values: NDArray[Any]) -> BoolArray:
        assert self.nodata is not None
        is_float = values.dtype.kind == "f"
        tolerance = self._nodata_tolerance + is_float * FLOAT_NODATA_PRECISION * abs(self.nodata)
        low, high = self.nodata - tolerance, self.nodata + tolerance
        if not is_float and math.isfinite(self.nodata):
            low, high = math.ceil(low), math.floor(high)  # Keeps the comparison in integers.
        with np.errstate(over="ignore"):
            return np.asarray(((values >= low) & (values <= high)).all(0))

    def _read_bands(
        self,
        bands: Sequence[int],
        window: Window,
        out_size: Size | None = None,
        masks: bool = False,
    ) -> NDArray[Any]:
        dataset = self._dataset
        read = functools.partial(dataset.read_masks if masks else dataset.read, list(bands))
        raster_window = windows.Window(window.left, window.top, window.width, window.height)
        with self._lock, use_gdal(self._source, "is truncated or corrupt"):
            if out_size and not self.has_overviews:
                return read_in_parts(read, window, out_size)
            values: NDArray[Any] = read(window=raster_window, out_shape=out_size and out_size[::-1])
        return values


def _get_max_value(dataset: DatasetReader, band: int) -> float:
    dtype = np.dtype(dataset.dtypes[band - 1])
    if dtype.kind == "f":
        return 1.0
    bit_depth = dataset.tags(band, ns="IMAGE_STRUCTURE").get("NBITS")
    return float(2 ** int(bit_depth) - 1 if bit_depth else np.iinfo(dtype).max)


def _get_calibration(dataset: DatasetReader, bands: Sequence[int]) -> Calibration:
    scale = tuple(float(dataset.scales[band - 1]) for band in bands)
    offset = tuple(float(dataset.offsets[band - 1]) for band in bands)
    is_valid = all(scale) and np.isfinite(scale + offset).all()
    if is_valid and (set(scale), set(offset)) != ({1}, {0}):
        return Calibration(scale, offset)
    if dataset.dtypes[bands[0] - 1] == "uint8":
        return Calibration((255 / _get_max_value(dataset, bands[0]),))
    return Calibration()
