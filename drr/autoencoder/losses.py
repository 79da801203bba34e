"""The paper's losses. Originals and reconstructions are (N, D); counterexamples are (N, K, D)."""

import torch
from torch import Tensor


def mean_absolute_error(first: Tensor, second: Tensor) -> Tensor:
    return (first - second).abs().mean(-1)


def spread_hinge(counterexamples: Tensor, reconstructions: Tensor, margin: float) -> Tensor:
    """Eq. 7: the two closest counterexamples of an input should be `margin` apart."""
    if counterexamples.shape[1] == 1:  # Two classes leave no pair, so the predicted class joins the set.
        counterexamples = torch.cat([counterexamples, reconstructions[:, None]], 1)
    count = counterexamples.shape[1]
    first, second = torch.triu_indices(count, count, offset=1, device=counterexamples.device)
    closest = mean_absolute_error(counterexamples[:, first], counterexamples[:, second]).amin(1)
    return (margin - closest).relu().mean()


def distance_hinge(counterexamples: Tensor, originals: Tensor, margin: float) -> Tensor:
    """Eq. 8: the counterexample closest to its input should be `margin` away from it."""
    closest = mean_absolute_error(counterexamples, originals[:, None]).amin(1)
    return (margin - closest).relu().mean()
