"""The routes, and the HTTP endpoints that show a map."""

from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlencode

import numpy as np
from fastapi import FastAPI, HTTPException, Query, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, Response
from starlette.requests import ClientDisconnect

from aeromap.core.tile_matrix import MAX_ZOOM, WEB_TILE_PX, TileIndex
from aeromap.errors import AeromapError
from aeromap.formats.png import encode_png
from aeromap.server.dependencies import Bounds, SelectionDependency, get_or_404
from aeromap.server.limiter import HTTP_CLIENT_CLOSED_REQUEST, ConcurrencyLimiter
from aeromap.server.metadata import describe_selection, get_tilejson
from aeromap.server.responses import create_conditional_response
from aeromap.server.security import NO_TELEMETRY
from aeromap.server.sources import IMAGERY_LAYER
from aeromap.server.state import ServerState
from aeromap.server.transfers import TransferEndpoints
from aeromap.server.uploads import HTTP_INSUFFICIENT_STORAGE
from aeromap.utils.cache import LruCache
from aeromap.viewer.assets import get_asset_paths
from aeromap.writers.maplibre_style import create_style

TILE_CACHE_BYTES, CACHE_ENTRY_OVERHEAD_BYTES = 128 * 2**20, 512
MAX_QUEUED_REQUESTS = 256
EMPTY_TILES = {"png": encode_png(np.zeros((WEB_TILE_PX, WEB_TILE_PX, 4), np.uint8)), "pbf": b""}


def create_app(state: ServerState) -> FastAPI:
    endpoints, transfers = MapEndpoints(state), TransferEndpoints(state)
    app = FastAPI(openapi_url=None, telemetry=NO_TELEMETRY)
    app.state.server = state
    app.get("/tiles/{layer}/{zoom}/{column}/{row}.{suffix}")(endpoints.get_tile)
    app.get("/tiles/{layer}.json")(endpoints.get_tilejson)
    app.get("/style.json")(endpoints.get_style)
    app.get("/features.geojson")(endpoints.get_features)
    app.get("/search.geojson")(endpoints.search_names)
    app.post("/overview")(endpoints.advance_overview)
    app.get("/formats.json")(transfers.list_formats)
    app.get("/download.{suffix}")(transfers.download_map)
    app.get("/jobs/{job}")(transfers.get_job_progress)
    app.post("/uploads")(transfers.upload_image)
    app.delete("/uploads/{source_id}")(transfers.close_upload)
    app.get("/about.json")(endpoints.get_metadata)
    app.get("/viewer/{name}")(endpoints.get_asset)
    app.get("/")(endpoints.get_page)
    for error_type in (AeromapError, RequestValidationError, OSError, ClientDisconnect):
        app.add_exception_handler(error_type, _create_error_response)
    return app


def _create_error_response(_: Request, error: Exception) -> Response:
    """Every error has a `detail` of one line."""
    match error:
        case ClientDisconnect():
            return Response(None, HTTP_CLIENT_CLOSED_REQUEST)
        case RequestValidationError():
            detail = "; ".join(f"{item['loc'][-1]}: {item['msg']}" for item in error.errors())
            return JSONResponse({"detail": detail}, 422)
        case OSError():
            detail = f"the server cannot use its disk: {error.strerror or error}"
            return JSONResponse({"detail": detail}, HTTP_INSUFFICIENT_STORAGE)
    return JSONResponse({"detail": str(error)}, 422)


