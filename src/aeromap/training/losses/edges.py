"""Losses on image gradients, a proxy for a map's topology. Images are (N, 3, H, W)."""

import torch
from torch import Tensor

# Maps are mostly constant, and the square root is not differentiable at zero.
EPSILON = 1e-8


def compute_topology_loss(prediction: Tensor, target: Tensor) -> Tensor:
    """SAM-GAN's Eq. 4 to 6: the sum of the L1 losses of both central differences."""
    error = prediction - target
    dx = error[..., 2:] - error[..., :-2]
    dy = error[..., 2:, :] - error[..., :-2, :]
    return dx.abs().mean() + dy.abs().mean()


def compute_gradient_loss(prediction: Tensor, target: Tensor) -> Tensor:
    """SMAPGAN's L1 loss between gradient magnitudes."""
    return (_compute_magnitude(prediction) - _compute_magnitude(target)).abs().mean()


def compute_gradient_structure_loss(prediction: Tensor, target: Tensor) -> Tensor:
    """SMAPGAN's one minus the correlation of luma gradients, along rows plus along columns."""
    a, b = (_compute_magnitude(_compute_luma(image)) for image in (prediction, target))
    return 2 - _compute_correlation(a, b, -1).mean() - _compute_correlation(a, b, -2).mean()


def _compute_luma(image: Tensor) -> Tensor:
    red, green, blue = image.unbind(1)
    return 0.299 * red + 0.587 * green + 0.114 * blue


def _compute_magnitude(image: Tensor) -> Tensor:
    origin = image[..., :-1, :-1]
    dx, dy = image[..., :-1, 1:] - origin, image[..., 1:, :-1] - origin
    return torch.sqrt(dx**2 + dy**2 + EPSILON)


def _compute_correlation(a: Tensor, b: Tensor, axis: int) -> Tensor:
    a, b = a - a.mean(axis, keepdim=True), b - b.mean(axis, keepdim=True)
    norm_product = torch.sqrt((a**2).sum(axis) * (b**2).sum(axis) + EPSILON**2)
    return ((a * b).sum(axis) + EPSILON) / norm_product
