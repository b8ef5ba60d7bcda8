"""Run the job of one open scene, and publish its outputs."""

from contextlib import nullcontext
from dataclasses import dataclass, field, replace

from aeromap.errors import ImageryError
from aeromap.imagery.scene import Scene
from aeromap.observer import Observer
from aeromap.pipeline.executors.base import Executor
from aeromap.pipeline.executors.local import LocalExecutor
from aeromap.pipeline.inputs import list_input_paths, load_optional_reference
from aeromap.pipeline.job import Job, Stage, Task, TaskResult
from aeromap.pipeline.options import OutputSpec, RenderOptions
from aeromap.pipeline.plan import plan_job
from aeromap.pipeline.result import Result, create_result
from aeromap.pipeline.resume import TaskTracker
from aeromap.pipeline.sinks import compute_diversity
from aeromap.pipeline.writer_group import open_workspace
from aeromap.publishing.publisher import OutputPublisher

# The fractions of a job's progress that these steps account for.
RENDERING_FRACTION, FINALIZING_FRACTION = 0.3, 0.1


@dataclass(frozen=True)
class JobContext:
    """Where a job runs, which files it may replace, and what receives its progress."""

    executor: Executor = field(default_factory=LocalExecutor)
    publisher: OutputPublisher = field(default_factory=lambda: OutputPublisher([], overwrite=False))
    observer: Observer = field(default_factory=Observer)


def run_job(
    scene: Scene, options: RenderOptions, outputs: OutputSpec, context: JobContext | None = None
) -> Result:
    """Render `scene` to `outputs`, resuming an interrupted job on the same paths.

    Raises:
        SettingsError: The model cannot produce `outputs`.
        ImageryError: The scene is corrupt or has no valid pixels.
        DatasetError: The reference is unreadable or covers another place.
        OutputError: An output cannot be written.
    """
    context = context or JobContext()
    plan = plan_job(scene, options, outputs)
    reference = load_optional_reference(options.reference, plan.scene)
    publisher = context.publisher.with_protected_inputs(list_input_paths(scene, options.reference))
    with open_workspace(outputs, publisher) as workspace:
        job = Job(plan, workspace.journal, workspace.staged_paths, reference)
        tracker = TaskTracker(job)
        notes = [*scene.notes, *plan.notes, *tracker.notes]
        context.observer.assumed(scene.name, notes)
        rendering_fraction = RENDERING_FRACTION if plan.renders_features else 0
        inference_fraction = 1 - FINALIZING_FRACTION - rendering_fraction
        run_inference(job, inference_fraction, tracker, context)
        if len(job.inference_tasks) > 1:  # For a smaller scene, reloading would cost more.
            options.model.runner.close_sessions()  # Rendering reuses its memory.
        with job.renderer.merge_scene() if plan.merges_scene else nullcontext():
            if reference and plan.renders_features:
                job.renderer.set_names(job.writers.collect_names())
            _run_stage(job, job.create_rendering_tasks(), rendering_fraction, tracker, context)
            result = _finalize_job(job, tracker, notes)
        context.observer.advanced(FINALIZING_FRACTION)
    for path in result.outputs:
        context.observer.wrote(path)
    return result


def run_inference(job: Job, fraction: float, tracker: TaskTracker, context: JobContext) -> None:
    """Run the pending inference tasks, which account for `fraction` of the progress."""
    _run_stage(job, job.inference_tasks, fraction, tracker, context)
    job.status.all_valid = _validate_coverage(job, tracker)


def _run_stage(
    job: Job, tasks: list[Task], fraction: float, tracker: TaskTracker, context: JobContext
) -> None:
    def on_complete(task: Task, result: TaskResult) -> None:
        tracker.record_result(task, result)
        context.observer.advanced(fraction / len(tasks))

    pending_tasks = tracker.select_pending(tasks)
    if len(pending_tasks) < len(tasks):
        context.observer.advanced(fraction * (1 - len(pending_tasks) / len(tasks)))
    context.executor.run_tasks(job, pending_tasks, on_complete)


def _validate_coverage(job: Job, tracker: TaskTracker) -> bool:
    """Raise `ImageryError` if no pixel is valid. Return whether all of them are."""
    results = tracker.results.values()
    if not any(result.any_valid for result in results):
        job.journal.has_resumable_work = False
        name = job.plan.scene.name
        raise ImageryError(f"{name}: has no valid pixels: all are nodata or transparent")
    return all(result.all_valid for result in results)


def _finalize_job(job: Job, tracker: TaskTracker, notes: list[str]) -> Result:
    result = create_result(
        job.writers.finalize(), job.plan.output_scene, notes, job.retain_features()
    )
    diversity = compute_diversity(job.deviation_store)
    return replace(result, diversity=diversity, is_empty=_is_map_empty(job, tracker))


def _is_map_empty(job: Job, tracker: TaskTracker) -> bool:
    """Vectorization removes small regions, so features decide if the map is made from them."""
    stages = {key[0] for key, result in tracker.results.items() if result.has_content}
    if Stage.INFERENCE not in stages:
        return True
    return job.plan.stores_features and not (
        Stage.RENDERING in stages or job.status.has_written_features
    )
