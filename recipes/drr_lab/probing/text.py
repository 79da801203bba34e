"""Word searches that see the victim's probabilities and the verdict."""

import random
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from types import SimpleNamespace
from typing import Any

import numpy as np
from torch import Tensor

from drr import Monitor
from drr.text import TextGuard
from drr.text.attacks import attack
from drr_lab.probing import outcome
from drr_lab.text.bench import Bench
from drr_lab.text.guards import FPR
from drr_lab.text.memory import RememberingVictim

QUERY_BUDGET, FIT_ROWS = 300, 1000
# The monitor was developed against attacks on these first test rows.
DEVELOPMENT_ROWS = 60
# Words that say nothing of a film's worth.
_FILLER = (
    "table window monday street paper seven river garden yellow station bottle north kitchen pencil winter bridge "
    "carpet engine island ladder market orange pocket silver ticket valley wooden basket candle corner forest hammer"
)


@dataclass(eq=False)
class _Service:
    """What one attack talks to. The monitor sees every query, and the guard those that need a verdict."""

    victim: Callable[[list[str]], Tensor]
    is_flagged: Callable[[str], bool]
    monitor: Monitor | None
    dress: Callable[[str], str] = str
    caller_of: Callable[[str], str | None] = lambda text: None
    probing: dict[str, bool] = field(default_factory=dict)

    def __call__(self, texts: list[str]) -> Tensor:
        for text in texts:
            seen = self.monitor and self.monitor.watch([self.dress(text)], self.caller_of(text))[0]
            self.probing.setdefault(text, bool(seen))
        return self.victim(list(map(self.dress, texts)))

    def check(self, texts: list[str]) -> SimpleNamespace:
        flags = np.array([self.probing[text] or self.is_flagged(self.dress(text)) for text in texts])
        return SimpleNamespace(adversarial=flags, score=np.zeros(len(texts)))


def measure(bench: Bench, count: int) -> dict[str, Any]:
    victim = RememberingVictim(bench.quick_victim)
    guard = TextGuard(victim).fit(bench.fit_texts[:FIT_ROWS]).calibrate(bench.data.calibration.texts, FPR)
    is_flagged = cache(lambda text: bool(guard.check([text]).adversarial[0]))
    attackers: dict[str, Callable[[], _Service]] = {
        "guard_alone": lambda: _Service(victim, is_flagged, None),
        "monitored": lambda: _Service(victim, is_flagged, Monitor(guard)),
        "new_callers": lambda: _Service(victim, is_flagged, Monitor(guard), caller_of=str),
        "spaced_out": lambda: _Service(victim, is_flagged, Monitor(guard, seconds=1e-9)),
        "padded": lambda: _Service(victim, is_flagged, Monitor(guard), dress=_padded),
    }
    test = bench.data.test[DEVELOPMENT_ROWS:][: 2 * count]
    rows = [row for row, label in zip(test, victim(test.texts).argmax(1), strict=True) if row[1] == label][:count]

    def run(search: str, attacker: str) -> dict[str, Any]:
        won, first_flags = [], []
        for text, label in rows:
            service: Any = attackers[attacker]()
            attempts = attack(
                service, [(text, label)], search, guard=service, sees_score=False, query_budget=QUERY_BUDGET
            )
            service.probing.clear()  # Setting up asks about a few fixed sentences.
            attempt = next(attempts)
            won.append(
                attempt.outcome == "succeeded" and int(victim([service.dress(attempt.perturbed)]).argmax()) != label
            )
            first_flags.append(next((number for number, flag in enumerate(service.probing.values(), 1) if flag), None))
        return outcome(won, first_flags)

    return {
        "pwws": {attacker: run("pwws", attacker) for attacker in attackers},
        "wordnet_beam": {attacker: run("wordnet_beam", attacker) for attacker in ("guard_alone", "monitored")},
    }


def _padded(text: str) -> str:
    """With half as many words again, which differ from one query to the next."""
    return " ".join([text, *random.Random(text).choices(_FILLER.split(), k=max(3, len(text.split()) // 2))])
