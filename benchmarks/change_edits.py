"""Synthetic second dates: other light, and buildings that are removed or reduced to debris."""

import json
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import pyogrio.raw
import rasterio.features
import shapely
from PIL import Image

from aeromap.core.arrays import BoolArray, UInt8Array

BUILDING_LABEL, HARVEY_PIXEL_M = 2, 0.7
MAX_SHIFT_PX = 5
# A building is removed with this margin, which holds its eaves and the error of its label.
MARGIN_PX = 3
MAX_GROUND_DISTANCE_PX = 120


def iterate_labelled_images(directory: Path) -> Iterator[tuple[UInt8Array, BoolArray, float]]:
    """Yield RGB, the building mask and the pixel size of a set's images that have buildings."""
    pixel_m = json.loads((directory / "about.json").read_text())["metres_per_pixel"]
    for path in sorted(directory.glob("*.jpg")):
        is_building = np.asarray(Image.open(path.with_suffix(".png"))) == BUILDING_LABEL
        if is_building.mean() > 0.01:
            yield np.asarray(Image.open(path).convert("RGB")), is_building, pixel_m


def iterate_harvey_pairs(directory: Path) -> Iterator[tuple[UInt8Array, UInt8Array, BoolArray]]:
    """Yield both dates and the building mask of each scene, joined from its four tiles."""

    def read_scenes(pattern: str) -> Iterator[UInt8Array]:
        tiles = [np.asarray(Image.open(path)) for path in sorted(directory.glob(pattern))]
        for start in range(0, len(tiles), 4):
            yield np.vstack([np.hstack(tiles[index : index + 2]) for index in (start, start + 2)])

    patterns = "harvey_pre/*.jpg", "harvey_post/*.jpg", "harvey_pre/*.png"
    for before, after, labels in zip(*map(read_scenes, patterns), strict=True):
        yield before, after, labels == BUILDING_LABEL


def write_footprints(path: Path, mask: BoolArray) -> int:
    """Write the regions of `mask` as polygons in pixels, and return their count."""
    shapes = rasterio.features.shapes(mask.view(np.uint8), mask)
    polygons = [shapely.geometry.shape(shape) for shape, _ in shapes]
    pyogrio.raw.write(path, shapely.to_wkb(polygons), [], [], geometry_type="Polygon")
    return len(polygons)


def change_sensor(rgb: UInt8Array, rng: np.random.Generator) -> UInt8Array:
    """Add parallax, blur and mottled shade, which lower the agreement of unchanged ground."""
    height, width = rgb.shape[:2]

    def create_noise(cell_px: int, deviation: float) -> np.ndarray:
        nodes = rng.normal(0, deviation, (height // cell_px + 1, width // cell_px + 1))
        return cv2.resize(nodes.astype(np.float32), (width, height), None, 0, 0, cv2.INTER_CUBIC)

    rows, columns = np.indices((height, width), np.float32) + [create_noise(32, 1) for _ in "yx"]
    warped = cv2.remap(rgb, columns, rows, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT)
    shade = 1 + create_noise(5, rng.uniform(0.03, 0.15))
    blurred = cv2.GaussianBlur(warped, (0, 0), rng.uniform(0.3, 1))
    return np.asarray((blurred * shade[..., None]).clip(0, 255), np.uint8)


def change_light(rgb: UInt8Array, rng: np.random.Generator) -> UInt8Array:
    """Apply a gain, a gamma, a colour cast and haze."""
    gain = rng.uniform(0.7, 1.25) * rng.uniform(0.95, 1.05, 3)
    haze = rng.uniform(0.05, 0.3)
    lit = (gain * (rgb / 255) ** rng.uniform(0.8, 1.25)).clip(0, 1)
    hazy = 255 * (1 - haze) * lit + haze * np.array([200, 205, 215])
    return np.asarray(hazy, np.uint8)


def shift_image(rgb: UInt8Array, rng: np.random.Generator) -> UInt8Array:
    """Translate by 1 to `MAX_SHIFT_PX` along each axis. No pixel leaves the image."""
    left, top = rng.integers(1, MAX_SHIFT_PX + 1, 2).tolist()
    return np.asarray(np.pad(rgb, ((top, 0), (left, 0), (0, 0)), "reflect"), np.uint8)


def simulate_later_date(rgb: UInt8Array, rng: np.random.Generator) -> UInt8Array:
    return shift_image(change_light(rgb, rng), rng)


def remove_buildings(
    rgb: UInt8Array,
    is_building: BoolArray,
    fraction: float,
    rng: np.random.Generator,
    adds_debris: bool = False,
) -> tuple[UInt8Array, BoolArray]:
    """Cover `fraction` of the buildings with the nearest ground. Also return their pixels."""
    kernel = np.ones((2 * MARGIN_PX + 1,) * 2, np.uint8)
    is_built_up = cv2.dilate(is_building.view(np.uint8), kernel)
    count, labels = cv2.connectedComponents(is_building.view(np.uint8))
    edited, is_removed = rgb.copy(), np.zeros_like(is_building)
    for label in np.flatnonzero(rng.random(count - 1) < fraction) + 1:
        mask = cv2.dilate((labels == label).view(np.uint8), kernel)
        left, top, width, height = cv2.boundingRect(mask)
        template = mask[top : top + height, left : left + width]
        tops, lefts = (cv2.matchTemplate(is_built_up, template, cv2.TM_CCORR) < 0.5).nonzero()
        distances_px = np.hypot(tops - top, lefts - left)
        if distances_px.min(initial=np.inf) > MAX_GROUND_DISTANCE_PX:
            continue
        nearest, (rows, columns) = distances_px.argmin(), template.nonzero()
        edited[rows + top, columns + left] = rgb[rows + tops[nearest], columns + lefts[nearest]]
        is_removed |= labels == label
        if adds_debris:
            _draw_debris(edited, rgb[mask > 0], np.argwhere(mask)[:, ::-1], rng)
    return edited, is_removed


def _draw_debris(
    rgb: UInt8Array, colours: UInt8Array, points: np.ndarray, rng: np.random.Generator
) -> None:
    """Scatter short strokes in lighter and darker shades of the building's colours."""
    for _ in range(len(points) // 5):
        start = rng.choice(points) + rng.normal(0, 2, 2)
        ends = (16 * np.array([start, start + rng.normal(0, 1.5, 2)])).astype(int).tolist()
        colour = (rng.choice(colours) * rng.uniform(0.5, 1.7)).clip(0, 255).tolist()
        cv2.line(rgb, ends[0], ends[1], colour, 1, cv2.LINE_AA, 4)
