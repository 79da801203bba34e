"""What is left of the victim's answer without the words that an attacker may have chosen."""

from collections.abc import Mapping
from dataclasses import dataclass

from torch import Tensor

from drr.labels import lead
from drr.modality import Batch
from drr.ridge import fit_ridge
from drr.text.language_model import Word, language_model
from drr.text.modality import parts_read
from drr.text.surprise import Surprise

_WORDS_PER_DECISIVE = 12


@dataclass
class Occlusion(Surprise):
    """`Surprise` that spends its query better on a fluent text: it hides the words that speak most for the label.

    MLMD (Zhang et al. 2023) finds those by asking the victim about every word. Here a linear model of its logits does.
    It adds `reliance`, which is how badly the label fares without the hidden words, of either kind.
    """

    fluent_below: float = 0.5
    """A text is fluent if no word's surprise reaches this."""

    def observe(self, batch: Batch[str]) -> dict[str, Tensor]:
        model = language_model(self.model, self.shortlist, batch.device)
        return super().observe(batch) | {"bags": model.bags_of_tokens(parts_read(batch))}

    def fit(self, observed: Mapping[str, Tensor], logits: Tensor) -> dict[str, Tensor]:
        weight, _ = fit_ridge(observed["bags"], logits)
        return super().fit(observed, logits) | {"weight": weight}

    def score(self, batch: Batch[str]) -> dict[str, Tensor]:
        margin = lead(batch.logits, batch.logits.argmax(1)).cpu()
        return super().score(batch) | {"reliance": self._fall(batch) - margin}

    def _to_hide(self, batch: Batch[str], row: int, ranked: list[Word]) -> list[Word]:
        if not ranked or ranked[0].surprise >= self.fluent_below:
            return super()._to_hide(batch, row, ranked)
        for_label, for_rival = self.state["weight"].T[batch.logits[row].topk(2).indices]
        tokens = list({token for word in ranked for token in word.tokens})
        vectors = language_model(self.model, self.shortlist, batch.device).vectors(tokens)
        evidence = dict(zip(tokens, (vectors @ (for_label - for_rival)).tolist(), strict=True))
        decisive = sorted(ranked, key=lambda word: (-sum(map(evidence.__getitem__, word.tokens)), word.start))
        return decisive[: max(1, len(ranked) // _WORDS_PER_DECISIVE)]
