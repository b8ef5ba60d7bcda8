"""Write a dataset in the layout `SPLIT/{A,B,labels}/NAME.png`."""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

import cv2

from aeromap.core.arrays import UInt8Array
from aeromap.datasets.config import TRAINING_SPLIT, VALIDATION_SPLIT
from aeromap.datasets.layouts import IMAGE_DIRECTORY, MAP_DIRECTORY, MASK_DIRECTORY
from aeromap.utils.text import format_csv

PAIR_INDEX_FILE, CONTACT_SHEET_FILE = "pairs.csv", "contact-sheet.jpg"


class PairRecord(NamedTuple):
    """A row of `pairs.csv`. `part` is a split or "dropped", and (`x`, `y`) the pair's centre."""

    name: str
    part: str
    reason: str
    x: float
    y: float


def write_sample(
    root: Path, name: str, image: UInt8Array, map_rgb: UInt8Array, mask: UInt8Array | None
) -> None:
    """Add a sample to the training split. The values of `mask` index `CLASSES`."""
    arrays = {IMAGE_DIRECTORY: image, MAP_DIRECTORY: map_rgb, MASK_DIRECTORY: mask}
    for directory_name, pixels in arrays.items():
        if pixels is not None:
            directory = root / TRAINING_SPLIT / directory_name
            directory.mkdir(parents=True, exist_ok=True)
            bgr = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR) if pixels.ndim == 3 else pixels
            cv2.imencode(".png", bgr)[1].tofile(directory / f"{name}.png")


def has_masks(root: Path) -> bool:
    """Whether `write_sample` was given any mask."""
    return (root / TRAINING_SPLIT / MASK_DIRECTORY).is_dir()


def move_to_validation(root: Path, names: Collection[str]) -> None:
    """Move the named samples from the training split to the validation split."""
    for path in list((root / TRAINING_SPLIT).glob("*/*.png")):
        if path.stem in names:
            directory = root / VALIDATION_SPLIT / path.parent.name
            directory.mkdir(parents=True, exist_ok=True)
            path.rename(directory / path.name)


def write_pair_index(root: Path, records: Iterable[PairRecord]) -> None:
    """Write `pairs.csv`."""
    text = format_csv([PairRecord._fields, *records])
    (root / PAIR_INDEX_FILE).write_text(text, encoding="utf-8")
