"""Draw carto's classes in both map styles: python configs/model_labelled.py DATA

It reads the training imagery that carto.toml lists, other than Maps and cloud, and writes pairs to
DATA/model-labelled-STYLE. Existing pairs are kept, so an interrupted run resumes.
"""

import argparse
import itertools
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

import aeromap
from aeromap.datasets import layouts
from aeromap.datasets.config import DatasetConfig
from aeromap.utils.config import read_toml
from aeromap.utils.filesystem import write_atomically

CONFIG_DIRECTORY = Path(__file__).parent
THEME_BY_STYLE = {"maps": "classic", "swiss": str(CONFIG_DIRECTORY / "swiss-theme.toml")}
# The recipes sample the second style rarely, so it gets only every third image.
STRIDE_BY_STYLE = {"maps": 1, "swiss": 3}
EXCLUDED_DATASETS = {Path("maps"), Path("scenes/cloud")}
RESOLUTION_M = 1.2
# A crop of a smaller image would consist mostly of its reflections.
MIN_SIDE_M = 140
JPEG_QUALITY = 90


class SourceImage(NamedTuple):
    name: str
    sample: layouts.Sample
    layout: layouts.Layout
    resolution_m: float


def list_source_images(root: Path) -> Iterator[SourceImage]:
    for table in read_toml(CONFIG_DIRECTORY / "carto.toml")["datasets"]:
        config = DatasetConfig(**table)
        if config.path not in EXCLUDED_DATASETS:
            layout, samples = layouts.find_training_samples(root / config.path, config)
            prefix = f"{config.path.parts[0]}-{config.path.name}"
            for sample in samples:
                name = f"{prefix}-{sample.files[0].stem}"
                yield SourceImage(
                    name, layouts.Sample(sample.image, None), layout, config.resolution_m
                )


def write_pairs(output_root: Path, model: str, index: int, source: SourceImage) -> None:
    image, _ = layouts.read_sample(source.sample, source.layout)
    if image is None or min(image.shape[:2]) * source.resolution_m < MIN_SIDE_M:
        return
    height, width = (round(side * source.resolution_m / RESOLUTION_M) for side in image.shape[:2])
    for style, theme in THEME_BY_STYLE.items():
        directory = output_root / f"model-labelled-{style}"
        map_path = directory / layouts.MAP_DIRECTORY / f"{source.name}.png"
        image_path = directory / layouts.IMAGE_DIRECTORY / f"{source.name}.jpg"
        if index % STRIDE_BY_STYLE[style] or map_path.exists():
            continue
        with warnings.catch_warnings(action="ignore", category=aeromap.EmptyMapWarning):
            result = aeromap.translate(
                image,
                model=model,
                theme=theme,
                draw="vectors",
                resolution=source.resolution_m,
                threads=1,
            )
        for path, pixels in ((image_path, image), (map_path, np.asarray(result)[..., :3])):
            resized = Image.fromarray(pixels).resize((width, height), Image.Resampling.HAMMING)
            with write_atomically(path) as temporary_path:
                resized.save(temporary_path, quality=JPEG_QUALITY)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, help="the parent of the new datasets, if not DATA")
    parser.add_argument("--model", default="carto")
    arguments = parser.parse_args()
    write = partial(write_pairs, arguments.out or arguments.data, arguments.model)
    with ProcessPoolExecutor() as pool:
        list(pool.map(write, itertools.count(), list_source_images(arguments.data), chunksize=4))


if __name__ == "__main__":
    main()
