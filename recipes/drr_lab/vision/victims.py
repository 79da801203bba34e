"""Train the classifiers that the image recipes attack."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.optim.lr_scheduler import LinearLR, LRScheduler, OneCycleLR

from drr.training.muon import Muon
from drr_lab.precision import mixed_precision


@torch.enable_grad()
def train(model: nn.Module, images: Tensor, labels: Tensor, *, epochs: int, mirror: bool) -> None:
    """Plain supervised training on uint8 images, with no defence of any kind."""
    batch_size = 256 if len(images) > 5000 else 32
    steps = len(images) // batch_size
    schedules = _schedules(model, epochs * steps)
    model.train()
    for _ in range(epochs):
        order = torch.randperm(len(images), device=images.device)[: steps * batch_size]
        augmented = _augment(images[order], mirror).split(batch_size)
        for batch, targets in zip(augmented, labels[order].split(batch_size), strict=True):
            model.zero_grad()
            with mixed_precision(images.device):
                loss = functional.cross_entropy(model(batch / 255), targets)
            loss.backward()
            for schedule in schedules:
                schedule.optimizer.step()
                schedule.step()
    model.eval()


def _schedules(model: nn.Module, steps: int) -> list[LRScheduler]:
    """Muon for the convolutions, at a falling rate, and SGD under one cycle for the rest."""
    convolutions = [weights for weights in model.parameters() if weights.ndim == 4]
    others = [weights for weights in model.parameters() if weights.ndim < 4]
    sgd = torch.optim.SGD(others, lr=0.1, momentum=0.9, weight_decay=5e-4, nesterov=True, fused=others[0].is_cuda)
    return [LinearLR(Muon(convolutions, lr=0.06), 1.0, 0.0, steps), OneCycleLR(sgd, 0.15, total_steps=steps)]


def _augment(images: Tensor, mirror: bool) -> Tensor:
    """Shift each image by up to an eighth of its size, and mirror half of them if asked."""
    count, _, height, width = images.shape

    def shifted(size: int) -> Tensor:
        shift = torch.randint(-(size // 8), size // 8 + 1, (count, 1), device=images.device)
        return (torch.arange(size, device=images.device) + shift).clamp(0, size - 1)

    rows, columns = shifted(height), shifted(width)
    if mirror:
        columns[::2] = columns[::2].flip(1)
    images = images.gather(2, rows[:, None, :, None].expand_as(images))
    return images.gather(3, columns[:, None, None, :].expand_as(images))
