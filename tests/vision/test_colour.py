"""The default image guard as users get it, on real colour images and a trained victim."""

import numpy as np
import torch
from PIL import Image
from torch.nn import functional

from drr.evaluation.metrics import auc
from drr.training import Schedule, seeded, train
from drr.vision import ImageGuard, Strided
from drr.vision.adaptive import weighted_pgd


def house_numbers(folder, split, count):
    sheet = np.asarray(Image.open(folder / f"svhn/{split}-0.webp").convert("RGB"))[: 32 * count // 100]
    images = torch.tensor(sheet.reshape(-1, 32, 100, 32, 3).transpose(0, 2, 4, 1, 3).reshape(-1, 3, 32, 32)) / 255
    labels = torch.tensor(list(map(int, (folder / f"svhn/{split}-labels.txt").read_text()[:count])))
    order = torch.randperm(count, generator=torch.Generator().manual_seed(0))
    return images[order], labels[order]


def test_attacks_are_caught_and_the_embedding_takes_part(shared_data):
    training, (test, _) = house_numbers(shared_data, "train", 6000), house_numbers(shared_data, "test", 400)
    with seeded(0, torch.device("cpu")):
        victim = Strided(16).classifier((3, 32, 32), 10)
    train(victim, lambda x, y: functional.cross_entropy(victim(x), y), training, Schedule(400, 64, muon_rate=0.07))
    guard = ImageGuard(victim).fit(training[0][:600]).calibrate(test[:200])
    benign, images = guard.check(test[200:]), test[200:240]
    labels = torch.from_numpy(benign.label[:40])
    attacked = guard.check(weighted_pgd(victim, lambda *_: torch.zeros(1), images, labels, 8 / 255, 0, steps=10))
    attacked = attacked[attacked.label != labels.numpy()]
    assert len(attacked) >= 25
    assert attacked.adversarial.mean() > 0.85 > 0.12 > benign.adversarial.mean()
    assert auc(benign.signals["disagreement"], attacked.signals["disagreement"]) > 0.65
