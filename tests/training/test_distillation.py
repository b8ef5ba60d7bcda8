import pytest
from trainer_helpers import (
    MASK_LABELS,
    RecordingObserver,
    write_house_datasets,
)

import aeromap
from aeromap.core.classes import CHANNELS


def test_train_runs_the_teacher_and_the_student_and_resumes(tmp_path):
    teacher = {"encoder": "test_vit", "encoder_weights": "", "rank": 2}
    config = {
        "training": {
            "resolution_m": 0.7,
            "resolution_range_m": (0.5, 1),
            "crop_px": 32,
            "batch_size": 2,
        },
        "method": {
            "compact_encoder": {"widths": [16, 16, 16], "blocks": 1},
            "optimiser": "muon",
            "teacher": teacher | {"crop_px": 64, "batch_size": 2, "max_steps": 2},
        },
        "datasets": [
            {"path": "masks", "resolution_m": 0.7, "mask_labels": MASK_LABELS, "holdout": 0.25},
            {"path": "images", "resolution_m": 0.7, "constant_label": "unknown"},
        ],
    }
    write_house_datasets(tmp_path)
    for steps in (1, 2):
        observer = RecordingObserver()
        options = {"config": config, "max_steps": steps, "observer": observer}
        path = aeromap.train("carto", tmp_path, tmp_path / "run", **options)
        assert sum(observer.fractions) == pytest.approx(1)
    metadata = aeromap.models(path)[0].metadata
    history = [
        (run.part, run.steps, [(data.name, data.images) for data in run.data])
        for run in metadata.training
    ]
    assert history == [("teacher", 2, [("masks", 3)]), ("", 2, [("masks", 3), ("images", 2)])]
    assert metadata.resolution_range_m == (0.5, 1) and metadata.labels == list(CHANNELS)
    assert metadata.settings["temperature"] != 1 and metadata.context_px == 112
