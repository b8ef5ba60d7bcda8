import gc

import numpy as np
import pytest
from helpers import SHARED, write_raster
from hypothesis import settings
from PIL import Image
from synthetic_models import write_lookup_model

import aeromap
from aeromap.imagery import synthetic

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")
# Importing the test modules allocates a million objects and almost no garbage.
gc.set_threshold(100_000)


@pytest.fixture(scope="session")
def town():
    """The demo's town, 960 x 720 m, at 1.2 m/px."""
    pixels = synthetic.render_town().reshape(600, 2, 800, 2, 3).mean((1, 3)).round().astype("uint8")
    pixels.flags.writeable = False
    return pixels


@pytest.fixture(scope="session")
def patch(town):
    """A few streets of it, for tests that need no more."""
    return town[100:260, 200:392]


@pytest.fixture(scope="session")
def patch_map(patch):
    return aeromap.translate(patch, resolution=1.2).pixels


@pytest.fixture(scope="session")
def town_tif(town, tmp_path_factory):
    return write_raster(tmp_path_factory.mktemp("town") / "town.tif", town)


@pytest.fixture
def patch_tif(patch, tmp_path):
    return write_raster(tmp_path / "patch.tif", patch)


@pytest.fixture(scope="session")
def lookup_model(tmp_path_factory):
    return write_lookup_model(tmp_path_factory.mktemp("lookup") / "lookup.aeromap")


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the real data in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def town_classic_map(town):
    return aeromap.translate(town, resolution=1.2, theme="classic").pixels[..., :3]


@pytest.fixture(scope="session")
def pairs(town, town_classic_map, tmp_path_factory):
    directory = tmp_path_factory.mktemp("pairs")
    for left in (100, 400):
        square = np.s_[200:456, left : left + 256]
        Image.fromarray(np.hstack([town[square], town_classic_map[square]])).save(
            directory / f"{left}.png"
        )
    return directory


@pytest.fixture(scope="session")
def dataset(town, town_classic_map, tmp_path_factory):
    """Six pairs to train on and six to score, each 0.3 km a side."""
    directory = tmp_path_factory.mktemp("data") / "town"
    for part, top in (("train", 0), ("val", 300)):
        (directory / part).mkdir(parents=True)
        for left in range(0, 540, 100):
            square = np.s_[top : top + 256, left : left + 256]
            pair = Image.fromarray(np.hstack([town[square], town_classic_map[square]]))
            pair.save(directory / part / f"{left}.jpg", quality=92)
    return directory


@pytest.fixture(scope="session")
def vgg_file(tmp_path_factory):
    """Random weights in VGG-16's layout, so that no test needs the real ones."""
    from safetensors.torch import save_file

    from aeromap.training.networks.vgg import Vgg, VggSettings

    path = tmp_path_factory.mktemp("vgg") / "vgg.safetensors"
    save_file(Vgg(VggSettings(stages=3)).state_dict(), path)
    return str(path)
