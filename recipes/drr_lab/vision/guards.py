"""The guards that the image recipes measure: the default, and the paper's DRR with its baselines and ablations."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import cast

from torch import Tensor

import drr
from drr.autoencoder import Autoencoder, Objective
from drr.core.overlap import digest
from drr.guard import judge_of
from drr.signals import Reconstruction
from drr.vision import Embedding, ImageGuard, Pixels, Strided
from drr.vision.signals import default_signals
from drr.vision.witness import Witness
from drr_lab.vision.bench import Bench

FPR = 0.05
TEMPERATURE = 4.0


def default_guard(bench: Bench) -> ImageGuard:
    return _ready(bench, ImageGuard(bench.victim, embedding=_embedding(bench)))


def guard_with_pixel_drr(bench: Bench) -> ImageGuard:
    """The default guard, with Table I's DRR in the place of its own."""
    signals = [
        paper_signal(bench, "drr").weighted(**signal.weights) if isinstance(signal, Reconstruction) else signal
        for signal in default_signals(None if _embedding(bench) else Pixels(16))
    ]
    return _ready(bench, ImageGuard(bench.victim, signals))


def _ready(bench: Bench, guard: ImageGuard) -> ImageGuard:
    return guard.fit(bench.training()[0][: bench.profile.fitting_rows]).calibrate(bench.rows("calibration")[0], FPR)


def witnessed_guard(bench: Bench, budget: float, rows: slice = slice(None)) -> ImageGuard:
    """The default guard with `robust_to`, fitted on those of the training rows. It is kept between runs."""
    settings = repr((Witness(budget), rows, bench.name == "sample"))
    folder = bench.cache_path(f"witnessed.{digest(settings.encode()):08x}")
    if not folder.exists():
        guard = ImageGuard(bench.victim, embedding=_embedding(bench), robust_to=budget)
        guard.fit(bench.training()[0][rows]).calibrate(bench.rows("calibration")[0], FPR).save(folder)
    return cast(ImageGuard, drr.load(folder, bench.victim))


def _embedding(bench: Bench) -> str | None:
    """The sample runs with no download."""
    return None if bench.name == "sample" else Embedding.model


def paper_guard(bench: Bench, method: str) -> ImageGuard:
    guard = ImageGuard(bench.victim, [paper_signal(bench, method)])
    return guard.fit(bench.training()[0][:500]).calibrate(bench.rows("calibration")[0], FPR)


def paper_signal(bench: Bench, method: str) -> Reconstruction:
    """The pixel reconstruction error of `method`, trained on all training rows."""
    # VGG-16 needs more steps than a CPU can give it.
    network = bench.network if bench.profile.full_width else Strided()
    objective = Objective(method, TEMPERATURE, bench.data.margin, bench.data.fidelity, bench.data.counterexamples)
    signal = _Pretrained(Pixels(), network, objective, bench.profile.schedule)
    images = bench.training()[0]

    def trained() -> Mapping[str, Tensor]:
        logits = bench.cached("training", lambda: {"logits": bench.logits(images / 255)})["logits"]
        return Reconstruction.fit(signal, images.to(bench.device) / 255, logits.to(bench.device))

    state = bench.cached(f"{method}.{digest(repr(signal).encode()):08x}", trained)
    signal.restore({key: tensor.to(bench.device) for key, tensor in state.items()})
    return signal


def autoencoder_of(guard: ImageGuard) -> Autoencoder:
    (signal,) = judge_of(guard).detector.signals
    assert isinstance(signal, Reconstruction)
    return signal.autoencoder


@dataclass
class _Pretrained(Reconstruction):
    """Keeps the state that it was given, so that hours of training are cached between runs."""

    def fit(self, observed: Tensor, logits: Tensor) -> dict[str, Tensor]:
        return dict(self.state)
