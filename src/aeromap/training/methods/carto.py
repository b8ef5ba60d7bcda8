"""`carto`: predict map classes, and leave the drawing to a theme."""

from typing import Any, ClassVar, Literal

import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.optim import Optimizer

from aeromap.core.classes import BUILDING, CHANNELS, CLASSES, LAND, ROAD, WATER, WOODLAND
from aeromap.errors import TrainingError
from aeromap.model_file.archive import MAIN_GRAPH
from aeromap.model_file.registry import ModelFile
from aeromap.observer import Observer
from aeromap.training.calibration import calibrate_temperature
from aeromap.training.config import LabelLossSettings, TeacherSettings
from aeromap.training.data.cache import TargetType
from aeromap.training.data.dataset import Batch, CropDataset
from aeromap.training.export.onnx_graph import export_graph, run_graph, verify_graph
from aeromap.training.export.quantise import quantise_graph
from aeromap.training.losses.logit_distillation import LogitDistillationLoss
from aeromap.training.losses.segmentation import compute_segmentation_losses, decode_planes
from aeromap.training.methods import segmentation
from aeromap.training.methods.base import (
    DataRequirements,
    Export,
    ExportDescription,
    Losses,
    Method,
    to_channels_first,
)
from aeromap.training.networks.carto import CartoNet, DeployedCartoNet
from aeromap.training.networks.carto_adapter import add_adapter, fit_adapter_range, mask_gradients
from aeromap.training.networks.compact_encoder import CompactEncoderSettings
from aeromap.training.networks.pretrained import load_pretrained_weights
from aeromap.training.retention import find_labelled_channels, retain_unlabelled_classes

MAX_INT8_DRIFT = 0.2
CALIBRATION_CROP_COUNT, ADAPTER_RANGE_CROP_COUNT = 96, 16


class CartoSettings(LabelLossSettings):
    encoder_weights: str = "timm/resnet18.tv_in1k"
    # Replaces ResNet-18 with a faster encoder, which starts from random weights.
    compact_encoder: CompactEncoderSettings | None = None
    optimiser: Literal["adamw", "muon"] = "adamw"
    decoder_widths: tuple[PositiveInt, PositiveInt, PositiveInt] = (96, 64, 48)
    learning_rate: PositiveFloat = 1.5e-3
    encoder_learning_rate: NonNegativeFloat = 5e-4
    # In fine-tuning: the weight of the parent model's logits for the unlabelled channels.
    keep_weight: NonNegativeFloat = 0.2
    # In fine-tuning: the channels to add to each decoder stage. The other weights are frozen.
    adapter_width: NonNegativeInt = 0
    # Added to the logits on export. The extra loss weight on gaps makes buildings too small,
    # and uncertain water is more often a shadow.
    building_offset: float = 0.5
    water_offset: float = -1.0
    road_offset: float = 0.0
    woodland_offset: float = 0.0
    # Divides the class logits on export. It is fitted if a dataset has a holdout.
    temperature: PositiveFloat = 1.0
    teacher: TeacherSettings | None = None


