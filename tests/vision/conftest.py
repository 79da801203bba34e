import pytest
import torch
from sklearn.datasets import load_digits
from torch import nn
from torch.nn import functional

from drr.training import Schedule, seeded, train
from drr.vision import ImageGuard


@pytest.fixture(scope="session")
def digits():
    """scikit-learn's digits at 16 px, on the grid of uint8, as (images, labels) for each use."""
    data = load_digits()
    order = torch.randperm(len(data.target), generator=torch.Generator().manual_seed(0))
    images = functional.interpolate(torch.tensor(data.images).float()[order, None] / 16, 16, mode="bilinear")
    images, labels = (images * 255).round() / 255, torch.tensor(data.target)[order]
    rows = {"train": slice(900), "calibration": slice(900, 1300), "test": slice(1300, None)}
    return {name: (images[part], labels[part]) for name, part in rows.items()}


@pytest.fixture(scope="session")
def victim(digits):
    with seeded(0, torch.device("cpu")):
        model = nn.Sequential(
            *(nn.Conv2d(1, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2)),
            *(nn.Conv2d(8, 16, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(256, 10)),
        )
    schedule = Schedule(steps=300, batch_size=32, learning_rate=0.02)
    train(model, lambda images, labels: functional.cross_entropy(model(images), labels), digits["train"], schedule)
    return model


@pytest.fixture(scope="session")
def guard(victim, digits):
    return ImageGuard(victim, embedding=None).fit(digits["train"][0]).calibrate(digits["calibration"][0])


@pytest.fixture(scope="session")
def correct(victim, digits):
    """Sixty test images that the victim gets right, and their labels."""
    images, labels = digits["test"]
    right = victim(images).argmax(1) == labels
    return images[right][:60], labels[right][:60]
