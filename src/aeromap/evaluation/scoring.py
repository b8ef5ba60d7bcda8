"""Score candidates on a dataset, together with a blank map as the baseline."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from aeromap.core.arrays import BoolArray, Float32Array, UInt8Array
from aeromap.core.classes import Rgb
from aeromap.core.window import Size
from aeromap.errors import DatasetError
from aeromap.evaluation import notes
from aeromap.evaluation.candidates import Candidate
from aeromap.evaluation.dataset import EvaluationDataset, Example
from aeromap.evaluation.options import EvaluationOptions
from aeromap.metrics import distribution, statistics
from aeromap.metrics.image import Ssim, compute_error_metrics
from aeromap.metrics.segmentation import SegmentationMap, classify_pixels, count_class_matches
from aeromap.metrics.statistics import Estimate, PerTileMetrics
from aeromap.observer import Observer
from aeromap.utils.concurrency import map_in_threads
from aeromap.utils.optional import require_extra
from aeromap.utils.sequences import deduplicate_names

if TYPE_CHECKING:
    from aeromap.metrics.inception import InceptionExtractor

BLANK_MAP = "blank map"
MIN_INCEPTION_TILE_COUNT = 4

MetricRow = dict[str, object]


@dataclass(frozen=True)
class Evaluation:
    """The result of `evaluate`, `compare` or `experiment`.

    Attributes:
        dataset: The name of the dataset.
        tiles: The names of the scored tiles.
        inception: The name of the Inception weights, if IS, FID and KID were computed.
        scores: `scores[name][key]` has `value`, and a 95% interval from `low` to `high`. The last
            name is "blank map". All three are NaN for a class that is in neither the target nor
            the prediction, and the bounds are NaN for a score of a single tile.
        per_tile_metrics: For each name, the arrays that `scores` aggregates, with a row per tile.
        notes: The assumptions that apply to the scores.
    """

    dataset: str
    tiles: list[str]
    inception: str | None
    scores: dict[str, dict[str, Estimate]]
    per_tile_metrics: dict[str, PerTileMetrics]
    notes: list[str]


class _TileResult(NamedTuple):
    """A row for each candidate, then the blank map. The arrays have a last row for the target."""

    metric_rows: list[MetricRow]
    features_and_logits: tuple[Float32Array, Float32Array] | None


def score_candidates(
    candidates: Sequence[Candidate],
    dataset: EvaluationDataset,
    options: EvaluationOptions,
    observer: Observer,
) -> Evaluation:
    """Tiles are scored in parallel. Duplicate candidate names are numbered."""
    extractor = _load_extractor(str(options.inception), dataset) if options.inception else None

    def score_tile(index: int) -> _TileResult:
        example = dataset[index]
        predictions = [candidate.get_prediction(example) for candidate in candidates]
        blank_map, blank_segmentation = _create_blank_map(dataset.blank_colour, example.size)
        rows = _compute_metrics(example, predictions, blank_map, blank_segmentation, options.delta)
        outputs = None
        if extractor and example.target_map is not None:
            outputs = extractor([*predictions, blank_map, example.target_map])
        observer.advanced(1 / len(dataset))
        return _TileResult(rows, outputs)

    results = map_in_threads(score_tile, range(len(dataset)), dataset.concurrent_tile_count)
    inception_outputs = [r.features_and_logits for r in results if r.features_and_logits]
    _, *names = deduplicate_names([BLANK_MAP, *(candidate.name for candidate in candidates)])
    scores, metrics = {}, {}
    for index, name in enumerate([*names, BLANK_MAP]):
        rows = [result.metric_rows[index] for result in results]
        metrics[name] = {key: np.array([row[key] for row in rows]) for key in rows[0]}
        estimates = statistics.estimate_with_bootstrap(metrics[name])
        if inception_outputs:
            estimates |= _estimate_distribution_metrics(inception_outputs, index)
        scores[name] = {key: value for key, value in estimates.items() if dataset.can_score(key)}
    weights_name = extractor.weights_name if extractor else None
    # The blank map has only land, so its class scores are absent where the target's classes are.
    tile_counts = statistics.count_scored_tiles(metrics[BLANK_MAP])
    scored_tile_counts = {
        key: count for key, count in tile_counts.items() if dataset.can_score(key)
    }
    sentences = [
        *notes.describe_dataset(dataset),
        *notes.warn_of_small_samples(len(dataset), scored_tile_counts),
        *notes.describe_absent_classes(scores),
        *notes.describe_inception_weights(weights_name, len(dataset)),
    ]
    return Evaluation(dataset.name, dataset.tile_names, weights_name, scores, metrics, sentences)


def _compute_metrics(
    example: Example,
    predictions: list[UInt8Array],
    blank_map: UInt8Array,
    blank_segmentation: SegmentationMap,
    deltas: Sequence[float],
) -> list[MetricRow]:
    maps = [*predictions, blank_map]
    rows: list[MetricRow] = [{} for _ in maps]
    if example.target_classes is not None:
        target = SegmentationMap(example.target_classes)
        segmentations = (SegmentationMap(example.classify_prediction(rgb)) for rgb in predictions)
        for row, segmentation in zip(rows, [*segmentations, blank_segmentation], strict=True):
            row |= count_class_matches(segmentation, target)
    if example.target_map is not None:
        ssim = Ssim(example.target_map)
        for row, rgb in zip(rows, maps, strict=True):
            row |= compute_error_metrics(rgb, example.target_map, deltas)
            row["ssim"] = ssim(rgb[:1, :1] if rgb is blank_map else rgb)
    return rows


@functools.lru_cache(maxsize=4)
def _create_blank_map(colour: Rgb, size: Size) -> tuple[UInt8Array, SegmentationMap]:
    rgb = np.full((*size[::-1], 3), colour, np.uint8)
    return rgb, SegmentationMap(classify_pixels(rgb))


def _load_extractor(source: str, dataset: EvaluationDataset) -> InceptionExtractor:
    if not dataset.has_target_maps or len(dataset) < MIN_INCEPTION_TILE_COUNT:
        raise DatasetError(
            f"{dataset.name}: `inception` needs at least {MIN_INCEPTION_TILE_COUNT} target maps"
        )
    with require_extra("train", "`inception`"):
        from aeromap.metrics.inception import InceptionExtractor
    return InceptionExtractor(source)


def _estimate_distribution_metrics(
    inception_outputs: list[tuple[Float32Array, Float32Array]], index: int
) -> dict[str, Estimate]:
    generated = np.array([features[index] for features, _ in inception_outputs], float)
    reference = np.array([features[-1] for features, _ in inception_outputs], float)
    logits = np.array([logits[index] for _, logits in inception_outputs], float)
    metrics: dict[str, Callable[[BoolArray], float]] = {
        "is": lambda mask: distribution.compute_inception_score(logits[mask]),
        "fid": lambda mask: distribution.compute_frechet_distance(generated[mask], reference[mask]),
        "kid": lambda mask: distribution.compute_kernel_distance(generated[mask], reference[mask]),
    }
    return {key: statistics.estimate_with_jackknife(f, len(logits)) for key, f in metrics.items()}
