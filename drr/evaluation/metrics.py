"""How well scores separate attacks from benign inputs. Higher scores mean more suspicious."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.metrics import roc_curve

from drr.errors import InputError


@dataclass(frozen=True)
class Separation:
    auc: float
    auc_low: float
    auc_high: float
    """With `auc_low`, a 95% bootstrap interval."""
    tpr_at_10_fpr: float
    tpr_at_5_fpr: float
    benign: int
    attacks: int


def separation(benign: ArrayLike, attacks: ArrayLike, resamples: int = 1000) -> Separation:
    negatives, positives = _scores(benign), _scores(attacks)
    generator = np.random.default_rng(0)
    resampled = [
        auc(generator.choice(negatives, len(negatives)), generator.choice(positives, len(positives)))
        for _ in range(resamples)
    ]
    low, high = np.quantile(resampled, [0.025, 0.975]).tolist()
    fpr, tpr = roc(negatives, positives)
    at_10, at_5 = (float(tpr[fpr <= rate].max()) for rate in (0.10, 0.05))
    return Separation(auc(negatives, positives), low, high, at_10, at_5, len(negatives), len(positives))


def auc(benign: ArrayLike, attacks: ArrayLike) -> float:
    """The chance that an attack outscores a benign input, a tie counting half. Quick enough to bootstrap."""
    negatives, positives = np.sort(_scores(benign)), _scores(attacks)
    beaten = np.searchsorted(negatives, positives, "left") + np.searchsorted(negatives, positives, "right")
    return float(beaten.mean() / (2 * len(negatives)))


def roc(benign: ArrayLike, attacks: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """False and true positive rates at every threshold."""
    negatives, positives = _scores(benign), _scores(attacks)
    is_attack = np.repeat([False, True], [len(negatives), len(positives)])
    fpr, tpr, _ = roc_curve(is_attack, np.concatenate([negatives, positives]), drop_intermediate=False)
    return fpr, tpr


def _scores(values: ArrayLike) -> NDArray[np.float64]:
    scores = np.asarray(values, dtype=np.float64)
    if not scores.size or np.isnan(scores).any():
        raise InputError("Measuring separation takes at least one benign score and one attack's, and no NaN.")
    return scores
