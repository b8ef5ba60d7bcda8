"""`aeromap.prepare`."""

import os
from collections.abc import Sequence
from pathlib import Path

from aeromap.imagery.open import open_scene
from aeromap.imagery.options import ReadOptions
from aeromap.imagery.sources import Source, expand_directory, get_display_name
from aeromap.observer import Observer
from aeromap.preparation.build import PreparedDataset, build_dataset, validate_output_directory
from aeromap.preparation.options import PrepareOptions
from aeromap.preparation.references.open import open_reference
from aeromap.rendering.theme import load_theme
from aeromap.utils.filesystem import PathLike


def prepare(
    imagery: Source | Sequence[Source],
    out: PathLike,
    *,
    map: Source | None = None,
    vectors: PathLike | Sequence[PathLike] = (),
    theme: PathLike = "classic",
    val_share: float = 0.2,
    bbox: Sequence[float] | None = None,
    aoi: object = None,
    resolution: float | None = None,
    bands: Sequence[int] | None = None,
    stretch: Sequence[float] | None = None,
    nodata: float | None = None,
    nodata_tolerance: float = 0.0,
    attribution: str = "",
    observer: Observer | None = None,
) -> PreparedDataset:
    """Build a training dataset from imagery and a reference of the same area.

    Args:
        imagery: A path, URL or array, or a list or directory of adjacent scenes.
        out: The directory of the dataset. It must not exist, or must be empty.
        map: The reference as a raster: an RGB map, or one band of class numbers.
        vectors: The reference as vector files, each as `FILE` or `CLASS=FILE`. Exactly one of
            `map` and `vectors` is required.
        theme: The name or file of the theme in which the target maps are rendered.
        val_share: The fraction of pairs in the validation split, at least 0 and less than 1.
        bbox: The area to use: west, south, east and north, in degrees.
        aoi: The area to use: a polygon file, or a geometry in degrees.
        resolution: The ground size of a pixel of `imagery` in metres, if not its georeferencing's.
        bands: The numbers, from 1, of the red, green and blue bands, or of one grey band.
        stretch: The values that map to black and to white.
        nodata: The value that marks missing pixels.
        nodata_tolerance: The largest difference from `nodata` that still counts as missing.
        attribution: The credit for the data, which `dataset.toml` stores.
        observer: Receives progress events.

    Returns:
        The path of the dataset, its pair counts and the offset applied to the reference.

    Raises:
        SettingsError: An option or the theme is invalid.
        ImageryError: `imagery` or `map` cannot be read.
        DatasetError: The reference is unreadable or does not cover the imagery, or the imagery is
            too small or too large.
        OutputError: `out` is not empty, or cannot be written.
    """
    vectors = [vectors] if isinstance(vectors, str | os.PathLike) else list(vectors)
    options = PrepareOptions(map=map, vectors=vectors, val_share=val_share, attribution=attribution)
    read_options = ReadOptions.from_arguments(locals())
    output_directory, map_theme, observer = Path(out), load_theme(theme), observer or Observer()
    validate_output_directory(output_directory)
    with (
        open_scene(expand_directory(imagery), read_options, get_display_name(imagery)) as scene,
        open_reference(options, scene, map_theme) as reference,
    ):
        observer.assumed(scene.name, [*scene.notes, *reference.notes])
        return build_dataset(scene, reference, output_directory, options, observer)
