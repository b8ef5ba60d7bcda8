"""Cut geometries into the tiles of one zoom level."""

import itertools
from collections.abc import Iterator

import numpy as np
import shapely

from aeromap.core.arrays import Float64Array, IndexArray
from aeromap.formats.mvt import EXTENT
from aeromap.vectorize.features import GeometryArray
from aeromap.writers.geometry import repair_geometries, split_parts


def cut_into_tiles(
    geometry: GeometryArray, zoom: int, buffer: int
) -> tuple[GeometryArray, IndexArray, IndexArray]:
    """Clip world `geometry`, all of one dimension, to each tile plus `buffer` tile units.

    Returns:
        Valid single parts in integer tile coordinates, sorted by tile; the (n, 2) columns and rows
        of their tiles, which are not wrapped at 180°; and their indices in `geometry`.
    """
    scale = EXTENT * 2.0**zoom
    sources = np.flatnonzero(~shapely.is_empty(geometry))
    if len(sources) == 0:
        return geometry[:0], np.empty((0, 2), np.intp), sources
    bounds = shapely.bounds(geometry[sources]) * scale
    pairs, tiles = _list_covering_tiles(bounds + np.array([-1, -1, 1, 1]) * buffer)
    sources, bounds = sources[pairs], bounds[pairs]
    boxes = np.hstack([tiles * EXTENT - buffer, (tiles + 1) * EXTENT + buffer])
    is_crossing = ((bounds[:, :2] < boxes[:, :2]) | (bounds[:, 2:] > boxes[:, 2:])).any(1)
    pieces, crossing = geometry[sources], np.flatnonzero(is_crossing)
    dimension = shapely.get_dimensions(pieces[0])
    for group in iterate_tile_groups(tiles[crossing]):
        indices = crossing[group]
        box = boxes[indices[0]] / scale
        pieces[indices] = shapely.clip_by_rect(pieces[indices], *box.tolist())

    offsets = np.repeat(tiles * EXTENT, shapely.get_num_coordinates(pieces), 0)
    pieces = _snap_to_integers(pieces, shapely.get_coordinates(pieces) * scale - offsets)
    parts, indices = split_parts(pieces)
    is_kept = shapely.get_dimensions(parts) == dimension
    indices = indices[is_kept]
    return parts[is_kept], tiles[indices], sources[indices]


def iterate_tile_groups(tiles: IndexArray) -> Iterator[slice]:
    """Yield the range of each tile in the sorted (n, 2) `tiles`."""
    if len(tiles):
        starts = np.flatnonzero(np.diff(tiles, axis=0).any(1)) + 1
        yield from itertools.starmap(slice, itertools.pairwise([0, *starts.tolist(), len(tiles)]))


def _list_covering_tiles(bounds: Float64Array) -> tuple[IndexArray, IndexArray]:
    """Return a row of `bounds` and a tile for each pair that intersects, sorted by tile."""
    ranges = np.floor(bounds / EXTENT).astype(np.intp)
    widths, heights = (ranges[:, 2:] - ranges[:, :2] + 1).T
    counts = widths * heights
    rows = np.repeat(np.arange(len(bounds)), counts)
    ranks = np.arange(len(rows)) - np.repeat(np.cumsum(counts) - counts, counts)
    tiles = ranges[rows, :2] + np.column_stack(np.divmod(ranks, heights[rows]))
    order = np.lexsort(tiles.T)
    return rows[order], tiles[order]


def _snap_to_integers(geometry: GeometryArray, coordinates: Float64Array) -> GeometryArray:
    """Give `geometry` the rounded `coordinates`. Rounding can collapse or twist a ring."""
    rounded = shapely.set_coordinates(geometry.copy(), coordinates.round())
    is_invalid = ~shapely.is_valid(rounded)
    rounded[is_invalid] = shapely.set_precision(repair_geometries(rounded[is_invalid]), 1)
    # GEOS takes long for each geometry, although few have a repeated point.
    points, indices = shapely.get_coordinates(rounded, return_index=True)
    is_repeated = (np.diff(points.view(complex)[:, 0]) == 0) & (np.diff(indices) == 0)
    indices = np.unique(indices[1:][is_repeated])
    rounded[indices] = shapely.remove_repeated_points(rounded[indices])
    return np.asarray(rounded)
