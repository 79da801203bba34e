"""How surprising each word of a text is, from one pass of a masked language model with nothing masked."""

import string
import threading
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property
from itertools import islice, repeat
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from drr.core.streams import chunks
from drr.errors import LoadError, needs_extra
from drr.models.hub import model_folder, no_loading_bars
from drr.models.int8 import Int8Linear, in_int8, int8_device
from drr.text.batching import by_length
from drr.text.pairs import SEAM

_WINDOW = 256
_NO_WORD = string.punctuation + SEAM
# The most scores held at once. A multilingual vocabulary times a GPU's batch would be tens of gigabytes.
_MOST_SCORES = 2**21

OfStates = Callable[[Tensor], Tensor]


class Word(NamedTuple):
    start: int
    end: int
    surprise: float
    """In nats."""
    state: Any = None
    """What the caller makes of the model's last state but one, at the word's first token."""


class LanguageModel:
    """Weighs each token against the first `shortlist` tokens of the vocabulary, or against all if that is None.

    BERT's vocabulary is in order of frequency, so the likely alternatives come early, and projecting onto the rest
    would cost a third of the pass.
    """

    def __init__(self, name: str, shortlist: int | None, device: torch.device, int8: bool = False) -> None:
        with needs_extra("text"):
            from transformers import AutoTokenizer

        self._device = device = int8_device(device) if int8 else device
        self._model, self._projection = _load(name, device)
        if int8:
            in_int8(self._model, _load(name, device)[0])
        self._tokenizer = AutoTokenizer.from_pretrained(model_folder(name), trust_remote_code=False)
        weight, bias = self._projection.weight, self._projection.bias
        self._bias = weight.new_zeros(len(weight)) if bias is None else bias
        listed = weight[:shortlist], self._bias[:shortlist]
        self._score_listed = Int8Linear(*listed) if int8 else lambda hidden: nn.functional.linear(hidden, *listed)
        self._rows_at_once = max(64, _MOST_SCORES // len(listed[0]))
        self._lock = threading.Lock()  # Guards share this object, and a tokenizer serves one caller at a time.

    @property
    def width(self) -> int:
        return self._model.config.hidden_size

    def words(self, texts: Sequence[str], of_states: OfStates | None = None) -> list[list[Word]]:
        """The words of each text, however long it is, without its punctuation."""
        from tokenizers.pre_tokenizers import BertPreTokenizer

        with self._lock:
            windows = self._tokenizer(
                list(texts),
                truncation=True,
                max_length=min(_WINDOW, self._tokenizer.model_max_length),
                return_overflowing_tokens=True,
            )
        found: list[dict[tuple[int, int], Word]] = [{} for _ in texts]
        # Only BERT's tokenizer parts words from spaces and punctuation, so its rule is applied to every other's.
        spans = [[span for _, span in BertPreTokenizer().pre_tokenize_str(text)] for text in texts]
        ends = [[end for _, end in own] for own in spans]
        owners = windows["overflow_to_sample_mapping"]
        for owner, window, tokens in zip(owners, windows.encodings, self._tokens(windows, of_states), strict=True):
            for index, (start, end), (surprise, state) in zip(window.word_ids, window.offsets, tokens, strict=False):
                if index is not None and (place := bisect_right(ends[owner], start)) < len(spans[owner]):
                    first, last = spans[owner][place]
                    so_far = found[owner].get((index, place), Word(max(start, first), end, 0.0, state))
                    found[owner][index, place] = so_far._replace(
                        end=min(end, last), surprise=so_far.surprise + surprise
                    )
        return [
            [word for word in words.values() if text[word.start : word.end].strip(_NO_WORD)]
            for text, words in zip(texts, found, strict=True)
        ]

    def neighbours(self, words: Iterable[str], count: int) -> dict[str, list[str]]:
        """For each word that is a token itself, the whole words whose vectors are nearest to its own."""
        with self._lock:
            ids = {word: self._tokenizer(f" {word}", add_special_tokens=False)["input_ids"] for word in sorted(words)}
            found: dict[str, list[str]] = {word: [] for word in ids}
            for some in chunks((word for word in ids if len(ids[word]) == 1), self._rows_at_once // 4):
                closeness = self._directions[[ids[word][0] for word in some]] @ self._directions.T
                for word, nearest in zip(some, closeness.topk(4 * count).indices.tolist(), strict=True):
                    others = (self._tokenizer.decode([each]).strip() for each in nearest if [each] != ids[word])
                    found[word] = list(islice(filter(str.isalpha, others), count))
            return found

    @cached_property
    def _directions(self) -> Tensor:
        vectors = self._model.get_input_embeddings().weight
        return nn.functional.normalize(vectors - vectors.mean(0))

    def _tokens(self, windows: Any, of_states: OfStates | None) -> list[Iterator[tuple[float, Any]]]:
        """For each window, the surprise and the state of each token."""
        rows = [torch.tensor(ids) for ids in windows["input_ids"]]
        tokens: dict[int, Iterator[tuple[float, Any]]] = {}
        for group in by_length([len(row) for row in rows], self._device.type):
            padded = nn.utils.rnn.pad_sequence([rows[i] for i in group], batch_first=True, padding_value=-1)
            padded = padded.to(self._device)
            ids = padded.where(padded >= 0, self._tokenizer.pad_token_id)
            output = self._model(input_ids=ids, attention_mask=(padded >= 0).long(), output_hidden_states=True)
            states = of_states(output.hidden_states[-2]).cpu().numpy() if of_states else repeat(repeat(None))
            step = self._rows_at_once
            parts = map(self._token_surprises, output.logits.flatten(0, 1).split(step), ids.flatten().split(step))
            tokens |= dict(zip(group, map(zip, torch.cat(list(parts)).view_as(ids).tolist(), states), strict=True))
        return [tokens[row] for row in range(len(rows))]

    def _token_surprises(self, hidden: Tensor, ids: Tensor) -> Tensor:
        others = self._score_listed(hidden)
        others.masked_fill_(torch.arange(others.shape[1], device=ids.device) == ids[..., None], -torch.inf)
        own = (hidden * self._projection.weight[ids]).sum(1) + self._bias[ids]
        # From the odds, since the model copies most tokens with a probability that rounds to one.
        return nn.functional.softplus(others.logsumexp(1) - own)


def _load(name: str, device: torch.device) -> tuple[Any, Any]:
    """The model without its projection onto the vocabulary, and that."""
    from transformers import AutoModelForMaskedLM

    folder, options = model_folder(name), {"use_safetensors": True, "output_loading_info": True}
    try:
        with no_loading_bars():
            model, report = AutoModelForMaskedLM.from_pretrained(folder, trust_remote_code=False, **options)
        if report["missing_keys"]:
            raise ValueError(f"it has no trained head, as it lacks {sorted(report['missing_keys'])[:3]}.")
    except (OSError, ValueError) as error:
        raise LoadError(
            f"{name!r} cannot serve as language_model: {error} Choose a masked language model in safetensors, "
            "such as google-bert/bert-base-multilingual-cased."
        ) from error
    projection = model.float().to(device).requires_grad_(False).get_output_embeddings()
    model.set_submodule(next(path for path, layer in model.named_modules() if layer is projection), nn.Identity())
    return model, projection


@cache
def language_model(name: str, shortlist: int | None, device: torch.device, int8: bool) -> LanguageModel:
    return LanguageModel(name, shortlist, device, int8)
