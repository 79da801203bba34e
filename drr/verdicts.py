"""Judging inputs from many sources together, so that one which cannot be checked fails alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from drr.errors import InputError, VictimError
from drr.guard import Guard
from drr.modality import Modality
from drr.streams import chunks


@dataclass(frozen=True)
class Verdict:
    """One input's entry in a `Result`."""

    adversarial: bool
    p_value: float
    score: float
    label: int


def read_one(modality: Modality[Any], value: Any) -> Any:
    """The item that `value` holds, or the `InputError` that says why it holds none."""
    if isinstance(value, InputError):
        return value
    try:
        (item,) = modality.read([value])
    except InputError as error:
        if error.position is None:  # No one input is to blame.
            raise
        return InputError(f"The {modality.noun} {error.reason}")
    return item


def judge_each(guard: Guard, items: Sequence[Any]) -> list[Verdict | InputError]:
    """A verdict or an error for each result of `read_one`. Raises only if the guard can check nothing at all."""
    readable = (item for item in items if not isinstance(item, InputError))
    outcomes = (outcome for chunk in chunks(readable, guard.modality.batch_size) for outcome in _isolate(guard, chunk))
    return [item if isinstance(item, InputError) else next(outcomes) for item in items]


def _isolate(guard: Guard, items: Sequence[Any]) -> list[Verdict | InputError]:
    try:
        result = guard.check_items(items)
    except Exception as error:  # A victim may raise anything.
        if len(items) > 1:
            middle = len(items) // 2
            return _isolate(guard, items[:middle]) + _isolate(guard, items[middle:])
        _require_working(guard)
        return [InputError(f"The {guard.modality.noun} could not be checked. {type(error).__name__}: {error}")]
    columns = (result.adversarial, result.p_value, result.score, result.label)
    return [Verdict(*row) for row in zip(*(column.tolist() for column in columns), strict=True)]


def _require_working(guard: Guard) -> None:
    try:
        guard.check_items(guard.modality.canaries()[:1])
    except Exception as error:
        raise VictimError(f"The guard fails even on an input known to be good: {error!r}") from error
