"""`serve`: show a map in the browser."""

import ipaddress
import os
import socket
from collections.abc import Sequence
from pathlib import Path

import uvicorn

from aeromap.errors import ServerError
from aeromap.imagery.options import ReadOptions
from aeromap.imagery.sources import Source
from aeromap.inference.base import Model
from aeromap.inference.capabilities import Capability, get_capabilities
from aeromap.inference.detail import Detail
from aeromap.inference.loader import ModelOptions, load_model
from aeromap.model_file.registry import DEFAULT_MODEL, list_bundled_models, open_model_file
from aeromap.observer import Observer
from aeromap.rendering.theme import DEFAULT_THEME, list_theme_names, load_theme
from aeromap.server.app import create_app
from aeromap.server.dependencies import SelectionQuery, select_source
from aeromap.server.security import AccessControlMiddleware, normalise_origin
from aeromap.server.state import ServerState
from aeromap.utils.concurrency import create_thread_pool
from aeromap.utils.filesystem import PathLike
from aeromap.utils.sequences import deduplicate_names


def serve(
    source: Source | Sequence[Source],
    *,
    model: PathLike | Sequence[PathLike] = (),
    theme: PathLike = DEFAULT_THEME,
    detail: Detail | None = None,
    resolution: float | None = None,
    bands: Sequence[int] | None = None,
    stretch: Sequence[float] | None = None,
    nodata: float | None = None,
    nodata_tolerance: float = 0.0,
    bbox: Sequence[float] | None = None,
    aoi: PathLike | None = None,
    reference: PathLike | None = None,
    before: Source | None = None,
    after: Source | None = None,
    attribution: str = "",
    host: str = "127.0.0.1",
    port: int = 8000,
    allow_host: Sequence[str] = (),
    allow_origin: Sequence[str] = (),
    device: str = "cpu",
    threads: int | None = None,
    observer: Observer | None = None,
) -> None:
    """Serve the viewer and the tiles of `source` until the process is interrupted.

    Args:
        source: Imagery, as for `translate`, or a map that aeromap wrote.
        model: The models that the viewer offers, before the bundled ones.
        theme: The initial theme: the name of a bundled one, or the path of a theme file.
        detail: The resolution at which the models run: "low", "medium" or "high".
        resolution: The ground size of an input pixel, in metres.
        bands: The numbers, from 1, of the red, green and blue bands, or of one grey band.
        stretch: The input values that map to black and to white.
        nodata: The input value that marks missing pixels.
        nodata_tolerance: The largest difference from `nodata` that counts as missing.
        bbox: The area to show: west, south, east and north, in degrees.
        aoi: The area to show, as a vector file of polygons.
        reference: An OpenStreetMap extract or another vector file, which gives the features of
            `source` their names.
        before: If `source` is a vector file from `diff`, the imagery left of the divider.
        after: The imagery right of it.
        attribution: A credit for the imagery.
        host: The address to listen on. Unless it is loopback, every URL needs a random token.
        port: The TCP port. 0 selects a free one.
        allow_host: Further host names that requests may use.
        allow_origin: Origins, such as "http://localhost:5173", whose pages may load tiles.
        device: "cpu" or "cuda".
        threads: The number of threads. The default is the number of usable CPUs.
        observer: Receives the notes on `source`, and the server's URL.

    Raises:
        SettingsError: An option is invalid, or a requested model does not support it.
        ImageryError: `source` is missing, corrupt or too coarse.
        ModelError: A model is unknown or corrupt.
        ServerError: The server cannot listen on `host` and `port`.
    """
    observer = observer or Observer()
    read_options = ReadOptions.from_arguments(locals())
    reference_path = None if reference is None else Path(reference)
    origins = [allow_origin] if isinstance(allow_origin, str) else allow_origin
    allowed_origins = set(map(normalise_origin, origins))
    requested_models = [model] if isinstance(model, str | os.PathLike) else model or [DEFAULT_MODEL]
    models = _load_models(requested_models, detail, device, threads)
    themes = {Path(name).name: load_theme(name) for name in (theme, *list_theme_names())}

    with ServerState(models, themes) as state, _create_listener(host, port) as listener:
        main_source = state.open_main_source(source, read_options, attribution, reference_path)
        if before is not None or after is not None:
            state.open_dates(before, after, read_options)
        imagery = main_source.imagery
        observer.assumed(main_source.tilejson.name, imagery.scene.notes if imagery else [])
        address, port = listener.getsockname()[:2]
        ip = ipaddress.ip_address(address)
        app = AccessControlMiddleware(
            create_app(state), [host, *allow_host], allowed_origins, not ip.is_loopback
        )
        url_host = "localhost" if ip.is_unspecified else f"[{ip}]" if ip.version == 6 else ip
        observer.listening(f"http://{url_host}:{port}{app.root_path}/")
        if imagery:  # The viewer's first request repeats a failed warm-up, and shows its error.
            options = select_source(state, SelectionQuery()).options
            state.enter_context(create_thread_pool(1)).submit(imagery.warm_up, options)
        config = uvicorn.Config(app, log_level="warning", ws="none", timeout_graceful_shutdown=2)
        uvicorn.Server(config).run([listener])


def _load_models(
    requested: Sequence[PathLike], detail: Detail | None, device: str, threads: int | None
) -> dict[str, Model]:
    """Load the `requested` models and then the bundled ones, once per style, by display name."""
    requested_files = [open_model_file(name) for name in requested]
    all_files = [*requested_files, *map(open_model_file, list_bundled_models())]
    files = {file.path.resolve(): file for file in all_files}.values()
    # The files of different training runs are all called model.aeromap.
    names = deduplicate_names([file.name for file in files])
    models = {}
    for name, file in zip(names, files, strict=True):
        capabilities = get_capabilities(file.metadata)
        # A model that was not requested ignores a detail level that it does not support.
        uses_detail = file in requested_files or Capability.RESOLUTION_RANGE in capabilities
        other_styles = list(file.metadata.styles)[1:] if Capability.STYLES in capabilities else []
        for style in (None, *other_styles):
            options = ModelOptions(style=style, detail=detail if uses_detail else None)
            label = f"{name}, {style}" if style else name
            models[label] = load_model(file, device, threads, options)
    return models


def _create_listener(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host or "127.0.0.1", port), family=family, backlog=512)
    except OSError as error:
        raise ServerError(
            f"cannot listen on {host}:{port}: {error.strerror}; try another `port`"
        ) from error
    # Otherwise each response on a keep-alive connection waits 40 ms for a delayed ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
