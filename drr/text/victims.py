"""Every form of text victim, as a function from texts to scores."""

import copy
from collections.abc import Callable, Sequence
from os import PathLike
from typing import Any

import torch
from torch import Tensor, nn

from drr.errors import VictimError, needs_extra
from drr.text.batching import by_length
from drr.victim import device_of, evaluating, lasting_name


class TextVictim:
    """A plain function, such as a call to a remote model."""

    name: str | None = None
    mask: str = ""

    def __init__(self, function: Callable[[list[str]], Any]) -> None:
        self._function = function

    @property
    def device(self) -> torch.device:
        return torch.device("cpu")

    def __call__(self, texts: Sequence[str]) -> Any:
        return self._function(list(texts))

    def spans_read(self, texts: Sequence[str]) -> list[slice]:
        """The part of each text that reaches the model."""
        return [slice(0, len(text)) for text in texts]


class TransformersVictim(TextVictim):
    """A transformers sequence classifier and its tokenizer."""

    def __init__(self, model: Any, tokenizer: Any, name: str | None = None) -> None:
        self.model = model
        self.tokenizer = copy.deepcopy(tokenizer)  # Each call leaves its truncation settings in the tokenizer.
        self.name = name
        self.mask = tokenizer.mask_token or ""
        self._window = _window(model, tokenizer)
        self._can_pad = None not in (tokenizer.pad_token_id, getattr(model.config, "pad_token_id", None))

    @classmethod
    def from_pretrained(cls, name: str | PathLike[str]) -> "TransformersVictim":
        with needs_extra("text"):
            from transformers import AutoModelForSequenceClassification, AutoTokenizer

        name = lasting_name(str(name))
        try:
            model, report = AutoModelForSequenceClassification.from_pretrained(
                name, use_safetensors=True, trust_remote_code=False, output_loading_info=True
            )
            tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        except (OSError, ValueError) as error:
            raise VictimError(f"Cannot load the text classifier {name!r} from safetensors: {error}") from error
        if report["missing_keys"]:
            raise VictimError(f"{name!r} is not a trained classifier: it lacks {sorted(report['missing_keys'])[:4]}.")
        return cls(model.to("cuda") if torch.cuda.is_available() else model.float(), tokenizer, name)

    @property
    def device(self) -> torch.device:
        return device_of(self.model)

    def __call__(self, texts: Sequence[str]) -> Tensor:
        device = self.device
        encoded = self._encode(texts)
        lengths = [len(ids) for ids in encoded["input_ids"]]
        groups = list(by_length(lengths, device.type)) if self._can_pad else [[row] for row in range(len(texts))]
        with evaluating(self.model), torch.no_grad():
            logits = [self.model(**self._pad(encoded, group, device)).logits for group in groups]
        return torch.cat(logits)[torch.tensor([row for group in groups for row in group]).argsort()]

    def spans_read(self, texts: Sequence[str]) -> list[slice]:
        spans = super().spans_read(texts)
        for row, text in enumerate(texts):
            # A character is at most four tokens, so most texts need no look.
            if self.tokenizer.is_fast and self._window and 4 * len(text) > self._window:
                offsets = self._encode([text], return_offsets_mapping=True)["offset_mapping"][0]
                if len(offsets) == self._window:
                    starts, ends = zip(*(span for span in offsets if span[1]), strict=True)
                    spans[row] = slice(min(starts), max(ends))
        return spans

    def _encode(self, texts: Sequence[str], **options: bool) -> Any:
        # A tokenizer that adds no special tokens turns an empty text into nothing, which no model takes.
        texts = [text or " " for text in texts]
        return self.tokenizer(texts, truncation=bool(self._window), max_length=self._window, **options)

    def _pad(self, encoded: Any, rows: list[int], device: torch.device) -> dict[str, Tensor]:
        chosen = {key: [column[row] for row in rows] for key, column in encoded.items()}
        width = max(map(len, chosen["input_ids"]))
        padded = {}
        for key, column in chosen.items():
            filler = [self.model.config.pad_token_id if key == "input_ids" else 0]
            # On the right, so that no token's position depends on its batch. XLNet alone reads the last position.
            left = self.model.config.model_type == "xlnet"
            table = [filler * (width - len(ids)) + ids if left else ids + filler * (width - len(ids)) for ids in column]
            padded[key] = torch.tensor(table, device=device)
        return padded


def as_text_victim(victim: Any) -> TextVictim:
    if isinstance(victim, TextVictim):
        return victim
    if isinstance(victim, str | PathLike):
        return TransformersVictim.from_pretrained(victim)
    if isinstance(victim, tuple | list) and len(victim) == 2 and isinstance(victim[0], nn.Module):
        return TransformersVictim(*victim)
    if any(cls.__name__ == "Pipeline" and cls.__module__.startswith("transformers") for cls in type(victim).__mro__):
        if victim.task not in ("text-classification", "sentiment-analysis", ""):
            raise VictimError(
                f"A {victim.task} pipeline cannot be guarded as it is. Pass a function that returns scores."
            )
        return TransformersVictim(victim.model, victim.tokenizer)
    if hasattr(victim, "save_pretrained"):
        raise VictimError("A transformers model needs its tokenizer: pass (model, tokenizer).")
    if callable(victim):
        return TextVictim(victim)
    raise VictimError(
        f"A {type(victim).__name__} cannot be guarded. Pass a hub name, a folder, a transformers pipeline, "
        "(model, tokenizer), or a function from a list of texts to class scores."
    )


def _window(model: Any, tokenizer: Any) -> int | None:
    """The most tokens that the model reads, if there is a limit."""
    positions = getattr(model.config, "max_position_embeddings", None) or 0
    # RoBERTa's positions begin after its padding index.
    table = getattr(getattr(model.base_model, "embeddings", None), "position_embeddings", None)
    if (reserved := getattr(table, "padding_idx", None)) is not None:
        positions -= reserved + 1
    return min((limit for limit in (positions, tokenizer.model_max_length) if 0 < limit < 10**9), default=None)
