"""Write the map of a scene, or of a box in it, to a file."""

import re
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from aeromap.core.tile_matrix import LonLatBounds
from aeromap.errors import AeromapError, DatasetError, OutputError
from aeromap.imagery.open import open_scene
from aeromap.imagery.scene import Scene
from aeromap.observer import Observer
from aeromap.pipeline.job import Job
from aeromap.pipeline.journal import Journal
from aeromap.pipeline.options import PRINT_SUFFIXES, OutputSpec, RenderOptions
from aeromap.pipeline.plan import plan_job
from aeromap.pipeline.run import JobContext, run_job
from aeromap.printing.options import PrintOptions
from aeromap.rendering.layers import LayerName
from aeromap.server.imagery_source import ImagerySource
from aeromap.writers.registry import FILE_FORMATS

MAX_DOWNLOAD_KM2 = 500


class ExportProgress(Observer):
    """Once `is_cancelled` is set, the job stops after its current task."""

    def __init__(self) -> None:
        self.fraction, self.is_cancelled = 0.0, False

    def advanced(self, share: float) -> None:
        if self.is_cancelled:
            raise CancelledError
        self.fraction = min(1.0, self.fraction + share)


@dataclass(frozen=True)
class Export:
    """The map of `imagery` in `bounds`, or all of it for None."""

    imagery: ImagerySource
    options: RenderOptions
    bounds: LonLatBounds | None

    def write(self, path: Path, print_options: PrintOptions, progress: ExportProgress) -> None:
        outputs = OutputSpec({LayerName.MAP: path})
        if path.suffix in PRINT_SUFFIXES:
            outputs = OutputSpec({LayerName.MAP: path}, print_options=print_options)
        with self._open_scene() as scene:
            options, context = self._get_job_options(), JobContext(observer=progress)
            try:
                run_job(scene, options, outputs, context)
            except DatasetError:  # The reference is valid for the scene, but not for the box.
                if not (self.bounds and options.reference):
                    raise
                run_job(scene, options.model_copy(update={"reference": None}), outputs, context)

    def list_formats(self) -> list[dict[str, str | None]]:
        """Describe each format. `reason` says why it cannot be written, or is None."""
        with self._open_scene() as scene:
            return [
                {"name": row.name, "suffix": suffix[1:], "reason": self._find_error(scene, suffix)}
                for row in FILE_FORMATS
                for suffix in row.suffixes[:1]
            ]

    def _find_error(self, scene: Scene, suffix: str) -> str | None:
        """Set up the job without running it, which applies the checks of the format's writer."""
        path = Path(f"map{suffix}")
        try:
            plan = plan_job(scene, self._get_job_options(), OutputSpec({LayerName.MAP: path}))
            with closing(Journal()) as journal:
                Job(plan, journal)
        except AeromapError as error:
            return str(error).removeprefix(f"{scene.name}: ")
        return None

    def _get_job_options(self) -> RenderOptions:
        return self.options.model_copy(update={"attribution": self.imagery.attribution})

    @contextmanager
    def _open_scene(self) -> Iterator[Scene]:
        scene = self.imagery.scene
        if self.bounds is None:
            yield _validate_area(scene)
            return
        west, south, east, north = self.imagery.clip_bounds(self.bounds)
        bbox = (west + 180) % 360 - 180, south, 180 - (180 - east) % 360, north
        options = scene.options.model_copy(update={"bbox": bbox})
        with open_scene(scene.source, options, scene.name) as cropped_scene:
            yield _validate_area(cropped_scene)


def format_file_name(source_name: str, *parts: str | None) -> str:
    """Join the stem of `source_name` with `parts`, such as the names of a model and a theme."""
    words = (
        re.sub(r"[^\w.]+", "-", re.sub(r"\.(aeromap|toml)\b", "", part)) for part in parts if part
    )
    return "-".join([Path(source_name).stem, *words])


def _validate_area(scene: Scene) -> Scene:
    if scene.area_km2 > MAX_DOWNLOAD_KM2:
        raise OutputError(
            f"the area is {scene.area_km2:,.0f} km², and downloads are limited to "
            f"{MAX_DOWNLOAD_KM2} km²; select a smaller box, or use aeromap translate"
        )
    return scene
