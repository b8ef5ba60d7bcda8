"""Render tiles from vector features: styled layers, then labels, then the nodata mask."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from affine import Affine

from aeromap.core.arrays import UInt8Array
from aeromap.core.tile import Tile
from aeromap.imagery.scene import Scene
from aeromap.labelling.named_features import NamedFeature, collect_named_features
from aeromap.rendering.canvas import paint_layers
from aeromap.rendering.map_layers import build_map_layers
from aeromap.rendering.styled_layers import LayerIndex, LayerSource
from aeromap.rendering.theme import Theme
from aeromap.rendering.view import View, ViewResolver
from aeromap.utils.cache import LruCache
from aeromap.vectorize.features import Features

if TYPE_CHECKING:
    from aeromap.rendering.labels import LabelFrame, Labeller

CACHED_VIEW_COUNT = 8


def create_labeller(
    features: Sequence[NamedFeature], theme: Theme, scene: Scene, frame: LabelFrame = None
) -> Labeller | None:
    """Return None without `features`, so that a map without names does not load HarfBuzz."""
    if not features:
        return None
    from aeromap.rendering.labels import Labeller

    return Labeller(features, theme, scene, frame)


class MapPainter:
    """Paints any `LayerSource` on the tiles of `scene`. It is thread-safe."""

    def __init__(self, theme: Theme, scene: Scene, labeller: Labeller | None) -> None:
        self._background, self._labeller = theme.land.fill, labeller
        self._to_metres = Affine.scale(*scene.pixel_size_m)

    def paint_tile(
        self, source: LayerSource, tile: Tile, view: View, mask: UInt8Array | None
    ) -> UInt8Array:
        """Return RGBA, (H, W, 4), which is transparent where `mask` is 0."""
        rgba = paint_layers(source, self._to_metres @ tile.to_scene, tile.size, self._background)
        if self._labeller:
            self._labeller.draw_labels(rgba, tile, view)
        if mask is not None:
            nodata_pixel = np.array([*self._background, 0], np.uint8).view(np.uint32)
            np.copyto(rgba.view(np.uint32)[..., 0], nodata_pixel, where=mask == 0)
        return rgba


class VectorRenderer:
    """Renders `features` at any scale. Their coordinates are ground metres in `scene`.

    If `features` are only part of the scene's, pass one `labeller` of all names to the renderer of
    each part, so that the parts agree on their labels.
    """

    def __init__(
        self, features: Features, theme: Theme, scene: Scene, labeller: Labeller | None = None
    ) -> None:
        self._features, self._theme, self._views = features, theme, ViewResolver(scene)
        labeller = labeller or create_labeller(collect_named_features([features]), theme, scene)
        self._painter = MapPainter(theme, scene, labeller)
        self._indexes = LruCache[LayerIndex](CACHED_VIEW_COUNT)

    def render_tile(self, tile: Tile, mask: UInt8Array | None) -> UInt8Array:
        """Return RGBA, (H, W, 4), which is transparent where `mask` is 0."""
        view = self._views.resolve_view(tile)
        index = self._indexes.get(view, lambda: self._build_index(view.pixel_m))
        return self._painter.paint_tile(index, tile, view, mask)

    def _build_index(self, pixel_m: float) -> LayerIndex:
        return LayerIndex(build_map_layers(self._features, self._theme, pixel_m), pixel_m)
