"""Map adjacent tiles of a directory in one job, and crop the map of each tile from its result.

A job reads several hundred metres around its scene, which is many times the area of a small tile.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from aeromap.core.window import Window
from aeromap.errors import ImageryError
from aeromap.formats.provenance import Provenance
from aeromap.geo.grid import Grid
from aeromap.geo.warp import apply_affine, warp_affine
from aeromap.imagery.directory import DirectoryScene
from aeromap.imagery.member import resolve_pixel_size
from aeromap.imagery.mosaic import ALIGNMENT_DECIMALS
from aeromap.imagery.options import ReadOptions
from aeromap.imagery.scene import Scene
from aeromap.pipeline.inputs import list_input_paths
from aeromap.pipeline.options import OutputSpec, RenderOptions
from aeromap.pipeline.result import Result
from aeromap.pipeline.run import JobContext
from aeromap.pipeline.surroundings import Anchor, list_source_paths
from aeromap.pipeline.writer_group import MapContent, WriterGroup, open_workspace
from aeromap.rendering.layers import LayerName

# With its neighbours, a block then stays under the 256 open files that macOS allows by default.
MAX_TILES_PER_SIDE = 8
# The maps of a block are held in memory. Those of coarse imagery are upsampled.
MAX_SIDE_PX, MAX_SIDE_M = 4096, 4096.0


@dataclass(frozen=True)
class Block:
    """The scenes at `indices`, which share a pixel lattice and do not overlap, as one mosaic."""

    indices: Sequence[int]
    source: list[Path]
    options: ReadOptions
    name: str


def plan_blocks(scenes: Sequence[DirectoryScene], anchors: Sequence[Anchor | None]) -> list[Block]:
    """The blocks of two or more `scenes`. They do not depend on which maps are complete."""
    groups: dict[object, dict[int, Grid]] = defaultdict(dict)
    for index, (scene, anchor) in enumerate(zip(scenes, anchors, strict=True)):
        if anchor and (grid := scene.grid) and (transform := grid.transform):
            terms = (f"{term:.7g}" for term in (transform.a, transform.b, transform.d, transform.e))
            groups[anchor, str(grid.crs), *terms][index] = grid
    blocks = []
    for grids in groups.values():
        first = scenes[min(grids)]
        with suppress(ImageryError):  # The job of each scene reports an invalid resolution.
            pixel_size_m, _ = resolve_pixel_size(grids[min(grids)], "", first.options)
            max_side_px = min(MAX_SIDE_PX, MAX_SIDE_M / max(pixel_size_m))
            members = _partition_windows(_get_aligned_windows(grids), max_side_px)
            blocks += [_create_block(scenes, indices) for indices in members if len(indices) > 1]
    return blocks


def write_cropped_outputs(
    block_result: Result,
    scene: Scene,
    options: RenderOptions,
    outputs: OutputSpec,
    context: JobContext,
) -> Result:
    """Write the part of the arrays of `block_result` that covers `scene` to `outputs`."""
    assert block_result.transform and scene.grid.transform
    to_block = ~block_result.transform @ scene.grid.transform
    arrays = {
        LayerName.MAP: block_result.pixels,
        LayerName.CONFIDENCE: block_result.confidence,
        LayerName.CLASSES: block_result.classes,
        LayerName.UNCERTAINTY: block_result.uncertainty,
    }
    provenance = Provenance(options.model.identity, options.attribution)
    content = MapContent(scene, provenance, options.effective_theme, None, False)
    publisher = context.publisher.with_protected_inputs(list_input_paths(scene, None))
    with open_workspace(outputs, publisher) as workspace:
        writers = WriterGroup(outputs, content, workspace, thread_count=1)
        for output in outputs.list_outputs():
            writer, array = writers.get_raster_writer(output), arrays[output.layer]
            assert array is not None
            for tile in writer.get_tiles(scene.grid.window):
                pixels = warp_affine(array, to_block @ tile.to_scene, tile.size, cv2.INTER_NEAREST)
                writer.write_tile(tile, np.atleast_3d(pixels))
        paths = [output.path for output, _ in writers.finalize() if output.path]
    context.observer.assumed(scene.name, block_result.notes)
    context.observer.advanced(1)
    for path in paths:
        context.observer.wrote(path)
    return Result(
        paths, block_result.notes, diversity=block_result.diversity, is_empty=block_result.is_empty
    )


def _get_aligned_windows(grids: dict[int, Grid]) -> dict[int, Window]:
    """The window of each of `grids` on the first one, if it is offset by whole pixels."""
    transforms = [grid.transform for grid in grids.values() if grid.transform]
    offsets = apply_affine(~transforms[0], np.array([(item.c, item.f) for item in transforms]))
    return {
        index: Window(int(x), int(y), int(x) + grid.width, int(y) + grid.height)
        for (index, grid), (x, y) in zip(
            grids.items(), offsets.round(ALIGNMENT_DECIMALS).tolist(), strict=True
        )
        if x.is_integer() and y.is_integer()
    }


def _partition_windows(windows: dict[int, Window], max_side_px: float) -> Iterator[Sequence[int]]:
    """Group the keys of `windows` by the cell of a lattice, without any that overlap."""
    origins = np.array([(window.left, window.top) for window in windows.values()])
    sizes = np.array([(window.width, window.height) for window in windows.values()])
    tile_size = np.median(sizes, axis=0)
    cell_size = tile_size * (max_side_px // tile_size).clip(1, MAX_TILES_PER_SIDE)
    cell_indices = (origins - origins.min(0)) // cell_size
    cells = defaultdict(list)
    for (index, window), cell in zip(windows.items(), cell_indices.tolist(), strict=True):
        if max(window.width, window.height) <= max_side_px / 2:
            cells[tuple(cell)].append(index)
    for cell_members in cells.values():
        for indices in itertools.batched(cell_members, MAX_TILES_PER_SIDE**2, strict=False):
            overlapping = {
                index
                for pair in itertools.combinations(indices, 2)
                if not windows[pair[0]].intersect(windows[pair[1]]).is_empty
                for index in pair
            }
            yield [index for index in indices if index not in overlapping]


def _create_block(scenes: Sequence[DirectoryScene], indices: Sequence[int]) -> Block:
    members = [scenes[index] for index in indices]
    paths = [path.absolute() for scene in members for path in list_source_paths(scene)]
    neighbours = {path for scene in members for path in scene.options.neighbours}.difference(paths)
    options = members[0].options.model_copy(update={"neighbours": tuple(sorted(neighbours))})
    name = f"{members[0].path} and {len(members) - 1} adjacent image(s)"
    return Block(indices, paths, options, name)
