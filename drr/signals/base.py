import copy
from abc import ABC, abstractmethod
from collections.abc import Mapping
from inspect import signature
from typing import Any, ClassVar, Self

from numpy.typing import ArrayLike
from torch import Tensor

from drr.core.decision import Decision, Exclusive
from drr.core.modality import Batch
from drr.core.parts import Part


class Signal(Part, ABC):
    """Subclass this, as a dataclass if there are settings, and write `score`.

    A signal that learns also writes `observe` and `fit`. What `fit` returns is saved with the guard, follows the
    victim's device and is there to read as `self.state`.
    """

    decisive: ClassVar[bool] = False
    """Whether a rare value is enough to flag an input. Otherwise it is added up with the other signals."""

    needs_scores: ClassVar[bool] = False
    """Whether it is left out for a victim that gives labels only."""

    state: Mapping[str, Tensor] = {}
    decision: Decision = Exclusive()
    """What the victim's logits mean. The guard sets it before `fit`."""

    _weights: Mapping[str, float] = {}

    def settings(self) -> dict[str, Any]:
        settings = super().settings()
        if lost := signature(type(self)).parameters.keys() - settings.keys():
            raise TypeError(f"Make {type(self).__name__} a dataclass, or its settings {sorted(lost)} cannot be saved.")
        return settings

    def default_weights(self) -> Mapping[str, float]:
        """For those of its measurements that should not weigh 1 in the fused score, unless the guard says so."""
        return {}

    @property
    def weights(self) -> dict[str, float]:
        return {**self.default_weights(), **self._weights}

    def weighted(self, **weights: float) -> Self:
        """A copy that carries these weights for its measurements into any guard."""
        weighted = copy.copy(self)
        weighted._weights = {**self._weights, **weights}
        return weighted

    def suited_to(self, batch: Batch[Any]) -> "Signal | None":
        """The signal to fit for inputs like these, which are the first of `fit`. None leaves it out."""
        return self

    def observe(self, batch: Batch[Any]) -> Tensor | None:
        """What `fit` needs from a batch of unattacked inputs. The inputs themselves stream past and are not kept."""
        return None

    def fit(self, observed: Tensor, logits: Tensor) -> Mapping[str, Tensor]:
        """Learn from all that `observe` returned, joined along the first axis, and the victim's logits."""
        return {}

    def restore(self, state: Mapping[str, Tensor]) -> None:
        self.state = state

    @abstractmethod
    def score(self, batch: Batch[Any]) -> Mapping[str, Tensor | ArrayLike]:
        """One or more named measurements, each with a number per input that does not depend on the other inputs."""

    def follow_up(self, batch: Batch[Any]) -> Mapping[str, Tensor]:
        """Measurements that are too dear for every input. They are 0 outside the rows of `batch.doubtful`."""
        return {}

    def opinions(self, batch: Batch[Any]) -> Mapping[str, Tensor]:
        """For each measurement that has one, a second opinion in the form of `batch.label`. It repairs a verdict."""
        return {}
