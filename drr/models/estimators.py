"""Victims that answer for themselves: estimators, as in scikit-learn and SetFit, and zero-shot pipelines."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from drr.core.scores import alphabetical
from drr.errors import VictimError
from drr.models.running import evaluating


@dataclass(frozen=True)
class Estimator:
    """Called like a function victim."""

    model: Any
    prepare: Callable[[Any], Any] = list

    @staticmethod
    def fits(victim: Any) -> bool:
        return hasattr(victim, "predict_proba") or (hasattr(victim, "predict") and not callable(victim))

    def __call__(self, inputs: Any) -> Any:
        inputs = self.prepare(inputs)
        if hasattr(self.model, "predict_proba"):
            answer = self.model.predict_proba(inputs)
            return np.stack([each[:, -1] for each in answer], 1) if self._has_a_model_per_label else answer
        if hasattr(self.model, "decision_function"):
            return self.model.decision_function(inputs)
        return [str(label) for label in self.model.predict(inputs)] if self.class_names else self.model.predict(inputs)

    @property
    def class_names(self) -> list[str] | None:
        """SetFit's `labels`, or else `classes_`, unless those are only the indices."""
        names = getattr(self.model, "labels", None) or list(getattr(self._head, "classes_", ()))
        if self._has_a_model_per_label or all(str(name) == str(index) for index, name in enumerate(names)):
            return None
        return list(map(str, names))

    @property
    def multi_label(self) -> bool:
        is_declared = getattr(self._head, "multilabel_", False) or getattr(self.model, "multi_target_strategy", None)
        return bool(is_declared) or self._has_a_model_per_label

    @property
    def _head(self) -> Any:
        model = getattr(self.model, "best_estimator_", self.model)
        return getattr(model, "model_head", model.steps[-1][1] if hasattr(model, "steps") else model)

    @property
    def _has_a_model_per_label(self) -> bool:
        """As `MultiOutputClassifier` has. Its answer is a list, with a table for each label."""
        classes = getattr(self._head, "classes_", None)
        return (
            isinstance(classes, list) and isinstance(classes[0], np.ndarray) and not hasattr(self.model, "model_head")
        )


@dataclass(frozen=True)
class ZeroShot:
    """A zero-shot pipeline with its candidate labels, called like a function victim."""

    pipeline: Any
    labels: tuple[str, ...]
    prepare: Callable[[Any], Any] = list

    @classmethod
    def of(cls, pipeline: Any, classes: Any, prepare: Callable[[Any], Any] = list) -> "ZeroShot":
        if not (labels := pipeline._preprocess_params.get("candidate_labels") or classes):
            raise VictimError(
                "A zero-shot pipeline needs its labels. Build it with candidate_labels=[...], or pass classes=[...]."
            )
        return cls(pipeline, tuple(labels), prepare)

    def __call__(self, inputs: Any) -> Any:
        with evaluating(self.pipeline.model):
            answer = self.pipeline(self.prepare(inputs), candidate_labels=list(self.labels))
        return answer if isinstance(answer, list) else [answer]

    @property
    def class_names(self) -> list[str]:
        return list(alphabetical(self.labels))

    @property
    def multi_label(self) -> bool:
        return bool(self.pipeline._postprocess_params.get("multi_label"))
