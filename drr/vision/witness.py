"""A second classifier that small changes barely move. An attacker who follows gradients must win it over too."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from drr.core.decision import Exclusive
from drr.core.modality import Batch
from drr.errors import VictimError
from drr.signals import Signal
from drr.training import Schedule, seeded, train
from drr.vision.modality import Images
from drr.vision.networks import Strided
from drr.vision.views import Pixels

_MOST_EPOCHS = 20
# To notice a change within a budget, it is enough to withstand somewhat less of it, which costs less accuracy.
_TRAINED_SHARE = 0.85


class Testimony(Signal):
    """How far a witness is from backing the victim's label."""

    decisive = True

    def default_weights(self) -> dict[str, float]:
        return {"witness": 1.35}  # Which gives it two thirds of the false alarms at 5%.

    def score(self, batch: Batch[Tensor]) -> dict[str, Tensor]:
        return {"witness": -Exclusive().lead(self.outcomes(batch), batch.decision.outcome(batch.logits))}

    def opinions(self, batch: Batch[Tensor]) -> dict[str, Tensor]:
        return {"witness": batch.decision.overturned(batch.logits, self.outcomes(batch).argmax(1))}

    def outcomes(self, batch: Batch[Tensor]) -> Tensor:
        """The witness's logits for the victim's outcomes."""
        return batch.once(("testimony", id(self)), lambda: self._testify(batch))

    @abstractmethod
    def _testify(self, batch: Batch[Tensor]) -> Tensor: ...


@dataclass
class GivenWitness(Testimony):
    """The robust classifier that the guard was given as `witness`."""

    def _testify(self, batch: Batch[Tensor]) -> Tensor:
        assert isinstance(batch.modality, Images)
        if batch.modality.witness is None:
            raise VictimError("This signal needs ImageGuard(victim, witness=...).")
        logits = torch.as_tensor(batch.modality.witness.query(batch.items)).to(batch.logits)
        if logits.shape != batch.logits.shape:
            raise VictimError(
                f"The witness must give logits for the victim's {batch.logits.shape[1]} classes, in their order, but "
                f"gave shape {tuple(logits.shape)} for {len(batch)} images."
            )
        return batch.decision.outcomes(logits)


@dataclass
class Witness(Testimony):
    """A small network that `fit` trains to keep the victim's labels under any change of up to `budget` in L-inf."""

    budget: float
    view: Pixels = field(default_factory=Pixels)
    network: Strided = field(default_factory=lambda: Strided(width=48))
    schedule: Schedule = field(default_factory=lambda: Schedule(2500, 128, 6e-3, 0.05, bfloat16=True, muon_rate=0.07))

    def __post_init__(self) -> None:
        if not 0 < self.budget <= 0.5:
            raise ValueError(f"robust_to is for pixels in [0, 1], such as 8 / 255, and at most 0.5, not {self.budget}.")

    def observe(self, batch: Batch[Tensor]) -> Tensor:
        return batch.view(self.view).half()

    def fit(self, observed: Tensor, logits: Tensor) -> dict[str, Tensor]:
        shape, classes = observed.shape[1:], self.decision.outcomes(logits).shape[1]
        model = self._untrained(tuple(shape), classes).to(observed.device)

        def loss(images: Tensor, outcomes: Tensor) -> Tensor:
            attacked = _one_step(model, images.float(), outcomes, _TRAINED_SHARE * self.budget)
            return functional.cross_entropy(model(attacked), outcomes)

        steps = min(self.schedule.steps, max(100, _MOST_EPOCHS * len(observed) // self.schedule.batch_size))
        train(model, loss, (observed, self.decision.outcome(logits)), replace(self.schedule, steps=steps))
        return {"sizes": torch.tensor([classes, *shape]), **model.state_dict()}

    def restore(self, state: Mapping[str, Tensor]) -> None:
        super().restore(state)
        classes, *shape = state["sizes"].tolist()
        self._model = self._untrained(tuple(shape), classes)
        self._model.load_state_dict({key: state[key] for key in state if key != "sizes"}, assign=True)
        self._model.eval().requires_grad_(False)

    def _testify(self, batch: Batch[Tensor]) -> Tensor:
        return self._model(batch.view(self.view))

    def _untrained(self, shape: tuple[int, ...], classes: int) -> nn.Module:
        with seeded(self.schedule.seed, torch.device("cpu")):
            return self.network.classifier(shape, classes)


def _one_step(model: nn.Module, images: Tensor, labels: Tensor, budget: float) -> Tensor:
    """N-FGSM (de Jorge et al. 2022). Without the noise, a network learns to hide its gradients in place of standing."""
    noisy = (images + budget * (2 * torch.rand_like(images) - 1)).requires_grad_()
    (gradient,) = torch.autograd.grad(functional.cross_entropy(model(noisy), labels), noisy)
    return (noisy.detach() + budget * gradient.sign()).clamp(0, 1)
