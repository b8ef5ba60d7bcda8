"""`diff`: map what changed between two dates."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from aeromap.api.outputs import (
    OutputArgument,
    create_output_spec,
    list_map_paths,
    open_executor,
    validate_cluster_sources,
)
from aeromap.change.dates import open_dates
from aeromap.change.result import DiffResult
from aeromap.change.run import DiffFiles, run_diff
from aeromap.errors import SettingsError
from aeromap.imagery.options import ReadOptions
from aeromap.imagery.sources import Source, expand_directory
from aeromap.inference.capabilities import Capability, require_capability
from aeromap.inference.detail import Detail
from aeromap.inference.loader import ModelOptions, load_model
from aeromap.model_file.registry import DEFAULT_MODEL, open_model_file
from aeromap.observer import Observer
from aeromap.pipeline.options import RenderOptions
from aeromap.pipeline.run import JobContext
from aeromap.publishing.publisher import OutputPublisher
from aeromap.rendering.theme import load_theme
from aeromap.utils.filesystem import PathLike

# It supplies the background, and the colours of a sheet's grid and margins.
THEME = "print"


def diff(
    before: Source | Sequence[Source] | None,
    after: Source | Sequence[Source],
    output: OutputArgument = None,
    *,
    footprints: PathLike | None = None,
    zones: PathLike | None = None,
    json: PathLike | None = None,
    csv: PathLike | None = None,
    model: PathLike = DEFAULT_MODEL,
    detail: Detail | None = None,
    bbox: Sequence[float] | None = None,
    aoi: Any = None,
    resolution: float | None = None,
    bands: Sequence[int] | None = None,
    stretch: Sequence[float] | None = None,
    nodata: float | None = None,
    nodata_tolerance: float = 0.0,
    tiles: str | None = None,
    min_zoom: int | None = None,
    max_zoom: int | None = None,
    base_url: str | None = None,
    paper: str | None = None,
    scale: int | None = None,
    title: str | None = None,
    attribution: str = "",
    overwrite: bool = False,
    device: str = "cpu",
    threads: int | None = None,
    window: int | None = None,
    scheduler: str | None = None,
    observer: Observer | None = None,
) -> DiffResult:
    """Map the buildings, roads and water that are missing, new or flooded in later imagery.

    The dates may differ in CRS, resolution, extent and light, and may lie up to 60 m apart. The
    options that describe imagery apply to both.

    Args:
        before: The earlier imagery, as for `translate`. It may be None with `footprints`.
        after: The later imagery.
        output: The output path, whose suffix selects the format, as for `translate`. With None,
            the result holds the change map as an array. A list of these writes them all.
        footprints: An OpenStreetMap extract or another vector file with the buildings to judge.
        zones: A vector file of polygons, for each of which the features are also counted.
        json: A path to which the counts and offsets are written as JSON.
        csv: A path to which the counts are written as CSV, with one row per zone.
        model: The name of a bundled model, or the path of a model file.
        detail: The resolution at which the model runs: "low", "medium" or "high".
        bbox: The area to compare: west, south, east and north, in degrees.
        aoi: The area to compare: a polygon file, a GeoDataFrame, or a geometry in degrees.
        resolution: The ground size of an input pixel, in metres.
        bands: The numbers, from 1, of the red, green and blue bands, or of one grey band.
        stretch: The input values that map to black and to white.
        nodata: The input value that marks missing pixels.
        nodata_tolerance: The largest difference from `nodata` that counts as missing.
        tiles: "xyz" or "tms" makes `output` a directory of web tiles.
        min_zoom: The lowest zoom level of web tiles.
        max_zoom: The highest zoom level of web tiles.
        base_url: The URL at which web tiles will be hosted. It makes their URLs absolute.
        paper: The sheet size of a PDF or SVG output, such as "A4" or "Letter".
        scale: Its scale denominator. The default fits the map on one sheet.
        title: Its heading.
        attribution: A credit for the imagery, which the outputs store.
        overwrite: Whether existing outputs of aeromap may be replaced.
        device: "cpu" or "cuda".
        threads: The number of threads. The default is the number of usable CPUs.
        window: The side of one pass of the model, in its pixels. It affects only memory use.
        scheduler: The address of a Dask scheduler that runs the model.
        observer: Receives notes and progress.

    Returns:
        The counts by status, the offset between the dates, and the paths that were written.

    Raises:
        SettingsError: An option is invalid, or the model predicts no classes.
        ImageryError: A scene is missing or corrupt, or the two do not overlap or cannot be
            registered.
        DatasetError: `footprints` or `zones` is unreadable or covers another place.
        ModelError: `model` is unknown or corrupt.
        OutputError: An output exists already or cannot be written.
        ClusterError: The Dask cluster is unreachable or cannot run the job.
    """
    arguments = locals()
    if before is None and footprints is None:
        raise SettingsError("`before` is needed, unless `footprints` has the earlier buildings")
    read_options = ReadOptions.from_arguments(arguments)
    outputs = create_output_spec(list_map_paths(output), arguments)
    files = DiffFiles(*(None if p is None else Path(p) for p in (footprints, zones, json, csv)))
    earlier, later = None if before is None else expand_directory(before), expand_directory(after)
    if scheduler:
        validate_cluster_sources(earlier, later)
    model_file = open_model_file(model)
    require_capability(model_file, Capability.CLASSES, "change detection")
    options = RenderOptions.from_arguments(
        arguments,
        model=load_model(model_file, device, threads, ModelOptions(detail=detail)),
        theme=load_theme(THEME),
    )
    with ExitStack() as stack:
        scene_pair = open_dates(earlier, later, read_options, stack)
        executor = stack.enter_context(open_executor(scheduler))
        publisher = OutputPublisher([model_file.path], overwrite)
        context = JobContext(executor, publisher, observer or Observer())
        return run_diff(*scene_pair, options, outputs, files, context)
