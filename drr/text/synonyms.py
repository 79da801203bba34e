"""Undoing a thesaurus attack, after FGWS (Mozes et al. 2021)."""

import re
import threading
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache

import torch
from torch import Tensor

from drr.core.modality import Batch
from drr.errors import InputError
from drr.signals import Signal
from drr.text.corpora import require_corpus
from drr.text.modality import languages_in, parts_read

_WORD = re.compile(r"\b\w{1,40}\b")  # No entry is longer, and the cache must not fill with huge strings.
_READING = threading.Lock()  # NLTK's reader seeks in files that all threads share.


@dataclass
class Restoration(Signal):
    """How badly the victim's label fares once rare words give way to their commonest WordNet synonyms.

    It costs one query. A word is rare if it makes up less than the share `rare` of the unattacked words in WordNet.
    """

    rare: float = 0.001

    def default_weights(self) -> dict[str, float]:
        return {"restoration": 1.5}

    def suited_to(self, batch: Batch[str]) -> Signal:
        if "en" not in languages_in(batch):
            raise InputError("WordNet is a thesaurus of English, and these texts are not in English. Leave it out.")
        return self

    def observe(self, batch: Batch[str]) -> Tensor:
        # Only a dictionary's words are counted, so a saved guard holds no trace of a private name or number.
        words = [word for text in parts_read(batch) for word in _WORD.findall(text.lower()) if synonyms(word)]
        return torch.tensor([_key(word) for word in words], dtype=torch.int64)

    def fit(self, observed: Tensor, logits: Tensor) -> dict[str, Tensor]:
        keys, counts = observed.unique(return_counts=True)
        return {"keys": keys, "shares": counts / len(observed)}

    def restore(self, state: Mapping[str, Tensor]) -> None:
        super().restore(state)
        synonyms("word")  # If WordNet is missing, loading should fail, not the first request.
        self._shares = dict(zip(state["keys"].tolist(), state["shares"].tolist(), strict=True))

    def score(self, batch: Batch[str]) -> dict[str, Tensor]:
        return {"restoration": -batch.lead(self._restored(batch))}

    def opinions(self, batch: Batch[str]) -> dict[str, Tensor]:
        return {"restoration": batch.decision.label(self._restored(batch))}

    def _restored(self, batch: Batch[str]) -> Tensor:
        # A remote model may refuse an empty text.
        restored = (self.rewrite(part) or text for part, text in zip(parts_read(batch), batch.items, strict=True))
        return batch.once(("restored", id(self)), lambda: batch.ask(restored))

    def rewrite(self, text: str) -> str:
        return with_commonest_synonyms(text, self._share, lambda word: self._share(word) < self.rare)

    def _share(self, word: str) -> float:
        return self._shares.get(_key(word), 0.0)


def with_commonest_synonyms(text: str, frequency: Callable[[str], float], is_rare: Callable[[str], bool]) -> str:
    def commonest(match: re.Match[str]) -> str:
        word = match[0].lower()
        best = max([word, *synonyms(word)], key=frequency) if is_rare(word) else word
        return match[0] if best == word else best

    return _WORD.sub(commonest, text)


@lru_cache(maxsize=2**15)
def synonyms(word: str) -> list[str]:
    with _READING:
        senses = require_corpus("wordnet").synsets(word)
        return sorted({name.lower() for sense in senses for name in sense.lemma_names()})


def _key(word: str) -> int:
    return zlib.crc32(word.encode())
