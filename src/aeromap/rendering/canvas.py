"""Paint styled layers on a raster tile."""

import itertools

import cv2
import numpy as np
import shapely
from affine import Affine
from numpy.typing import NDArray

from aeromap.core.arrays import UInt8Array
from aeromap.core.classes import Rgb
from aeromap.core.window import Size, Window
from aeromap.rendering.hatching import Hatching
from aeromap.rendering.raster import FRACTION_BITS
from aeromap.rendering.styled_layers import LayerSource, StyledLayer, Symbol
from aeromap.vectorize.features import GeometryArray

# OpenCV's anti-aliasing dilates shapes, so they are drawn supersampled and then averaged.
SUPERSAMPLING = 2
# In supersampled pixels. OpenCV fills the outermost column beside a polygon that only touches it.
PADDING_PX = 2

# Polylines in supersampled pixels, in fixed point with `FRACTION_BITS`.
Paths = list[NDArray[np.int32]]


def paint_layers(source: LayerSource, to_metres: Affine, size: Size, background: Rgb) -> UInt8Array:
    """Return opaque RGBA, (H, W, 4). `to_metres` maps its pixels to the layers' coordinates."""
    canvas = _Canvas(size, to_metres, background)
    hatchings = {}
    for layer in source.query_layers(Window(0, 0, *size).transform(to_metres)):
        canvas.paint_layer(layer, source.pixel_m)
        if layer.symbol.fill and layer.symbol.hatch:
            hatchings[layer.symbol.fill] = Hatching(layer.symbol.fill, layer.symbol.hatch)
    rgba = canvas.downsample()
    for hatching in hatchings.values():
        hatching.draw(rgba)
    return rgba


def _split_into_dashes(lines: GeometryArray, dash_m: float) -> GeometryArray:
    """The phase is the coordinate along which a segment runs, so cutting a line cannot shift it."""
    points, line_index = shapely.get_coordinates(lines, return_index=True)
    is_segment = line_index[1:] == line_index[:-1]
    starts, ends = points[:-1][is_segment], points[1:][is_segment]
    dashes = []
    for start, end in zip(starts, ends, strict=True):
        axis = int(np.abs(end - start).argmax())
        first, last = start[axis] / (2 * dash_m), end[axis] / (2 * dash_m)
        low, high = min(first, last), max(first, last)
        phases = (np.arange(np.floor(low), high)[:, None] + (0, 0.5)).clip(low, high)
        phases = phases[phases[:, 0] < phases[:, 1]]
        dashes.append(start + (phases[..., None] - first) / (last - first or 1) * (end - start))
    return np.asarray(shapely.linestrings(np.concatenate([np.empty((0, 2, 2)), *dashes])))


class _Canvas:
    """A supersampled RGBA image of one tile."""

    def __init__(self, size: Size, to_metres: Affine, background: Rgb) -> None:
        self._size = size
        offset = PADDING_PX - 0.5
        to_centres = Affine.translation(offset, offset) @ Affine.scale(SUPERSAMPLING) @ ~to_metres
        a, b, c, d, e, f = (Affine.scale(2**FRACTION_BITS) @ to_centres)[:6]
        self._matrix = np.array([[a, b, c], [d, e, f]])
        shape = *(side * SUPERSAMPLING + 2 * PADDING_PX for side in size[::-1]), 1
        packed_background = np.array([*background, 255], np.uint8).view(np.uint32)
        self._rgba = np.full(shape, packed_background).view(np.uint8)

    def paint_layer(self, layer: StyledLayer, pixel_m: float) -> None:
        symbol, geometry = layer.symbol, layer.geometry
        if symbol.fill:
            ring_counts = shapely.get_num_interior_rings(geometry) + 1
            rings = shapely.get_rings(geometry) if ring_counts.max() > 1 else geometry
            paths, colour = self._convert_to_paths(rings), (*symbol.fill, 255)
            # One call per polygon, because the even-odd rule would erase the overlap of two.
            for start, end in itertools.pairwise([0, *ring_counts.cumsum().tolist()]):
                cv2.fillPoly(self._rgba, paths[start:end], colour, cv2.LINE_8, FRACTION_BITS)
        elif symbol.dash_px:
            paths = self._convert_to_paths(_split_into_dashes(geometry, symbol.dash_px * pixel_m))
        else:
            paths = self._convert_to_paths(geometry)
        if symbol.stroke:
            self._stroke_paths(paths, symbol.stroke, symbol)

    def downsample(self) -> UInt8Array:
        rgba = self._rgba[PADDING_PX:-PADDING_PX, PADDING_PX:-PADDING_PX]
        return np.asarray(cv2.resize(rgba, self._size, interpolation=cv2.INTER_AREA))

    def _convert_to_paths(self, lines: GeometryArray) -> Paths:
        if len(lines) == 0:
            return []
        points = cv2.transform(shapely.get_coordinates(lines)[:, None], self._matrix)
        vertices = np.rint(points).astype(np.int32)
        ends = shapely.get_num_coordinates(lines).cumsum().tolist()
        return [vertices[start:end] for start, end in itertools.pairwise([0, *ends])]

    def _stroke_paths(self, paths: Paths, colour: Rgb, symbol: Symbol) -> None:
        width = max(1, round(symbol.width_px * SUPERSAMPLING))
        width += 2 * round(symbol.casing_px * SUPERSAMPLING)
        # OpenCV covers `thickness` + 1 pixels, and is exact only for even values.
        thickness = 1 if width <= 2 else width - width % 2
        line_type = cv2.LINE_AA if thickness == 1 else cv2.LINE_8
        cv2.polylines(self._rgba, paths, False, (*colour, 255), thickness, line_type, FRACTION_BITS)
