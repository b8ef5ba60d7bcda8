"""The last training stage of the bundled `carto`: the data of carto.toml, without the teacher.

python configs/carto_cpu.py DATA --from MODEL --out RUN
"""

import argparse
import tomllib
from pathlib import Path
from typing import Any

import aeromap

TRAINING = {
    "crop_px": 192,
    "batch_size": 12,
    "echo": False,
    "compile": False,
    "warmup_steps": 40,
    "decay_from": 0.15,
    "ema": 0.997,
    "seed": 7,
}
METHOD = {
    "keep_weight": 0,
    "adapter_width": 0,
    "optimiser": "muon",
    "learning_rate": 8e-4,
    "encoder_learning_rate": 6e-4,
    "building_offset": 0.25,
    "road_offset": -0.2,
    "water_offset": -0.5,
    "woodland_offset": 0.6,
}
# A tint follows the mask, so on true labels it would reveal them.
DISABLED_AUGMENTATIONS = {"roads": 0, "roofs": 0, "seam": 0}
MAPS_SHARE_FACTOR = 1.4
STEP_COUNT = 1746


def create_config() -> dict[str, Any]:
    config = tomllib.loads(Path(__file__).with_name("carto.toml").read_text("utf-8"))
    config["method"] = METHOD
    config["training"] |= TRAINING
    config["augmentation"] |= DISABLED_AUGMENTATIONS | {"colour": 0.6, "blur": 0.3}
    config["datasets"] = [dataset for dataset in config["datasets"] if dataset["teacher_share"]]
    for dataset in config["datasets"]:
        dataset["share"] = dataset["teacher_share"]
        if dataset["path"] == "maps":
            dataset["share"] *= MAPS_SHARE_FACTOR
            dataset["augmentation"] |= DISABLED_AUGMENTATIONS
    return config


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("--from", dest="start_from", default="carto")
    parser.add_argument("--out", required=True)
    parser.add_argument("--max-steps", type=int, default=STEP_COUNT)
    aeromap.train("carto", config=create_config(), **vars(parser.parse_args()))


if __name__ == "__main__":
    main()
