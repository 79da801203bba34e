from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

Label = int | list[bool]
"""One input's entry in `Result.label`, as plain values."""


@dataclass(frozen=True, eq=False)
class Result:
    """A guard's verdicts. Every array has one entry per input, in order."""

    adversarial: NDArray[np.bool_]
    """`p_value <= fpr`, or `probing`."""
    p_value: NDArray[np.float64]
    """About the share of unattacked inputs of this class that score at least as high. 1 for a harmful class."""
    score: NDArray[np.float64]
    """Higher is more suspicious."""
    label: NDArray[Any]
    """The victim's class index. For a multi-label victim, a row of bools with a column per label."""
    confidence: NDArray[np.float64]
    """The victim's probability for that class, or for the label that it is least sure of."""
    signals: dict[str, NDArray[np.float64]]
    repaired: NDArray[Any]
    """In the form of `label`: the guard's best guess at the true answer. It equals `label` where nothing is flagged."""
    probing: NDArray[np.bool_]
    """Whether a `Monitor` takes it for part of a search. A guard by itself never does."""

    def __len__(self) -> int:
        return len(self.score)

    def __bool__(self) -> bool:
        raise TypeError("A Result is neither true nor false. Read result.adversarial.")

    def __getitem__(self, rows: NDArray[Any] | slice) -> "Result":
        signals = {name: values[rows] for name, values in self.signals.items()}
        return Result(signals=signals, **{column: getattr(self, column)[rows] for column in _COLUMNS})

    @classmethod
    def join(cls, parts: Sequence["Result"]) -> "Result":
        signals = {name: np.concatenate([part.signals[name] for part in parts]) for name in parts[0].signals}
        return cls(signals=signals, **{c: np.concatenate([getattr(part, c) for part in parts]) for c in _COLUMNS})


_COLUMNS = [field.name for field in fields(Result) if field.name != "signals"]


def label_name(label: Label, classes: Sequence[str] | None) -> str | list[str] | None:
    """The name of a class, or the names of the labels that are set. None if the victim names none."""
    if classes is None:
        return None
    return (
        [name for name, is_set in zip(classes, label, strict=True) if is_set]
        if isinstance(label, list)
        else classes[label]
    )


def describe_label(label: Label, classes: Sequence[str] | None) -> str:
    """Such as "1 (POSITIVE)" or "0 (toxic), 4 (insult)"."""
    indices = np.flatnonzero(label).tolist() if isinstance(label, list) else [label]
    return ", ".join(f"{index} ({classes[index]})" if classes else str(index) for index in indices) or "none"
