"""The guards under test: the default one, and the paper's DRR with its two baselines."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from drr import Batch, View
from drr.signals import Reconstruction
from drr.text import SentenceEmbedding, TextGuard
from drr.text.victims import TransformersVictim
from lab.text.bench import Bench

FPR = 0.05
USE_STAND_IN = SentenceEmbedding("sentence-transformers/distiluse-base-multilingual-cased-v2")
# The paper states none of its text settings. The library's defaults were chosen on development attacks.
PAPER_DRR = Reconstruction(USE_STAND_IN)


def default_guard(bench: Bench, wordnet: bool = False) -> TextGuard:
    return _ready(TextGuard(bench.victim, wordnet=wordnet), bench)


def build(bench: Bench, view: View, methods: Sequence[str]) -> dict[str, TextGuard]:
    """The default guard, then one for each of the paper's `methods`. Between them, each text is read once."""
    bench = replace(bench, victim=_RememberingVictim(bench.victim))
    fitted = {"guard": default_guard(bench)}
    view = _RememberingView(view)
    for method in methods:
        signal = replace(PAPER_DRR, view=view, objective=replace(PAPER_DRR.objective, method=method))
        fitted[method] = _ready(TextGuard(bench.victim, [signal]), bench)
    return fitted


def _ready(guard: TextGuard, bench: Bench) -> TextGuard:
    return guard.fit(bench.fit_texts).calibrate(bench.data.calibration.texts, FPR)


class _RememberingVictim(TransformersVictim):
    def __init__(self, victim: TransformersVictim) -> None:
        super().__init__(victim.model, victim.tokenizer)
        self._memory: dict[str, Tensor] = {}

    def __call__(self, texts: Sequence[str]) -> Tensor:
        return _recall(self._memory, texts, super().__call__)


@dataclass(frozen=True)
class _RememberingView(View):
    view: View
    memory: dict[str, Tensor] = field(default_factory=dict, init=False, compare=False)

    def __call__(self, batch: Batch[Any]) -> Tensor:
        def embed(texts: list[str]) -> Tensor:
            return self.view(batch.of(texts))

        return _recall(self.memory, batch.items, embed)


def _recall(memory: dict[str, Tensor], texts: Sequence[str], compute: Callable[[list[str]], Tensor]) -> Tensor:
    if new := [text for text in dict.fromkeys(texts) if text not in memory]:
        memory.update(zip(new, compute(new), strict=True))
    return torch.stack([memory[text] for text in texts])
