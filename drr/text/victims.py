"""Every form of text victim, as a function from texts, or pairs of them, to scores."""

import copy
from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import Any

import torch
from torch import Tensor, nn

from drr.errors import InputError, LoadError, VictimError, needs_extra
from drr.models.classifiers import OnnxClassifier, class_names, is_multi_label, load_classifier
from drr.models.estimators import Estimator, ZeroShot
from drr.models.hub import lasting_name
from drr.models.onednn import quick_products
from drr.models.running import device_of, evaluating, is_pipeline
from drr.text.batching import by_length

Question = str | tuple[str, str]

# For a model with no limit of its own, whose memory grows with the square of a text's length.
MOST_TOKENS = 8192


class TextVictim:
    """A plain function, such as a call to a remote model."""

    name: str | None = None
    mask: str = ""
    window: int | None = None
    """The most tokens that the model reads, if it is known to have a limit."""

    def __init__(self, function: Callable[[list[Any]], Any]) -> None:
        self._function = function
        self.class_names: list[str] | None = None
        self.multi_label = False
        if isinstance(function, Estimator | ZeroShot):
            self.class_names, self.multi_label = function.class_names, function.multi_label

    @property
    def device(self) -> torch.device:
        return torch.device("cpu")

    def __call__(self, texts: Sequence[Question]) -> Any:
        return self._function(list(texts))

    def spans_read(self, texts: Sequence[str]) -> list[slice]:
        """The part of each text that reaches the model."""
        return [slice(0, len(text)) for text in texts]


class TransformersVictim(TextVictim):
    """A transformers sequence classifier and its tokenizer, which truncates at the limit of either."""

    def __init__(self, model: Any, tokenizer: Any, name: str | None = None) -> None:
        self.model = model
        self.tokenizer = copy.deepcopy(tokenizer)  # Each call leaves its truncation settings in the tokenizer.
        self.name = name
        self.mask = tokenizer.mask_token or ""
        self.class_names, self.multi_label = class_names(model.config), is_multi_label(model.config)
        self.window = _least(_positions(model), tokenizer.model_max_length)
        has_padding = None not in (tokenizer.pad_token_id, getattr(model.config, "pad_token_id", None))
        self._can_pad = has_padding and not isinstance(model, OnnxClassifier)

    @classmethod
    def from_pretrained(cls, name: str | PathLike[str]) -> "TransformersVictim":
        with needs_extra("text"):
            from transformers import AutoModelForSequenceClassification, AutoTokenizer

        name = lasting_name(name)
        try:
            model, folders = load_classifier(name, AutoModelForSequenceClassification)
            folder = next((each for each in folders if (each / "tokenizer_config.json").is_file()), folders[-1])
            tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        except VictimError:
            raise
        except (OSError, ValueError, LoadError) as error:
            raise VictimError(f"Cannot load the text classifier {name!r} from safetensors: {error}") from error
        return cls(model, tokenizer, name)

    @classmethod
    def from_pipeline(cls, pipeline: Any) -> "TransformersVictim":
        victim = cls(pipeline.model, pipeline.tokenizer)
        victim.window = pipeline_window(pipeline, {})
        victim.multi_label = is_multi_label(
            pipeline.model.config, pipeline._postprocess_params.get("function_to_apply")
        )
        return victim

    @property
    def device(self) -> torch.device:
        return device_of(self.model)

    def __call__(self, texts: Sequence[Question]) -> Tensor:
        device = self.device
        encoded = self._encode(texts)
        lengths = [len(ids) for ids in encoded["input_ids"]]
        if self.window is None and max(lengths) > MOST_TOKENS:
            raise InputError(f"A text has {max(lengths):,} tokens. For this model the limit is {MOST_TOKENS:,}.")
        groups, logits = [], []
        for group in by_length(lengths, device.type, alone=not self._can_pad):
            with evaluating(self.model), torch.no_grad(), quick_products(device):
                logits.append(self.model(**self._pad(encoded, group, device)).logits)
            groups += group
        return torch.cat(logits)[torch.tensor(groups).argsort()]

    def spans_read(self, texts: Sequence[str]) -> list[slice]:
        spans = super().spans_read(texts)
        for row, text in enumerate(texts):
            # A character is at most four tokens, so most texts need no look.
            if self.tokenizer.is_fast and self.window and 4 * len(text) > self.window:
                offsets = self._encode([text], return_offsets_mapping=True)["offset_mapping"][0]
                if len(offsets) == self.window:
                    starts, ends = zip(*(span for span in offsets if span[1]), strict=True)
                    spans[row] = slice(min(starts), max(ends))
        return spans

    def _encode(self, texts: Sequence[Question], **options: bool) -> Any:
        # A tokenizer that adds no special tokens turns an empty text into nothing, which no model takes.
        sides = zip(*texts, strict=True) if isinstance(texts[0], tuple) else [[text or " " for text in texts]]
        return self.tokenizer(*map(list, sides), truncation=bool(self.window), max_length=self.window, **options)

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


