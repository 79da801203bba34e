"""How surprising each word of a text is, from one pass of a masked language model with nothing masked."""

import string
import threading
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from drr.errors import needs_extra
from drr.text.batching import by_length

_WINDOW = 256


class Word(NamedTuple):
    start: int
    end: int
    surprise: float
    """In nats."""


class LanguageModel:
    """Weighs each token against the first `shortlist` tokens of the vocabulary, or against all if that is None.

    BERT's vocabulary is in order of frequency, so the likely alternatives come early, and projecting onto the rest
    would cost a third of the pass.
    """

    def __init__(self, name: str, shortlist: int | None, device: torch.device) -> None:
        with needs_extra("text"):
            from transformers import AutoModelForMaskedLM, AutoTokenizer

        self._tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        self._model = AutoModelForMaskedLM.from_pretrained(name, use_safetensors=True, trust_remote_code=False)
        self._model.float().to(device).requires_grad_(False)
        self._projection = self._model.get_output_embeddings()
        path = next(path for path, layer in self._model.named_modules() if layer is self._projection)
        self._model.set_submodule(path, nn.Identity())
        self._shortlist = shortlist
        self._device = device
        self._lock = threading.Lock()  # Guards share this object, and a tokenizer serves one caller at a time.

    def words(self, texts: Sequence[str]) -> list[list[Word]]:
        """The words of each text, however long it is, without its punctuation."""
        with self._lock:
            windows = self._tokenizer(
                list(texts),
                truncation=True,
                max_length=min(_WINDOW, self._tokenizer.model_max_length),
                return_overflowing_tokens=True,
            )
        found: list[dict[int, Word]] = [{} for _ in texts]
        owners = windows["overflow_to_sample_mapping"]
        for owner, window, surprises in zip(owners, windows.encodings, self._surprises(windows), strict=True):
            for index, (start, end), surprise in zip(window.word_ids, window.offsets, surprises, strict=False):
                if index is not None:
                    so_far = found[owner].get(index, Word(start, end, 0.0))
                    found[owner][index] = Word(so_far.start, end, so_far.surprise + surprise)
        return [
            [word for word in words.values() if text[word.start : word.end].strip(string.punctuation)]
            for text, words in zip(texts, found, strict=True)
        ]

    def _surprises(self, windows: Any) -> list[list[float]]:
        rows = [torch.tensor(ids) for ids in windows["input_ids"]]
        surprises: dict[int, list[float]] = {}
        for group in by_length([len(row) for row in rows], self._device.type):
            padded = nn.utils.rnn.pad_sequence([rows[i] for i in group], batch_first=True, padding_value=-1)
            padded = padded.to(self._device)
            ids = padded.where(padded >= 0, self._tokenizer.pad_token_id)
            hidden = self._model(input_ids=ids, attention_mask=(padded >= 0).long()).logits
            surprises.update(zip(group, self._token_surprises(hidden, ids).tolist(), strict=True))
        return [surprises[row] for row in range(len(rows))]

    def _token_surprises(self, hidden: Tensor, ids: Tensor) -> Tensor:
        weight, bias = self._projection.weight, self._projection.bias
        others = nn.functional.linear(hidden, weight[: self._shortlist], bias[: self._shortlist])
        others.masked_fill_(torch.arange(others.shape[2], device=ids.device) == ids[..., None], -torch.inf)
        own = (hidden * weight[ids]).sum(2) + bias[ids]
        # From the odds, since the model copies most tokens with a probability that rounds to one.
        return nn.functional.softplus(others.logsumexp(2) - own)


@cache
def language_model(name: str, shortlist: int | None, device: torch.device) -> LanguageModel:
    return LanguageModel(name, shortlist, device)
