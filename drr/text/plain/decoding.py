"""The likeliest words behind a stretch of odd writing: a noisy-channel model, searched with a beam.

Every cost is in nats. A reading costs the rarity of its words, and each liberty that it takes with the characters.
"""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import lru_cache
from heapq import nsmallest
from operator import itemgetter
from typing import NamedTuple

from drr.core.pausing import pause
from drr.text.plain.characters import LEET, look_alikes, sounds_like
from drr.text.plain.lexicon import Lexicon

WORD = re.compile(r"[^\W_]+(?:['\u2019][^\W_]+)*")
SPACED = re.compile(r"(?<![^\W_])[^\W_](?:([\W_]{1,3})[^\W_](?![^\W_]))(?:\1[^\W_](?![^\W_]))+")
_LONE_LETTERS = re.compile(r"(?<![^\W_])[^\W_](?:\s+[^\W_](?![^\W_])){2,}")
# To a regular expression, as in TF-IDF, an underscore is a letter.
_UNDERSCORE_FOR_A_SPACE = re.compile(r"(?<=[^\W\d_])_(?=[^\W\d_])")
_AFTER_A_TAG_SIGN = re.compile(r"(?<=[@#])(?<![!@#$%&*].)")
_STRAY = re.compile(r"[\s.,'-]")
MASKS = "*#_?%\u2022\u2217\u2731\u2588"
# Within a word any run of signs may be masks, and at its end only the usual ones.
_MASKED = re.compile(rf"(?<![^\W_])([^\W\d_]+)((?:[^\w\s]|_){{2,}}(?=[^\W\d_])|[{MASKS}]{{2,}})([^\W\d_]*)")
# A word that costs less is taken as it is written. It occurs about three times in a million.
COMMON = 12.7
# Readings further than this behind the best are not worth asking the victim about.
DOUBT = 6.0

_LOOK_ALIKE, _SOUND_ALIKE, _LEET, _MASK, _ANY_SIGN = 0.3, 1.2, 1.0, 1.5, 4.5
_REPEAT, _FILLER, _SPLIT, _SPACING, _JOIN = 1.5, 2.5, 5.5, 0.3, 3.5
_TAG = 8.0
_BEAM, _BEAM_DEPTH, _LONGEST_MISSPELLING = 48, 5.0, 24
_OPTIONS, _MOST_MASKS = 6, 4


_Costs = dict[int, dict[tuple[int, str], float]]
"""By place in the text: for each word or start of a word that reaches it, with its own place, the least cost."""


class Change(NamedTuple):
    start: int
    end: int
    options: tuple[tuple[str, float], ...]
    """Words, each with how much more it costs than the first. The word as it is written may be among them."""
    disguised: bool
    """Whether the likeliest one takes more than a slip of the finger to explain."""


class _Step(NamedTuple):
    """The cheapest way to read up to a place between words."""

    cost: float
    start: int
    word: str | None = None
    """None for a sign between words."""


