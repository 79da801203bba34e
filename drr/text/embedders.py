"""Frozen sentence embeddings: the views that DRR reconstructs for text."""

import copy
import json
import threading
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

import torch
from torch import Tensor

from drr.core.modality import Batch, View
from drr.errors import LoadError, needs_extra
from drr.models.hub import lasting_name, model_folder, no_loading_bars
from drr.models.int8 import in_int8, int8_device
from drr.text.batching import by_length
from drr.text.modality import is_english, parts_read

EMBEDDER = "intfloat/e5-small-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_GOOGLES_ENCODERS = (
    "https://tfhub.dev/google/universal-sentence-encoder",
    "https://www.kaggle.com/models/google/universal-sentence-encoder/",
)


@dataclass(frozen=True)
class SentenceEmbedding(View):
    """Any sentence-transformers model, by hub name or folder. A long text is the mean of its windows."""

    model: str = EMBEDDER
    int8: bool = False
    """Whether the model runs in 8 bits, which suits those built like BERT."""

    model_settings = ("model",)

    def __post_init__(self) -> None:
        name = lasting_name(self.model)
        object.__setattr__(self, "model", name if Path(name).parent.name else f"sentence-transformers/{name}")

    def suited_to(self, batch: Batch[str]) -> View:
        if self.model != EMBEDDER or is_english(batch):
            return self
        warnings.warn(f"These texts are not all in English, so the guard's embedder is {MULTILINGUAL}.", stacklevel=8)
        return SentenceEmbedding(MULTILINGUAL, self.int8)

    def __call__(self, batch: Batch[str]) -> Tensor:
        return _embedder(self.model, batch.device, self.int8)(parts_read(batch))


@dataclass(frozen=True)
class UniversalSentenceEncoder(View):
    """The paper's embedder, by TensorFlow Hub URL or SavedModel folder. Needs the `use` extra."""

    handle: str = "https://tfhub.dev/google/universal-sentence-encoder/4"

    def __post_init__(self) -> None:
        object.__setattr__(self, "handle", lasting_name(self.handle))

    @classmethod
    def from_settings(cls, settings: dict[str, Any]) -> Self:
        # A SavedModel is a program, so a guard's file must not be able to choose a stranger's.
        handle = settings["handle"]
        if urlsplit(handle).netloc and (".." in handle or "%" in handle or not handle.startswith(_GOOGLES_ENCODERS)):
            raise LoadError(f"A saved guard may not name the remote model {handle}. Download it, and give its folder.")
        return cls(**settings)

    def __call__(self, batch: Batch[str]) -> Tensor:
        return torch.tensor(_hub_model(self.handle)(parts_read(batch)).numpy())


class _Embedder:
    def __init__(self, name: str, device: torch.device, int8: bool) -> None:
        with needs_extra("text"):
            from sentence_transformers import SentenceTransformer

        _refuse_code(folder := model_folder(name))
        options = {"trust_remote_code": False, "model_kwargs": {"use_safetensors": True}}
        self._device = device = int8_device(device) if int8 else device

        def load() -> Any:
            with no_loading_bars():
                return SentenceTransformer(str(folder), device=str(device), **options).float()

        self._model = in_int8(load(), load()) if int8 else load()
        self._lock = threading.Lock()  # Guards share this object, and a tokenizer serves one caller at a time.
        # Static embeddings have no window.
        backend = getattr(self._model.tokenizer, "backend_tokenizer", None)
        self._splitter = copy.deepcopy(backend)
        if self._splitter is not None:
            self._splitter.no_padding()
            # Short of the limit, to leave room for special tokens, a prompt and a word that the cut has split.
            self._splitter.enable_truncation(self._model.max_seq_length * 7 // 8)

    def __call__(self, texts: Sequence[str]) -> Tensor:
        owners, windows, lengths = zip(*self._windows(texts), strict=True)
        order, embedded = [], []
        for group in by_length(lengths, self._device.type):
            with self._lock:
                embedded.append(self._encode([windows[index] for index in group]))
            order += group
        weights = torch.zeros(len(texts), len(windows))
        weights[owners, range(len(windows))] = torch.tensor(lengths, dtype=torch.float32)
        return (weights / weights.sum(1, keepdim=True))[:, order] @ torch.cat(embedded).cpu().float()

    def _encode(self, texts: list[str]) -> Tensor:
        return self._model.encode(texts, batch_size=len(texts), convert_to_tensor=True, show_progress_bar=False)

    def _windows(self, texts: Sequence[str]) -> list[tuple[int, str, int]]:
        """For each window: which text it is from, its text, and its length in tokens."""
        if self._splitter is None:
            return [(owner, text, 1) for owner, text in enumerate(texts)]
        windows = []
        for owner, first in enumerate(self._splitter.encode_batch(list(texts), add_special_tokens=False)):
            cuts = [None, *(window.offsets[0][0] for window in first.overflowing), None]
            for window, start, end in zip([first, *first.overflowing], cuts, cuts[1:], strict=False):
                windows.append((owner, texts[owner][start:end], max(len(window), 1)))
        return windows


@cache
def _embedder(name: str, device: torch.device, int8: bool) -> _Embedder:
    return _Embedder(name, device, int8)


def _refuse_code(folder: Path) -> None:
    # Each module falls back on a pickle where it finds no safetensors.
    for pickled in folder.rglob("pytorch_model.bin"):
        if not pickled.with_name("model.safetensors").is_file():
            raise LoadError(f"The embedder's weights {pickled} are a pickle, which drr never loads. Use safetensors.")
    # sentence-transformers 5 runs a local folder's own modules even with trust_remote_code off.
    if (listing := folder / "modules.json").is_file():
        for module in json.loads(listing.read_bytes()):
            if not module["type"].startswith("sentence_transformers."):
                raise LoadError(f"The embedder in {folder} needs its own code, {module['type']}, which drr never runs.")


@cache
def _hub_model(handle: str) -> Any:
    with needs_extra("use"):
        import tensorflow_hub
        import tensorflow_text  # noqa: F401  (registers the operations of the multilingual encoders)

    return tensorflow_hub.load(handle)
