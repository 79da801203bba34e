"""One pass over unattacked inputs and attacks."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress, pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from drr.core.detector import Detector
from drr.core.judge import Judge
from drr.core.overlap import digest
from drr.core.streams import chunks
from drr.errors import InputError
from drr.evaluation.findings import AttackOutcome, Rate
from drr.evaluation.outcome import Evaluation
from drr.explanation import Explanation
from drr.result import Result, describe_label

Explain = Callable[[Sequence[Any]], Sequence[Explanation]]

_LENGTH_GROUPS = 5


@dataclass(frozen=True)
class Trial:
    """One attack's inputs, as the modality has read them."""

    items: Iterable[Any]
    truth: Tensor | None = None
    """Their true labels, if known."""


def measure(
    judge: Judge, explain: Explain, benign: Iterable[Any], trials: Mapping[str, Trial], examples: int, notes: list[str]
) -> Evaluation:
    calibration, detector = judge.calibration, judge.detector
    normal = _Pass.over(judge, Trial(benign), examples)
    if normal.result is None:
        raise InputError(f"There are no unattacked inputs{' that the victim lets through' * bool(normal.counts)}.")
    if blocked := normal.counts.count(False):
        notes.append(f"The victim blocks {blocked:,} unattacked inputs. Those are never flagged, and were left out.")
    shown, outcomes, resisted = {"False alarms": normal.flagged}, {}, {}
    for name, trial in trials.items():
        hostile = _Pass.over(judge, trial, examples)
        if not hostile.counts:
            raise InputError(f"There are no attacks in {name!r} to evaluate.")
        if hostile.result is None:
            resisted[name] = len(hostile.counts)
        else:
            outcomes[name] = _outcome(detector, normal.result, hostile.result, np.array(hostile.counts), trial.truth)
            shown |= {f"{name}: caught": hostile.flagged, f"{name}: missed": hostile.passed}

    false_alarms = Rate.of(normal.result.adversarial)
    if detector.seen.overlap(normal.digests) > 0.05:
        notes.append("Some of the unattacked inputs were given to fit, which makes these figures too good.")
    if false_alarms.low > calibration.fpr + 2 * (calibration.fpr / len(calibration.scores)) ** 0.5:
        notes.append("False alarms exceed the calibrated rate by more than chance. Calibrate on inputs like these.")
    return Evaluation(
        fpr=calibration.fpr,
        false_alarms=false_alarms,
        false_alarms_by_class=_by_class(normal.result, judge.classes),
        false_alarms_by_length=_by_length(normal.result, normal.lengths),
        attacks=outcomes,
        resisted=resisted,
        notes=notes,
        victim=judge.modality.victim_name,
        thresholds=calibration.thresholds,
        benign=normal.result,
        examples={title: explain(items) for title, items in shown.items() if items},
    )


@dataclass(frozen=True)
class _Pass:
    counts: list[bool]
    """For each input: whether it could be flagged and, if its true label is known, fools the victim."""
    result: Result | None
    """For those that count, like all that follows."""
    lengths: list[int | None]
    digests: list[int]
    flagged: list[Any]
    passed: list[Any]
    """With `flagged`, items drawn at random: the extremes would give too good or too bad a picture."""

    @classmethod
    def over(cls, judge: Judge, trial: Trial, examples: int) -> "_Pass":
        modality, decision, generator = judge.modality, judge.detector.decision, np.random.default_rng(0)
        counts: list[bool] = []
        results, lengths, digests = [], [], []
        drawn: dict[bool, list[tuple[float, Any]]] = {True: [], False: []}
        for chunk in chunks(trial.items, modality.batch_size):
            with judge.turn():
                batch = judge.detector.batch(chunk)
                wanted = decision.at_stake(batch.logits).cpu()
                if trial.truth is not None:
                    wanted &= decision.differ(batch.label.cpu(), trial.truth[len(counts) :][: len(chunk)])
                counts += wanted.tolist()
                if not wanted.any():
                    continue
                results.append(judge.judge(batch.only(wanted)))
            kept = list(compress(chunk, wanted.tolist()))
            lengths += [modality.length(item) for item in kept]
            digests += [digest(modality.content(item)) for item in kept]
            for item, flag in zip(kept, results[-1].adversarial.tolist(), strict=True):
                drawn[flag].append((generator.random(), item))
            drawn = {flag: sorted(lots, key=lambda lot: lot[0])[:examples] for flag, lots in drawn.items()}
        flagged, passed = ([item for _, item in drawn[flag]] for flag in (True, False))
        return cls(counts, Result.join(results) if results else None, lengths, digests, flagged, passed)


def _outcome(detector: Detector, benign: Result, attacks: Result, fooled: Any, truth: Tensor | None) -> AttackOutcome:
    from drr.evaluation.metrics import auc, separation  # scikit-learn is slow to import.

    wrong = None if truth is None else detector.decision.differ(torch.from_numpy(attacks.repaired), truth[fooled])
    return AttackOutcome(
        fooled=None if truth is None and fooled.all() else Rate.of(fooled),
        caught=Rate.of(attacks.adversarial),
        repaired=None if wrong is None else Rate.of(~wrong.numpy()),
        separation=separation(benign.score, attacks.score),
        max_softmax_auc=auc(-benign.confidence, -attacks.confidence),
        signal_aucs={name: auc(values, attacks.signals[name]) for name, values in benign.signals.items()},
        result=attacks,
    )


def _by_class(result: Result, names: Sequence[str] | None) -> dict[str, Rate]:
    labels, places = np.unique(result.label, axis=0, return_inverse=True)
    return {
        describe_label(label, names): Rate.of(result.adversarial[places.ravel() == place])
        for place, label in enumerate(labels.tolist())
    }


def _by_length(result: Result, lengths: Sequence[int | None]) -> dict[str, Rate]:
    if None in lengths:
        return {}
    words = np.array(lengths)
    starts = np.unique(np.quantile(words, np.arange(_LENGTH_GROUPS) / _LENGTH_GROUPS, method="lower")).tolist()
    return {
        f"{start} to {end - 1} words" if end - start > 1 else f"{start} word{'s' * (start != 1)}": Rate.of(
            result.adversarial[(words >= start) & (words < end)]
        )
        for start, end in pairwise([*starts, int(words.max()) + 1])
    }
