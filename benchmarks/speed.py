"""Print the table of docs/benchmarks.md: python benchmarks/speed.py [--pairs DIRECTORY]

Each function `measure_GROUP(benchmark)` in a file `cases_*.py` yields the rows of one group.
"""

import importlib
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import scenes
from harness import Benchmark, Row
from timing import print_header, print_row

Group = Callable[[Benchmark], Iterator[Row]]
FIRST_MODULE = "cases_translate"
# These take several times as long as all other groups together. Only `--only` selects them.
OPTIONAL_GROUPS = ("scale",)


def find_groups() -> dict[str, Group]:
    module_names = sorted(path.stem for path in Path(__file__).parent.glob("cases_*.py"))
    return {
        name.removeprefix("measure_"): function
        for module_name in dict.fromkeys([FIRST_MODULE, *module_names])
        for name, function in vars(importlib.import_module(module_name)).items()
        if name.startswith("measure_") and function.__module__ == module_name
    }


def main() -> None:
    groups, parser = find_groups(), scenes.create_parser(__doc__)
    default_groups = [name for name in groups if name not in OPTIONAL_GROUPS]
    parser.add_argument("--only", nargs="+", choices=groups, default=default_groups)
    parser.add_argument("--area-km2", type=float, default=70, help="the area of the large scene")
    parser.add_argument("--repeats", type=int, default=1, help="report the median of these runs")
    parser.add_argument("--shared", type=Path, help="the directory that contains data/")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        benchmark = Benchmark(
            Path(directory),
            arguments.area_km2,
            arguments.repeats,
            arguments.pairs,
            arguments.shared,
        )
        print_header("Group", "Case", "Time", "CPU time", "Peak memory", "Comparison")
        for name in arguments.only:
            for row in groups[name](benchmark):
                print_row(name.replace("_", " "), *row.format_cells())


if __name__ == "__main__":
    main()
