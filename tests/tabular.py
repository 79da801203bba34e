"""A third modality, written against the public core alone."""

from dataclasses import dataclass

import numpy as np
import torch

import drr
from drr.autoencoder import Dense, Objective
from drr.signals import Disagreement, Margin, Reconstruction, Sensitivity
from drr.training import Schedule

FEATURES = 12
CENTRES = 2.0 * np.eye(3).repeat(4, axis=1)


class Rows(drr.Modality):
    def __init__(self, victim):
        self.victim = victim

    def read(self, inputs):
        return (np.asarray(row, dtype=float) for row in inputs)

    def query(self, items):
        return self.victim(np.stack(items))

    def content(self, item):
        return item.tobytes()

    def canaries(self):
        return list(np.sin(np.arange(5 * FEATURES)).reshape(5, FEATURES))


@dataclass(frozen=True)
class Columns(drr.View):
    def __call__(self, batch):
        return torch.tensor(np.stack(batch.items))


@dataclass(frozen=True)
class Clip(drr.Probe):
    limit: float = 2.0

    def __call__(self, batch):
        return [row.clip(-self.limit, self.limit) for row in batch.items]


def labelled_rows(count, seed):
    generator = np.random.default_rng(seed)
    labels = generator.integers(3, size=count)
    return CENTRES[labels] + 0.6 * generator.normal(size=(count, FEATURES)), labels


def rows(count, seed):
    return labelled_rows(count, seed)[0]


def linear_victim(table):
    """Reads one column in four, which leaves room for attacks."""
    return 3.0 * table[:, ::4]


def row_guard(victim=linear_victim):
    autoencoder = Reconstruction(
        Columns(), Dense(16), Objective(margin=0.8, latent=2), Schedule(steps=80, learning_rate=0.02), 2
    )
    return drr.Guard(Rows(victim), [autoencoder, Disagreement(Columns()), Margin(), Sensitivity(Clip())])


def ready_guard(victim=linear_victim):
    return row_guard(victim).fit(rows(600, seed=0)).calibrate(rows(400, seed=1))
