"""Write the outputs of features that were read from a file. It runs no model."""

from dataclasses import replace
from pathlib import Path

from pydantic import PositiveInt

from aeromap.errors import EmptyMapWarning, emit_warning
from aeromap.observer import Observer
from aeromap.pipeline.inputs import list_input_paths, load_optional_reference
from aeromap.pipeline.job import has_detected_features
from aeromap.pipeline.options import OutputSpec
from aeromap.pipeline.result import LazyFeatures, Result, create_result
from aeromap.pipeline.run import FINALIZING_FRACTION, JobContext
from aeromap.pipeline.writer_group import (
    MapContent,
    TileTask,
    WriterGroup,
    create_tile_tasks,
    join_credits,
    open_workspace,
)
from aeromap.reference.apply import apply_reference
from aeromap.rendering.theme import Theme
from aeromap.rendering.tile_renderer import create_vector_tile_function
from aeromap.utils.concurrency import get_cpu_count, map_in_threads
from aeromap.utils.config import Options
from aeromap.writers.vector_reader import StoredMap


class StoredMapOptions(Options):
    """The parameters of `render` that do not select outputs."""

    theme: Theme
    reference: Path | None = None
    attribution: str = ""
    threads: PositiveInt | None = None


def render_stored_map(
    stored: StoredMap, options: StoredMapOptions, outputs: OutputSpec, context: JobContext
) -> Result:
    """Write `stored` to `outputs`, with the renderer and the writers of `run_job`."""
    features, scene, theme = stored.features, stored.scene, options.theme
    credits = [stored.provenance.attribution, options.attribution]
    if reference := load_optional_reference(options.reference, scene):
        features = apply_reference(features, reference)
        credits.append(reference.credit)
    provenance = replace(stored.provenance, attribution=join_credits(*credits))
    content = MapContent(
        scene, provenance, theme, lambda: [features], is_rendered_from_features=True
    )
    thread_count = options.threads or get_cpu_count()
    publisher = context.publisher.with_protected_inputs(list_input_paths(scene, options.reference))
    with open_workspace(outputs, publisher) as workspace:
        # An interrupted `translate` may have left its tiles for the same output.
        workspace.journal.clear()
        workspace.journal.has_resumable_work = False
        writers = WriterGroup(outputs, content, workspace, thread_count)
        context.observer.assumed(scene.name, scene.notes)
        if tiles := writers.list_map_tiles(scene.grid.window):
            labeller = writers.collect_names().create_labeller(theme, scene)
            render_tile = create_vector_tile_function(features, theme, scene, labeller)
            tasks = create_tile_tasks(tiles, render_tile, all_valid=False)
            run_tile_tasks(tasks, thread_count, 1 - FINALIZING_FRACTION, context.observer)
        retained = LazyFeatures(lambda: [features], scene, theme)
        result = create_result(writers.finalize(), scene, list(scene.notes), retained)
        context.observer.advanced(FINALIZING_FRACTION if tiles else 1)
    for path in result.outputs:
        context.observer.wrote(path)
    if is_empty := not has_detected_features(features):
        emit_warning(EmptyMapWarning(f"{scene.name}: the map is empty; the file has no features"))
    return replace(result, is_empty=is_empty)


def run_tile_tasks(
    tasks: list[TileTask], thread_count: int, fraction: float, observer: Observer
) -> None:
    """Run `tasks` in this process. They account for `fraction` of the progress."""

    def run_task(task: TileTask) -> None:
        task()
        observer.advanced(fraction / len(tasks))

    map_in_threads(run_task, tasks, thread_count)
