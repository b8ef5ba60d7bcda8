"""The HTML report of `compare` and `experiment`."""

from collections.abc import Mapping, Sequence

import numpy as np

from aeromap.evaluation.candidates import Candidate
from aeromap.evaluation.dataset import EvaluationDataset
from aeromap.evaluation.report import gallery
from aeromap.evaluation.report.plots import build_box_plot
from aeromap.evaluation.report.significance import build_significance_section
from aeromap.evaluation.report.templating import ImageCell, Section, Table, ValueCell, render_page
from aeromap.evaluation.scoring import BLANK_MAP, Evaluation
from aeromap.evaluation.tables import (
    LOWER_IS_BETTER,
    describe_direction,
    format_interval,
    format_score,
    get_direction_hints,
    get_title,
)
from aeromap.metrics import statistics
from aeromap.utils.concurrency import get_cpu_count, map_in_threads
from aeromap.utils.sequences import sample_evenly

# The area for which the MapGen-Diff paper reports its inference time.
REFERENCE_AREA_KM2 = 70
GALLERY_TILE_COUNT, WORST_TILE_COUNT = 4, 2


def render_report(
    evaluation: Evaluation,
    candidates: Mapping[str, Candidate],
    dataset: EvaluationDataset,
    extra_sections: Sequence[Section] = (),
) -> str:
    """`candidates` has the keys of `evaluation.scores`. `extra_sections` follow the score table."""
    main_keys = select_main_keys(evaluation)
    tile_scores = {
        name: statistics.compute_scores(metrics)
        for name, metrics in evaluation.per_tile_metrics.items()
    }
    # Only the blank map's scores are defined on the same tiles for every entry.
    is_plotted = {key: ~np.isnan(tile_scores[BLANK_MAP][key]) for key in main_keys}
    box_plots = [
        build_box_plot(
            f"{get_title(key)} ({describe_direction(key)})",
            {name: scores[key][mask] for name, scores in tile_scores.items()},
        )
        for key, mask in is_plotted.items()
        if key != "miou" and mask.any()  # The mIoU of each tile has different classes.
    ]
    ranking_key, sign = ("rmse", -1) if "rmse" in main_keys else (main_keys[0], 1)

    def embed_gallery_tile(index: int) -> tuple[str, list[ImageCell]]:
        return dataset.tile_names[index], gallery.embed_gallery_images(dataset[index], candidates)

    def embed_worst_tiles(name: str) -> tuple[str, list[list[ImageCell]]]:
        indices = np.argsort(sign * tile_scores[name][ranking_key])[:WORST_TILE_COUNT]
        return name, [gallery.embed_tile_images(dataset[int(i)], candidates[name]) for i in indices]

    gallery_indices = sample_evenly(range(len(dataset)), GALLERY_TILE_COUNT)
    thread_count = dataset.concurrent_tile_count
    gallery_tiles = dict(map_in_threads(embed_gallery_tile, gallery_indices, thread_count))
    worst_tiles = dict(map_in_threads(embed_worst_tiles, candidates, thread_count))
    return render_page(
        "report",
        f"Comparison on {evaluation.dataset}",
        notes=evaluation.notes,
        score_table=_build_score_table(evaluation),
        extra_sections=extra_sections,
        cpu_count=get_cpu_count(),
        cost_table=_build_cost_table(candidates),
        box_plots=box_plots,
        significance=build_significance_section(evaluation, main_keys),
        max_error_levels=gallery.MAX_ERROR_LEVELS,
        max_entropy_bits=gallery.MAX_ENTROPY_BITS,
        gallery_tiles=gallery_tiles,
        ranking_title=get_title(ranking_key),
        worst_tiles=worst_tiles,
    )


def select_main_keys(evaluation: Evaluation) -> list[str]:
    """The keys of the scores that are plotted and tested for significance."""
    keys = list(evaluation.scores[BLANK_MAP])
    accuracy_keys = [key for key in keys if key.startswith("acc")]
    preferred_keys = ("road_f1", "miou", *accuracy_keys[:1], "ssim", "rmse")
    return [key for key in preferred_keys if key in keys] or keys


def _build_score_table(evaluation: Evaluation) -> Table:
    rows = {}
    for key in evaluation.scores[BLANK_MAP]:
        estimates = [scores[key] for scores in evaluation.scores.values()]
        select_best = min if key in LOWER_IS_BETTER else max
        best_value = select_best((e.value for e in estimates if not e.is_absent), default=0)
        best_text = format_score(key, best_value)
        # A class that the target lacks has no best score: it is absent, or a false positive.
        has_best = not evaluation.scores[BLANK_MAP][key].is_absent
        rows[get_title(key)] = [
            ValueCell(text, format_interval(key, estimate), has_best and text == best_text)
            for estimate in estimates
            if (text := format_score(key, estimate.value))
        ]
    return Table(["", *evaluation.scores], rows, get_direction_hints(evaluation.scores[BLANK_MAP]))


def _build_cost_table(candidates: Mapping[str, Candidate]) -> Table:
    columns = ["Parameters", "GFLOPs per km²", "Steps", "Training", "On"]
    columns.append(f"{REFERENCE_AREA_KM2} km²")
    rows = {name: _format_costs(c) or ["unknown"] * len(columns) for name, c in candidates.items()}
    return Table(["", *columns], rows)


def _format_costs(candidate: Candidate) -> list[str] | None:
    if not (costs := candidate.get_costs()):
        return None
    metadata, seconds_per_km2 = costs
    runs, multiply_adds = metadata.training, metadata.multiply_adds_per_km2
    return [
        f"{metadata.parameters / 1e6:.2f} M",
        f"{2 * multiply_adds / 1e9:,.1f}" if multiply_adds else "unknown",
        f"{sum(run.steps for run in runs):,}",
        f"{sum(run.minutes for run in runs):,.1f} min, "
        f"{sum(run.cpu_minutes for run in runs):,.1f} CPU-min",
        ", ".join(dict.fromkeys(run.hardware for run in runs)),
        f"{seconds_per_km2 * REFERENCE_AREA_KM2:,.1f} s",
    ]
