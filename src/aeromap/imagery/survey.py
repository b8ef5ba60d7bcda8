"""Read the headers of several sources, to decide which of them form a scene."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from rasterio.enums import ColorInterp

from aeromap.errors import ImageryError, ImageryWarning, emit_warning
from aeromap.geo.grid import Grid
from aeromap.imagery.band_names import remove_band_words
from aeromap.imagery.dataset import open_dataset
from aeromap.imagery.gdal import use_gdal
from aeromap.imagery.member import GENERATED_REASON, is_refused_output
from aeromap.imagery.metadata import read_tags
from aeromap.imagery.options import ReadOptions
from aeromap.imagery.raster_scene import read_georeferencing
from aeromap.imagery.sources import RasterSource, Source, SourceKind, classify_source


@dataclass(frozen=True)
class Header:
    """A source, and what its header says, if it was read.

    Attributes:
        band_name: For a file with one band and no palette, its stem and its band's description.
    """

    source: RasterSource
    grid: Grid | None = None
    band_name: str | None = None
    tags: dict[str, str] = field(default_factory=dict)

    @property
    def stem(self) -> str:
        return PurePosixPath(self.source.name.replace("\\", "/")).stem

    @property
    def footprint(self) -> object:
        """Equal for rasters that cover the same ground, at any resolution."""
        assert self.grid is not None
        grid, transform = self.grid, self.grid.transform
        corners: list[tuple[float, float]] = [(0, 0), (grid.width, grid.height)]
        if transform:
            corners = [transform @ corner for corner in corners]
        return str(grid.crs), *(f"{value:.9g}" for corner in corners for value in corner)


def survey_sources(
    sources: Sequence[Source], options: ReadOptions, skips_errors: bool = False
) -> list[list[Header]]:
    """Group the files that hold the bands of one image. Any other source is a group of one.

    Outputs of aeromap are skipped with an `ImageryWarning`. With `skips_errors`, an unreadable
    source has a header without a grid.
    """
    headers = [_read_header(classify_source(source), options, skips_errors) for source in sources]
    generated = [header for header in headers if is_refused_output(header.tags, options)]
    if generated and len(generated) == len(headers):
        raise ImageryError(f"{generated[0].source.name}: {GENERATED_REASON}")
    groups: dict[object, list[Header]] = {}
    for index, header in enumerate(headers):
        if is_refused_output(header.tags, options):
            warn_about_imagery(f"{header.source.name}: skipped, because it {GENERATED_REASON}")
        elif header.band_name is None or (image_name := remove_band_words(header.stem)) is None:
            groups[index] = [header]
        else:
            groups.setdefault((header.footprint, image_name), []).append(header)
    return list(groups.values())


def warn_about_imagery(message: str) -> None:
    emit_warning(ImageryWarning(message))


def _read_header(source: RasterSource, options: ReadOptions, skips_errors: bool) -> Header:
    if source.kind not in (SourceKind.DATASET, SourceKind.URL):
        return Header(source)
    try:
        with use_gdal(source, "cannot be read"), ExitStack() as stack:
            dataset = open_dataset(source, stack)
            grid, _ = read_georeferencing(dataset, options, source.name)
            band_name = None
            if dataset.count == 1 and dataset.colorinterp[0] != ColorInterp.palette:
                band_name = f"{Header(source).stem} {dataset.descriptions[0] or ''}"
            return Header(source, grid, band_name, read_tags(dataset))
    except ImageryError:
        if skips_errors:
            return Header(source)
        raise
