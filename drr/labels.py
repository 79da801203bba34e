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


def likeliest_rivals(logits: Tensor, count: int) -> Tensor:
    """Up to `count` classes per row that come next after the predicted one."""
    others = logits.scatter(1, logits.argmax(1, keepdim=True), -torch.inf)
    return others.topk(min(count, logits.shape[1] - 1)).indices


def lead(scores: Tensor, labels: Tensor) -> Tensor:
    """How far each row's score for its label is above its best other score. Negative when another class wins."""
    best_other = scores.scatter(1, labels[:, None], -torch.inf).amax(1)
    return scores.gather(1, labels[:, None])[:, 0] - best_other
