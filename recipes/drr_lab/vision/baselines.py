"""Detectors that need no training. Higher is more suspicious."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional

Logits = Callable[[Tensor], Tensor]


def max_softmax(logits: Logits, images: Tensor) -> Tensor:
    """The victim's doubt, as log odds, so that confident answers do not all round to a tie."""
    ranked = logits(images).double().sort(descending=True).values
    return ranked[:, 1:].logsumexp(1) - ranked[:, 0]


def feature_squeezing(logits: Logits, images: Tensor) -> Tensor:
    """Xu et al. 2018, without non-local means: the larger L1 change in probabilities under two squeezers."""
    levels = 1 if images.shape[1] == 1 else 31  # One bit for grey digits, five for colour.
    windows = functional.pad(images, (1, 0, 1, 0), mode="replicate").unfold(2, 2, 1).unfold(3, 2, 1)
    squeezed = (images * levels).round() / levels, windows.flatten(4).kthvalue(3).values
    return largest_change(logits(images), [logits(copy) for copy in squeezed])


def largest_change(logits: Tensor, squeezed: Sequence[Tensor]) -> Tensor:
    """Feature squeezing's score, from the logits under any squeezers."""
    return (torch.stack(tuple(squeezed)).double().softmax(2) - logits.double().softmax(1)).abs().sum(2).amax(0)
