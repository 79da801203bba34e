"""The paper's detectors: DRR on pixels, its baselines and its ablations."""

from collections.abc import Mapping
from dataclasses import asdict

import torch
from torch import Tensor

from drr.autoencoder import Objective
from drr.overlap import digest
from drr.signals import Reconstruction
from drr.training import Schedule
from drr.vision import Pixels
from lab.vision.bench import Bench

TEMPERATURE = 2.0


class PaperDetector:
    """Scores an image by its reconstruction error. Trained on the victim's training images, then cached."""

    def __init__(self, bench: Bench, objective: Objective, schedule: Schedule) -> None:
        signal = Reconstruction(Pixels(), bench.network, objective, schedule)

        def trained() -> Mapping[str, Tensor]:
            images = bench.training()[0] / 255
            return signal.fit(images.to(bench.device), bench.logits(images).to(bench.device))

        self.settings = {**asdict(objective), **asdict(schedule)}
        state = bench.cached(f"{objective.method}.{digest(repr(self.settings).encode()):08x}", trained)
        signal.restore({key: tensor.to(bench.device) for key, tensor in state.items()})
        self.bench, self.autoencoder = bench, signal.autoencoder

    @classmethod
    def of(cls, bench: Bench, method: str) -> "PaperDetector":
        counterexamples = min(bench.data.counterexamples, bench.profile.most_counterexamples)
        objective = Objective(method, TEMPERATURE, bench.data.margin, bench.data.fidelity, counterexamples)
        return cls(bench, objective, bench.profile.schedule)

    def errors(self, images: Tensor, logits: Tensor) -> Tensor:
        """Gradients pass through."""
        return self.autoencoder.errors(images, logits - logits.mean(1, keepdim=True))[:, 0]

    @torch.no_grad()
    def __call__(self, images: Tensor) -> Tensor:
        parts = images.to(self.bench.device).split(500)
        return torch.cat([self.errors(part, self.bench.victim(part)) for part in parts]).cpu()
