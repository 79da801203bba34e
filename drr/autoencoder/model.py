"""The paper's autoencoder. Its baselines and ablations are settings of the one model."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from math import prod
from typing import NamedTuple

import torch
from torch import Tensor, nn

from drr.autoencoder.labels import random_rivals, relocate, rescale
from drr.autoencoder.losses import distance_hinge, mean_absolute_error, spread_hinge
from drr.core.parts import Part


class Method(NamedTuple):
    semantic_feature: bool
    label_feature: bool
    spread_hinge: bool
    distance_hinge: bool


METHODS = {
    "drr": Method(True, True, True, True),
    "hvr": Method(True, False, False, False),
    "hlr": Method(False, True, False, False),
    "crr0": Method(True, True, False, False),
    "crr1": Method(True, True, True, False),
    "crr2": Method(True, True, False, True),
}


@dataclass(frozen=True)
class Objective(Part):
    """What the autoencoder reads and what it minimises."""

    method: str = "drr"
    temperature: float = 1.0
    """T in Eq. 4."""
    margin: float = 4.0
    """d in Eq. 7 and 8. The default suits standardised sentence embeddings; pixels in [0, 1] want about 0.16."""
    fidelity: float = 3.0
    """Lambda in Eq. 10."""
    counterexamples: int = 3
    """The size of Sigma."""
    latent: int = 64
    """The size of the semantic feature."""

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise ValueError(f"Unknown method {self.method!r}: choose from {', '.join(METHODS)}.")


class Network(Part, ABC):
    """An encoder and a decoder for one family of views."""

    standardise = False
    """Whether each entry of the view is brought to zero mean and unit variance first."""

    @abstractmethod
    def encoder(self, shape: tuple[int, ...], latent: int) -> nn.Module:
        """Maps (N, *shape) to (N, latent)."""

    @abstractmethod
    def decoder(self, code: int, shape: tuple[int, ...]) -> nn.Module:
        """Maps (N, code) to (N, *shape)."""


@dataclass(frozen=True)
class Dense(Network):
    """For embeddings and other flat views."""

    width: int = 512

    # Unit vectors are closer to each other than any margin in the paper.
    standardise = True

    def encoder(self, shape: tuple[int, ...], latent: int) -> nn.Module:
        return nn.Sequential(nn.Flatten(), nn.Linear(prod(shape), self.width), nn.GELU(), nn.Linear(self.width, latent))

    def decoder(self, code: int, shape: tuple[int, ...]) -> nn.Module:
        layers = nn.Linear(code, self.width), nn.GELU(), nn.Linear(self.width, prod(shape))
        return nn.Sequential(*layers, nn.Unflatten(1, shape))


class Autoencoder(nn.Module):
    """Rebuilds a view from its semantic feature and a label feature."""

    mean: Tensor
    scale: Tensor
    logit_scale: Tensor

    def __init__(self, network: Network, objective: Objective, shape: tuple[int, ...], classes: int) -> None:
        super().__init__()
        self.objective = objective
        self.method = METHODS[objective.method]
        self.standardise = network.standardise
        code = objective.latent * self.method.semantic_feature + classes * self.method.label_feature
        self.encoder = network.encoder(shape, objective.latent) if self.method.semantic_feature else None
        self.decoder = network.decoder(code, shape)
        self.register_buffer("mean", torch.zeros(shape))
        self.register_buffer("scale", torch.ones(shape))
        self.register_buffer("logit_scale", torch.ones(()))

    def set_scales(self, views: Tensor, logits: Tensor) -> None:
        self.logit_scale = logits.std().clamp_min(1e-6)
        if self.standardise:
            spread = views.std(0)
            self.mean = views.mean(0)
            # A nearly constant entry would otherwise drown the rest.
            self.scale = spread.clamp_min(spread.median() / 100).where(spread > 0, 1.0)

    def forward(self, views: Tensor, logits: Tensor, rivals: Tensor | None = None) -> Tensor:
        """Decode under the victim's label, then under each rival class: (N, 1 + K, *shape), in standardised units."""
        # HLR decodes the logits themselves.
        own = logits / self.logit_scale if self.encoder is None else rescale(logits, self.objective.temperature)
        labels = own[:, None] if rivals is None else torch.cat([own[:, None], relocate(own, rivals)], 1)
        parts = [labels] if self.method.label_feature else []
        if self.encoder is not None:
            parts.append(self.encoder(self._target(views))[:, None].expand(-1, labels.shape[1], -1))
        return self.decoder(torch.cat(parts, 2).flatten(0, 1)).unflatten(0, labels.shape[:2])

    def errors(self, views: Tensor, logits: Tensor, rivals: Tensor | None = None) -> Tensor:
        """The L2 reconstruction error under the victim's label, then under each rival class: (N, 1 + K)."""
        return (self(views, logits, rivals) - self._target(views)[:, None]).flatten(2).norm(dim=2)

    def loss(self, views: Tensor, logits: Tensor) -> Tensor:
        """Eq. 10, or Eq. 11 to 13 for the ablations."""
        hinged = self.method.spread_hinge or self.method.distance_hinge
        rivals = random_rivals(logits, self.objective.counterexamples) if hinged else None
        decoded = self(views, logits, rivals).flatten(2).float()
        originals, reconstructions, counterexamples = self._target(views).flatten(1), decoded[:, 0], decoded[:, 1:]
        loss = self.objective.fidelity * mean_absolute_error(originals, reconstructions).mean()
        if self.method.spread_hinge:
            loss = loss + spread_hinge(counterexamples, reconstructions, self.objective.margin)
        if self.method.distance_hinge:
            loss = loss + distance_hinge(counterexamples, originals, self.objective.margin)
        return loss

    def _target(self, views: Tensor) -> Tensor:
        return (views - self.mean) / self.scale
