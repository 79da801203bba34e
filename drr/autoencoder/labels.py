"""The paper's label feature, and the wrong ones that make counterexamples."""

import torch
from torch import Tensor


def rescale(logits: Tensor, temperature: float) -> Tensor:
    """Eq. 4: the label feature."""
    return (logits / temperature).softmax(-1)


def relocate(features: Tensor, targets: Tensor) -> Tensor:
    """Eq. 6: swap each row's largest entry with each of its targets. (N, C) and (N, K) give (N, K, C)."""
    largest, source = features.max(1, keepdim=True)
    copies = features[:, None].expand(-1, targets.shape[1], -1)
    vacated = copies.scatter(2, source.expand_as(targets)[..., None], features.gather(1, targets)[..., None])
    return vacated.scatter(2, targets[..., None], largest.expand_as(targets)[..., None])


def random_rivals(features: Tensor, count: int) -> Tensor:
    """The set Sigma: up to `count` distinct classes per row, never the predicted one."""
    order = torch.rand_like(features).scatter(1, features.argmax(1, keepdim=True), -1.0)
    return order.topk(min(count, features.shape[1] - 1)).indices
