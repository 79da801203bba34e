"""Reading a victim's answers, whatever their form, as logits."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from drr.core.parts import Part
from drr.errors import VictimError

# Near where float32 probabilities underflow. Logits get the same floor, so every form gives the same verdicts.
LOG_PROBABILITY_FLOOR = -80.0
# The lead that a bare label stands for.
_LABEL_LEAD = 4.0


def answers_alike(logits: Tensor, expected: Tensor, tolerance: float = 0.02) -> bool:
    """By default loose enough for other hardware, and far too tight for other weights."""
    same_shape = logits.shape == expected.shape
    return same_shape and bool((logits.cpu() - expected.cpu()).norm() <= tolerance * expected.cpu().norm())


def alphabetical(names: Any) -> tuple[str, ...]:
    return tuple(sorted(map(str, names), key=lambda name: (name.casefold(), name)))


@dataclass(frozen=True)
class ScoreFormat(Part):
    """What a victim's columns mean. Settled once, at `fit`, so that no verdict depends on its batch."""

    columns: int
    probabilities: bool
    independent: bool = False
    """Whether each column is a label of its own, and not one of several classes that compete."""
    names: tuple[str, ...] | None = None
    labels_only: bool = False

    @property
    def classes(self) -> int:
        return self.columns if self.independent else max(self.columns, 2)

    @classmethod
    def infer(
        cls, answer: Any, rows: int, independent: bool = False, names: Sequence[str] | None = None
    ) -> "ScoreFormat":
        """`independent` and `names` are what the victim or its owner says."""
        names = tuple(names) if names else None
        if (labels := bare_labels(answer)) is not None:
            if isinstance(labels[0], str):
                names = names or alphabetical(set(labels))
            return cls(len(names) if names else max(int(max(labels)) + 1, 2), False, False, names, labels_only=True)
        if (named := _named_rows(answer)) is not None:
            names = alphabetical(named[0])
        scores = _table(answer, rows, names)
        _refuse_misleading(scores, independent)
        # The slack admits probabilities that a remote model has rounded.
        sums_to_one = independent or scores.shape[1] == 1 or bool(((scores.sum(1) - 1).abs() < 0.05).all())
        if (in_unit_range := bool(((scores >= 0) & (scores <= 1)).all())) and not sums_to_one:
            raise VictimError(
                "The victim's scores lie between 0 and 1 but do not sum to 1. If each is a label of its own (a "
                "sigmoid), pass multi_label=True. If they are the top few of many classes, return every class."
            )
        if scores.shape[1] == 1 and names and len(names) == 1:  # The score of one label, against its absence.
            names = names if independent else (f"not {names[0]}", names[0])
        found = cls(scores.shape[1], in_unit_range, independent, names)
        if names and len(names) != found.classes:
            raise VictimError(f"There are {len(names)} class names, but the victim has {found.classes} classes.")
        return found

    def logits(self, answer: Any, rows: int) -> Tensor:
        """A column per class. Where classes compete, each row has a mean of zero. Gradients pass through."""
        if self.labels_only:
            answer = self._one_hot(answer)
        scores = _table(answer, rows, self.names and self.names[-self.columns :])
        if scores.shape[1] != self.columns:
            raise VictimError(f"The victim returned {scores.shape[1]} scores per input, but {self.columns} at fit.")
        if self.probabilities and ((scores < 0) | (scores > 1.001)).any():
            raise VictimError("The victim returned probabilities at fit, but now scores outside 0 to 1.")
        if self.independent:
            scores = scores.clamp_max(1).logit() if self.probabilities else scores
            return scores.clamp(LOG_PROBABILITY_FLOOR, -LOG_PROBABILITY_FLOOR).float()
        if self.probabilities:
            scores = torch.cat([1 - scores, scores], 1) if self.columns == 1 else scores
            scores = scores.clamp_min(1e-300).log()
        elif self.columns == 1:
            scores = torch.cat([torch.zeros_like(scores), scores], 1)
        logits = scores.log_softmax(1).clamp_min(LOG_PROBABILITY_FLOOR)
        return (logits - logits.mean(1, keepdim=True)).float()

    def _one_hot(self, answer: Any) -> Tensor:
        if (labels := bare_labels(answer)) is None:
            raise VictimError("The victim returned labels at fit, but now something else.")
        indices: dict[Any, int] = {index: index for index in range(self.columns)}
        indices |= {name: index for index, name in enumerate(self.names or ())}
        if unknown := [label for label in labels if label not in indices]:
            raise VictimError(
                f"The victim returned the label {unknown[0]!r}, which the guard does not know. Labels are names, or "
                "indices from 0 up. Name them all with classes=[...], and fit again."
            )
        return _LABEL_LEAD * torch.eye(self.columns)[[indices[label] for label in labels]]


