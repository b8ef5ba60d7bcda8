import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import read_tree
from trainer_helpers import RecordingObserver

import aeromap
from aeromap.experiments import training
from aeromap.model_file.archive import MAIN_GRAPH, write_model_file
from aeromap.model_file.registry import open_model_file

OUTPUT_FILES = ["report.html", "scores.json", "scores.csv"]
SINGLE_RUN_PLAN = """
config.training = { crop_px = 64, batch_size = 1 }
config.method = { width = 4, discriminator_width = 4 }
runs = [{ name = "plain", method = "pix2pix" }]
"""
MULTIPLE_RUN_PLAN = """
runs = [
    { name = "plain", method = "pix2pix", seeds = [0, 1] },
    { name = "semi", method = "semi-mapgen" },
]
"""


@pytest.fixture
def run_experiment(dataset, tmp_path):
    def run_plan(plan, **options):
        (tmp_path / "plan.toml").write_text(plan)
        options = {"max_steps": 1, "limit": 1} | options
        return aeromap.experiment(tmp_path / "plan.toml", dataset, tmp_path, **options)

    return run_plan


@pytest.fixture
def training_calls(lookup_model, monkeypatch):
    """Replaces training with a copy of `lookup_model`, and records each run's name and options."""
    calls, file = [], open_model_file(lookup_model)

    def write_model(method, dataset, directory, options, observer):
        calls.append((directory.name, options))
        directory.mkdir(exist_ok=True)
        metadata = file.metadata.model_copy(update={"method": method})
        write_model_file(directory / "model.aeromap", metadata, {MAIN_GRAPH: file.read(MAIN_GRAPH)})
        observer.advanced(1)

    monkeypatch.setattr(training, "run_training", write_model)
    return calls


def test_interrupted_experiment_skips_completed_runs(run_experiment, training_calls, tmp_path):
    class InterruptingObserver(aeromap.Observer):
        def advanced(self, share):
            if len(training_calls) == 2:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_experiment(MULTIPLE_RUN_PLAN, observer=InterruptingObserver())
    evaluation = run_experiment(MULTIPLE_RUN_PLAN, observer=(observer := RecordingObserver()))
    assert list(evaluation.scores) == ["plain", "plain-seed1", "semi (approximation)", "blank map"]
    expected_seeds = [("plain", 0), ("plain-seed1", 1), ("plain-seed1", 1), ("semi", 0)]
    assert [(name, options.seed) for name, options in training_calls] == expected_seeds
    assert "Between seeds" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert sum(observer.fractions) == pytest.approx(1)
    assert observer.paths == [tmp_path / "report.html"]
    assert observer.statuses == ["plain-seed1: training", "semi: training", "scoring"]


def test_completion_stamp_keeps_the_released_format(
    run_experiment, training_calls, dataset, tmp_path
):
    run_experiment('runs = [{name = "a", method = "unit"}]', quiet=True)
    assert (tmp_path / "a/finished.json").read_text() == (
        f'["unit", {json.dumps(str(dataset.resolve()))}, {{"preset": "small", "config": {{}}, '
        '"seed": 0, "resolution": null, "max_steps": 1, "max_minutes": null, '
        '"max_cpu_minutes": null}]'
    )


def test_progress_is_printed_unless_quiet(run_experiment, training_calls, capsys):
    run_experiment(SINGLE_RUN_PLAN)
    assert "plain: training" in capsys.readouterr().err


def test_autoencoder_is_the_model_of_the_named_run(run_experiment, training_calls, tmp_path):
    runs = '{name = "a", method = "vqgan"}, {name = "b", method = "mapgen-diff", autoencoder = "a"}'
    run_experiment(f"runs = [{runs}]", quiet=True)
    expected_config = {"method": {"autoencoder": str(tmp_path / "a/model.aeromap")}}
    assert [options.config for _, options in training_calls] == [{}, expected_config]


