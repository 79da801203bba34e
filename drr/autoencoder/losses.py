"""The paper's losses. Originals and reconstructions are (N, D); counterexamples are (N, K, D)."""

import torch
from torch import Tensor


def mean_absolute_error(first: Tensor, second: Tensor) -> Tensor:
    return (first - second).abs().mean(-1)


def spread_hinge(counterexamples: Tensor, reconstructions: Tensor, margin: float) -> Tensor:
    """Eq. 7: the two closest counterexamples of an input should be `margin` apart."""
    if counterexamples.shape[1] == 1:  # Two classes leave no pair, so the predicted class joins the set.
        counterexamples = torch.cat([counterexamples, reconstructions[:, None]], 1)
    with torch.no_grad():  # Only the closest pair has a gradient, so the others need no graph.
        distances = torch.cdist(counterexamples, counterexamples, p=1)
        distances.diagonal(dim1=1, dim2=2).fill_(torch.inf)
        pairs = torch.unravel_index(distances.flatten(1).argmin(1), distances.shape[1:])
    first, second = _chosen(counterexamples, torch.stack(pairs, 1)).unbind(1)
    return (margin - mean_absolute_error(first, second)).relu().mean()


def distance_hinge(counterexamples: Tensor, originals: Tensor, margin: float) -> Tensor:
    """Eq. 8: the counterexample closest to its input should be `margin` away from it."""
    with torch.no_grad():
        nearest = torch.cdist(originals[:, None], counterexamples, p=1).argmin(2)
    return (margin - mean_absolute_error(_chosen(counterexamples, nearest)[:, 0], originals)).relu().mean()


def _chosen(counterexamples: Tensor, places: Tensor) -> Tensor:
    return counterexamples.gather(1, places[..., None].expand(-1, -1, counterexamples.shape[2]))