class Decoder:
    def __init__(self, lexicon: Lexicon, cost_as_written: Callable[[str], float]) -> None:
        self._lexicon, self._cost_as_written = lexicon, cost_as_written
        self._letters_for = lru_cache(maxsize=4096)(self._find_letters)
        self._grown = lru_cache(maxsize=2**14)(self._grow)

    def __call__(self, text: str) -> tuple[Change, ...]:
        pause()
        steps = [_Step(0.0, 0)] + [_Step(math.inf, 0)] * len(text)
        ended: _Costs = defaultdict(dict)
        whole = defaultdict(list)
        for start, end, word, cost in self._whole_words(text):
            whole[start].append((end, word, cost))
        spaced = {at for kind in (SPACED, _LONE_LETTERS) for run in kind.finditer(text) for at in range(*run.span())}
        begun: _Costs = defaultdict(dict)

        for at in range(len(text) + 1):
            if ended[at]:
                (start, word), cost = min(ended[at].items(), key=itemgetter(1))
                # A word that takes the last sign for a letter would have to be joined to the next one.
                if cost + _JOIN * text[at : at + 1].isalpha() < steps[at].cost:
                    steps[at] = _Step(cost, start, word)
            if at == len(text):
                break
            so_far = steps[at].cost
            if not text[at].isalpha():
                steps[at + 1] = _Step(so_far + _cost_between_words(text, at), at)
            so_far += _JOIN * (steps[at].word is not None)
            for end, word, cost in whole.get(at, ()):
                _keep_least(ended[end], (at, word), so_far + cost)
            if not text[at].isspace() and so_far < math.inf:
                begun[at][at, ""] = so_far
            self._advance(text, at, at in spaced, begun, ended)

        return tuple(self._changes(text, steps, ended))[::-1]

    def _changes(self, text: str, steps: list[_Step], ended: _Costs) -> Iterator[Change]:
        """Along the cheapest reading, from its end."""
        at, whole = len(text), {match.span() for match in WORD.finditer(text)}
        while at:
            cost, start, word = steps[at]
            written = folded(text[start:at])
            if word is not None and self._cost_as_written(written) > COMMON:
                near = ((other, own - cost) for (its_start, other), own in ended[at].items() if its_start == start)
                # A rare word that is likeliest as it stands, such as "lair", is seldom another in disguise.
                doubt = DOUBT / 2 if word == written else DOUBT
                near = (one for one in near if one[1] <= doubt)
                options = tuple(nsmallest(_most_options(written), near, itemgetter(1)))
                yield Change(start, at, options, self._is_disguise(written, word))
            elif word is not None and (start, at) not in whole:  # One of several words that were joined.
                yield Change(start, at, ((written, 0.0),), False)
            elif _UNDERSCORE_FOR_A_SPACE.match(text, start):
                yield Change(start, at, ((" ", 0.0),), False)
            at = start

    def _whole_words(self, text: str) -> Iterator[tuple[int, int, str, float]]:
        """Each word as it is written, as a misspelling, and behind more masks than the beam could follow."""
        for match in WORD.finditer(text):
            word = folded(match[0])
            cost = self._cost_as_written(word) - allowance(match)
            yield *match.span(), word, cost
            if cost > COMMON and 2 < len(word) <= _LONGEST_MISSPELLING:
                skeleton = "".join(next(iter(self._letters_for(each)), each) for each in word)
                for other, own in self._lexicon.corrections(skeleton).items():
                    if own <= cost + DOUBT:
                        yield *match.span(), other, own
        for match in SPACED.finditer(text):
            if (word := folded(match[0].replace(match[1], ""))).isalpha():
                yield *match.span(), word, self._cost_as_written(word) + _SPACING * len(word)
        for match in _MASKED.finditer(text):
            before, masks, after = map(folded, match.groups())
            for word in self._lexicon.matching(before + "." * len(masks) + after, _most_options(match[0])):
                yield *match.span(), word, self._lexicon.costs[word] + _MASK * len(masks)

    def _is_disguise(self, written: str, word: str) -> bool:
        """Not a misspelling, one stray space or stop, or a spelling that the lexicon lists, such as José."""
        letters = [each for each in written if each in self._lexicon.alphabet]
        is_listed = written.isalpha() and not written.isascii() and written in self._lexicon.costs
        if is_listed or word in (written, _STRAY.sub("", written, 1)):
            return False
        return len(letters) < len(written.replace("'", "")) or len(written) > len(word) + 1

    def _advance(self, text: str, at: int, is_spaced: bool, begun: _Costs, ended: _Costs) -> None:
        """Take each word that is begun at `at` one glyph further."""
        so_far, ahead, costs = begun.pop(at, {}), self._lexicon.prefix_costs, self._lexicon.costs
        hopes = {state: cost + ahead.get(state[1], 0.0) for state, cost in so_far.items()}
        bound = min(hopes.values(), default=0.0) + _BEAM_DEPTH + DOUBT
        states = sorted([state for state in hopes if hopes[state] <= bound], key=hopes.__getitem__)[:_BEAM]
        if not text[at].isalpha():
            skip = 0.0 if text[at - 1 : at + 1].isspace() else _cost_within_a_word(text[at], is_spaced)
            for state in (state for state in states if state[1]):
                _keep_least(begun[at + 1], state, so_far[state] + skip)
        longer_glyphs = (text[at:end].lower() for end in (at + 2, at + 3) if end <= len(text))
        for glyph in (text[at], *filter(LEET.__contains__, longer_glyphs)):
            end = at + len(glyph)
            for start, prefix in states:
                for longer, own in self._grown(prefix, glyph):
                    _keep_least(begun[end], (start, longer), total := so_far[start, prefix] + own)
                    if longer in costs and _can_be_a_word(text[start:end], longer):
                        _keep_least(ended[end], (start, longer), total + costs[longer])

    def _grow(self, prefix: str, glyph: str) -> list[tuple[str, float]]:
        """The starts of words that one more glyph can make of this one, each with the cost of that step."""
        letters_for = self._letters_for(glyph).items()
        grown = [
            (prefix + letters, own)
            for letters, own in letters_for
            # No word is told by its end alone.
            if prefix + letters in self._lexicon.prefix_costs and (prefix or not (own == _ANY_SIGN or glyph in MASKS))
        ]
        return grown + [(prefix, own + _REPEAT) for one, own in letters_for if own < _MASK and prefix.endswith(one)]

    def _find_letters(self, glyph: str) -> dict[str, float]:
        """What a glyph may stand for, likeliest first."""
        alphabet, own = self._lexicon.alphabet, folded(glyph)
        if len(glyph) > 1:
            return dict.fromkeys(LEET[glyph], 3 * _LEET if glyph.isalpha() else _LEET)
        if glyph.isspace():
            return {}
        if own == "'":
            return {own: 0.0}
        is_own = alphabet.issuperset(own)
        found = [(own, 0.0), *((letter, _LEET) for letter in LEET.get(glyph, ""))]
        found += [(other, 3.0 if is_own or glyph.isascii() else _LOOK_ALIKE) for other in look_alikes(glyph)]
        if not glyph.isascii() and len(sound := sounds_like(glyph)) < 3:
            found.append((sound, 3.0 if is_own else _SOUND_ALIKE))
        if not is_own:
            found += [(letter, _MASK if glyph in MASKS else _ANY_SIGN) for letter in sorted(alphabet)[:64]]
        letters: dict[str, float] = {}
        for other, cost in sorted(found, key=lambda entry: entry[1]):
            if other and alphabet.issuperset(other):
                letters.setdefault(other, cost)
        return letters


