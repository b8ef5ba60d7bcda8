import numpy as np
import pytest

import aeromap
from aeromap.core.window import Window
from aeromap.inference import overlap_cache
from aeromap.inference.overlap_cache import OverlapCache
from aeromap.inference.segmentation import SegmentationPredictor


@pytest.mark.parametrize("capacity_bytes", [10_000, 2**26])
@pytest.mark.parametrize("seed", range(4))
def test_planes_do_not_depend_on_the_order_of_windows(monkeypatch, seed, capacity_bytes):
    monkeypatch.setattr(overlap_cache, "CAPACITY_BYTES", capacity_bytes)
    rng, extent = np.random.default_rng(seed), Window(0, 0, 301, 259)
    expected = rng.integers(0, 256, (3, extent.height, extent.width), np.uint8)
    cache, cores = OverlapCache(extent, 80), list(extent.split(*rng.integers(50, 150, 2).tolist()))
    for index in [*range(len(cores)), *rng.integers(0, len(cores), 20)]:
        window = cores[index].expand(40).intersect(extent)
        actual = cache.get_planes(window, lambda part: expected[:, *part.to_slices(extent)])
        assert np.array_equal(actual, expected[:, *window.to_slices(extent)])


@pytest.mark.filterwarnings("ignore::aeromap.EmptyMapWarning")
@pytest.mark.parametrize(("resolution", "draw"), [(0.905, "vectors"), (1.5, "scores")])
def test_job_computes_each_logit_once(lookup_model, monkeypatch, resolution, draw):
    windows, compute_logits = [], SegmentationPredictor._compute_logits
    monkeypatch.setattr(
        SegmentationPredictor,
        "_compute_logits",
        lambda *arguments: windows.append(arguments[-1]) or compute_logits(*arguments),
    )
    image = np.zeros((1000, 1000, 3), np.uint8)
    aeromap.translate(image + 8, model=lookup_model, resolution=resolution, draw=draw, window=512)
    assert len(windows) == 4 and sum(window.width * window.height for window in windows) == 500**2
