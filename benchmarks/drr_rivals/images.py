"""Peers for images: ART's feature squeezing and subset scanning, and layer regression written from its paper."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from art.defences.detector.evasion import SubsetScanningDetector
from art.defences.preprocessor import FeatureSqueezing, SpatialSmoothing
from art.estimators.classification import PyTorchClassifier
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from drr import Batch, Guard
from drr.guard import judge_of
from drr.training import Schedule, seeded, train
from drr.vision.modality import pixels
from drr_lab.vision.baselines import largest_change
from drr_rivals.contest import Peer, Scorer
from drr_rivals.outliers import Features, outlier_peers


def image_peers(guard: Guard, victim: nn.Module, images: Tensor, labels: Tensor) -> dict[str, Peer]:
    """`images` are training rows, as floats."""
    assert isinstance(victim, nn.Sequential), "The peers read its layers by position."
    training = [judge_of(guard).detector.batch(list(part)) for part in images.split(200)]
    stages = [index for index, layer in enumerate(victim) if isinstance(layer, nn.MaxPool2d)]
    last = len(victim) - 2
    tapped = {f"stage {number}": index for number, index in enumerate(stages, 1)} | {"last layer": last}

    def layer(index: int, side: int) -> Features:
        return lambda batch: _activations(victim, [*tapped.values()], batch)[index, side]

    def stages_up_to(count: int) -> Features:
        return lambda batch: torch.cat([layer(index, 4)(batch) for index in stages[:count]], 1)

    regressions = {
        f"stages 1 to {count}": layer_regression(stages_up_to(count), layer(last, 1), training)
        for count in range(1, len(stages))
    }
    return outlier_peers({name: layer(index, 1) for name, index in tapped.items()}, training, labels) | {
        "feature_squeezing": _feature_squeezing(),
        "subset_scanning": subset_scanning(victim, tapped, images[:2000]),
        "layer_regression": Peer("re-implementation", regressions),
    }


def _activations(victim: nn.Sequential, tapped: Sequence[int], batch: Batch[Tensor]) -> dict[tuple[int, int], Tensor]:
    """By layer, and by the side that its maps are averaged down to."""

    @torch.no_grad()
    def one_pass() -> dict[tuple[int, int], Tensor]:
        kept, flow = {}, pixels(batch)
        for index, layer in enumerate(victim):
            flow = layer(flow)
            for side in (1, 4) if index in tapped else ():
                small = functional.adaptive_avg_pool2d(flow, min(side, flow.shape[2])) if flow.ndim == 4 else flow
                kept[index, side] = small.flatten(1).cpu()
        return kept

    return batch.once("activations", one_pass)


def layer_regression(shallow: Features, deep: Features, training: Sequence[Batch[Any]]) -> Scorer:
    """Mumcu and Yilmaz 2024: the squared error of a small network that predicts deep features from shallow ones."""
    inputs, targets = (torch.cat([features(batch) for batch in training]) for features in (shallow, deep))
    with seeded(0, inputs.device):
        hidden = nn.Linear(inputs.shape[1], 256), nn.ReLU(), nn.Linear(256, 256), nn.ReLU()
        network = nn.Sequential(nn.BatchNorm1d(inputs.shape[1]), *hidden, nn.Linear(256, targets.shape[1]))
    train(network, lambda x, y: functional.mse_loss(network(x), y), (inputs, targets), Schedule(steps=800))
    return lambda batch: (network(shallow(batch)) - deep(batch)).square().mean(1)


def _feature_squeezing() -> Peer:
    """Xu et al. 2018: the largest L1 change in probabilities under ART's squeezers, alone or in pairs."""
    depths = {f"{bits} bits": FeatureSqueezing((0.0, 1.0), bits) for bits in (1, 3, 4, 5)}
    medians = {f"{side}x{side} median": SpatialSmoothing(side, channels_first=True) for side in (2, 3)}
    squeezers = depths | medians

    def ask(name: str, batch: Batch[Tensor]) -> Tensor:
        squeezed, _ = squeezers[name](pixels(batch).cpu().numpy())
        return batch.ask(list(torch.from_numpy(squeezed).float()))

    def score(names: Sequence[str], batch: Batch[Tensor]) -> Tensor:
        return largest_change(batch.logits, [batch.once(name, partial(ask, name, batch)) for name in names]).cpu()

    choices = [[name] for name in squeezers] + [[depth, median] for depth in depths for median in medians]
    return Peer("ART", {", ".join(names): partial(score, names) for names in choices})


def subset_scanning(victim: nn.Sequential, layers: dict[str, int], background: Tensor) -> Peer:
    device = "gpu" if victim[0].weight.is_cuda else "cpu"
    classes = victim[-1].out_features
    classifier = PyTorchClassifier(victim, nn.CrossEntropyLoss(), background.shape[1:], classes, device_type=device)

    def scan(detector: Any, batch: Batch[Tensor]) -> NDArray[np.float64]:
        return detector.detect(pixels(batch).cpu().numpy())[0]["scores"]

    detector = partial(SubsetScanningDetector, classifier, background.numpy(), verbose=False)
    return Peer("ART", {name: partial(scan, detector(index)) for name, index in layers.items()})
