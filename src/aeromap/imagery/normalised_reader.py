"""Convert stored values to RGB: first decide which pixels are valid, then stretch those."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Protocol

import cv2
import numpy as np

from aeromap.core.arrays import BoolArray, Float32Array, UInt8Array
from aeromap.core.window import Size, Window
from aeromap.geo.grid import Grid, ImageData, intersect_masks
from aeromap.imagery.collar import MARGIN_PX, Collar, detect_collars, find_fill_candidates
from aeromap.imagery.options import ReadOptions
from aeromap.imagery.radiometry import classify_units, estimate_stretch
from aeromap.imagery.sampling import (
    StoredValues,
    extract_cells,
    plan_probes,
    subsample_valid_values,
)
from aeromap.imagery.stretch import Calibration, Stretch

# Conventional nodata values. One is a fill wherever it occurs, if the imagery is far from it.
SENTINELS = (-(2**31), -99999, -32768, -32767, -9999, -999, -99, -1, 255, 9999, 32767, 65535, 99999)


class ValueReader(Protocol):
    """A thread-safe source of one or three bands, with the mask that the source declares.

    Attributes:
        is_lossy: Whether compression has altered the values.
        white_level: If the lowest value is white, the highest value of the data type.
        max_reduced_read_px: The largest window that a read with `out_size` can cover.
    """

    grid: Grid
    has_overviews: bool
    calibration: Calibration
    nodata: float | None
    is_lossy: bool
    white_level: float | None
    max_reduced_read_px: float

    def read_values(self, window: Window, out_size: Size | None = None) -> StoredValues: ...

    def read_probes(self, windows: Sequence[Window]) -> list[StoredValues]:
        """`read_values` of each of `windows`. A remote source requests them concurrently."""


class NormalisedReader:
    """The `ImageReader` of a `ValueReader`. `normalise_readers` sets its stretch.

    Args:
        source: The stored values.
        options: The overrides of the assumptions.
        region: The window that is sampled. Outside it, the mask and the stretch are extrapolated.
        pixel_size_m: The ground size of a pixel.
        member_count: The number of sources that share the cost of sampling one scene.

    Attributes:
        notes: The assumptions made about nodata.
        cells: The sample of valid physical values, until `set_stretch` releases it.
        units: The kind of those values. Only readers with equal units can share a stretch.
    """

    def __init__(
        self,
        source: ValueReader,
        options: ReadOptions,
        region: Window,
        pixel_size_m: float,
        member_count: int = 1,
    ) -> None:
        self.grid, self.has_overviews, self._source = source.grid, source.has_overviews, source
        self.is_map = options.is_map
        self.stretch = self._stored_stretch = Stretch()
        self._sentinels: list[int] = []
        self._collars: list[Collar] = []
        windows = plan_probes(region, member_count, pixel_size_m)
        probes = source.read_probes(windows)
        self._is_8_bit = probes[0].values.dtype == np.uint8
        if options.nodata is None and not self._is_8_bit:
            self._sentinels = _find_sentinels(probes)
            probes = [self._mask_sentinels(probe) for probe in probes]

        if not options.is_map:
            self._collars = self._detect_collars(
                probes, options, region, pixel_size_m, member_count
            )
        if self._collars:
            probes = [self._read_masked(window) for window in windows]
        self.notes = [
            f"nodata: its collar of value {collar.fill:g}, assumed (`nodata`)"
            for collar in self._collars
        ]
        cells = extract_cells(probes, member_count, pixel_size_m)
        self.cells: Float32Array = self._get_calibration(options).apply(cells)
        is_unscaled = self._is_8_bit and source.calibration == Calibration()
        self.units = "levels" if is_unscaled else classify_units(self.cells)

    def set_stretch(self, stretch: Stretch, options: ReadOptions) -> None:
        self.stretch, self.cells = stretch, self.cells[:, :0].copy()
        self._stored_stretch = self._get_calibration(options).convert_to_stored(stretch)

    def read(self, window: Window, out_size: Size | None = None) -> ImageData:
        _, values, mask = self._read_masked(window, out_size)
        channels = list(self._stored_stretch.apply(values))
        pixels = np.asarray(cv2.merge(channels * (3 // len(channels))))
        return ImageData(pixels, mask, self.grid, window)

    def read_mask(self, window: Window) -> UInt8Array | None:
        return self._read_masked(window).mask

    def _get_calibration(self, options: ReadOptions) -> Calibration:
        """`options.stretch` is in stored values, so it ignores the scale and the offset."""
        if (white_level := self._source.white_level) is not None:
            scale = 255 / white_level if self._is_8_bit else 1.0
            return Calibration((-scale,), (white_level * scale,))
        return Calibration() if options.stretch else self._source.calibration

    def _detect_collars(
        self,
        probes: Sequence[StoredValues],
        options: ReadOptions,
        region: Window,
        pixel_size_m: float,
        member_count: int,
    ) -> list[Collar]:
        source = self._source
        fills = find_fill_candidates(probes, region) if options.nodata is None else []
        if self.grid.transform is None and self._is_8_bit:
            # The brightest or darkest area of a small photograph is often cloud, a roof or water.
            fills = [fill for fill in fills if fill == 0]
        has_nodata = any(probe.mask is not None for probe in probes)
        if source.is_lossy and has_nodata and source.nodata in (0, 255):
            fills = list(dict.fromkeys([int(source.nodata or 0), *fills]))
        if not fills or region.width * region.height > source.max_reduced_read_px:
            return []
        collars = detect_collars(
            self._read_masked,
            region,
            fills,
            pixel_size_m,
            is_lossy=source.is_lossy,
            nodata=source.nodata,
            may_be_blank=member_count > 1,
        )
        return list(collars)

    def _read_masked(self, window: Window, out_size: Size | None = None) -> StoredValues:
        context = window if out_size else window.expand(MARGIN_PX).intersect(self.grid.window)
        collars = [collar for collar in self._collars if collar.intersects(context)]
        stored = self._source.read_values(context if collars else window, out_size)
        stored = self._mask_sentinels(stored)
        for collar in collars:
            stored = _add_to_mask(stored, collar.match_pixels(context, stored.values))
        if stored.window == window:
            return stored
        rows, columns = window.to_slices(context)
        mask = None if stored.mask is None else stored.mask[rows, columns]
        mask = None if mask is None or mask.all() else mask
        return StoredValues(window, stored.values[:, rows, columns], mask)

    def _mask_sentinels(self, stored: StoredValues) -> StoredValues:
        if self._sentinels:
            low, high = (
                np.fmin.reduce(stored.values[0], None),
                np.fmax.reduce(stored.values[0], None),
            )
            for sentinel in self._sentinels:
                if low <= sentinel <= high:
                    stored = _add_to_mask(stored, (stored.values == sentinel).all(0))
        return stored


def normalise_readers(readers: Sequence[NormalisedReader], options: ReadOptions) -> None:
    """Give all `readers` with the same units and band count one stretch, which hides the seams."""
    groups = defaultdict(list)
    for reader in readers:
        groups[reader.units, len(reader.cells)].append(reader)
    for group in groups.values():
        if options.stretch:
            stretch = Stretch((options.stretch[0],), (options.stretch[1],))
        else:
            cells = np.concatenate([reader.cells for reader in group], 1)
            white_level = 255.0 if group[0].units == "levels" else None
            stretch = estimate_stretch(cells, not group[0].is_map, white_level)
        for reader in group:
            reader.set_stretch(stretch, options)


def _find_sentinels(probes: Sequence[StoredValues]) -> list[int]:
    sample = subsample_valid_values(probes)
    is_sentinel = np.isin(sample[0], SENTINELS) & (sample == sample[0]).all(0)
    if is_sentinel.all():
        return [sentinel for sentinel in SENTINELS if sentinel < 0]
    low, high = np.percentile(sample.compress(~is_sentinel, 1).astype(np.float64), (0.1, 99.9))
    spread = high - low
    # 255 is the white of 8-bit imagery in a wider type, unless the values are reflectances.
    return [
        sentinel
        for sentinel in SENTINELS
        if sentinel < min(0, low - spread / 2) or sentinel > max(4 * high, 255 * (high > 2))
    ]


def _add_to_mask(stored: StoredValues, is_invalid: BoolArray) -> StoredValues:
    if not is_invalid.any():
        return stored
    return stored._replace(mask=intersect_masks(stored.mask, np.uint8(255) * ~is_invalid))
