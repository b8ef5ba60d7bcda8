"""`conflate`: find what a reference map lacks."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from affine import Affine

from aeromap.api.outputs import (
    OutputArgument,
    create_output_spec,
    list_map_paths,
    open_executor,
    validate_cluster_sources,
)
from aeromap.conflation.detection import Detector, ImageryDetector, create_stored_detector
from aeromap.conflation.result import ConflationResult
from aeromap.conflation.run import ConflationOptions, run_conflation
from aeromap.errors import OptionError, SettingsError
from aeromap.imagery.open import open_scene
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
from aeromap.rendering.theme import DEFAULT_THEME, load_theme
from aeromap.utils.filesystem import PathLike
from aeromap.writers.vector_reader import read_features

VECTOR_SUFFIXES = ".gpkg", ".geojson"
IMAGERY_PARAMETERS = (
    *("transform", "crs", "resolution", "bands", "stretch", "nodata"),
    *("model", "detail", "window", "scheduler"),
)


def conflate(
    source: Source | Sequence[Source],
    output: OutputArgument = None,
    *,
    reference: PathLike,
    tasks: PathLike | None = None,
    task_size: float = 250.0,
    bbox: Sequence[float] | None = None,
    aoi: Any = None,
    model: PathLike | None = None,
    theme: PathLike = DEFAULT_THEME,
    detail: Detail | None = None,
    transform: Affine | None = None,
    crs: Any = None,
    resolution: float | None = None,
    bands: Sequence[int] | None = None,
    stretch: Sequence[float] | None = None,
    nodata: float | None = None,
    nodata_tolerance: float = 0.0,
    tiles: str | None = None,
    tile_format: str | None = None,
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
) -> ConflationResult:
    """Propose the buildings and roads that a reference map lacks. Nothing is uploaded.

    Args:
        source: Georeferenced imagery, as for `translate`, or a .gpkg or .geojson file that
            `translate` wrote. A directory or a list of images is one mosaic.
        output: A .osm file for review in JOSM, or any output of `translate`, or a list of these.
            With None, the result holds the map as an array.
        reference: An OpenStreetMap extract or another vector file.
        tasks: A .geojson or .gpkg path for the task grid alone.
        task_size: The side of a cell of the task grid, in metres.
        bbox: The area to compare: west, south, east and north, in degrees.
        aoi: The area to compare: a polygon file, a GeoDataFrame, or a geometry in degrees.
        model: The name of a bundled model, or the path of a model file. The default is "carto".
        theme: The name of a bundled theme, or the path of a theme file.
        detail: The resolution at which the model runs: "low", "medium" or "high".
        transform: The transform from pixel to CRS coordinates. It replaces that of `source`.
        crs: Any CRS that rasterio accepts. It replaces that of `source`.
        resolution: The ground size of an input pixel, in metres.
        bands: The numbers, from 1, of the red, green and blue bands, or of one grey band.
        stretch: The input values that map to black and to white.
        nodata: The input value that marks missing pixels.
        nodata_tolerance: The largest difference from `nodata` that counts as missing.
        tiles: "xyz" or "tms" makes `output` a directory of web tiles.
        tile_format: "png" for raster web tiles, or "mvt" for vector tiles.
        min_zoom: The lowest zoom level of web tiles.
        max_zoom: The highest zoom level of web tiles.
        base_url: The URL at which web tiles will be hosted. It makes their URLs absolute.
        paper: The sheet size of a PDF or SVG output, such as "A4" or "Letter".
        scale: Its scale denominator. The default fits the map on one sheet.
        title: Its heading.
        attribution: A credit for the imagery. It is part of the tag `source` in a .osm file.
        overwrite: Whether existing outputs of aeromap may be replaced.
        device: "cpu" or "cuda".
        threads: The number of threads. The default is the number of usable CPUs.
        window: The side of one pass of the model, in its pixels. It affects only memory use.
        scheduler: The address of a Dask scheduler that runs the model.
        observer: Receives notes and progress.

    Returns:
        The paths that were written, the counts and the offset.

    Raises:
        SettingsError: An option is invalid, or does not apply to `source`.
        ImageryError: `source` is missing, corrupt, too coarse or not georeferenced.
        DatasetError: `reference` is unreadable, covers another place or cannot be registered.
        ModelError: `model` is unknown or corrupt.
        OutputError: An output exists already or cannot be written.
        ClusterError: The Dask cluster is unreachable or cannot run the job.

    Warns:
        ReferenceWarning: `reference` covers part of the scene, one of its layers does not fit the
            imagery, or its ways cannot be joined.
        EmptyMapWarning: No road or building was detected.
    """
    arguments = locals()
    read_options = ReadOptions.from_arguments(arguments)
    options = ConflationOptions.from_arguments(arguments, theme=load_theme(theme))
    if options.tasks and options.tasks.suffix.lower() not in VECTOR_SUFFIXES:
        raise OptionError("tasks", tasks, f"must end with {' or '.join(VECTOR_SUFFIXES)}")
    map_paths = [*list_map_paths(output), *filter(None, [options.tasks])]
    outputs = create_output_spec(map_paths, arguments)
    inputs = [Path(theme)]
    with ExitStack() as stack:
        detector: Detector
        if isinstance(source, str | os.PathLike) and Path(source).suffix.lower() in VECTOR_SUFFIXES:
            for name in IMAGERY_PARAMETERS:
                if arguments[name] is not None:
                    raise SettingsError(f"`{name}` applies to imagery, not to a vector file")
            detector = create_stored_detector(read_features(Path(source)), read_options)
        else:
            scenes = expand_directory(source)
            if scheduler:
                validate_cluster_sources(scenes)
            model_file = open_model_file(model or DEFAULT_MODEL)
            require_capability(model_file, Capability.CLASSES, "conflation")
            inputs.append(model_file.path)
            render_options = RenderOptions.from_arguments(
                {"window": window},
                model=load_model(model_file, device, threads, ModelOptions(detail=detail)),
            )
            scene = stack.enter_context(open_scene(scenes, read_options))
            detector = ImageryDetector(scene, render_options)
        executor = stack.enter_context(open_executor(scheduler))
        context = JobContext(executor, OutputPublisher(inputs, overwrite), observer or Observer())
        return run_conflation(detector, options, outputs, context)
