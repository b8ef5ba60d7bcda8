"""The models of the two papers."""

from collections.abc import Iterator

from harness import Benchmark, Row


def measure_models(benchmark: Benchmark) -> Iterator[Row]:
    for model in ("sam-gan", "mapgen-diff"):
        usage = benchmark.run_translate(f"{model}.tif", "--model", model)
        yield benchmark.compare_with_cog(f"`{model}`, to COG", usage)
