"""The accuracy of `diff`: python benchmarks/change.py DATA

DATA has the sets world/train and world/val, and osm/joplin_tornado.
"""

import argparse
import collections
import tempfile
import warnings
from pathlib import Path

import change_edits
import numpy as np
import pyogrio.raw
import rasterio
import rasterio.features
import shapely
import shapely.affinity
from timing import print_header, print_row

import aeromap
from aeromap.core.arrays import BoolArray, UInt8Array

STATUSES = "missing", "new", "unchanged", "uncertain", "not_observed"
VALIDATION_SETS = "guatemala", "nairobi", "ten_cities"
REMOVED_FRACTION, HARVEY_PIXEL_M = 0.3, change_edits.HARVEY_PIXEL_M
# The debris field in the pixels of the Joplin images, model-labelled from after.tif alone.
JOPLIN_TRACK = shapely.from_wkt(
    "POLYGON ((0 640, 360 640, 360 440, 800 400, 830 100, 1270 100, 1920 640, 1920 1536, 0 1536, "
    "0 640))"
)

Counter = collections.Counter[str]


def read_buildings(path: Path) -> tuple[np.ndarray, np.ndarray]:
    _, _, wkb, (statuses,) = pyogrio.raw.read(path, "buildings", columns=["status"])
    return shapely.from_wkb(wkb), statuses


def compare_images(
    before: UInt8Array, after: UInt8Array, pixel_m: float, mask: BoolArray | None = None
) -> Counter:
    """Count the statuses of all buildings, or of those that lie mostly on `mask`."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "change.gpkg")
        try:
            aeromap.diff(before, after, path, resolution=pixel_m)
        except aeromap.ImageryError:
            return Counter(unregistered=1)
        geometry, statuses = read_buildings(path)
    if mask is None or len(geometry) == 0:
        return Counter(statuses)
    indices = rasterio.features.rasterize(
        zip(geometry, range(1, len(geometry) + 1), strict=True), mask.shape, dtype="int32"
    ).ravel()
    inside, total = (np.bincount(indices, w, len(geometry) + 1) for w in (mask.ravel(), None))
    return Counter(statuses[(inside > total / 2)[1:]])


def judge_footprints(
    before: UInt8Array | None, after: UInt8Array, pixel_m: float, mask: BoolArray
) -> Counter:
    """Count the statuses of the regions of `mask`, which are passed as `footprints`."""
    if not mask.any():
        return Counter()
    with tempfile.TemporaryDirectory() as directory, warnings.catch_warnings(action="ignore"):
        footprints, path = Path(directory, "footprints.gpkg"), Path(directory, "change.gpkg")
        count = change_edits.write_footprints(footprints, mask)
        aeromap.diff(before, after, path, footprints=footprints, resolution=pixel_m)
        return Counter(read_buildings(path)[1][:count])


def print_counts(name: str, counts: Counter) -> None:
    total = sum(counts[status] for status in STATUSES)
    cells = (f"{counts[status]} ({counts[status] / max(total, 1):.1%})" for status in STATUSES)
    print_row(name, total, *cells, counts["unregistered"])


def measure_accuracy(data: Path) -> None:
    print_header("Case", "Buildings", *STATUSES, "Unregistered pairs")
    rng, shifted, removed = np.random.default_rng(0), Counter(), Counter()
    footprints, single_date = Counter(), Counter()
    for name in VALIDATION_SETS:
        for rgb, mask, pixel_m in change_edits.iterate_labelled_images(data / "world/val" / name):
            shifted += compare_images(rgb, change_edits.simulate_later_date(rgb, rng), pixel_m)
            edited, is_removed = change_edits.remove_buildings(rgb, mask, REMOVED_FRACTION, rng)
            edited = change_edits.simulate_later_date(edited, rng)
            removed += compare_images(rgb, edited, pixel_m, is_removed)
            footprints += judge_footprints(rgb, edited, pixel_m, is_removed)
            single_date += judge_footprints(None, edited, pixel_m, is_removed)
    print_counts("The same image, shifted, with other light", shifted)
    print_counts("Detected buildings, painted out", removed)
    print_counts("Labelled buildings, painted out, as footprints", footprints)
    print_counts("The same, without the earlier image", single_date)

    everything, standing, single_date = Counter(), Counter(), Counter()
    for before, after, mask in change_edits.iterate_harvey_pairs(data / "world/train"):
        everything += compare_images(before, after, HARVEY_PIXEL_M)
        standing += compare_images(before, after, HARVEY_PIXEL_M, mask)
        single_date += judge_footprints(None, after, HARVEY_PIXEL_M, mask)
    print_counts("Harvey, all detections", everything)
    print_counts("Harvey, labelled buildings", standing)
    print_counts("Harvey, footprints without the earlier image", single_date)

    before_path, after_path = (data / f"osm/joplin_tornado/{n}.tif" for n in ("before", "after"))
    with tempfile.TemporaryDirectory() as directory, rasterio.open(before_path) as scene:
        aeromap.diff(before_path, after_path, path := Path(directory, "change.gpkg"))
        geometry, statuses = read_buildings(path)
        track = shapely.affinity.affine_transform(JOPLIN_TRACK, scene.transform.to_shapely())
    is_inside = shapely.contains(track, shapely.centroid(geometry))
    print_counts("Joplin, inside the track", Counter(statuses[is_inside]))
    print_counts("Joplin, outside the track", Counter(statuses[~is_inside]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    measure_accuracy(parser.parse_args().data)


if __name__ == "__main__":
    main()
