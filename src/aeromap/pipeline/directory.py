"""Translate each image of a directory to a map of its own."""

import collections
import functools
import statistics
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import override

from aeromap.errors import (
    AeromapError,
    DatasetError,
    FolderError,
    ImageryError,
    OutputError,
    ReferenceWarning,
    emit_warning,
)
from aeromap.imagery.directory import DirectoryScene, plan_directory
from aeromap.imagery.open import open_scene
from aeromap.imagery.options import ReadOptions
from aeromap.imagery.scene import Scene
from aeromap.observer import Observer
from aeromap.pipeline.blocks import Block, plan_blocks, write_cropped_outputs
from aeromap.pipeline.completion import CompletionMarker
from aeromap.pipeline.executors.local import LocalExecutor
from aeromap.pipeline.options import OutputSpec, RenderOptions
from aeromap.pipeline.result import Result
from aeromap.pipeline.run import JobContext
from aeromap.pipeline.surroundings import find_anchors, list_source_paths
from aeromap.pipeline.translation import run_and_warn
from aeromap.publishing.sidecars import get_sidecar_paths
from aeromap.rendering.layers import LayerName
from aeromap.utils.cache import LruCache
from aeromap.utils.concurrency import map_in_threads

MAX_CONCURRENT_FILES = 4
# The last scenes of one block are written while the next block is mapped.
CACHED_BLOCK_COUNT = 2
SKIPPED_NOTE = "skipped: each map that an earlier run completed (`overwrite`)"


def translate_directory(
    images: list[Path],
    read_options: ReadOptions,
    render_options: RenderOptions,
    output_directories: Mapping[LayerName, Path],
    context: JobContext,
    skips_complete: bool,
) -> Result:
    """Write one file per image and layer. After all images, raise `FolderError` if any failed.

    With `skips_complete`, a file from an earlier run with the same inputs and options is kept.
    """
    render_options.validate_layers(output_directories)
    if len({path.resolve() for path in output_directories.values()}) < len(output_directories):
        raise OutputError("the maps and each other layer need a directory of their own")
    for directory in output_directories.values():
        if directory.is_file():
            raise OutputError(f"{directory}: is a file, but a directory input needs a directory")
    scenes = plan_directory(images, read_options)
    batch = _Batch(scenes, render_options, output_directories, context, skips_complete)
    results = batch.translate_scenes(range(len(scenes)), uses_reference=True)
    # A reference that suits other images is valid, and only has no features on these.
    if any(isinstance(result, Result) for result in results.values()):
        errors = {index: item for index, item in results.items() if isinstance(item, DatasetError)}
        for index, error in errors.items():
            message = f"{scenes[index].path}: mapped without names: {error}"
            emit_warning(ReferenceWarning(message))
        results |= batch.translate_scenes(list(errors), uses_reference=False)
    for result in results.values():
        if isinstance(result, DatasetError):
            context.observer.failed(result)
    return _merge_results(list(results.values()))


