from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from drr.autoencoder import Dense, Objective
from drr.explanation import Explanation
from drr.guard import Guard
from drr.modality import Batch, View
from drr.signals import Margin, Reconstruction, Signal
from drr.text.embedders import SentenceEmbedding
from drr.text.explanation import TextExplanation, with_suspects
from drr.text.modality import Text
from drr.text.surprise import Surprise
from drr.training import Schedule

# The raw error mostly says how unusual a topic is. The contrast cancels that, so it alone is fused.
DEFAULT_WEIGHTS = {"reconstruction": 0.0}


def default_signals(embedder: View, surprise: Surprise) -> list[Signal]:
    # A narrow semantic feature leaves the decoder no choice but to rely on the label.
    objective = Objective(temperature=4.0, margin=0.3, latent=8)
    return [Margin(), Reconstruction(embedder, Dense(256), objective, Schedule(steps=400), rivals=3), surprise]


class TextGuard(Guard):
    """Guards a text classifier.

    `victim` is a hub name, a folder, a transformers pipeline, `(model, tokenizer)`, or a function from a list of
    texts to logits, probabilities or log-probabilities.

    The default signals read English through two small models. `embedder` (a sentence-transformers name or folder,
    or any view) and `language_model` (a masked language model's name or folder) replace those models.
    `signals` replaces the signals altogether.
    """

    def __init__(
        self,
        victim: Any,
        signals: Sequence[Signal] | None = None,
        weights: Mapping[str, float] | None = None,
        *,
        embedder: str | View | None = None,
        language_model: str | None = None,
    ) -> None:
        if signals is None:
            view = embedder if isinstance(embedder, View) else SentenceEmbedding(embedder or SentenceEmbedding.model)
            signals = default_signals(view, Surprise(language_model, shortlist=None) if language_model else Surprise())
            weights = {**DEFAULT_WEIGHTS, **(weights or {})}
        elif embedder or language_model:
            raise ValueError("embedder and language_model configure the default signals, so they exclude signals.")
        super().__init__(Text(victim), signals, weights)

    if TYPE_CHECKING:

        def explain(self, inputs: Any) -> list[TextExplanation]: ...  # type: ignore[override]

    def _locate(self, batch: Batch[Any], explanations: list[Explanation]) -> Sequence[Explanation]:
        surprise = next((signal for signal in self.detector.signals if isinstance(signal, Surprise)), None)
        return with_suspects(batch, explanations, surprise)
