"""Train the runs of an experiment, and skip completed ones. This needs no geospatial library."""

import json
import re
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from pathlib import Path

from aeromap.experiments.config import ExperimentRun, load_experiment_config
from aeromap.model_file.archive import RUN_MODEL_FILE
from aeromap.observer import Observer
from aeromap.publishing.ownership import read_header
from aeromap.publishing.publisher import OutputPublisher
from aeromap.training.config_resolution import resolve_config
from aeromap.training.options import TrainOptions
from aeromap.training.process_pool import create_process_pool
from aeromap.training.run import run_training
from aeromap.utils.config import deep_merge
from aeromap.utils.filesystem import PathLike

# A run is complete if its stamp has the current options. Stamps are compared as text, so the order
# of STAMP_OPTIONS is part of the file format.
STAMP_FILE = "finished.json"
STAMP_OPTIONS = (
    "preset",
    "config",
    "seed",
    "resolution",
    "max_steps",
    "max_minutes",
    "max_cpu_minutes",
)
STAMP_PATTERN = re.compile(rb'\["[\w-]+", ".*", \{"preset": ')


@dataclass(frozen=True)
class StageObserver(Observer):
    """Forwards the progress of one stage, which is `weight` of the whole experiment."""

    parent: Observer
    name: str
    weight: float

    def assumed(self, source: str, notes: list[str]) -> None:
        self.parent.assumed(source, notes)

    def advanced(self, share: float) -> None:
        self.parent.advanced(share * self.weight)

    def report_status(self, status: str) -> None:
        self.parent.report_status(f"{self.name}: {status}")


@dataclass(frozen=True)
class RunTask:
    """One seed of `run`. It can start once `prerequisite`, its autoencoder's run, is complete."""

    run: ExperimentRun
    directory: Path
    options: TrainOptions
    prerequisite: Path | None

    @property
    def model_path(self) -> Path:
        return self.directory / RUN_MODEL_FILE


def create_tasks(source: PathLike, output_directory: Path, options: TrainOptions) -> list[RunTask]:
    """Validate every run of the experiment `source` now, because the last may start hours later."""
    experiment = load_experiment_config(source)
    tasks: list[RunTask] = []
    for run in experiment.runs:
        config = deep_merge(experiment.config, run.config)
        resolve_config(run.method, options.model_copy(update={"config": config}), origin=source)
        prerequisite = None
        if run.autoencoder:
            autoencoder = next(task for task in tasks if task.run.name == run.autoencoder)
            config = deep_merge(config, {"method": {"autoencoder": str(autoencoder.model_path)}})
            prerequisite = autoencoder.directory
        for seed in run.seeds:
            directory = output_directory / run.get_directory_name(seed)
            run_options = options.model_copy(update={"config": config, "seed": seed})
            tasks.append(RunTask(run, directory, run_options, prerequisite))
    return tasks


def train_tasks(
    tasks: Sequence[RunTask], dataset: Path, process_count: int, observer: Observer, weight: float
) -> None:
    """Train in order, `process_count` at a time. Each task advances `observer` by `weight`."""
    stages = {
        task.directory: StageObserver(observer, task.directory.name, weight) for task in tasks
    }
    if process_count == 1:
        for task in tasks:
            train_task(task, dataset, stages[task.directory])
        return
    queued, running = list(tasks), dict[Future[None], Path]()
    with create_process_pool(process_count) as pool:
        while queued or running:
            incomplete = {*(task.directory for task in queued), *running.values()}
            ready = [task for task in queued if task.prerequisite not in incomplete]
            # No task waits in the pool, where it would start even after an error or an interrupt.
            for task in ready[: process_count - len(running)]:
                queued.remove(task)
                stages[task.directory].report_status("training")
                future = pool.submit(train_task, task, dataset, Observer(), is_concurrent=True)
                running[future] = task.directory
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                future.result()
                stages[running.pop(future)].advanced(1)


def train_task(
    task: RunTask, dataset: Path, observer: Observer, is_concurrent: bool = False
) -> None:
    """Train unless `task` is complete. By default, a concurrent task has no loader processes."""
    method, options, stamp_path = task.run.method, task.options, task.directory / STAMP_FILE
    values = {name: getattr(options, name) for name in STAMP_OPTIONS}
    stamp = json.dumps([method, str(dataset.resolve()), values], default=str)
    has_stamp = stamp_path.is_file() and stamp_path.read_bytes() == stamp.encode()
    if has_stamp and task.model_path.is_file():
        observer.advanced(1)
        return
    publisher = OutputPublisher([], overwrite=True, is_replaceable=_is_stamp)
    publisher.validate_path(stamp_path)
    if is_concurrent:
        config = deep_merge({"training": {"loader_workers": 0}}, values["config"])
        options = options.model_copy(update={"config": config})
    observer.report_status("training")
    run_training(method, dataset, task.directory, options, observer)
    publisher.write_text(stamp_path, stamp)


def _is_stamp(path: Path) -> bool:
    return STAMP_PATTERN.match(read_header(path)) is not None
