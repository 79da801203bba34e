"""From a text to its plain form, given what is ordinary in one's traffic."""

import re
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby, pairwise, zip_longest

from drr.text.plain.characters import script_of, unmasked
from drr.text.plain.decoding import COMMON, WORD, Change, Decoder, allowance, folded
from drr.text.plain.lexicon import lexicon

# Short, so that a saved guard proves nothing of any one word.
KEYS = 2**17

_CHUNK = re.compile(r"\S+")
_LINK = re.compile(r"\W*(https?://|www\.)\S+\.\S+|[\w.+-]{1,64}@\w+\.\w{2,}\S*")
_MAY_BE_A_LETTER = re.compile(r"[^\W_]|[@$]")
# A longer name could hold a sentence.
_MENTION = re.compile(r"(?<!\S)\.?@(\w{1,15})(?=[.,:;!?]*(?!\S))")
_NUMBER = re.compile(r"^\d{2,}")  # wordfreq lists "21st" as "00st".
_REPEATED = re.compile(r"(.)\1+")
_EDGES = "\"'.,;:!?()[]-\u2018\u2019\u201c\u201d\u201e\u2026\u2013\u2014@#"
# Longer stretches are read in parts, which bounds what is cached.
_LONGEST_STRETCH = 400
_MOST_SPLITS = 4
# The cost of four letters that are no word. More letters are no odder.
_NO_WORD = 21.0
# These write any compound as one word, so no list has them all.
_COMPOUNDING = frozenset(("da", "de", "fi", "hu", "is", "nb", "nl", "sv"))
_SHORTEST_PART = 4


@dataclass(frozen=True)
class Reading:
    text: str
    """Without Unicode's disguises. `changes` refer to it."""
    changes: tuple[Change, ...]
    disguised: int
    """How many words are written in a way that no slip of the finger explains."""
    unreadable: int
    """How many words mix alphabets, or use phonetic letters, and could not be read."""

    def plain(self, preference: Callable[[str], float] = lambda word: 0.0) -> str:
        """`preference` takes something off the cost of each word that is in doubt."""
        parts, position = list[str](), 0
        for start, end, options, _ in self.changes:
            word = min(options, key=lambda one: one[1] - preference(one[0]))[0] if options[1:] else options[0][0]
            parts += [self.text[position:start], _styled(word, self.text[start:end])]
            position = end
        parts = [part for part in (*parts, self.text[position:]) if part]
        # A word is set apart from the words and digits that it was joined to.
        spaces = (" " * (before[-1] + after[0]).isalnum() for before, after in pairwise(parts))
        return "".join(part + space for part, space in zip_longest(parts, spaces, fillvalue=""))


