"""Words that do not belong, and whether the victim's answer rests on them."""

import math
import re
import warnings
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from drr.core.modality import Batch
from drr.models.hub import lasting_name
from drr.signals import Signal
from drr.text import swap_head
from drr.text.language_model import LanguageModel, Word, language_model
from drr.text.modality import is_english, modality_of, parts_read, spans_read

# Words are counted by a short hash, so a saved guard holds no vocabulary.
_BUCKETS = 2**15
# A word's surprise is divided by the root of one plus its count in this many unattacked words.
_COUNTED_PER = 70_000


@dataclass
class Surprise(Signal):
    """Signals for one language-model pass and at most one query, whatever the length of the text.

    `surprise` is the log of the mean surprise of the words. Words that are common in unattacked texts count for less.
    `swaps` is the log of how much the words look like those that `fit` swapped into its own texts.
    `reliance` is how far the victim's margin falls when the most surprising words are hidden, weighted by how
    surprising they are. A writer's odd word seldom decides the label; an attacker's does.
    """

    model: str = "distilbert/distilbert-base-uncased"
    shortlist: int | None = 8000
    """Set it to None for a model whose vocabulary is not in order of frequency."""
    name: str = "reliance"
    int8: bool = False
    """Whether the model runs in 8 bits, which suits those built like BERT."""
    swaps: bool = False
    """Whether to measure `swaps`, for which `fit` reads each text once more."""

    model_settings = ("model",)

    def __post_init__(self) -> None:
        self.model = lasting_name(self.model)

    def suited_to(self, batch: Batch[str]) -> Signal | None:
        if self.model == Surprise.model and not is_english(batch):
            warnings.warn(
                "These texts are not all in English, so the guard does without its language model, and catches fewer "
                "word swaps. To have one, pass language_model=, such as google-bert/bert-base-multilingual-cased.",
                stacklevel=7,
            )
            return None
        self.reader(batch.device)  # A useless model is refused before the long pass.
        return self

    def observe(self, batch: Batch[str]) -> Tensor:
        """One row of sums: how often each word occurs, and then what the head learns from."""
        buckets = [_bucket(word) for text in parts_read(batch) for word in re.findall(r"\w+", text)]
        sums = [torch.tensor(buckets, dtype=torch.int32).bincount(minlength=_BUCKETS)]
        if self.swaps:
            sums.append(swap_head.moments(parts_read(batch), self.reader(batch.device)).flatten())
        return torch.cat(sums)[None]

    def fit(self, observed: Tensor, logits: Tensor) -> dict[str, Tensor]:
        counts, moments = observed.sum(0).tensor_split([_BUCKETS])
        state = {"discounts": (1 + counts.float() * (_COUNTED_PER / max(int(counts.sum()), 1))).rsqrt()}
        return state | ({"head": swap_head.solve(moments.view(math.isqrt(len(moments)), -1))} if self.swaps else {})

    def score(self, batch: Batch[str]) -> dict[str, Tensor]:
        def log_mean(of_word: Callable[[Word], float]) -> Tensor:
            means = [float(sum(map(of_word, words))) / max(len(words), 1) for words in self.ranked_words(batch)]
            return (torch.tensor(means) + 1e-4).log()

        scores = {"surprise": log_mean(lambda word: word.surprise)}
        return scores | ({"swaps": log_mean(lambda word: word.state)} if self.swaps else {})

    def follow_up(self, batch: Batch[str]) -> dict[str, Tensor]:
        greatest = torch.tensor([words[0].surprise if words else 0.0 for words in self.ranked_words(batch)])
        fall = (batch.lead(batch.logits) - batch.lead(self._without_oddest(batch))).cpu()
        return {self.name: fall * greatest / (1 + greatest)}

    def opinions(self, batch: Batch[str]) -> dict[str, Tensor]:
        return {self.name: batch.decision.label(self._without_oddest(batch))}

    def reader(self, device: torch.device) -> LanguageModel:
        return language_model(self.model, self.shortlist, device, self.int8)

    def ranked_words(self, batch: Batch[str]) -> list[list[Word]]:
        """The words that the victim reads, most surprising first, with their places in the whole text."""
        return batch.once(("ranked words", id(self)), lambda: self._rank(batch))

    def _without_oddest(self, batch: Batch[str]) -> Tensor:
        rows, ranked = batch.doubtful, self.ranked_words(batch)
        texts = _without(batch, rows, (_oddest(ranked[row]) for row in rows))
        return batch.once(("without oddest", id(self)), lambda: batch.ask_instead(rows, texts))

    def _rank(self, batch: Batch[str]) -> list[list[Word]]:
        parts, discounts = parts_read(batch), self.state["discounts"].cpu().numpy()
        found = self.reader(batch.device).words(
            parts, partial(swap_head.suspicion, self.state["head"]) if self.swaps else None
        )
        ranked = []
        for part, span, words in zip(parts, spans_read(batch), found, strict=True):
            placed = [
                Word(span.start + start, span.start + end, surprise * float(discounts[_bucket(part[start:end])]), state)
                for start, end, surprise, state in words
            ]
            ranked.append(sorted(placed, key=lambda word: -word.surprise))
        return ranked


def ask_without(batch: Batch[str], rows: Iterable[int], hidden: Iterable[list[Word]]) -> Tensor:
    """The victim's logits for each row's text with some words hidden."""
    return batch.ask(_without(batch, rows, hidden))


def _without(batch: Batch[str], rows: Iterable[int], hidden: Iterable[list[Word]]) -> Iterator[str]:
    mask, spans = modality_of(batch).mask, spans_read(batch)
    for row, words in zip(rows, hidden, strict=True):
        text, position, kept = batch.items[row], spans[row].start, []
        for word in sorted(words):
            kept.append(text[position : word.start])
            position = word.end
        # A remote model may refuse an empty text.
        yield mask.join([*kept, text[position : spans[row].stop]]) or text


def margin_fall(batch: Batch[str], rows: Iterable[int], hidden: Iterable[list[Word]]) -> Tensor:
    rows = list(rows)
    return (batch.lead(batch.logits)[rows] - batch.lead(ask_without(batch, rows, hidden), rows)).cpu()


def _oddest(ranked: list[Word]) -> list[Word]:
    """Those within a factor of four of the first, but few enough to leave the meaning."""
    most = max(min(4, len(ranked) // 3), math.ceil(len(ranked) / 10))
    return [word for word in ranked[:most] if 4 * word.surprise >= ranked[0].surprise]


def _bucket(word: str) -> int:
    return zlib.crc32(word.casefold().encode()) % _BUCKETS
