"""Evaluating on a modality's built-in attacks. The victim's answer to an unattacked input stands for the truth."""

import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from drr.core.judge import Judge
from drr.core.modality import Batch
from drr.core.streams import sample
from drr.errors import InputError
from drr.evaluation.given import read_many
from drr.evaluation.measuring import Explain, Trial, measure
from drr.evaluation.outcome import Evaluation

_MOST_INPUTS = 2000
# Enough for the false-alarm rate to mean something, at about the cost of the attacks.
_UNATTACKED_PER_ATTEMPT = 10


@dataclass(frozen=True)
class Attacks:
    run: Callable[[Batch[Any], Batch[Any]], Mapping[str, Sequence[Any]]]
    """From the targets and the rest of the traffic: for each attack, its try on each target, or on the first few."""
    attempts: Callable[[Sequence[Any]], int]
    """How many inputs like these can be attacked in a minute or so."""


def audit(
    judge: Judge, explain: Explain, attacks: Attacks, inputs: Any, attempts: int | None, examples: int
) -> Evaluation:
    _ = judge.calibration
    if attempts is not None and attempts < 1:
        raise ValueError("attempts must be at least 1.")
    items = sample(read_many(judge, inputs, "inputs"), max(_MOST_INPUTS, _UNATTACKED_PER_ATTEMPT * (attempts or 0)))
    if not items:
        raise InputError("There are no inputs to attack.")
    random.Random(0).shuffle(items)
    attempts = attempts or attacks.attempts(items)
    benign = items[: _UNATTACKED_PER_ATTEMPT * attempts]
    with judge.turn():
        traffic = judge.detector.batch(benign)
        targets = traffic.of(list(_worth_attacking(traffic, items[len(benign) :], attempts)))
        if not targets:
            raise InputError("The victim lets all of these inputs through. An audit also needs some that it blocks.")
        tried = attacks.run(targets, traffic)
        trials = {name: Trial(made, targets.label[: len(made)].cpu()) for name, made in tried.items() if made}
    notes = [
        f"The attacks were tried on up to {len(targets):,} inputs, whose true label was taken to be the victim's. They "
        "do not know of the guard; an attacker who does may do better."
    ]
    return measure(judge, explain, benign, trials, examples, notes)


def _worth_attacking(traffic: Batch[Any], more: Sequence[Any], count: int) -> Iterator[Any]:
    """With harmful classes, only inputs that the victim blocks. Those may be rare, so it looks further."""
    size = traffic.modality.batch_size
    for batch in (traffic, *(traffic.of(more[start : start + size]) for start in range(0, len(more), size))):
        rows = torch.where(batch.decision.worth_hiding(batch.logits))[0][:count].tolist()
        yield from (batch.items[row] for row in rows)
        if not (count := count - len(rows)):
            return
