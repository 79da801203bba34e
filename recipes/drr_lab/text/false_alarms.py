"""Whether false alarms fall evenly on benign text: short and long, mistyped, or written as people write."""

import random
import re
import string

import numpy as np

from drr import Guard, Result

_NATURAL_SPELLINGS = {
    r"``? ": '"',
    r" ''": '"',
    r" (n't|'s|'re|'ve|'ll|'d|'m|'|\.\.\.|[.,;:!?%)])(?= |\"|$)": r"\1",
    r"([($]) ": r"\1",
    r"\bi\b": "I",
}


def false_alarms(guard: Guard, texts: list[str], result: Result, rewritten: bool) -> dict[str, float]:
    """The share of `texts` flagged, in all and by kind. `result` is the guard's on them as they are."""
    by_length = np.argsort([len(text.split()) for text in texts], kind="stable")
    thirds = zip(("shortest_third", "middle_third", "longest_third"), np.array_split(by_length, 3), strict=True)
    flags = {"all": result.adversarial, **{name: result.adversarial[rows] for name, rows in thirds}}
    if rewritten:
        generator = random.Random(0)
        flags["one_typo"] = guard.check([with_typo(text, generator) for text in texts]).adversarial
    if rewritten and all(text == text.lower() for text in texts):
        flags["natural_writing"] = guard.check([written_naturally(text) for text in texts]).adversarial
    return {name: round(float(flagged.mean()), 4) for name, flagged in flags.items()}


def with_typo(text: str, generator: random.Random) -> str:
    """Swap, drop, replace or insert one letter, in a random word of three letters or more."""
    words = list(re.finditer(r"[A-Za-z]{3,}", text))
    if not words:
        return text
    word = generator.choice(words)
    at = generator.randrange(word.start(), word.end() - 1)
    first, second, stray = text[at], text[at + 1], generator.choice(string.ascii_lowercase)
    slips = [second + first, first, first + stray, first + stray + second]
    return text[:at] + generator.choice([slip for slip in slips if slip != first + second]) + text[at + 2 :]


def written_naturally(tokens: str) -> str:
    """Undo SST-2's tokenisation, and start sentences with a capital. Names stay in lower case: no rule finds them."""
    for pattern, spelling in _NATURAL_SPELLINGS.items():
        tokens = re.sub(pattern, spelling, tokens)
    return re.sub(r"(^\W*|(?<!\.)[.!?] )([a-z])", lambda match: match[1] + match[2].upper(), tokens)
