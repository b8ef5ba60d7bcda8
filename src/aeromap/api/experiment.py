"""`experiment`: train a list of runs with equal budgets, and compare them."""

from pathlib import Path

from aeromap.errors import TrainingError
from aeromap.evaluation.options import EvaluationOptions
from aeromap.evaluation.scoring import Evaluation
from aeromap.experiments.config import ExperimentOptions
from aeromap.observer import Observer
from aeromap.training.options import TrainOptions
from aeromap.utils.filesystem import PathLike
from aeromap.utils.optional import require_extra


def experiment(
    plan: PathLike,
    dataset: PathLike,
    out: PathLike,
    *,
    preset: str = "small",
    max_steps: int | None = None,
    max_minutes: float | None = None,
    max_cpu_minutes: float | None = None,
    resolution: float | None = None,
    inception: PathLike | None = None,
    limit: int | None = None,
    processes: int = 1,
    score_only: bool = False,
    quiet: bool = False,
    observer: Observer | None = None,
) -> Evaluation:
    """Train each run of an experiment for the same budget, then score and compare the models.

    Needs the `train` extra. Call it again with the same `out` to resume, or with a larger budget
    to continue training. Earlier results are copied to `out`/previous/N.

    Args:
        plan: The name of a bundled experiment, such as "methods", or a TOML file.
        dataset: A dataset directory with a training split, and a `val` or `test` split.
        out: The directory for the runs, `report.html`, `scores.json` and `scores.csv`.
        preset: The default settings of every run: "small", "base" or "paper".
        max_steps: The budget of each run in optimiser steps.
        max_minutes: The budget of each run in minutes of wall-clock time.
        max_cpu_minutes: The budget of each run in minutes of CPU time, summed over the cores.
        resolution: The resolution of the dataset's images, in m/px.
        inception: "timm", or the path of Inception v3 weights, to add IS, FID and KID.
        limit: The maximum number of tiles to score, which are sampled at equal intervals.
        processes: The number of runs that train at the same time. They share the cores and the GPU.
            With more than one, a script must call this under `if __name__ == "__main__"`.
        score_only: Score the models in `out` without training, as after copying them from a GPU.
        quiet: Print no progress to standard error. It has no effect with an `observer`.
        observer: Receives the overall progress, each run's status, and the path of the report.

    Returns:
        Each score of each run and seed, with its 95% confidence interval.

    Raises:
        SettingsError: An option, `plan` or the configuration of one of its runs is invalid.
        DatasetError: The dataset is missing, corrupt or not split, or a method cannot use it.
        OutputError: An output cannot be written, or would replace a file that is not a report.
        TrainingError: The `train` extra is missing, or a run cannot start or continue.
    """
    train_options = TrainOptions(
        preset=preset,
        max_steps=max_steps,
        max_minutes=max_minutes,
        max_cpu_minutes=max_cpu_minutes,
        resolution=resolution,
    )
    options = EvaluationOptions(resolution=resolution, inception=inception, limit=limit)
    experiment_options = ExperimentOptions(processes=processes, score_only=score_only)
    with require_extra("train", "experiment", TrainingError):
        from aeromap.experiments.runner import run_experiment
        from aeromap.training.logging import StderrObserver
    observer = observer or (Observer() if quiet else StderrObserver())
    return run_experiment(
        plan, Path(dataset), Path(out), experiment_options, train_options, options, observer
    )
