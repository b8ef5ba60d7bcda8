"""What the cases of speed.py share: the inputs, cached measurements and the type of a row."""

import functools
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import scenes
from timing import ResourceUsage, measure_aeromap

from aeromap.core.arrays import UInt8Array


class Row(NamedTuple):
    """`usage` is that of a command, a duration in seconds, or None for a row with only a note."""

    case: str
    usage: ResourceUsage | float | None
    note: str = ""

    def format_cells(self) -> list[str]:
        if isinstance(self.usage, ResourceUsage):
            seconds, memory_mb, cpu_seconds = self.usage
            cells = [format_seconds(seconds), format_seconds(cpu_seconds), f"{memory_mb:.0f} MB"]
        else:
            cells = ["" if self.usage is None else format_seconds(self.usage), "", ""]
        return [self.case, *cells, self.note]


def format_seconds(seconds: float) -> str:
    if seconds < 0.01:
        return f"{seconds * 1000:.1f} ms"
    return f"{seconds:.1f} s" if seconds >= 3 else f"{seconds:.2f} s"


@dataclass
class Benchmark:
    """All groups share `directory`. Each creates the files that it needs, so any can run alone.

    Attributes:
        pairs_directory: Maps pairs. With None, the imagery is synthetic.
        shared_directory: Contains `data`. With None, the cases on real files are omitted.
    """

    directory: Path
    area_km2: float
    repeat_count: int
    pairs_directory: Path | None
    shared_directory: Path | None
    _usages: dict[tuple[object, ...], ResourceUsage] = field(default_factory=dict)

    @functools.cached_property
    def tiles(self) -> list[UInt8Array]:
        """Aerial images of 600 px, at 0.905 m/px."""
        return scenes.load_tiles(self.pairs_directory)

    def get_scene(self, area_km2: float | None = None) -> Path:
        """A GeoTIFF of `area_km2`, which is written on first use. The default is the large one."""
        area_km2 = area_km2 or self.area_km2
        if not (path := self.directory / f"scene-{area_km2:g}.tif").exists():
            scenes.write_scene(path, area_km2, self.tiles)
        return path

    def run_command(self, *arguments: object) -> ResourceUsage:
        """Measure `aeromap ARGUMENTS`. A second call with equal arguments returns that result."""
        if arguments not in self._usages:
            self._usages[arguments] = measure_aeromap(*arguments, repeat_count=self.repeat_count)
        return self._usages[arguments]

    def run_translate(
        self, output_name: str, *options: object, source: Path | None = None
    ) -> ResourceUsage:
        """Translate `source`, by default the large scene, to `output_name` in `directory`."""
        paths = source or self.get_scene(), self.directory / output_name
        return self.run_command("translate", *paths, "--overwrite", "-q", *options)

    def compare_with_cog(self, case: str, usage: ResourceUsage) -> Row:
        """A row that relates `usage` to the translation of the large scene to a COG."""
        ratio = usage.seconds / self.run_translate("map.tif").seconds
        return Row(case, usage, f"{ratio:.2f}x the COG's time")
