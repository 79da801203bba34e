"""One data set made ready for measuring: a trained victim, disjoint rows and cached attacks."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from drr.core.files import replacing
from drr.core.overlap import digest
from drr.vision.networks import Convolutional
from drr_lab.reporting import hardware
from drr_lab.sources import cache_folder
from drr_lab.vision import victims
from drr_lab.vision.data import load_arrays
from drr_lab.vision.settings import DATA_SETS, PROFILES

Split = Literal["calibration", "development", "test"]

# How the data set's test rows, once shuffled, are shared out. The victim trains on none of them.
_SHARES: dict[Split, tuple[float, float]] = {
    "calibration": (0.0, 0.2),
    "development": (0.2, 0.5),
    "test": (0.5, 1.0),
}


@dataclass(frozen=True)
class Attacked:
    """The successes of one attack on images that the victim got right."""

    images: Tensor
    rows: Tensor  # where in its split each one came from
    attempts: int

    def size(self, originals: Tensor) -> dict[str, float]:
        changes = (self.images - originals[self.rows]).flatten(1)
        sizes = {"median_l2": changes.norm(dim=1), "median_linf": changes.abs().amax(1)}
        return {name: round(float(values.median()), 4) for name, values in sizes.items()}


class Bench:
    """Everything is made on first use and cached. Images are float NCHW in [0, 1] on the CPU."""

    def __init__(self, name: str, profile: str = "cpu", source: str | None = None) -> None:
        self.name, self.data, self.profile = name, DATA_SETS[name], PROFILES[profile]
        self.network = Convolutional(self.data.architecture, 1.0 if self.profile.full_width else self.data.narrow)
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.profile_name = profile
        # Work on one copy of a data set is never taken for work on another.
        copy = f"{name}-{digest(bytes(Path(source).resolve())):08x}" if source else name
        self._folder = cache_folder("vision", copy, profile)
        self._arrays = load_arrays(name, source, self._folder.parent / "arrays.npz")
        # TensorFloat-32 would blur the smallest attacks, and make a label depend on its batch.
        torch.backends.cudnn.allow_tf32 = False

    def cached(self, name: str, make: Callable[[], Mapping[str, Tensor]]) -> dict[str, Tensor]:
        """Keep tensors that depend on the victim."""
        return _kept(self.cache_path(name, ".safetensors"), make)

    def cache_path(self, name: str, suffix: str = "") -> Path:
        """One that no other victim shares."""
        head = list(self.victim.parameters())[-1].cpu().numpy().tobytes()
        return self._folder / f"{name}.{digest(head):08x}{suffix}"

    def training(self) -> tuple[Tensor, Tensor]:
        """The victim's training images (uint8) and labels. Detectors are fitted on these too."""
        rows = slice(self.profile.training_rows)
        return self._arrays["train_images"][rows], self._arrays["train_labels"][rows]

    def rows(self, split: Split) -> tuple[Tensor, Tensor]:
        """Benign images and their true labels, misclassified ones included."""
        images, labels = self._arrays["test_images"], self._arrays["test_labels"]
        start, stop = (round(share * len(images)) for share in _SHARES[split])
        rows = np.random.default_rng(0).permutation(len(images))[start:stop]
        return images[rows] / 255, labels[rows]

    def negatives(self, split: Split = "test") -> Tensor:
        """The benign images that attacks are told apart from."""
        return self.rows(split)[0][: self.profile.negatives]

    @cached_property
    def victim(self) -> nn.Module:
        images, labels = self.training()
        torch.manual_seed(0)
        model = self.network.encoder(images.shape[1:], int(labels.max()) + 1).to(self.device)

        def trained() -> dict[str, Tensor]:
            epochs = self.data.epochs[self.profile.full_width]
            rows = images.to(self.device), labels.to(self.device)
            victims.train(model, *rows, epochs=epochs, mirror=self.data.mirror)
            return model.half().state_dict()

        weights = _kept(self._folder / "victim.safetensors", trained)
        model.float().load_state_dict(weights)
        return model.eval().requires_grad_(False)

    @torch.no_grad()
    def logits(self, images: Tensor) -> Tensor:
        logits = torch.cat([self.victim(part.to(self.device)).cpu() for part in images.split(100)])
        return logits - logits.mean(1, keepdim=True)

    def correct(self, split: Split) -> Tensor:
        """Which rows of the split the victim gets right."""
        images, labels = self.rows(split)
        return self.logits(images).argmax(1) == labels

    def attacked(self, attack: str, split: Split = "test") -> Attacked:
        """Attack the negatives in order, until there are enough successes or none are left."""
        settings = digest(repr(self.data.attacks[attack]).encode())
        saved = self.cached(f"{split}.{attack}.{settings:08x}", lambda: self._attack(attack, split))
        # An attack that stopped at the boundary may not cross it under another machine's rounding.
        fooled = self.logits(saved["images"]).argmax(1) != self.rows(split)[1][saved["rows"]]
        return Attacked(saved["images"][fooled], saved["rows"][fooled], int(saved["attempts"]))

    def describe(self) -> dict[str, Any]:
        """The opening of a result file."""
        return {
            "dataset": self.name,
            "title": self.data.title,
            "profile": self.profile_name,
            "hardware": hardware(self.device),
            "victim": {**self.network.settings(), "accuracy": round(float(self.correct("test").double().mean()), 4)},
            "rows": {"training": len(self.training()[1])}
            | {"calibration": len(self.rows("calibration")[1]), "test": len(self.negatives())},
        }

    def _attack(self, attack: str, split: Split) -> dict[str, Tensor]:
        in_table = split == "test" and attack in self.data.paper_attacks
        wanted = self.profile.successes if in_table else self.profile.successes * 2 // 5
        images, labels = self.rows(split)
        found, rows, attempts = [], [], 0
        (candidates,) = torch.where(self.correct(split)[: self.profile.negatives])
        torch.manual_seed(0)
        # Foolbox's DeepFool goes on with a whole batch until its last image is done.
        for batch in candidates.split(600 if self.device.type == "cuda" else 10 if "deepfool" in attack else 50):
            given = images[batch].to(self.device), labels[batch].to(self.device)
            attacked, fooled = self.data.attacks[attack](self.victim, *given)
            found.append(attacked[fooled].cpu())
            rows.append(batch[fooled.cpu()])
            attempts += len(batch)
            if sum(map(len, rows)) >= wanted:
                break
        return {
            "images": torch.cat(found),
            "rows": torch.cat(rows),
            "attempts": torch.tensor(attempts),
        }


def _kept(path: Path, make: Callable[[], Mapping[str, Tensor]]) -> dict[str, Tensor]:
    if not path.exists():
        tensors = {key: tensor.contiguous() for key, tensor in make().items()}
        with replacing(path) as draft:
            save_file(tensors, draft)
    return load_file(path)
