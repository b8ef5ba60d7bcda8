"""Recognise the outputs that an earlier run on the same directory has completed."""

import os
from collections.abc import Sequence
from pathlib import Path

from rasterio.errors import RasterioError

from aeromap._version import __version__
from aeromap.imagery.gdal import open_with_gdal
from aeromap.imagery.scene import Scene
from aeromap.pipeline.inputs import list_input_files
from aeromap.pipeline.options import RenderOptions
from aeromap.pipeline.resume import compute_digest

JOB_TAG = "AEROMAP_JOB"


class CompletionMarker:
    """`tags` identifies the version, the options and the input sizes that produce an output."""

    def __init__(self, scene: Scene, options: RenderOptions) -> None:
        statuses = [path.stat() for path in list_input_files(scene, options.reference)]
        grid, sizes = scene.grid, sorted(status.st_size for status in statuses)
        imagery = grid.width, grid.height, grid.transform and grid.transform[:6], scene.options
        rendering = options.model.signature, options.theme, options.draw, options.attribution
        self.tags = {JOB_TAG: compute_digest([__version__, imagery, rendering, sizes]).hex()[:16]}
        self._input_time_ns = _get_latest_change_ns(statuses)

    def is_complete(self, path: Path) -> bool:
        """Whether the raster at `path` has `tags`, and no input has changed since it was made."""
        if not path.is_file() or path.stat().st_mtime_ns < self._input_time_ns:
            return False
        try:
            with open_with_gdal(path) as file:
                return bool(file.tags().get(JOB_TAG) == self.tags[JOB_TAG])
        except RasterioError, UnicodeError:
            return False


def _get_latest_change_ns(statuses: Sequence[os.stat_result]) -> int:
    """`st_ctime_ns` detects a file that was replaced by an older one."""
    return max((max(item.st_mtime_ns, item.st_ctime_ns) for item in statuses), default=0)
