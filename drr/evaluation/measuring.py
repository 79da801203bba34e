"""One pass over benign inputs and attacks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from drr.calibration import TIE, Calibration
from drr.errors import InputError
from drr.evaluation.outcome import AttackOutcome, Evaluation, Rate
from drr.guard import Guard
from drr.overlap import digest
from drr.result import Result
from drr.streams import chunks

_LENGTH_GROUPS = 5


def evaluate(guard: Guard, benign: Any, attacks: Any, *, examples: int = 4) -> Evaluation:
    """Measure how well `guard` tells attacks from benign inputs that neither `fit` nor `calibrate` has seen.

    `attacks` is one attack, or a mapping from names to attacks. An attack is inputs that fool the victim, in any form
    that `check` takes, or the path of a TextAttack CSV log. The report explains `examples` inputs of each kind.
    """
    calibration = guard.calibration
    notes: list[str] = []
    # Before the long pass, so that a bad log stops the call at once.
    named = {name: _opened(attack) for name, attack in _named(attacks).items()}
    normal = _Pass.over(guard, benign, examples, "benign inputs")
    shown = {"False alarms": normal.flagged}
    outcomes = {}
    for name, attack in named.items():
        inputs = _fooling(guard, attack, name, notes) if hasattr(attack, "true_labels") else attack
        hostile = _Pass.over(guard, inputs, examples, f"successful attacks in {name!r}")
        outcomes[name] = _outcome(normal.result, hostile.result)
        shown |= {f"{name}: caught": hostile.flagged, f"{name}: missed": hostile.passed}

    false_alarms = Rate.of(normal.result.adversarial)
    if guard.detector.seen.overlap(normal.digests) > 0.05:
        notes.append("Some of the benign inputs were given to fit, which makes these figures too good.")
    if false_alarms.low > calibration.fpr + 2 * (calibration.fpr / len(calibration.scores)) ** 0.5:
        notes.append("False alarms exceed the calibrated rate by more than chance. Calibrate on inputs like these.")
    return Evaluation(
        fpr=calibration.fpr,
        false_alarms=false_alarms,
        false_alarms_by_class=_by_class(normal.result, guard.modality.class_names),
        false_alarms_by_length=_by_length(normal.result, normal.lengths),
        attacks=outcomes,
        notes=notes,
        victim=guard.modality.victim_name,
        threshold=_threshold(calibration),
        benign=normal.result,
        examples={title: guard.explain_items(items) for title, items in shown.items() if items},
    )


@dataclass(frozen=True)
class _Pass:
    result: Result
    lengths: list[int | None]
    digests: list[int]
    flagged: list[Any]
    passed: list[Any]
    """With `flagged`, items drawn at random: the extremes would give too good or too bad a picture."""

    @classmethod
    def over(cls, guard: Guard, inputs: Any, examples: int, what: str) -> "_Pass":
        if isinstance(inputs, str) and guard.modality.noun == "text":  # A file's name would be taken for a text.
            raise InputError(f"Pass the {what} as a list of texts, not as {inputs[:60]!r}.")
        modality, generator = guard.modality, np.random.default_rng(0)
        results, lengths, digests = [], [], []
        drawn: dict[bool, list[tuple[float, Any]]] = {True: [], False: []}
        for chunk in chunks(modality.read(inputs), modality.batch_size):
            results.append(guard.check_items(chunk))
            lengths += [modality.length(item) for item in chunk]
            digests += [digest(modality.content(item)) for item in chunk]
            for item, flag in zip(chunk, results[-1].adversarial.tolist(), strict=True):
                drawn[flag].append((generator.random(), item))
            drawn = {flag: sorted(lots, key=lambda lot: lot[0])[:examples] for flag, lots in drawn.items()}
        if not results:
            raise InputError(f"There are no {what} to evaluate.")
        flagged, passed = ([item for _, item in drawn[flag]] for flag in (True, False))
        return cls(Result.join(results), lengths, digests, flagged, passed)


def _named(attacks: Any) -> Mapping[str, Any]:
    if not isinstance(attacks, Mapping):
        return {Path(attacks).stem if _is_log(attacks) else "attacks": attacks}
    if not attacks:
        raise InputError("There are no attacks to evaluate.")
    return {str(name): attack for name, attack in attacks.items()}


def _is_log(attack: Any) -> bool:
    return isinstance(attack, str | PathLike) and str(attack).lower().endswith((".csv", ".csv.gz"))


def _opened(attack: Any) -> Any:
    if not _is_log(attack):
        return attack
    from drr.data import read_attack_log  # It needs an extra.

    return read_attack_log(attack)


def _fooling(guard: Guard, log: Any, name: str, notes: list[str]) -> list[str]:
    """The log's successes that fool this victim too. They may have been made against another."""
    counts = ", ".join(f"{count:,} {outcome}" for outcome, count in log.outcomes.items())
    notes.append(f"The log {name!r} has {counts} rows. Only successes count as attacks.")
    labels: list[int] = []
    for chunk in chunks(guard.modality.read(log.texts), guard.modality.batch_size):
        with guard.turn():
            labels += guard.detector.batch(chunk).logits.argmax(1).tolist()
    fooling = [text for text, label, truth in zip(log.texts, labels, log.true_labels, strict=True) if label != truth]
    if harmless := len(log.texts) - len(fooling):
        notes.append(f"{harmless:,} successes in {name!r} do not fool this guard's victim, and were left out.")
    return fooling


def _outcome(benign: Result, attacks: Result) -> AttackOutcome:
    from drr.metrics import auc, separation  # scikit-learn is slow to import.

    return AttackOutcome(
        caught=Rate.of(attacks.adversarial),
        separation=separation(benign.score, attacks.score),
        max_softmax_auc=auc(-benign.confidence, -attacks.confidence),
        signal_aucs={name: auc(values, attacks.signals[name]) for name, values in benign.signals.items()},
        result=attacks,
    )


def _by_class(result: Result, names: Sequence[str] | None) -> dict[str, Rate]:
    return {
        f"{label}: {names[label]}" if names else str(label): Rate.of(result.adversarial[result.label == label])
        for label in np.unique(result.label).tolist()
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


def _threshold(calibration: Calibration) -> float:
    just_above = calibration.scores + 2 * TIE
    return float(just_above[calibration.p_values(just_above) <= calibration.fpr][0])
