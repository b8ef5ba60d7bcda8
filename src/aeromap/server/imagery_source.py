"""The tile source of imagery, from which any of the server's models renders a map."""

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import shapely
from PIL import Image

from aeromap.core.arrays import UInt8Array
from aeromap.core.tile import Tile
from aeromap.core.tile_matrix import WEB_TILE_PX, LonLatBounds, TileIndex
from aeromap.core.window import Window
from aeromap.errors import ImageryError
from aeromap.formats.png import encode_png
from aeromap.imagery.scene import Scene
from aeromap.inference.base import Model
from aeromap.inference.capabilities import Capability
from aeromap.pipeline.inputs import load_optional_reference
from aeromap.pipeline.options import RenderOptions
from aeromap.pipeline.plan import select_draw_mode
from aeromap.rendering.layers import LayerName
from aeromap.server.caches import SharedCaches
from aeromap.server.features import FeatureSelection, IndexedLayer, select_features
from aeromap.server.live import SMALL_SCENE_KM2, LiveMap
from aeromap.server.low_zoom import get_ancestor
from aeromap.server.naming import convert_reference
from aeromap.server.overview import BATCH_LEVEL_COUNT, CellImages, Overview, OverviewProgress
from aeromap.server.scene_tiler import SceneTiler
from aeromap.server.search import NameIndex
from aeromap.server.sources import IMAGERY_LAYER, TileFunction, TileSource
from aeromap.utils.cache import LruCache
from aeromap.vectorize.features import Features
from aeromap.writers.base import RENDERED_TILE_PX
from aeromap.writers.geojson import to_rfc7946
from aeromap.writers.vector_layers import get_vector_layers
from aeromap.writers.web_tiles import MAX_RENDERED_PIXEL_SIZE_M

# A wider tile would occupy the model for seconds, so it is composed from the overview's cells.
MAX_LIVE_TILE_WIDTH_M = 1_300.0
MAX_FEATURE_QUERY_KM2 = 16.0
# A cell is drawn from its features at each size, so that roads remain lines at low zoom levels.
CELL_SIZES_PX = 128, 64, 32
CACHED_OVERVIEW_COUNT = 4


