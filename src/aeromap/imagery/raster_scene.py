"""Open one raster as a member of a scene."""

import functools
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from affine import Affine
from rasterio.io import DatasetReader

from aeromap.geo.grid import Grid
from aeromap.imagery.crop import find_region
from aeromap.imagery.dataset import (
    estimate_block_cache_bytes,
    get_grid,
    list_files,
    open_dataset,
    open_self_contained,
    override_grid,
    rectify_dataset,
)
from aeromap.imagery.gdal import reserve_block_cache, use_gdal
from aeromap.imagery.integrity import validate_file_is_complete
from aeromap.imagery.member import (
    MIN_USEFUL_PIXEL_SIZE_M,
    Member,
    OutsideAreaError,
    resolve_pixel_size,
    validate_is_imagery,
)
from aeromap.imagery.metadata import is_generated, is_lossy, read_prj_sidecar, read_tags
from aeromap.imagery.normalised_reader import NormalisedReader
from aeromap.imagery.options import ReadOptions
from aeromap.imagery.orientation import orient_scene
from aeromap.imagery.raster_reader import RasterReader
from aeromap.imagery.scene import Scene
from aeromap.imagery.sources import RasterSource, SourceKind

if TYPE_CHECKING:
    from aeromap.geo.area import Area


def open_raster(
    source: RasterSource,
    options: ReadOptions,
    area: Area | None,
    stack: ExitStack,
    member_count: int = 1,
) -> Member:
    """Open `source` until `stack` closes, and sample only `area` and its context."""
    name = source.name
    with use_gdal(source, "cannot be read"):
        if source.kind == SourceKind.DATASET:
            validate_file_is_complete(source.path, name)
        dataset = (open_self_contained if options.self_contained else open_dataset)(source, stack)
        files, tags, notes = list_files(dataset), read_tags(dataset), []
        validate_is_imagery(tags, name, options)
        if source.kind == SourceKind.DATASET and dataset.driver == "GTiff" and is_lossy(dataset):
            validate_file_is_complete(source.path, name, is_lossy_tiff=True)
        if dataset.driver == "VRT":
            for path in files:
                validate_file_is_complete(path, f"{name}: {path.name}")
        has_control_points = dataset.transform.is_identity and (dataset.gcps[0] or dataset.rpcs)
        if needs_rectification := has_control_points and not options.transform:
            dataset = rectify_dataset(dataset, stack)

        grid, sidecars = read_georeferencing(dataset, options, name)
        (width_m, height_m), resolution_note = resolve_pixel_size(grid, name, options)
        can_reopen = source.kind != SourceKind.OPEN_DATASET and not needs_rectification
        factors = dataset.overviews(1) if grid.transform and can_reopen else []
        levels = [i for i, f in enumerate(factors) if width_m * f < MIN_USEFUL_PIXEL_SIZE_M]
        reopen = functools.partial(open_dataset, source, overview_level=max(levels, default=None))
        if levels:
            dataset = reopen(stack)
            scale = Affine.scale(grid.width / dataset.width, grid.height / dataset.height)
            grid = grid.derive(scale, (dataset.width, dataset.height))
            width_m, height_m = width_m * scale.a, height_m * scale.e
            notes.append(f"read from its overview of {width_m:.3g} m/px")
        if (region := find_region(grid, area, min(width_m, height_m), name)) is None:
            raise OutsideAreaError(grid)
        is_remote = can_reopen and source.kind == SourceKind.URL and dataset.driver == "GTiff"
        cache_bytes = estimate_block_cache_bytes(dataset, height_m, is_remote)
        stack.enter_context(reserve_block_cache(cache_bytes))
        raster_reader = RasterReader(
            dataset, source, options, grid, region, reopen if is_remote else None
        )
        stack.callback(raster_reader.close)

    options = options.model_copy(update={"is_map": options.is_map or is_generated(tags)})
    reader = NormalisedReader(raster_reader, options, region, max(width_m, height_m), member_count)
    notes += raster_reader.notes + reader.notes
    scene = Scene(grid, (width_m, height_m), reader, files + sidecars, notes, tags, name)
    return Member(orient_scene(scene, tags.get("EXIF_Orientation")), reader, resolution_note)


def read_georeferencing(
    dataset: DatasetReader, options: ReadOptions, name: str
) -> tuple[Grid, list[Path]]:
    """The grid of `dataset`, and the sidecars other than GDAL's from which it was read."""
    grid = override_grid(get_grid(dataset), options, name)
    if grid.transform and not grid.crs and (found := read_prj_sidecar(Path(dataset.name))):
        return replace(grid, crs=found[1]), [found[0]]
    return grid, []
