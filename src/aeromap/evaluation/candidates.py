"""The sources of predictions to score: a model, or a directory of rendered maps."""

import os
import statistics
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from aeromap.core.arrays import UInt8Array
from aeromap.datasets.images import list_images, read_rgb
from aeromap.errors import DatasetError, SettingsError
from aeromap.evaluation.dataset import EvaluationDataset, Example, resize_image
from aeromap.evaluation.leakage import LeakageDetector
from aeromap.imagery.open import open_scene
from aeromap.imagery.options import ReadOptions
from aeromap.inference.capabilities import Capability
from aeromap.inference.loader import ModelOptions, load_model
from aeromap.model_file.archive import RUN_MODEL_FILE
from aeromap.model_file.metadata import ModelMetadata
from aeromap.model_file.registry import list_bundled_models, open_model_file
from aeromap.pipeline.options import OutputSpec, RenderOptions
from aeromap.pipeline.run import run_job
from aeromap.rendering.theme import load_theme
from aeromap.utils.cache import LruCache
from aeromap.utils.concurrency import get_cpu_count
from aeromap.utils.filesystem import PathLike

PREDICTION_CACHE_BYTES = 2**25
ASPECT_RATIO_TOLERANCE = 0.05
# Implemented from the paper's abstract only.
APPROXIMATE_METHODS = {"semi-mapgen"}


class ModelCosts(NamedTuple):
    metadata: ModelMetadata
    seconds_per_km2: float


class Candidate(ABC):
    """`files` are the inputs that no output may replace."""

    def __init__(self, name: str, files: list[Path]) -> None:
        self.name, self.files = name, files
        # The report displays scored tiles again, and a diffusion model can take a minute per tile.
        self._predictions = LruCache[UInt8Array](PREDICTION_CACHE_BYTES, lambda rgb: rgb.nbytes)
        self._retained_maps: dict[str, UInt8Array | None] = {}

    def retain_maps(self, tile_names: Iterable[str]) -> None:
        """From now on, keep the result of `get_original_prediction` for `tile_names`."""
        self._retained_maps = dict.fromkeys(tile_names)

    def get_original_prediction(self, example: Example) -> UInt8Array:
        """The RGB map of `example`, before it is resized."""
        if (rgb := self._retained_maps.get(example.name)) is None:
            rgb = self.predict_map(example)
            if example.name in self._retained_maps:
                self._retained_maps[example.name] = rgb
        return rgb

    def get_prediction(self, example: Example) -> UInt8Array:
        """The RGB map of `example`, at `example.size`."""
        return self._predictions.get(
            example.name, lambda: resize_image(self.get_original_prediction(example), example.size)
        )

    @abstractmethod
    def predict_map(self, example: Example) -> UInt8Array:
        """The RGB map of `example`, at any size, without caching."""

    def get_costs(self) -> ModelCosts | None:
        """The costs of the tiles predicted so far, or None if the model is not available."""
        return None


class DirectoryCandidate(Candidate):
    """Image files that have the names of the dataset's tiles."""

    def __init__(self, directory: Path, dataset: EvaluationDataset) -> None:
        super().__init__(directory.resolve().name, list_images(directory))
        self._paths: dict[str, Path] = {}
        for path in self.files:
            if self._paths.setdefault(path.stem, path) != path and path.stem in dataset.tile_names:
                raise DatasetError(f"{path}: {self._paths[path.stem].name} has the same name")
        if missing := [name for name in dataset.tile_names if name not in self._paths]:
            raise DatasetError(
                f"{directory}: lacks {len(missing)} of {len(dataset)} maps, "
                f"such as {missing[0]}.png"
            )

    def predict_map(self, example: Example) -> UInt8Array:
        path = self._paths[example.name]
        rgb, (height, width) = read_rgb(path), example.image.shape[:2]
        if abs(rgb.shape[1] / rgb.shape[0] * height / width - 1) > ASPECT_RATIO_TOLERANCE:
            raise DatasetError(
                f"{path}: its aspect ratio differs from that of its {width} x {height} px image"
            )
        return rgb


class ModelCandidate(Candidate):
    """Renders as `translate` does with the classic theme. An autoencoder's input is the target."""

    def __init__(
        self, source: PathLike, dataset: EvaluationDataset, options: ModelOptions, device: str
    ) -> None:
        file = open_model_file(source)
        self._metadata, self._dataset = file.metadata, dataset
        self._leakage_detector = LeakageDetector(file, dataset)
        name = file.path.stem
        if file.path.name == RUN_MODEL_FILE:
            name = file.path.resolve().parent.name
        if self._metadata.method in APPROXIMATE_METHODS:
            name += " (approximation)"
        if self._metadata.is_autoencoder:
            name += " (round trip)"
            if not dataset.has_target_maps:
                raise DatasetError(f"{dataset.name}: has no maps for an autoencoder to reconstruct")
        super().__init__(name, [file.path])
        # One thread per tile is more efficient than several, if there are enough tiles.
        thread_count = get_cpu_count() // dataset.concurrent_tile_count
        model = load_model(file, device, thread_count, options, allow_autoencoder=True)
        self._seconds_per_km2: dict[str, float] = {}
        theme = load_theme("classic") if Capability.CLASSES in model.capabilities else None
        self._render_options = RenderOptions(model=model, theme=theme)

    def predict_map(self, example: Example) -> UInt8Array:
        self._leakage_detector.validate_example(example)
        source = example.original_map if self._metadata.is_autoencoder else example.image
        assert source is not None
        start_time = time.perf_counter()
        with open_scene(source, ReadOptions(resolution=example.resolution_m)) as scene:
            pixels = run_job(scene, self._render_options, OutputSpec()).pixels
        area_km2 = example.image[..., 0].size * (example.resolution_m / 1000) ** 2
        elapsed_s = (time.perf_counter() - start_time) / self._dataset.concurrent_tile_count
        self._seconds_per_km2.setdefault(example.name, elapsed_s / area_km2)
        assert pixels is not None
        return pixels[..., :3]

    def get_costs(self) -> ModelCosts:
        return ModelCosts(self._metadata, statistics.median(self._seconds_per_km2.values()))


def open_candidate(
    source: PathLike, dataset: EvaluationDataset, options: ModelOptions, device: str
) -> Candidate:
    """In order of precedence: a bundled name, a model file, a training run, a directory of maps."""
    path = Path(source)
    if os.fspath(source) in list_bundled_models() or not path.is_dir():
        return ModelCandidate(source, dataset, options, device)
    if (model_path := path / RUN_MODEL_FILE).is_file():
        return ModelCandidate(model_path, dataset, options, device)
    if options != ModelOptions():
        raise SettingsError(f"{source}: is a directory of maps, so model options do not apply")
    return DirectoryCandidate(path, dataset)
