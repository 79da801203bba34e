"""The guards that the image recipes measure: the default, and the paper's DRR with its baselines and ablations."""

from collections.abc import Mapping
from dataclasses import dataclass

from torch import Tensor

from drr.autoencoder import Autoencoder, Objective
from drr.core.overlap import digest
from drr.guard import judge_of
from drr.signals import Reconstruction
from drr.vision import Convolutional, Embedding, ImageGuard, Pixels
from drr_lab.vision.bench import Bench

FPR = 0.05
TEMPERATURE = 2.0


def default_guard(bench: Bench) -> ImageGuard:
    """As users get it, except that the sample runs without the embedding, which is a download."""
    guard = ImageGuard(bench.victim, embedding=None if bench.name == "sample" else Embedding.model)
    return guard.fit(bench.training()[0][: bench.profile.fitting_rows]).calibrate(bench.rows("calibration")[0], FPR)


def paper_guard(bench: Bench, method: str) -> ImageGuard:
    """A guard whose one signal is the pixel reconstruction error of `method`, trained on all training rows."""
    # VGG-16 needs more steps than a CPU can give it, so the narrow profiles use the small network everywhere.
    network, counterexamples = (
        (bench.network, bench.data.counterexamples) if bench.profile.full_width else (Convolutional("cnn", 0.25), 3)
    )
    objective = Objective(method, TEMPERATURE, bench.data.margin, bench.data.fidelity, counterexamples)
    signal = _Pretrained(Pixels(), network, objective, bench.profile.schedule)
    images = bench.training()[0]

    def trained() -> Mapping[str, Tensor]:
        logits = bench.cached("training", lambda: {"logits": bench.logits(images / 255)})["logits"]
        return Reconstruction.fit(signal, images.to(bench.device) / 255, logits.to(bench.device))

    state = bench.cached(f"{method}.{digest(repr(signal).encode()):08x}", trained)
    signal.restore({key: tensor.to(bench.device) for key, tensor in state.items()})
    return ImageGuard(bench.victim, [signal]).fit(images[:500]).calibrate(bench.rows("calibration")[0], FPR)


def autoencoder_of(guard: ImageGuard) -> Autoencoder:
    (signal,) = judge_of(guard).detector.signals
    assert isinstance(signal, Reconstruction)
    return signal.autoencoder


@dataclass
class _Pretrained(Reconstruction):
    """Keeps the state that it was given, so that hours of training are cached between runs."""

    def fit(self, observed: Tensor, logits: Tensor) -> dict[str, Tensor]:
        return dict(self.state)
