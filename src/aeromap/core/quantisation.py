"""The affine mapping from the integer output of a graph to real values."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from aeromap.core.arrays import Float32Array


class Quantisation(NamedTuple):
    """The default is the identity, for a graph whose output is float32."""

    scale: float = 1.0
    zero_point: float = 0.0

    def dequantise(self, levels: NDArray[Any]) -> Float32Array:
        """Return a new array, with the values of ONNX's DequantizeLinear."""
        values = levels.astype(np.float32)
        values -= self.zero_point
        values *= self.scale
        return values
