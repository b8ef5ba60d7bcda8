"""The schema of an experiment's TOML file."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from aeromap.core.brownian_bridge import TIMESTEP_COUNT
from aeromap.errors import SettingsError
from aeromap.utils.config import Options, Settings, read_toml, validate_config
from aeromap.utils.filesystem import PathLike

DEFINITIONS_DIRECTORY = Path(__file__).parent / "definitions"

StepCount = Annotated[int, Field(ge=1, le=TIMESTEP_COUNT)]


class ExperimentOptions(Options):
    """The parameters of `aeromap.experiment` that neither training nor evaluation has."""

    processes: PositiveInt = 1
    score_only: bool = False


class ExperimentRun(Settings):
    """One table of `[[runs]]`.

    Attributes:
        config: Training configuration that overrides the experiment's.
        autoencoder: The name of an earlier run whose model is this run's autoencoder.
        baseline: The name of the run that the report compares this one with, at the same `steps`.
        seeds: The run is trained once with each seed.
        steps: Each trained model is scored once with each number of sampling steps.
    """

    name: Annotated[str, Field(pattern=r"^\w[\w.=-]*$")]
    method: str
    config: dict[str, Any] = Field(default_factory=dict)
    autoencoder: str | None = None
    baseline: str | None = None
    seeds: Annotated[tuple[NonNegativeInt, ...], Field(min_length=1)] = (0,)
    steps: tuple[StepCount, ...] = ()

    def get_directory_name(self, seed: int) -> str:
        return f"{self.name}-seed{seed}" if seed else self.name


class ExperimentConfig(Settings):
    """`config` is the training configuration that all `runs` share."""

    config: dict[str, Any] = Field(default_factory=dict)
    runs: Annotated[list[ExperimentRun], Field(min_length=1)]

    @model_validator(mode="after")
    def _validate_runs(self) -> Self:
        used_names: set[str] = set()
        for index, run in enumerate(self.runs):
            if len(set(run.seeds)) < len(run.seeds) or len(set(run.steps)) < len(run.steps):
                raise ValueError(f"{run.name} lists a seed or a number of steps twice")
            for name in {run.name, *map(run.get_directory_name, run.seeds)}:
                if name.casefold() in used_names:
                    raise ValueError(f"two runs are called {name}")
                used_names.add(name.casefold())
            if run.autoencoder and run.autoencoder not in (r.name for r in self.runs[:index]):
                raise ValueError(f"{run.name} needs an earlier run called {run.autoencoder}")
            baseline = next((other for other in self.runs if other.name == run.baseline), None)
            if run.baseline and (baseline is None or baseline is run):
                raise ValueError(f"{run.name} needs another run called {run.baseline}")
            if baseline and not set(run.steps or [None]) <= set(baseline.steps or [None]):
                raise ValueError(f"{run.name} has steps that its baseline {run.baseline} lacks")
        return self


def load_experiment_config(source: PathLike) -> ExperimentConfig:
    """`source` is a bundled experiment's name, or a path. Raises `SettingsError`."""
    bundled_paths = {path.stem: path for path in sorted(DEFINITIONS_DIRECTORY.glob("*.toml"))}
    path = bundled_paths.get(str(source), Path(source))
    if not path.is_file():
        raise SettingsError(f"{source}: neither a file nor one of: {', '.join(bundled_paths)}")
    return validate_config(ExperimentConfig, read_toml(path), source)
