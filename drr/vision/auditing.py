"""The attacks of `ImageGuard.audit`. They need no other library, and work for every kind of decision."""

import math
from functools import partial

import torch
from torch import Tensor

from drr.core.modality import Batch
from drr.core.streams import chunks
from drr.evaluation.auditing import Attacks
from drr.vision.attacks import square

_STEPS = 10
_QUERIES = 300
_PIXELS_PER_MINUTE = 16 * 224 * 224


def image_attacks() -> Attacks:
    return Attacks(_run, lambda images: max(16, min(100, _PIXELS_PER_MINUTE // math.prod(images[0].shape[1:]))))


def _run(targets: Batch[Tensor], traffic: Batch[Tensor]) -> dict[str, list[Tensor]]:
    # The usual budgets: grey digits and the like stand far larger changes than photographs do.
    levels = 38 if len(targets.items[0]) == 1 else 8
    if _has_gradients(targets):
        attacks = {
            "FGSM": partial(_descend, steps=1, stops=True),
            "PGD": partial(_descend, steps=_STEPS, stops=True),
            "PGD that overshoots": partial(_descend, steps=_STEPS, stops=False),
        }
    else:
        attacks = {"Square": partial(_search)}
    parts = [targets.of(part) for part in chunks(targets.items, targets.modality.batch_size // 2)]
    return {
        f"{name}, {levels}/255": [image for part in parts for image in attack(part, levels / 255)]
        for name, attack in attacks.items()
    }


def _has_gradients(batch: Batch[Tensor]) -> bool:
    try:
        return bool(_slope(batch, batch.items[0][None])[1].any())
    except (RuntimeError, TypeError):  # A function that goes through NumPy or a network.
        return False


def _slope(batch: Batch[Tensor], images: Tensor) -> tuple[Tensor, Tensor]:
    """The lead of the original labels, and its gradient."""
    with torch.enable_grad():
        images = images.clone().requires_grad_()
        lead = batch.lead(batch.ask(images), slice(len(images)))
        return lead.detach(), torch.autograd.grad(lead.sum(), images)[0]


def _descend(batch: Batch[Tensor], budget: float, steps: int, stops: bool) -> Tensor:
    """Signed gradient steps within an L-inf budget. If it `stops`, an image is left alone once it fools the victim."""
    clean = attacked = torch.stack(tuple(batch.items))
    for _ in range(steps):
        lead, gradient = _slope(batch, attacked)
        moves = (lead >= 0) | (not stops)
        attacked = attacked - budget * min(1, 2.5 / steps) * gradient.sign() * moves[:, None, None, None]
        attacked = attacked.clamp(clean - budget, clean + budget).clamp(0, 1)
    return attacked


def _search(batch: Batch[Tensor], budget: float) -> Tensor:
    def lead(images: Tensor, rows: Tensor) -> Tensor:
        return batch.lead(batch.ask(images), rows.tolist())

    return square(lead, torch.stack(tuple(batch.items)), budget, _QUERIES, torch.Generator().manual_seed(0))
