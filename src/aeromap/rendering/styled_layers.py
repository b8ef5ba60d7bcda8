"""Styled layers: the input of the raster, PDF and SVG renderers, which know no feature classes."""

import tempfile
import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
import shapely

from aeromap.core.arrays import BoolArray, Float64Array
from aeromap.core.classes import Rgb
from aeromap.vectorize.features import GeometryArray
from aeromap.vectorize.polygons import get_parts, make_valid
from aeromap.vectorize.serialisation import decode_geometry, encode_geometry

# Left, top, right and bottom, in the coordinates of the geometry.
Bounds = tuple[float, float, float, float]

# The side of the cells by which a `LayerSpool` groups geometry.
SPOOL_CELL_PX = 1024
# Geometry that extends less far beyond a query is cheaper to paint than to clip.
MAX_OVERHANG_PX = 64


@dataclass(frozen=True)
class Symbol:
    """How geometry is painted. Strokes have round caps and joins, and lengths are output pixels.

    Attributes:
        fill: The colour of polygons. None for lines.
        stroke: The colour of lines, or of the outline of polygons.
        casing_px: Added to each side of `width_px`. A raster rounds the two separately.
        dash_px: The length of each dash and of each gap. 0 is a solid stroke.
        hatch: The colour of diagonal lines over `fill`, which must be unique in the map.
        marker_px: The side of the polygons, if they are square markers. A legend shows one.
    """

    fill: Rgb | None = None
    stroke: Rgb | None = None
    width_px: float = 0.0
    casing_px: float = 0.0
    dash_px: float = 0.0
    hatch: Rgb | None = None
    marker_px: float = 0.0

    @property
    def total_width_px(self) -> float:
        return self.width_px + 2 * self.casing_px


@dataclass(frozen=True)
class StyledLayer:
    """Geometry in ground metres with one symbol.

    Attributes:
        z_index: Layers are painted in ascending order.
        legend: The text of its legend entry. Layers with equal text share one entry.
    """

    z_index: int
    legend: str
    symbol: Symbol
    geometry: GeometryArray

    def replace_geometry(self, geometry: GeometryArray) -> StyledLayer:
        return StyledLayer(self.z_index, self.legend, self.symbol, geometry)


class LayerSource(Protocol):
    """Styled layers for the pixel size `pixel_m`, with a thread-safe spatial query."""

    pixel_m: float

    def query_layers(self, bounds: Bounds) -> Iterator[StyledLayer]:
        """Yield the geometry that may paint inside `bounds`, in order. No layer is empty."""

    def list_layer_styles(self) -> list[StyledLayer]:
        """Return the layers that a legend must explain. Their geometry may be omitted."""


class LayerIndex:
    """A `LayerSource` in memory."""

    def __init__(self, layers: Iterable[StyledLayer], pixel_m: float) -> None:
        self.pixel_m = pixel_m
        ordered = sorted(layers, key=lambda layer: layer.z_index)
        prepared = (_prepare_layer(layer, pixel_m) for layer in ordered)
        # The geometry is sorted by its left side. This is the furthest right side so far.
        self._layers = [(*pair, np.maximum.accumulate(pair[1][2])) for pair in prepared]

    def list_layer_styles(self) -> list[StyledLayer]:
        return [layer for layer, _, _ in self._layers]

    def query_layers(self, bounds: Bounds) -> Iterator[StyledLayer]:
        for layer, boxes, max_rights in self._layers:
            limits = _expand_bounds(bounds, layer.symbol, self.pixel_m)
            start, end = max_rights.searchsorted(limits[0]), boxes[0].searchsorted(limits[2])
            if len(index := start + np.flatnonzero(_find_near(boxes[:, start:end], limits))):
                parts = _clip_geometry(layer.geometry[index], boxes[:, index], limits, self.pixel_m)
                if len(parts):
                    yield layer.replace_geometry(parts)


