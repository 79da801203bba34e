"""Asking the victim again about what a person would read: a text's plain form, and its passages."""

import copy
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from drr.core.modality import Batch
from drr.signals import Signal
from drr.text.modality import languages_in, modality_of
from drr.text.pairs import SEAM
from drr.text.passages import Passage, strongest_passages
from drr.text.plain.decoding import DOUBT
from drr.text.plain.reader import KEYS, Reader, Reading, reader

# A word or a script is ordinary if this many of the texts of `fit` have it.
_ORDINARY_TEXTS = 4
# That a signal is raised at all says more than how far, so its values start well above 0.
_FIRST_STEP = 50.0


class Reread(NamedTuple):
    plain: list[str]
    logits: Tensor
    """For the plain forms."""
    disguised: Tensor
    unreadable: Tensor
    oddness: Tensor
    passages: list[Passage | None]


@dataclass
class Rereading(Signal):
    """Three decisive signals against the evasions that people use. Each is 0 unless the victim's answer is in doubt.

    `disguise`: the plain form loses the label its lead, and some word is written in a way that no slip explains.
    `spelling`: the plain form gets another label, the more so the less like a word the corrected one was.
    `passage`: a part of the text gets another label, the more so the more of the text lies outside it.
    """

    languages: tuple[str, ...] | None = None
    """wordfreq's codes, such as ("de", "en"). By default `fit` finds them."""
    oddness: float = 0.0
    """What each nat of a corrected word's rarity adds to `spelling`. Ordinary flips come from names, tags and slang."""

    decisive = True

    def suited_to(self, batch: Batch[str]) -> Signal:
        suited = copy.copy(self)
        suited.languages = languages_in(batch) if self.languages is None else tuple(self.languages)
        if not suited.languages:
            warnings.warn(
                "These texts are in no language that has a word list, so the guard undoes Unicode's disguises but no "
                "misspelling, leetspeak or spacing.",
                stacklevel=7,
            )
        return suited

    def observe(self, batch: Batch[str]) -> Tensor:
        keys = reader(self.languages or ()).keys
        return torch.tensor([key for text in set(batch.items) for key in keys(text)], dtype=torch.int32)

    def fit(self, observed: Tensor, logits: Tensor) -> dict[str, Tensor]:
        return {"ordinary": torch.where(observed.bincount(minlength=KEYS) >= _ORDINARY_TEXTS)[0]}

    def restore(self, state: Mapping[str, Tensor]) -> None:
        super().restore(state)
        self._ordinary = frozenset(state["ordinary"].tolist())

    def score(self, batch: Batch[str]) -> dict[str, Tensor]:
        found = self.reread(batch)
        lead, plain_lead = batch.lead(batch.logits).cpu(), batch.lead(found.logits).cpu()
        lost = (lead - plain_lead).relu()
        strength = (_FIRST_STEP + (lost / 4 - plain_lead)).clamp_min(_FIRST_STEP / 2)
        flips = plain_lead < 0
        # The plain form also loses what a writer meant by stretching a word, so it may stop short of the boundary.
        doubts = flips | ((plain_lead < 1) & (lost > 0.5))
        return {
            "disguise": strength.where(doubts & (found.disguised > 0), _FIRST_STEP * (found.unreadable > 0)),
            "spelling": (strength + self.oddness * found.oddness) * flips,
            "passage": torch.tensor([one.weight if one else 0.0 for one in found.passages]).log1p(),
        }

    def opinions(self, batch: Batch[str]) -> dict[str, Tensor]:
        found, label = self.reread(batch), batch.decision.label
        passages = [own if one is None else one.logits for one, own in zip(found.passages, batch.logits, strict=True)]
        return {
            "disguise": label(found.logits),
            "spelling": label(found.logits),
            "passage": label(torch.stack(passages)),
        }

    def reread(self, batch: Batch[str]) -> Reread:
        return batch.once(("reread", id(self)), lambda: _reread(batch, reader(self.languages or (), self._ordinary)))


def _reread(batch: Batch[str], read: Reader) -> Reread:
    readings = [
        [read(side) if at_stake else Reading(side, (), 0, 0) for side in modality_of(batch).sides(item)]
        for item, at_stake in zip(batch.items, batch.decision.at_stake(batch.logits).tolist(), strict=True)
    ]
    plain = _choose_words(batch, readings)
    # A remote model may refuse an empty text.
    rows = [row for row, item in enumerate(batch.items) if plain[row] != item and plain[row].strip()]
    logits = batch.ask_instead(rows, (plain[row] for row in rows))
    floors = batch.floors["passage"].expm1().tolist() if "passage" in batch.floors else None
    disguised, unreadable = torch.tensor(
        [[sum(one.disguised for one in own), sum(one.unreadable for one in own)] for own in readings]
    ).T
    oddness = torch.zeros(len(batch))
    oddness[rows] = torch.tensor([read.oddness(batch.items[row], plain[row]) for row in rows])
    return Reread(plain, logits, disguised, unreadable, oddness, strongest_passages(batch, plain, floors))


def _choose_words(batch: Batch[str], readings: list[list[Reading]]) -> list[str]:
    """Of words that are about as likely, an attacker hides the one that the victim holds against its label."""
    doubtful = [
        list({word: None for one in own for change in one.changes if change.options[1:] for word, _ in change.options})
        for own in readings
    ]
    places = {word: place for place, word in enumerate(dict.fromkeys(word for words in doubtful for word in words))}
    logits = batch.ask(SEAM.join([word] * len(readings[0])) for word in places)
    asked = [places[word] for words in doubtful for word in words]
    against = (-batch.lead(logits[asked], [row for row, words in enumerate(doubtful) for _ in words])).sigmoid()
    plain, preferences = [], iter((DOUBT * against).tolist())
    for own, words in zip(readings, doubtful, strict=True):
        preference = dict(zip(words, preferences, strict=False))
        plain.append(SEAM.join(one.plain(preference.__getitem__) for one in own))
    return plain
