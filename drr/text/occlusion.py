"""What is left of the victim's answer without the words that an attacker may have chosen."""

from collections.abc import Mapping
from dataclasses import dataclass

from torch import Tensor

from drr.labels import lead
from drr.modality import Batch
from drr.ridge import fit_ridge
from drr.text.language_model import Word, language_model
from drr.text.modality import parts_read
from drr.text.surprise import Surprise, ask_without, oddest

_WORDS_PER_DECISIVE = 20


@dataclass
class Occlusion(Surprise):
    """`Surprise`, whose one query also hides the words that speak most for the label. A fluent swap is among those.

    `sensitivity` is then how badly the label fares. A writer makes a point in many words; an attacker has few.
    MLMD (Zhang et al. 2023) asks the victim about every word. Here a linear model of its logits picks them.
    """

    def observe(self, batch: Batch[str]) -> dict[str, Tensor]:
        model = language_model(self.model, self.shortlist, batch.device)
        return super().observe(batch) | {"bags": model.bags_of_tokens(parts_read(batch))}

    def fit(self, observed: Mapping[str, Tensor], logits: Tensor) -> dict[str, Tensor]:
        weight, _ = fit_ridge(observed["bags"], logits)
        return super().fit(observed, logits) | {"weight": weight}

    def _sensitivity(self, batch: Batch[str], texts: list[list[Word]]) -> Tensor:
        hidden = [list({*oddest(words), *self._decisive(batch, row, words)}) for row, words in enumerate(texts)]
        return -lead(ask_without(batch, range(len(batch)), hidden), batch.logits.argmax(1))

    def _decisive(self, batch: Batch[str], row: int, words: list[Word]) -> list[Word]:
        for_label, for_rival = self.state["weight"].T[batch.logits[row].topk(2).indices]
        tokens = list({token for word in words for token in word.tokens})
        vectors = language_model(self.model, self.shortlist, batch.device).vectors(tokens)
        evidence = dict(zip(tokens, (vectors @ (for_label - for_rival)).tolist(), strict=True))
        ranked = sorted(words, key=lambda word: (-sum(map(evidence.__getitem__, word.tokens)), word.start))
        return ranked[: max(1, len(words) // _WORDS_PER_DECISIVE)]
