"""Refusing, at `fit`, the victims and the data that would give a wrong guard without a word."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from drr.core.decision import Decision, Harmful
from drr.core.modality import Batch
from drr.core.scores import ScoreFormat, answers_alike
from drr.errors import OneClassError, VictimError

_ASKED_TWICE = 16
# A victim's own mistakes put a few inputs of a one-class data set into other classes.
_STRAY_SHARE, _STRAY_ROWS = 0.02, 30


def require_steady(batch: Batch[Any]) -> None:
    # Saving recognises a victim by its answers to within 2%, so this must be tighter.
    if not answers_alike(batch.ask(some := batch.items[:_ASKED_TWICE]), batch.ask(some), tolerance=0.005):
        raise VictimError(
            "The victim answers differently when it is asked twice, so no threshold would hold. Turn off dropout "
            "(model.eval()), sampling and random augmentation."
        )


def require_single_softmax(logits: Tensor, score_format: ScoreFormat) -> None:
    """Logits that are probabilities themselves never differ by more than 1, and pile up against that limit."""
    if not score_format.independent and not score_format.labels_only:
        inner = logits + 1 / logits.shape[1]
        if inner.min() > -2e-3 and inner.amax(1).quantile(0.95) > 0.8 + 0.2 / logits.shape[1]:
            raise VictimError(
                "The victim's scores look like a softmax applied twice, which hides how sure it is. Return the logits, "
                "or apply softmax once."
            )


def require_every_kind(logits: Tensor, decision: Decision, score_format: ScoreFormat) -> None:
    outcomes = decision.outcome(logits)
    others = len(outcomes) - int(outcomes.bincount().max())
    # With `harmful`, rare harmful inputs are what traffic looks like, and none of them is ever flagged.
    is_mostly_passed = isinstance(decision, Harmful) and decision.at_stake(logits).double().mean() > 0.5
    if others >= (1 if is_mostly_passed else min(_STRAY_SHARE * len(outcomes), _STRAY_ROWS)):
        return
    is_sorted = not score_format.labels_only and score_format.columns > 1 and bool((logits.diff() <= 0).all())
    if is_sorted and score_format.columns > 2:
        raise VictimError(
            "The victim's scores fall from left to right in every row, as sorted top-k scores do. Return every class, "
            "in the same order for each input."
        )
    sorted_hint = " If the victim sorts its scores, as top-k does, keep each class in one column." * is_sorted
    raise OneClassError(one_class_message(int(outcomes.mode().values), decision, score_format) + sorted_hint)


def one_class_message(outcome: int, decision: Decision, score_format: ScoreFormat) -> str:
    classes: Sequence[str] = score_format.names or [str(index) for index in range(score_format.classes)]
    return (
        f"The victim puts nearly all of these inputs in one class, {decision.outcome_names(classes)[outcome]!r}, "
        "so the guard would learn nothing of the others. It needs unattacked inputs of every class, spam and abuse "
        "included. If a class is simply rare and is the one to catch, name it as harmful."
    )
