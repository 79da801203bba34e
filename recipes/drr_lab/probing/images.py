"""Square and HopSkipJump. The attacker wins with any query within its budget that gets a wrong label and no flag."""

from collections.abc import Callable
from inspect import signature
from typing import Any

import torch
from torch import Tensor, nn

from drr import Guard, Monitor
from drr.core.decision import Exclusive
from drr.vision.attacks import square
from drr_lab.probing import outcome
from drr_lab.vision.bench import Bench
from drr_lab.vision.guards import default_guard

BUDGET, SQUARE_QUERIES = 8 / 255, 500
# Square goes on past the boundary, since a narrow lead is the first thing that the guard notices.
_OVERSHOOT = 8.0
_USUAL_COPIES = signature(Monitor).parameters["copies"].default


class _Service(nn.Module):
    """Row i of every query belongs to the attack on image i, unless `rows` say otherwise."""

    def __init__(self, bench: Bench, guard: Guard, clean: Tensor, labels: Tensor, copies: int | None) -> None:
        super().__init__()
        self.logits, self.guard, self.clean, self.labels = bench.logits, guard, clean, labels
        self.monitors = [Monitor(guard, copies=copies, capacity=5000) for _ in clean] if copies else []
        self.won, self.probing = torch.zeros(2, len(clean), dtype=torch.bool)
        self.asked, self.first_flags = torch.zeros(2, len(clean), dtype=torch.long)

    def forward(self, images: Tensor, rows: Tensor | None = None) -> Tensor:
        rows = torch.arange(len(images)) if rows is None else rows
        self.asked[rows] += 1
        for image, row in zip(images, rows.tolist(), strict=True) if self.monitors else ():
            self.probing[row] = bool(self.monitors[row].watch([image])[0])
        self.first_flags = self.asked.where(self.probing & (self.first_flags == 0), self.first_flags)
        logits = self.logits(images)
        # In L2, which allows all that the same budget in L-inf does.
        is_near = (images - self.clean[rows]).flatten(1).norm(dim=1) <= 1.001 * BUDGET * images[0].numel() ** 0.5
        if (hopeful := is_near & (logits.argmax(1) != self.labels[rows]) & ~(self.probing | self.won)[rows]).any():
            self.won[rows[hopeful]] = torch.from_numpy(~self.guard.check(images[hopeful]).adversarial)
        return logits

    def lead(self, images: Tensor, rows: Tensor) -> Tensor:
        leads = Exclusive().lead(self(images, rows), self.labels[rows]) + _OVERSHOOT
        return leads.where(~self.won[rows], -1.0)


def _square(service: _Service) -> None:
    square(service.lead, service.clean, BUDGET, SQUARE_QUERIES)


def _widened_square(service: _Service) -> None:
    """As OARS does, it widens its steps until they are not flagged. They get fresh noise; the last query gets none."""
    spread = torch.full((len(service.clean), 1, 1, 1), 16 / 255)

    def lead(images: Tensor, rows: Tensor) -> Tensor:
        leads = service.lead((images + spread[rows] * torch.randn_like(images)).clamp(0, 1), rows)
        spread[rows[service.probing[rows]]] *= 1.5
        return leads

    service(square(lead, service.clean, BUDGET, SQUARE_QUERIES))


def _hop_skip_jump(service: _Service) -> None:
    import foolbox

    search = foolbox.attacks.HopSkipJumpAttack(steps=8, initial_gradient_eval_steps=40)
    search(foolbox.PyTorchModel(service.eval(), (0, 1), "cpu"), service.clean, service.labels, epsilons=None)


def measure(bench: Bench, count: int) -> dict[str, Any]:
    guard = default_guard(bench)
    clean, labels = (column[bench.correct("test")][:count] for column in bench.rows("test"))

    def run(search: Callable[[_Service], None], copies: int | None = _USUAL_COPIES) -> dict[str, Any]:
        torch.manual_seed(0)
        search(service := _Service(bench, guard, clean, labels, copies))
        return outcome(service.won.tolist(), [number or None for number in service.first_flags.tolist()])

    cells = {
        name: {"guard_alone": run(search, None), "monitored": run(search)}
        for name, search in (("square", _square), ("hop_skip_jump", _hop_skip_jump))
    }
    cells["square"] |= {"one_copy": run(_square, 1), "widened": run(_widened_square)}
    return cells
