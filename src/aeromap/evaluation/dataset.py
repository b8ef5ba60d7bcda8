"""The evaluation tiles of a dataset, at the size at which maps are compared."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from aeromap.core.arrays import UInt8Array
from aeromap.core.classes import (
    CLASS_OF_LABEL,
    CLASSES,
    CLOUD,
    LABELS,
    MAPS_PALETTE,
    METRIC_CLASS_BY_LABEL,
    PAPER_RESOLUTION_M,
    MetricClass,
    Rgb,
)
from aeromap.core.palette import Palette
from aeromap.core.window import Size
from aeromap.datasets import layouts
from aeromap.datasets.config import (
    EVALUATION_SPLITS,
    TRAINING_SPLIT,
    DatasetConfig,
    load_dataset_config,
)
from aeromap.datasets.images import (
    MIN_UNKNOWN_VALUE,
    UNKNOWN_MASK_VALUE,
    is_class_unknown,
    read_mask,
)
from aeromap.datasets.resolution import get_resolution_m
from aeromap.errors import DatasetError
from aeromap.evaluation.options import EvaluationOptions
from aeromap.metrics.image import SSIM_WINDOW_PX
from aeromap.metrics.segmentation import classify_mask, classify_pixels
from aeromap.utils.concurrency import get_cpu_count
from aeromap.utils.filesystem import PathLike
from aeromap.utils.sequences import sample_evenly

# The papers resize each tile of the Maps dataset to 256 px. That applies to all square pairs of up
# to MAX_PAPER_TILE_PX without masks; other tiles are resized to PAPER_RESOLUTION_M.
PAPER_TILE_PX, MAX_PAPER_TILE_PX = 256, 1024
PALETTE_SAMPLE_MAP_COUNT, PALETTE_SAMPLE_STEP_PX, PALETTE_TOLERANCE_LEVELS = 12, 4, 6
MASK_CLASS_BY_METRIC_CLASS = {
    metric_class: CLASS_OF_LABEL[LABELS.index(label)]
    for label, metric_class in METRIC_CLASS_BY_LABEL.items()
    if metric_class != MetricClass.LAND
}


@dataclass(frozen=True)
class Example:
    """One tile. `image` and `original_map` have their stored size, and the targets have `size`."""

    name: str
    image: UInt8Array
    resolution_m: float
    original_map: UInt8Array | None
    size: Size
    target_map: UInt8Array | None
    target_classes: UInt8Array | None
    target_mask: UInt8Array | None

    def classify_prediction(self, rgb: UInt8Array) -> UInt8Array:
        """The `MetricClass` of each pixel, or land where the mask leaves that class unknown."""
        classes = classify_pixels(rgb)
        if self.target_mask is not None:
            for metric_class, class_index in MASK_CLASS_BY_METRIC_CLASS.items():
                is_unknown = is_class_unknown(self.target_mask, class_index)
                classes[is_unknown & (classes == metric_class.value)] = MetricClass.LAND
        return classes


class EvaluationDataset:
    """A sequence of up to `options.limit` examples, which are read on access.

    Attributes:
        files: Every file of the split, including those beyond the limit.
        is_split: Whether the files are in a val or test split.
        concurrent_tile_count: The number of examples to process at once.
        resolutions_m: The ground size of a pixel of each example.
        labelled_classes: The classes that the masks label, or None if there are no masks.
        has_target_maps: Whether pixel metrics can be computed.
        has_classic_palette: False if the maps are not in the colours of the Maps dataset.
        blank_colour: The colour of land.
    """

    def __init__(self, directory: PathLike, options: EvaluationOptions) -> None:
        root = Path(directory)
        overrides = DatasetConfig(resolution_m=options.resolution) if options.resolution else None
        self._config = config = load_dataset_config(root, overrides)
        self.name = "/".join(root.resolve().parts[-2 if root.name in EVALUATION_SPLITS else -1 :])
        self._layout, samples = layouts.find_evaluation_samples(root)
        self._samples = sample_evenly(samples, options.limit or len(samples))
        self.total_tile_count = len(samples)
        self.concurrent_tile_count = min(get_cpu_count(), len(self._samples))
        self.tile_names = [sample.files[0].stem for sample in self._samples]
        self.files = [path for sample in samples for path in sample.files]
        if len(set(self.tile_names)) < len(self.tile_names):
            raise DatasetError(f"{root}: two of its images have the same name")
        self.is_split = _detect_evaluation_split(root, self.files[0])
        self.resolutions_m = [get_resolution_m(sample, config) for sample in self._samples]

        self.labelled_classes: list[str] | None = None
        if self._samples[0].labels or not self._layout.has_maps:
            declared_classes = sorted(set((config.mask_labels or {}).values()) - {"unknown"})
            self.labelled_classes = list(
                config.labelled or declared_classes or layouts.find_labelled_classes(samples)
            )
            if not set(self.labelled_classes) & set(CLASSES):
                raise DatasetError(f"{root}: its masks label none of: {', '.join(CLASSES[1:])}")
        self.has_classic_palette, self.blank_colour = self._detect_palette()
        # A map that omits some features would count their correct prediction as an error.
        self.has_target_maps = self._layout.has_maps and not (
            self.has_classic_palette and self._has_partial_labels()
        )

    def __len__(self) -> int:
        return len(self._samples)

    def __getitem__(self, index: int) -> Example:
        sample = self._samples[index]
        image, target = layouts.read_sample(sample, self._layout, self._config.mask_labels)
        assert image is not None and target is not None
        name, resolution_m = self.tile_names[index], self.resolutions_m[index]
        size = self._get_comparison_size(image, resolution_m, sample.files[0])
        original_map = target if self.has_target_maps else None
        target_map = None if original_map is None else resize_image(original_map, size)
        classes = mask = None
        if sample.labels or not self._layout.has_maps:
            mask = read_mask(sample.labels, self._config.mask_labels) if sample.labels else target
            mask = resize_image(mask, size, Image.Resampling.NEAREST)
            mask = np.where(mask == CLOUD, np.uint8(UNKNOWN_MASK_VALUE), mask)
            classes = classify_mask(mask)
        elif target_map is not None and self.has_classic_palette:
            classes = classify_pixels(target_map)
        return Example(name, image, resolution_m, original_map, size, target_map, classes, mask)

    def can_score(self, key: str) -> bool:
        """False for a class score that depends on a class that the masks do not label."""
        if self.labelled_classes is None or not key.startswith(("iou_", "miou", "road_f1")):
            return True
        return key.removeprefix("iou_").removesuffix("_f1") in self.labelled_classes

    def _has_partial_labels(self) -> bool:
        if self.labelled_classes is None:
            return False
        masks = (read_mask(s.labels, self._config.mask_labels) for s in self._samples if s.labels)
        return not set(CLASSES[1:]) <= set(self.labelled_classes) or any(
            mask.max() >= MIN_UNKNOWN_VALUE for mask in masks
        )

    def _detect_palette(self) -> tuple[bool, Rgb]:
        if self._layout.has_maps:
            pixels = layouts.sample_map_pixels(
                self._samples, self._layout, PALETTE_SAMPLE_MAP_COUNT, PALETTE_SAMPLE_STEP_PX
            )
            if not Palette().matches(pixels, PALETTE_TOLERANCE_LEVELS):
                return False, tuple(np.median(pixels, 0).astype(int).tolist())
        return True, MAPS_PALETTE["land"][0]

    def _get_comparison_size(self, image: UInt8Array, resolution_m: float, path: Path) -> Size:
        height, width = image.shape[:2]
        if self.labelled_classes is None and width == height <= MAX_PAPER_TILE_PX:
            return PAPER_TILE_PX, PAPER_TILE_PX
        scale = resolution_m / PAPER_RESOLUTION_M
        size = round(width * scale), round(height * scale)
        if min(size) < SSIM_WINDOW_PX:
            raise DatasetError(
                f"{path}: is {size[0]} x {size[1]} px at {PAPER_RESOLUTION_M} m/px; "
                f"scoring needs at least {SSIM_WINDOW_PX} px per side"
            )
        return size


def _detect_evaluation_split(root: Path, first_file: Path) -> bool:
    """Whether `root` is or has an evaluation split. Raises `DatasetError` for a training split."""
    names = [
        name.lower() for name in (root.resolve().name, *first_file.relative_to(root).parts[:-1])
    ]
    if any(name.removesuffix("a") in EVALUATION_SPLITS for name in names):
        return True
    if TRAINING_SPLIT in names:
        raise DatasetError(f"{root}: this is a training split; score its parent directory")
    return False


def resize_image(
    pixels: UInt8Array, size: Size, resampling: Image.Resampling = Image.Resampling.BICUBIC
) -> UInt8Array:
    return np.asarray(Image.fromarray(pixels).resize(size, resampling))
