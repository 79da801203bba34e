"""Everything that `fit` learns: from inputs to a fused score, with no threshold yet."""

import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor

from drr.errors import InputError
from drr.fusion import Fusion
from drr.modality import Batch, Modality
from drr.overlap import Sketch, digest
from drr.signals import Signal
from drr.streams import chunks, hold_out, sample
from drr.victim import ScoreFormat

FEWEST_INPUTS = 20
# Signals are kinder to rows that they learnt from, so their benign range is measured on others.
REFERENCE_SHARE = 0.25
MOST_REFERENCE_ROWS = 500


@dataclass
class Detector:
    modality: Modality[Any]
    score_format: ScoreFormat
    signals: Sequence[Signal]
    fusion: Fusion
    seen: Sketch

    @classmethod
    def fit(
        cls, modality: Modality[Any], signals: Sequence[Signal], weights: Mapping[str, float], items: Iterable[Any]
    ) -> "Detector":
        """One pass over `items`. The signals given stay as they are; fitted copies go into the detector."""
        digests: list[int] = []
        items = _noting(items, modality, digests)
        if modality.fit_rows is not None:
            items = sample(items, modality.fit_rows)
        reference: list[Any] = []
        stream = chunks(hold_out(items, reference, REFERENCE_SHARE, MOST_REFERENCE_ROWS), modality.batch_size)
        first = next(stream, [])
        if (count := len(first) + len(reference)) < FEWEST_INPUTS:
            raise InputError(f"fit needs at least {FEWEST_INPUTS} benign inputs, better a thousand, but got {count}.")
        answer = modality.query(first)
        score_format = ScoreFormat.infer(answer, len(first))
        opening = Batch(first, modality, score_format)
        opening.logits = score_format.logits(answer, len(first)).to(opening.device)

        signals = [copy.copy(signal) for signal in signals]
        _fit_signals(signals, chain([opening], (Batch(chunk, modality, score_format) for chunk in stream)))
        batches = (Batch(chunk, modality, score_format) for chunk in chunks(reference, modality.batch_size))
        measured = [_measure(signals, batch) for batch in batches]
        fusion = Fusion.fit({name: torch.cat([part[name] for part in measured]) for name in measured[0]}, weights)
        return cls(modality, score_format, signals, fusion, Sketch.of(digests))

    def batch(self, items: Sequence[Any]) -> Batch[Any]:
        return Batch(items, self.modality, self.score_format)

    def measure(self, batch: Batch[Any]) -> dict[str, Tensor]:
        """Every signal's values. Gradients pass through those that allow it."""
        for signal in self.signals:
            if any(tensor.device != batch.device for tensor in signal.state.values()):
                signal.restore({key: tensor.to(batch.device) for key, tensor in signal.state.items()})
        return _measure(self.signals, batch)


def _noting(items: Iterable[Any], modality: Modality[Any], digests: list[int]) -> Iterator[Any]:
    for item in items:
        digests.append(digest(modality.content(item)))
        yield item


def _fit_signals(signals: Sequence[Signal], batches: Iterable[Batch[Any]]) -> None:
    observations: list[list[Tensor]] = [[] for _ in signals]
    logits = []
    for batch in batches:
        logits.append(batch.logits)
        for signal, observed in zip(signals, observations, strict=True):
            if (observation := signal.observe(batch)) is not None:
                observed.append(observation)
    for signal, observed in zip(signals, observations, strict=True):
        joined = torch.cat(observed) if observed else torch.empty(0)
        observed.clear()
        signal.restore(signal.fit(joined, torch.cat(logits)))


def _measure(signals: Sequence[Signal], batch: Batch[Any]) -> dict[str, Tensor]:
    measured: dict[str, Tensor] = {}
    for signal in signals:
        for name, raw in signal.score(batch).items():
            values = (raw if isinstance(raw, Tensor) else torch.tensor(np.asarray(raw))).cpu().double()
            if name in measured:
                raise ValueError(f"Two signals are named {name!r}.")
            if values.shape != (len(batch),):
                raise ValueError(f"The signal {name!r} gave shape {tuple(values.shape)} for {len(batch)} inputs.")
            if not values.isfinite().all():
                raise InputError(f"The signal {name!r} is not finite for some of these inputs, so none is checked.")
            measured[name] = values
    return measured
