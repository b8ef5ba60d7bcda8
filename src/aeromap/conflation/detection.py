"""The two inputs of a conflation: imagery, on which the pipeline runs, and a vector file."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Protocol

from affine import Affine

from aeromap.formats.provenance import Provenance
from aeromap.geo.area import load_area
from aeromap.imagery.crop import crop_scene
from aeromap.imagery.options import ReadOptions
from aeromap.imagery.scene import Scene
from aeromap.pipeline.job import Job
from aeromap.pipeline.journal import Journal
from aeromap.pipeline.options import OutputSpec, RenderOptions
from aeromap.pipeline.plan import plan_job
from aeromap.pipeline.resume import TaskTracker
from aeromap.pipeline.run import JobContext, run_inference
from aeromap.rendering.layers import LayerName
from aeromap.vectorize.features import Features, transform_geometries
from aeromap.writers.vector_reader import StoredMap

# The plan of a vector output stores the features in the journal. The file is never written.
FEATURE_OUTPUTS = OutputSpec({LayerName.MAP: Path("features.gpkg")})


class Detection(NamedTuple):
    """`all_valid` is whether the scene is known to have no nodata."""

    features: Features
    all_valid: bool
    notes: list[str]


class Detector(Protocol):
    @property
    def scene(self) -> Scene: ...

    @property
    def provenance(self) -> Provenance: ...

    def detect_features(self, journal: Journal, fraction: float, context: JobContext) -> Detection:
        """Return the features of `scene`. It accounts for `fraction` of the progress."""


class ImageryDetector:
    """Runs the inference stage of `translate`, which can resume and run on a cluster."""

    def __init__(self, scene: Scene, options: RenderOptions) -> None:
        self.scene, self.provenance = scene, Provenance(options.model.identity)
        self._plan = plan_job(scene, options, FEATURE_OUTPUTS)

    def detect_features(self, journal: Journal, fraction: float, context: JobContext) -> Detection:
        job = Job(self._plan, journal)
        tracker = TaskTracker(job)
        notes = [*self.scene.notes, *self._plan.notes, *tracker.notes]
        context.observer.assumed(self.scene.name, notes)
        run_inference(job, fraction, tracker, context)
        batches = [
            Features(batch.roads, batch.buildings, batch.water, cloud=batch.cloud)
            for batch in job.renderer.iterate_batches()
        ]
        return Detection(Features.concatenate(batches), job.status.all_valid, notes)


@dataclass(frozen=True)
class StoredDetector:
    scene: Scene
    provenance: Provenance
    features: Features

    def detect_features(self, journal: Journal, fraction: float, context: JobContext) -> Detection:
        journal.has_resumable_work = False
        context.observer.assumed(self.scene.name, self.scene.notes)
        context.observer.advanced(fraction)
        return Detection(self.features, False, self.scene.notes)


def create_stored_detector(stored: StoredMap, options: ReadOptions) -> StoredDetector:
    """Limit the scene to the `bbox` and `aoi` of `options`. Features outside it are context."""
    scene, features = replace(stored.scene, options=options), stored.features
    if options.bbox or options.aoi is not None:
        scene = crop_scene(scene, load_area(options.bbox, options.aoi))
        assert scene.context
        (left, top, *_), (width_m, height_m) = scene.context.window, scene.pixel_size_m
        shift = Affine.translation(-left * width_m, -top * height_m)
        tables = (
            replace(table, geometry=transform_geometries(table.geometry, shift))
            for table in vars(features).values()
        )
        features = Features(*tables)
    return StoredDetector(scene, stored.provenance, features)
