from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from drr.autoencoder import Dense, Objective
from drr.core.decision import ClassChoice
from drr.core.modality import Batch, View
from drr.evaluation.auditing import Attacks
from drr.explanation import Explanation
from drr.guard import Guard
from drr.signals import Margin, Reconstruction, Signal
from drr.text.auditing import text_attacks
from drr.text.embedders import EMBEDDER, SentenceEmbedding
from drr.text.explanation import TextExplanation, locate
from drr.text.modality import FIT_ROWS, Text
from drr.text.plain.lexicon import lexicon
from drr.text.rereading import Rereading
from drr.text.surprise import Surprise
from drr.text.synonyms import Restoration
from drr.training import Schedule

Kind = TypeVar("Kind", bound=Signal)

_NEIGHBOURS = 8
_ODDNESS = 0.75


def default_signals(embedder: str | View | None = None, language_model: str | None = None) -> list[Signal]:
    view = embedder if isinstance(embedder, View) else SentenceEmbedding(embedder or EMBEDDER, not embedder)
    # A narrow semantic feature leaves the decoder no choice but to rely on the label.
    objective = Objective(temperature=4.0, margin=0.3, latent=8)
    contrast = Reconstruction(view, Dense(256), objective, Schedule(steps=400), rivals=3)
    surprise = Surprise(language_model, None, swaps=True) if language_model else Surprise(int8=True, swaps=True)
    # The contrast alone rests neither on the victim's margin nor on odd words, so it repeats the others least.
    return [Margin(), contrast.weighted(contrast=1.5), surprise, Rereading(oddness=_ODDNESS)]


class TextGuard(Guard):
    """Guards a text classifier.

    `victim` is a hub name, a folder, a transformers pipeline, `(model, tokenizer)`, an object with `predict_proba`, or
    a function from a list of texts to scores. `harmful`, `classes` and `multi_label` are as for `drr.Guard`.

    The default signals read through two small models. `embedder` (a sentence-transformers name or folder, or any view)
    and `language_model` (a masked language model's name or folder) replace those, and `light` does without them.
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
        harmful: ClassChoice | None = None,
        classes: Sequence[str] | None = None,
        multi_label: bool | None = None,
        light: bool = False,
        embedder: str | View | None = None,
        language_model: str | None = None,
        fit_rows: int | None = FIT_ROWS,
        mask: str | None = None,
        wordnet: bool = False,
    ) -> None:
        if (signals is not None) + light + bool(embedder or language_model) > 1:
            raise ValueError("Each of signals, light, and embedder or language_model excludes the others.")
        if signals is None:
            signals = [Margin(), Rereading(oddness=_ODDNESS)] if light else default_signals(embedder, language_model)
        if wordnet:
            signals = [*signals, Restoration()]
        modality = Text(victim, fit_rows, mask, classes=classes)
        super().__init__(modality, signals, weights, harmful=harmful, classes=classes, multi_label=multi_label)

    if TYPE_CHECKING:

        def explain(self, inputs: Any) -> list[TextExplanation]: ...  # type: ignore[override]

    def _locate(self, batch: Batch[Any], explanations: list[Explanation]) -> Sequence[Explanation]:
        return locate(batch, explanations, self._signal(Surprise), self._signal(Rereading))

    def _attacks(self) -> Attacks:
        """Words are swapped for their neighbours in the guard's language model, or else for others of their stem."""
        if surprise := self._signal(Surprise):
            model = surprise.reader(self._judge.modality.device)
            return text_attacks(lambda word: model.neighbours([word], _NEIGHBOURS)[word])
        rereading = self._signal(Rereading)
        words = lexicon((rereading and rereading.languages) or ("en",))
        return text_attacks(partial(words.relatives, count=_NEIGHBOURS))

    def _signal(self, kind: type[Kind]) -> Kind | None:
        return next((signal for signal in self._judge.detector.signals if isinstance(signal, kind)), None)
