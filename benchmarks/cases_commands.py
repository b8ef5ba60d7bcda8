"""Start-up, and the latency on one small image."""

import functools
from collections.abc import Iterator

from harness import Benchmark, Row
from PIL import Image
from timing import measure_seconds

import aeromap

MODELS = "carto", "sam-gan", "mapgen-diff"


def measure_start_up(benchmark: Benchmark) -> Iterator[Row]:
    demo_directory = benchmark.directory / "demo"
    for argument in ("--help", "models"):
        yield Row(f"`aeromap {argument}`", benchmark.run_command(argument))
    yield Row("`aeromap demo`", benchmark.run_command("demo", demo_directory, "--overwrite"))
    Image.fromarray(benchmark.tiles[0]).save(tile_path := benchmark.directory / "tile.png")
    for model in MODELS:
        usage = benchmark.run_translate("tile-map.png", "--model", model, source=tile_path)
        yield Row(f"One 600 px tile, `{model}`", usage)
    for model in MODELS:
        translate = functools.partial(aeromap.translate, benchmark.tiles[0], model=model)
        translate()
        yield Row(f"One 600 px array, second call, `{model}`", measure_seconds(translate, 1))
