"""The commands other than `translate`, `render` and `serve`, and `--reference` on a city's PBF."""

from collections.abc import Iterator

import numpy as np
import scenes
from harness import Benchmark, Row
from timing import measure_aeromap

# The extract covers this many times the scene's side.
CITY_COPIES_PER_AXIS = 3


def measure_diff(benchmark: Benchmark) -> Iterator[Row]:
    """The later date has other light and noise, so that most footprints need the full search."""
    rng, after = np.random.default_rng(0), benchmark.directory / "after.tif"
    noisy = [(0.8 * t + rng.uniform(0, 50, t.shape)).astype(np.uint8) for t in benchmark.tiles]
    scenes.write_scene(after, benchmark.area_km2, noisy)
    paths = benchmark.get_scene(), after, benchmark.directory / "change.gpkg"
    usage = benchmark.run_command("diff", *paths, "--overwrite", "-q")
    yield benchmark.compare_with_cog("`diff` of two dates, to GeoPackage", usage)


def measure_reference(benchmark: Benchmark) -> Iterator[Row]:
    from city_extract import write_city_extract

    directory = benchmark.directory
    benchmark.run_translate("map.gpkg")
    map_path, extract = directory / "map.gpkg", directory / "city.osm.pbf"
    write_city_extract(extract, map_path, CITY_COPIES_PER_AXIS)
    size = f"a PBF of {extract.stat().st_size / 1e6:.1f} MB"
    usage = benchmark.run_translate("labelled.tif", "--reference", extract)
    yield benchmark.compare_with_cog(f"`translate` to COG, with labels from {size}", usage)
    arguments = map_path, directory / "new.osm", "--reference", extract, "--overwrite", "-q"
    usage = benchmark.run_command("conflate", *arguments)
    yield benchmark.compare_with_cog("`conflate` of the GeoPackage with that PBF", usage)


def measure_prepare(benchmark: Benchmark) -> Iterator[Row]:
    directory = benchmark.directory
    benchmark.run_translate("map.gpkg")
    options = "--vectors", directory / "map.gpkg", "--out", directory / "dataset", "-q"
    usage = measure_aeromap("prepare", benchmark.get_scene(), *options)  # It cannot be repeated.
    yield benchmark.compare_with_cog("`prepare`, from the scene and its GeoPackage", usage)


def measure_evaluate(benchmark: Benchmark) -> Iterator[Row]:
    """The tiles are the Maps dataset's validation split, up to the area of the large scene."""
    if not benchmark.shared_directory:
        return
    dataset = benchmark.shared_directory / "data/maps/val"
    max_tile_count = round(benchmark.area_km2 / scenes.TILE_AREA_KM2)
    tile_count = max(1, min(len(list(dataset.glob("*.jpg"))), max_tile_count))
    report_options = "--out", benchmark.directory / "report.html", "--overwrite"
    for case, *arguments in (
        ["`evaluate carto`", "evaluate", "carto", dataset],
        ["`compare carto sam-gan`", "compare", "carto", "sam-gan", dataset, *report_options],
    ):
        usage = benchmark.run_command(*arguments, "--limit", tile_count, "-q")
        note = f"{1000 * usage.seconds / tile_count:.0f} ms per tile"
        yield Row(f"{case}, {tile_count} Maps tiles", usage, note)