class ImagerySource:
    """Below `min_live_zoom`, the tiles of the map and of its confidence come from an `Overview`."""

    def __init__(
        self, scene: Scene, attribution: str, reference_path: Path | None, caches: SharedCaches
    ) -> None:
        self.scene, self.attribution, self.reference_path = scene, attribution, reference_path
        self._tiler = tiler = SceneTiler(scene)
        self.reference = reference = load_optional_reference(reference_path, scene)
        self._metatiles, self._cache_key = caches.metatiles, object()
        self._overviews = LruCache[Overview](CACHED_OVERVIEW_COUNT)
        self._get_live_map: Callable[[Model], LiveMap] = functools.cache(
            lambda model: LiveMap(tiler.scene, model, reference, caches)
        )
        world_width_m = tiler.projection.get_pixel_size_m(0) * WEB_TILE_PX
        self.min_live_zoom = math.ceil(math.log2(world_width_m / MAX_LIVE_TILE_WIDTH_M))

    def create_tile_source(self, name: str) -> TileSource:
        tile_layers: dict[str, TileFunction] = {
            LayerName.MAP: functools.partial(self._render_png, LayerName.MAP),
            IMAGERY_LAYER: self._tiler.create_tile_function(),
            LayerName.CONFIDENCE: functools.partial(self._render_png, LayerName.CONFIDENCE),
        }
        tilejson, outline = self._tiler.create_tilejson(name), self._tiler.get_outline()
        features = convert_reference(self.reference) if self.reference else Features()
        names = NameIndex(self._index_features(features).values())
        return TileSource(tilejson, outline, tile_layers, self._query_features, self, names or None)

    def warm_up(self, options: RenderOptions) -> None:
        """Render the centre of the overview, which the viewer shows first."""
        position = self._tiler.projection.longitude, self._tiler.projection.latitude
        self.advance_overview(LonLatBounds(*position, *position), options)

    def advance_overview(self, view: LonLatBounds, options: RenderOptions) -> OverviewProgress:
        return self._get_overview(options).advance(view)

    def read_overview_png(self, layer: str, index: TileIndex, options: RenderOptions) -> bytes:
        """Return the cells that exist now, without running the model."""
        return encode_png(self._get_overview(options).compose_tile(index, layer))

    def clip_bounds(self, bounds: LonLatBounds) -> LonLatBounds:
        """Return the part of `bounds` that is in the scene's extent, or raise `ImageryError`."""
        extent = shapely.linestrings(self._tiler.get_outline()).envelope
        west, south, east, north = bounds
        shift = 360 * round((self._tiler.projection.longitude - (west + east) / 2) / 360)
        overlap = extent & shapely.box(west + shift, south, east + shift, north)
        if overlap.area == 0:
            raise ImageryError(f"the box does not overlap {Path(self.scene.name).name}")
        return LonLatBounds(*overlap.bounds)

    def is_cacheable(self, layer: str, index: TileIndex) -> bool:
        """Whether a tile is final. One that is composed from the overview may still change."""
        return layer == IMAGERY_LAYER or index.zoom >= self.min_live_zoom

    def _render_png(self, layer: str, index: TileIndex, options: RenderOptions) -> bytes | None:
        if layer == LayerName.CONFIDENCE and not has_classes(options.model):
            return None
        if index.zoom < self.min_live_zoom:
            return encode_png(self._compose_overview_tile(layer, index, options))
        if not (tile := self._tiler.find_tile(index)):
            return None
        pixels: UInt8Array | None
        if layer == LayerName.CONFIDENCE:
            pixels = self._get_live_map(options.model).render_confidence_overlay(tile)
        elif self._tiler.projection.get_pixel_size_m(index.zoom) > MAX_RENDERED_PIXEL_SIZE_M:
            pixels = self._render_tile(tile, index.zoom, options)
        else:
            pixels = self._crop_metatile(tile, index.zoom, options)
        return None if pixels is None else encode_png(pixels)

    def _compose_overview_tile(
        self, layer: str, index: TileIndex, options: RenderOptions
    ) -> UInt8Array:
        overview, placeholder = self._get_overview(options), None
        if self.scene.area_km2 <= SMALL_SCENE_KM2:
            overview.complete_tile(index)
        elif layer == LayerName.MAP and index.zoom >= self._tiler.min_zoom:
            tile = self._tiler.find_tile(index)
            placeholder = self._tiler.render_placeholder(tile) if tile else None
        return overview.compose_tile(index, layer, placeholder)

    def _get_overview(self, options: RenderOptions) -> Overview:
        render_cells = functools.partial(self._render_cells, options)
        return self._overviews.get(
            options, lambda: Overview(self._tiler, self.min_live_zoom, render_cells)
        )

    def _render_cells(
        self, options: RenderOptions, cells: list[TileIndex]
    ) -> dict[TileIndex, CellImages]:
        sizes_px = CELL_SIZES_PX if _uses_features(options) else CELL_SIZES_PX[:1]
        tiles = [
            (cell, tile)
            for cell, size_px in itertools.product(cells, sizes_px)
            if (tile := self._tiler.find_tile(cell, size_px))
        ]
        live_map, theme = self._get_live_map(options.model), options.effective_theme
        if tiles and _uses_features(options):
            maps = live_map.render_overview_tiles([tile for _, tile in tiles], theme)
        else:
            maps = [live_map.render_from_prediction(tile, theme) for _, tile in tiles]
        images = {cell: defaultdict[str, list[Image.Image]](list) for cell in cells}
        for (cell, tile), pixels in zip(tiles, maps, strict=True):
            if pixels is not None:
                images[cell][LayerName.MAP].append(Image.fromarray(pixels))
            if has_classes(options.model) and tile.width == sizes_px[0]:
                overlay = live_map.render_confidence_overlay(tile)
                images[cell][LayerName.CONFIDENCE].append(Image.fromarray(overlay))
        return dict(images)

    def _crop_metatile(self, tile: Tile, zoom: int, options: RenderOptions) -> UInt8Array | None:
        """Render 2 x 2 tiles at once, as the web tile writer does, so that the pixels are equal."""
        (column, x), (row, y) = divmod(tile.column, 2), divmod(tile.row, 2)
        index = TileIndex(zoom - 1, column, row)
        pixels = self._metatiles.get(
            (self._cache_key, index, options),
            lambda: self._render_tile(
                self._tiler.create_tile(index, RENDERED_TILE_PX), index.zoom, options
            ),
        )
        quadrant = Window(x, y, x + 1, y + 1).scale(WEB_TILE_PX, WEB_TILE_PX)
        extent = Window(0, 0, RENDERED_TILE_PX, RENDERED_TILE_PX)
        return None if pixels is None else pixels[quadrant.to_slices(extent)]

    def _render_tile(self, tile: Tile, zoom: int, options: RenderOptions) -> UInt8Array | None:
        live_map, theme = self._get_live_map(options.model), options.effective_theme
        if not _uses_features(options):
            return live_map.render_from_prediction(tile, theme)
        # The tiles of one cell share their features. A view of whole cells needs its neighbours.
        shared_zoom = self.min_live_zoom - (zoom <= self.min_live_zoom) * BATCH_LEVEL_COUNT
        ancestor = get_ancestor(TileIndex(zoom, tile.column, tile.row), min(zoom, shared_zoom))
        shared_window = self._tiler.create_tile(ancestor, WEB_TILE_PX).scene_window
        return live_map.render_from_features(tile, theme, shared_window)

    def _query_features(self, bounds: LonLatBounds, model: Model) -> FeatureSelection:
        scene = self._tiler.scene
        window = self._tiler.projection.get_scene_window(bounds).intersect(scene.grid.window)
        area_km2 = window.width * window.height * scene.mean_pixel_size_m**2 / 1e6
        if window.is_empty or not has_classes(model):
            return FeatureSelection([])
        if area_km2 > MAX_FEATURE_QUERY_KM2:
            limit = f"the limit is {MAX_FEATURE_QUERY_KM2:g} km²"
            return FeatureSelection([], f"the box has {area_km2:,.1f} km² of imagery, and {limit}")
        features, rectangle = self._get_live_map(model).get_features(window)
        layers = self._index_features(features)
        for name, layer in layers.items():
            layer.mark_clipped(~shapely.contains(rectangle, getattr(features, name).geometry))
        return select_features(layers.values(), bounds)

    def _index_features(self, features: Features) -> dict[str, IndexedLayer]:
        scene = self._tiler.scene
        return {
            name: IndexedLayer(to_rfc7946(geometry, scene.grid.crs, scene.name), columns)
            for name, _, geometry, columns in get_vector_layers(features, scene)
            if len(geometry)
        }


def has_classes(model: Model) -> bool:
    return Capability.CLASSES in model.capabilities


def _uses_features(options: RenderOptions) -> bool:
    return has_classes(options.model) and select_draw_mode(options)[0] == "vectors"
