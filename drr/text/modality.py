"""Text as the core sees it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from typing import Any

import torch

from drr.errors import InputError
from drr.modality import Batch, Modality
from drr.text.victims import TransformersVictim, as_text_victim

MOST_CHARACTERS = 500_000
# Each row costs a pass of the victim and the embedder, and the default signals gain little from more.
FIT_ROWS = 4000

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
    noun = "text"

    def __init__(self, victim: Any, fit_rows: int | None = FIT_ROWS, mask: str | None = None) -> None:
        self.victim = as_text_victim(victim)
        self.victim_name = self.victim.name
        self.fit_rows = fit_rows
        self.mask = self.victim.mask if mask is None else mask

    def settings(self) -> dict[str, Any]:
        return {"fit_rows": self.fit_rows, "mask": self.mask}

    @property
    def device(self) -> torch.device:
        return self.victim.device

    @property
    def class_names(self) -> Sequence[str] | None:
        if not isinstance(self.victim, TransformersVictim):
            return None
        names = [name for _, name in sorted(self.victim.model.config.id2label.items())]
        return names if len(names) > 1 else None

    def length(self, item: str) -> int:
        return len(item.split())

    def read(self, inputs: Any) -> Iterator[str]:
        if isinstance(inputs, str):
            inputs = [inputs]
        # Iterating over a table or a mapping would check its column names.
        is_table = hasattr(inputs, "columns") or hasattr(inputs, "column_names")
        if is_table or isinstance(inputs, Mapping | Set | bytes) or not _is_iterable(inputs):
            raise InputError(f"Pass a text, a list of texts or one column of a table, not a {type(inputs).__name__}.")
        for position, text in enumerate(inputs):
            yield _checked(text, position)

    def query(self, items: Sequence[str]) -> Any:
        return self.victim(items)

    def content(self, item: str) -> bytes:
        return " ".join(item.casefold().split()).encode()

    def canaries(self) -> Sequence[str]:
        return _CANARIES


def modality_of(batch: Batch[str]) -> Text:
    assert isinstance(batch.modality, Text)
    return batch.modality


def spans_read(batch: Batch[str]) -> list[slice]:
    """The part of each text that the victim reads. The rest must not count, or padding could dilute an attack."""
    return batch.once("spans read", lambda: modality_of(batch).victim.spans_read(batch.items))


def parts_read(batch: Batch[str]) -> list[str]:
    return [text[span] for text, span in zip(batch.items, spans_read(batch), strict=True)]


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
