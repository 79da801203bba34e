"""White-box attacks that know the guard: the yardstick for any change meant to harden it."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from drr.core.judge import Judge
from drr.core.modality import Batch
from drr.guard import Guard, judge_of
from drr.vision.modality import Images

# Both goals are overshot by this much, so that a success does not hang on rounding.
_SLACK = 0.01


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
    guard: Guard, images: Tensor, labels: Tensor, budget: float, steps: int = 100, orthogonal: bool = False
) -> tuple[Tensor, Tensor]:
    """Selective or Orthogonal PGD (Bryniarski et al. 2021) through the victim and every signal of a calibrated guard.

    Each step works on the goal that is not yet met: first a wrong label, then a score below the threshold. With
    `orthogonal`, it also leaves the other goal unchanged to first order. `images` are float NCHW in [0, 1], before the
    victim's resizing and crop, and the victim must pass gradients. `budget` is in L-inf.

    Returns the attacked images, and which of them `guard.check` gives a wrong label without flagging.
    """
    judge = judge_of(guard)
    images, labels = images.to(judge.modality.device), labels.to(judge.modality.device)
    size = judge.modality.batch_size // 4  # Gradients take memory.
    batches = zip(images.split(size), labels.split(size), strict=True)
    attacked = torch.cat([_evade(judge, *batch, budget, steps, orthogonal) for batch in batches])
    result = guard.check(attacked)
    fooled = judge.detector.decision.differ(torch.from_numpy(result.label), labels.cpu())
    return attacked, fooled & torch.from_numpy(~result.adversarial)


@torch.enable_grad()
def _evade(judge: Judge, images: Tensor, labels: Tensor, budget: float, steps: int, orthogonal: bool) -> Tensor:
    detector, calibration = judge.detector, judge.calibration
    attacked, momentum = images.clone(), torch.zeros_like(images)
    rows = torch.arange(len(images), device=images.device)  # Those still being worked on.
    outcomes = torch.zeros_like(rows)

    def batch(current: Tensor) -> Batch[Tensor]:
        assert isinstance(judge.modality, Images)
        return detector.batch([judge.modality.conform(image) for image in current])

    def margins(current: Tensor) -> Tensor:
        logits = batch(current).logits
        outcomes[rows] = detector.decision.outcome(logits)
        return detector.decision.lead(logits, labels[rows])

    def scores(current: Tensor) -> Tensor:
        return detector.score(batch(current))

    for step in range(steps):
        margin, to_fool = _with_gradient(margins, attacked[rows])
        fooled = margin < -_SLACK
        to_hide, done = torch.zeros_like(to_fool), torch.zeros_like(fooled)
        if (judged := fooled | orthogonal).any():  # The guard costs several times the victim.
            score, to_hide[judged] = _with_gradient(scores, attacked[rows[judged]])
            unflagged = (
                calibration.p_values(score.numpy() + _SLACK, outcomes[rows[judged]].cpu().numpy()) > calibration.fpr
            )
            done[judged] = fooled[judged] & torch.from_numpy(unflagged).to(done.device)
        is_fooled = fooled[:, None, None, None]
        direction, other = to_hide.where(is_fooled, to_fool), to_fool.where(is_fooled, to_hide)
        if orthogonal:
            direction = _unit(direction - other * (direction * other).sum((1, 2, 3), keepdim=True))
        momentum[rows] = 0.75 * momentum[rows] + direction
        if not len(rows := rows[~done]):
            break
        attacked[rows] = _descend(attacked[rows], momentum[rows], images[rows], budget, step / steps)
    return attacked


def _with_gradient(function: Callable[[Tensor], Tensor], images: Tensor) -> tuple[Tensor, Tensor]:
    """Each image's value, and the direction in which it rises."""
    values = function(images.requires_grad_())
    (gradients,) = torch.autograd.grad(values.sum(), images)
    return values.detach(), _unit(gradients)


def _descend(current: Tensor, gradient: Tensor, originals: Tensor, budget: float, progress: float) -> Tensor:
    """One signed step, which shrinks as the attack goes on. Steps above a few grey levels only add noise."""
    size = min(budget / 4, 2 / 255) * (1.05 + math.cos(math.pi * progress)) / 2
    moved = current.detach() - size * gradient.sign()
    return moved.clamp(originals - budget, originals + budget).clamp(0, 1)


def _unit(gradients: Tensor) -> Tensor:
    return functional.normalize(gradients.flatten(1), eps=1e-20).reshape(gradients.shape)