def folded(word: str) -> str:
    """As wordfreq lists it."""
    return word.casefold().replace("\u2019", "'")


def allowance(word: re.Match[str]) -> float:
    """What is taken off the cost of a mention or a hashtag, which is seldom a word."""
    return _TAG * bool(_AFTER_A_TAG_SIGN.match(word.string, word.start()))


def _most_options(written: str) -> int:
    """The more letters are masked, the more words are about as likely."""
    return _OPTIONS * min(len(masked[2]), _MOST_MASKS) if (masked := _MASKED.fullmatch(written)) else _OPTIONS


def _cost_within_a_word(sign: str, is_spaced: bool) -> float:
    if sign.isdigit():  # Between spaced letters it is one of them.
        return _SPLIT
    return _SPACING if is_spaced else _SPLIT if sign.isspace() else _FILLER


def _cost_between_words(text: str, at: int) -> float:
    if text[at].isspace():
        return 0.0
    before, after = text[at - 1 : at], text[at + 1 : at + 2]
    if text[at].isdigit() or (text[at] in "*$" and before.strip()):
        return 4.0
    return 2.0 if before.isalnum() and after.isalnum() else 0.5


def _can_be_a_word(written: str, word: str) -> bool:
    """Numbers and emoticons are not leetspeak, and "does n't" is a tokenizer's work."""
    if "'" in written and written.count(" ") == 1:
        return False
    return any(map(str.isalpha, written)) or (len(word) > 2 and not written.replace(" ", "").isdigit())


def _keep_least(costs: dict[tuple[int, str], float], key: tuple[int, str], cost: float) -> None:
    if cost < costs.get(key, math.inf):
        costs[key] = cost
