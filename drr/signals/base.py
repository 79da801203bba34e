from abc import ABC, abstractmethod
from collections.abc import Mapping
from inspect import signature
from typing import Any

from numpy.typing import ArrayLike
from torch import Tensor

from drr.modality import Batch
from drr.parts import Part


class Signal(Part, ABC):
    """Subclass this, as a dataclass if there are settings, and write `score`.

    A signal that learns also writes `observe` and `fit`. What `fit` returns is saved with the guard, follows the
    victim's device and is there to read as `self.state`.
    """

    state: Mapping[str, Tensor] = {}

    def settings(self) -> dict[str, Any]:
        settings = super().settings()
        if lost := signature(type(self)).parameters.keys() - settings.keys():
            raise TypeError(f"Make {type(self).__name__} a dataclass, or its settings {sorted(lost)} cannot be saved.")
        return settings

    def default_weights(self) -> Mapping[str, float]:
        """For those of its measurements that should not weigh 1 in the fused score, unless the guard says so."""
        return {}

    def observe(self, batch: Batch[Any]) -> Tensor | None:
        """What `fit` needs from a batch of benign inputs. The inputs themselves stream past and are not kept."""
        return None

    def fit(self, observed: Tensor, logits: Tensor) -> Mapping[str, Tensor]:
        """Learn from all that `observe` returned, joined along the first axis, and the victim's logits."""
        return {}

    def restore(self, state: Mapping[str, Tensor]) -> None:
        self.state = state

    @abstractmethod
    def score(self, batch: Batch[Any]) -> Mapping[str, Tensor | ArrayLike]:
        """One or more named measurements, each with a number per input that does not depend on the other inputs."""
