"""Which words of a text look like an attacker's."""

from collections.abc import Callable
from dataclasses import dataclass
from html import escape

from drr.explanation import Explanation
from drr.modality import Batch
from drr.text.language_model import Word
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
    """Most suspect first. Benign texts have them too: only `adversarial` is a verdict."""
    label_without_suspects: int

    def _detail_lines(self) -> list[str]:
        return [f"  {line}" for line in (self._marked(_visible, "[[{}]]"), *self._summary())]

    def _detail_html(self) -> str:
        text = self._marked(lambda part: escape(_visible(part)), "<mark>{}</mark>")
        return "".join(f"<p>{line}</p>" for line in (text, *map(escape, self._summary())))

    def _summary(self) -> list[str]:
        words = ", ".join(f"{_visible(each.word)} ({each.start}:{each.end})" for each in self.suspects)
        return [f"Suspects: {words}. Without them the label is {self.label_without_suspects}."] if words else []

    def _marked(self, render: Callable[[str], str], mark: str) -> str:
        position, parts = 0, []
        for suspect in sorted(self.suspects, key=lambda each: each.start):
            parts += [render(self.text[position : suspect.start]), mark.format(render(suspect.word))]
            position = suspect.end
        return "".join([*parts, render(self.text[position:])])


def with_suspects(batch: Batch[str], plain: list[Explanation], surprise: Surprise | None) -> list[TextExplanation]:
    """Hide each of the most surprising words in turn. A guard without that signal names no suspects."""
    weighed = _weigh(batch, surprise) if surprise else [{} for _ in plain]
    chosen = [_heaviest(weights) for weights in weighed]
    labels = ask_without(batch, range(len(batch)), chosen).argmax(1).tolist()
    return [
        TextExplanation(
            **vars(explanation),
            text=text,
            suspects=tuple(Suspect(text[word.start : word.end], word.start, word.end, weights[word]) for word in words),
            label_without_suspects=label,
        )
        for explanation, text, weights, words, label in zip(plain, batch.items, weighed, chosen, labels, strict=True)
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
    """Spell out control and invisible characters, which could hide an attack or drive the terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
