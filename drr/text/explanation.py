"""Which words of a text look like an attacker's, and what reading of it changes the answer."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from html import escape

from drr.core.modality import Batch
from drr.explanation import Explanation, visible
from drr.result import Label
from drr.text.language_model import Word
from drr.text.pairs import SEAM
from drr.text.rereading import Rereading
from drr.text.surprise import Surprise, ask_without, margin_fall

_CANDIDATES = 8
_MOST_SUSPECTS = 5


@dataclass(frozen=True)
class Suspect:
    word: str
    start: int
    end: int
    """`text[start:end]` is the word."""
    weight: float
    """Grows with how surprising the word is, and with how far the victim's margin falls without it."""


@dataclass(frozen=True, eq=False)
class TextExplanation(Explanation):
    text: str
    suspects: tuple[Suspect, ...]
    """Most suspect first. Unattacked texts have them too: only `adversarial` is a verdict."""
    label_without_suspects: Label
    plain: str | None
    """What a person reads in the text, if that is not what is written."""
    passage: str | None
    """A part of the plain form that the victim gives another label, if the whole keeps this one."""

    def _detail_lines(self) -> list[str]:
        return [f"  {line}" for line in (self._marked(_visible, "[[{}]]"), *self._summary())]

    def _detail_html(self) -> str:
        text = self._marked(lambda part: escape(_visible(part)), "<mark>{}</mark>")
        return "".join(f"<p>{line}</p>" for line in (text, *map(escape, self._summary())))

    def _summary(self) -> Iterator[str]:
        if self.plain is not None:
            yield f"In plain form: {_visible(self.plain)}"
        if self.passage is not None:
            yield f"This passage gets another label: {_visible(self.passage)}"
        if words := ", ".join(f"{_visible(each.word)} ({each.start}:{each.end})" for each in self.suspects):
            yield f"Suspects: {words}. Without them the label is {self._name(self.label_without_suspects)}."

    def _marked(self, render: Callable[[str], str], mark: str) -> str:
        position, parts = 0, []
        for suspect in sorted(self.suspects, key=lambda each: each.start):
            parts += [render(self.text[position : suspect.start]), mark.format(render(suspect.word))]
            position = suspect.end
        return "".join([*parts, render(self.text[position:])])


def locate(
    batch: Batch[str], verdicts: list[Explanation], surprise: Surprise | None, rereading: Rereading | None
) -> list[TextExplanation]:
    """Hides each of the most surprising words in turn. What needs a signal that the guard lacks is left out."""
    weighed = _weigh(batch, surprise) if surprise else [{} for _ in verdicts]
    chosen = [_heaviest(weights) for weights in weighed]
    labels = batch.decision.label(ask_without(batch, range(len(batch)), chosen) if surprise else batch.logits).tolist()
    readings = _readings(batch, rereading) if rereading else [(None, None)] * len(batch)
    return [
        TextExplanation(
            **vars(verdicts[row]),
            text=text,
            suspects=tuple(Suspect(text[w.start : w.end], w.start, w.end, weighed[row][w]) for w in chosen[row]),
            label_without_suspects=labels[row],
            plain=readings[row][0],
            passage=readings[row][1],
        )
        for row, text in enumerate(batch.items)
    ]


def _readings(batch: Batch[str], rereading: Rereading) -> list[tuple[str | None, str | None]]:
    found = rereading.reread(batch)
    return [
        (None if plain == text else plain, passage.text if passage and lead >= 0 else None)
        for text, plain, lead, passage in zip(
            batch.items, found.plain, batch.lead(found.logits).tolist(), found.passages, strict=True
        )
    ]


def _weigh(batch: Batch[str], surprise: Surprise) -> list[dict[Word, float]]:
    weighed: list[dict[Word, float]] = [{} for _ in batch.items]
    candidates = [(row, word) for row, words in enumerate(surprise.ranked_words(batch)) for word in words[:_CANDIDATES]]
    if candidates:
        falls = margin_fall(batch, (row for row, _ in candidates), ([word] for _, word in candidates))
        for (row, word), fall in zip(candidates, falls.tolist(), strict=True):
            # An attacker's word may only have displaced a decisive one, and then hiding it changes little.
            weighed[row][word] = word.surprise**0.5 * (0.5 + max(fall, 0))
    return weighed


def _heaviest(weights: dict[Word, float]) -> list[Word]:
    ranked = sorted(weights, key=lambda word: -weights[word])[:_MOST_SUSPECTS]
    return [word for word in ranked if 4 * weights[word] >= weights[ranked[0]]]


def _visible(text: str) -> str:
    return visible(text.replace(SEAM, " | "))