def bare_labels(answer: Any) -> list[Any] | None:
    """The answer as a list, if it holds a name, an index or a bool for each input and no scores."""
    entries = answer.tolist() if hasattr(answer, "tolist") and getattr(answer, "ndim", 1) == 1 else answer
    if isinstance(entries, list | tuple) and entries:
        for kind in (str, int | np.integer | np.bool_):
            if all(isinstance(entry, kind) for entry in entries):
                return list(entries)
    return None


def _named_rows(answer: Any) -> list[dict[str, Any]] | None:
    """Each input's scores by class name, if the answer names them."""
    if not isinstance(answer, list | tuple) or not answer:
        return None
    rows = []
    pairs: Iterable[tuple[Any, Any]]
    for row in answer:
        if isinstance(row, Mapping) and "label" in row and isinstance(row["label"], str):
            raise VictimError(
                "The victim returned only its top class. Return one row of class scores per input (top_k=None for a "
                "pipeline), or plain labels."
            )
        if isinstance(row, Mapping):  # A zero-shot pipeline's answer, or names with their scores.
            pairs = (
                zip(row["labels"], row["scores"], strict=True) if {"labels", "scores"} <= row.keys() else row.items()
            )
        elif isinstance(row, list | tuple) and row and all(_is_ranked(entry) for entry in row):
            pairs = ((entry["label"], entry["score"]) for entry in row)
        else:
            return None
        rows.append({str(name): score for name, score in pairs})
    return rows


def _is_ranked(entry: Any) -> bool:
    return isinstance(entry, Mapping) and {"label", "score"} <= entry.keys()


def _table(answer: Any, rows: int, names: Sequence[str] | None) -> Tensor:
    if (named := _named_rows(answer)) is not None:
        if any(row.keys() != set(names or ()) for row in named):
            raise VictimError(
                "The victim names different classes from one answer to the next, as it does when it returns only "
                "the top few. Return a score for every class (top_k=None for a pipeline)."
            )
        answer = [[row[name] for name in names or ()] for row in named]
    try:
        scores = answer if isinstance(answer, Tensor) else torch.tensor(np.asarray(answer))
    except (TypeError, ValueError, RuntimeError) as error:
        raise VictimError(f"The victim must return one row of class scores per input: {error}") from error
    if scores.ndim == 1:
        scores = scores[:, None]
    if scores.ndim != 2 or len(scores) != rows or not scores.shape[1]:
        raise VictimError(f"The victim returned scores of shape {tuple(scores.shape)} for {rows} inputs.")
    scores = scores.cpu().double()
    # Minus infinity is the log of a saturated probability, unless it fills the row.
    if not scores.amax(1).isfinite().all():
        raise VictimError("The victim returned NaN or infinite scores, so these inputs cannot be checked.")
    return scores


def _refuse_misleading(scores: Tensor, independent: bool) -> None:
    """Numbers that could pass for logits or probabilities, but are neither."""
    lowest, highest = (float(bound) for bound in scores.detach().aminmax())
    if scores.shape[1] == 1 and scores.equal(scores.round()) and (lowest >= 0 or (scores.abs() == 1).all()):
        raise VictimError(
            "The victim returned whole numbers, which look like class labels. Return its logits or probabilities, "
            "or else the labels as integers or names."
        )
    alone = independent or scores.shape[1] == 1
    sums_to_100 = bool(((scores.sum(1) - 100).abs() < 5).all())
    if lowest >= 0 and highest <= 100.01 and (sums_to_100 or highest > (1.001 if alone else 50)):
        raise VictimError(
            f"The victim's scores run from {lowest:.3g} to {highest:.3g}, which fits neither probabilities nor logits. "
            "Divide percentages by 100. A regression head or a rating has no classes: return its distance from your "
            "threshold."
        )
