"""Write the pairs of a scene and its reference as a dataset."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from aeromap.core.classes import CLASSES, LAND
from aeromap.datasets import writer
from aeromap.datasets.config import TRAINING_SPLIT, VALIDATION_SPLIT, write_dataset_config
from aeromap.errors import DatasetError, OutputError
from aeromap.geo.grid import Grid
from aeromap.imagery.scene import Scene
from aeromap.inference.segmentation import SegmentationModel
from aeromap.inference.session import GraphRunner
from aeromap.model_file.registry import DEFAULT_MODEL, open_model_file
from aeromap.observer import Observer
from aeromap.preparation.contact_sheet import select_sheet_pairs, write_contact_sheet
from aeromap.preparation.options import PrepareOptions
from aeromap.preparation.pairs import Pair, PairExtractor
from aeromap.preparation.references.base import Reference
from aeromap.preparation.split import select_validation_names
from aeromap.publishing.publisher import OutputPublisher
from aeromap.utils.concurrency import get_cpu_count, map_in_threads


@dataclass(frozen=True)
class PreparedDataset:
    """The result of `prepare`.

    Attributes:
        path: The directory of the dataset.
        train: The number of pairs in the training split.
        val: The number of pairs in the validation split.
        dropped: The number of rejected pairs for each reason.
        labelled: The names of the classes in the masks. Empty if there are no masks.
        shift_m: The translation of the reference in the training split, rightward and downward.
        val_shift_m: That in the validation split, which is estimated without a model.
    """

    path: Path
    train: int
    val: int
    dropped: dict[str, int]
    labelled: list[str]
    shift_m: tuple[float, float]
    val_shift_m: tuple[float, float] = 0.0, 0.0

    def format_summary(self) -> list[str]:
        """The lines that the command prints."""
        shift_line = "moved the {} map {:.1f} m right and {:.1f} m down, to fit the imagery"
        shifts = {"training": self.shift_m, "validation": self.val_shift_m}
        return [
            f"{self.train} pairs to train on, and {self.val} held out",
            f"labels: {', '.join(self.labelled) or 'none'}",
            *(shift_line.format(split, *shift) for split, shift in shifts.items() if any(shift)),
            *(f"dropped {count}: {reason}" for reason, count in self.dropped.items()),
            f"look at {self.path / writer.CONTACT_SHEET_FILE}",
        ]


def validate_output_directory(path: Path) -> None:
    """Raise `OutputError` unless `path` is unused or an empty directory."""
    if path.exists() and not (path.is_dir() and not any(path.iterdir())):
        raise OutputError(f"{path}: already exists; choose a new directory")


def build_dataset(
    scene: Scene,
    reference: Reference,
    output_directory: Path,
    options: PrepareOptions,
    observer: Observer,
) -> PreparedDataset:
    """Write the dataset atomically, or raise `DatasetError` if no training pair remains."""
    extractor = PairExtractor(scene, reference)
    # The validation split is chosen, aligned and filtered without a model, or it would favour one.
    validation_alignment = extractor.estimate_alignment(extractor.tiles, None)
    screened = map_in_threads(
        lambda tile: _drop_pixels(extractor.read_pair(tile, validation_alignment)),
        extractor.tiles,
        get_cpu_count(),
    )
    validation_names = select_validation_names(screened, options.val_share)
    # Low detail is enough for a correlation, and each thread runs the model on its own pair.
    model = SegmentationModel(GraphRunner(open_model_file(DEFAULT_MODEL), threads=1), "low")
    alignment = extractor.estimate_alignment(
        [p.tile for p in screened if not p.rejection_reason and p.name not in validation_names],
        model,
    )

    def read_pair(pair: Pair) -> Pair:
        is_validation = pair.name in validation_names
        return extractor.read_pair(pair.tile, validation_alignment if is_validation else alignment)

    publisher = OutputPublisher([], overwrite=False)
    with publisher.publish(output_directory, is_directory=True) as staging:
        root = staging.path

        def write_pair(pair: Pair) -> Pair:
            if pair.name in validation_names:
                pair = read_pair(pair)
            elif not pair.rejection_reason:
                pair = extractor.extract_pair(pair.tile, alignment, model)
            if not pair.rejection_reason:
                assert pair.image is not None and pair.reference is not None
                map_pixels, classes, _ = pair.reference
                writer.write_sample(root, pair.name, pair.image, map_pixels, classes)
            observer.advanced(1 / len(screened))
            return _drop_pixels(pair)

        pairs = map_in_threads(write_pair, screened, get_cpu_count())
        rejection_counts = Counter(str(p.rejection_reason) for p in pairs if p.rejection_reason)
        if rejection_counts.total() + len(validation_names) == len(pairs):
            reasons = "; ".join(f"{count}: {reason}" for reason, count in rejection_counts.items())
            raise DatasetError(f"{scene.name}: all training pairs were rejected ({reasons})")

        writer.move_to_validation(root, validation_names)
        splits = {pair.name: TRAINING_SPLIT for pair in pairs if not pair.rejection_reason}
        splits |= dict.fromkeys(validation_names, VALIDATION_SPLIT)
        class_names = [CLASSES[index] for index in sorted(reference.labelled_classes - {LAND})]
        labelled = (class_names or list(CLASSES[1:])) if writer.has_masks(root) else []
        write_dataset_config(root, extractor.pixel_size_m, labelled, options.attribution)
        writer.write_pair_index(root, (_create_record(p, splits, scene.grid) for p in pairs))
        sheet_pairs = map_in_threads(
            lambda pair: replace(read_pair(pair), rejection_reason=pair.rejection_reason),
            select_sheet_pairs(pairs),
            get_cpu_count(),
        )
        write_contact_sheet(root / writer.CONTACT_SHEET_FILE, sheet_pairs, splits)
    observer.wrote(output_directory)
    return PreparedDataset(
        path=output_directory,
        train=len(splits) - len(validation_names),
        val=len(validation_names),
        dropped=dict(rejection_counts),
        labelled=labelled,
        shift_m=extractor.get_offset_m(alignment),
        val_shift_m=extractor.get_offset_m(validation_alignment if validation_names else alignment),
    )


def _drop_pixels(pair: Pair) -> Pair:
    return Pair(pair.tile, rejection_reason=pair.rejection_reason)


def _create_record(pair: Pair, splits: dict[str, str], grid: Grid) -> writer.PairRecord:
    centre = pair.tile.to_scene @ (pair.tile.width / 2, pair.tile.height / 2)
    x, y = grid.transform @ centre if grid.transform else centre
    split, reason = splits.get(pair.name, "dropped"), pair.rejection_reason or ""
    return writer.PairRecord(pair.name, split, reason, round(x, 6), round(y, 6))
