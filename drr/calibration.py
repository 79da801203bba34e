"""Conformal p-values: a benign input like those calibrated on has `p <= fpr` with probability at most `fpr`."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from drr.errors import CalibrationError

# Scores this close count as tied, so that rounding cannot lift an input above its own duplicates.
TIE = 1e-4


@dataclass(frozen=True)
class Calibration:
    scores: NDArray[np.float64]
    """Of benign inputs, in rising order."""
    fpr: float
    signals: Mapping[str, NDArray[np.float64]]
    """Each signal's values, in rising order. Only explanations read them."""

    @classmethod
    def of(cls, scores: ArrayLike, fpr: float, signals: Mapping[str, ArrayLike] | None = None) -> "Calibration":
        scores = np.sort(scores)
        require_rate(fpr)
        if 1 / (len(scores) + 1) > fpr:
            raise CalibrationError(
                f"{len(scores)} inputs are too few for fpr={fpr}: nothing could ever be flagged. It takes at least "
                f"{math.ceil(1 / fpr) - 1}, and about {math.ceil(20 / fpr)} for a steady rate."
            )
        return cls(scores, float(fpr), {name: np.sort(values) for name, values in (signals or {}).items()})

    def p_values(self, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        return _p_values(self.scores, scores - TIE)

    def signal_p_values(self, name: str, values: NDArray[np.float64]) -> NDArray[np.float64]:
        return _p_values(self.signals[name], values)


def _p_values(benign: NDArray[np.float64], values: NDArray[np.float64]) -> NDArray[np.float64]:
    at_least_as_high = len(benign) - np.searchsorted(benign, values)
    return (1 + at_least_as_high) / (len(benign) + 1)


def require_rate(fpr: float) -> None:
    if not 0 < fpr < 1:
        raise CalibrationError(f"fpr must be between 0 and 1, such as 0.05 for 5%, not {fpr}.")
