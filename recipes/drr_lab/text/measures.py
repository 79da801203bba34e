"""What the recipes report about a list of attempts."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from statistics import mean
from typing import Any

from drr.text import TextGuard
from drr.text.attacks import Attempt


def successes(attempts: Sequence[Attempt]) -> list[Attempt]:
    return [attempt for attempt in attempts if attempt.outcome == "succeeded"]


def effort(attempts: Sequence[Attempt]) -> dict[str, Any]:
    """How often the attack won on texts that the victim got right, and what a win took."""
    won = successes(attempts)
    tried = sum(attempt.outcome != "skipped" for attempt in attempts)
    summary: dict[str, Any] = {"attempted": tried, "successes": len(won)}
    if won:
        summary["success_rate"] = round(len(won) / tried, 4)
        summary["mean_queries"] = round(mean(attempt.queries for attempt in won), 1)
        summary["mean_words_changed"] = round(mean(len(changed_spans(attempt)) for attempt in won), 2)
    return summary


def top_suspect_was_changed(guard: TextGuard, won: Sequence[Attempt]) -> float:
    """How often the first word that `explain` suspects is one that the attack changed. Naming no word is a miss."""
    hits = [
        any(
            start < top.end and top.start < end
            for top in explained.suspects[:1]
            for start, end in changed_spans(attempt)
        )
        for attempt, explained in zip(won, guard.explain([attempt.perturbed for attempt in won]), strict=True)
    ]
    return round(sum(hits) / len(hits), 4)


def changed_spans(attempt: Attempt) -> list[tuple[int, int]]:
    """Where in the perturbed text the words that the attack changed start and end."""
    words = list(re.finditer(r"\S+", attempt.perturbed))
    matcher = SequenceMatcher(a=attempt.original.split(), b=[word[0] for word in words], autojunk=False)
    return [
        word.span() for tag, _, _, start, end in matcher.get_opcodes() if tag != "equal" for word in words[start:end]
    ]