def test_concurrent_run_waits_for_its_autoencoder(
    run_experiment, training_calls, monkeypatch, tmp_path
):
    class RecordingPool(ThreadPoolExecutor):
        def submit(self, function, task, *arguments, **options):
            has_autoencoder[task.run.name] = (tmp_path / "a/finished.json").exists()
            return super().submit(function, task, *arguments, **options)

    has_autoencoder, observer = {}, RecordingObserver()
    monkeypatch.setattr(training, "create_process_pool", RecordingPool)
    plan = """runs = [
        {name = "a", method = "vqgan"},
        {name = "b", method = "mapgen-diff", autoencoder = "a"},
        {name = "c", method = "unit"},
    ]"""
    run_experiment(plan, processes=2, observer=observer)
    assert list(has_autoencoder) == ["a", "c", "b"] and has_autoencoder["b"]
    assert {options.config["training"]["loader_workers"] for _, options in training_calls} == {0}
    assert sum(observer.fractions) == pytest.approx(1)
    run_experiment(plan, quiet=True)
    assert len(training_calls) == 3


def test_score_only_needs_only_the_model_files(run_experiment, training_calls, tmp_path):
    with pytest.raises(aeromap.TrainingError, match="omit `score_only`"):
        run_experiment(SINGLE_RUN_PLAN, score_only=True)
    expected = run_experiment(SINGLE_RUN_PLAN, quiet=True)
    (tmp_path / "plain/finished.json").unlink()
    evaluation = run_experiment(SINGLE_RUN_PLAN, score_only=True, quiet=True)
    assert evaluation.scores["plain"]["rmse"].value == expected.scores["plain"]["rmse"].value
    assert len(training_calls) == 1


def test_invalid_last_run_raises_before_training(run_experiment, training_calls):
    with pytest.raises(aeromap.SettingsError, match="unknown method"):
        run_experiment(MULTIPLE_RUN_PLAN.replace("semi-mapgen", "semi-map"))
    assert training_calls == []


@pytest.mark.parametrize("name", ["", "A"])
def test_unsplit_dataset_raises_before_training(dataset, training_calls, tmp_path, name):
    for directory_name in {name, name and "B"}:
        shutil.copytree(dataset / "train", tmp_path / "unsplit" / directory_name)
    with pytest.raises(aeromap.DatasetError, match="has no val or test split"):
        aeromap.experiment("methods", tmp_path / "unsplit", tmp_path / "results")
    assert training_calls == [] and not (tmp_path / "results").exists()


@pytest.mark.parametrize("name", [*OUTPUT_FILES, "plain/finished.json"])
def test_unrelated_file_raises_before_training(run_experiment, training_calls, tmp_path, name):
    (tmp_path / "plain").mkdir()
    (tmp_path / "plan.toml").write_text(SINGLE_RUN_PLAN)
    (tmp_path / name).write_text(json.dumps({"author": "user"}))
    expected_tree = read_tree(tmp_path)
    with pytest.raises(aeromap.OutputError, match="did not write"):
        run_experiment(SINGLE_RUN_PLAN)
    assert training_calls == [] and read_tree(tmp_path) == expected_tree


def test_larger_budget_continues_training_and_archives_results(run_experiment, tmp_path, capsys):
    run_experiment(SINGLE_RUN_PLAN, quiet=True)
    first_results = {name: (tmp_path / name).read_bytes() for name in OUTPUT_FILES}
    run_experiment(SINGLE_RUN_PLAN, max_steps=2, observer=(observer := RecordingObserver()))
    archive = tmp_path / "previous/1"
    assert {name: (archive / name).read_bytes() for name in OUTPUT_FILES} == first_results
    assert (tmp_path / "report.html").read_bytes() != first_results["report.html"]
    assert open_model_file(tmp_path / "plain/model.aeromap").metadata.training[-1].steps == 2
    assert sum(observer.fractions) == pytest.approx(1)
    assert capsys.readouterr() == ("", "")
