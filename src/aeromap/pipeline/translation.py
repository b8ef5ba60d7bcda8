"""Translate one scene, and warn if its map is empty."""

from collections.abc import Sequence

from aeromap.errors import EmptyMapWarning, emit_warning
from aeromap.imagery.open import open_scene
from aeromap.imagery.options import ReadOptions
from aeromap.imagery.scene import Scene
from aeromap.imagery.sources import Source
from aeromap.pipeline.options import OutputSpec, RenderOptions
from aeromap.pipeline.result import Result
from aeromap.pipeline.run import JobContext, run_job


def translate_scene(
    source: Source | Sequence[Source],
    read_options: ReadOptions,
    render_options: RenderOptions,
    outputs: OutputSpec,
    context: JobContext,
) -> Result:
    """Render one raster, or a mosaic of several, to `outputs`."""
    with open_scene(source, read_options) as scene:
        return run_and_warn(scene, render_options, outputs, context)


def run_and_warn(
    scene: Scene, options: RenderOptions, outputs: OutputSpec, context: JobContext
) -> Result:
    """`run_job`, and an `EmptyMapWarning` if the map has no features."""
    result = run_job(scene, options, outputs, context)
    if result.is_empty:
        hint = "if that is wrong, check `resolution`, `bands` and `stretch`"
        emit_warning(EmptyMapWarning(f"{scene.name}: the map is empty; {hint}"))
    return result