class _Batch:
    """The jobs of one call of `translate_directory`, which has the same parameters."""

    def __init__(
        self,
        scenes: list[DirectoryScene],
        options: RenderOptions,
        directories: Mapping[LayerName, Path],
        context: JobContext,
        skips_complete: bool,
    ) -> None:
        self._scenes, self._options, self._directories = scenes, options, directories
        self._skips_complete, self._anchors = skips_complete, find_anchors(scenes)
        blocks = plan_blocks(scenes, self._anchors)
        self._blocks = {index: block for block in blocks for index in block.indices}
        self._block_results: LruCache[Result | None] = LruCache(CACHED_BLOCK_COUNT)
        self._stem_counts = collections.Counter(item.path.stem.casefold() for item in scenes)
        images = [image for item in scenes for image in list_source_paths(item)]
        sidecars = [sidecar for image in images for sidecar in get_sidecar_paths(image)]
        publisher = context.publisher.with_protected_inputs([*images, *sidecars])
        self._context = replace(context, publisher=publisher)

    def translate_scenes(
        self, indices: Sequence[int], uses_reference: bool
    ) -> dict[int, Result | AeromapError]:
        """Report each error to the observer, except a `DatasetError`, which is the reference's."""
        cancel_event, observer = threading.Event(), self._context.observer
        image_observer = _ImageObserver(observer, len(self._scenes), cancel_event)
        context, options = replace(self._context, observer=image_observer), self._options
        if not uses_reference:
            options = options.model_copy(update={"reference": None, "draw": "vectors"})

        def translate_or_report(index: int) -> Result | AeromapError:
            try:
                return self._translate_scene(index, options, context)
            except AeromapError as error:
                if not isinstance(error, DatasetError):
                    observer.failed(error)
                return error

        thread_count = min(options.model.thread_count, MAX_CONCURRENT_FILES)
        order = sorted(
            indices, key=lambda i: self._blocks[i].indices[0] if i in self._blocks else i
        )
        results = map_in_threads(translate_or_report, order, thread_count, cancel_event)
        return dict(sorted(zip(order, results, strict=True)))

    def _translate_scene(self, index: int, options: RenderOptions, context: JobContext) -> Result:
        item, block = self._scenes[index], self._blocks.get(index)
        name, neighbours = str(item.path), item.options.neighbours
        # The job of a block opens the neighbours once for all of its scenes.
        read_options = item.options.model_copy(update={"neighbours": () if block else neighbours})
        with ExitStack() as stack:
            scene = stack.enter_context(open_scene(item.source, read_options, name))
            if block:
                scene = replace(scene, files=[*scene.files, *neighbours], options=item.options)
            paths = self._get_output_paths(item.path, scene)
            marker = CompletionMarker(scene, self._options)
            skipped = list(
                filter(marker.is_complete, paths.values() if self._skips_complete else ())
            )
            missing = {layer: path for layer, path in paths.items() if path not in skipped}
            if not missing:
                context.observer.assumed(str(item.path.parent), [SKIPPED_NOTE])
                context.observer.advanced(1)
                return Result([], [SKIPPED_NOTE], skipped=skipped)
            outputs = OutputSpec(missing, tags=marker.tags, anchor=self._anchors[index])
            if block:
                for path in missing.values():
                    context.publisher.validate_path(path)
                map_block = functools.partial(self._map_block, block, context)
                if block_result := self._block_results.get(block.indices[0], map_block):
                    result = write_cropped_outputs(block_result, scene, options, outputs, context)
                    return replace(result, skipped=skipped)
                scene = stack.enter_context(open_scene(item.source, item.options, name))
            result = run_and_warn(scene, options, outputs, context)
        return replace(result, skipped=skipped, _features=None)

    def _map_block(self, block: Block, context: JobContext) -> Result | None:
        """The arrays of all layers, or None if each scene needs a job of its own.

        A cluster returns no arrays, labels must fit in their own map, and a corrupt image must not
        fail the others.
        """
        if self._options.reference or not isinstance(context.executor, LocalExecutor):
            return None
        outputs = OutputSpec(
            dict.fromkeys(self._directories), anchor=self._anchors[block.indices[0]]
        )
        context = replace(context, observer=_BlockObserver(context.observer))
        with suppress(ImageryError), open_scene(block.source, block.options, block.name) as scene:
            return replace(run_and_warn(scene, self._options, outputs, context), _features=None)
        return None

    def _get_output_paths(self, image: Path, scene: Scene) -> dict[LayerName, Path]:
        # The outputs of a.jpg and a.png would collide, so each keeps its suffix.
        stem = image.name if self._stem_counts[image.stem.casefold()] > 1 else image.stem
        paths = {layer: path / f"{stem}.tif" for layer, path in self._directories.items()}
        if scene.grid.transform is None:
            paths[LayerName.MAP] = paths[LayerName.MAP].with_suffix(".png")
        return paths


@dataclass(frozen=True)
class _ImageObserver(Observer):
    """Scales one image's progress to the directory's, and cancels its job on `cancel_event`."""

    observer: Observer
    image_count: int
    cancel_event: threading.Event

    @override
    def assumed(self, source: str, notes: list[str]) -> None:
        self.observer.assumed(source, notes)

    @override
    def advanced(self, share: float) -> None:
        if self.cancel_event.is_set():
            raise CancelledError
        self.observer.advanced(share / self.image_count)

    @override
    def wrote(self, path: Path) -> None:
        self.observer.wrote(path)


@dataclass(frozen=True)
class _BlockObserver(Observer):
    """Lets `observer` cancel the job of a block. Its scenes report the notes and the progress."""

    observer: Observer

    @override
    def advanced(self, share: float) -> None:
        self.observer.advanced(0)


def _merge_results(results_or_errors: list[Result | AeromapError]) -> Result:
    results = [item for item in results_or_errors if isinstance(item, Result)]
    outputs = [path for result in results for path in result.outputs]
    if failures := [item for item in results_or_errors if isinstance(item, AeromapError)]:
        raise FolderError(failures, outputs)
    diversities = [result.diversity for result in results if result.diversity is not None]
    return Result(
        outputs=outputs,
        notes=list(dict.fromkeys(note for result in results for note in result.notes)),
        diversity=statistics.fmean(diversities) if diversities else None,
        is_empty=all(result.is_empty for result in results),
        skipped=[path for result in results for path in result.skipped],
    )
