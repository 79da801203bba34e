"""What an evaluation found."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from html import escape
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from drr.errors import needs_extra
from drr.explanation import Explanation
from drr.files import replacing
from drr.result import Result

if TYPE_CHECKING:
    from drr.metrics import Separation


@dataclass(frozen=True)
class Rate:
    """How many inputs were flagged, with a 95% Wilson interval for their share."""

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
    caught: Rate
    """At the guard's own threshold."""
    separation: "Separation"
    max_softmax_auc: float
    """What the victim's confidence alone achieves on the same rows."""
    signal_aucs: Mapping[str, float]
    result: Result = field(repr=False)


@dataclass(frozen=True, eq=False)
class Evaluation:
    fpr: float
    """The rate that the guard was calibrated for."""
    false_alarms: Rate
    false_alarms_by_class: Mapping[str, Rate]
    """By the class that the victim predicts."""
    false_alarms_by_length: Mapping[str, Rate]
    """Empty for inputs without a length, such as images."""
    attacks: Mapping[str, AttackOutcome]
    notes: Sequence[str]
    """What was left out, and what the figures may hide."""
    victim: str | None
    threshold: float
    """Scores above it are flagged."""
    benign: Result = field(repr=False)
    examples: Mapping[str, Sequence[Explanation]] = field(repr=False)

    def summary(self) -> dict[str, Any]:
        """Every figure, as JSON values."""
        attacks = {
            name: {
                **asdict(attack.separation),
                "caught": asdict(attack.caught),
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
            "notes": list(self.notes),
        }

    def html(self) -> str:
        """The report: one page that needs no other file and runs no script."""
        with needs_extra("cli"):
            from drr.evaluation.report import render

        return render(self)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the report, or the summary if `path` ends in .json."""
        is_json = Path(path).suffix.lower() == ".json"
        content = json.dumps(self.summary(), indent=1) + "\n" if is_json else self.html()
        with replacing(Path(path)) as draft:
            draft.write_text(content, encoding="utf-8", errors="backslashreplace")

    def __str__(self) -> str:
        lines = [f"False alarms: {self.false_alarms}, calibrated for {self.fpr:.1%}"]
        for name, attack in self.attacks.items():
            apart = attack.separation
            lines += [
                f"{name}: caught {attack.caught}",
                f"  AUC {apart.auc:.3f} ({apart.auc_low:.3f} to {apart.auc_high:.3f}), "
                f"max softmax {attack.max_softmax_auc:.3f}",
                f"  TPR {apart.tpr_at_5_fpr:.1%} at 5% FPR, {apart.tpr_at_10_fpr:.1%} at 10%",
            ]
        return "\n".join([*lines, *(f"Note: {note}" for note in self.notes)])

    def _repr_html_(self) -> str:
        # In a frame, so that the report's style stays out of the notebook.
        return f'<iframe sandbox srcdoc="{escape(self.html())}" style="width:100%;height:720px;border:0"></iframe>'
