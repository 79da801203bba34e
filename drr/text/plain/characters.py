"""What single characters look like, from Unicode's own data."""

import html
import unicodedata
from collections.abc import Container
from functools import lru_cache

from drr.errors import needs_extra

with needs_extra("text"):
    import regex
    from anyascii import anyascii
    from confusable_homoglyphs import categories, confusables

# Leetspeak, which no standard lists. Any other digit or sign may still stand for any letter, at a higher cost.
LEET = {
    **{"0": "o", "1": "il", "2": "z", "3": "e", "4": "a", "5": "s", "6": "gb", "7": "t", "8": "b", "9": "g"},
    **{"@": "a", "$": "s", "!": "il", "|": "il", "+": "t", "(": "c", "<": "c", "€": "e", "£": "le", "§": "s"},
    **{"()": "o", "|<": "k", "|-|": "h", "/\\": "a", "\\/": "v", "|_|": "u", "|)": "d", "><": "x"},
    **{"ph": "f", "rn": "m", "vv": "w", "I": "l", "\u00a1": "i"},
}

_ALPHABETIC = r"[\p{Latin}\p{Cyrillic}\p{Greek}]"
# Mail and Markdown show a reference as its character, and these tags as nothing.
_REFERENCE = regex.compile(r"&#?\w{1,32};")
_MARKUP_IN_A_WORD = regex.compile(
    r"(?i)(?<=\p{L})(?|</?(?:[abisu]|em|strong|span|font|wbr)\b([^<>]{0,200})>|<!--([^<>]{0,200})-->){1,8}(?=\p{L})"
)
_OVERRIDDEN = regex.compile(r"\u202e([^\u202c\n]*)\u202c?")
_SMUGGLED = regex.compile(r"(?<![\U0001f3f4\U000e0020-\U000e007e])[\U000e0020-\U000e007e]{3,}")
_ERASED = regex.compile(r"[^\x08]\x08")
_FLAG_LETTERS = regex.compile(r"\p{Regional_Indicator}+")
# Joiners and selectors are part of the spelling of emoji, Persian and others, and tags are part of some flags.
_UNSEEN = regex.compile(
    rf"(?V1)(?<![\p{{ASCII}}{_ALPHABETIC}\p{{Regional_Indicator}}])[\u200c\u200d\ufe0e\ufe0f\U000e0020-\U000e007f]+(*SKIP)(*FAIL)"
    r"|[\p{Default_Ignorable_Code_Point}\p{Cf}\p{Cc}\u2800--\s]+(?!\u20e3)"
)
_MARKED = regex.compile(rf"{_ALPHABETIC}\p{{M}}+|\P{{M}}\p{{InCombiningDiacriticalMarks}}+")
_BEYOND_ASCII = regex.compile(r"\P{ASCII}")


def unmasked(text: str, words: Container[str]) -> str:
    """In reading order and in plain type, with nothing unseen. `words` tells flag letters from flags."""
    text = _REFERENCE.sub(lambda one: _as_shown(one[0]), _without_markup(text))
    if text.isascii() and text.isprintable():
        return text

    def spelled_out(run: regex.Match[str]) -> str:
        letters = anyascii(run[0]).lower()
        return letters if len(letters) % 2 or (len(letters) > 2 and letters in words) else run[0]

    text = _OVERRIDDEN.sub(lambda run: run[1][::-1], _ERASED.sub("", text))
    text = _SMUGGLED.sub(lambda run: f" {''.join(chr(ord(tag) - 0xE0000) for tag in run[0])} ", text)
    text = _BEYOND_ASCII.sub(lambda one: _in_plain_type(one[0]), _FLAG_LETTERS.sub(spelled_out, text))
    return _MARKED.sub(lambda cluster: _with_one_accent(cluster[0]), _UNSEEN.sub("", text))


@lru_cache(maxsize=4096)
def look_alikes(character: str) -> tuple[str, ...]:
    """In lower case. Unicode groups confusable characters around one prototype, so this takes two steps."""
    near = [entry["c"] for entry in confusables.confusables_data.get(character, ())]
    near += [entry["c"] for other in near for entry in confusables.confusables_data.get(other, ())]
    bases = (regex.sub(r"[\p{M}\p{Cf}]", "", unicodedata.normalize("NFD", each)) for each in (character, *near))
    return tuple(dict.fromkeys(base.lower() for base in bases if base))


def sounds_like(character: str) -> str:
    return anyascii(character).lower()


@lru_cache(maxsize=4096)
def script_of(character: str) -> str:
    """Phonetic letters and small capitals are Latin to Unicode, but a script of their own to a reader."""
    is_phonetic = regex.match(r"[\p{InIPAExtensions}\p{InPhoneticExtensions}\p{InLatinExtendedD}]", character)
    return "PHONETIC" if is_phonetic else categories.alias(character)


def _without_markup(text: str) -> str:
    """What stood inside it moves to the end: where it is not rendered, a person reads that too."""
    inner = (part.strip() for markup in _MARKUP_IN_A_WORD.finditer(text) for part in markup.captures(1))
    return " ".join([_MARKUP_IN_A_WORD.sub("", text), *filter(None, inner)])


def _as_shown(reference: str) -> str:
    """Ordinary texts escape signs and spaces, so only what may be part of a word is put back."""
    shown = html.unescape(reference)
    return shown if _UNSEEN.sub("", f"a{shown}").isalnum() else reference


@lru_cache(maxsize=4096)
def _in_plain_type(character: str) -> str:
    """Bold, wide, circled, raised and the like. Signs such as the trade mark's stay."""
    plain, kind = unicodedata.normalize("NFKC", character), unicodedata.category(character)
    if kind.startswith("L") or kind == "Nd" or (len(plain) == 1 and plain.isalpha()):
        return plain
    is_framed_letter = kind == "So" and regex.search("LATIN .* LETTER|BRAILLE", unicodedata.name(character, ""))
    return letter if is_framed_letter and (letter := anyascii(character).strip("()")).isalpha() else character


def _with_one_accent(cluster: str) -> str:
    composed = unicodedata.normalize("NFC", cluster)
    return composed if len(composed) == 1 else cluster[0]
