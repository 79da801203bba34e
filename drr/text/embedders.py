"""Frozen sentence embeddings: the views that DRR reconstructs for text."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
from torch import Tensor

from drr.errors import needs_extra
from drr.modality import Batch, View
from drr.text.modality import parts_read
from drr.victim import lasting_name


@dataclass(frozen=True)
class SentenceEmbedding(View):
    """Any sentence-transformers model, by hub name or folder."""

    model: str = "intfloat/e5-small-v2"

    def __call__(self, batch: Batch[str]) -> Tensor:
        return _sentence_transformer(self.model, batch.device).encode(parts_read(batch), convert_to_tensor=True).clone()


@dataclass(frozen=True)
class UniversalSentenceEncoder(View):
    """The paper's embedder, by TensorFlow Hub URL or SavedModel folder. Needs the `use` extra."""

    handle: str = "https://tfhub.dev/google/universal-sentence-encoder/4"

    def __post_init__(self) -> None:
        object.__setattr__(self, "handle", lasting_name(self.handle))

    def __call__(self, batch: Batch[str]) -> Tensor:
        return torch.tensor(_hub_model(self.handle)(parts_read(batch)).numpy())


@cache
def _sentence_transformer(name: str, device: torch.device) -> Any:
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(name, device=str(device))


@cache
def _hub_model(handle: str) -> Any:
    with needs_extra("use"):
        import tensorflow_hub
        import tensorflow_text  # noqa: F401  (registers the operations of the multilingual encoders)

    return tensorflow_hub.load(handle)
