"""Vector features. Coordinates are ground metres along the scene's columns (x) and rows (y)."""

# `_create_column` returns a `dataclasses.field`, which is a safe default.
# ruff: noqa: RUF009

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import shapely
from affine import Affine
from numpy.typing import NDArray

from aeromap.core.arrays import Float64Array, IndexArray
from aeromap.core.classes import ROAD
from aeromap.geo.warp import apply_affine

# A 1-D object array of Shapely geometries.
GeometryArray = NDArray[Any]
# A 1-D object array of `str` or None.
TextArray = NDArray[Any]
# Points or directions, as x + iy.
ComplexArray = NDArray[np.complex128]

# The node or component ID of a road whose network has not been numbered.
NO_ID = -1
# In descending order of importance.
PLACE_KINDS = (
    *("city", "town", "village", "suburb", "hamlet", "neighbourhood", "island", "locality"),
    *("station", "campus", "park", "cemetery"),
)


def _create_column(dtype: type, fill_value: object = None) -> Any:
    """A dataclass field. If it is omitted, each row has `fill_value`."""
    return field(default_factory=lambda: np.empty(0, dtype), metadata={"fill_value": fill_value})


@dataclass(frozen=True)
class FeatureTable:
    """Columns of equal length, with one row per feature. Without arguments, it has no rows."""

    geometry: GeometryArray = _create_column(object)

    def __post_init__(self) -> None:
        if row_count := len(self.geometry):
            for name, values in vars(self).items():
                if len(values) == 0:
                    fill_value = self.__dataclass_fields__[name].metadata["fill_value"]
                    object.__setattr__(self, name, np.full(row_count, fill_value, values.dtype))

    def __getitem__(self, selection: NDArray[Any]) -> Self:
        return type(self)(*(column[selection] for column in vars(self).values()))

    def __getstate__(self) -> dict[str, Any]:
        """Pickle would convert the geometries one at a time, which takes far longer."""
        return vars(self) | {"geometry": shapely.to_wkb(self.geometry)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, geometry=shapely.from_wkb(state["geometry"]))

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        columns = zip(*(vars(part).values() for part in (cls(), *parts)), strict=True)
        return cls(*map(np.concatenate, columns))


@dataclass(frozen=True)
class Polygons(FeatureTable):
    """Polygons, and the model's mean probability inside each, from 0 to 1."""

    confidence: Float64Array = _create_column(float, np.nan)
    name: TextArray = _create_column(object)


@dataclass(frozen=True)
class Roads(FeatureTable):
    """Centre lines that intersect only at their endpoints.

    Attributes:
        label: An index into `LABELS`.
        bridged_m: The length that was interpolated across gaps.
        source_node, target_node: The IDs of the first and the last vertex.
        component_id: Equal for two roads if a path connects them. The longest component is 0.
    """

    label: IndexArray = _create_column(np.intp, ROAD)
    width_m: Float64Array = _create_column(float, np.nan)
    confidence: Float64Array = _create_column(float, np.nan)
    bridged_m: Float64Array = _create_column(float, 0)
    name: TextArray = _create_column(object)
    source_node: IndexArray = _create_column(np.intp, NO_ID)
    target_node: IndexArray = _create_column(np.intp, NO_ID)
    component_id: IndexArray = _create_column(np.intp, NO_ID)


@dataclass(frozen=True)
class Railways(FeatureTable):
    """One line per track, from reference data."""

    name: TextArray = _create_column(object)


@dataclass(frozen=True)
class Places(FeatureTable):
    """Named points from reference data. Each `kind` is one of `PLACE_KINDS`."""

    name: TextArray = _create_column(object)
    kind: TextArray = _create_column(object)


@dataclass(frozen=True)
class Features:
    roads: Roads = field(default_factory=Roads)
    buildings: Polygons = field(default_factory=Polygons)
    water: Polygons = field(default_factory=Polygons)
    green: Polygons = field(default_factory=Polygons)
    woodland: Polygons = field(default_factory=Polygons)
    farmland: Polygons = field(default_factory=Polygons)
    cloud: Polygons = field(default_factory=Polygons)
    railways: Railways = field(default_factory=Railways)
    places: Places = field(default_factory=Places)

    @staticmethod
    def concatenate(parts: Sequence[Features]) -> Features:
        layers = zip(*(vars(part).values() for part in parts), strict=True)
        return Features(*(tables[0].concatenate(tables) for tables in layers))


def transform_geometries(geometry: GeometryArray, transform: Affine) -> GeometryArray:
    result: GeometryArray = shapely.transform(geometry, lambda xy: apply_affine(transform, xy))
    return result
