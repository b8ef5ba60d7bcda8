"""Estimate the one stretch of a scene from a sample of its physical values.

A sample is an array of cells, (bands, n, side, side), with NaN for nodata. Each criterion is a
continuous weight, so that similar scenes get similar stretches.
"""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from aeromap.core.arrays import Float32Array, Float64Array
from aeromap.imagery.stretch import Stretch

PERCENTILES = (0.5, 99.5)
# 65280 is 255 shifted left by eight bits.
WHITE_LEVELS = (255.0, 1.0, 65535.0, 65280.0)
# The cloud-free high percentile of display-ready imagery, as a fraction of its white level.
MIN_DISPLAY_READY_FRACTION = 0.55
MAX_REFLECTANCE, MIN_HIGH_REFLECTANCE = 2.0, 0.005

# A cloud pixel is grey, and this many times as bright as the typical highlight on the ground.
CLOUD_BRIGHTNESS_RATIO, MAX_CLOUD_SATURATION = 2.5, 0.2
# The range of a cell that shows ground features, as a fraction of its maximum.
MIN_TEXTURE_FRACTION = 0.3

# Each pair is the range over which a weight rises from 0 to 1.
# The dark level of clear 8-bit imagery is below 50.
HAZE_DARK_LEVELS = (50, 70)
HAZE_RANGE_LEVELS = (28, 42)
# Streets and roofs span the scene's range within one cell. Cloud and water vary gradually.
EDGE_RATIOS = (0.45, 0.65)
# In a scene of few cells a gradient does so too. Its edges must then show between adjacent samples.
SMALL_SCENE_CELL_COUNTS, STEP_RATIOS = (36, 144), (0.18, 0.28)
# Adjacent samples of sensor noise are uncorrelated.
AUTOCORRELATIONS = (0.35, 0.55)
# The range as a fraction of the high percentile, for scenes without and with edges.
SMOOTH_CONTRASTS, EDGE_CONTRASTS = (0.35, 0.55), (0.2, 0.35)
REFLECTANCE_RANGES, COUNT_RANGES = (0.02, 0.05), (40, 100)

# The percentiles of typical clear imagery, to which hazy imagery is mapped.
CLEAR_LOW_LEVEL, CLEAR_HIGH_LEVEL = 8, 195
MAX_HAZE_GAIN = 4.0
MAX_BLUE_TINT_LEVELS, MAX_OTHER_TINT_LEVELS = 45, 4
# Sensor values are linear in radiance, and the models are trained on gamma-encoded images.
TARGET_MEDIAN, MIN_GAMMA, UNIFORM_SCENE_GAMMA = 0.38, 1 / 2.2, 1 / 1.4
# The white level of a uniform scene, which has no highlights to derive one from.
NOMINAL_WHITE_REFLECTANCE, NOMINAL_WHITE_COUNT, NOMINAL_WHITE_RATIO = 0.3, 3000.0, 3.0


@dataclass(frozen=True)
class SceneStatistics:
    """The statistics of the valid, cloud-free values. Brightness is the mean of the bands.

    Attributes:
        low: With `high`, the `PERCENTILES` of each band.
        dark: With `bright`, the `PERCENTILES` of the brightness.
        median: The median brightness of the cells that show ground features.
        edge_weight: 1 if the contrast comes from sharp edges, and 0 if from gradients.
        signal_weight: 1 if the variation is spatially coherent, and 0 if it is noise.
    """

    low: Float64Array
    high: Float64Array
    dark: float
    bright: float
    median: float
    edge_weight: float
    signal_weight: float


def classify_units(cells: Float32Array) -> Literal["counts", "reflectance"]:
    return "counts" if (cells > MAX_REFLECTANCE).sum() > 0.01 * cells.size else "reflectance"


