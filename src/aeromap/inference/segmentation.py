"""Fully convolutional models that predict class logits."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import override

import numpy as np

from aeromap.core.arrays import UInt8Array
from aeromap.core.classes import CHANNELS, CLASSES, CLOUD, LABELS, WOODLAND
from aeromap.core.tile import Patch, Tile
from aeromap.core.window import Window
from aeromap.errors import ModelError
from aeromap.geo.grid import ImageData
from aeromap.imagery.scene import Scene
from aeromap.inference.base import Model, Prediction, Predictor, ReadInput
from aeromap.inference.detail import DEFAULT_DETAIL, Detail
from aeromap.inference.overlap_cache import OverlapCache, Planes
from aeromap.inference.session import GraphRunner, get_output_quantisation
from aeromap.model_file.archive import MAIN_GRAPH
from aeromap.postprocess.cover import Cover, CoverDecoder
from aeromap.postprocess.logits import ClassLogits
from aeromap.postprocess.parameters import select_parameters

# The logit of a channel that a model does not have.
ABSENT_LOGIT = -30.0


class SegmentationModel(Model[ClassLogits]):
    def __init__(self, runner: GraphRunner, detail: Detail = DEFAULT_DETAIL) -> None:
        metadata = runner.file.metadata
        if tuple(metadata.labels) not in (LABELS, CHANNELS):
            raise ModelError(f"{runner.file.path}: unsupported labels: {metadata.labels}")
        super().__init__(runner, {"detail": detail} if metadata.resolution_range_m else {})
        self.detail = detail
        # A corrupt graph raises here, before any output is created.
        self.quantisation = get_output_quantisation(runner.get_session(MAIN_GRAPH))

    @override
    def create_predictor(self, scene: Scene) -> SegmentationPredictor:
        return SegmentationPredictor(scene, self)

    def predict_logits(self, rgb: UInt8Array) -> Planes:
        """Map RGB, (H, W, 3) with sides a multiple of `alignment_px`, to (labels, h, w).

        The result is encoded by `quantisation`. It pins ONNX Runtime's memory until it is freed.
        """
        logits = self.runner.run(MAIN_GRAPH, rgb=rgb[None])
        size = (side // self.metadata.output_stride for side in rgb.shape[:2])
        if logits.shape != (shape := (1, len(self.metadata.labels), *size)):
            raise ModelError(f"{self.file.path}: the output has shape {logits.shape}, not {shape}")
        return np.asarray(logits[0])


class SegmentationPredictor(Predictor[ClassLogits]):
    model: SegmentationModel

    def __init__(self, scene: Scene, model: SegmentationModel) -> None:
        super().__init__(scene, model, model.detail)
        self.parameters = select_parameters(model.metadata, self.pixel_m)
        self.margin_px = self.parameters.margin_px
        self.cover_decoder = CoverDecoder(self.pixel_m) if self.parameters.has_overlays else None
        self._cover_margin_px = self.cover_decoder.margin_px if self.cover_decoder else 0
        # A tile of the vectorizer extends beyond its window too, by less than twice `margin_px`.
        self._cache = OverlapCache(
            self.output_window, 2 * (3 * self.margin_px + self._cover_margin_px)
        )

    def get_context_window(self, scene_window: Window) -> Window:
        """`get_patch_window`, and the output pixels on which its land cover depends."""
        window = self.get_patch_window(scene_window)
        if window.is_empty:
            return window
        return window.expand(self._cover_margin_px).intersect(self.output_window)

    @override
    def get_input_window(self, scene_window: Window) -> Window:
        window = self.get_context_window(scene_window)
        return window if window.is_empty else self._get_receptive_field(window)

    @override
    def predict(self, scene_window: Window) -> SegmentationPrediction | None:
        """It caches nothing: a server has many predictors, and its windows come in any order."""
        return self._predict_image(scene_window, self.read_input(scene_window), None)

    @override
    def prefetch(
        self, scene_window: Window, read_input: ReadInput
    ) -> Callable[[], SegmentationPrediction | None]:
        image = read_input(scene_window)
        return functools.partial(self._predict_image, scene_window, image, self._cache)

    def create_prediction(
        self, window: Window, all_valid: bool, logits: Planes
    ) -> SegmentationPrediction:
        """Decode the land cover of `logits`, which is the model's output on `window`."""
        decoder, quantisation = self.cover_decoder, self.model.quantisation
        cover = decoder.decode_cover(logits, quantisation, window) if decoder else None
        return SegmentationPrediction(self, window, all_valid, logits, cover)

    def _predict_image(
        self, scene_window: Window, image: ImageData | None, cache: OverlapCache | None
    ) -> SegmentationPrediction | None:
        if image is None:
            return None
        window = self.get_context_window(scene_window)
        compute = functools.partial(self._compute_logits, image)
        logits = cache.get_planes(window, compute) if cache else compute(window).copy()
        return self.create_prediction(window, image.mask is None, logits)

    def _get_receptive_field(self, window: Window) -> Window:
        """The input pixels on which `window` of the output grid depends."""
        metadata = self.model.metadata
        stride, alignment = metadata.output_stride, metadata.alignment_px
        window, extent = (
            unaligned.to_tile_indices(alignment).scale(alignment, alignment)
            for unaligned in (window.scale(stride, stride), self.imagery.context_window)
        )
        return window.expand(metadata.context_px).intersect(extent)

    def _compute_logits(self, image: ImageData, window: Window) -> Planes:
        input_window = self._get_receptive_field(window)
        rgb = np.ascontiguousarray(image.pixels[input_window.to_slices(image.window)])
        output_window = input_window.to_tile_indices(self.model.metadata.output_stride)
        return self.model.predict_logits(rgb)[:, *window.to_slices(output_window)]


@dataclass(frozen=True)
class SegmentationPrediction(Prediction[ClassLogits]):
    """`logits` is encoded by the model's `quantisation`."""

    predictor: SegmentationPredictor
    logits: Planes
    cover: Cover | None

    @override
    def has_content(self) -> bool:
        """Whether more than one class, or any overlay, occurs."""
        for step in (32, 2):  # A sparse sample decides almost every window.
            logits = self.predictor.model.quantisation.dequantise(self.logits[:, ::step, ::step])
            class_logits = logits[: len(CLASSES)]
            is_other_class = class_logits.max(0) > class_logits[class_logits[:, 0, 0].argmax()]
            if is_other_class.any() or (logits[WOODLAND : CLOUD + 1] > 0).any():
                return True
        return False

    @override
    def _crop(self, tile: Tile, window: Window, geometry: Patch) -> ClassLogits:
        predictor = self.predictor
        logits = predictor.model.quantisation.dequantise(
            self.logits[:, *window.to_slices(self.window)]
        )
        if absent_count := len(CHANNELS) - len(logits):
            logits = np.pad(
                logits, [(0, absent_count), (0, 0), (0, 0)], constant_values=ABSENT_LOGIT
            )
        return ClassLogits(
            **vars(geometry),
            logits=logits,
            pixel_m=predictor.pixel_m,
            parameters=predictor.parameters,
            cover=self.cover.compute_margins(window) if self.cover else {},
        )
