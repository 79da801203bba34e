"""Judging inputs from many sources together, so that one which cannot be checked fails alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from drr.core.judge import Judge
from drr.core.modality import Modality
from drr.core.streams import chunks
from drr.errors import InputError, VictimError
from drr.result import Label, label_name


@dataclass(frozen=True)
class Verdict:
    """One input's entry in a `Result`, with the names of its labels if the victim has them."""

    adversarial: bool
    p_value: float
    score: float
    label: Label
    label_name: str | list[str] | None
    repaired: Label
    repaired_name: str | list[str] | None


def read_one(modality: Modality[Any], value: Any) -> Any:
    """The item that `value` holds, or the `InputError` that says why it holds none."""
    if isinstance(value, InputError):
        return value
    try:
        (item,) = modality.read([value])
    except InputError as error:
        if error.position is None:  # No one input is to blame.
            raise
        return InputError(f"The {modality.intake.noun} {error.reason}")
    except (ValueError, TypeError) as error:  # A user's own modality may raise these.
        return InputError(f"The {modality.intake.noun} cannot be read: {error}")
    return item


def judge_each(judge: Judge, items: Sequence[Any]) -> list[Verdict | InputError]:
    """A verdict or an error for each result of `read_one`. Raises only if the guard can check nothing at all."""
    readable = (item for item in items if not isinstance(item, InputError))
    outcomes = (outcome for chunk in chunks(readable, judge.modality.batch_size) for outcome in _isolate(judge, chunk))
    return [item if isinstance(item, InputError) else next(outcomes) for item in items]


def _isolate(judge: Judge, items: Sequence[Any]) -> list[Verdict | InputError]:
    try:
        result = judge.check(items)
    except Exception as error:  # A victim may raise anything.
        if len(items) > 1:
            middle = len(items) // 2
            return _isolate(judge, items[:middle]) + _isolate(judge, items[middle:])
        _require_working(judge)
        return [InputError(f"The {judge.modality.intake.noun} could not be checked. {type(error).__name__}: {error}")]
    columns, names = (result.adversarial, result.p_value, result.score, result.label, result.repaired), judge.classes
    return [
        Verdict(flag, p_value, score, label, label_name(label, names), repaired, label_name(repaired, names))
        for flag, p_value, score, label, repaired in zip(*(column.tolist() for column in columns), strict=True)
    ]


def _require_working(judge: Judge) -> None:
    try:
        judge.check(judge.modality.canaries()[:1])
    except Exception as error:
        raise VictimError(f"The guard fails even on an input known to be good: {error!r}") from error
