"""The interface of all models: a `Model` creates a `Predictor`, which returns `Prediction`s.

The type parameter is the kind of `Patch`: `ClassLogits` with `Capability.CLASSES`, and otherwise
`RgbPrediction`.
"""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from affine import Affine

from aeromap.core.arrays import UInt8Array
from aeromap.core.tile import Patch, Tile
from aeromap.core.window import Window
from aeromap.geo.grid import ImageData
from aeromap.geo.warp import warp_mask
from aeromap.imagery.resample import ResampledImagery
from aeromap.imagery.scene import Scene
from aeromap.inference.capabilities import get_capabilities
from aeromap.inference.detail import DEFAULT_DETAIL, Detail, select_resolution
from aeromap.inference.session import GraphRunner
from aeromap.model_file.metadata import NODATA_RGB

ReadInput = Callable[[Window], ImageData | None]


class Model[T: Patch = Any](ABC):
    """A model file with fixed options. It is immutable, thread-safe and picklable.

    Attributes:
        settings: The effective values of the options that change the output, by parameter name.
        has_classic_colours: Whether it predicts RGB in the colours of the theme `classic`.
    """

    has_classic_colours = False

    def __init__(self, runner: GraphRunner, settings: dict[str, str]) -> None:
        self.runner, self.settings = runner, settings
        self.file, self.metadata = runner.file, runner.file.metadata
        self.capabilities = get_capabilities(self.metadata)
        self.thread_count = runner.thread_count

    @property
    def identity(self) -> str:
        """The file's identity and `settings`, for the provenance of outputs."""
        settings = (f"{name} {value}" for name, value in self.settings.items())
        return ", ".join([self.file.identity, *settings])

    @property
    def signature(self) -> object:
        """Equal for two models only if their predictions are equal."""
        return self.identity, self.runner.device

    @abstractmethod
    def create_predictor(self, scene: Scene) -> Predictor[T]:
        """Bind the model to `scene`."""


class Predictor[T: Patch = Any](ABC):
    """Predicts any window of one scene. The result at a pixel does not depend on the window.

    Attributes:
        imagery: The scene at the model's input resolution.
        from_scene: Maps scene pixel coordinates to the output grid.
        output_window: The extent of the output grid.
        pixel_m: The ground size of a pixel of the output grid.
        margin_px: The output pixels that rendering reads beyond a tile.
    """

    margin_px: int

    def __init__(self, scene: Scene, model: Model[T], detail: Detail = DEFAULT_DETAIL) -> None:
        self.scene, self.model = scene, model
        resolution_m = select_resolution(model.metadata, detail, max(scene.pixel_size_m))
        self.imagery = ResampledImagery(scene, resolution_m, NODATA_RGB)
        self.from_scene = Affine.scale(1 / model.metadata.output_stride) @ self.imagery.from_scene
        self.output_window = scene.grid.window.transform(self.from_scene)
        self.pixel_m = scene.mean_pixel_size_m / self.from_scene.determinant**0.5

    def get_patch_window(self, scene_window: Window) -> Window:
        """The output pixels that rendering `scene_window` reads."""
        window = scene_window.transform(self.from_scene).expand(self.margin_px)
        return window.intersect(self.output_window)

    @abstractmethod
    def get_input_window(self, scene_window: Window) -> Window:
        """The pixels of `imagery` on which the rendering of `scene_window` depends."""

    @abstractmethod
    def predict(self, scene_window: Window) -> Prediction[T] | None:
        """Run the model for the tiles in `scene_window`. Return None if it has no imagery."""

    def read_input(self, scene_window: Window) -> ImageData | None:
        """Read `get_input_window`, or return None if it has no imagery."""
        window = self.get_input_window(scene_window)
        return None if window.is_empty else self.imagery.read(window, self.model.thread_count)

    def prefetch(
        self, scene_window: Window, read_input: ReadInput
    ) -> Callable[[], Prediction[T] | None]:
        """Read what `predict` can read in advance, and return a function that does the rest.

        A job calls it for its windows in row-major order, so adjacent windows may share work.
        `read_input` is equivalent to the method of that name, but may cache its result.
        """
        return functools.partial(self.predict, scene_window)


@dataclass(frozen=True)
class Prediction[T: Patch = Any](ABC):
    """A model's output on `window` of the output grid. `all_valid`: its input had no nodata."""

    predictor: Predictor[T]
    window: Window
    all_valid: bool

    @abstractmethod
    def has_content(self) -> bool:
        """False if the map would be uniform."""

    def extract_patch(self, tile: Tile) -> T | None:
        """The part that rendering `tile` reads, or None if no pixel of the tile has imagery."""
        predictor = self.predictor
        mask = read_tile_mask(predictor.scene, tile, self.all_valid)
        if mask is not None and not mask.any():
            return None
        window = predictor.get_patch_window(tile.scene_window)
        from_scene = Affine.translation(-window.left, -window.top) @ predictor.from_scene
        geometry = Patch(from_tile=from_scene @ tile.to_scene, size=tile.size, mask=mask)
        return self._crop(tile, window, geometry)

    @abstractmethod
    def _crop(self, tile: Tile, window: Window, geometry: Patch) -> T:
        """Extend `geometry` with the values on `window` of the output grid."""


def read_tile_mask(scene: Scene, tile: Tile, all_valid: bool) -> UInt8Array | None:
    """255 at the pixels of `tile` that have imagery, or None if all of them have.

    With `all_valid`, the scene's mask is not read, and only its extent is applied.
    """
    window = tile.scene_window.intersect(scene.grid.window)
    if window.is_empty:
        return np.zeros((tile.height, tile.width), np.uint8)
    mask = None if all_valid else scene.reader.read_mask(window)
    if mask is None and window == tile.scene_window:
        return None
    return warp_mask(mask, window, tile.to_scene, tile.size)