def estimate_stretch(
    cells: Float32Array, corrects_haze: bool = True, white_level: float | None = None
) -> Stretch:
    """Fit a stretch to `cells`. Clear display-ready imagery keeps its values.

    `white_level` is given if the data type determines it.
    """
    values = _get_valid_values(cells)
    if values.size == 0:
        return Stretch()
    white = white_level or _find_quantised_white_level(values)
    if white is None:
        statistics = _compute_statistics(cells)
        white = _find_continuous_white_level(values, statistics)
        if white is None:
            return _fit_sensor_stretch(statistics, is_integral=bool((values % 1 == 0).all()))
    level = white / 255
    is_clear = (values < HAZE_DARK_LEVELS[0] * level).mean(1).max() > PERCENTILES[0] / 100
    if is_clear or not corrects_haze:
        return Stretch(high=(white,))
    return _fit_haze_stretch(_compute_statistics(cells / level), level)


def _get_valid_values(cells: Float32Array) -> Float32Array:
    values = cells.reshape(len(cells), -1)
    is_valid = ~np.isnan(values[0])
    return values if is_valid.all() else values.compress(is_valid, axis=1)


def _find_quantised_white_level(values: Float32Array) -> float | None:
    """The white level of 8-bit imagery that is stored in any data type."""
    for white in WHITE_LEVELS:
        if values.min() >= 0 and values.max() <= white * 1.001:
            levels = values * np.float32(255 / white)
            if np.abs(levels - levels.round()).max() < 1e-3:
                return white
    return None


def _find_continuous_white_level(values: Float32Array, statistics: SceneStatistics) -> float | None:
    """The white level of display-ready imagery. Resampling may overshoot it slightly."""
    for white in WHITE_LEVELS:
        is_in_range = ((values < -0.02 * white) | (values > 1.02 * white)).mean() < 0.002
        if is_in_range and statistics.high.max() >= MIN_DISPLAY_READY_FRACTION * white:
            return white
    return None


def _compute_statistics(cells: Float32Array) -> SceneStatistics:
    cells = _mask_clouds(cells)
    values, brightness = _get_valid_values(cells), cells.mean(0)
    low, high = np.percentile(values, PERCENTILES, axis=1).astype(np.float64)
    valid_brightness = values.mean(0, dtype=np.float64)
    dark, bright = np.percentile(valid_brightness, PERCENTILES).tolist()
    minima, maxima = _get_cell_limits(brightness)
    ranges = maxima - minima
    is_textured = ranges > MIN_TEXTURE_FRACTION * (bright - dark)
    textured_brightness = brightness.compress(is_textured, 0) if is_textured.any() else brightness
    steps = np.abs(np.diff(brightness))
    squared_differences = steps.astype(np.float64) ** 2
    difference_count = max(1, int(np.isfinite(squared_differences).sum()))
    noise_variance = np.nansum(squared_differences) / difference_count / 2
    edge_ratio = np.nanpercentile(ranges, 90) / max(bright - dark, 1e-12)
    max_steps = np.fmax.reduce(steps, (1, 2), initial=0)
    step_ratio = np.percentile(max_steps, 90) / max(bright - dark, 1e-12)
    sharpness_weight = max(
        _compute_weight(len(brightness), SMALL_SCENE_CELL_COUNTS),
        _compute_weight(step_ratio, STEP_RATIOS),
    )
    autocorrelation = 1 - noise_variance / max(valid_brightness.var(), 1e-24)
    return SceneStatistics(
        low=low,
        high=high,
        dark=dark,
        bright=bright,
        median=float(np.nanmedian(textured_brightness)),
        edge_weight=_compute_weight(edge_ratio, EDGE_RATIOS) * sharpness_weight,
        signal_weight=_compute_weight(autocorrelation, AUTOCORRELATIONS),
    )


