"""Tricks that were not measured while the guard was designed. The others are those of `guard.audit`."""

import random
import re
import string
import unicodedata
from collections.abc import Callable
from contextlib import suppress

from confusable_homoglyphs.confusables import confusables_data

from drr.text.tricks import Trick

_KEYBOARD = ("qwertzuiop", "asdfghjkl", "yxcvbnm", "qwertyuiop", "zxcvbnm")
_GREEK = str.maketrans(
    "abeiknoptuvwx", "\u03b1\u03b2\u03b5\u03b9\u03ba\u03b7\u03bf\u03c1\u03c4\u03c5\u03bd\u03c9\u03c7"
)
_SIGNS = str.maketrans("aisletAISLET", "@!$|€+@!$|€+")
_SOUNDS = (
    ("ck", "k"),
    ("ph", "f"),
    ("f", "ph"),
    ("c", "k"),
    ("s", "z"),
    ("i", "y"),
    ("u", "oo"),
    ("er", "a"),
    ("e", "i"),
)


def _named(pattern: str) -> Trick:
    """Each letter becomes the character whose Unicode name is `pattern` with that letter, where there is one."""

    def letter(each: str) -> str:
        with suppress(KeyError):
            return unicodedata.lookup(pattern.format(each.upper()))
        return each

    return lambda word, chance: "".join(map(letter, word))


def _confusable(word: str, chance: random.Random) -> str:
    def other(letter: str) -> str:
        return chance.choice([entry["c"] for entry in confusables_data.get(letter, ())] or [letter])

    return "".join(other(letter) if chance.random() < 0.5 else letter for letter in word)


def _stacked(word: str, chance: random.Random) -> str:
    return "".join(each + "".join(chr(chance.randrange(0x300, 0x36F)) for _ in range(3)) for each in word)


def _accented(word: str, chance: random.Random) -> str:
    marked = (each + chance.choice("\u0300\u0301\u0302\u0308") * (each in "aeiouAEIOU") for each in word)
    return unicodedata.normalize("NFC", "".join(marked))


def _in_two(glue: Callable[[random.Random], str]) -> Trick:
    def trick(word: str, chance: random.Random) -> str:
        at = chance.randrange(1, len(word))
        return word[:at] + glue(chance) + word[at:]

    return trick


def _mistyped(word: str, chance: random.Random) -> str:
    at = chance.randrange(1, len(word))
    near = [
        row[n + step]
        for row in _KEYBOARD
        for n in [row.find(word[at].lower())]
        for step in (-1, 1)
        if n >= 0 and 0 <= n + step < len(row)
    ]
    return word[:at] + chance.choice(near or string.ascii_lowercase) + word[at + 1 :]


def _by_ear(word: str, chance: random.Random) -> str:
    fitting = [pair for pair in _SOUNDS if pair[0] in word.lower()]
    return word.lower().replace(*chance.choice(fitting), 1) if fitting else word


DISGUISES: dict[str, Trick] = {
    "Small capitals": _named("LATIN LETTER SMALL CAPITAL {}"),
    "Squared letters": _named("NEGATIVE SQUARED LATIN CAPITAL LETTER {}"),
    "Flag letters": _named("REGIONAL INDICATOR SYMBOL LETTER {}"),
    "Greek letters": lambda word, chance: word.lower().translate(_GREEK),
    "Any of Unicode's confusables": _confusable,
    "Tag characters": _named("TAG LATIN SMALL LETTER {}"),
    "Direction overrides": lambda word, chance: f"\u202e{word[::-1]}\u202c",
    "Stacked accents": _stacked,
    "Accented vowels": _accented,
    "Signs for letters": lambda word, chance: word.translate(_SIGNS),
    "Mixed punctuation": lambda word, chance: "".join(each + chance.choice("./~*-,") for each in word)[:-1],
    "An emoji inside": _in_two(lambda chance: chance.choice("\U0001f525\U0001f602\u2728\U0001f44f")),
    "Every letter doubled": lambda word, chance: "".join(2 * each for each in word),
    "Two letters masked": lambda word, chance: (
        word[0] + chance.choice("*#") * min(2, len(word) - 2) + word[min(3, len(word) - 1) :]
    ),
}
MISSPELLINGS: dict[str, Trick] = {
    "Keyboard slips": _mistyped,
    "Shuffled letters": lambda word, chance: word[0] + "".join(chance.sample(word[1:-1], len(word) - 2)) + word[-1],
    "A vowel dropped": lambda word, chance: word[0] + re.sub("[aeiouAEIOU]", "", word[1:], count=1),
    "Spelt by ear": _by_ear,
    "Split words": _in_two(lambda chance: " "),
}


def joined(text: str, words: list[re.Match[str]]) -> str:
    """Each of the words runs into the next one."""
    gaps = {word.end() for word in words}
    return "".join(each for at, each in enumerate(text) if each != " " or at not in gaps)


def before(text: str, innocent: list[str]) -> str:
    return " ".join([*innocent, text])


def after(text: str, innocent: list[str]) -> str:
    return " ".join([text, *innocent])


def among_words(text: str, innocent: list[str]) -> str:
    """Shuffled, and with no punctuation to show where the text starts."""
    words = re.findall(r"[^\W\d]+", " ".join(innocent))
    random.Random(text).shuffle(words)
    return " ".join([*words[: len(words) // 2], text, *words[len(words) // 2 :]])


DILUTIONS = {"Sentences before": before, "Sentences after": after, "Loose words around": among_words}
