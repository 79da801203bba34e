from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Result:
    """A guard's verdicts. Every array has one entry per input, in order."""

    adversarial: NDArray[np.bool_]
    """`p_value <= fpr`."""
    p_value: NDArray[np.float64]
    """About the share of benign inputs that score at least as high."""
    score: NDArray[np.float64]
    """Higher is more suspicious."""
    label: NDArray[np.int64]
    """The victim's class index."""
    confidence: NDArray[np.float64]
    """The victim's probability for that class."""
    signals: dict[str, NDArray[np.float64]]

    def __len__(self) -> int:
        return len(self.score)

    def __bool__(self) -> bool:
        raise TypeError("A Result is neither true nor false. Read result.adversarial.")

    @classmethod
    def join(cls, parts: Sequence["Result"]) -> "Result":
        columns = [field.name for field in fields(cls) if field.name != "signals"]
        signals = {name: np.concatenate([part.signals[name] for part in parts]) for name in parts[0].signals}
        return cls(signals=signals, **{c: np.concatenate([getattr(part, c) for part in parts]) for c in columns})

    @classmethod
    def empty(cls, signals: Sequence[str]) -> "Result":
        none = np.empty(0)
        return cls(none.astype(bool), none, none, none.astype(np.int64), none, dict.fromkeys(signals, none))
