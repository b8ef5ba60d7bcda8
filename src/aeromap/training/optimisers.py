"""The optimiser of the image-to-image methods: the papers' Adam, or Muon for short runs."""

from typing import Any, Literal

import torch
from pydantic import NonNegativeFloat, PositiveFloat
from torch import Tensor, nn
from torch.optim import Adam, Optimizer

from aeromap.datasets.config import Fraction
from aeromap.utils.config import Settings

# Narrower kernels are input or output layers, whose rank is too low to orthogonalise.
MIN_MUON_CHANNELS = 16
# Maps have low contrast: at the full rate, one step of the output layer exceeds a road's contrast.
OUTPUT_RATE_FACTOR = 0.1
MOMENTUM = 0.9
# The quintic iteration of PyTorch's Muon.
NEWTON_SCHULZ_COEFFICIENTS = 3.4445, -4.7750, 2.0315
NEWTON_SCHULZ_STEPS = 5


class OptimiserSettings(Settings):
    kind: Literal["adam", "muon"] = "adam"
    rate: PositiveFloat = 2e-4
    betas: tuple[Fraction, Fraction] = (0.5, 0.999)
    weight_decay: NonNegativeFloat = 0.0


def create_optimiser(settings: OptimiserSettings, *networks: nn.Module) -> Optimizer:
    """Checkpoints index optimiser state by position, so the order of `networks` must be stable."""
    options: dict[str, Any] = {"lr": settings.rate, "betas": settings.betas, "fused": True}
    if settings.kind == "adam":
        parameters = [parameter for network in networks for parameter in network.parameters()]
        return Adam(parameters, weight_decay=settings.weight_decay, **options)
    groups: dict[str, dict[str, Any]] = {
        "hidden": {"params": [], "muon": True, "weight_decay": settings.weight_decay},
        "output": {"params": [], "lr": OUTPUT_RATE_FACTOR * settings.rate},
        "other": {"params": []},
    }
    for layer in (layer for network in networks for layer in network.modules()):
        for parameter in layer.parameters(recurse=False):
            groups[_select_group(layer, parameter)]["params"].append(parameter)
    return Muon(list(groups.values()), **options)


def _select_group(layer: nn.Module, parameter: Tensor) -> Literal["hidden", "output", "other"]:
    if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):
        if parameter.ndim == 4 and min(parameter.shape[:2]) >= MIN_MUON_CHANNELS:
            return "hidden"
        if layer.out_channels < MIN_MUON_CHANNELS <= layer.in_channels:
            return "output"
    return "other"


class Muon(Adam):
    """Adam, except that groups with `muon=True` take orthogonalised Nesterov steps.

    PyTorch's Muon rejects convolution kernels. timm's iterates in bfloat16 and has another state
    layout, so it would change the results and could not resume a checkpoint.
    """

    def __init__(self, groups: list[dict[str, Any]], **options: Any) -> None:
        super().__init__(groups, **options)
        # Make GradScaler unscale all gradients before `step`. Fused Adam unscales only its own.
        self._step_supports_amp_scaling = False

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            # One batch per shape, because kernel launches dominate the cost on a GPU.
            kernels_by_shape: dict[torch.Size, list[Tensor]] = {}
            for kernel in group["params"] if group.get("muon") else ():
                if kernel.grad is not None:
                    kernels_by_shape.setdefault(kernel.shape, []).append(kernel)
            for kernels in kernels_by_shape.values():
                self._update_kernels(kernels, group["lr"], group["weight_decay"])
        super().step()

    def _update_kernels(self, kernels: list[Tensor], rate: float, decay: float) -> None:
        """All `kernels` have the same shape, and a gradient."""
        gradients: list[Any] = [kernel.grad for kernel in kernels]
        for kernel in kernels:
            kernel.grad = None  # Adam skips parameters without a gradient.
            if not (state := self.state[kernel]):
                state.update(step=torch.zeros(()), momentum=torch.zeros_like(kernel))
        momenta = [self.state[kernel]["momentum"] for kernel in kernels]
        torch._foreach_lerp_(momenta, gradients, 1 - MOMENTUM)
        torch._foreach_lerp_(gradients, momenta, MOMENTUM)
        # This order of the axes is contiguous in the channels-last memory format.
        rows = torch.stack([gradient.permute(0, 2, 3, 1) for gradient in gradients])
        updates = orthogonalise_matrices(rows.flatten(2))
        # This scale matches the RMS of Adam's update, so that both can use one learning rate.
        step = -0.2 * rate * max(updates.shape[1:]) ** 0.5
        torch._foreach_mul_(kernels, 1 - rate * decay)
        torch._foreach_add_(kernels, updates.view(rows.shape).movedim(-1, 2).unbind(), alpha=step)


def orthogonalise_matrices(matrices: Tensor) -> Tensor:
    """Bring the singular values of each of `matrices`, (N, rows, columns), close to one."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise_matrices(matrices.mT).mT.contiguous()
    # A Newton-Schulz step is a left multiplication, so it can run on the smaller Gram matrix.
    x: Tensor = matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-12)
    gram = x @ x.mT
    product = torch.eye(x.shape[1], device=x.device).expand_as(gram)
    a, b, c = NEWTON_SCHULZ_COEFFICIENTS
    for _ in range(NEWTON_SCHULZ_STEPS):
        factor = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
        factor.diagonal(dim1=1, dim2=2).add_(a)
        gram, product = factor.bmm(gram).bmm(factor), factor.bmm(product)
    return product.bmm(x)
