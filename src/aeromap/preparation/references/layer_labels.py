"""Label the features of a vector layer, from their attributes, their shapes and its name."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray

from aeromap.core.classes import CLASSES
from aeromap.reference.layer_names import infer_class_from_name
from aeromap.reference.osm_tags import (
    CLASS_NAME_BY_LABEL,
    OMITTED,
    Tags,
    is_centreline,
    is_underground,
    label_feature,
)
from aeromap.vectorize.features import GeometryArray

# A name such as city_parks is ignored if more features than this are of other classes.
MAX_CONFLICTING_FRACTION = 0.1
MAX_HOUSE_AREA_M2, MAX_MEDIAN_BUILDING_AREA_M2 = 1_500, 50_000
# The perimeter of a rectilinear outline is at least that of its envelope. A circle's is 0.79 of it.
MIN_RECTILINEAR_PERIMETER_RATIO, MAX_HOUSE_ASPECT_RATIO = 0.93, 6
UNDERGROUND, MINOR_LINE, UNCLASSIFIED = "underground", "paths or streams", "of no known class"
# The values of `class` in aeromap's own output that label masks do not have.
UNUSED_CLASSES = "farmland", "cloud", "railway"


@dataclass(frozen=True)
class LabelledLayer:
    """The lines and polygons that have one of `LABELS`, and how many were left out, by reason."""

    geometry: GeometryArray
    labels: NDArray[np.object_]
    omitted_counts: Counter[str]


def label_layer(
    geometry: GeometryArray, tags: list[Tags], names: list[str], explicit_class: str | None = None
) -> LabelledLayer:
    """Label lines and polygons, whose coordinates are metres.

    Without an `explicit_class`, the first of `names` that indicates a class applies, unless the
    attributes or the shapes contradict it.
    """
    if explicit_class:
        return _label_features(geometry, tags, explicit_class)
    by_attributes = _label_features(geometry, tags, None)
    for name in names:
        if layer_class := infer_class_from_name(name):
            classes = [CLASS_NAME_BY_LABEL[label] for label in by_attributes.labels]
            conflict_count = len(classes) - classes.count(layer_class)
            is_class_name = name.lower().removesuffix("s") in CLASSES
            if conflict_count <= MAX_CONFLICTING_FRACTION * len(geometry) and (
                is_class_name or _have_shapes_of(geometry, layer_class)
            ):
                return _label_features(geometry, tags, layer_class)
    return by_attributes


def _label_features(
    geometry: GeometryArray, tags: list[Tags], layer_class: str | None
) -> LabelledLayer:
    geometry, labels, omitted_counts = geometry.copy(), [], Counter[str]()
    is_line, is_ring = shapely.get_dimensions(geometry) == 1, _is_ring(geometry)
    for index, feature_tags in enumerate(tags):
        label = label_feature(feature_tags, is_line[index], layer_class)
        # CAD programs export areas as closed lines, and so does GDAL for `waterway=dock`.
        is_road = CLASS_NAME_BY_LABEL.get(label) == "road"
        if is_ring[index] and not is_road and not is_centreline(feature_tags):
            geometry[index] = shapely.Polygon(geometry[index])
            label = label_feature(feature_tags, False, layer_class)
        elif is_line[index] and not is_road and label != "water":
            label = OMITTED
        labels.append(label)
        if label == OMITTED:
            reason = MINOR_LINE if is_line[index] and is_centreline(feature_tags) else UNCLASSIFIED
            if feature_tags.get("class") in UNUSED_CLASSES:
                reason = feature_tags["class"]
            omitted_counts[UNDERGROUND if is_underground(feature_tags) else reason] += 1
    label_array = np.array(labels, object)
    is_labelled = label_array != OMITTED
    return LabelledLayer(geometry[is_labelled], label_array[is_labelled], omitted_counts)


def _is_ring(geometry: GeometryArray) -> NDArray[np.bool_]:
    return np.asarray(shapely.is_closed(geometry) & (shapely.get_num_points(geometry) > 3))


def _have_shapes_of(geometry: GeometryArray, class_name: str) -> bool:
    """Whether most of `geometry` is plausible for the class."""
    is_ring = _is_ring(geometry)
    rings = [shapely.Polygon(ring) for ring in geometry[is_ring]]
    polygons = np.array([*geometry[shapely.get_dimensions(geometry) == 2], *rings], object)
    if 2 * len(polygons) <= len(geometry):
        return class_name in ("road", "water")
    areas_m2 = shapely.area(polygons)
    if class_name == "building":
        return bool(np.median(areas_m2) < MAX_MEDIAN_BUILDING_AREA_M2)
    envelopes = shapely.oriented_envelope(polygons)
    perimeters_m = shapely.length(envelopes)
    max_shape_index = 4 * (1 + MAX_HOUSE_ASPECT_RATIO) ** 2 / MAX_HOUSE_ASPECT_RATIO
    is_house = (
        (areas_m2 < MAX_HOUSE_AREA_M2)
        & (shapely.length(polygons) > MIN_RECTILINEAR_PERIMETER_RATIO * perimeters_m)
        & (perimeters_m**2 < max_shape_index * shapely.area(envelopes))
    )
    return bool(2 * is_house.sum() <= len(geometry))
