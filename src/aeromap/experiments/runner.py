"""Train each run of an experiment, skipping completed ones, then score and report them all."""

import itertools
import os
import shutil
from pathlib import Path

from aeromap.errors import DatasetError, TrainingError
from aeromap.evaluation.candidates import ModelCandidate
from aeromap.evaluation.dataset import EvaluationDataset
from aeromap.evaluation.options import EvaluationOptions
from aeromap.evaluation.outputs import is_report, write_scores
from aeromap.evaluation.report.html import render_report
from aeromap.evaluation.scoring import Evaluation, score_candidates
from aeromap.experiments.config import ExperimentOptions
from aeromap.experiments.seed_variance import SeedGroup, build_seed_variance_section
from aeromap.experiments.training import StageObserver, create_tasks, train_tasks
from aeromap.inference.loader import ModelOptions
from aeromap.observer import Observer
from aeromap.publishing.publisher import OutputPublisher
from aeromap.training.options import TrainOptions
from aeromap.utils.filesystem import PathLike

OUTPUT_FILES = ("scores.json", "scores.csv", "report.html")


def run_experiment(
    source: PathLike,
    dataset_directory: Path,
    output_directory: Path,
    experiment_options: ExperimentOptions,
    train_options: TrainOptions,
    evaluation_options: EvaluationOptions,
    observer: Observer,
) -> Evaluation:
    """`source` names the experiment. It sets the `config` and `seed` of `train_options`."""
    tasks = create_tasks(source, output_directory, train_options)
    dataset = EvaluationDataset(dataset_directory, evaluation_options)
    if not dataset.is_split:
        raise DatasetError(
            f"{dataset_directory}: has no val or test split, so the runs would be scored on their "
            "training images; divide it into directories named train and val"
        )
    paths = json_path, csv_path, report_path = [output_directory / name for name in OUTPUT_FILES]
    publisher = OutputPublisher(dataset.files, overwrite=True, is_replaceable=is_report)
    for path in paths:
        publisher.validate_path(path)

    # Scoring counts as one stage, like each training run.
    stage_weight = 1.0
    if not experiment_options.score_only:
        stage_weight /= 1 + len(tasks)
        train_tasks(tasks, dataset_directory, experiment_options.processes, observer, stage_weight)
    elif missing := [task.model_path for task in tasks if not task.model_path.is_file()]:
        raise TrainingError(f"{missing[0]}: no such model; omit `score_only` to train it")

    candidates: dict[str, ModelCandidate] = {}
    seed_groups: dict[str, SeedGroup] = {}
    for task in tasks:
        for steps in task.run.steps or (None,):
            candidate = ModelCandidate(task.model_path, dataset, ModelOptions(steps=steps), "cpu")
            suffix = f", {steps} step{'s' * (steps > 1)}" if steps else ""
            candidate.name += suffix
            candidates[candidate.name] = candidate
            group = SeedGroup([], task.run.baseline and task.run.baseline + suffix)
            seed_groups.setdefault(task.run.name + suffix, group).names.append(candidate.name)

    observer.report_status("scoring")
    stage = StageObserver(observer, "scoring", stage_weight)
    evaluation = score_candidates(list(candidates.values()), dataset, evaluation_options, stage)
    section = build_seed_variance_section(evaluation, seed_groups)
    report = render_report(evaluation, candidates, dataset, [section])
    _archive_results(paths, output_directory)
    write_scores(evaluation, json_path, csv_path, publisher)
    publisher.write_text(report_path, report)
    observer.wrote(report_path)
    return evaluation


def _archive_results(paths: list[Path], output_directory: Path) -> None:
    """Copy the results of the previous invocation to the next free `previous/N` directory."""
    if not (existing_paths := [path for path in paths if path.is_file()]):
        return
    directories = (output_directory / "previous" / str(number) for number in itertools.count(1))
    archive = next(path for path in directories if not os.path.lexists(path))
    with OutputPublisher([], overwrite=False).publish(archive, is_directory=True) as staging:
        staging.path.mkdir()
        for path in existing_paths:
            shutil.copy2(path, staging.path)
