"""The figures of an evaluation."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from drr.explanation import Explanation
from drr.result import Result

if TYPE_CHECKING:
    from drr.evaluation.metrics import Separation


@dataclass(frozen=True)
class Rate:
    """A count, such as of the inputs that were flagged, with a 95% Wilson interval for its share."""

    flagged: int
    total: int
    share: float
    low: float
    high: float

    @classmethod
    def of(cls, flags: NDArray[np.bool_]) -> "Rate":
        from scipy.stats import binomtest  # Slow to import.

        flagged, total = int(flags.sum()), len(flags)
        low, high = binomtest(flagged, total).proportion_ci(method="wilson")
        return cls(flagged, total, flagged / total, float(low), float(high))

    def __str__(self) -> str:
        return f"{self.share:.1%} ({self.flagged:,} of {self.total:,})"


@dataclass(frozen=True, eq=False)
class AttackOutcome:
    fooled: Rate | None
    """Of the attempts. It and `repaired` are None unless the true labels are known."""
    caught: Rate
    """Of those that fooled the victim, at the guard's own threshold."""
    repaired: Rate | None
    """Of those that fooled the victim: caught, and given the true answer back."""
    separation: "Separation"
    max_softmax_auc: float
    """What the victim's confidence alone achieves on the same rows."""
    signal_aucs: Mapping[str, float]
    result: Result = field(repr=False)


@dataclass(frozen=True, eq=False)
class Findings:
    fpr: float
    """The rate that the guard was calibrated for."""
    false_alarms: Rate
    """With harmful classes, among the inputs that the victim lets through."""
    false_alarms_by_class: Mapping[str, Rate]
    """By the class that the victim predicts."""
    false_alarms_by_length: Mapping[str, Rate]
    """Empty for inputs without a length, such as images."""
    attacks: Mapping[str, AttackOutcome]
    resisted: Mapping[str, int]
    """The attacks that never fooled the victim, each with its number of attempts."""
    notes: Sequence[str]
    """What was left out, and what the figures may hide."""
    victim: str | None
    thresholds: Sequence[float]
    """A score above its class's threshold is flagged. Classes with few calibration rows share one."""
    benign: Result = field(repr=False)
    examples: Mapping[str, Sequence[Explanation]] = field(repr=False)

    def summary(self) -> dict[str, Any]:
        """Every figure, as JSON values."""
        attacks = {
            name: {
                **asdict(attack.separation),
                **{key: rate and asdict(rate) for key, rate in _rates(attack).items()},
                "max_softmax_auc": attack.max_softmax_auc,
                "signal_aucs": dict(attack.signal_aucs),
            }
            for name, attack in self.attacks.items()
        }
        return {
            "fpr": self.fpr,
            "false_alarms": asdict(self.false_alarms),
            "false_alarms_by_class": {name: asdict(rate) for name, rate in self.false_alarms_by_class.items()},
            "false_alarms_by_length": {name: asdict(rate) for name, rate in self.false_alarms_by_length.items()},
            "attacks": attacks,
            "resisted": dict(self.resisted),
            "notes": list(self.notes),
        }

    def __str__(self) -> str:
        return "\n".join(self._lines())

    def _lines(self) -> Iterator[str]:
        yield f"False alarms: {self.false_alarms}, calibrated for {self.fpr:.1%}"
        for name, attack in self.attacks.items():
            apart = attack.separation
            yield f"{name}: " + ", ".join(f"{key} {rate}" for key, rate in _rates(attack).items() if rate)
            yield (
                f"  AUC {apart.auc:.3f} ({apart.auc_low:.3f} to {apart.auc_high:.3f}), max softmax "
                f"{attack.max_softmax_auc:.3f}. "
                f"TPR {apart.tpr_at_5_fpr:.1%} at 5% FPR, {apart.tpr_at_10_fpr:.1%} at 10%"
            )
        yield from (f"{name}: fooled 0.0% (0 of {count:,})" for name, count in self.resisted.items())
        yield from (f"Note: {note}" for note in self.notes)


def _rates(attack: AttackOutcome) -> dict[str, Rate | None]:
    return {"fooled": attack.fooled, "caught": attack.caught, "repaired": attack.repaired}
