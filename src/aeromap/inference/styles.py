"""Select a model's stored style by name, or encode a style from example maps."""

import functools
import itertools
import math
from collections.abc import Sequence

import cv2
import numpy as np

from aeromap.core.arrays import Float32Array, UInt8Array
from aeromap.core.window import Window
from aeromap.errors import ImageryError, OptionError, SettingsError
from aeromap.imagery.open import open_scene
from aeromap.imagery.options import ReadOptions
from aeromap.imagery.resample import ResampledImagery
from aeromap.imagery.sources import Source
from aeromap.inference.image_to_image import denormalise_output
from aeromap.inference.session import GraphRunner
from aeromap.inference.sliding_window import pad_to_square
from aeromap.model_file.archive import MAIN_GRAPH, STYLE_GRAPH
from aeromap.model_file.metadata import MODEL_TILE_PX, NODATA_RGB, ModelMetadata, StyleMetadata
from aeromap.model_file.registry import ModelFile

MAX_PATCHES_PER_SIDE = 8
# With the bundled sam-gan, maps in its two styles measure at most 1, and recoloured ones over 40.
MAX_COLOUR_DISTANCE_LEVELS = 20
COLOUR_SAMPLE_COUNT = 1024


def resolve_style_name(file: ModelFile, style: str | None) -> str:
    """The stored name that matches `style`, ignoring case unless one is equal. None: the first."""
    names = list(file.metadata.styles)
    matches = [name for name in names if style is None or name.casefold() == style.casefold()]
    if not matches:
        raise OptionError("style", style, f"{file.name} has only the styles: {', '.join(names)}")
    return style if style in matches else matches[0]


def encode_style(runner: GraphRunner, sources: Sequence[Source]) -> StyleMetadata:
    """The mean style code of the maps `sources`. Each has equal weight, whatever its size.

    Raises `SettingsError` if the model draws other colours than those of `sources` with that code.
    """
    codes, all_patches = [], []
    for source in sources:
        patches = _sample_style_patches(source, runner.file.metadata)
        patch_codes = [runner.run(STYLE_GRAPH, rgb=rgb[None]) for rgb in patches]
        codes.append(np.concatenate(patch_codes).mean(0))
        all_patches += patches
    code = np.mean(codes, 0)
    distance = _measure_colour_distance(runner, code, np.array(all_patches))
    if distance > MAX_COLOUR_DISTANCE_LEVELS:
        raise SettingsError(
            f"{runner.file.name} cannot draw the style of `style_from`: its colours would differ "
            f"by {distance:.0f} levels; prepare pairs in that style, and train sam-gan on them"
        )
    return StyleMetadata(classic=False, code=code.tolist())


def _measure_colour_distance(runner: GraphRunner, code: Float32Array, patches: UInt8Array) -> float:
    """The median distance from a pixel drawn with `code` to the nearest colour of `patches`.

    The code itself reveals nothing: the encoder maps an unknown style close to a stored one.
    """
    rgb = _render_probe_image(runner.file.metadata.resolution_m)
    drawn = denormalise_output(runner.run(MAIN_GRAPH, rgb=rgb[None], code=code[None]))
    rng = np.random.default_rng(0)
    drawn_colours = rng.choice(drawn.reshape(len(drawn), -1).T, COLOUR_SAMPLE_COUNT)
    example_colours = rng.choice(patches.reshape(-1, 3), COLOUR_SAMPLE_COUNT)
    return float(np.median(np.abs(drawn_colours[:, None] - example_colours).max(2).min(1)))


@functools.cache
def _render_probe_image(resolution_m: float) -> UInt8Array:
    """One input tile of the synthetic town."""
    from aeromap.imagery import synthetic

    side_px = round(MODEL_TILE_PX * resolution_m / synthetic.PIXEL_SIZE_M)
    town = synthetic.render_town()
    side_px = min(side_px, *town.shape[:2])
    size = MODEL_TILE_PX, MODEL_TILE_PX
    return np.asarray(cv2.resize(town[:side_px, :side_px], size, interpolation=cv2.INTER_AREA))


def _sample_style_patches(source: Source, metadata: ModelMetadata) -> list[UInt8Array]:
    """Evenly spaced squares of `example_px` without nodata, at the model's resolution."""
    side_px, patches = metadata.example_px, []
    with open_scene(source, ReadOptions(is_map=True)) as scene:
        reader = ResampledImagery(scene, metadata.resolution_m, NODATA_RGB)
        lefts, tops = (_compute_offsets(length_px, side_px) for length_px in reader.window[2:])
        for top, left in itertools.product(tops, lefts):
            window = Window(left, top, left + side_px, top + side_px).intersect(reader.window)
            if (image := reader.read(window)) and image.mask is None:
                patches.append(pad_to_square(image.pixels, side_px))
        if not patches:
            raise ImageryError(f"{scene.name}: every {side_px} px patch of this map has nodata")
    return patches


def _compute_offsets(length_px: int, side_px: int) -> list[int]:
    last_offset = max(0, length_px - side_px)
    count = min(MAX_PATCHES_PER_SIDE, 1 + math.ceil(last_offset / side_px))
    return [int(offset) for offset in np.linspace(0, last_offset, count)]
