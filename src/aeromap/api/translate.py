"""`translate`: render a map from imagery."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from affine import Affine

from aeromap.api.outputs import (
    OutputArgument,
    create_output_spec,
    get_output_directories,
    get_uncertainty_path,
    is_output_directory,
    list_map_paths,
    open_executor,
)
from aeromap.errors import SettingsError
from aeromap.imagery.options import ReadOptions
from aeromap.imagery.sources import Source, expand_directory
from aeromap.inference.detail import Detail
from aeromap.inference.loader import ModelOptions, load_model
from aeromap.model_file.registry import DEFAULT_MODEL, open_model_file
from aeromap.observer import Observer
from aeromap.pipeline.options import RenderOptions
from aeromap.pipeline.result import Result
from aeromap.pipeline.run import JobContext
from aeromap.pipeline.translation import translate_scene
from aeromap.publishing.publisher import OutputPublisher
from aeromap.rendering.layers import LayerName
from aeromap.rendering.theme import DEFAULT_THEME, DrawMode, load_theme
from aeromap.utils.filesystem import PathLike


def translate(
    source: Source | Sequence[Source],
    output: OutputArgument = None,
    *,
    model: PathLike = DEFAULT_MODEL,
    theme: PathLike = DEFAULT_THEME,
    detail: Detail | None = None,
    style: str | None = None,
    style_from: Source | Sequence[Source] = (),
    steps: int | None = None,
    seed: int | None = None,
    samples: int | None = None,
    uncertainty: PathLike | None = None,
    bbox: Sequence[float] | None = None,
    aoi: Any = None,
    reference: PathLike | None = None,
    transform: Affine | None = None,
    crs: Any = None,
    resolution: float | None = None,
    bands: Sequence[int] | None = None,
    stretch: Sequence[float] | None = None,
    nodata: float | None = None,
    nodata_tolerance: float = 0.0,
    draw: DrawMode = "auto",
    confidence: PathLike | bool = False,
    classes: PathLike | bool = False,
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
) -> Result:
    """Render a map from aerial imagery.

    Args:
        source: A path, a URL, an array, a rasterio dataset, a PIL image, a directory of images, or
            a list of adjacent scenes.
        output: The output path, whose suffix selects the format. A path without a suffix is a
            directory: of one map per image if `source` is a directory, and otherwise of web tiles.
            With None, the result holds the map as an array. A list of these writes them all from
            one inference.
        model: The name of a bundled model, or the path of a model file.
        theme: The name of a bundled theme, or the path of a theme file.
        detail: The resolution at which the model runs: "low", "medium" or "high".
        style: The name of one of the model's styles.
        style_from: Example maps, or directories of them, whose style the model imitates.
        steps: The number of sampling steps of a diffusion model.
        seed: The seed of its noise.
        samples: The number of samples from which the uncertainty layer is computed.
        uncertainty: The GeoTIFF path of that layer. The default is beside `output`.
        bbox: The area to map: west, south, east and north, in degrees.
        aoi: The area to map: a polygon file, a GeoDataFrame, or a geometry in degrees.
        reference: An OpenStreetMap extract or another vector file, from which the map takes
            names, road classes, railways and places.
        transform: The transform from pixel to CRS coordinates. It replaces that of `source`.
        crs: Any CRS that rasterio accepts. It replaces that of `source`.
        resolution: The ground size of an input pixel, in metres.
        bands: The numbers, from 1, of the red, green and blue bands, or of one grey band.
        stretch: The input values that map to black and to white.
        nodata: The input value that marks missing pixels.
        nodata_tolerance: The largest difference from `nodata` that counts as missing.
        draw: "vectors" renders vectorized features, and "scores" the model's output, which is
            faster. "auto" is "vectors" unless the theme sets the mode.
        confidence: A GeoTIFF path for the confidence layer, or True for an array.
        classes: A GeoTIFF path for the label of each pixel, or True for an array.
        tiles: "xyz" or "tms" makes `output` a directory of web tiles.
        tile_format: "png" for raster web tiles, or "mvt" for vector tiles.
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
        window: The side of one pass of the model, in its pixels. It affects memory use, but not
            the map.
        scheduler: The address of a Dask scheduler that runs the job.
        observer: Receives notes and progress.

    Returns:
        The paths that were written, and the arrays that were requested.

    Raises:
        SettingsError: An option is invalid, or the model does not support it.
        ImageryError: `source` is missing, corrupt or too coarse.
        DatasetError: `reference` is unreadable or covers another place.
        ModelError: `model` is unknown or corrupt.
        OutputError: An output exists already or cannot be written.
        FolderError: Some images of a directory failed. The others were written.
        ClusterError: The Dask cluster is unreachable or cannot run the job.

    Warns:
        EmptyMapWarning: The model found no features.
        ImageryWarning: Part of `source` was skipped.
        ReferenceWarning: `reference` fits the imagery poorly.
    """
    arguments = locals()
    read_options = ReadOptions.from_arguments(arguments)
    style_examples = [
        example for item in _to_list(style_from) for example in _to_list(expand_directory(item))
    ]
    model_options = ModelOptions.from_arguments(arguments, style_from=tuple(style_examples))
    if uncertainty and not samples:
        raise SettingsError("`uncertainty` needs `samples`")

    scenes = expand_directory(source)
    map_paths = list_map_paths(output)
    output_path = next(filter(None, map_paths), None)
    is_directory_input = _is_path(source) and isinstance(scenes, list)
    is_batch = is_directory_input and not tiles and any(map(is_output_directory, map_paths))
    if samples and not uncertainty and output_path:
        uncertainty = get_uncertainty_path(output_path, is_batch)
    requested_layers = {
        LayerName.CONFIDENCE: confidence,
        LayerName.CLASSES: classes,
        LayerName.UNCERTAINTY: uncertainty or bool(samples),
    }
    layer_paths = {
        layer: None if path is True else Path(path)
        for layer, path in requested_layers.items()
        if path
    }
    if is_batch:
        directories = get_output_directories(map_paths, layer_paths, arguments)
    else:
        outputs = create_output_spec(map_paths, arguments, layer_paths)
    has_array_output = None in (*map_paths, *layer_paths.values())
    if scheduler and (has_array_output or not all(map(_is_path, _to_list(scenes)))):
        raise SettingsError("`scheduler` reads and writes files, not arrays")

    model_file = open_model_file(model)
    render_options = RenderOptions.from_arguments(
        arguments,
        model=load_model(model_file, device, threads, model_options),
        theme=load_theme(theme),
    )
    inputs = [model_file.path, theme, *filter(_is_path, style_examples)]
    publisher = OutputPublisher(map(Path, inputs), overwrite)
    with open_executor(scheduler) as executor:
        context = JobContext(executor, publisher, observer or Observer())
        if is_batch:
            from aeromap.pipeline.directory import translate_directory  # Shortens the start-up.

            return translate_directory(
                _to_list(scenes), read_options, render_options, directories, context, not overwrite
            )
        return translate_scene(scenes, read_options, render_options, outputs, context)


def _to_list(sources: Source | Sequence[Source]) -> list[Any]:
    return list(sources) if isinstance(sources, list | tuple) else [sources]


def _is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)
