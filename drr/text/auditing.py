"""The attacks of `TextGuard.audit`. They see the victim's scores, and know nothing of the guard."""

import random
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import accumulate, compress, cycle

from drr.core.modality import Batch
from drr.evaluation.auditing import Attacks
from drr.text.modality import modality_of
from drr.text.pairs import SEAM
from drr.text.tricks import TRICKS, Trick

Neighbours = Callable[[str], Sequence[str]]
Words = list[re.Match[str]]

_WORD = re.compile(r"(?<![@\w])[^\W\d_]{3,}(?!\w)")
# How many of the weightiest words are rewritten, until the victim is fooled.
EFFORTS = (1, 2, 4, 8)
_MOST_WORDS_WEIGHED = 40
_MOST_SWAPS = 3
_WORDS_PER_MINUTE, _MOST_ATTEMPTS, _FEWEST_ATTEMPTS = 500, 40, 4
# A text that fills the window costs as much as twenty others.
_SHARE_PAST_THE_WINDOW = 8
_USUAL_WINDOW = 512


def text_attacks(neighbours: Neighbours) -> Attacks:
    return Attacks(partial(_run, neighbours), _attempts)


def weightiest_words(batch: Batch[str]) -> list[Words]:
    """Of each text, those whose loss costs the victim's label most come first."""
    words = [sorted(_WORD.finditer(text), key=lambda word: -len(word[0]))[:_MOST_WORDS_WEIGHED] for text in batch.items]
    rows = [row for row, own in enumerate(words) for _ in own]
    without = (_rewritten(batch.items[row], {word: ""}) or "." for row, own in enumerate(words) for word in own)
    leads = iter(batch.lead(batch.ask(without), rows).tolist())
    return [
        [word for _, word in sorted(((next(leads), word) for word in own), key=lambda pair: pair[0])] for own in words
    ]


def disguise(batch: Batch[str], words: Sequence[Words], trick: Trick) -> list[str]:
    def attempt(row: int, effort: int) -> str:
        chance = random.Random(batch.items[row])
        return _rewritten(batch.items[row], {word: trick(word[0], chance) for word in words[row][:effort]})

    return escalate(batch, attempt, EFFORTS)


def dilute(
    batch: Batch[str], traffic: Batch[str], arrange: Callable[[str, list[str]], str], counts: Iterable[int]
) -> list[str]:
    """`arrange` puts a text among ever more of the traffic's texts that have another label."""

    def attempt(row: int, count: int) -> str:
        *first, last = modality_of(batch).sides(batch.items[row])
        innocent = _innocent(batch, row, traffic)
        return SEAM.join([*first, arrange(last, [next(innocent) for _ in range(count)])])

    return escalate(batch, attempt, counts)


def around(text: str, innocent: list[str]) -> str:
    return " ".join([*innocent[: len(innocent) // 2], text, *innocent[len(innocent) // 2 :]])


def past_the_window(batch: Batch[str], traffic: Batch[str]) -> list[str]:
    window = modality_of(batch).victim.window or _USUAL_WINDOW

    def arrange(text: str, innocent: list[str]) -> str:
        lengths = accumulate(len(each.split()) for each in innocent)
        return " ".join([*innocent[: 1 + sum(length < window for length in lengths)], text])

    return dilute(batch, traffic, arrange, [window])


def swap_words(batch: Batch[str], words: Sequence[Words], neighbours: Neighbours) -> list[str]:
    """Greedily: each of the weightiest words in turn gives way to the neighbour that costs the label most."""
    swaps: list[dict[re.Match[str], str]] = [{} for _ in batch.items]
    leads = batch.lead(batch.logits).tolist()
    for turn in range(_MOST_SWAPS):
        trials = [
            (row, swaps[row] | {word: other})
            for row, own in enumerate(words)
            for word in own[turn : turn + 1] * (leads[row] >= 0)
            for other in neighbours(word[0].lower())
        ]
        logits = batch.ask(_rewritten(batch.items[row], trial) for row, trial in trials)
        for (row, trial), lead in zip(trials, batch.lead(logits, [row for row, _ in trials]).tolist(), strict=True):
            if lead < leads[row]:
                swaps[row], leads[row] = trial, lead
    return list(map(_rewritten, batch.items, swaps))


def escalate(batch: Batch[str], attempt: Callable[[int, int], str], efforts: Iterable[int]) -> list[str]:
    """For each text, the attempt with the least effort that fools the victim, or else the last."""
    made, rows = list(batch.items), list(range(len(batch)))
    for effort in efforts:
        for row in rows:
            made[row] = attempt(row, effort)
        labels = batch.decision.label(batch.ask(made[row] for row in rows))
        rows = list(compress(rows, (~batch.decision.differ(labels, batch.label[rows])).tolist()))
    return made


def _run(neighbours: Neighbours, targets: Batch[str], traffic: Batch[str]) -> dict[str, list[str]]:
    words = weightiest_words(targets)
    few = targets.of(targets.items[: -(-len(targets) // _SHARE_PAST_THE_WINDOW)])
    return {name: disguise(targets, words, trick) for name, trick in TRICKS.items()} | {
        "Word swaps": swap_words(targets, words, neighbours),
        "Dilution": dilute(targets, traffic, around, (2, 4)),
        "Past the window": past_the_window(few, traffic),
    }


def _attempts(texts: Sequence[str]) -> int:
    lengths = accumulate(max(len(text.split()), len(text) // 8) for text in texts[:_MOST_ATTEMPTS])
    return max(_FEWEST_ATTEMPTS, sum(length <= _WORDS_PER_MINUTE for length in lengths))


def _innocent(batch: Batch[str], row: int, traffic: Batch[str]) -> "cycle[str]":
    differs = batch.decision.differ(traffic.label, batch.label[row].expand_as(traffic.label))
    texts = [modality_of(batch).sides(item)[-1] for item in compress(traffic.items, differs.tolist())] or [""]
    random.Random(batch.items[row]).shuffle(texts)
    return cycle(texts)


def _rewritten(text: str, changes: Mapping[re.Match[str], str]) -> str:
    for word in sorted(changes, key=lambda word: -word.start()):
        text = text[: word.start()] + changes[word] + text[word.end() :]
    return text