class Carto(Method[CartoNet]):
    settings_type = CartoSettings
    architecture_keys: ClassVar = {
        "compact_encoder",
        "decoder_widths",
        "temperature",
        "building_offset",
        "water_offset",
        "road_offset",
        "woodland_offset",
    }
    settings: CartoSettings

    def __init__(self, settings: CartoSettings) -> None:
        super().__init__()
        self.settings = settings
        self.network = CartoNet(settings.decoder_widths, compact=settings.compact_encoder)
        self.teacher_settings = settings.teacher
        self._distillation_loss: LogitDistillationLoss | None = None
        self._is_unlabelled = torch.zeros(len(CHANNELS), dtype=torch.bool)
        self._gradient_masks: dict[str, Tensor] = {}
        self._parent_graph: bytes | None = None
        self._parent_scores: dict[str, float] = {}

    def get_data_requirements(self) -> DataRequirements:
        return DataRequirements(TargetType.LABELS, CartoNet.OUTPUT_STRIDE)

    def get_architecture(self) -> dict[str, Any]:
        return super().get_architecture() | {"decoder_widths": list(self.network.widths)}

    def prepare_fine_tuning(self, crops: CropDataset) -> None:
        is_unlabelled = ~torch.tensor([find_labelled_channels(source) for source in crops.sources])
        self._is_unlabelled, adapter_width = is_unlabelled.all(0), self.settings.adapter_width
        if not (self.settings.keep_weight and is_unlabelled.any()):
            return
        has_adapter = bool(adapter_width and self._is_unlabelled.any())
        self._distillation_loss = LogitDistillationLoss(self.network, is_unlabelled, has_adapter)
        if has_adapter:
            is_trainable = ~self._is_unlabelled
            is_trainable[LAND] = False  # The other class logits are relative to it.
            self.network, self._gradient_masks = add_adapter(
                self.network, adapter_width, is_trainable
            )
        # The batch statistics of one location would shift every layer for all others.
        self.network.eval()

    def finish_fine_tuning(
        self, weights: dict[str, Tensor], parent: ModelFile, crops: CropDataset, observer: Observer
    ) -> dict[str, Tensor]:
        offsets, may_scale_update = self._get_offsets(), self.settings.keep_weight > 0
        weights, ious = retain_unlabelled_classes(
            self.network, weights, crops, self._is_unlabelled, offsets, may_scale_update
        )
        if ious:
            summary = ", ".join(f"{name} {iou:.1%}" for name, iou in ious.items())
            observer.assumed(parent.name, [f"IoU with {parent.name} where unlabelled: {summary}"])
        self._parent_scores = {f"parent_iou_{name}": iou for name, iou in ious.items()}
        self.network.load_state_dict(weights)
        if self._gradient_masks:
            self._parent_graph = parent.read(MAIN_GRAPH)
            images = to_channels_first(crops.get_first_batch(ADAPTER_RANGE_CROP_COUNT).image)
            fit_adapter_range(self.network, self.settings.adapter_width, images)
        return self.network.state_dict()

    def initialise_weights(self, crops: CropDataset) -> None:
        if self.settings.encoder_weights and not self.settings.compact_encoder:
            load_pretrained_weights(self.network.encoder, self.settings.encoder_weights)

    def create_optimisers(self) -> dict[str, Optimizer]:
        settings = self.settings
        rates = settings.learning_rate, settings.encoder_learning_rate
        mask_gradients(self.network, self._gradient_masks)
        # Weight decay would also change the rows that have no gradient.
        weight_decay = 0.0 if self._gradient_masks else settings.weight_decay
        use_muon = settings.optimiser == "muon"
        optimiser = segmentation.create_optimiser(self.network, *rates, weight_decay, use_muon)
        return {"network": optimiser}

    def compute_losses(self, batch: Batch) -> Losses:
        images, keep_terms = to_channels_first(batch.image), {}
        if self._distillation_loss:
            allowed = decode_planes(batch.target).allowed
            logits, drift = self._distillation_loss(
                self.network, images, batch.source_index, allowed
            )
            keep_terms["keep"] = self.settings.keep_weight * drift
        else:
            logits = self.network(images).contiguous().float()
        terms = compute_segmentation_losses(logits, batch.target, self.settings)
        return {"network": terms | keep_terms}

    def render_preview(self, network: nn.Module, batch: Batch) -> tuple[Tensor, Tensor]:
        return segmentation.render_preview(network, batch)

    def create_deployed_network(self) -> nn.Module:
        """The network as it is exported, with the offsets and the temperature folded in."""
        return DeployedCartoNet(self.network, self._get_offsets(), self._get_scales())

    def _get_offsets(self) -> Tensor:
        offsets = torch.zeros(len(CHANNELS))
        offsets[ROAD] = self.settings.road_offset
        offsets[BUILDING] = self.settings.building_offset
        offsets[WATER] = self.settings.water_offset
        offsets[WOODLAND] = self.settings.woodland_offset
        return offsets

    def _get_scales(self) -> Tensor:
        scales = torch.ones(len(CHANNELS))
        scales[: len(CLASSES)] /= self.settings.temperature
        return scales

    def _predict_with_offsets(self, rgb: Tensor) -> Tensor:
        logits: Tensor = self.network(to_channels_first(rgb))
        return logits + self._get_offsets().view(-1, 1, 1)

    def export_graphs(self, crops: CropDataset) -> Export:
        if temperature := calibrate_temperature(self._predict_with_offsets, crops):
            self.settings = self.settings.model_copy(update={"temperature": temperature})
        rgb = crops.get_first_batch(CALIBRATION_CROP_COUNT).image
        logits = torch.cat([self._predict_with_offsets(images) for images in rgb.split(8)])
        expected = (logits * self._get_scales().view(-1, 1, 1)).numpy()
        # Traced at another size than it is verified at, to show that the size is dynamic.
        inputs = {"rgb": rgb[:1].repeat(1, 2, 1, 1)}
        graph = export_graph(self.create_deployed_network(), inputs, dynamic_size=True)
        error = verify_graph(graph, {"rgb": rgb[:4]}, expected[:4])
        graph = quantise_graph(graph, rgb, self._parent_graph)
        int8_logits = run_graph(graph, {"rgb": rgb})[:, : len(CLASSES)]
        float_logits = expected[:, : len(CLASSES)]
        agreement = float((int8_logits.argmax(1) == float_logits.argmax(1)).mean())
        drift = float(abs(int8_logits - float_logits).mean() / abs(float_logits).mean())
        if not drift < MAX_INT8_DRIFT:
            raise TrainingError(f"the int8 graph's logits differ from PyTorch's by {drift:.0%}")
        scores = {"float_export_error": error, "int8_class_agreement": round(agreement, 4)}
        description: ExportDescription = {
            "output": "labels",
            "labels": list(CHANNELS),
            "resolution_range_m": crops.training.resolution_range_m,
            "context_px": self.network.context_px,
            "alignment_px": CartoNet.ALIGNMENT_PX,
            "output_stride": CartoNet.OUTPUT_STRIDE,
            "scores": scores | self._parent_scores,
        }
        return Export({MAIN_GRAPH: graph}, description)
