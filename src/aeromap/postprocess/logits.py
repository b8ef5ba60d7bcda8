"""The output of a segmentation model for one tile."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from aeromap.core.arrays import Float32Array
from aeromap.core.classes import CLASSES
from aeromap.core.tile import Patch
from aeromap.postprocess.parameters import Parameters


@dataclass(frozen=True, kw_only=True)
class ClassLogits(Patch):
    """The logits of one tile and its margin.

    Attributes:
        logits: One plane for each of `CHANNELS`.
        pixel_m: The ground size of a pixel of `logits`.
        parameters: The post-processing parameters of the model.
        cover: For each land cover label that occurs, a margin that is positive inside its regions.
    """

    logits: Float32Array
    pixel_m: float
    parameters: Parameters
    cover: dict[int, Float32Array] = field(default_factory=dict)

    def compute_probabilities(self) -> Float32Array:
        """The softmax over `CLASSES`, with one plane for each."""
        shifted = self.logits[: len(CLASSES)].copy()
        shifted -= shifted.max(0)
        # OpenCV takes half the time of NumPy. In place, its result would depend on the position.
        exponentials = np.asarray(cv2.exp(shifted.reshape(1, -1)), np.float32)
        probabilities: Float32Array = exponentials.reshape(shifted.shape)
        probabilities *= 1 / probabilities.sum(0)
        return probabilities
