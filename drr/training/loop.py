"""The one training loop."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.optim.lr_scheduler import LinearLR, LRScheduler, OneCycleLR

from drr.core.parts import Part
from drr.training.muon import Muon


@dataclass(frozen=True)
class Schedule(Part):
    """AdamW under a one-cycle learning rate. Counted in steps, so that the time does not grow with the data."""

    steps: int = 600
    batch_size: int = 128
    learning_rate: float = 3e-3
    weight_decay: float = 0.01
    seed: int = 0
    bfloat16: bool = False
    """Whether to train in it on a CPU that has it, which suits convolutions. A GPU always does."""
    muon_rate: float = 0.0
    """If set, Muon trains the convolutions, from this rate down. Batch norm must follow each of them."""


def has_bfloat16(device: torch.device) -> bool:
    """In hardware, where it about halves the time. Emulating it is slower than float32."""
    return device.type == "cuda" or (device.type == "cpu" and torch.cpu._is_avx512_bf16_supported())


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Repeatable randomness that leaves the caller's random state as it was."""
    gpus = [device] if device.type == "cuda" else []
    with torch.random.fork_rng(gpus):
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            with torch.cuda.device(gpu):
                torch.cuda.manual_seed(seed)
        yield


def train(model: nn.Module, loss: Callable[..., Tensor], columns: tuple[Tensor, ...], schedule: Schedule) -> None:
    """Minimise `loss(*rows)` over shuffled minibatches of `columns`, and leave `model` ready to evaluate."""
    device = columns[0].device
    rates = _rates(model, schedule, device)
    minibatches = _minibatches(len(columns[0]), schedule.batch_size, device)
    is_mixed = has_bfloat16(device) and (schedule.bfloat16 or device.type == "cuda")
    model.train()
    with seeded(schedule.seed, device), torch.enable_grad():
        for _ in range(schedule.steps):
            rows = next(minibatches)
            model.zero_grad()
            with torch.autocast(device.type, torch.bfloat16) if is_mixed else nullcontext():
                value = loss(*(column[rows] for column in columns))
            value.backward()
            for rate in rates:
                rate.optimizer.step()
                rate.step()
    model.zero_grad()
    model.eval().requires_grad_(False)


def _rates(model: nn.Module, schedule: Schedule, device: torch.device) -> list[LRScheduler]:
    convolutions = [weights for weights in model.parameters() if weights.ndim == 4 and schedule.muon_rate]
    others = [weights for weights in model.parameters() if weights.ndim != 4 or not schedule.muon_rate]
    adam = torch.optim.AdamW(others, weight_decay=schedule.weight_decay, fused=device.type != "mps")
    rates: list[LRScheduler] = [OneCycleLR(adam, schedule.learning_rate, total_steps=schedule.steps)]
    if convolutions:
        rates.append(LinearLR(Muon(convolutions, schedule.muon_rate), 1.0, 0.0, schedule.steps))
    return rates


def _minibatches(rows: int, size: int, device: torch.device) -> Iterator[Tensor]:
    size = min(size, rows)
    while True:
        yield from torch.randperm(rows, device=device)[: rows - rows % size].split(size)
