from dataclasses import dataclass
from typing import Any

from torch import Tensor

from drr.labels import lead
from drr.modality import Batch, View
from drr.ridge import fit_ridge
from drr.signals.base import Signal


@dataclass
class Disagreement(Signal):
    """A second opinion: how far a linear model of the view prefers another class to the victim's.

    It is fitted to the victim's logits, so it needs no labels and has an opinion on classes that `fit` never saw.
    An attack is tailored to the victim and moves an unrelated view much less.
    """

    view: View

    def observe(self, batch: Batch[Any]) -> Tensor:
        return batch.view(self.view).flatten(1)

    def fit(self, observed: Tensor, logits: Tensor) -> dict[str, Tensor]:
        weight, bias = fit_ridge(observed, logits)
        return {"weight": weight, "bias": bias}

    def score(self, batch: Batch[Any]) -> dict[str, Tensor]:
        opinion = self.observe(batch) @ self.state["weight"] + self.state["bias"]
        return {"disagreement": -lead(opinion, batch.logits.argmax(1))}
