"""Guard a ResNet-50 on the NIPS 2017 photographs, against attacks that are saved as files, as an upload would be."""

import argparse
import csv
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from drr.vision import ImageGuard
from drr.vision.attacks import Attack
from drr.vision.modality import Images
from drr_lab.reporting import auc_with_interval, hardware, print_table, write_json
from drr_lab.scoring import cell, signal_study
from drr_lab.vision.guards import FPR
from drr_lab.vision.harmless import ENCODINGS, saved_as

# Carried-over attacks are made on this model, which was trained apart from the victim and the guard's embedding.
OTHER_MODEL = "timm/resnet34.a1_in1k"
ATTACKS = {
    "fgsm-8": Attack("fgsm-linf", 8 / 255),
    "pgd-2": Attack("pgd-linf", 2 / 255, {"steps": 3, "rel_stepsize": 0.5}),
    "pgd-8": Attack("pgd-linf", 8 / 255, {"steps": 10, "rel_stepsize": 0.25}),
    "carried-over-16": Attack("pgd-linf", 16 / 255, {"steps": 4, "rel_stepsize": 0.5}),
}
UPLOADS = ("png", "jpeg")
ROWS = {"fit": slice(0, 300), "calibration": slice(300, 600), "dev": slice(600, 800), "test": slice(800, 1000)}
REENCODED = 80


def labelled(folder: Path) -> tuple[list[Path], Tensor]:
    """The competition counts its classes from 1."""
    with (folder / "images.csv").open(encoding="utf-8", newline="") as file:
        rows = sorted(csv.DictReader(file), key=lambda row: row["ImageId"])
    paths = [folder / "images" / f"{row['ImageId']}.png" for row in rows]
    return paths, torch.tensor([int(row["TrueLabel"]) - 1 for row in rows])


def measure(victim: str, folder: Path, split: str, attempts: int) -> dict[str, Any]:
    paths, labels = labelled(folder)
    framing, other = Images(victim), Images(OTHER_MODEL).victim.requires_grad_(False)
    model, device = framing.victim.requires_grad_(False), framing.device

    def crops(rows: str) -> Tensor:
        return saved_as("png", torch.stack(list(framing.read(paths[ROWS[rows]]))).cpu())

    def scores(some: Tensor) -> tuple[Any, dict[str, Any]]:
        result = guard.check(some)
        return result, {"max_softmax": -result.confidence, "guard": result.score}

    # Attacks are made on the cropped pixels. As a plain module, the victim does not resize and crop those again.
    guard = ImageGuard(nn.Sequential(model)).fit(crops("fit")).calibrate(crops("calibration"), FPR)
    images, labels = crops(split), labels[ROWS[split]]
    # An attack in a JPEG is set against ordinary JPEGs, or the guard would be credited with noticing the format.
    benign = {form: scores(saved_as(form, images)) for form in UPLOADS}
    (correct,) = torch.where(torch.from_numpy(benign["png"][0].label) == labels)
    targets, cells = correct[:attempts], dict[str, dict[str, Any]]()
    torch.manual_seed(0)
    for name, attack in ATTACKS.items():
        known = other if name.startswith("carried") else model
        made = [attack(known, images[rows].to(device), labels[rows].to(device))[0].cpu() for rows in targets.split(8)]
        for form, (usual, negatives) in benign.items():
            result, positives = scores(saved_as(form, torch.cat(made)))
            fooled = result.label != labels[targets].numpy()
            cells[f"{name}, {form}"] = {"attempts": len(targets), "successes": int(fooled.sum())}
            if fooled.any():
                cells[f"{name}, {form}"] |= {
                    "detectors": {each: cell(negatives[each], positives[each][fooled]) for each in negatives},
                    "signals": signal_study(guard, usual, result[fooled]),
                }
    others = {form: guard.check(saved_as(form, images[:REENCODED])) for form in ENCODINGS if form not in benign}
    results = {form: result for form, (result, _) in benign.items()} | others
    return {
        "hardware": hardware(device),
        "victim": {"name": Path(victim).name, "accuracy": round(len(correct) / len(labels), 4)},
        "rows": {rows: len(paths[ROWS[rows]]) for rows in ("fit", "calibration", split)},
        "fpr": FPR,
        "flagged": {form: round(float(result.adversarial.mean()), 4) for form, result in results.items()},
        "attacks": cells,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="with the competition's images.csv and images/")
    parser.add_argument("--victim", default="timm/resnet50.a1_in1k", help="default: %(default)s")
    parser.add_argument("--split", choices=["dev", "test"], default="test", help="tune on dev only (default: test)")
    parser.add_argument("--attempts", type=int, default=32, help="of each attack (default: %(default)s)")
    parser.add_argument("--out", type=Path, default=Path("runs/photographs.json"), help="default: %(default)s")
    options = parser.parse_args()
    result = measure(options.victim, options.folder, options.split, options.attempts)
    write_json(options.out, result)
    scored = {name: each["detectors"] for name, each in result["attacks"].items() if each["successes"]}
    rows = ([name, *map(auc_with_interval, each.values())] for name, each in scored.items())
    flagged = ", ".join(f"{name} {rate:.1%}" for name, rate in result["flagged"].items())
    header = ["Attack", "Max softmax", "Default guard"]
    print_table(f"AUC for {options.victim}", header, rows, f"Flagged by the guard at fpr={FPR}: {flagged}")
