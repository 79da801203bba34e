"""pytorch-ood's detectors, which read a victim's logits or its features in any modality."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import torch
from pytorch_ood.detector import KNN, Mahalanobis, MaxSoftmax
from torch import Tensor

from drr import Batch
from drr_rivals.contest import Peer

Features = Callable[[Batch[Any]], Tensor]


def outlier_peers(layers: Mapping[str, Features], training: Sequence[Batch[Any]], labels: Tensor) -> dict[str, Peer]:
    """Unlike the guard, these get the victim's insides and the true labels of its training rows."""
    mahalanobis, neighbours = {}, {}
    for layer, features in layers.items():
        known = torch.cat([features(batch) for batch in training])
        mahalanobis[layer] = partial(_distance, Mahalanobis(None).fit_features(known, labels), features)
        for k in (k for k in (1, 10, *KNN.hyperparameter_space["k"]) if k < len(known)):
            neighbours[f"{layer}, k={k}"] = partial(_distance, KNN(None, k).fit_features(known, labels), features)
    temperatures = {f"T={temperature}": partial(_doubt, temperature) for temperature in (1, 10, 1000)}
    return {
        "max_softmax": Peer("pytorch-ood", temperatures),
        "mahalanobis": Peer("pytorch-ood", mahalanobis),
        "knn": Peer("pytorch-ood", neighbours),
    }


def _doubt(temperature: float, batch: Batch[Any]) -> Tensor:
    return MaxSoftmax.score(batch.logits.cpu().double(), temperature)


def _distance(detector: Any, features: Features, batch: Batch[Any]) -> Tensor:
    return detector.predict_features(features(batch))
