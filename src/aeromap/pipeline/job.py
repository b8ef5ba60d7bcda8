"""The tasks of one scene's map, which can run in any process and, within a stage, in any order.

Each task writes its output to the journal. `Job.writers` assembles the outputs from it.
"""

import enum
import functools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from isal import isal_zlib

from aeromap.core.tile import Tile
from aeromap.core.window import Window
from aeromap.formats.provenance import Provenance
from aeromap.inference.base import Prediction, ReadInput
from aeromap.pipeline.journal import Journal, Record, SqliteTileStore
from aeromap.pipeline.options import Output
from aeromap.pipeline.plan import JobPlan
from aeromap.pipeline.probabilities import ProbabilityStore
from aeromap.pipeline.result import MAX_RETAINED_FEATURE_BYTES, LazyFeatures
from aeromap.pipeline.sinks import FeatureSink, RasterSink, TileSink, UncertaintySink
from aeromap.pipeline.writer_group import (
    MapContent,
    TileTask,
    Workspace,
    WriterGroup,
    create_tile_tasks,
    join_credits,
)
from aeromap.reference.data import Reference
from aeromap.rendering.layers import LayerName
from aeromap.rendering.tile_renderer import TileRenderer, get_bounding_window
from aeromap.vectorize.features import Features


class Stage(enum.IntEnum):
    INFERENCE = 0
    RENDERING = 1  # Only for a map that is rendered from features.


class Task(NamedTuple):
    """`all_valid` tells a rendering task that the scene has no nodata."""

    stage: Stage
    window: Window
    all_valid: bool = False


class TaskResult(NamedTuple):
    any_valid: bool = False
    all_valid: bool = True
    checksum: int = 0
    has_content: bool = False


StartTask = Callable[[], tuple[TaskResult, list[TileTask]]]


@dataclass
class JobStatus:
    """What a job and its writers share. It has no reference to the job, which would be a cycle.

    Attributes:
        all_valid: Whether the inference stage is complete and has found no nodata.
        has_written_features: Whether a writer has read any detected feature.
    """

    all_valid: bool = False
    has_written_features: bool = False

    def iterate_batches(self, renderer: TileRenderer) -> Iterator[Features]:
        for features in renderer.iterate_batches():
            self.has_written_features |= has_detected_features(features)
            yield features


