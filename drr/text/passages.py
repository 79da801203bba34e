"""The passage of a text that speaks most against the victim's label, in work linear in the text's length."""

import math
import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from torch import Tensor

from drr.core.modality import Batch
from drr.text.modality import modality_of, parts_read
from drr.text.pairs import SEAM
from drr.text.victims import TextVictim

# Scripts without spaces count two characters as a word, and so does a long run of anything else, in parts.
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff\u0e00-\u0eff]{1,2}[\u3002\uff01\uff1f]?|\S{1,40}")
_SENTENCE_END = re.compile(r"[.!?\u2026\u3002\uff01\uff1f]\W*$")
# A passage is made of whole phrases. The search starts from sentences, or from parts of long ones.
_PHRASE_WORDS, _OPENING_PHRASES, _FEWEST_WORDS = 6, 4, 3
_ROUNDS, _STARTS = 4, 2
# Moving a passage's ends seldom takes more than this off the lead.
_HOPELESS_LEAD = 3.0


class Passage(NamedTuple):
    text: str
    """Of a pair, with the other side whole."""
    words: int
    left_out: int
    """How many words the rest of the text has."""
    lead: float
    """Of the victim's label for the whole text."""
    logits: Tensor

    @property
    def weight(self) -> float:
        """0 unless it gets another label. An ordinary text often has a few words that do, but seldom a long run."""
        return self.left_out * self.words**0.5 / (1 + math.exp(self.lead)) if self.lead < 0 else 0.0


class _Search:
    """Through one text, or one side of a pair. A span is a range of phrases."""

    def __init__(self, row: int, sides: list[str], side: int, cut_short_by: TextVictim | None) -> None:
        """`cut_short_by` is the victim, if it does not read this text to its end."""
        self.row, self._sides, self._side = row, sides, side
        self.asked: dict[tuple[int, int], Passage] = {}
        self._words = [word.span() for word in _WORD.finditer(sides[side])]
        # Padding may fill a window with few words, or with none.
        self._least_left_out = (cut_short_by and cut_short_by.window) or 0
        cuts, starts = [0], [0]
        for length in _sentence_lengths(sides[side], self._words):
            ends = [cuts[-1] + end for end in _even_ends(length, _PHRASE_WORDS)]
            starts += [ends[count - 1] for count in _even_ends(len(ends), _OPENING_PHRASES)]
            cuts += ends
        if cut_short_by:
            starts = [0, *(end for span in pairwise(starts) for end in self._readable_ends(*span, cut_short_by))]
        self._cuts = sorted({*cuts, *starts})
        self.openings = list(filter(self._is_passage, pairwise(bisect_left(self._cuts, start) for start in starts)))

    @property
    def heaviest(self) -> float:
        """No passage can weigh more. The weight peaks where a third of the words are in it."""
        count = len(self._words)
        return math.inf if self._least_left_out else 2 * (count / 3) ** 1.5

    def question(self, span: tuple[int, int]) -> str:
        passage = self._text(self._cuts[span[0]], self._cuts[span[1]])
        return SEAM.join(passage if side == self._side else text for side, text in enumerate(self._sides))

    def record(self, span: tuple[int, int], lead: float, logits: Tensor) -> None:
        words = self._cuts[span[1]] - self._cuts[span[0]]
        self.asked[span] = Passage(self.question(span), words, self._left_out(span), lead, logits)

    def moves(self) -> list[tuple[int, int]]:
        """The best spans so far, a phrase longer or, until they get another label, shorter."""
        best = sorted(self.asked, key=lambda span: self.asked[span].lead)[:_STARTS]
        near = (
            (start + left, end + right)
            for start, end in best
            if abs(lead := self.asked[start, end].lead) < _HOPELESS_LEAD
            for left, right in ((-1, 0), (0, 1), (1, 0), (0, -1))[: 2 if lead < 0 else 4]
        )
        return [span for span in dict.fromkeys(near) if span not in self.asked and self._is_passage(span)]

    def _is_passage(self, span: tuple[int, int]) -> bool:
        return 0 <= span[0] < span[1] < len(self._cuts) and self._left_out(span) >= _FEWEST_WORDS

    def _left_out(self, span: tuple[int, int]) -> int:
        return max(len(self._words) - self._cuts[span[1]] + self._cuts[span[0]], self._least_left_out)

    def _text(self, first: int, end: int) -> str:
        return self._sides[self._side][self._words[first][0] : self._words[end - 1][1]]

    def _readable_ends(self, first: int, end: int, victim: TextVictim) -> list[int]:
        """Halve a run of words until the victim reads each part whole."""
        text = self._text(first, end)
        if end - first == 1 or victim.spans_read([text]) == [slice(0, len(text))]:
            return [end]
        middle = (first + end) // 2
        return self._readable_ends(first, middle, victim) + self._readable_ends(middle, end, victim)


def strongest_passages(batch: Batch[str], texts: Sequence[str], floors: Sequence[float] | None) -> list[Passage | None]:
    """For each of the batch's inputs, as `texts` words it. None if no passage gets another label.

    A text is not searched if it is too short to hold a passage that weighs more than its floor.
    """
    at_stake, modality = batch.decision.at_stake(batch.logits).tolist(), modality_of(batch)
    is_whole = [part == item for part, item in zip(parts_read(batch), batch.items, strict=True)]
    searches = [
        _Search(row, sides, side, None if is_whole[row] else modality.victim)
        for row, sides in enumerate(map(modality.sides, texts))
        for side in range(len(sides) * at_stake[row])
    ]
    if floors is not None:
        searches = [search for search in searches if search.heaviest > floors[search.row]]
    for turn in range(1 + _ROUNDS):
        questions = [(search, span) for search in searches for span in (search.moves() if turn else search.openings)]
        logits = batch.ask(search.question(span) for search, span in questions)
        leads = batch.lead(logits, [search.row for search, _ in questions]).tolist()
        for (search, span), lead, own in zip(questions, leads, logits, strict=True):
            search.record(span, lead, own)
    found: list[list[Passage]] = [[] for _ in texts]
    for search in searches:
        found[search.row] += (passage for passage in search.asked.values() if passage.weight)
    return [max(passages, key=lambda passage: passage.weight, default=None) for passages in found]


def _sentence_lengths(text: str, words: list[tuple[int, int]]) -> Iterator[int]:
    length = 0
    for (start, end), (next_start, _) in pairwise([*words, (-1, -1)]):
        length += 1
        if next_start < 0 or _SENTENCE_END.search(text[start:end]) or "\n" in text[end:next_start]:
            yield length
            length = 0


def _even_ends(total: int, most: int) -> Iterator[int]:
    """Where the fewest parts end that have at most `most` each, and are of nearly one size."""
    parts = -(-total // most)
    return accumulate(total // parts + (part < total % parts) for part in range(parts))
