"""The words of a language and how common each is, from wordfreq. A cost is minus the log of a probability."""

import math
import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import islice

import numpy as np

from drr.errors import needs_extra

with needs_extra("text"):
    import wordfreq
    from rapidfuzz import process
    from rapidfuzz.distance import OSA

_WORDS, _WORDS_WORTH_MISSPELLING = 100_000, 50_000
# Below this share of a language's letters, a letter occurs only in foreign names.
_RAREST_LETTER = 1e-4
# A language counts if it explains this share of the words that no other does.
_LEAST_SHARE = 0.12
_ENOUGH_FOR_ENGLISH = 0.8
_SLIP, _SCRAMBLE, _OTHER_INITIAL = 6.0, 7.0, 2.0


class Lexicon:
    def __init__(self, languages: Sequence[str]) -> None:
        self.costs: dict[str, float] = {}
        letters: Counter[str] = Counter()
        for language in languages:
            listed = wordfreq.get_frequency_list.__wrapped__(language)  # Its cache would keep the rarer words too.
            for word, centibels in islice(((w, n) for n, words in enumerate(listed) for w in words), _WORDS):
                self.costs[word] = min(centibels * math.log(10) / 100, self.costs.get(word, math.inf))
                for letter in filter(str.isalpha, word):
                    letters[letter] += 10 ** (-centibels / 100)  # type: ignore[assignment]
        total = letters.total()
        self.alphabet = frozenset(letter for letter, share in letters.items() if share > _RAREST_LETTER * total)
        self.prefix_costs: dict[str, float] = {}
        """For every start of a word: the cost of the commonest word that starts so."""
        misspelt = []
        self._by_letters: dict[str, list[str]] = defaultdict(list)
        spelled = (word for word in self.costs if self.alphabet.issuperset(word.replace("'", "")))
        for rank, word in enumerate(sorted(spelled, key=self.costs.__getitem__)):
            for end in range(len(word), 0, -1):
                if word[:end] in self.prefix_costs:
                    break
                self.prefix_costs[word[:end]] = self.costs[word]
            if rank < _WORDS_WORTH_MISSPELLING * len(languages) and len(word) > 2:
                misspelt.append(word)
                self._by_letters[_letters_of(word)].append(word)
        self._by_length = np.array(sorted(misspelt, key=len), object)
        self._bits = np.array([*map(_letter_bits, self._by_length)], np.uint32)

    def corrections(self, word: str) -> dict[str, float]:
        """The words that this may be a misspelling of, each with the cost of the word and of the slip."""
        found = {other: self.costs[other] + _SCRAMBLE for other in self._by_letters.get(_letters_of(word), ())}
        if len(word) > 3 and (backwards := word[::-1]) in self.costs:
            found[backwards] = self.costs[backwards] + _SCRAMBLE
        slips = 1 if len(word) < 6 else 2
        near = self._with_most_letters_of(word, slips)
        for other, distance, _ in process.extract_iter(word, near, scorer=OSA.distance, score_cutoff=slips):
            cost = self.costs[other] + _SLIP * distance + _OTHER_INITIAL * (other[0] != word[0])
            found[other] = min(cost, found.get(other, math.inf))
        found.pop(word, None)
        return found

    def _with_most_letters_of(self, word: str, slips: int) -> list[str]:
        """A slip adds at most one letter and loses at most one, which rules out nearly every word at once."""
        span = self._lengths(len(word) - slips, len(word) + slips)
        own, others = np.uint32(_letter_bits(word)), self._bits[span]
        added, lost = others & ~own, ~others & own
        for _ in range(slips):  # Each clears the lowest bit.
            added &= added - np.uint32(1)
            lost &= lost - np.uint32(1)
        return self._by_length[span][(added | lost) == 0].tolist()

    def _lengths(self, least: int, most: int) -> slice:
        return slice(*(bisect_left(self._by_length, length, key=len) for length in (least, most + 1)))

    def matching(self, pattern: str, count: int) -> list[str]:
        """The commonest words like this one, in which a dot stands for any letter."""
        words = self._by_length[self._lengths(len(pattern), len(pattern))]
        return list(islice(filter(re.compile(pattern).fullmatch, words), count))

    def relatives(self, word: str, count: int) -> list[str]:
        """The commonest other words that start like this one."""
        stem = word[: max(4, len(word) - 3)]
        return list(islice((other for other in self.costs if other.startswith(stem) and other != word), count))


@cache
def lexicon(languages: tuple[str, ...]) -> Lexicon:
    return Lexicon(languages)


def languages_of(texts: Sequence[str]) -> tuple[str, ...]:
    """The codes of the languages that these texts are in, the commonest first. Empty if wordfreq knows none."""
    words = Counter(word for text in texts for word in re.findall(r"(?<![@#/\w])[^\W\d_]+", text[:2000].casefold()))
    total, found = words.total(), list[str]()

    def known(language: str) -> Counter[str]:
        listed = {word for band in wordfreq.get_frequency_list(language, "small") for word in band}
        return Counter({word: count for word, count in words.items() if word in listed})

    if known("en").total() >= _ENOUGH_FOR_ENGLISH * total:  # Spares the loading of every other list.
        return ("en",)
    explained = {language: known(language) for language in wordfreq.available_languages("small")}
    while True:
        best = max(explained, key=lambda language: explained[language].total())
        if explained[best].total() < _LEAST_SHARE * total:
            return tuple(found)
        found.append(best)
        explained = {language: own - explained[best] for language, own in explained.items()}


def _letters_of(word: str) -> str:
    """A reader hardly notices the order of a word's inner letters."""
    return word[0] + "".join(sorted(word[1:-1])) + word[-1]


def _letter_bits(word: str) -> int:
    return sum({1 << ord(letter) % 32 for letter in word})
