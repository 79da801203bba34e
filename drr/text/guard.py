from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from drr.autoencoder import Dense, Objective
from drr.explanation import Explanation
from drr.guard import Guard
from drr.modality import Batch, View
from drr.signals import Margin, Reconstruction, Signal
from drr.text.embedders import SentenceEmbedding
from drr.text.explanation import TextExplanation, with_suspects
from drr.text.modality import FIT_ROWS, Text
from drr.text.surprise import Surprise
from drr.text.synonyms import Restoration
from drr.training import Schedule


def default_signals(embedder: str | View | None = None, language_model: str | None = None) -> list[Signal]:
    view = embedder if isinstance(embedder, View) else SentenceEmbedding(embedder or SentenceEmbedding.model)
    # A narrow semantic feature leaves the decoder no choice but to rely on the label.
    objective = Objective(temperature=4.0, margin=0.3, latent=8)
    contrast = Reconstruction(view, Dense(256), objective, Schedule(steps=400), rivals=3)
    return [Margin(), contrast, Surprise(language_model, shortlist=None) if language_model else Surprise()]


class TextGuard(Guard):
    """Guards a text classifier.

    `victim` is a hub name, a folder, a transformers pipeline, `(model, tokenizer)`, or a function from a list of
    texts to logits, probabilities or log-probabilities.

    The default signals read English through two small models. `embedder` (a sentence-transformers name or folder,
    or any view) and `language_model` (a masked language model's name or folder) replace those models.
    `signals` replaces the signals altogether. `fit` learns from a random `fit_rows` of its texts, or from all if None.
    `mask` stands in for a word that is hidden from the victim. It is the tokenizer's mask token, or else nothing.
    `wordnet` adds a signal against thesaurus attacks on English, for one more query and a download from NLTK.
    """

    def __init__(
        self,
        victim: Any,
        signals: Sequence[Signal] | None = None,
        weights: Mapping[str, float] | None = None,
        *,
        embedder: str | View | None = None,
        language_model: str | None = None,
        fit_rows: int | None = FIT_ROWS,
        mask: str | None = None,
        wordnet: bool = False,
    ) -> None:
        if signals is None:
            signals = default_signals(embedder, language_model)
            # It alone rests neither on the victim's margin nor on odd words, so it repeats the others least.
            weights = {"contrast": 1.5, **(weights or {})}
        elif embedder or language_model:
            raise ValueError("embedder and language_model configure the default signals, so they exclude signals.")
        if wordnet:
            signals = [*signals, Restoration()]
        super().__init__(Text(victim, fit_rows, mask), signals, weights)

    if TYPE_CHECKING:

        def explain(self, inputs: Any) -> list[TextExplanation]: ...  # type: ignore[override]

    def _locate(self, batch: Batch[Any], explanations: list[Explanation]) -> Sequence[Explanation]:
        surprise = next((signal for signal in self.detector.signals if isinstance(signal, Surprise)), None)
        return with_suspects(batch, explanations, surprise)
