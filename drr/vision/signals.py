"""The image guard's default signals."""

from dataclasses import dataclass

from torch import Tensor

from drr.autoencoder import Dense, Objective
from drr.core.modality import Batch, View
from drr.signals import Disagreement, Instability, Margin, Reconstruction, Sensitivity, Signal
from drr.training import Schedule
from drr.vision.cosines import analyse, band
from drr.vision.modality import pixels
from drr.vision.probes import LowPass, Mirrored, Shifted, Shrinkage
from drr.vision.views import Denoised, Embedding


@dataclass
class LogMargin(Margin):
    """The margin on a log scale. Minimal attacks on pixels end far closer to a tie than any unattacked image."""

    def score(self, batch: Batch[Tensor]) -> dict[str, Tensor]:
        return {"margin": -(1e-3 - super().score(batch)["margin"]).log()}


@dataclass
class Roughness(Signal):
    """The root mean square of what the low-pass filter removes, in grey levels, and never less than `tolerance`.

    It catches attacks so heavy that the victim no longer responds to probes. It cannot tell them from other heavy
    noise, hence the tolerance, which is what Gaussian noise of 8 grey levels gives on a flat colour image.
    """

    tolerance: float = 6.0

    def score(self, batch: Batch[Tensor]) -> dict[str, Tensor]:
        removed = (pixels(batch) - LowPass().images(batch)).flatten(1)
        return {"roughness": (255 * removed.norm(dim=1) / removed.shape[1] ** 0.5).clamp_min(self.tolerance)}


@dataclass
class Grain(Signal):
    """The fine detail in the smoothest 3% of the image, in grey levels, and never less than `tolerance`.

    A picture has plain parts, but an attack with a budget for each pixel spends it everywhere. So this sees an attack
    that the picture's own texture hides from `Roughness`. Its tolerance also stands for noise of 8 grey levels.
    """

    tolerance: float = 4.0

    def score(self, batch: Batch[Tensor]) -> dict[str, Tensor]:
        images = pixels(batch)
        energy = analyse(images, band(images, brightness=range(3, 5))).square().mean(1)
        if min(energy.shape[1:]) > 2:
            energy = energy[:, 1:-1, 1:-1]  # The outer patches are half padding, which is smoother than any picture.
        smoothest = energy.flatten(1).topk(1 + int(0.03 * energy[0].numel()), largest=False).values
        # The value is one patch's. The gradient is that of them all, or it would hide from whoever attacks to test it.
        plainest = smoothest[:, -1].detach() + (smoothest - smoothest.detach()).mean(1)
        return {"grain": (255**2 * plainest).clamp_min(self.tolerance**2).sqrt()}


def default_signals(view: View | None = None) -> list[Signal]:
    view = Denoised(view or Embedding())
    # At this temperature the label feature also shows confidence, which iterated attacks overdo.
    drr = Reconstruction(view, Dense(256), Objective(temperature=4.0, margin=4.0, latent=64), Schedule(300, 64))
    return [
        LogMargin().weighted(margin=2.0),  # It alone sees minimal attacks, while several signals see the others.
        Sensitivity(LowPass(), gated=True).weighted(sensitivity=0.5),  # Harmless noise raises it.
        Instability(Mirrored(Shifted(Shrinkage()))).weighted(instability=1.25),  # The best signal on large images.
        Roughness().weighted(roughness=0.5),  # Noise and a photograph's own texture raise it.
        Grain(),
        drr.weighted(reconstruction=0.75),  # Near chance when there are few images of each class.
        Disagreement(view).weighted(disagreement=0.5),  # Weak where ImageNet's features are, as on house numbers.
    ]
