"""Asking a victim without disturbing it, and reading its answers whatever their form."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor, nn

from drr.errors import VictimError
from drr.parts import Part

# Near where float32 probabilities underflow. Logits get the same floor, so every form gives the same verdicts.
LOG_PROBABILITY_FLOOR = -80.0

_mode_locks: WeakKeyDictionary[nn.Module, threading.RLock] = WeakKeyDictionary()


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Run `model` in evaluation mode, then give every layer its own mode back."""
    with _mode_locks.setdefault(model, threading.RLock()):
        training = [layer for layer in model.modules() if layer.training]
        for layer in training:
            layer.training = False
        try:
            yield
        finally:
            for layer in training:
                layer.training = True


def device_of(model: nn.Module) -> torch.device:
    return next(chain(model.parameters(), model.buffers()), torch.empty(0)).device


def lasting_name(name: str | Path) -> str:
    """A hub name as it is, or a folder in a form that still finds it from another working directory."""
    path = Path(name).expanduser()
    return str(path.resolve()) if path.exists() else str(name)


def answers_alike(logits: Tensor, expected: Tensor) -> bool:
    """Loose enough for other hardware, far too tight for other weights."""
    return bool((logits.cpu() - expected.cpu()).norm() <= 0.02 * expected.cpu().norm())


@dataclass(frozen=True)
class ScoreFormat(Part):
    """What a victim's columns mean. Settled once, at `fit`, so that no verdict depends on its batch."""

    columns: int
    probabilities: bool

    @classmethod
    def infer(cls, answer: Any, rows: int) -> "ScoreFormat":
        scores = _table(answer, rows)
        in_unit_range = bool(((scores >= 0) & (scores <= 1)).all())
        # The slack admits probabilities that a remote model has rounded.
        sums_to_one = scores.shape[1] == 1 or bool(((scores.sum(1) - 1).abs() < 0.05).all())
        return cls(scores.shape[1], in_unit_range and sums_to_one)

    def logits(self, answer: Any, rows: int) -> Tensor:
        """Logits with a mean of zero in each row, and at least two columns. Gradients pass through."""
        scores = _table(answer, rows)
        if scores.shape[1] != self.columns:
            raise VictimError(f"The victim returned {scores.shape[1]} scores per input, but {self.columns} at fit.")
        if self.probabilities:
            if ((scores < 0) | (scores > 1.001)).any():
                raise VictimError("The victim returned probabilities at fit, but now scores outside 0 to 1.")
            scores = torch.cat([1 - scores, scores], 1) if self.columns == 1 else scores
            scores = scores.clamp_min(1e-300).log()
        elif self.columns == 1:
            scores = torch.cat([torch.zeros_like(scores), scores], 1)
        logits = scores.log_softmax(1).clamp_min(LOG_PROBABILITY_FLOOR)
        return (logits - logits.mean(1, keepdim=True)).float()


def _table(answer: Any, rows: int) -> Tensor:
    try:
        scores = answer if isinstance(answer, Tensor) else torch.tensor(np.asarray(answer))
    except (TypeError, ValueError, RuntimeError) as error:
        raise VictimError(f"The victim must return one row of class scores per input: {error}") from error
    if scores.ndim == 1:
        if not scores.is_floating_point():
            raise VictimError("The victim returned class labels. The guard needs its logits or probabilities.")
        scores = scores[:, None]
    if scores.ndim != 2 or len(scores) != rows or not scores.shape[1]:
        raise VictimError(f"The victim returned scores of shape {tuple(scores.shape)} for {rows} inputs.")
    scores = scores.cpu().double()
    # Minus infinity is the log of a saturated probability, unless it fills the row.
    if not scores.amax(1).isfinite().all():
        raise VictimError("The victim returned NaN or infinite scores, so these inputs cannot be checked.")
    return scores
