"""Guard a real model: an ImageNet classifier at full size, on a folder of photographs from its classes."""

import argparse
import re
from pathlib import Path
from typing import Any

import numpy as np
import torch
from timm.data import ImageNetInfo
from torch import Tensor, nn

from drr.vision import ImageGuard
from drr.vision.attacks import Attack
from drr.vision.modality import Images
from drr_lab.reporting import auc_with_interval, hardware, print_table, write_json
from drr_lab.scoring import cell, signal_study
from drr_lab.vision.baselines import feature_squeezing, max_softmax
from drr_lab.vision.guards import FPR
from drr_lab.vision.harmless import flagged_shares

_SHORT_PGD = {"steps": 10, "rel_stepsize": 0.25}
ATTACKS = {
    "fgsm-2": Attack("fgsm-linf", 2 / 255),
    "fgsm-8": Attack("fgsm-linf", 8 / 255),
    "pgd-2": Attack("pgd-linf", 2 / 255, _SHORT_PGD),
    "pgd-8": Attack("pgd-linf", 8 / 255, _SHORT_PGD),
    "deepfool-l2": Attack("deepfool-l2", options={"candidates": 3}),
}
ROWS = {"fit": slice(0, 400), "calibration": slice(400, 550), "test": slice(550, 850)}


def labelled(folder: Path) -> tuple[list[Path], Tensor]:
    """The JPEG files in a fixed random order, and the classes that their paths name, as in n01440764_tench.JPEG."""
    classes = {synset: index for index, synset in enumerate(ImageNetInfo().label_names())}
    named = [
        (path, classes[found[0]])
        for path in sorted(folder.rglob("*"))
        if path.suffix.lower() in (".jpg", ".jpeg")
        and (found := re.search(r"n\d{8}", str(path.relative_to(folder))))
        and found[0] in classes
    ]
    if len(named) < ROWS["test"].stop:
        raise SystemExit(
            f"{folder} needs {ROWS['test'].stop} JPEG files with a synset such as n01440764 in their paths, "
            f"but has {len(named)}."
        )
    paths, labels = zip(*(named[row] for row in np.random.default_rng(0).permutation(len(named))), strict=True)
    return list(paths), torch.tensor(labels)


def measure(victim: str, folder: Path, attempts: int) -> dict[str, Any]:
    paths, labels = labelled(folder)
    framing = Images(victim)
    model, device = framing.victim.requires_grad_(False), framing.device
    # Attacks are made on the cropped pixels. As a plain module, the victim does not resize and crop those again.
    guard = ImageGuard(nn.Sequential(model))
    guard.fit(framing.read(paths[ROWS["fit"]])).calibrate(framing.read(paths[ROWS["calibration"]]), FPR)
    images, labels = torch.stack(list(framing.read(paths[ROWS["test"]]))).cpu(), labels[ROWS["test"]]

    def logits(some: Tensor) -> Tensor:
        return torch.cat([framing.query(list(part)).cpu() for part in some.split(16)])

    def baselines(some: Tensor) -> dict[str, Tensor]:
        return {each.__name__: each(logits, some) for each in (max_softmax, feature_squeezing)}

    benign = guard.check(images)
    negatives = baselines(images) | {"guard": benign.score}
    (correct,) = torch.where(torch.from_numpy(benign.label) == labels)
    torch.manual_seed(0)
    cells = {}
    for name, attack in ATTACKS.items():
        made = [attack(model, images[rows].to(device), labels[rows].to(device)) for rows in correct[:attempts].split(8)]
        attacked = torch.cat([changed[fooled] for changed, fooled in made]).cpu()
        caught = guard.check(attacked)
        assert (caught.label == logits(attacked).argmax(1).numpy()).mean() > 0.9, "The guard sees other pixels."
        positives = baselines(attacked) | {"guard": caught.score}
        cells[name] = {
            "attempts": len(correct[:attempts]),
            "successes": len(attacked),
            "detectors": {detector: cell(negatives[detector], positives[detector]) for detector in negatives},
            "signals": signal_study(guard, benign, caught),
        }
    return {
        "hardware": hardware(device),
        "victim": {"name": Path(victim).name, "accuracy": round(len(correct) / len(labels), 4)},
        "rows": {split: len(paths[rows]) for split, rows in ROWS.items()},
        "fpr": FPR,
        "flagged": flagged_shares(guard, images, benign),
        "attacks": cells,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="of JPEG files, with each one's ImageNet synset in its path")
    parser.add_argument("--victim", default="timm/resnet18.a1_in1k", help="default: %(default)s")
    parser.add_argument("--attempts", type=int, default=56, help="of each attack (default: %(default)s)")
    parser.add_argument("--out", type=Path, default=Path("runs/photographs.json"), help="default: %(default)s")
    options = parser.parse_args()
    result = measure(options.victim, options.folder, options.attempts)
    write_json(options.out, result)
    rows = ([name, *map(auc_with_interval, each["detectors"].values())] for name, each in result["attacks"].items())
    flagged = ", ".join(f"{name} {rate:.1%}" for name, rate in result["flagged"].items())
    header = ["Attack", "Max softmax", "Feature squeezing", "Default guard"]
    print_table(f"AUC for {options.victim}", header, rows, f"Flagged by the guard at fpr={FPR}: {flagged}")
