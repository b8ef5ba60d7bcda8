"""Decide how a job renders its scene. Planning runs no model and writes no file."""

from dataclasses import dataclass

from aeromap.core.window import Window
from aeromap.imagery.scene import Scene
from aeromap.inference.base import Predictor
from aeromap.inference.capabilities import Capability, require_capability
from aeromap.pipeline.options import Output, OutputSpec, RenderOptions
from aeromap.pipeline.surroundings import add_margin
from aeromap.pipeline.windows import plan_windows, select_window_px
from aeromap.rendering.layers import LayerName
from aeromap.rendering.theme import DrawMode


@dataclass(frozen=True)
class JobPlan:
    """The result of `plan_job`.

    Attributes:
        scene: The scene that is mapped. It may have a margin around `output_scene`.
        output_scene: The scene that the outputs cover, which is at `output_window` of `scene`.
        windows: The windows of the inference stage, in scene pixels.
        patch_outputs: The outputs that are rendered directly from the model's output.
        stores_features: Whether the inference stage vectorizes the model's output.
        renders_features: Whether a second stage renders the raster maps from the stored features.
        notes: The choices that were made, and the parameters that set them.
    """

    scene: Scene
    output_scene: Scene
    output_window: Window
    options: RenderOptions
    outputs: OutputSpec
    predictor: Predictor
    windows: list[Window]
    patch_outputs: list[Output]
    stores_features: bool
    renders_features: bool
    notes: list[str]

    @property
    def merges_scene(self) -> bool:
        """Whether several consumers need the features of the whole scene, which are merged once."""
        formats = [output.format for output in self.outputs.list_outputs()]
        consumer_count = sum(item.is_vector or item.has_zoom_levels for item in formats)
        return self.stores_features and (consumer_count > 1 or bool(self.options.reference))


def plan_job(scene: Scene, options: RenderOptions, outputs: OutputSpec) -> JobPlan:
    """Plan the job, or raise `SettingsError` if the model cannot produce `outputs`."""
    model, items = options.model, outputs.list_outputs()
    options.validate_layers(outputs.paths)
    notes = [f"{name}: {value} (`{name}`)" for name, value in model.settings.items()]
    vector_formats = [item.format for item in items if item.format.is_vector]
    if vector_formats:
        require_capability(model.file, Capability.CLASSES, "a vector or print output")
    renders_features = False
    if Capability.CLASSES in model.capabilities and any(item.is_raster_map for item in items):
        draw_mode, reason = select_draw_mode(options)
        notes.append(f"drawn from: {draw_mode}{reason} (`draw`)")
        renders_features = draw_mode == "vectors"

    output_scene, output_window = scene, scene.grid.window
    if outputs.anchor:
        scene, output_window = add_margin(scene, model, outputs.anchor)
    predictor, tile_size = model.create_predictor(scene), None
    if stores_features := renders_features or bool(vector_formats) or outputs.stores_probabilities:
        from aeromap.vectorize.vectorizer import Vectorizer  # Shortens other jobs' start-up.

        tile_size = Vectorizer(predictor).tile_size
    patch_outputs = [
        item
        for item in items
        if item.layer != LayerName.MAP or (item.is_raster_map and not renders_features)
    ]
    return JobPlan(
        scene=scene,
        output_scene=output_scene,
        output_window=output_window,
        options=options,
        outputs=outputs,
        predictor=predictor,
        windows=plan_windows(
            predictor, options.window or select_window_px(model.metadata), tile_size
        ),
        patch_outputs=patch_outputs,
        stores_features=stores_features,
        renders_features=renders_features,
        notes=notes,
    )


def select_draw_mode(options: RenderOptions) -> tuple[DrawMode, str]:
    """Resolve "auto" for a model that predicts classes. Also return the reason, for a note."""
    if options.draw != "auto":
        return options.draw, ""
    if not options.reference and (theme := options.effective_theme) and theme.draw != "auto":
        return theme.draw, ", as the theme asks"
    return "vectors", ""
