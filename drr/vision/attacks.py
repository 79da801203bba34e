"""Attacks on image classifiers, for measuring a guard: foolbox's, and the black-box Square attack."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

from drr.core.decision import Exclusive
from drr.errors import needs_extra
from drr.models.running import evaluating

# Foolbox's defaults, except that Carlini-Wagner's 9 searches of 10,000 steps are cut to 4 of 50.
_FOOLBOX: dict[str, tuple[str, dict[str, Any]]] = {
    "fgsm-l2": ("L2FastGradientAttack", {}),
    "fgsm-linf": ("LinfFastGradientAttack", {}),
    "pgd-l2": ("L2PGD", {}),
    "pgd-linf": ("LinfPGD", {}),
    "deepfool-l2": ("L2DeepFoolAttack", {}),
    "deepfool-linf": ("LinfDeepFoolAttack", {}),
    "carlini-wagner": (
        "L2CarliniWagnerAttack",
        {"binary_search_steps": 4, "steps": 50, "stepsize": 0.02, "initial_const": 0.1, "abort_early": False},
    ),
}
METHODS = (*_FOOLBOX, "square")

# The shares of its queries after which the Square attack halves its square's area.
_SQUARE_HALVINGS = (0.001, 0.005, 0.02, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8)


@dataclass(frozen=True)
class Attack:
    """An untargeted attack: one of `METHODS`, and its budget on pixels in [0, 1].

    DeepFool and Carlini-Wagner look for the smallest change, and need no budget. `options` are the attack's own, such
    as PGD's `steps`, DeepFool's `overshoot` or Square's `queries`. With a `temperature`, foolbox is given the model's
    probabilities at that temperature in place of its logits.
    """

    method: str
    budget: float | None = None
    options: Mapping[str, Any] = field(default_factory=dict, hash=False)
    temperature: float | None = None

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise ValueError(f"Unknown attack {self.method!r}; choose from {METHODS}.")
        if self.budget is None and self.method.startswith(("fgsm", "pgd", "square")):
            raise ValueError(f"{self.method} needs a budget.")

    def __call__(self, model: nn.Module, images: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """Return the attacked images, and which of them the model gets wrong.

        `images` are float NCHW in [0, 1], on the model's device.
        """
        with evaluating(model):
            if self.method == "square":

                def lead(trial: Tensor, rows: Tensor) -> Tensor:
                    return Exclusive().lead(model(trial), labels[rows])

                attacked = square(lead, images, self.budget or 0.0, **self.options)
            else:
                with needs_extra("recipes"):
                    import foolbox

                name, defaults = _FOOLBOX[self.method]
                attack = getattr(foolbox.attacks, name)(**{**defaults, **self.options})
                # Foolbox moves the model to the device it is given, so name the one it is already on.
                seen = model if self.temperature is None else _Probabilities(model, self.temperature).eval()
                wrapped = foolbox.PyTorchModel(seen, bounds=(0, 1), device=images.device)
                _, attacked, _ = attack(wrapped, images, labels, epsilons=self.budget)
            if self.method == "carlini-wagner":
                # Where it finds nothing it returns a black image, which most models get wrong.
                attacked = torch.where(attacked.any((1, 2, 3), keepdim=True), attacked, images)
            with torch.no_grad():
                return attacked.detach(), model(attacked).argmax(1) != labels


class _Probabilities(nn.Module):
    def __init__(self, model: nn.Module, temperature: float) -> None:
        super().__init__()
        self.model, self.temperature = model, temperature

    def forward(self, images: Tensor) -> Tensor:
        return (self.model(images) / self.temperature).softmax(1)


@torch.no_grad()
def square(
    lead: Callable[[Tensor, Tensor], Tensor],
    images: Tensor,
    budget: float,
    queries: int = 1000,
    generator: torch.Generator | None = None,
) -> Tensor:
    """Random search in L-inf that sees only scores (Andriushchenko et al. 2020).

    It starts from vertical stripes, repaints one ever smaller square per query, keeps what lowers
    the margin, and stops at the first success. `lead` gives that margin for altered images of the rows named.
    """
    count, channels, height, width = images.shape

    def extremes(*shape: int) -> Tensor:
        return budget * (2 * torch.randint(2, shape, generator=generator).to(images.device) - 1)

    best = (images + extremes(count, channels, 1, width)).clamp(0, 1)
    margin = lead(best, torch.arange(count, device=images.device))
    for query in range(1, queries):
        (unfooled,) = torch.where(margin >= 0)
        if not len(unfooled):
            break
        area = 0.8 / 2 ** sum(query / queries > point for point in _SQUARE_HALVINGS)
        side = max(1, round(min(height, width) * math.sqrt(area)))
        top, left = (int(torch.randint(size - side + 1, (), generator=generator)) for size in (height, width))
        patch = (..., slice(top, top + side), slice(left, left + side))
        trial = best[unfooled]
        trial[patch] = images[patch][unfooled] + extremes(len(unfooled), channels, 1, 1)
        trial_margin = lead(trial.clamp_(0, 1), unfooled)
        better = trial_margin < margin[unfooled]
        best[unfooled] = torch.where(better[:, None, None, None], trial, best[unfooled])
        margin[unfooled] = torch.minimum(trial_margin, margin[unfooled])
    return best