class LayerSpool:
    """A `LayerSource` in a temporary file in `directory`, with an index in memory. Close it."""

    def __init__(self, pixel_m: float, directory: Path | None = None) -> None:
        self.pixel_m = pixel_m
        self._file = tempfile.TemporaryFile(dir=directory)  # noqa: SIM115
        self._lock = threading.Lock()
        # The layer without geometry, and the offset and the sizes of its boxes and its geometry.
        self._chunks: list[tuple[StyledLayer, int, int, int]] = []
        self._bounds = np.empty((0, 4))

    def close(self) -> None:
        self._file.close()

    def list_layer_styles(self) -> list[StyledLayer]:
        headers = {(h.z_index, h.legend, h.symbol): h for h, *_ in self._chunks}
        return list(headers.values())

    def add_layers(self, layers: Iterable[StyledLayer]) -> None:
        """Append `layers`. Call it before any query."""
        chunk_bounds = []
        for layer, boxes in (_prepare_layer(layer, self.pixel_m) for layer in layers):
            columns, rows = boxes[:2] // (SPOOL_CELL_PX * self.pixel_m)
            _, cells, counts = np.unique(
                columns + 1j * rows, return_inverse=True, return_counts=True
            )
            header = layer.replace_geometry(np.empty(0, object))
            for index in np.split(np.argsort(cells, kind="stable"), counts.cumsum())[:-1]:
                cell_boxes, offset = boxes[:, index], self._file.tell()
                box_size = self._file.write(cell_boxes.tobytes())
                size = self._file.write(encode_geometry(layer.geometry[index]))
                self._chunks.append((header, offset, box_size, size))
                extent = *cell_boxes[:2].min(1), *cell_boxes[2:].max(1)
                chunk_bounds.append(_expand_bounds(extent, layer.symbol, self.pixel_m))
        self._bounds = np.concatenate([self._bounds, np.reshape(chunk_bounds, (-1, 4))])

    def query_layers(self, bounds: Bounds) -> Iterator[StyledLayer]:
        indices = np.flatnonzero(_find_near(self._bounds.T, bounds))
        chunks = sorted((self._chunks[i] for i in indices), key=lambda chunk: chunk[0].z_index)
        for header, offset, box_size, size in chunks:
            with self._lock:
                self._file.seek(offset)
                box_data, data = self._file.read(box_size), self._file.read(size)
            boxes = np.frombuffer(box_data).reshape(4, -1)
            limits = _expand_bounds(bounds, header.symbol, self.pixel_m)
            if (is_near := _find_near(boxes, limits)).any():
                geometry = decode_geometry(data, is_near)
                if len(parts := _clip_geometry(geometry, boxes[:, is_near], limits, self.pixel_m)):
                    yield header.replace_geometry(parts)


def _expand_bounds(bounds: Bounds, symbol: Symbol, pixel_m: float) -> Bounds:
    """Add a margin that hides the strokes along a cut at the result."""
    margin_m = (symbol.total_width_px + 2) * pixel_m
    left, top, right, bottom = bounds
    return left - margin_m, top - margin_m, right + margin_m, bottom + margin_m


def _find_near(boxes: Float64Array, limits: Bounds) -> BoolArray:
    """A mask of the `boxes`, (4, n), that intersect `limits`."""
    left, top, right, bottom = limits
    is_near = (boxes[0] <= right) & (boxes[2] >= left) & (boxes[1] <= bottom) & (boxes[3] >= top)
    return np.asarray(is_near)


def _clip_geometry(
    geometry: GeometryArray, boxes: Float64Array, limits: Bounds, pixel_m: float
) -> GeometryArray:
    """Replace the `geometry` that extends far beyond `limits` by its parts inside them."""
    left, top, right, bottom = limits
    margin_m = MAX_OVERHANG_PX * pixel_m
    is_cut = (boxes[0] < left - margin_m) | (boxes[1] < top - margin_m)
    is_cut |= (boxes[2] > right + margin_m) | (boxes[3] > bottom + margin_m)
    if not is_cut.any():
        return geometry
    clipped, _ = get_parts(shapely.clip_by_rect(geometry[is_cut], *limits))
    return np.concatenate([geometry[~is_cut], clipped[~shapely.is_empty(clipped)]])


def _prepare_layer(layer: StyledLayer, pixel_m: float) -> tuple[StyledLayer, Float64Array]:
    """Return `layer` with single parts in a canonical order, and their bounds, (4, n)."""
    geometry = layer.geometry.copy()
    if layer.symbol.fill:
        # Clipping needs valid polygons, which simplification and editing do not guarantee.
        left, top, right, bottom = shapely.bounds(geometry).T
        is_large = np.maximum(right - left, bottom - top) > MAX_OVERHANG_PX * pixel_m
        geometry[is_large] = make_valid(geometry[is_large])
    parts, _ = get_parts(geometry)
    parts = parts[~shapely.is_empty(parts)]
    boxes = shapely.bounds(parts).T
    order = np.lexsort(boxes[::-1].round(2))
    return layer.replace_geometry(parts[order]), boxes.take(order, 1)
