"""Evaluating on attacks that the user brings, in any of their forms."""

from collections.abc import Iterable, Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from drr.core.decision import class_index
from drr.core.judge import Judge
from drr.core.scores import ScoreFormat
from drr.errors import InputError, VictimError
from drr.evaluation.measuring import Explain, Trial, measure
from drr.evaluation.outcome import Evaluation


def evaluate(judge: Judge, explain: Explain, benign: Any, attacks: Any, labels: Any, examples: int) -> Evaluation:
    _ = judge.calibration
    named, notes = _named(attacks), list[str]()
    if isinstance(labels, Mapping) and (unknown := set(map(str, labels)) - named.keys()):
        raise InputError(f"There are labels for {sorted(unknown)}, but the attacks are {sorted(named)}.")
    truths = {str(name): own for name, own in labels.items()} if isinstance(labels, Mapping) else None
    # Before the long pass, so that a bad log stops the call at once.
    trials = {
        name: _trial(judge, name, attack, labels if truths is None else truths.get(name), notes)
        for name, attack in named.items()
    }
    return measure(judge, explain, read_many(judge, benign, "unattacked inputs"), trials, examples, notes)


def read_many(judge: Judge, inputs: Any, what: str) -> Iterator[Any]:
    if isinstance(inputs, str) and not judge.modality.intake.file_suffixes:  # A file's name would pass for an input.
        raise InputError(f"Pass the {what} as a list of {judge.modality.intake.noun}s, not as {inputs[:60]!r}.")
    return judge.modality.read(inputs)


def _named(attacks: Any) -> Mapping[str, Any]:
    if isinstance(attacks, Mapping):
        return {str(name): attack for name, attack in attacks.items()}
    return {} if attacks is None else {Path(attacks).stem if _is_log(attacks) else "attacks": attacks}


def _is_log(attack: Any) -> bool:
    return isinstance(attack, str | PathLike) and str(attack).lower().endswith((".csv", ".csv.gz"))


def _trial(judge: Judge, name: str, attack: Any, labels: Any, notes: list[str]) -> Trial:
    score_format = judge.detector.score_format
    if _is_log(attack):
        from drr.data import read_attack_log  # It needs an extra.

        attack = read_attack_log(attack)
    if hasattr(attack, "true_labels"):
        counts = ", ".join(f"{count:,} {outcome}" for outcome, count in attack.outcomes.items())
        notes.append(
            f"The log {name!r} has {counts} rows. Only successes count, and not those that do not fool this victim."
        )
        if labels is None and None not in attack.true_labels and not score_format.independent:
            labels = attack.true_labels
        attack = attack.texts
    items = read_many(judge, attack, f"attacks in {name!r}")
    if labels is None:
        return Trial(items)
    held = list(items)
    labels = labels.tolist() if hasattr(labels, "tolist") else labels
    labels = list(labels) if isinstance(labels, Iterable) and not isinstance(labels, str) else [labels] * len(held)
    if len(labels) != len(held):
        raise InputError(f"{name!r} has {len(held):,} inputs, but {len(labels):,} labels.")
    try:
        return Trial(held, _as_labels(labels, score_format))
    except VictimError as error:
        raise InputError(f"A true label in {name!r} is not known. {error}") from error


def _as_labels(labels: list[Any], score_format: ScoreFormat) -> Tensor:
    count, names = score_format.classes, score_format.names
    if not score_format.independent:
        return torch.tensor([class_index(label, count, names) for label in labels], dtype=torch.int64)
    rows = torch.zeros(len(labels), count, dtype=torch.bool)
    for row, label in zip(rows, labels, strict=True):
        entries = np.atleast_1d(label).tolist()
        if all(isinstance(entry, str) for entry in entries):
            row[[class_index(entry, count, names) for entry in entries]] = True
        elif len(entries) == count and set(entries) <= {0, 1}:
            row[:] = torch.tensor(entries).bool()
        else:
            raise VictimError(
                f"The victim has {count} independent labels. Give their names, or a row of {count} bools."
            )
    return rows
