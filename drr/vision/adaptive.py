"""White-box attacks that know the guard: the yardstick for any change meant to harden it."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from drr.core.decision import Exclusive
from drr.core.judge import Judge
from drr.core.modality import Batch
from drr.guard import Guard, judge_of
from drr.vision.modality import Images
from drr.vision.witness import Testimony

# Each goal is overshot by this much, so that a success does not hang on rounding.
_SLACK = 0.01
# How far the log of a goal's weight moves in a step, and how low it may fall.
_ADAPTATION, _WIDEST = 0.15, 4.0
_MOST_NOISE = 4 / 255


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
    guard: Guard,
    images: Tensor,
    labels: Tensor,
    budget: float,
    targets: Tensor | None = None,
    *,
    steps: int = 200,
    restarts: int = 1,
) -> tuple[Tensor, Tensor]:
    """PGD within `budget` in L-inf, through the victim and every signal of a calibrated guard.

    The victim must give a wrong label, or the class in `targets`, while each branch of the guard's score stays below
    the threshold. Each of these goals has a weight, which grows while it is unmet. An image that holds out is tried
    `restarts` more times, from noise. `images` are float NCHW in [0, 1], before the victim's resizing and crop, and
    the victim must pass gradients.

    Returns the attacked images, and which of them `guard.check` gives such a label without flagging.
    """
    judge = judge_of(guard)
    images, labels = images.to(judge.modality.device), torch.as_tensor(labels, device=judge.modality.device)
    if targets is not None:
        targets = torch.as_tensor(targets, device=labels.device).expand_as(labels)
    attacked, won = images.clone(), torch.zeros(len(images), dtype=torch.bool)
    generator = torch.Generator().manual_seed(0)
    for attempt in range(1 + restarts):
        for rows in filter(len, torch.where(~won)[0].split(judge.modality.batch_size // 4)):  # Gradients take memory.
            clean = images[rows]
            aims = _weak_spots(judge, clean, labels[rows], attempt) if targets is None else targets[rows]
            noise = (2 * torch.rand(clean.shape, generator=generator).to(clean) - 1) * min(budget, _MOST_NOISE)
            start = (clean + noise * bool(attempt)).clamp(0, 1)
            attacked[rows] = _evade(judge, start, clean, labels[rows], aims, budget, steps)
            result = guard.check(attacked[rows])
            given = torch.from_numpy(result.label)
            fooled = judge.detector.decision.differ(given, labels[rows].cpu())
            is_wanted = fooled if targets is None else fooled & (given == targets[rows].cpu())
            won[rows] = is_wanted & torch.from_numpy(~result.adversarial)
    return attacked, won


def lure(guard: Guard, images: Tensor, targets: Tensor, budget: float, steps: int = 100) -> tuple[Tensor, Tensor]:
    """Attack a guard's witness alone: its best lead for each target, and whether that would pass without an alarm.

    It costs little, and no attack on the whole guard can be expected to pass where this one fails.
    """
    judge = judge_of(guard)
    if (witness := _witness(judge)) is None:
        raise ValueError("This guard has no witness.")
    leads = []
    for clean, aims in zip(images.split(64), targets.to(judge.modality.device).split(64), strict=True):
        attacked, best = clean, torch.full((len(clean),), -torch.inf)
        for step in range(steps):
            with torch.enable_grad():
                lead = Exclusive().lead(
                    witness.outcomes(_batch(judge, attacked := attacked.detach().requires_grad_())), aims
                )
                attacked = _descend(attacked, _slope(-lead, attacked), clean, budget, step / steps)
            best = best.maximum(lead.detach().cpu())
        leads.append(best)
    _, alarm = judge.detector.fusion.branches({"witness": -torch.cat(leads).double()}, targets)
    p_values = judge.calibration.p_values(alarm.numpy(), targets.cpu().numpy())
    return torch.cat(leads), torch.from_numpy(p_values > judge.calibration.fpr)


def _witness(judge: Judge) -> Testimony | None:
    return next((signal for signal in judge.detector.signals if isinstance(signal, Testimony)), None)


def _weak_spots(judge: Judge, images: Tensor, labels: Tensor, rank: int) -> Tensor | None:
    """The wrong classes that a witness would be quickest to back. Without one, any wrong class is as good."""
    if (witness := _witness(judge)) is None or not isinstance(judge.detector.decision, Exclusive):
        return None
    with torch.no_grad():
        logits = witness.outcomes(_batch(judge, images)).scatter(1, labels[:, None], -torch.inf)
    return logits.argsort(1, descending=True)[:, rank % (logits.shape[1] - 1)]


@torch.enable_grad()
def _evade(
    judge: Judge, start: Tensor, images: Tensor, labels: Tensor, targets: Tensor | None, budget: float, steps: int
) -> Tensor:
    detector, decision = judge.detector, judge.detector.decision
    attacked, momentum = start.clone(), torch.zeros_like(start)
    rows = torch.arange(len(images), device=images.device)  # Those still being worked on.
    weights = torch.zeros(len(images), 2 + len(detector.fusion.decisive), device=images.device)
    for step in range(steps):
        batch = _batch(judge, current := attacked[rows].requires_grad_())
        lead = decision.lead(batch.logits, (labels if targets is None else targets)[rows])
        goals = [lead if targets is None else -lead]
        fooled, unmet = goals[0] < -_SLACK, torch.zeros_like(weights[rows], dtype=torch.bool)
        unmet[:, 0] = ~fooled
        # Until the label is the wrong one, the signals speak of another label than they will.
        if fooled.any():
            outcomes = decision.outcome(batch.logits[fooled]).cpu()
            goals += detector.fusion.branches(detector.measure(batch.only(fooled)), outcomes)
            for place, branch in enumerate(goals[1:], 1):
                p_values = judge.calibration.p_values(branch.detach().numpy() + _SLACK, outcomes.numpy())
                unmet[fooled, place] = torch.from_numpy(p_values <= judge.calibration.fpr).to(unmet.device)
        weights[rows] = (weights[rows] + _ADAPTATION * (2 * unmet - 1)).clamp(-_WIDEST, 0)
        shares = weights[rows].softmax(1)[:, :, None, None, None]
        direction = sum(shares[:, place] * _slope(goal, current) for place, goal in enumerate(goals))
        momentum[rows] = 0.75 * momentum[rows] + direction
        if not len(rows := rows[unmet.any(1)]):
            break
        attacked[rows] = _descend(attacked[rows], momentum[rows], images[rows], budget, step / steps)
    return attacked


def _batch(judge: Judge, images: Tensor) -> Batch[Tensor]:
    assert isinstance(judge.modality, Images)
    return judge.detector.batch([judge.modality.conform(image) for image in images.to(judge.modality.device)])


def _slope(values: Tensor, images: Tensor) -> Tensor:
    """For each image, the direction in which its value rises."""
    if not values.requires_grad:
        return torch.zeros_like(images)
    (gradients,) = torch.autograd.grad(values.sum(), images, retain_graph=True)
    return functional.normalize(gradients.flatten(1), p=1, eps=1e-20).reshape(gradients.shape)


def _descend(current: Tensor, gradient: Tensor, originals: Tensor, budget: float, progress: float) -> Tensor:
    """One signed step, which shrinks as the attack goes on. Large steps only add noise."""
    size = min(budget / 4, max(2 / 255, budget / 20)) * (1.05 + math.cos(math.pi * progress)) / 2
    moved = current.detach() - size * gradient.sign()
    return moved.clamp(originals - budget, originals + budget).clamp(0, 1)
