"""Sentence pairs. Each is one string with a seam, so that every signal reads and rewrites it like any other text."""

from collections.abc import Mapping
from typing import Any

# A noncharacter: Unicode keeps these for a program's own use.
SEAM = "\n\uffff\n"


def as_pair(value: Any) -> tuple[str, str] | None:
    """From a tuple or a list of two texts, or a pipeline's {"text": ..., "text_pair": ...}."""
    if isinstance(value, Mapping) and value.keys() == {"text", "text_pair"}:
        value = value["text"], value["text_pair"]
    if isinstance(value, tuple | list) and len(value) == 2 and all(isinstance(side, str) for side in value):
        return value[0], value[1]
    return None


def split_pair(item: str) -> tuple[str, str]:
    first, _, second = item.partition(SEAM)
    return first, second