class Reader:
    """`ordinary` holds the `key` of each script, and of each word, that the traffic often has."""

    def __init__(self, languages: tuple[str, ...], ordinary: frozenset[int]) -> None:
        self._lexicon, self._ordinary = lexicon(languages), ordinary
        self._own_scripts = {script_of(letter) for letter in self._lexicon.alphabet}
        self._has_compounds = not _COMPOUNDING.isdisjoint(languages)
        self._decoder = Decoder(self._lexicon, self._cost_as_written)
        self._decode = lru_cache(maxsize=2**14)(self._changes)

    def __call__(self, written: str) -> Reading:
        text = unmasked(written, self._lexicon.costs)
        changes = tuple(
            change._replace(start=start + change.start, end=start + change.end)
            for start, end in self._stretches(text)
            for change in self._decode(text[start:end])
        )
        kept = [one for one in changes if one.options[0][0] == folded(text[one.start : one.end])]
        unreadable = sum(self._is_odd(text[one.start : one.end]) for one in kept)
        disguised = sum(one.disguised for one in changes) - sum(one.disguised for one in kept)
        if text != written:
            disguised += len(set(WORD.findall(text)) - set(WORD.findall(written)))
        return Reading(text, changes, disguised, unreadable)

    def oddness(self, written: str, plain: str) -> float:
        """How much rarer than a common word the oddest run of words is that the plain form has replaced."""
        kept, costs = set(WORD.findall(folded(plain))), [COMMON]
        for is_kept, run in groupby(WORD.finditer(written), lambda word: self._is_made_of(folded(word[0]), kept)):
            if not is_kept:
                cost = sum(min(self._cost_as_written(folded(word[0])), _NO_WORD) - allowance(word) for word in run)
                costs.append(min(cost, _NO_WORD))
        return max(costs) - COMMON

    def keys(self, text: str) -> set[int]:
        """Of the scripts in a text, and of its plainly written words that the lexicon takes for rare."""
        words = [word for word in map(folded, WORD.findall(text)) if word.isalnum() and not word.isdigit()]
        rare = (word for word in words if self._lexicon.costs.get(word, COMMON) >= COMMON)
        return {*map(key, rare), *(key(script_of(letter)) for letter in set(text) if letter.isalpha())}

    def _is_made_of(self, word: str, words: set[str]) -> bool:
        cuts = range(_SHORTEST_PART, min(len(word), _LONGEST_STRETCH) - _SHORTEST_PART + 1)
        return word in words or (self._has_compounds and any({word[:cut], word[cut:]} <= words for cut in cuts))

    def _changes(self, stretch: str) -> list[Change]:
        """A name after an @ may be one word in disguise, but it is never taken apart."""
        names = [name.span(1) for name in _MENTION.finditer(stretch)]
        return [
            change
            for change in self._decoder(stretch)
            if not any(start < change.start < end or start < change.end < end for start, end in names)
        ]

    def _cost_as_written(self, word: str) -> float:
        if word.isdigit():
            return 5.0
        as_listed = word if word.isalpha() else _NUMBER.sub(lambda digits: "0" * len(digits[0]), word)
        cost = self._lexicon.costs.get(as_listed) or 13.0 + 2.0 * len(word) - sum(map(str.isdigit, word))
        return COMMON - 1 if cost > COMMON - 1 and key(word) in self._ordinary else cost

    def _stretches(self, text: str) -> Iterator[tuple[int, int]]:
        """Where the writing is odd, with any neighbour that may be the rest of a word."""
        if not self._lexicon.costs:
            return
        chunks = list(_CHUNK.finditer(text))
        words = [folded(chunk[0].strip(_EDGES)) for chunk in chunks]
        is_open = [not self._is_off_limits(chunk[0]) for chunk in chunks]
        is_odd = [self._is_suspect(chunk[0], word) for chunk, word in zip(chunks, words, strict=True)]
        for at, (first, second) in enumerate(pairwise(words)):
            if self._may_be_split(first, second):
                is_odd[at] = is_odd[at + 1] = True
        is_odd = [odd and is_open[at] for at, odd in enumerate(is_odd)]
        start = None
        for at, chunk in enumerate(chunks):
            pair = slice(at, at + 2)
            goes_on = at + 1 < len(chunks) and any(is_odd[pair]) and all(is_open[pair]) and self._may_go_on(words, at)
            if start is None and (goes_on or is_odd[at]):
                start = chunk.start()
            if start is not None and not (goes_on and chunks[at + 1].end() - start <= _LONGEST_STRETCH):
                yield from pairwise([*range(start, chunk.end(), _LONGEST_STRETCH), chunk.end()])
                start = None

    def _may_go_on(self, words: list[str], at: int) -> bool:
        """Whether a word may run across the space after this one. Reading the two sides apart is far quicker."""
        word, after = words[at], words[at + 1][:2]
        is_plain = len(word) > 1 and after and self._lexicon.alphabet.issuperset(word + after)
        starts = ("".join(words[first : at + 1]) + after for first in range(max(at - _MOST_SPLITS, 0), at + 1))
        spellings = (spelling for start in starts for spelling in (start, _REPEATED.sub(r"\1", start)))
        return not is_plain or any(spelling in self._lexicon.prefix_costs for spelling in spellings)

    def _is_suspect(self, chunk: str, word: str) -> bool:
        if word.isdigit() or not _MAY_BE_A_LETTER.search(chunk):
            return False
        is_foreign = not self._lexicon.alphabet.issuperset(word.replace("'", ""))
        return is_foreign or self._cost_as_written(word) > COMMON

    def _may_be_split(self, first: str, second: str) -> bool:
        joined = self._lexicon.costs.get(first + second)
        if len(first) <= 1 and len(second) <= 1:
            return bool(first or second)
        return joined is not None and joined + 4 < self._cost_as_written(first) + self._cost_as_written(second)

    def _is_off_limits(self, chunk: str) -> bool:
        """A link, or a word in another script that is ordinary here."""
        if chunk.isascii():
            return bool(_LINK.fullmatch(chunk[:200]))
        scripts = {script_of(letter) for letter in set(chunk) if letter.isalpha()}
        return bool(scripts) and all(self._is_ordinary(one) and one not in self._own_scripts for one in scripts)

    def _is_odd(self, word: str) -> bool:
        scripts = [script_of(letter) for letter in word if letter.isalpha()]
        strange = [not self._is_ordinary(script) and script not in self._own_scripts for script in scripts]
        switches = sum(first != second for first, second in pairwise(strange))
        return len(scripts) > 2 and any(strange) and (switches > 1 or scripts.count("PHONETIC") > 1)

    def _is_ordinary(self, script: str) -> bool:
        return key(script) in self._ordinary


@lru_cache(maxsize=8)
def reader(languages: tuple[str, ...], ordinary: frozenset[int] = frozenset()) -> Reader:
    return Reader(languages, ordinary)


def key(word: str) -> int:
    return zlib.crc32(word.encode()) % KEYS


def _styled(word: str, written: str) -> str:
    """With the capitals of what was written, and its ß, which the lexicon lists as ss."""
    if word == folded(written):
        return written
    letters = [letter for letter in written if letter.isalpha()]
    word = word.replace("ss", "ß") if "ß" in written else word
    if len(letters) > 1 and all(map(str.isupper, letters)):
        return word.upper()
    return word.capitalize() if written[0].isupper() else word
