"""A reference that is rasterised from vector files."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import shapely
from affine import Affine

from aeromap.core.classes import CLASSES, LABELS
from aeromap.core.tile import Tile
from aeromap.core.window import Window
from aeromap.datasets.images import UNKNOWN_MASK_VALUE, mark_unknown
from aeromap.errors import DatasetError
from aeromap.geo.rasterise import rasterise_geometry
from aeromap.imagery.scene import Scene
from aeromap.preparation.references.base import SUPERSAMPLING, ReferenceTile, render_labels
from aeromap.preparation.references.coverage import CoverageGrid
from aeromap.preparation.references.vector_layers import VectorLabelReader
from aeromap.reference.layer_names import infer_class_from_name
from aeromap.rendering.theme import Theme
from aeromap.utils.filesystem import PathLike

# Later labels overwrite earlier ones.
Z_ORDER = ("grounds", "green", "cemetery", "water", "building", "road", "main_road", "highway")
COVERAGE_SAMPLE_PX = 256


class VectorReference:
    """The `Reference` of `scene` from `sources`, each of which is `FILE` or `CLASS=FILE`."""

    def __init__(self, sources: Sequence[PathLike], scene: Scene, theme: Theme) -> None:
        self._scene, self._theme, self._grid = scene, theme, CoverageGrid(scene)
        reader = VectorLabelReader(scene, self._grid)
        for source in sources:
            reader.add_file(*_parse_source(os.fspath(source)))
        labels = reader.result
        parts = [(part, label) for label in Z_ORDER for part in labels.polygons.get(label, [])]
        self._tree = shapely.STRtree(np.concatenate([part for part, _ in parts]))
        self._labels = np.concatenate([np.full(len(p), LABELS.index(label)) for p, label in parts])
        self._coverages = {
            index: labels.coverages[name]
            for index, name in enumerate(CLASSES)
            if name in labels.coverages
        }
        self.labelled_classes = set(self._coverages)
        self.notes = [*labels.notes, self._describe_coverages()]

    def read_tile(self, tile: Tile) -> ReferenceTile:
        to_metres = Affine.scale(*self._scene.pixel_size_m) @ tile.to_scene
        extent = shapely.box(*Window(0, 0, *tile.size).transform(to_metres).expand(1))
        indices = np.sort(self._tree.query(extent))
        polygons = shapely.clip_by_rect(self._tree.geometries[indices], *extent.bounds)
        is_drawn = ~shapely.is_empty(polygons)
        labels = rasterise_geometry(
            polygons[is_drawn],
            self._labels.take(indices[is_drawn]),
            (tile.width * SUPERSAMPLING, tile.height * SUPERSAMPLING),
            to_metres @ Affine.scale(1 / SUPERSAMPLING),
        )
        rendered = render_labels(labels, self._theme, abs(to_metres.determinant) ** 0.5)
        assert rendered.classes is not None
        is_unknown = rendered.classes == 0
        for class_index, coverage in self._coverages.items():
            is_outside = ~self._grid.read_coverage(coverage, to_metres, tile.size)
            mark_unknown(rendered.classes, class_index, is_outside)
            is_unknown &= is_outside
        rendered.classes[is_unknown] = UNKNOWN_MASK_VALUE
        return rendered

    def _describe_coverages(self) -> str:
        grid, size = self._scene.grid, (COVERAGE_SAMPLE_PX,) * 2
        to_scene = Affine.scale(grid.width / size[0], grid.height / size[1])
        to_metres = Affine.scale(*self._scene.pixel_size_m) @ to_scene
        fractions = (
            f"{CLASSES[index]} {self._grid.read_coverage(coverage, to_metres, size).mean():.0%}"
            for index, coverage in self._coverages.items()
        )
        return f"area where the labels are taken to be complete: {', '.join(fractions)}"


def _parse_source(source: str) -> tuple[Path, str | None]:
    prefix, separator, filename = source.partition("=")
    if not separator or Path(source).exists():
        return Path(source), None
    if not (class_name := infer_class_from_name(prefix)):
        raise DatasetError(f"{source}: '{prefix}' is not one of: {', '.join(CLASSES[1:])}")
    return Path(filename).expanduser(), class_name