class Job:
    """Executes `plan`. `staged_paths` has the path of each file; a cluster worker has none.

    `reference` is the content of `plan.options.reference`.
    """

    def __init__(
        self,
        plan: JobPlan,
        journal: Journal,
        staged_paths: Mapping[str, Path] = {},
        reference: Reference | None = None,
    ) -> None:
        self.plan, self.journal = plan, journal
        self.inference_tasks = [Task(Stage.INFERENCE, window) for window in plan.windows]
        self.deviation_store = SqliteTileStore(journal, "diversity")
        self.status = status = JobStatus()
        options = plan.options
        self._feature_tiles = SqliteTileStore(journal, "traced")
        self.renderer = TileRenderer(
            plan.predictor, options.effective_theme, self._feature_tiles, reference
        )
        attribution = join_credits(options.attribution, reference.credit if reference else "")
        get_batches = functools.partial(status.iterate_batches, self.renderer)
        content = MapContent(
            scene=plan.output_scene,
            provenance=Provenance(options.model.identity, attribution),
            theme=self.renderer.theme,
            get_feature_batches=get_batches if plan.stores_features else None,
            is_rendered_from_features=plan.renders_features,
            is_all_valid=lambda: status.all_valid,
            crop_window=plan.output_window if plan.outputs.anchor else None,
        )
        workspace = Workspace(journal, staged_paths)
        self.writers = WriterGroup(plan.outputs, content, workspace, options.model.thread_count)
        self._sinks: list[TileSink] = [FeatureSink(self.renderer)] if plan.stores_features else []
        if plan.outputs.stores_probabilities:
            self._sinks = [ProbabilityStore(self.renderer, journal)]
        self._sinks += map(self._create_raster_sink, plan.patch_outputs)

    def create_rendering_tasks(self) -> list[Task]:
        if not self.plan.renders_features:
            return []
        windows = self.renderer.feature_store.get_block_windows()
        return [Task(Stage.RENDERING, window, self.status.all_valid) for window in windows]

    def get_input_records(self, task: Task) -> list[Record]:
        """Return the journal records that `task` reads."""
        if task.stage == Stage.INFERENCE or not (tiles := self.writers.list_map_tiles(task.window)):
            return []
        store = self._feature_tiles
        window = get_bounding_window(tile for _, tile in tiles)
        keys = self.renderer.feature_store.get_input_keys(window)
        return [(store.name, *key, data) for key in keys if (data := store.get(key)) is not None]

    def prefetch_task(self, task: Task) -> StartTask:
        """Read the imagery or merge the features of `task`. Return a function that runs the model.

        That function returns the result and one callable per tile, which may run concurrently.
        """
        if task.stage == Stage.RENDERING:
            started_task = self._start_rendering(task)
            return lambda: started_task
        sink_tiles = [(sink, tile) for sink in self._sinks for tile in sink.get_tiles(task.window)]
        if not sink_tiles:
            return lambda: (TaskResult(), [])
        predictor, window = self.plan.predictor, get_bounding_window(tile for _, tile in sink_tiles)
        read_input = functools.cache(predictor.read_input)
        predict = predictor.prefetch(window, read_input)
        checksum = self.compute_checksum(task, read_input)

        def start_task() -> tuple[TaskResult, list[TileTask]]:
            if (prediction := predict()) is None:
                return TaskResult(all_valid=False, checksum=checksum), []
            result = TaskResult(True, prediction.all_valid, checksum, prediction.has_content())
            return result, [functools.partial(_feed_sink, prediction, *pair) for pair in sink_tiles]

        return start_task

    def compute_checksum(self, task: Task, read_input: ReadInput) -> int:
        """The CRC-32 of an inference task's input, or 0 if a local file would reveal a change."""
        plan = self.plan
        if plan.scene.is_local or not plan.outputs.has_only_files:
            return 0
        tiles = [tile for sink in self._sinks for tile in sink.get_tiles(task.window)]
        image = read_input(get_bounding_window(tiles)) if tiles else None
        return int(isal_zlib.crc32(image.pixels.data)) if image else 0

    def retain_features(self) -> LazyFeatures | None:
        """Copy the features out of the journal, unless there are none or they are too large."""
        theme, store = self.renderer.theme, self._feature_tiles
        if not (self.plan.stores_features and theme):
            return None
        if store.get_total_size() > MAX_RETAINED_FEATURE_BYTES:
            return None
        get_batches = self.renderer.detach_features(store.copy_to_memory())
        return LazyFeatures(get_batches, self.plan.scene, theme)

    def _create_raster_sink(self, output: Output) -> RasterSink:
        arguments = self.renderer, output.layer, self.writers.get_raster_writer(output)
        if output.layer == LayerName.UNCERTAINTY:
            return UncertaintySink(*arguments, self.deviation_store)
        return RasterSink(*arguments)

    def _start_rendering(self, task: Task) -> tuple[TaskResult, list[TileTask]]:
        if not (tiles := self.writers.list_map_tiles(task.window)):
            return TaskResult(), []
        renderer, window = self.renderer, get_bounding_window(tile for _, tile in tiles)
        features = renderer.load_features(renderer.feature_store.get_context_range(window))
        result = TaskResult(has_content=has_detected_features(features))
        return result, create_tile_tasks(tiles, renderer.bind_features(features), task.all_valid)


def has_detected_features(features: Features) -> bool:
    """Whether any layer has a feature, except those that only reference data supplies."""
    tables = (table for name, table in vars(features).items() if name not in ("railways", "places"))
    return any(len(table.geometry) for table in tables)


def _feed_sink(prediction: Prediction, sink: TileSink, tile: Tile) -> None:
    if patch := prediction.extract_patch(tile):
        sink.consume_patch(tile, patch)
