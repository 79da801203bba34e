"""When an attack has won: goal functions for `textattack.Attack`."""

import sys
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from drr.guard import Guard
from drr.text.attacks.library import no_compatibility_warnings, textattack
from drr.text.attacks.lockstep import ask


class Mistake(textattack.goal_functions.UntargetedClassification):
    """The victim picks a wrong class, with a probability of at least `confidence`."""

    def __init__(self, model_wrapper: Any, confidence: float = 0.0, **options: Any) -> None:
        # Batching is left to the wrapper, which can sort the texts by length.
        with no_compatibility_warnings():
            super().__init__(model_wrapper, **{"model_batch_size": sys.maxsize, **options})
        self.confidence = confidence

    def _is_wrong(self, probabilities: Tensor) -> bool:
        return int(probabilities.argmax()) != self.ground_truth_output

    def _should_skip(self, model_output: Tensor, text: Any) -> bool:
        return self._is_wrong(model_output)

    def _is_goal_complete(self, model_output: Tensor, text: Any) -> bool:
        return self._is_wrong(model_output) and float(model_output.max()) >= self.confidence

    def _get_score(self, model_output: Tensor, text: Any) -> float:
        return float(1 - model_output[self.ground_truth_output])


class Evasion(Mistake):
    """The victim picks a wrong class, and `guard` does not flag the text.

    The attacker always sees the victim's probabilities. With `sees_score` it also sees the guard's score, and lowers
    that once the label has flipped. Without, it sees only the verdict, and pushes the victim on until the flag drops.
    A query is one text, whether the victim answers it or the guard does too.
    """

    def __init__(self, model_wrapper: Any, guard: Guard, sees_score: bool = True, **options: Any) -> None:
        super().__init__(model_wrapper, **options)
        self.sees_score = sees_score
        self._judge = _Judge(guard)
        self._verdicts: dict[str, tuple[float, float]] = {}

    def clear_cache(self) -> None:
        super().clear_cache()
        self._verdicts.clear()

    def _call_model(self, attacked_text_list: list[Any]) -> list[Tensor]:
        outputs = super()._call_model(attacked_text_list)
        # The guard costs several times the victim, and its verdict matters only once the label has flipped.
        flipped = (text.text for text, row in zip(attacked_text_list, outputs, strict=True) if self._is_wrong(row))
        if unjudged := [text for text in dict.fromkeys(flipped) if text not in self._verdicts]:
            self._verdicts.update(zip(unjudged, ask(self._judge, unjudged).tolist(), strict=True))
        return outputs

    def _is_goal_complete(self, model_output: Tensor, text: Any) -> bool:
        if not super()._is_goal_complete(model_output, text):
            return False
        flagged, _ = self._verdicts[text.text]
        return not flagged

    def _get_score(self, model_output: Tensor, text: Any) -> float:
        """From 0 to 1 while only the victim guides the search, 1 to 2 while the guard does, and 2 on success."""
        if self._is_goal_complete(model_output, text):
            return 2.0
        if self.sees_score and self._is_wrong(model_output):
            _, suspicion = self._verdicts[text.text]
            return 1 + 1 / (2 + max(suspicion, 0.0))
        return super()._get_score(model_output, text)


@dataclass(frozen=True)
class _Judge:
    """A guard as an oracle. Those of one guard are equal, so searches in lockstep share their calls."""

    guard: Guard

    def __call__(self, texts: list[str]) -> Tensor:
        result = self.guard.check(texts)
        return torch.from_numpy(np.stack([result.adversarial, result.score], axis=1))
