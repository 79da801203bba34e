"""The default image guard as users get it, on real colour images and a trained victim."""

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

from drr.evaluation.metrics import auc
from drr.vision import Convolutional, ImageGuard
from drr.vision.adaptive import weighted_pgd
from drr_lab.sources import REPOSITORY


@pytest.fixture(scope="module")
def house_numbers(shared_data):
    sheet = np.asarray(Image.open(shared_data / "svhn/test-0.webp").convert("RGB"))[: 32 * 10]
    images = torch.tensor(sheet.reshape(-1, 32, 100, 32, 3).transpose(0, 2, 4, 1, 3).reshape(-1, 3, 32, 32)) / 255
    return images[torch.randperm(len(images), generator=torch.Generator().manual_seed(0))]


def test_attacks_are_caught_and_the_embedding_takes_part(house_numbers):
    victim = Convolutional("vgg", 0.25).encoder((3, 32, 32), 10).eval().requires_grad_(False)
    victim.load_state_dict(load_file(REPOSITORY / "recipes/drr_lab/vision/weights/svhn.safetensors"))
    guard = ImageGuard(victim).fit(house_numbers[:600]).calibrate(house_numbers[600:800])
    benign, images = guard.check(house_numbers[800:]), house_numbers[800:840]
    labels = torch.from_numpy(benign.label[:40])
    attacked = guard.check(weighted_pgd(victim, lambda *_: torch.zeros(1), images, labels, 4 / 255, 0, steps=10))
    attacked = attacked[attacked.label != labels.numpy()]
    assert len(attacked) >= 25
    assert attacked.adversarial.mean() > 0.85 > 0.12 > benign.adversarial.mean()
    assert auc(benign.signals["disagreement"], attacked.signals["disagreement"]) > 0.65
