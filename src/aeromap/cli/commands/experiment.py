"""`aeromap experiment`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

import aeromap
from aeromap.cli import options
from aeromap.cli.command import get_api_arguments


def experiment(
    context: Context,
    plan: Annotated[
        str,
        Argument(
            metavar="NAME|FILE", help="A bundled experiment, such as methods, or a TOML file."
        ),
    ],
    dataset: Annotated[Path, Argument(metavar="DATASET", help="With train and val directories.")],
    out: Annotated[Path, Option(metavar="DIRECTORY", help="Use it again to resume.")],
    preset: options.Preset = options.PresetName.small,
    max_steps: options.MaxSteps = None,
    max_minutes: options.MaxMinutes = None,
    max_cpu_minutes: options.MaxCpuMinutes = None,
    resolution: options.Resolution = None,
    inception: options.Inception = None,
    limit: options.Limit = None,
    processes: Annotated[
        int, Option(metavar="N", help="The number of runs that train at the same time.")
    ] = 1,
    score_only: Annotated[
        bool, Option("--score-only", help="Score the models in --out without training.")
    ] = False,
    quiet: options.Quiet = False,
) -> None:
    """Train several runs for one budget each, and compare them. Needs the train extra."""
    from aeromap.training.allocator import keep_freed_memory

    keep_freed_memory()
    aeromap.experiment(**get_api_arguments(context))
