"""Draw labels on raster tiles.

Labels are positioned once per scene and view, and each is rasterised independently of any tile.
Its pixels are therefore the same wherever tiles are cut.
"""

import functools
import math
from collections.abc import Sequence

import cv2
import numpy as np
import shapely
import uharfbuzz as hb

from aeromap.core.arrays import Float32Array, UInt8Array
from aeromap.core.classes import Rgb
from aeromap.core.tile import Tile
from aeromap.core.window import Window
from aeromap.imagery.scene import Scene
from aeromap.labelling.candidates import Placement
from aeromap.labelling.label import Label
from aeromap.labelling.named_features import NamedFeature
from aeromap.labelling.placement import place_labels
from aeromap.rendering.label_styles import create_label_requests, select_drawable_features
from aeromap.rendering.theme import Theme
from aeromap.rendering.view import View, ViewResolver
from aeromap.utils.cache import LruCache

type LabelFrame = Window | shapely.Geometry | None

CACHED_VIEW_COUNT = 24
# Ink of italics and stacked marks may extend this far beyond a footprint.
QUERY_MARGIN_PX = 8
FRAME_SEGMENT_M = 1000
# Thin strokes cover only part of a pixel. The gain makes their halo opaque.
HALO_GAIN, HALO_OPACITY = 2.2, 0.9
# Compensates for blending in sRGB, which makes small text look too light.
COVERAGE_GAMMA = 0.8
ALPHA_BY_COVERAGE: Float32Array = np.linspace(0, 1, 256, dtype=np.float32) ** COVERAGE_GAMMA


class Labeller:
    """Draws the names of all `features` of `scene`. It is thread-safe.

    Labels lie wholly inside `frame`, which is in scene pixels and by default the whole grid.
    The constructor emits `MissingGlyphWarning` if a name has a character that no font has.
    """

    def __init__(
        self, features: Sequence[NamedFeature], theme: Theme, scene: Scene, frame: LabelFrame = None
    ) -> None:
        self._features, self._theme = select_drawable_features(features, theme), theme
        self._views = ViewResolver(scene)
        frame = scene.grid.window if frame is None else frame
        polygon = shapely.box(*frame) if isinstance(frame, Window) else frame
        polygon_m = shapely.transform(polygon, lambda pixels: pixels * scene.pixel_size_m)
        self._frame_m = shapely.segmentize(polygon_m, FRAME_SEGMENT_M)
        self._layouts = LruCache[tuple[list[Placement], shapely.STRtree]](CACHED_VIEW_COUNT)

    def draw_labels(self, rgba: UInt8Array, tile: Tile, view: View) -> None:
        """Blend the labels that intersect `tile` into its pixels `rgba`, in place."""
        if not self._features:
            return
        placements, tree = self._layouts.get(view, lambda: self._compute_layout(view))
        left, top = self._views.get_tile_origin(view, tile)
        window = Window(left, top, left + tile.width, top + tile.height)
        for index in sorted(tree.query(shapely.box(*window.expand(QUERY_MARGIN_PX)))):
            for label in placements[index].labels:
                _draw_label(rgba, window, label)

    def _compute_layout(self, view: View) -> tuple[list[Placement], shapely.STRtree]:
        project_points = functools.partial(self._views.project_points, view)
        requests = create_label_requests(self._features, self._theme, view.pixel_m, project_points)
        frame = shapely.transform(self._frame_m, project_points)
        placements = place_labels(requests, shapely.make_valid(frame, method="structure"))
        return placements, shapely.STRtree([placement.footprint for placement in placements])


def _draw_label(rgba: UInt8Array, tile_window: Window, label: Label) -> None:
    typeface = label.typeface
    coverage, window = _rasterise_label(label, math.ceil(typeface.halo_width_px))
    if (overlap := window.intersect(tile_window)).is_empty:
        return
    region, source = overlap.to_slices(tile_window), overlap.to_slices(window)
    colours = rgba[region][..., :3].astype(np.float32)
    if typeface.halo:
        dilated = cv2.dilate(coverage, _create_disc(typeface.halo_width_px))
        alpha = np.minimum(dilated[source] * np.float32(HALO_GAIN / 255), HALO_OPACITY)
        _blend_colour(colours, typeface.halo, alpha)
    _blend_colour(colours, typeface.fill, ALPHA_BY_COVERAGE.take(coverage[source]))
    rgba[region][..., :3] = colours + 0.5


def _blend_colour(colours: Float32Array, colour: Rgb, alpha: Float32Array) -> None:
    difference = np.array(colour, np.float32) - colours
    difference *= alpha[..., None]
    colours += difference


def _rasterise_label(label: Label, padding_px: int) -> tuple[UInt8Array, Window]:
    """Return the coverage of the glyphs, and its window in the view."""
    # HarfBuzz computes in float32, which cannot hold the pixel coordinates of a high zoom level.
    x, y = map(math.floor, label.baseline[0])
    rasteriser = hb.RasterDraw()
    for glyph, transform in label.iterate_glyphs():
        origin = transform.c - x, transform.f - y
        rasteriser.transform = transform.a, transform.d, transform.b, transform.e, *origin
        rasteriser.draw_glyph(glyph.font.handle, glyph.glyph_id)
    image = rasteriser.render()
    left, top, width, height, stride = image.extents
    coverage = np.frombuffer(image.buffer or b"", np.uint8).reshape(height, stride)[:, :width]
    window = Window(x + left, y + top, x + left + width, y + top + height)
    return np.pad(coverage, padding_px), window.expand(padding_px)


@functools.cache
def _create_disc(radius_px: float) -> UInt8Array:
    offsets = np.arange(-int(radius_px), int(radius_px) + 1)
    return np.asarray(np.hypot(offsets[:, None], offsets) <= radius_px, np.uint8)
