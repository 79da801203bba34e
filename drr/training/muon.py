"""Muon (Jordan et al. 2024), which trains a deep plain network in far fewer epochs than SGD.

PyTorch's own takes no convolutions, and computes in bfloat16, which many CPUs only emulate.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor


class Muon(torch.optim.Optimizer):
    """Nesterov momentum, orthogonalised. Batch norm follows each convolution, so its weights are kept at one norm."""

    def __init__(self, convolutions: Iterable[Tensor], lr: float, momentum: float = 0.8) -> None:
        super().__init__(convolutions, {"lr": lr, "momentum": momentum})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for weights in group["params"]:
            velocity = self.state[weights].setdefault("velocity", torch.zeros_like(weights))
            velocity.mul_(group["momentum"]).add_(weights.grad)
            direction = _orthogonalised((weights.grad + group["momentum"] * velocity).flatten(1))
            weights.mul_(len(weights) ** 0.5 / weights.norm()).sub_(direction.view(weights.shape), alpha=group["lr"])


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Three Newton-Schulz steps, which bring the singular values near to one."""
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(3):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * gram @ gram - 4.775 * gram) @ matrix
    return matrix
