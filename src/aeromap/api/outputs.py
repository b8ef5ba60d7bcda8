"""The output parameters of the functions that write a map, and where their jobs run."""

import os
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from aeromap.errors import OptionError, SettingsError
from aeromap.pipeline.executors.base import Executor
from aeromap.pipeline.executors.local import LocalExecutor
from aeromap.pipeline.options import WEB_TILE_PARAMETERS, OutputSpec, has_file_suffix
from aeromap.printing.options import PrintOptions
from aeromap.rendering.layers import LayerName
from aeromap.utils.filesystem import PathLike
from aeromap.utils.optional import require_extra

# None requests an array.
OutputArgument = PathLike | Sequence[PathLike | None] | None


def list_map_paths(output: OutputArgument) -> list[Path | None]:
    """The one or more paths of `output`. At most one of them is None."""
    items = list(output) if isinstance(output, list | tuple) else [output]
    if not items or items.count(None) > 1:
        raise OptionError("output", output, "must have at least one item, and at most one None")
    return [None if item is None else Path(item) for item in items]  # type: ignore[arg-type]


def create_output_spec(
    map_paths: Sequence[Path | None],
    arguments: Mapping[str, Any],
    layer_paths: Mapping[LayerName, Path | None] = {},
) -> OutputSpec:
    """Validate the format options in the API's `arguments` against the formats of `map_paths`."""
    has_print_options = any(arguments[name] is not None for name in PrintOptions.model_fields)
    return OutputSpec(
        paths={LayerName.MAP: map_paths[0], **layer_paths},
        extra_map_paths=map_paths[1:],
        tiles=arguments["tiles"],
        print_options=PrintOptions.from_arguments(arguments) if has_print_options else None,
        **{name: arguments[name] for name in WEB_TILE_PARAMETERS if name in arguments},
    )


def is_output_directory(path: Path | None) -> bool:
    """An unknown suffix, as in map.shp, does not name a directory, unless that exists already."""
    if path is None or has_file_suffix(path):
        return False
    return not path.suffix or path.is_dir()


def get_output_directories(
    map_paths: list[Path | None],
    layer_paths: dict[LayerName, Path | None],
    arguments: Mapping[str, Any],
) -> dict[LayerName, Path]:
    """Validate the outputs of a job that writes one map per image."""
    if len(map_paths) > 1:
        raise SettingsError("one map per image takes a single output; for web tiles, set `tiles`")
    for name in (*WEB_TILE_PARAMETERS, *PrintOptions.model_fields):
        if (value := arguments[name]) is not None:
            raise OptionError(
                name, value, "does not apply to one map per image; name a file, or set `tiles`"
            )
    # It has a suffix if the name of the existing map directory has one.
    default_directory = map_paths[0] and get_uncertainty_path(map_paths[0], is_directory=True)
    directories = {}
    for layer, path in {LayerName.MAP: map_paths[0], **layer_paths}.items():
        if path is None or not (path == default_directory or is_output_directory(path)):
            raise SettingsError(f"`{layer}` must be a directory for one map per image, not {path}")
        directories[layer] = path
    return directories


def get_uncertainty_path(output_path: Path, is_directory: bool) -> Path:
    path = output_path.resolve() if output_path.name in ("", "..") else output_path
    stem = path.stem if has_file_suffix(path) else path.name
    return path.parent / f"{stem}-uncertainty{'' if is_directory else '.tif'}"


def validate_cluster_sources(*sources: object) -> None:
    """Raise `SettingsError` unless each of `sources` is None, a path or a list of paths."""
    for source in sources:
        items = source if isinstance(source, list | tuple) else [source]
        if not all(isinstance(item, str | os.PathLike | None) for item in items):
            raise SettingsError("`scheduler` reads files, not arrays")


def open_executor(scheduler: str | None) -> AbstractContextManager[Executor]:
    """Connect to the Dask scheduler at `scheduler`, or run in this process without one."""
    if not scheduler:
        return nullcontext(LocalExecutor())
    with require_extra("dask", "`scheduler`"):
        from aeromap.pipeline.executors.dask import DaskExecutor
    return DaskExecutor(scheduler)
