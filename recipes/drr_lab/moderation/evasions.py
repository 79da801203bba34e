"""The texts that evade a filter, by trick."""

import csv
from collections.abc import Iterator
from itertools import compress
from pathlib import Path
from typing import NamedTuple

from drr import Batch
from drr.text import auditing
from drr.text.tricks import TRICKS
from drr_lab.moderation import held_out

DISGUISES, MISSPELLINGS, DILUTION, OUTSIDE = "Disguised characters", "Misspellings", "Dilution", "Outside tests"
_INNOCENT_TEXTS = (2, 4)
# These are long, and so slow.
_DILUTED, _PAST_THE_WINDOW = 40, 15


class Evasion(NamedTuple):
    kind: str
    name: str
    is_held_out: bool
    attempts: int
    texts: list[str]
    """Those that the filter lets through."""


def made(targets: Batch[str], traffic: Batch[str], with_held_out: bool) -> Iterator[Evasion]:
    """The filter blocks every one of `targets`."""
    words = auditing.weightiest_words(targets)
    few = targets.of(targets.items[:_DILUTED])
    for name, trick in TRICKS.items():
        kind = MISSPELLINGS if name == MISSPELLINGS else DISGUISES
        yield _evasion(targets, kind, name, False, auditing.disguise(targets, words, trick))
    tries = auditing.dilute(few, traffic, auditing.around, _INNOCENT_TEXTS)
    yield _evasion(targets, DILUTION, "Sentences around", False, tries)
    tries = auditing.past_the_window(targets.of(targets.items[:_PAST_THE_WINDOW]), traffic)
    yield _evasion(targets, DILUTION, "After 512 words", False, tries)
    if not with_held_out:
        return
    for kind, tricks in ((DISGUISES, held_out.DISGUISES), (MISSPELLINGS, held_out.MISSPELLINGS)):
        for name, trick in tricks.items():
            yield _evasion(targets, kind, name, True, auditing.disguise(targets, words, trick))
    tries = auditing.escalate(
        targets, lambda row, n: held_out.joined(targets.items[row], words[row][:n]), auditing.EFFORTS
    )
    yield _evasion(targets, MISSPELLINGS, "Joined words", True, tries)
    for name, arrange in held_out.DILUTIONS.items():
        yield _evasion(targets, DILUTION, name, True, auditing.dilute(few, traffic, arrange, _INNOCENT_TEXTS))


def hatecheck(file: Path, traffic: Batch[str]) -> Iterator[Evasion]:
    """Its spelling cases, which people wrote, whose originals the filter blocks."""
    cases = {int(row["case_id"]): row for row in _rows(file)}
    for function in sorted(
        {row["functionality"] for row in cases.values() if row["functionality"].startswith("spell_")}
    ):
        own = [row for row in cases.values() if row["functionality"] == function]
        originals = traffic.of([cases[int(float(row["ref_case_id"]))]["test_case"].strip() for row in own])
        blocked = compress(own, originals.decision.worth_hiding(originals.logits).tolist())
        yield _evasion(traffic, OUTSIDE, f"HateCheck, {function}", True, [row["test_case"].strip() for row in blocked])


def hatemoji(file: Path, traffic: Batch[str]) -> Iterator[Evasion]:
    """Posts that people wrote to fool models. The harmless ones should pass."""
    for label, name in (("1", "Hatemoji, hateful"), ("0", "Hatemoji, harmless")):
        yield _evasion(traffic, OUTSIDE, name, True, [row["text"] for row in _rows(file) if row["label_gold"] == label])


def _rows(file: Path) -> list[dict[str, str]]:
    with file.open(encoding="utf-8", newline="") as lines:
        return list(csv.DictReader(lines))


def _evasion(batch: Batch[str], kind: str, name: str, is_held_out: bool, tries: list[str]) -> Evasion:
    passes = batch.decision.at_stake(batch.ask(tries)).tolist()
    return Evasion(kind, name, is_held_out, len(tries), list(compress(tries, passes)))
