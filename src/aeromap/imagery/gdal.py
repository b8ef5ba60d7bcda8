"""GDAL's settings and errors. No setting outlives the scenes that need it."""

import logging
import os
import re
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

import rasterio
import rasterio.cache
from rasterio.env import get_gdal_config, set_gdal_config
from rasterio.errors import CRSError, NotGeoreferencedWarning, RasterioError

from aeromap.errors import ImageryError
from aeromap.geo.warp import GdalError
from aeromap.imagery.sources import RasterSource, SourceKind, redact_credentials

# It holds the tiles that adjacent reads of a tiled RGBA raster share.
BLOCK_CACHE_BYTES = 48 * 2**20
# The side of one read of a remote source, each of which waits for a round trip.
REMOTE_READ_PX = 3072
HTTP_RETRY_COUNT = 3
# An environment variable of the same name takes precedence.
DEFAULT_OPTIONS = {
    # GDAL's one-pass PNG reader reports no error for a truncated file.
    "GDAL_PNG_WHOLE_IMAGE_OPTIM": "NO",
    # Without a low-speed timeout, a dead connection blocks a read indefinitely.
    "GDAL_HTTP_LOW_SPEED_TIME": "60",
    "GDAL_HTTP_LOW_SPEED_LIMIT": "1",
    "GDAL_HTTP_CONNECTTIMEOUT": "10",
    # The delay, in seconds, doubles with each retry.
    "GDAL_HTTP_MAX_RETRY": str(HTTP_RETRY_COUNT),
    "GDAL_HTTP_RETRY_DELAY": "0.3",
    # The blocks of a read from a remote TIFF are requested concurrently, up to this many bytes.
    "GDAL_MAX_RAW_BLOCK_CACHE_SIZE": str(64 * 2**20),
}
HTTP_STATUS_PATTERN = re.compile(
    r"(?:HTTP error code|response.code)(?:: |=)([45]\d\d)(?: - (\S+)\.)?"
)
# libjpeg only warns about missing data, and fills it in.
MISSING_DATA_PATTERN = re.compile(r"premature end|bad Huffman code|instead of RST", re.IGNORECASE)


class SharedContext:
    """A reference-counted context for process-wide state, which threads may exit in any order."""

    def __init__(self, create_context: Callable[[], AbstractContextManager[object]]) -> None:
        self._create_context = create_context
        self._lock, self._stack, self._entry_count = threading.Lock(), ExitStack(), 0

    def __enter__(self) -> None:
        with self._lock:
            if self._entry_count == 0:
                self._stack.enter_context(self._create_context())
            self._entry_count += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._entry_count -= 1
            if self._entry_count == 0:
                self._stack.close()


_cache_lock = threading.Lock()
# The size of the host program's block cache, followed by the active reservations.
_cache_sizes: list[int] = []


@contextmanager
def reserve_block_cache(size_bytes: int = BLOCK_CACHE_BYTES) -> Iterator[None]:
    """Limit GDAL's block cache to the largest reservation, unless GDAL_CACHEMAX is set.

    There is one cache for the process, so a `rasterio.Env` for each read cannot limit it.
    """
    if "GDAL_CACHEMAX" in os.environ:
        yield
        return
    with _cache_lock:
        _cache_sizes[:] = [*(_cache_sizes or [get_gdal_config("GDAL_CACHEMAX")]), size_bytes]
        set_gdal_config("GDAL_CACHEMAX", max(_cache_sizes[1:]))
    try:
        yield
    finally:
        with _cache_lock:
            del _cache_sizes[_cache_sizes.index(size_bytes, 1)]
            set_gdal_config("GDAL_CACHEMAX", max(_cache_sizes[1:] or [_cache_sizes.pop()]))


# Plain images are valid input.
GEOREFERENCING_WARNING_FILTER = SharedContext(
    lambda: warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning)
)


def open_with_gdal(location: Any, *arguments: Any, **options: Any) -> Any:
    """`rasterio.open`, without its warning for a plain image."""
    with GEOREFERENCING_WARNING_FILTER:
        return rasterio.open(location, *arguments, **options)


class GdalLog(logging.Handler):
    """The warnings of GDAL in the thread that creates it."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.messages: list[str] = []
        self._thread_id = threading.get_ident()

    def emit(self, record: logging.LogRecord) -> None:
        if threading.get_ident() == self._thread_id:
            self.messages.append(record.getMessage())

    def validate_sidecars(self) -> None:
        """Raise if the server failed on a sidecar, which GDAL then treats as absent."""
        failures = HTTP_STATUS_PATTERN.findall("\n".join(self.messages))
        for status, url in failures:
            is_sidecar = url and not url.endswith("/")  # GDAL also tries to list the directory.
            if is_sidecar and failures.count((status, url)) >= HTTP_RETRY_COUNT:
                raise RasterioError(f"the request for {url} failed")


@contextmanager
def use_gdal(source: RasterSource, failure: str, **options: str) -> Iterator[GdalLog]:
    """Apply the GDAL options in this thread, and convert GDAL's errors to `ImageryError`.

    The message has the name of `source`, `failure` and GDAL's own text. GDAL's warnings go to
    rasterio's logger, not to stderr.
    """
    defaults = {key: value for key, value in DEFAULT_OPTIONS.items() if key not in os.environ}
    log, logger = GdalLog(), logging.getLogger("rasterio")
    logger.addHandler(log)
    try:
        with rasterio.Env(**defaults, **options):
            yield log
        if message := next(filter(MISSING_DATA_PATTERN.search, log.messages), None):
            raise RasterioError(f"the file is incomplete: {message}")
    except (RasterioError, CRSError, GdalError) as error:
        if source.kind == SourceKind.URL:
            rasterio.cache.invalidate_all()  # GDAL would remember the failure.
        if failures := HTTP_STATUS_PATTERN.findall("\n".join([*log.messages, str(error)])):
            failure = f"the server responded with HTTP {failures[-1][0]}"
        raise ImageryError(f"{source.name}: {failure}: {_format_error(error, source)}") from error
    except UnicodeError as error:
        raise ImageryError(
            f"{source.name}: the file name or the metadata is not UTF-8, which GDAL requires"
        ) from error
    finally:
        logger.removeHandler(log)


def _format_error(error: BaseException, source: RasterSource) -> str:
    """The root cause of `error` on one line, with `source.name` in place of its location."""
    while error.__cause__:
        error = error.__cause__
    text = str(error)
    if isinstance(source.location, str | os.PathLike):
        location = os.fspath(source.location)
        text = text.removeprefix(f"{location}: ").replace(location, source.name)
    return redact_credentials(" ".join(text.split()))
