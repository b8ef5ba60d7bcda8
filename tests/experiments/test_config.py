from pathlib import Path

import pytest

import aeromap
from aeromap.experiments.config import DEFINITIONS_DIRECTORY, load_experiment_config
from aeromap.experiments.training import create_tasks
from aeromap.training.config_resolution import resolve_config
from aeromap.training.methods.registry import METHODS
from aeromap.training.options import TrainOptions
from aeromap.utils.config import deep_merge


@pytest.mark.parametrize(
    ("second_run", "message"),
    [
        ('name = "A"', "two runs are called A"),
        ('name = "a-seed1"', "two runs are called a-seed1"),
        ('name = "b", seeds = [2, 2]', "twice"),
        ('name = "b", steps = [2, 2]', "twice"),
        ('name = "b", steps = [1001]', "runs.1.steps"),
        ('name = "b", autoencoder = "b"', "needs an earlier run called b"),
        ('name = "b", baseline = "b"', "needs another run called b"),
        ('name = "b", baseline = "a", steps = [2]', "steps that its baseline a lacks"),
    ],
)
def test_invalid_run_raises(tmp_path, second_run, message):
    runs = '{name = "a", method = "unit", seeds = [0, 1]}', f'{{method = "unit", {second_run}}}'
    (tmp_path / "plan.toml").write_text(f"runs = [{', '.join(runs)}]")
    with pytest.raises(aeromap.SettingsError, match=message):
        load_experiment_config(tmp_path / "plan.toml")


@pytest.mark.parametrize("preset", ["small", "base", "paper"])
def test_bundled_experiments_are_valid_and_cover_all_methods(preset):
    experiments = [load_experiment_config(path.stem) for path in DEFINITIONS_DIRECTORY.iterdir()]
    for experiment in experiments:
        assert any(len(run.seeds) > 1 for run in experiment.runs)
        for run in experiment.runs:
            config = deep_merge(experiment.config, run.config)
            resolve_config(run.method, TrainOptions(preset=preset, config=config))
    assert {run.method for experiment in experiments for run in experiment.runs} == set(METHODS)


def test_the_recipes_of_the_papers_are_valid(tmp_path):
    directory = Path(__file__).parents[2] / "configs"
    tasks = create_tasks(directory / "papers.toml", tmp_path, TrainOptions(preset="small"))
    assert {task.run.method for task in tasks} == set(METHODS) - {"carto", "vqgan"}
    for method in ("sam-gan", "mapgen-diff"):
        options = TrainOptions(preset="small", config=directory / f"{method}.toml")
        assert resolve_config(method, options).datasets[0].style == "maps"
