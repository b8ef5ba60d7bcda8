"""Compare the differences between runs with the range of scores over the seeds of one run."""

from typing import NamedTuple

import numpy as np

from aeromap.evaluation.report.html import select_main_keys
from aeromap.evaluation.report.templating import Section, Table, ValueCell
from aeromap.evaluation.scoring import BLANK_MAP, Evaluation
from aeromap.evaluation.tables import (
    format_difference,
    format_score,
    get_direction_hints,
    get_title,
)

HEADING = "Beyond chance?"
# The SAM-GAN paper reports its parameter sweep and its ablations in these scores.
DISTRIBUTION_KEYS = ("is", "fid")


class SeedGroup(NamedTuple):
    """The scored names of one run's seeds, and the key of the group to compare them with."""

    names: list[str]
    baseline: str | None = None


def build_seed_variance_section(evaluation: Evaluation, groups: dict[str, SeedGroup]) -> Section:
    """The default baseline is the first of `groups` that has several seeds."""
    default = next((label for label, group in groups.items() if len(group.names) > 1), None)
    if default is None:
        return Section(HEADING, "No run has two seeds, so the variance between seeds is unknown.")
    scores = evaluation.scores
    keys = select_main_keys(evaluation) + [k for k in DISTRIBUTION_KEYS if k in scores[BLANK_MAP]]

    def build_cell(label: str, baseline: str, key: str) -> ValueCell:
        values, baseline_values = (
            np.array([scores[name][key].value for name in groups[group].names])
            for group in (label, baseline)
        )
        seed_range = float(max(np.ptp(values), np.ptp(baseline_values)))
        if label == baseline:
            return ValueCell(format_score(key, seed_range))
        difference = float(values.mean() - baseline_values.mean())
        exceeds_range = abs(difference) > seed_range and len(baseline_values) > 1
        return ValueCell(format_difference(key, difference), "exceeds the range" * exceeds_range)

    rows = {}
    for label, group in groups.items():
        baseline = group.baseline or default
        title = f"Between seeds of {label}" if label == baseline else f"{label} minus {baseline}"
        rows[title] = [build_cell(label, baseline, key) for key in keys]
    text = (
        "Differences between means over seeds, compared with the larger of the two runs' ranges "
        "between seeds. The test is weak with few seeds: a third seed would exceed the range of "
        "two almost half of the time."
    )
    return Section(
        HEADING, text, Table(["", *map(get_title, keys)], rows, get_direction_hints(keys))
    )
