"""An image of sample pairs of a dataset, for visual inspection."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from aeromap.core.arrays import UInt8Array
from aeromap.core.classes import CLASSES
from aeromap.datasets.images import find_unmapped_pixels
from aeromap.preparation.pairs import Pair, RejectionReason
from aeromap.utils.sequences import sample_evenly

THUMBNAIL_PX, CAPTION_HEIGHT_PX, COLUMN_COUNT = 200, 18, 3
CELL_WIDTH_PX, CELL_HEIGHT_PX = 3 * THUMBNAIL_PX + 12, THUMBNAIL_PX + CAPTION_HEIGHT_PX + 6
MAX_ACCEPTED_COUNT, MAX_REJECTED_COUNT = 24, 12
EDGE_COLOUR = np.array([255, 40, 200], np.uint8)


def select_sheet_pairs(pairs: Sequence[Pair]) -> list[Pair]:
    """Sample the accepted pairs, then the rejected pairs that have imagery."""
    accepted = [pair for pair in pairs if not pair.rejection_reason]
    rejected = [p for p in pairs if p.rejection_reason not in (None, RejectionReason.NO_IMAGERY)]
    return sample_evenly(accepted, MAX_ACCEPTED_COUNT) + sample_evenly(rejected, MAX_REJECTED_COUNT)


def write_contact_sheet(path: Path, pairs: Sequence[Pair], splits: dict[str, str]) -> None:
    """Show each pair's imagery, its map, and the map's edges over the imagery.

    That imagery is dark where the map is incomplete. A caption has the pair's rejection reason, or
    the split that `splits` maps its name to.
    """
    row_count = math.ceil(len(pairs) / COLUMN_COUNT)
    sheet = Image.new("RGB", (COLUMN_COUNT * CELL_WIDTH_PX, row_count * CELL_HEIGHT_PX), "white")
    for index, pair in enumerate(pairs):
        left, top = index % COLUMN_COUNT * CELL_WIDTH_PX, index // COLUMN_COUNT * CELL_HEIGHT_PX
        caption = f"{pair.name}: {pair.rejection_reason or splits[pair.name]}"
        colour = "red" if pair.rejection_reason else "black"
        ImageDraw.Draw(sheet).text((left + 2, top + 3), caption, colour)
        for column, pixels in enumerate(_render_panels(pair)):
            thumbnail = Image.fromarray(pixels)
            thumbnail.thumbnail((THUMBNAIL_PX, THUMBNAIL_PX))
            sheet.paste(thumbnail, (left + column * THUMBNAIL_PX, top + CAPTION_HEIGHT_PX))
    sheet.save(path, quality=88)


def _render_panels(pair: Pair) -> list[UInt8Array]:
    assert pair.image is not None and pair.reference is not None
    map_pixels, classes, _ = pair.reference
    levels, image = map_pixels.astype(np.float32), pair.image
    if classes is not None:
        levels = (classes * (classes < len(CLASSES)))[..., None].astype(np.float32) * 50
        image = np.where(find_unmapped_pixels(classes)[..., None], image // 3, image)
    is_edge = sum(np.abs(np.gradient(levels, axis=axis)).max(2) for axis in (0, 1)) > 6
    return [
        pair.image,
        map_pixels,
        np.where(np.asarray(is_edge)[..., None], EDGE_COLOUR, image),
    ]
