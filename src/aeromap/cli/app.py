"""The Typer application and the entry point of the process."""

import atexit
import gc
import os
import signal
import sys
from typing import Annotated

import typer

import aeromap
from aeromap.cli.command import Command
from aeromap.cli.commands.compare import compare
from aeromap.cli.commands.conflate import conflate
from aeromap.cli.commands.demo import demo
from aeromap.cli.commands.diff import diff
from aeromap.cli.commands.evaluate import evaluate
from aeromap.cli.commands.experiment import experiment
from aeromap.cli.commands.models import models
from aeromap.cli.commands.prepare import prepare
from aeromap.cli.commands.render import render
from aeromap.cli.commands.serve import serve
from aeromap.cli.commands.train import train
from aeromap.cli.commands.translate import translate

app = typer.Typer(
    help=aeromap.__doc__,
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

COMMANDS = (
    demo,
    translate,
    render,
    diff,
    conflate,
    serve,
    prepare,
    train,
    evaluate,
    compare,
    experiment,
    models,
)
for command in COMMANDS:
    app.command(cls=Command)(command)


@app.callback(invoke_without_command=True)
def _handle_global_options(
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    if version:
        print(f"aeromap {aeromap.__version__}")
        raise typer.Exit


def main() -> None:
    """Apply the settings that affect the whole process, and run the command in `sys.argv`."""
    # OpenBLAS starts a spinning thread on every core, and aeromap gives it no work.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
    # Finding the plugins scans the metadata of every installed package.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    # Imports allocate over 100,000 objects and almost no garbage.
    gc.set_threshold(200_000)
    if sys.argv[1:2] in (["translate"], ["render"], ["diff"], ["conflate"]):
        # pyogrio imports these if they are installed, which takes longer than a small map.
        sys.modules.update(dict.fromkeys(["geopandas", "pandas"]))  # type: ignore[arg-type]
        # This skips the collections on exit. PyTorch's extensions would report it as a leak.
        atexit.register(gc.freeze)
    # Convert SIGTERM to SystemExit so that context managers delete the staging directory.
    signal.signal(signal.SIGTERM, lambda signal_number, _: sys.exit(128 + signal_number))
    app()
