import copy
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from drr.autoencoder import Autoencoder, Dense, Network, Objective
from drr.core.modality import Batch, View
from drr.signals.base import Signal
from drr.training import Schedule, seeded, train


@dataclass
class Reconstruction(Signal):
    """DRR (Zhang et al., arXiv:2105.03689): an input rebuilds badly under a label that it does not deserve.

    `reconstruction` is the paper's score, the L2 error under the victim's label. With `rivals` above zero there is
    also `contrast`: the log of that error minus the log of the least error under that many next likeliest labels,
    which cancels how hard the input is to rebuild. The contrast is then fused, and the raw error only reported.
    """

    view: View
    network: Network = field(default_factory=Dense)
    objective: Objective = field(default_factory=Objective)
    schedule: Schedule = field(default_factory=Schedule)
    rivals: int = 0

    def default_weights(self) -> dict[str, float]:
        return {"reconstruction": 0.0} if self.rivals else {}

    def suited_to(self, batch: Batch[Any]) -> Signal:
        suited = copy.copy(self)
        suited.view = self.view.suited_to(batch)
        return suited

    def observe(self, batch: Batch[Any]) -> Tensor:
        return batch.view(self.view)

    def fit(self, observed: Tensor, logits: Tensor) -> dict[str, Tensor]:
        logits = self.decision.outcomes(logits)
        model = self._untrained(observed.shape[1:], logits.shape[1]).to(observed.device)
        model.set_scales(observed, logits)
        train(model, model.loss, (observed, logits), self.schedule)
        return {"classes": torch.tensor(logits.shape[1]), **model.state_dict()}

    def restore(self, state: Mapping[str, Tensor]) -> None:
        super().restore(state)
        self.autoencoder = self._untrained(state["mean"].shape, int(state["classes"]))
        self.autoencoder.load_state_dict({key: state[key] for key in state if key != "classes"}, assign=True)
        self.autoencoder.eval().requires_grad_(False)

    def score(self, batch: Batch[Any]) -> dict[str, Tensor]:
        errors = self._errors(batch)
        if not self.rivals:
            return {"reconstruction": errors[:, 0]}
        log_errors = errors.clamp_min(1e-12).log()
        return {"reconstruction": errors[:, 0], "contrast": log_errors[:, 0] - log_errors[:, 1:].amin(1)}

    def opinions(self, batch: Batch[Any]) -> dict[str, Tensor]:
        if not self.rivals:
            return {}
        decision, best = batch.decision, self._errors(batch).argmin(1, keepdim=True)
        outcomes = torch.cat([decision.outcome(batch.logits)[:, None], decision.rivals(batch.logits, self.rivals)], 1)
        return {"contrast": decision.overturned(batch.logits, outcomes.gather(1, best)[:, 0])}

    def _errors(self, batch: Batch[Any]) -> Tensor:
        rivals = batch.decision.rivals(batch.logits, self.rivals) if self.rivals else None
        return self.autoencoder.errors(batch.view(self.view), batch.decision.outcomes(batch.logits), rivals)

    def _untrained(self, shape: torch.Size, classes: int) -> Autoencoder:
        with seeded(self.schedule.seed, torch.device("cpu")):
            return Autoencoder(self.network, self.objective, tuple(shape), classes)
