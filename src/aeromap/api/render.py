"""`render`: draw a map from a vector file."""

from pathlib import Path

from aeromap.api.outputs import OutputArgument, create_output_spec, list_map_paths
from aeromap.observer import Observer
from aeromap.pipeline.result import Result
from aeromap.pipeline.run import JobContext
from aeromap.pipeline.stored_map import StoredMapOptions, render_stored_map
from aeromap.publishing.publisher import OutputPublisher
from aeromap.rendering.theme import DEFAULT_THEME, load_theme
from aeromap.utils.filesystem import PathLike
from aeromap.writers.vector_reader import read_features


def render(
    vectors: PathLike,
    output: OutputArgument = None,
    *,
    theme: PathLike = DEFAULT_THEME,
    reference: PathLike | None = None,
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
    threads: int | None = None,
    observer: Observer | None = None,
) -> Result:
    """Render a map from a vector output of `translate`, which may have been edited.

    It uses the renderer of `translate`, and needs neither the imagery nor a model.

    Args:
        vectors: The path of a GeoPackage or a GeoJSON file.
        output: The output path, whose suffix selects the format. A path without a suffix is a
            directory of web tiles. With None, the result holds the map as an array. A list of
            these writes them all.
        theme: The name of a bundled theme, or the path of a theme file.
        reference: An OpenStreetMap extract or another vector file. Its names, road classes,
            railways and places replace those of `vectors`.
        tiles: "xyz" or "tms" makes `output` a directory of web tiles.
        tile_format: "png" for raster web tiles, or "mvt" for vector tiles.
        min_zoom: The lowest zoom level of web tiles.
        max_zoom: The highest zoom level of web tiles.
        base_url: The URL at which web tiles will be hosted. It makes their URLs absolute.
        paper: The sheet size of a PDF or SVG output, such as "A4" or "Letter".
        scale: Its scale denominator. The default fits the map on one sheet.
        title: Its heading.
        attribution: A credit, which is added to the one that `vectors` stores.
        overwrite: Whether existing outputs of aeromap may be replaced.
        threads: The number of threads. The default is the number of usable CPUs.
        observer: Receives notes and progress.

    Returns:
        The paths that were written, and the array if it was requested.

    Raises:
        SettingsError: An option is invalid.
        ImageryError: `vectors` is missing or corrupt, or has no layer of a map.
        DatasetError: `reference` is unreadable or covers another place.
        OutputError: An output exists already or cannot be written.

    Warns:
        ImageryWarning: Features without a usable geometry or class were skipped.
        EmptyMapWarning: `vectors` has no features.
    """
    arguments = locals()
    outputs = create_output_spec(list_map_paths(output), arguments)
    options = StoredMapOptions.from_arguments(arguments, theme=load_theme(theme))
    publisher = OutputPublisher([Path(theme)], overwrite)
    context = JobContext(publisher=publisher, observer=observer or Observer())
    return render_stored_map(read_features(Path(vectors)), options, outputs, context)
