"""Decode and validate every sample once, before training, into arrays that workers memory-map."""

import hashlib
import statistics
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from aeromap.core.arrays import Float64Array, UInt8Array
from aeromap.datasets import layouts, targets
from aeromap.datasets.config import DatasetConfig, load_dataset_config
from aeromap.datasets.images import find_unmapped_pixels, read_mask
from aeromap.datasets.layouts import Layout, Sample
from aeromap.datasets.resolution import get_resolution_m
from aeromap.datasets.restyle import restyle_map
from aeromap.errors import DatasetError
from aeromap.model_file.image_hashes import MAX_HASH_COUNT, sample_image_hashes
from aeromap.model_file.metadata import NODATA_RGB
from aeromap.utils.filesystem import write_atomically

PALETTE_MAP_COUNT, PALETTE_PIXEL_STEP, PALETTE_TOLERANCE_LEVELS = 24, 3, 12
# An image whose resolution differs more than this fraction from its dataset's is resampled.
RESOLUTION_TOLERANCE = 0.02
HASH_SUFFIX = ".hash"
# The dataset settings that do not change the cached arrays.
SAMPLING_KEYS = {
    "share",
    "teacher_share",
    "label_noise",
    "holdout",
    "credit",
    "augmentation",
    "style",
}


class TargetType(StrEnum):
    """What a method is trained against."""

    LABELS = "labels"
    MAP = "map"
    UNPAIRED_MAP = "unpaired map"


@dataclass(frozen=True)
class CachedDataset:
    """The array files of a dataset. If it is paired, `images[i]` corresponds to `targets[i]`.

    `sampling_weights` sum to 1, and are zero at `holdout_indices`. `pseudo_labels[i]` exists for
    the other images, once a teacher has labelled the dataset. `image_hashes` identify a sample of
    those images as they are stored.
    """

    name: str
    config: DatasetConfig
    fingerprint: str
    images: list[Path]
    targets: list[Path]
    sampling_weights: Float64Array
    holdout_indices: range = range(0)
    pseudo_labels: tuple[Path, ...] = ()
    image_hashes: tuple[str, ...] = ()

    @property
    def style(self) -> str:
        return self.config.style or self.name


def cache_dataset(
    root: Path, config: DatasetConfig, target_type: TargetType, cache_directory: Path
) -> CachedDataset:
    """Cache the training split of `root / config.path`, or raise `DatasetError`."""
    directory = root / config.path
    config = load_dataset_config(directory, config)
    layout, samples = layouts.find_training_samples(directory, config)
    resolutions_m = [get_resolution_m(sample, config) for sample in samples]
    config = config.model_copy(update={"resolution_m": statistics.median_low(resolutions_m)})
    needs_labels = target_type == TargetType.LABELS
    if needs_labels and samples[0].labels:
        layout, samples = Layout.MASKS, [Sample(sample.image, sample.labels) for sample in samples]
    if layout is Layout.UNPAIRED and target_type != TargetType.UNPAIRED_MAP:
        raise DatasetError(f"{directory}: this method needs pairs, and the dataset is unpaired")
    if not layout.has_maps and not needs_labels:
        raise DatasetError(f"{directory}: this method needs drawn maps, not label masks")
    if not layout.has_maps:
        labelled = _infer_labelled(samples, layout, config)  # This also validates the masks.
        if config.labelled is None:
            config = config.model_copy(update={"labelled": labelled})
    if layout.has_maps and (needs_labels or config.redraw):
        _validate_palette(directory, samples, layout, config)

    with ThreadPoolExecutor() as pool:
        cache_sample = partial(_cache_sample, layout, config, needs_labels, cache_directory)
        paths = list(pool.map(cache_sample, samples, resolutions_m))
    image_paths = [path for path, _ in paths if path]
    target_paths = [path for _, path in paths if path]
    weights = _compute_rarity_weights(target_paths) if needs_labels else _get_sizes(image_paths)
    holdout_indices = range(len(weights) - round(config.holdout * len(weights)), len(weights))
    weights[holdout_indices] = 0
    hash_paths = (path.with_suffix(HASH_SUFFIX) for path in image_paths[: holdout_indices.start])
    hashes = {text for path in hash_paths for text in path.read_text("ascii").split()}
    # Only names and sizes, so that a run can resume on a copy of its data.
    listing = [(path.name, path.stat().st_size) for sample in samples for path in sample.files]
    return CachedDataset(
        name=directory.resolve().name,
        config=config,
        fingerprint=_compute_digest(listing),
        images=image_paths,
        targets=target_paths,
        sampling_weights=weights / weights.sum(),
        holdout_indices=holdout_indices,
        image_hashes=tuple(sorted(hashes)[:MAX_HASH_COUNT]),
    )


