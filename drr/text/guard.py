from collections.abc import Mapping, Sequence
from typing import Any

from drr.guard import Guard
from drr.signals import Margin, Reconstruction, Signal
from drr.text.embedders import SentenceEmbedding
from drr.text.modality import Text


class TextGuard(Guard):
    """Guards a text classifier.

    `victim` is a hub name, a folder, a transformers pipeline, `(model, tokenizer)`, or a function from a list of
    texts to logits, probabilities or log-probabilities. `signals` and `weights` replace the default ones.
    """

    def __init__(
        self, victim: Any, signals: Sequence[Signal] | None = None, weights: Mapping[str, float] | None = None
    ) -> None:
        if signals is None:
            signals = [Margin(), Reconstruction(SentenceEmbedding(), rivals=3)]
        super().__init__(Text(victim), signals, weights)
