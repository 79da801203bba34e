"""White-box attacks that know the guard: the yardstick for any change meant to harden it."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from drr.guard import Guard
from drr.labels import lead


@torch.enable_grad()
def weighted_pgd(
    victim: nn.Module,
    error: Callable[[Tensor, Tensor], Tensor],
    images: Tensor,
    labels: Tensor,
    budget: float,
    alpha: float,
    steps: int = 100,
) -> Tensor:
    """Eq. 14: within `budget` in L-inf, minimise `alpha * error(images, logits)` minus the cross entropy."""
    attacked = images
    for step in range(steps):
        attacked = attacked.detach().requires_grad_()
        logits = victim(attacked)
        loss = alpha * error(attacked, logits).sum() - functional.cross_entropy(logits, labels, reduction="sum")
        (gradient,) = torch.autograd.grad(loss, attacked)
        attacked = _descend(attacked, gradient, images, budget, step / steps)
    return attacked


def evade(
    guard: Guard, images: Tensor, labels: Tensor, budget: float, steps: int = 200, orthogonal: bool = False
) -> tuple[Tensor, Tensor]:
    """Selective or Orthogonal PGD (Bryniarski et al. 2021) through the victim and every signal of a calibrated guard.

    Each step works on the goal that is not yet met: first a wrong label, then a score below the threshold. With
    `orthogonal`, it also leaves the other goal unchanged to first order. `images` are float NCHW in [0, 1], in the
    victim's shape, and the victim must pass gradients. `budget` is in L-inf.

    Returns the attacked images, and which of them `guard.check` gives a wrong label without flagging.
    """
    images, labels = images.to(guard.modality.device), labels.to(guard.modality.device)
    batches = zip(images.split(guard.modality.batch_size), labels.split(guard.modality.batch_size), strict=True)
    attacked = torch.cat([_evade(guard, *batch, budget, steps, orthogonal) for batch in batches])
    result = guard.check(attacked)
    return attacked, torch.from_numpy((result.label != labels.cpu().numpy()) & ~result.adversarial)


@torch.enable_grad()
def _evade(guard: Guard, images: Tensor, labels: Tensor, budget: float, steps: int, orthogonal: bool) -> Tensor:
    detector, calibration = guard.detector, guard.calibration
    attacked, momentum = images.clone(), torch.zeros_like(images)
    rows = torch.arange(len(images), device=images.device)  # Those still being worked on.
    for step in range(steps):
        current = attacked[rows].requires_grad_()
        batch = detector.batch(list(current))
        score, margin = detector.fusion(detector.measure(batch)), lead(batch.logits, labels[rows])
        # A little slack, so that a success does not hang on rounding.
        fooled = margin < -1e-3
        unflagged = torch.from_numpy(calibration.p_values(score.detach().numpy() + 1e-2) > calibration.fpr)
        (to_fool,) = torch.autograd.grad(margin.sum(), current, retain_graph=True)
        (to_hide,) = torch.autograd.grad(score.sum(), current)
        is_fooled = fooled[:, None, None, None]
        direction, other = _unit(to_hide.where(is_fooled, to_fool)), _unit(to_fool.where(is_fooled, to_hide))
        if orthogonal:
            direction = _unit(direction - other * (direction * other).sum((1, 2, 3), keepdim=True))
        momentum[rows] = 0.75 * momentum[rows] + direction
        rows = rows[~(fooled & unflagged.to(fooled.device))]
        if not len(rows):
            break
        attacked[rows] = _descend(attacked[rows], momentum[rows], images[rows], budget, step / steps)
    return attacked


def _descend(current: Tensor, gradient: Tensor, originals: Tensor, budget: float, progress: float) -> Tensor:
    """One signed step, which shrinks as the attack goes on. Steps above a few grey levels only add noise."""
    size = min(budget / 4, 2 / 255) * (1.05 + math.cos(math.pi * progress)) / 2
    moved = current.detach() - size * gradient.sign()
    return moved.clamp(originals - budget, originals + budget).clamp(0, 1)


def _unit(gradients: Tensor) -> Tensor:
    return functional.normalize(gradients.flatten(1), eps=1e-20).reshape(gradients.shape)