def as_text_victim(victim: Any, classes: Sequence[str] | None = None) -> TextVictim:
    """`classes` are the candidates for a zero-shot pipeline that has none."""
    if isinstance(victim, TextVictim):
        return victim
    if isinstance(victim, str | PathLike):
        return TransformersVictim.from_pretrained(victim)
    if isinstance(victim, tuple | list) and len(victim) == 2 and isinstance(victim[0], nn.Module):
        return TransformersVictim(*victim)
    if is_pipeline(victim):
        if victim.task == "zero-shot-classification":
            return TextVictim(ZeroShot.of(victim, classes))
        if victim.task in ("text-classification", "sentiment-analysis", ""):
            return TransformersVictim.from_pipeline(victim)
        raise VictimError(f"A {victim.task} pipeline cannot be guarded as it is. Pass a function that returns scores.")
    if Estimator.fits(victim):
        return TextVictim(Estimator(victim))
    if hasattr(victim, "save_pretrained"):
        raise VictimError("A transformers model needs its tokenizer: pass (model, tokenizer).")
    if callable(victim):
        return TextVictim(victim)
    raise VictimError(
        f"A {type(victim).__name__} cannot be guarded. Pass a hub name, a folder, a transformers pipeline, "
        "(model, tokenizer), an object with predict_proba, or a function from a list of texts to class scores."
    )


def pipeline_window(pipeline: Any, options: Mapping[str, Any]) -> int | None:
    """The most tokens that a pipeline reads when called with `options`, found by giving it a very long text."""
    trial = copy.copy(pipeline)
    trial.tokenizer = copy.deepcopy(pipeline.tokenizer)
    settings = {**pipeline._preprocess_params, **pipeline._sanitize_parameters(**options)[0], "verbose": False}
    length = trial.preprocess("a " * (MOST_TOKENS + 1), **settings)["input_ids"].shape[-1]
    return _least(_positions(pipeline.model), length if length <= MOST_TOKENS else None)


def _positions(model: Any) -> int | None:
    """How many positions the model has learnt. One that encodes distances, as DeBERTa-v3 does, reads on past them."""
    if isinstance(model, OnnxClassifier):
        from transformers import AutoModel

        with torch.device("meta"):
            model = AutoModel.from_config(model.config)
    for name, layer in model.named_modules():
        if name.endswith(("position_embeddings", "embed_positions", "wpe")) and isinstance(layer, nn.Embedding):
            # RoBERTa's positions begin after its padding index.
            reserved = 0 if layer.padding_idx is None else layer.padding_idx + 1
            return _least(layer.num_embeddings - reserved, getattr(model.config, "max_position_embeddings", None))
    return None


def _least(*limits: int | None) -> int | None:
    return min((limit for limit in limits if limit and 0 < limit < 10**9), default=None)
