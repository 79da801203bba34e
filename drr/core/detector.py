"""Everything that `fit` learns: from inputs to a fused score, with no threshold yet."""

import copy
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any

import numpy as np
import torch
from torch import Tensor

from drr.core import inspection
from drr.core.decision import ClassChoice, Decision, choose_decision
from drr.core.fusion import Fusion
from drr.core.modality import Batch, Modality
from drr.core.overlap import Sketch, digest
from drr.core.scores import ScoreFormat, bare_labels
from drr.core.streams import chunks, hold_out, sample
from drr.errors import InputError
from drr.signals import Signal

FEWEST_INPUTS = 20
# Signals are kinder to rows that they learnt from, so their usual range is measured on others.
REFERENCE_SHARE = 0.25
# Bare labels show a victim's classes only as they occur.
_BATCHES_FOR_LABELS = 16


@dataclass(frozen=True)
class Plan:
    """What the guard's owner asked for."""

    signals: Sequence[Signal]
    weights: Mapping[str, float] = field(default_factory=dict)
    harmful: ClassChoice | None = None
    classes: Sequence[str] | None = None
    multi_label: bool | None = None


@dataclass
class Detector:
    modality: Modality[Any]
    score_format: ScoreFormat
    decision: Decision
    signals: Sequence[Signal]
    fusion: Fusion
    seen: Sketch

    @classmethod
    def fit(cls, modality: Modality[Any], plan: Plan, items: Iterable[Any]) -> "Detector":
        """One pass over `items`. The signals given stay as they are; fitted copies go into the detector."""
        digests: list[int] = []
        items = _noting(items, modality, digests)
        items = chain(list(islice(items, 1)), items)  # Reading may settle how many of them a modality holds at once.
        if modality.fit_rows is not None:
            items = sample(items, modality.fit_rows)
        reference: list[Any] = []
        stream = chunks(hold_out(items, reference, REFERENCE_SHARE, modality.reference_rows), modality.batch_size)
        first = next(stream, [])
        if (count := len(first) + len(reference)) < FEWEST_INPUTS:
            raise InputError(f"fit needs at least {FEWEST_INPUTS} inputs, better a thousand, but got {count}.")
        score_format, opening = _first_answers(modality, plan, first, stream)
        decision = opening[0].decision
        inspection.require_steady(opening[0])

        signals = _suited(plan.signals, opening[0], score_format)
        observations, logits = _observe(signals, chain(opening, map(opening[0].of, stream)))
        kept_apart = [opening[0].of(chunk) for chunk in chunks(reference, modality.batch_size)]
        reference_logits = torch.cat([batch.logits for batch in kept_apart])
        inspection.require_single_softmax(torch.cat([logits, reference_logits]), score_format)
        inspection.require_every_kind(torch.cat([logits, reference_logits]), decision, score_format)
        for signal, observed in zip(signals, observations, strict=True):
            joined = torch.cat(observed) if observed else torch.empty(0)
            observed.clear()
            signal.restore(signal.fit(joined, logits))
        return cls(modality, score_format, decision, signals, _fuse(signals, plan, kept_apart), Sketch.of(digests))

    def batch(self, items: Sequence[Any]) -> Batch[Any]:
        return Batch(items, self.modality, self.score_format, self.decision)

    def measure(self, batch: Batch[Any]) -> dict[str, Tensor]:
        """Every signal's values. Gradients pass through those that allow it."""
        for signal in self.signals:
            if any(tensor.device != batch.device for tensor in signal.state.values()):
                signal.restore({key: tensor.to(batch.device) for key, tensor in signal.state.items()})
        return batch.once("measured", lambda: self._measure_in_stages(batch))

    def _measure_in_stages(self, batch: Batch[Any]) -> dict[str, Tensor]:
        if self.fusion.decisive:
            batch.floors = self.fusion.floors(self.decision.outcome(batch.logits))
        measured = _checked(batch, [signal.score(batch) for signal in self.signals])
        if self.fusion.gate is not None:
            is_doubtful = self.fusion.doubts(measured) & self.decision.at_stake(batch.logits).cpu()
            batch.doubtful = torch.where(is_doubtful)[0].tolist()
        measured |= _checked(batch, [signal.follow_up(batch) for signal in self.signals])
        return {name: measured[name] for name in self.fusion.tails}

    def score(self, batch: Batch[Any]) -> Tensor:
        return self.fusion(self.measure(batch), self.decision.outcome(batch.logits))

    def shares(self, batch: Batch[Any]) -> dict[str, Tensor]:
        return self.fusion.shares(self.measure(batch), self.decision.outcome(batch.logits))

    def repair(self, batch: Batch[Any]) -> Tensor:
        """The label of the most telling signal whose second opinion is not the victim's, or else the victim's."""
        shares = self.shares(batch)
        repaired, strongest = batch.label.cpu().clone(), torch.zeros(len(batch))
        for signal in self.signals:
            for name, opinion in signal.opinions(batch).items():
                if name in shares:
                    wins = self.decision.differ(opinion, batch.label).cpu() & (shares[name] > strongest)
                    repaired[wins], strongest = opinion.cpu()[wins], shares[name].where(wins, strongest)
        return repaired


