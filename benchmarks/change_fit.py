"""Refit the building weights of `diff`: python benchmarks/change_fit.py DATA/world/train

Buildings are painted out of real and simulated later dates. The script compares the weights of
change/judgement.py with cross-validated new ones, and prints the new ones in that file's syntax.
"""

import argparse
import collections
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import change_edits
import numpy as np
import shapely
from affine import Affine
from rasterio.features import rasterize
from timing import print_header, print_row

import aeromap
from aeromap.change import judgement
from aeromap.change.buildings import BuildingComparison
from aeromap.core.arrays import BoolArray, Float64Array, UInt8Array

REMOVED_FRACTION, FOLD_COUNT, NEWTON_STEP_COUNT = 0.3, 5, 30
# A footprint is changed above the second fraction of removed pixels, and unchanged below the first.
REMOVED_COVER_RANGE = 0.05, 0.5
# The current weights are the mean of a normal prior, because real changes are more varied.
PRIOR_DEVIATION = 1.0
# Both classes of a pair together count as at most this many footprints.
MAX_PAIR_WEIGHT = 40


class Samples(NamedTuple):
    """One row per footprint. The columns of `terms` are in the order of a model's weights."""

    terms: Float64Array
    is_changed: BoolArray
    weights: Float64Array
    folds: np.ndarray

    def select_rows(self, mask: BoolArray) -> Samples:
        return Samples(*(column[mask] for column in self))


def iterate_pairs(
    directory: Path, images_per_set: int, rng: np.random.Generator
) -> Iterator[tuple[UInt8Array, UInt8Array, BoolArray, BoolArray, float]]:
    """Yield both dates, the masks of all and of the removed buildings, and the pixel size."""

    def remove_buildings(rgb: UInt8Array, mask: BoolArray) -> tuple[UInt8Array, BoolArray]:
        return change_edits.remove_buildings(rgb, mask, REMOVED_FRACTION, rng, rng.random() < 0.5)

    for before, after, mask in change_edits.iterate_harvey_pairs(directory):
        edited, is_removed = remove_buildings(after, mask)
        yield before, edited, mask, is_removed, change_edits.HARVEY_PIXEL_M
    for path in sorted(directory.glob("*/about.json")):
        # Training holds out the last images of a set, so the model is not overconfident on them.
        images = collections.deque(
            change_edits.iterate_labelled_images(path.parent), images_per_set
        )
        for rgb, mask, pixel_m in images:
            edited, is_removed = remove_buildings(rgb, mask)
            if rng.random() < 0.5:
                edited = change_edits.change_sensor(edited, rng)
            yield rgb, change_edits.simulate_later_date(edited, rng), mask, is_removed, pixel_m


def collect_samples(directory: Path, model: str, images_per_set: int) -> tuple[Samples, Samples]:
    """Return the samples for two dates and for one. Every second pair has labelled footprints."""
    two_dates, one_date = [], []
    pairs = iterate_pairs(directory, images_per_set, np.random.default_rng(0))
    for index, (before, after, mask, is_removed, pixel_m) in enumerate(pairs):
        judge = BuildingComparison.judge_candidates
        with (
            tempfile.TemporaryDirectory() as name,
            warnings.catch_warnings(action="ignore"),
            mock.patch.object(BuildingComparison, judge.__name__, autospec=True) as spy,
        ):
            spy.side_effect = judge
            footprints = Path(name, "footprints.gpkg") if index % 2 and mask.any() else None
            if footprints:
                change_edits.write_footprints(footprints, mask)
            options = {"footprints": footprints, "resolution": pixel_m, "model": model}
            try:
                aeromap.diff(before, after, Path(name, "change.gpkg"), **options)
            except aeromap.ImageryError:  # The dates cannot be registered.
                continue
        comparison, evidence, _ = spy.call_args.args
        if not len(geometry := comparison.candidates[0].geometry):
            continue
        cover = measure_cover(geometry, is_removed, pixel_m)
        is_changed = cover > REMOVED_COVER_RANGE[1]
        is_used = is_changed | (cover < REMOVED_COVER_RANGE[0])
        is_used &= ~judgement.find_unobserved(evidence, np.ones(len(geometry)))
        class_counts = np.bincount(is_changed[is_used], minlength=2).clip(1)
        weights = min(is_used.sum(), MAX_PAIR_WEIGHT) / 2 / class_counts[is_changed.astype(int)]
        columns = is_changed, weights, np.full(len(geometry), index % FOLD_COUNT)

        terms = judgement.compute_building_terms(evidence, shapely.area(geometry))
        values = np.transpose([terms[key] for key in judgement.BUILDING_WEIGHTS])
        fraction = judgement.compute_agreement_weight(evidence)[:, None]
        blended = np.stack([values * (1 - fraction), values * fraction], -1)
        two_dates.append(Samples(blended.reshape(len(values), -1), *columns).select_rows(is_used))
        if footprints:
            values = judgement.compute_absence_terms(evidence.other).T
            one_date.append(Samples(values, *columns).select_rows(is_used))
    return tuple(
        Samples(*map(np.concatenate, zip(*parts, strict=True))) for parts in (two_dates, one_date)
    )


