"""From labelled texts to attempts."""

import random
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np

from drr.errors import InputError, needs_extra
from drr.guard import Guard

Outcome = Literal["succeeded", "failed", "skipped"]
_OUTCOMES: dict[str, Outcome] = {
    "SuccessfulAttackResult": "succeeded",
    "FailedAttackResult": "failed",
    "SkippedAttackResult": "skipped",
}


@dataclass(frozen=True)
class Attempt:
    """One attack on one text. It is skipped if the victim was wrong to begin with."""

    original: str
    perturbed: str
    label: int
    outcome: Outcome
    queries: int
    """As TextAttack counts them: a text that is tried twice counts twice."""


def attack(
    victim: Any,
    examples: Iterable[tuple[str, int]],
    name: str = "pwws",
    *,
    guard: Guard | None = None,
    sees_score: bool = True,
    confidence: float = 0.0,
    query_budget: int | None = None,
    at_once: int = 1,
    seed: int = 0,
    **options: Any,
) -> Iterator[Attempt]:
    """Attack each (text, label) in order, as the result is iterated.

    `name` is a key of `table.ATTACKS`, and `options` go to that attack. An attempt succeeds when the victim gives a
    wrong class at least `confidence`, and `guard`, if given, does not flag the text (see `goals.Evasion`).
    `at_once` texts share their calls to the victim: 32 or more keeps a GPU busy. Beyond the victim's rounding, an
    attempt depends only on its own text and `seed`.
    """
    if at_once < 1 or (query_budget is not None and query_budget < 2):
        raise ValueError("at_once must be at least 1, and query_budget at least 2.")
    with needs_extra("recipes"):
        from drr.text.attacks import goals, lockstep, table, wrapper

    model = wrapper.FastWrapper(victim)
    template = table.build(name, model, **options)
    settings = {"confidence": confidence, "query_budget": query_budget or float("inf")}

    def attempt(text: str, label: int) -> Attempt:
        if not 0 <= label < model.classes:
            raise InputError(f"There is a label {label}, but the victim has {model.classes} classes.")
        its_seed = zlib.crc32(f"{seed} {text}".encode())
        random.seed(its_seed)
        np.random.seed(its_seed)  # noqa: NPY002
        goal = goals.Evasion(model, guard, sees_score, **settings) if guard else goals.Mistake(model, **settings)
        result = table.with_goal(template, goal).attack(text, label)
        perturbed = result.perturbed_result.attacked_text.text
        return Attempt(text, perturbed, label, _OUTCOMES[type(result).__name__], result.num_queries)

    return lockstep.in_lockstep((partial(attempt, text, int(label)) for text, label in examples), at_once)