def _noting(items: Iterable[Any], modality: Modality[Any], digests: list[int]) -> Iterator[Any]:
    for item in items:
        digests.append(digest(modality.content(item)))
        yield item


def _first_answers(
    modality: Modality[Any], plan: Plan, first: list[Any], stream: Iterator[list[Any]]
) -> tuple[ScoreFormat, list[Batch[Any]]]:
    """What the victim's answers mean, and the batches that it took to learn that."""
    asked = [(first, answer := modality.query(first))]
    if bare_labels(answer) is not None:
        asked += [(chunk, modality.query(chunk)) for chunk in islice(stream, _BATCHES_FOR_LABELS - 1)]
        answer = [label for _, labels in asked for label in bare_labels(labels) or ()]
    independent = modality.multi_label if plan.multi_label is None else plan.multi_label
    score_format = ScoreFormat.infer(answer, len(first), independent, plan.classes or modality.class_names)
    decision = choose_decision(score_format.independent, score_format.classes, score_format.names, plan.harmful)
    batches = [Batch(chunk, modality, score_format, decision) for chunk, _ in asked]
    for batch, (_, its_answer) in zip(batches, asked, strict=True):
        batch.logits = score_format.logits(its_answer, len(batch)).to(batch.device)
    return score_format, batches


def _suited(signals: Sequence[Signal], opening: Batch[Any], score_format: ScoreFormat) -> list[Signal]:
    if score_format.labels_only:
        signals = [signal for signal in signals if not signal.needs_scores]
        warnings.warn(
            "The victim gives labels only, so the guard cannot see how sure it is. Attacks that stop as soon as the "
            "label flips will mostly pass, unless undoing them flips it back. Return scores if you can.",
            stacklevel=5,
        )
    suited = [copy.copy(each) for signal in signals if (each := signal.suited_to(opening)) is not None]
    if not suited:
        raise InputError("None of this guard's signals can work with this victim and these inputs.")
    for signal in suited:
        signal.decision = opening.decision
    return suited


def _observe(signals: Sequence[Signal], batches: Iterable[Batch[Any]]) -> tuple[list[list[Tensor]], Tensor]:
    observations: list[list[Tensor]] = [[] for _ in signals]
    logits = []
    for batch in batches:
        logits.append(batch.logits)
        for signal, observed in zip(signals, observations, strict=True):
            if (observation := signal.observe(batch)) is not None:
                observed.append(observation)
    return observations, torch.cat(logits)


def _fuse(signals: Sequence[Signal], plan: Plan, batches: Sequence[Batch[Any]]) -> Fusion:
    decision, logits = batches[0].decision, torch.cat([batch.logits for batch in batches])
    if not (at_stake := decision.at_stake(logits).cpu()).sum() > 1:
        raise InputError("The victim lets too few of these inputs through for the guard to learn what is usual.")
    decisive, follow_ups, measured = set[str](), set[str](), []
    for batch in batches:
        parts = []
        for signal in signals:
            first, further = signal.score(batch), signal.follow_up(batch)
            decisive.update(first if signal.decisive else ())
            follow_ups.update(further)
            parts += [first, further]
        measured.append(_checked(batch, parts))
    usual = {name: torch.cat([part[name] for part in measured])[at_stake] for name in measured[0]}
    if len(signals) == len(plan.signals) and (unknown := plan.weights.keys() - usual.keys()):
        raise ValueError(f"There is a weight for {sorted(unknown)}, but the signals are {sorted(usual)}.")
    weights = {name: weight for signal in signals for name, weight in signal.weights.items()} | {**plan.weights}
    return Fusion.fit(usual, weights, decisive, decision.outcome(logits).cpu()[at_stake], follow_ups)


def _checked(batch: Batch[Any], parts: Iterable[Mapping[str, Any]]) -> dict[str, Tensor]:
    measured: dict[str, Tensor] = {}
    for name, raw in (entry for part in parts for entry in part.items()):
        values = (raw if isinstance(raw, Tensor) else torch.tensor(np.asarray(raw))).cpu().double()
        if name in measured:
            raise ValueError(f"Two signals are named {name!r}.")
        if values.shape != (len(batch),):
            raise ValueError(f"The signal {name!r} gave shape {tuple(values.shape)} for {len(batch)} inputs.")
        if not values.isfinite().all():
            raise InputError(f"The signal {name!r} is not finite for some of these inputs, so none is checked.")
        measured[name] = values
    return measured
