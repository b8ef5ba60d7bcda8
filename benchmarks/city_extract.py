"""An OpenStreetMap extract of a city's size, assembled from a GeoPackage that aeromap wrote."""

import itertools
from pathlib import Path

import numpy as np
import osmium
import pyogrio.raw
import shapely
from rasterio.warp import transform

# The extract lacks every nth feature, which `conflate` then proposes.
OMISSION_STEP = 10
STREET_NAME_COUNT = 500
# In OPL, osmium's text format, %20% is a space.
TAGS_BY_LAYER = {"roads": "highway=residential,name=Street%20%{}", "buildings": "building=yes"}


def write_city_extract(path: Path, map_path: Path, copies_per_axis: int) -> None:
    """Write the roads and buildings of `map_path`, and copies to their east and north, as PBF."""
    lines, tags = [], []
    for layer, template in TAGS_BY_LAYER.items():
        metadata, _, wkb, _ = pyogrio.raw.read(map_path, layer, columns=[])
        geometry = shapely.from_wkb(np.delete(wkb, np.s_[::OMISSION_STEP]))
        lines += list(geometry if layer == "roads" else shapely.get_exterior_ring(geometry))
        tags += [template.format(index % STREET_NAME_COUNT) for index in range(len(geometry))]
    vertices, node_indices = np.unique(shapely.get_coordinates(lines), axis=0, return_inverse=True)
    points = np.column_stack(transform(metadata["crs"], "EPSG:4326", *vertices.T))
    way_nodes = np.split(node_indices, shapely.get_num_coordinates(lines).cumsum()[:-1])
    steps = list(itertools.product(range(copies_per_axis), repeat=2))
    text_path = path.with_suffix(".opl")
    with text_path.open("w") as file:
        for copy_index, step in enumerate(steps):
            locations = (points + 1.01 * np.ptp(points, axis=0) * step).tolist()
            nodes = enumerate(locations, 1 + copy_index * len(points))
            file.writelines(f"n{node_id} v1 x{x:.7f} y{y:.7f}\n" for node_id, (x, y) in nodes)
        ways = itertools.product(range(len(steps)), zip(tags, way_nodes, strict=True))
        for way_id, (copy_index, (way_tags, indices)) in enumerate(ways, 1):
            node_ids = (indices + 1 + copy_index * len(points)).tolist()
            file.write(f"w{way_id} v1 T{way_tags} Nn{',n'.join(map(str, node_ids))}\n")
    with osmium.SimpleWriter(path, overwrite=True) as writer:
        osmium.apply(text_path, writer)
    text_path.unlink()