class MapEndpoints:
    def __init__(self, state: ServerState) -> None:
        self._state, self._assets = state, get_asset_paths()
        self._tile_cache = LruCache[bytes](
            TILE_CACHE_BYTES, lambda data: len(data) + CACHE_ENTRY_OVERHEAD_BYTES
        )
        # Imagery and partial tiles have their own limiter, so they never wait for the model.
        self._imagery_limiter = ConcurrencyLimiter(2, MAX_QUEUED_REQUESTS)
        self._model_limiter = ConcurrencyLimiter(3, MAX_QUEUED_REQUESTS)

    def get_page(self, request: Request) -> Response:
        return self.get_asset(request, "index.html")

    def get_asset(self, request: Request, name: str) -> Response:
        content = get_or_404(self._assets, name, "file").read_bytes()
        return create_conditional_response(request, content, Path(name).suffix)

    async def get_metadata(self, selection: SelectionDependency) -> dict[str, Any]:
        return describe_selection(self._state, selection)

    async def get_tile(
        self,
        request: Request,
        selection: SelectionDependency,
        layer: str,
        zoom: int,
        column: int,
        row: int,
        suffix: str,
        partial: bool = False,
    ) -> Response:
        source, options, imagery = selection.source, selection.options, selection.source.imagery
        render_tile = get_or_404(source.tile_layers, layer, "layer")
        is_in_matrix = 0 <= zoom <= MAX_ZOOM and 0 <= column < 2**zoom and 0 <= row < 2**zoom
        if not is_in_matrix or suffix != source.tilejson.tile_format:
            raise HTTPException(404, "no such tile")
        index, uses_model = TileIndex(zoom, column, row), imagery and layer != IMAGERY_LAYER
        key = selection.source_id, layer, index, options if uses_model else None

        def render() -> bytes:
            return render_tile(index, options) or EMPTY_TILES[suffix]

        limiter = self._model_limiter if uses_model else self._imagery_limiter
        if not imagery or imagery.is_cacheable(layer, index):
            data = self._tile_cache.peek(key) or await limiter.run_in_thread(
                request, lambda: self._tile_cache.get(key, render)
            )
        elif partial:
            data = await self._imagery_limiter.run_in_thread(
                request, lambda: imagery.read_overview_png(layer, index, options)
            )
        else:
            data = await limiter.run_in_thread(request, render)
        return create_conditional_response(request, data, f".{suffix}")

    async def advance_overview(
        self, request: Request, selection: SelectionDependency, bounds: Bounds
    ) -> dict[str, Any]:
        if not (imagery := selection.source.imagery):
            raise HTTPException(404, "this source has no imagery to translate")
        progress = await self._model_limiter.run_in_thread(
            request, lambda: imagery.advance_overview(bounds, selection.options)
        )
        return progress._asdict()

    async def get_tilejson(
        self, request: Request, selection: SelectionDependency, layer: str
    ) -> dict[str, Any]:
        get_or_404(selection.source.tile_layers, layer, "layer")
        query = urlencode(selection.query.model_dump(exclude_none=True))
        suffix = selection.source.tilejson.tile_format
        url_template = f"{request.base_url}tiles/{layer}/{{z}}/{{x}}/{{y}}.{suffix}?{query}"
        return get_tilejson(selection).to_document(url_template.rstrip("?"))

    async def get_style(self, request: Request, selection: SelectionDependency) -> dict[str, Any]:
        if not selection.source.has_vector_tiles:
            raise HTTPException(404, "only vector tiles have a style")
        return create_style(selection.theme, await self.get_tilejson(request, selection, "map"))

    async def get_features(
        self,
        request: Request,
        selection: SelectionDependency,
        bounds: Bounds,
        partial: bool = False,
    ) -> Response:
        if not (query_features := selection.source.query_features):
            raise HTTPException(404, "no such layer: features")

        def create_response() -> Response:
            features = query_features(bounds, selection.options.model)
            if features.omission and not partial:
                raise HTTPException(422, f"{features.omission}; request a smaller box")
            return Response(features.to_geojson(), media_type="application/geo+json")

        return await self._model_limiter.run_in_thread(request, create_response)

    def search_names(
        self, selection: SelectionDependency, query: Annotated[str, Query(max_length=255)]
    ) -> Response:
        name_index = selection.source.name_index
        features = name_index.search(query) if name_index else []
        collection = {"type": "FeatureCollection", "features": features}
        return JSONResponse(collection, media_type="application/geo+json")
