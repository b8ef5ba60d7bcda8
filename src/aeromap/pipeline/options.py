"""The options of a job: how to render, and which outputs to write."""

import itertools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple, Self

from pydantic import Field, model_validator

from aeromap.errors import OptionError, OutputError, SettingsError
from aeromap.inference.base import Model
from aeromap.inference.capabilities import Capability, require_capability
from aeromap.pipeline.windows import MAX_WINDOW_PX, MIN_WINDOW_PX
from aeromap.rendering.layers import LayerName
from aeromap.rendering.theme import DEFAULT_THEME, DrawMode, Theme, load_theme
from aeromap.utils.config import Options
from aeromap.writers.base import OutputFormat
from aeromap.writers.registry import (
    ARRAY_FORMAT,
    FORMATS_BY_SUFFIX,
    GEOTIFF_FORMAT,
    get_output_format,
)

if TYPE_CHECKING:
    from aeromap.printing.options import PrintOptions

WEB_TILE_PARAMETERS = ("min_zoom", "max_zoom", "tile_format", "base_url")
PRINT_SUFFIXES = (".pdf", ".svg")
LAYER_CAPABILITIES = {
    LayerName.CONFIDENCE: Capability.CLASSES,
    LayerName.CLASSES: Capability.CLASSES,
    LayerName.UNCERTAINTY: Capability.SAMPLING,
}


class RenderOptions(Options):
    """How to render any scene.

    Attributes:
        theme: None selects the default theme, or the model's own colours if it predicts RGB.
        window: The approximate maximum side of one pass of the model, in its input pixels.
            None selects the model's default.
        reference: A vector file from which the features take names and road classes.
    """

    model: Model
    theme: Theme | None = None
    draw: DrawMode = "auto"
    attribution: str = ""
    window: Annotated[int, Field(ge=MIN_WINDOW_PX, le=MAX_WINDOW_PX)] | None = None
    reference: Path | None = None

    @property
    def effective_theme(self) -> Theme | None:
        """The theme that is rendered. It is None if and only if the model predicts RGB."""
        if Capability.CLASSES not in self.model.capabilities:
            return None
        return self.theme or load_theme(DEFAULT_THEME)

    def validate_layers(self, layers: Collection[LayerName]) -> None:
        """Raise `SettingsError` for the first of `layers` that the model cannot produce."""
        for layer, capability in LAYER_CAPABILITIES.items():
            if layer in layers:
                require_capability(self.model.file, capability, f"`{layer}`")

    @model_validator(mode="after")
    def _validate_capabilities(self) -> Self:
        model = self.model
        if self.theme and not self.effective_theme:
            names = (DEFAULT_THEME, "classic") if model.has_classic_colours else (DEFAULT_THEME,)
            if self.theme not in map(load_theme, names):
                hint = "; try `style`" if Capability.STYLES in model.capabilities else ""
                raise SettingsError(f"`theme`: {model.file.name} draws its own colours{hint}")
        if self.draw != "auto":
            require_capability(model.file, Capability.CLASSES, "`draw`")
        if self.reference:
            require_capability(model.file, Capability.CLASSES, "`reference`")
            if self.draw == "scores":
                raise OptionError("draw", self.draw, "`reference` needs a map drawn from vectors")
        return self


class Output(NamedTuple):
    """One file, directory or array. `key` is unique in its job, and names its tile store."""

    key: str
    layer: LayerName
    path: Path | None
    format: OutputFormat

    @property
    def is_raster_map(self) -> bool:
        return self.layer == LayerName.MAP and not self.format.is_vector


@dataclass(frozen=True)
class OutputSpec:
    """The outputs of one scene. `OutputSpec()` requests the map as an array.

    Each format option applies to the maps that support it, of which there must be at least one.

    Attributes:
        paths: The output path of each layer, or None for an array.
        tiles: The tile scheme of the maps whose suffix selects no file format.
        extra_map_paths: Further outputs of the map layer.
        tags: Metadata items to add to each single raster.
        anchor: For one tile of a directory, the corner of its group of adjacent tiles. The outputs
            are then single rasters, which are cropped from a map with a margin.
        stores_probabilities: Whether the journal keeps the class probabilities and the features,
            except land cover, for change detection. `paths` is then empty.
    """

    paths: Mapping[LayerName, Path | None] = field(default_factory=lambda: {LayerName.MAP: None})
    tiles: str | None = None
    min_zoom: int | None = None
    max_zoom: int | None = None
    tile_format: str | None = None
    base_url: str | None = None
    print_options: PrintOptions | None = None
    extra_map_paths: Sequence[Path | None] = ()
    tags: Mapping[str, str] = field(default_factory=dict)
    anchor: tuple[float, float] | None = None
    stores_probabilities: bool = False

    def __post_init__(self) -> None:
        paths = [path for path in (*self.paths.values(), *self.extra_map_paths) if path]
        for inner, outer in itertools.permutations(paths, 2):
            if _normalise_path(inner).is_relative_to(_normalise_path(outer)):
                raise OutputError(f"{inner}: overlaps {outer}; each output needs a path of its own")
        outputs = self.list_outputs()
        for _, layer, _, output_format in outputs:
            if layer != LayerName.MAP and output_format not in (GEOTIFF_FORMAT, ARRAY_FORMAT):
                raise OutputError(f"`{layer}` writes a GeoTIFF; end its path with .tif")
        if not any(output.format.has_zoom_levels for output in outputs):
            for name in WEB_TILE_PARAMETERS:
                if getattr(self, name) is not None:
                    hint = "write .pmtiles or .mbtiles, or set `tiles`"
                    raise SettingsError(f"`{name}` applies only to web tiles; {hint}")
        if self.print_options and not any(path.suffix.lower() in PRINT_SUFFIXES for path in paths):
            raise SettingsError("`paper`, `scale` and `title` apply only to .pdf and .svg outputs")

    @property
    def has_only_files(self) -> bool:
        return all(self.paths.values()) and all(self.extra_map_paths)

    def list_outputs(self) -> list[Output]:
        """The outputs: the maps in their given order, and then the other layers."""
        map_paths = [path for layer, path in self.paths.items() if layer == LayerName.MAP]
        map_paths += self.extra_map_paths
        has_directory = any(path and not has_file_suffix(path) for path in map_paths)
        outputs = []
        for index, path in enumerate(map_paths):
            tiles = None if has_directory and path and has_file_suffix(path) else self.tiles
            output_format = get_output_format(path, tiles)
            if output_format.has_zoom_levels:
                output_format = get_output_format(path, tiles, self.tile_format)
            outputs.append(Output(f"map{index or ''}", LayerName.MAP, path, output_format))
        return outputs + [
            Output(layer.value, layer, path, get_output_format(path))
            for layer, path in self.paths.items()
            if layer != LayerName.MAP
        ]


def has_file_suffix(path: Path) -> bool:
    """Whether the suffix of `path` selects a file format."""
    return path.suffix.lower() in FORMATS_BY_SUFFIX


def _normalise_path(path: Path) -> Path:
    """Paths that differ only in case are the same file on macOS and Windows."""
    return Path(str(path.resolve()).casefold())
