from aeromap.evaluation.scoring import BLANK_MAP, Evaluation
from aeromap.experiments.seed_variance import SeedGroup, build_seed_variance_section
from aeromap.metrics.statistics import Estimate

VALUES = {"a": (0.5, 200), "b": (0.6, 210), "c": (0.64, 180), "d": (0.7, 209), BLANK_MAP: (0, 0)}
SCORES = {
    name: {"road_f1": Estimate(road_f1, 0, 1), "fid": Estimate(fid, 0, 300)}
    for name, (road_f1, fid) in VALUES.items()
}
EVALUATION = Evaluation("maps", [], "timm", SCORES, {}, [])


def build_rows(groups):
    rows = build_seed_variance_section(EVALUATION, groups).table.rows
    return {name: [(cell.text, bool(cell.detail)) for cell in row] for name, row in rows.items()}


def test_only_differences_above_the_seed_range_are_marked():
    groups = {"c": SeedGroup(["c"]), "a": SeedGroup(["a", "b"]), "d": SeedGroup(["d"])}
    assert build_rows(groups) == {
        "c minus a": [("+0.090", False), ("-25.0", True)],
        "Between seeds of a": [("0.100", False), ("10.0", False)],
        "d minus a": [("+0.150", True), ("+4.0", False)],
    }


def test_a_named_baseline_uses_the_larger_range_of_both_runs():
    groups = {"a": SeedGroup(["a", "b"], "c"), "c": SeedGroup(["c", "d"])}
    assert build_rows(groups)["a minus c"] == [("-0.120", True), ("+10.5", False)]


def test_runs_with_one_seed_have_no_table():
    section = build_seed_variance_section(EVALUATION, {name: SeedGroup([name]) for name in "ab"})
    assert section.table is None and "No run has two seeds" in section.text
