"""Text as the core sees it."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from itertools import pairwise
from typing import Any

import torch
from anyascii import anyascii

from drr.core.modality import Batch, Modality, Traits
from drr.errors import InputError, VictimError
from drr.text.intake import TextIntake
from drr.text.pairs import SEAM, as_pair, split_pair
from drr.text.plain.lexicon import languages_of
from drr.text.victims import TransformersVictim, as_text_victim, pipeline_window

MOST_CHARACTERS = 500_000
# Each row costs a pass of the victim and the embedder, and the default signals gain little from more.
FIT_ROWS = 4000
# Ordinary people write "thank you" in many ways, so a text of few pieces has no near-copies.
_PIECE, _FEWEST_PIECES = 4, 8

# Saved guards hold their victim's answers to these sentences, so they must never change.
_CANARIES = (
    "The parcel arrived two days early and everything inside was perfect.",
    "I waited an hour for a cold, tasteless meal.",
    "Shares fell sharply after the central bank raised its rates.",
    "She scored twice in the final minutes to win the cup.",
    "How do I reset the password on my new laptop?",
    "Talks between the two governments resume on Monday.",
    "It was neither good nor bad, just long.",
)


class Text(Modality[str]):
    """With `pairs`, each item is two texts joined by `SEAM`. If it is None, the first input settles it."""

    intake = TextIntake()
    reference_rows = 1000

    def __init__(
        self,
        victim: Any,
        fit_rows: int | None = FIT_ROWS,
        mask: str | None = None,
        pairs: bool | None = None,
        classes: Sequence[str] | None = None,
        window: int | None = None,
    ) -> None:
        self.victim = as_text_victim(victim, classes)
        self.victim_name = self.victim.name
        self.fit_rows, self.pairs = fit_rows, pairs
        self.mask = self.victim.mask if mask is None else mask
        # A victim that now reads more is still judged on all that it reads.
        if window is not None and self._window and (not window or self._window < window):
            _require_window(self.victim.window, window or None)

    def settings(self) -> dict[str, Any]:
        known = {"fit_rows": self.fit_rows, "mask": self.mask, "pairs": bool(self.pairs)}
        return known | {"classes": self.class_names, "window": self._window}

    @property
    def device(self) -> torch.device:
        return self.victim.device

    @property
    def class_names(self) -> Sequence[str] | None:
        return self.victim.class_names

    @property
    def multi_label(self) -> bool:
        return self.victim.multi_label

    @property
    def _window(self) -> int | None:
        """0 for a model that reads everything, and None for a function, of which that is not known."""
        return (self.victim.window or 0) if isinstance(self.victim, TransformersVictim) else None

    def require_same_reading(self, pipeline: Any, options: Mapping[str, Any]) -> None:
        if self._window is not None:
            _require_window(pipeline_window(pipeline, options), self.victim.window)

    def length(self, item: str) -> int:
        return len(item.replace(SEAM, " ").split())

    def effort(self, item: str) -> int:
        return 1 + len(item) // 200

    def read(self, inputs: Any) -> Iterator[str]:
        if isinstance(inputs, str) or (isinstance(inputs, Mapping) and as_pair(inputs)):
            inputs = [inputs]
        # Iterating over a table or a mapping would check its column names.
        is_table = hasattr(inputs, "columns") or hasattr(inputs, "column_names")
        if is_table or isinstance(inputs, Mapping | Set | bytes) or not _is_iterable(inputs):
            raise InputError(f"Pass a text, a list of texts or one column of a table, not a {type(inputs).__name__}.")
        for position, value in enumerate(inputs):
            pair = as_pair(value)
            if self.pairs is None:
                self.pairs = pair is not None
            if self.pairs and (pair is None or any(SEAM.strip() in side for side in pair)):
                raise InputError("is not a pair of texts without U+FFFF, which is what this guard checks.", position)
            if pair and not self.pairs:
                raise InputError("is a pair of texts, but this guard checks single ones.", position)
            yield _checked(SEAM.join(pair) if pair else value, position)

    def query(self, items: Sequence[str]) -> Any:
        return self.victim([split_pair(item) for item in items] if self.pairs else items)

    def sides(self, item: str) -> list[str]:
        """The one text of an item, or its two. `SEAM.join` puts them back together."""
        return list(split_pair(item)) if self.pairs else [item]

    def content(self, item: str) -> bytes:
        return " ".join(item.casefold().split()).encode()

    def traits(self, item: str) -> Traits:
        """Runs of letters, as they look: spacing, punctuation, case and invisible characters change none."""
        # Replies open with the same few names, whatever they say.
        letters = re.sub(r"^(?:@\w+\s+){1,4}|[\W_]+", "", anyascii(item).lower()).encode()
        pieces = {letters[start : start + _PIECE] for start in range(len(letters) - _PIECE + 1)}
        return Traits(item.encode(), pieces if len(pieces) >= _FEWEST_PIECES else ())

    def canaries(self) -> Sequence[str]:
        return list(map(SEAM.join, pairwise(_CANARIES))) if self.pairs else _CANARIES


def modality_of(batch: Batch[str]) -> Text:
    assert isinstance(batch.modality, Text)
    return batch.modality


def languages_in(batch: Batch[str]) -> tuple[str, ...]:
    return batch.once("languages", lambda: languages_of(batch.items))


def is_english(batch: Batch[str]) -> bool:
    return languages_in(batch) == ("en",)


def spans_read(batch: Batch[str]) -> list[slice]:
    """The part of each text that the victim reads. The rest must not count, or padding could dilute an attack."""
    if modality_of(batch).pairs:
        return [slice(0, len(item)) for item in batch.items]
    return batch.once("spans read", lambda: modality_of(batch).victim.spans_read(batch.items))


def parts_read(batch: Batch[str]) -> list[str]:
    return [text[span] for text, span in zip(batch.items, spans_read(batch), strict=True)]


def _require_window(now: int | None, calibrated: int | None) -> None:
    if now != calibrated:
        reads, knows = (f"{count:,} tokens" if count else "all" for count in (now, calibrated))
        raise VictimError(
            f"This model reads {reads} of a text, but the guard's victim reads {knows}, so the guard would judge "
            "other text. Give both the same max_length and truncation, or fit a guard on this very pipeline."
        )


def _is_iterable(inputs: Any) -> bool:
    return isinstance(inputs, Iterable) or hasattr(inputs, "__getitem__")


def _checked(text: Any, position: int) -> str:
    if not isinstance(text, str):
        raise InputError(f"is {'None' if text is None else f'of type {type(text).__name__}'}, not text.", position)
    if len(text) > MOST_CHARACTERS:
        raise InputError(f"has {len(text):,} characters; the limit is {MOST_CHARACTERS:,}.", position)
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise InputError(f"is not valid Unicode: character {error.start} is a lone surrogate.", position) from error
    return str(text)