def measure_cover(geometry: np.ndarray, mask: BoolArray, pixel_m: float) -> Float64Array:
    """The fraction of each polygon, in metres, that lies on `mask`. NaN if it has no pixel."""
    shapes = zip(geometry, range(1, len(geometry) + 1), strict=True)
    indices = rasterize(shapes, mask.shape, transform=Affine.scale(pixel_m), dtype="int32").ravel()
    inside, total = (np.bincount(indices, w, len(geometry) + 1)[1:] for w in (mask.ravel(), None))
    return inside / np.where(total, total, np.nan)


def fit_weights(samples: Samples, prior: Float64Array) -> Float64Array:
    """Logistic regression by damped Newton steps, rounded to one decimal."""
    terms, weights, precision = samples.terms, prior.copy(), PRIOR_DEVIATION**-2
    for _ in range(NEWTON_STEP_COUNT):
        probability = 1 / (1 + np.exp(-terms @ weights))
        gradient = (samples.weights * (probability - samples.is_changed)) @ terms
        hessian = (terms.T * samples.weights * probability * (1 - probability)) @ terms
        hessian += precision * np.eye(len(prior))
        weights -= 0.5 * np.linalg.solve(hessian, gradient + precision * (weights - prior))
    return weights.round(1)


def print_scores(name: str, samples: Samples, logits: Float64Array) -> None:
    is_changed, probability = samples.is_changed, 1 / (1 + np.exp(-logits))
    losses = np.logaddexp(0, np.where(is_changed, -logits, logits))
    is_missing = probability >= judgement.MIN_CHANGED_PROBABILITY
    is_unchanged = probability <= judgement.MAX_UNCHANGED_PROBABILITY
    rates = (
        f"{is_selected[rows].mean():.1%}"
        for rows in (is_changed, ~is_changed)
        for is_selected in (is_missing, is_unchanged)
    )
    print_row(name, len(logits), f"{np.average(losses, weights=samples.weights):.3f}", *rates)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="labelled sets, with harvey_pre and _post")
    parser.add_argument("--model", default="carto")
    parser.add_argument("--images-per-set", type=int, default=4)
    arguments = parser.parse_args()
    if {"val", "test"} & set(arguments.directory.resolve().parts):
        parser.error(f"{arguments.directory}: an evaluation split must not be used for fitting")
    all_samples = collect_samples(arguments.directory, arguments.model, arguments.images_per_set)
    statuses = (f"{a}: {b}" for a in ("Removed", "Standing") for b in ("missing", "unchanged"))
    print_header("Weights", "Footprints", "Log loss", *statuses)
    assignments = []
    for name, samples in zip(("BUILDING_WEIGHTS", "ABSENCE_WEIGHTS"), all_samples, strict=True):
        table = getattr(judgement, name)
        prior, logits = np.ravel(list(table.values())), np.empty(len(samples.terms))
        for fold in range(FOLD_COUNT):
            is_held_out = samples.folds == fold
            weights = fit_weights(samples.select_rows(~is_held_out), prior)
            logits[is_held_out] = samples.terms[is_held_out] @ weights
        print_scores(f"{name}, current", samples, samples.terms @ prior)
        print_scores(f"{name}, refitted", samples, logits)
        rows = fit_weights(samples, prior).reshape(len(table), -1).tolist()
        values = (tuple(row) if len(row) > 1 else row[0] for row in rows)
        assignments.append(f"{name} = {dict(zip(table, values, strict=True))}")
    print("", *assignments, sep="\n")


if __name__ == "__main__":
    main()
