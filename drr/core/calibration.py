"""Conformal p-values: an input like those calibrated on has `p <= fpr` with probability at most `fpr`."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from drr.errors import CalibrationError

# Scores this close count as tied, so that rounding cannot lift an input above its own duplicates.
TIE = 1e-4
# How many calibration inputs should score above the threshold: for a class to have its own, and for a steady rate.
_ALARMS_FOR_OWN_THRESHOLD, _ALARMS_FOR_STEADY_RATE = 5, 20
POOLED = -1


@dataclass(frozen=True)
class Calibration:
    """The rate holds within each outcome that has enough rows, and over the other outcomes together."""

    scores: NDArray[np.float64]
    """Of unattacked inputs, in rising order."""
    groups: NDArray[np.int64]
    """For each score: its outcome, or `POOLED`."""
    fpr: float
    signals: Mapping[str, NDArray[np.float64]]
    """Each signal's values, in rising order. Only explanations read them."""

    @classmethod
    def of(
        cls, scores: ArrayLike, outcomes: ArrayLike, fpr: float, signals: Mapping[str, ArrayLike] | None = None
    ) -> "Calibration":
        order = np.argsort(scores)
        scores, outcomes = np.asarray(scores, np.float64)[order], np.asarray(outcomes, np.int64)[order]
        require_enough(len(scores), fpr)
        groups = np.where(np.bincount(outcomes)[outcomes] >= _ALARMS_FOR_OWN_THRESHOLD / fpr, outcomes, POOLED)
        return cls(scores, groups, float(fpr), {name: np.sort(values) for name, values in (signals or {}).items()})

    def p_values(self, scores: NDArray[np.float64], outcomes: NDArray[np.int64]) -> NDArray[np.float64]:
        groups = np.where(np.isin(outcomes, list(self._by_group)), outcomes, POOLED)
        p_values = np.empty(len(scores))
        for group in np.unique(groups).tolist():
            own, values = self._by_group.get(group, self.scores[:0]), scores[groups == group] - TIE
            found = _p_values(own, values)
            # A pool too small ever to flag would be an attacker's safe target. Above its own highest score it borrows
            # all rows, which adds about one false alarm in as many inputs as there are rows.
            if 1 / (len(own) + 1) > self.fpr:
                is_highest = values > own.max(initial=-np.inf)
                found = np.where(is_highest, np.minimum(found, _p_values(self.scores, values)), found)
            p_values[groups == group] = found
        return p_values

    def signal_p_values(self, name: str, values: NDArray[np.float64]) -> NDArray[np.float64]:
        return _p_values(self.signals[name], values)

    @property
    def thresholds(self) -> list[float]:
        """For each group, the lowest score that is flagged."""
        just_above = self.scores + 2 * TIE
        flagged = (self.p_values(just_above, np.full(len(just_above), group)) <= self.fpr for group in self._by_group)
        return [float(just_above[flags][0]) for flags in flagged]

    @property
    def unsteadiness(self) -> str | None:
        """A sentence, if there were too few rows for the rate to be near `fpr`."""
        if len(self.scores) >= _ALARMS_FOR_STEADY_RATE / self.fpr:
            return None
        from scipy.stats import beta  # Slow to import.

        alarms = math.floor(self.fpr * (len(self.scores) + 1))
        low, high = beta.interval(0.9, alarms, len(self.scores) + 1 - alarms)
        return (
            f"With {len(self.scores):,} calibration inputs, the false-alarm rate may lie anywhere from {low:.2%} to "
            f"{high:.2%}. About {math.ceil(_ALARMS_FOR_STEADY_RATE / self.fpr):,} would keep it near {self.fpr:.2%}."
        )

    @cached_property
    def _by_group(self) -> dict[int, NDArray[np.float64]]:
        return {group: self.scores[self.groups == group] for group in np.unique(self.groups).tolist()}


def _p_values(usual: NDArray[np.float64], values: NDArray[np.float64]) -> NDArray[np.float64]:
    at_least_as_high = len(usual) - np.searchsorted(usual, values)
    return (1 + at_least_as_high) / (len(usual) + 1)


def require_rate(fpr: float) -> None:
    if not 0 < fpr < 1:
        raise CalibrationError(f"fpr must be between 0 and 1, such as 0.05 for 5%, not {fpr}.")


def require_enough(count: int, fpr: float) -> None:
    require_rate(fpr)
    if 1 / (count + 1) > fpr:
        raise CalibrationError(
            f"{count} inputs are too few for fpr={fpr}: nothing could ever be flagged. It takes at least "
            f"{math.ceil(1 / fpr) - 1}, and about {math.ceil(_ALARMS_FOR_STEADY_RATE / fpr)} for a steady rate. With "
            "harmful classes, only inputs that the victim lets through count."
        )
