"""Extract aligned pairs of imagery and reference, and reject those unfit for training."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

import cv2
import numpy as np
from affine import Affine

from aeromap.core.arrays import Float32Array, UInt8Array
from aeromap.core.tile import Tile
from aeromap.core.window import Window
from aeromap.datasets.images import UNKNOWN_MASK_VALUE
from aeromap.imagery.resample import ResampledImagery
from aeromap.imagery.scene import Scene
from aeromap.inference.base import read_tile_mask
from aeromap.inference.segmentation import SegmentationModel
from aeromap.model_file.metadata import NODATA_RGB
from aeromap.preparation import registration
from aeromap.preparation.references.base import Reference, ReferenceTile
from aeromap.preparation.registration import Alignment
from aeromap.preparation.tiling import plan_tiles
from aeromap.utils.concurrency import get_cpu_count, map_in_threads
from aeromap.utils.sequences import sample_evenly

# Slightly finer than the input of the models, which leaves a margin for zoom augmentation.
MIN_PIXEL_SIZE_M = 0.9
MIN_COVERAGE = 0.9
MIN_IMAGE_DEVIATION_LEVELS = 1.5
MAX_UNIFORM_MAP_FRACTION = 0.998
MAX_REGISTRATION_TILES, MAX_OFFSET_M = 16, 16
# Each pair is validated on every nth pixel, and may be offset by one of those pixels.
VALIDATION_STEP_PX = 2


class RejectionReason(StrEnum):
    """The values appear in `pairs.csv`."""

    NO_IMAGERY = "no imagery"
    INCOMPLETE_IMAGERY = "gaps in the imagery"
    UNIFORM_IMAGERY = "blank imagery, such as cloud"
    INCOMPLETE_MAP = "beyond the map"
    UNIFORM_MAP = "a blank map"
    MISMATCH = "the map does not match the imagery"


@dataclass(frozen=True)
class Pair:
    """One tile's imagery and reference. Both are None if it has no imagery."""

    tile: Tile
    image: UInt8Array | None = None
    reference: ReferenceTile | None = None
    rejection_reason: RejectionReason | None = None

    @property
    def name(self) -> str:
        return f"r{self.tile.row:03d}c{self.tile.column:03d}"


class PairExtractor:
    """Reads the pairs of `tiles`. A method uses a model only if it takes a `model`."""

    def __init__(self, scene: Scene, reference: Reference) -> None:
        self._scene, self._reference = scene, reference
        resolution_m = max(MIN_PIXEL_SIZE_M, scene.mean_pixel_size_m)
        self._imagery = ResampledImagery(scene, resolution_m, NODATA_RGB)
        self.pixel_size_m, self.tiles = self._imagery.pixel_size_m, plan_tiles(self._imagery)

    def estimate_alignment(
        self, tiles: Sequence[Tile], model: SegmentationModel | None
    ) -> Alignment:
        """Align the reference with the output of `model`, or else with the imagery's edges."""
        radius_px = math.ceil(MAX_OFFSET_M / self.pixel_size_m)

        def compute_surfaces(predictor: SegmentationModel | None) -> list[Float32Array]:
            surfaces = map_in_threads(
                lambda t: self._correlate(self.read_pair(t, Alignment()), predictor, radius_px),
                sample_evenly(tiles, MAX_REGISTRATION_TILES),
                get_cpu_count(),
            )
            return [surface for surface in surfaces if surface is not None]

        criteria = registration.MODEL_CRITERIA if model else registration.IMAGERY_CRITERIA
        edge_surfaces = compute_surfaces(None) if model else []
        return registration.estimate_alignment(
            compute_surfaces(model), self.pixel_size_m, criteria, edge_surfaces
        )

    def get_offset_m(self, alignment: Alignment) -> tuple[float, float]:
        """The translation of the reference, rightward and downward."""
        return alignment.right_px * self.pixel_size_m, alignment.down_px * self.pixel_size_m

    def extract_pair(self, tile: Tile, alignment: Alignment, model: SegmentationModel) -> Pair:
        """Read a pair, and also reject it if the model's output does not match the reference."""
        pair = self.read_pair(tile, alignment)
        surface = self._correlate(pair, model, 1, VALIDATION_STEP_PX)
        if surface is not None and surface.max() < alignment.min_correlation:
            return replace(pair, rejection_reason=RejectionReason.MISMATCH)
        return pair

    def read_pair(self, tile: Tile, alignment: Alignment) -> Pair:
        """Read a pair, and apply the checks that need no model."""
        cell = Window(tile.column, tile.row, tile.column + 1, tile.row + 1)
        image = self._imagery.read(cell.scale(*tile.size))
        mask = read_tile_mask(self._scene, tile, image.mask is None) if image else None
        if image is None or (mask is not None and not mask.any()):
            return Pair(tile, rejection_reason=RejectionReason.NO_IMAGERY)
        to_reference = Affine.translation(-alignment.right_px, -alignment.down_px)
        reference = self._reference.read_tile(replace(tile, to_scene=tile.to_scene @ to_reference))
        if mask is not None and reference.classes is not None:
            reference.classes[mask == 0] = UNKNOWN_MASK_VALUE
        reason = _find_rejection_reason(image.pixels, mask, reference)
        return Pair(tile, image.pixels, reference, reason)

    def _correlate(
        self, pair: Pair, model: SegmentationModel | None, radius_px: int, step_px: int = 1
    ) -> Float32Array | None:
        """Correlate at 1 / `step_px` of the pair's resolution, which is the unit of `radius_px`."""
        if pair.rejection_reason or pair.image is None or pair.reference is None:
            return None
        reference = pair.reference.subsample(step_px)
        arguments = reference, self.pixel_size_m * step_px, radius_px
        if model is None:
            return registration.correlate_with_imagery(pair.image, *arguments)
        height, width = reference.pixels.shape[:2]
        probabilities = registration.predict_probabilities(
            model, pair.image, self.pixel_size_m, (width, height)
        )
        return registration.correlate(probabilities, *arguments)


def _find_rejection_reason(
    image: UInt8Array, mask: UInt8Array | None, reference: ReferenceTile
) -> RejectionReason | None:
    if mask is not None and mask.mean() < 255 * MIN_COVERAGE:
        return RejectionReason.INCOMPLETE_IMAGERY
    if cv2.meanStdDev(image)[1].max() < MIN_IMAGE_DEVIATION_LEVELS:
        return RejectionReason.UNIFORM_IMAGERY
    if reference.coverage < MIN_COVERAGE:
        return RejectionReason.INCOMPLETE_MAP
    colours = np.ascontiguousarray(reference.pixels.reshape(-1, 3)[::7].T)
    median_colour = np.sort(colours, stable=True)[:, colours.shape[1] // 2, None]
    is_median_colour = np.abs(colours - median_colour.astype(np.int16)).max(0) < 5
    if is_median_colour.mean() > MAX_UNIFORM_MAP_FRACTION:
        return RejectionReason.UNIFORM_MAP
    return None
