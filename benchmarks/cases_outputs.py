"""Each output format of `translate` and `render`, against the COG."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyogrio.raw
import shapely
from harness import Benchmark, Row
from scenes import TILE_AREA_KM2
from timing import ResourceUsage

# The file name and the options of each format.
OUTPUTS: dict[str, tuple[str, ...]] = {
    "COG": ("map.tif",),
    "PNG": ("map.png",),
    "JPEG": ("map.jpg",),
    "WebP": ("map.webp",),
    "PMTiles": ("map.pmtiles",),
    "MBTiles": ("map.mbtiles",),
    "XYZ tiles": ("tiles",),
    "Vector PMTiles": ("mvt.pmtiles", "--tile-format", "mvt"),
    "GeoPackage": ("map.gpkg",),
    "GeoJSON": ("map.geojson",),
    "PDF": ("map.pdf",),
    "SVG": ("map.svg",),
}


def write_reference(path: Path, map_path: Path) -> None:
    """Write the roads of a map as reference data, with one name for each 100 m band of ground."""
    metadata, _, wkb, _ = pyogrio.raw.read(map_path, layer="roads")
    left, bottom, right, top = shapely.bounds(shapely.from_wkb(wkb)).T
    is_east_west = right - left > top - bottom
    bands = np.where(is_east_west, top, left) // 100
    names = [
        f"{band:.0f} {'Street' if is_street else 'Avenue'}"
        for band, is_street in zip(bands, is_east_west, strict=True)
    ]
    columns = [np.array(names, object), np.full(len(names), "residential", object)]
    options = {"layer": "roads", "geometry_type": "LineString", "crs": metadata["crs"]}
    pyogrio.raw.write(path, wkb, columns, ["name", "highway"], **options)


def measure_outputs(benchmark: Benchmark) -> Iterator[Row]:
    for case in ("GeoPackage", "PMTiles", "Vector PMTiles", "PDF"):
        yield benchmark.compare_with_cog(case, benchmark.run_translate(*OUTPUTS[case]))


def measure_small_outputs(benchmark: Benchmark) -> Iterator[Row]:
    """The fixed cost of each format. The common ones and the slowest have a row."""
    source = benchmark.get_scene(TILE_AREA_KM2)
    usages = {
        case: benchmark.run_translate(f"small-{name}", *options, source=source)
        for case, (name, *options) in OUTPUTS.items()
    }
    slowest = max(usages, key=lambda case: usages[case].seconds)
    for case in dict.fromkeys(["COG", "GeoPackage", "PMTiles", slowest]):
        note = "The slowest format" if case == slowest else ""
        yield Row(f"One 600 px GeoTIFF to {case}", usages[case], note)


def measure_render(benchmark: Benchmark) -> Iterator[Row]:
    directory = benchmark.directory

    def run_render(source_name: str, name: str, *options: str) -> ResourceUsage:
        paths = directory / source_name, directory / f"rendered-{name}"
        return benchmark.run_command("render", *paths, "--overwrite", "-q", *options)

    benchmark.run_translate("map.gpkg")
    for case, arguments in OUTPUTS.items():
        yield Row(f"`render` to {case}", run_render("map.gpkg", *arguments))
    write_reference(reference := directory / "reference.gpkg", directory / "map.gpkg")
    usage = benchmark.run_translate("named.gpkg", "--reference", reference)
    yield benchmark.compare_with_cog("`translate` to GeoPackage, with names", usage)
    for case in ("COG", "PDF"):
        yield Row(f"`render`, with names, to {case}", run_render("named.gpkg", *OUTPUTS[case]))
