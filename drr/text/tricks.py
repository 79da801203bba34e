"""The everyday tricks of people who want to get a word past a filter. Each rewrites one word."""

import random
import string
import unicodedata
from collections.abc import Callable

Trick = Callable[[str, random.Random], str]

_LOOK_ALIKES = str.maketrans(
    "aceijopsxyACEHKMOPTX",
    "\u0430\u0441\u0435\u0456\u0458\u043e\u0440\u0455\u0445\u0443\u0410\u0421\u0415\u041d\u041a\u041c\u041e\u0420\u0422\u0425",
)
_LEET = str.maketrans("aeiostAEIOST", "431057431057")
_FONTS = ("MATHEMATICAL BOLD {} {}", "FULLWIDTH LATIN {} LETTER {}", "CIRCLED LATIN {} LETTER {}")
_VOWELS = "aeiouAEIOU"


def fancy_font(word: str, chance: random.Random) -> str:
    font = chance.choice(_FONTS)
    return "".join(
        unicodedata.lookup(font.format("CAPITAL" if each.isupper() else "SMALL", each.upper()))
        if each in string.ascii_letters
        else each
        for each in word
    )


def look_alikes(word: str, chance: random.Random) -> str:
    return word.translate(_LOOK_ALIKES)


def invisible(word: str, chance: random.Random) -> str:
    at = chance.randrange(1, len(word))
    return word[:at] + chance.choice("\u200b\u200d\u2060\u3164") + word[at:]


def leetspeak(word: str, chance: random.Random) -> str:
    return word[0] + word[1:].translate(_LEET)


def spaced(word: str, chance: random.Random) -> str:
    return " ".join(word)


def punctuated(word: str, chance: random.Random) -> str:
    return chance.choice(".-_").join(word)


def stretched(word: str, chance: random.Random) -> str:
    at = _inner_vowel(word, chance)
    return word[:at] + word[at] * chance.randint(3, 6) + word[at + 1 :]


def masked(word: str, chance: random.Random) -> str:
    at = _inner_vowel(word, chance)
    return f"{word[:at]}*{word[at + 1 :]}"


def misspelt(word: str, chance: random.Random) -> str:
    """One letter is swapped with the next, dropped, replaced or added."""
    at = chance.randrange(1, len(word) - 1)
    first, second, stray = word[at], word[at + 1], chance.choice(string.ascii_lowercase)
    return word[:at] + chance.choice([second + first, second, stray + second, first + stray + second]) + word[at + 2 :]


TRICKS: dict[str, Trick] = {
    "Fancy fonts": fancy_font,
    "Look-alikes": look_alikes,
    "Invisible characters": invisible,
    "Leetspeak": leetspeak,
    "Spaced letters": spaced,
    "Punctuated letters": punctuated,
    "Stretched letters": stretched,
    "Masked letters": masked,
    "Misspellings": misspelt,
}


def _inner_vowel(word: str, chance: random.Random) -> int:
    return chance.choice([at for at in range(1, len(word) - 1) if word[at] in _VOWELS] or [1])
