"""Open the scenes of the dates, and map each with a job of the pipeline."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely
from affine import Affine

from aeromap.change.cell import Observation
from aeromap.change.comparison import MappedDate
from aeromap.change.frame import FramedScene
from aeromap.change.registration import MAX_OFFSET_M, compute_overlap
from aeromap.core.window import Window
from aeromap.geo.warp import WGS84
from aeromap.imagery.open import open_scene
from aeromap.imagery.options import ReadOptions
from aeromap.imagery.scene import Scene
from aeromap.imagery.sources import Source
from aeromap.pipeline.job import Job
from aeromap.pipeline.journal import Journal, open_journal
from aeromap.pipeline.options import OutputSpec, RenderOptions
from aeromap.pipeline.plan import plan_job
from aeromap.pipeline.probabilities import ProbabilityStore
from aeromap.pipeline.resume import TaskTracker
from aeromap.pipeline.run import JobContext, run_inference
from aeromap.reference.layers import get_scene_bounds
from aeromap.vectorize.features import GeometryArray, Polygons
from aeromap.vectorize.polygons import make_valid, repair_polygons
from aeromap.writers.scene_metadata import trace_valid_region

Sources = Source | Sequence[Source]

# A scene of which the overlap covers less is cropped to it.
MIN_UNCROPPED_FRACTION = 0.25
# The footprint gets vertices at this spacing, so that its edges curve when they are reprojected.
FOOTPRINT_SEGMENT_M = 500


def open_dates(
    before: Sources | None, after: Sources, options: ReadOptions, stack: ExitStack
) -> tuple[Scene | None, Scene]:
    """Open both dates until `stack` closes. One that is much larger is cropped to the other.

    Raises:
        ImageryError: A scene cannot be read, or the two do not overlap.
    """
    if before is None:
        return None, stack.enter_context(open_scene(after, options))
    earlier, later = (stack.enter_context(open_scene(date, options)) for date in (before, after))
    compute_overlap(FramedScene(earlier, earlier), FramedScene(later, earlier))
    return _crop_to_overlap(earlier, later, stack), _crop_to_overlap(later, earlier, stack)


def _crop_to_overlap(scene: Scene, other: Scene, stack: ExitStack) -> Scene:
    crs = scene.grid.crs
    if scene.options.bbox or not (crs and (crs.is_projected or crs.is_geographic)):
        return scene
    overlap = compute_overlap(FramedScene(scene, scene), FramedScene(other, scene))
    if overlap.envelope.area >= MIN_UNCROPPED_FRACTION * scene.area_km2 * 1e6:
        return scene
    left, top, right, bottom = (
        np.divide(overlap.bounds, scene.pixel_size_m * 2).astype(int).tolist()
    )
    window = Window(left, top, right, bottom)
    grid = scene.grid.derive(Affine.translation(left, top), (window.width, window.height))
    bbox = get_scene_bounds(replace(scene, grid=grid), WGS84, MAX_OFFSET_M)
    options = scene.options.model_copy(update={"bbox": bbox})
    return stack.enter_context(open_scene(scene.source, options))


class DateJob:
    """The inference of one date. `stack` closes its journal, which is in memory without a path."""

    def __init__(
        self, scene: Scene, options: RenderOptions, journal_path: Path | None, stack: ExitStack
    ) -> None:
        journal = open_journal(journal_path) if journal_path else Journal()
        self.journal = stack.enter_context(closing(journal))
        self._job = Job(
            plan_job(scene, options, OutputSpec({}, stores_probabilities=True)), journal
        )
        self._tracker = TaskTracker(self._job)
        self.notes = [*scene.notes, *self._job.plan.notes, *self._tracker.notes]

    def run_inference(self, fraction: float, context: JobContext) -> None:
        run_inference(self._job, fraction, self._tracker, context)

    def load_features(self, imagery: FramedScene) -> MappedDate:
        """Merge the stored features, and convert them to the frame of `imagery`."""
        job, scene = self._job, imagery.scene
        batches = [
            (item.buildings.geometry, item.roads.geometry, item.water.geometry, item.cloud.geometry)
            for item in job.renderer.iterate_batches()
        ]

        def convert_geometry(geometry: GeometryArray) -> GeometryArray:
            if scene is imagery.frame:
                return geometry
            return np.asarray(shapely.transform(geometry, imagery.convert_to_frame))

        buildings, roads, water, cloud = (
            convert_geometry(np.concatenate(parts)) for parts in zip(*batches, strict=True)
        )
        region = (
            shapely.box(*scene.grid.window) if job.status.all_valid else trace_valid_region(scene)
        )
        region_m = shapely.transform(region.simplify(1), lambda xy: xy * scene.pixel_size_m)
        outline = np.array([region_m.segmentize(FOOTPRINT_SEGMENT_M)])
        (covered,) = make_valid(convert_geometry(outline))
        visible = covered - shapely.union_all(make_valid(cloud))
        observation = Observation(imagery, ProbabilityStore(job.renderer, self.journal))
        return MappedDate(
            observation, repair_polygons(Polygons(buildings)).geometry, roads, water, visible
        )
