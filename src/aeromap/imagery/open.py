"""Open one raster, a set of web tiles, or several rasters as a scene."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from aeromap.errors import ImageryError
from aeromap.imagery.band_files import open_band_stack, reject_unnamed_bands
from aeromap.imagery.crop import crop_scene
from aeromap.imagery.gdal import reserve_block_cache
from aeromap.imagery.mask_cache import MaskCachingReader
from aeromap.imagery.member import Member, OutsideAreaError, resolve_pixel_size
from aeromap.imagery.mosaic import MosaicReader
from aeromap.imagery.normalised_reader import normalise_readers
from aeromap.imagery.options import ReadOptions
from aeromap.imagery.raster_scene import open_raster
from aeromap.imagery.scene import Scene, SceneContext
from aeromap.imagery.sources import Source, classify_source, get_display_name
from aeromap.imagery.survey import Header, survey_sources, warn_about_imagery
from aeromap.imagery.tileset_scene import is_tile_source, open_tiles

if TYPE_CHECKING:
    from aeromap.geo.area import Area

MAX_MOSAIC_SCENES = 900
# Scenes that cover a smaller fraction of their common bounding box are not adjacent.
MIN_MOSAIC_COVERAGE = 1e-3


@contextmanager
def open_scene(
    source: Source | Sequence[Source], options: ReadOptions, name: str | None = None
) -> Iterator[Scene]:
    """Open `source` for the duration of the context.

    Args:
        source: A path, a URL or an object in memory, or a list of adjacent scenes or of band files.
        options: The area to read, and the overrides of the assumptions about the imagery.
        name: The name of the scene in messages. The default is the display name of `source`.

    Raises:
        ImageryError: The source is missing, corrupt or generated, its resolution is out of range,
            or the area is outside it.
        OptionError: `aoi` has no polygon.

    Warns:
        ImageryWarning: A member of a mosaic is skipped or hidden.
    """
    is_list = isinstance(source, list | tuple)
    sources = list(source) if isinstance(source, list | tuple) else [source]
    name = name or get_display_name(source)
    if not 0 < len(sources) <= MAX_MOSAIC_SCENES:
        raise ImageryError(
            f"{name}: a mosaic takes 1 to {MAX_MOSAIC_SCENES} scenes; for more, build a VRT"
        )
    area = load_optional_area(options)
    with reserve_block_cache(), ExitStack() as stack:
        if is_list:
            groups = survey_sources(sources, options)
            reject_unnamed_bands(groups)
        else:
            groups = [[Header(classify_source(sources[0], name))]]
        members = _open_members(groups, name, options, area, stack)
        neighbours = list(_open_neighbours(options, area, stack))
        normalise_readers([member.reader for member in members + neighbours], options)
        if len(groups) == 1:
            scene = replace(members[0].scene, notes=_list_notes(members))
        else:
            scene = _create_mosaic(members, name, options)
        scene = replace(scene, reader=MaskCachingReader(scene.reader))
        if neighbours:
            scene = _add_neighbours(scene, [member.scene for member in neighbours])
        yield replace(crop_scene(scene, area) if area else scene, source=source, options=options)


def load_optional_area(options: ReadOptions) -> Area | None:
    if options.bbox is None and options.aoi is None:
        return None
    from aeromap.geo.area import load_area  # Shortens other jobs' start-up.

    return load_area(options.bbox, options.aoi)


def _open_members(
    groups: list[list[Header]], name: str, options: ReadOptions, area: Area | None, stack: ExitStack
) -> list[Member]:
    """Open the groups that `area` and its context need."""
    members, outside_grids = [], []
    for group in groups:
        try:
            members.append(_open_member(group, options, area, stack, len(groups)))
        except OutsideAreaError as error:
            outside_grids.append(error.grid)
    if area and not any(area.project(member.scene.grid, name) for member in members):
        raise area.create_outside_error(outside_grids + [m.scene.grid for m in members], name)
    return members


def _open_member(
    group: list[Header], options: ReadOptions, area: Area | None, stack: ExitStack, count: int
) -> Member:
    if len(group) > 1:
        return open_band_stack(group, options, area, stack, count)
    source = group[0].source
    if is_tile_source(source):
        return open_tiles(source, options, area, stack)
    return open_raster(source, options, area, stack, count)


def _open_neighbours(options: ReadOptions, area: Area | None, stack: ExitStack) -> Iterator[Member]:
    """A neighbour that cannot be opened reports its error in its own job."""
    if not options.neighbours:
        return
    groups = survey_sources(options.neighbours, options, skips_errors=True)
    for group in groups:
        with suppress(ImageryError, OutsideAreaError):
            yield _open_member(group, options, area, stack, len(groups) + 1)


def _create_mosaic(members: list[Member], name: str, options: ReadOptions) -> Scene:
    scenes = [member.scene for member in members]
    for scene in scenes:
        if scene.grid.crs is None:
            raise ImageryError(f"{scene.name}: not georeferenced, so a mosaic cannot include it")
    min_pixel_size_m = min(scene.mean_pixel_size_m for scene in scenes)
    reference = next(s for s in scenes if s.mean_pixel_size_m < 1.02 * min_pixel_size_m)
    reader = MosaicReader(reference.grid, scenes)
    pixel_size_m, resolution_note = resolve_pixel_size(reader.grid, name, options)
    files = [file for scene in scenes for file in scene.files]
    notes = [resolution_note, *_list_notes(members)[1:]]
    mosaic = Scene(reader.grid, pixel_size_m, reader, files, notes, name=name)
    if sum(scene.area_km2 for scene in scenes) < MIN_MOSAIC_COVERAGE * mosaic.area_km2:
        raise ImageryError(
            f"{name}: the scenes are too far apart for one map; translate them separately"
        )
    for scene in reader.find_hidden_scenes():
        warn_about_imagery(
            f"{scene.name}: later scenes of the mosaic hide it; translate it separately to map it"
        )
    return mosaic


def _list_notes(members: list[Member]) -> list[str]:
    """The resolution of the first member, followed by the other notes of all, each once."""
    notes = [note for member in members for note in member.scene.notes]
    notes += [f"stretch: {member.reader.stretch} (`stretch`)" for member in members]
    return [members[0].resolution_note, *dict.fromkeys(notes)]


def _add_neighbours(scene: Scene, neighbours: list[Scene]) -> Scene:
    reader = MosaicReader(scene.grid, [*neighbours, scene], optional_count=len(neighbours))
    scene = replace(scene, files=[file for member in (scene, *neighbours) for file in member.files])
    surroundings = replace(scene, grid=reader.grid, reader=MaskCachingReader(reader))
    return replace(scene, context=SceneContext(surroundings, reader.get_footprint(-1)))