def _mask_clouds(cells: Float32Array) -> Float32Array:
    """Set bright grey pixels to NaN, so that they do not determine the white level."""
    dark = np.nanpercentile(cells.mean(0), PERCENTILES[0])
    brightness = cells.mean(0) - dark
    minima, maxima = _get_cell_limits(brightness)
    ranges = maxima - minima
    # The second condition excludes the noise of dark water.
    is_textured = (ranges > MIN_TEXTURE_FRACTION * maxima) & (ranges > 0.05 * np.nanmax(ranges))
    if not is_textured.any():
        return cells
    highlight = np.median(maxima.compress(is_textured))
    is_grey = np.ptp(cells, axis=0) <= MAX_CLOUD_SATURATION * cells.max(0)
    is_cloud = is_grey & (brightness > CLOUD_BRIGHTNESS_RATIO * max(highlight, 0))
    return np.where(is_cloud, np.float32(np.nan), cells)


def _get_cell_limits(brightness: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    return np.fmin.reduce(brightness, (1, 2)), np.fmax.reduce(brightness, (1, 2))


def _fit_haze_stretch(statistics: SceneStatistics, level: float) -> Stretch:
    """Subtract each band's dark level, and apply one gain. `level` is the value of one level."""
    darkest, level_range = float(statistics.low.min()), statistics.bright - statistics.dark
    weight = statistics.edge_weight * statistics.signal_weight
    weight *= _compute_weight(darkest, HAZE_DARK_LEVELS)
    weight *= _compute_weight(level_range, HAZE_RANGE_LEVELS)
    if weight == 0:
        return Stretch(high=(255 * level,))
    haze = _estimate_haze_colour(statistics.low)
    gain = (CLEAR_HIGH_LEVEL - CLEAR_LOW_LEVEL) / float((statistics.high - haze).max())
    gain = min(max(1, gain), MAX_HAZE_GAIN)
    low = haze - CLEAR_LOW_LEVEL / gain
    low, high = weight * low, weight * (low + 255 / gain) + (1 - weight) * 255
    return Stretch(tuple((low * level).tolist()), tuple((high * level).tolist()))


def _estimate_haze_colour(dark_levels: Float64Array) -> Float64Array:
    """Haze is grey or blue. Any other tint of the darkest pixels is the colour of the ground."""
    if len(dark_levels) == 1:
        return dark_levels
    red, green, blue = np.minimum(dark_levels, dark_levels.min() + MAX_BLUE_TINT_LEVELS)
    red = min(red, blue + MAX_OTHER_TINT_LEVELS)
    return np.array([red, min(green, (red + blue + MAX_OTHER_TINT_LEVELS) / 2), blue])


def _fit_sensor_stretch(statistics: SceneStatistics, is_integral: bool) -> Stretch:
    """Stretch between the percentiles, or from zero to a nominal white if the scene is uniform."""
    value_range, bright = statistics.bright - statistics.dark, abs(statistics.bright) or 1.0
    weight = statistics.signal_weight * max(
        _compute_weight(value_range / bright, SMOOTH_CONTRASTS),
        _compute_weight(value_range / bright, EDGE_CONTRASTS) * statistics.edge_weight,
    )
    if is_integral:
        white = NOMINAL_WHITE_COUNT
        weight *= _compute_weight(value_range, COUNT_RANGES)
    elif MIN_HIGH_REFLECTANCE < bright <= MAX_REFLECTANCE:
        white = NOMINAL_WHITE_REFLECTANCE
        weight *= _compute_weight(value_range, REFLECTANCE_RANGES)
    else:
        white = NOMINAL_WHITE_RATIO * bright
    white = max(white, 1.1 * float(statistics.high.max()))
    median = (statistics.median - statistics.dark) / max(value_range, 1e-12)
    gamma = math.log(TARGET_MEDIAN) / math.log(min(max(median, 0.01), TARGET_MEDIAN))
    gamma = weight * max(gamma, MIN_GAMMA) + (1 - weight) * UNIFORM_SCENE_GAMMA
    low = weight * statistics.low
    high = np.maximum(weight * statistics.high + (1 - weight) * white, low + 1e-3 * bright)
    return Stretch(tuple(low.tolist()), tuple(high.tolist()), gamma)


def _compute_weight(value: float, limits: tuple[float, float]) -> float:
    return float(np.interp(value, limits, (0, 1)))