def _infer_labelled(samples: list[Sample], layout: Layout, config: DatasetConfig) -> list[str]:
    if layout is Layout.MASKS and not config.mask_labels:
        return layouts.find_labelled_classes(samples)
    return sorted(set((config.mask_labels or {}).values()) - {"unknown"})


def _validate_palette(
    directory: Path, samples: list[Sample], layout: Layout, config: DatasetConfig
) -> None:
    """Maps in another style would produce wrong labels without any error."""
    pixels = layouts.sample_map_pixels(samples, layout, PALETTE_MAP_COUNT, PALETTE_PIXEL_STEP)
    if not config.create_palette().matches(pixels, PALETTE_TOLERANCE_LEVELS):
        raise DatasetError(
            f"{directory}: its maps are not in the palette's colours; "
            "give this dataset a palette in a `config` file"
        )


def _compute_digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:24]


def _cache_sample(
    layout: Layout,
    config: DatasetConfig,
    needs_labels: bool,
    directory: Path,
    sample: Sample,
    resolution_m: float,
) -> tuple[Path | None, Path | None]:
    files = [(p.resolve(), p.stat().st_size, p.stat().st_mtime_ns) for p in sample.files]
    settings = config.model_dump(exclude=SAMPLING_KEYS)
    key = _compute_digest((files, settings, needs_labels, resolution_m))
    paths = (
        directory / f"{key}.image.npy" if sample.image else None,
        directory / f"{key}.target.npy" if sample.target or needs_labels else None,
    )
    if not all(path.exists() for path in paths if path):
        image, target = layouts.read_sample(sample, layout, config.mask_labels)
        if paths[0] and image is not None:
            with write_atomically(paths[0].with_suffix(HASH_SUFFIX)) as temporary_path:
                temporary_path.write_text("".join(sample_image_hashes([image])), "ascii")
        if sample.labels and image is not None:
            image = _hide_unmapped_imagery(image, sample.labels)
        if abs((scale := resolution_m / config.resolution_m) - 1) > RESOLUTION_TOLERANCE:
            image = None if image is None else _resample(image, scale, cv2.INTER_AREA)
            interpolation = cv2.INTER_NEAREST_EXACT if needs_labels else cv2.INTER_AREA
            target = None if target is None else _resample(target, scale, interpolation)
        if needs_labels and image is not None:
            target = _create_planes(image, target, config)
        elif config.redraw and target is not None:
            target = restyle_map(target, config, config.redraw)
        for path, pixels in zip(paths, (image, target), strict=True):
            if path and pixels is not None:
                with write_atomically(path) as temporary_path:
                    np.save(temporary_path, np.ascontiguousarray(pixels))
    return paths


def _hide_unmapped_imagery(image: UInt8Array, mask_path: Path) -> UInt8Array:
    """A drawn map has no unknown value, so a blank area must not be paired with its imagery."""
    is_unmapped = find_unmapped_pixels(read_mask(mask_path))
    if is_unmapped.shape != image.shape[:2]:
        raise DatasetError(f"{mask_path}: its size differs from that of its image")
    return np.where(is_unmapped[..., None], np.array(NODATA_RGB, np.uint8), image)


def _resample(pixels: UInt8Array, scale: float, interpolation: int) -> UInt8Array:
    height, width = (max(1, round(side * scale)) for side in pixels.shape[:2])
    return np.asarray(cv2.resize(pixels, (width, height), interpolation=interpolation))


def _create_planes(
    image: UInt8Array, target: UInt8Array | None, config: DatasetConfig
) -> UInt8Array:
    if target is None:
        return targets.create_constant_planes(image.shape[:2], config)
    if target.ndim == 2:
        return targets.create_planes_from_mask(target, image, config)
    return targets.create_planes_from_map(target, config)


def _get_sizes(paths: list[Path]) -> Float64Array:
    sizes = [np.load(path, mmap_mode="r").size for path in paths]
    return np.array(sizes, np.float64)


def _compute_rarity_weights(paths: list[Path]) -> Float64Array:
    """Weights that favour images with many or rare labels over open water and bare land."""
    histograms = []
    for path in paths:
        planes = np.load(path, mmap_mode="r")[::4, ::4].astype(int)
        codes = planes[..., targets.LABEL] * (targets.ANY_CLASS + 1) + planes[..., targets.ALLOWED]
        histograms.append(np.bincount(codes.ravel(), minlength=512))
    counts = np.array(histograms, np.float64)
    areas = counts.sum(1, keepdims=True)
    frequencies = counts.sum(0) / counts.sum()
    weights: Float64Array = (areas * np.sqrt(counts / areas / (frequencies + 1e-3))).sum(1)
    return weights
