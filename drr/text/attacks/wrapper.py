"""A victim as TextAttack sees it."""

from typing import Any

from torch import Tensor

from drr.core.decision import choose_decision
from drr.core.scores import ScoreFormat
from drr.text.attacks.library import textattack
from drr.text.attacks.lockstep import ask
from drr.text.modality import Text


class FastWrapper(textattack.models.wrappers.ModelWrapper):
    """For any victim that `TextGuard` takes. TextAttack's own wrapper pads every text to 512 tokens.

    For a multi-label victim, class 0 is no label, and class 1 + i says that label i is the likeliest.
    """

    def __init__(self, victim: Any) -> None:
        modality = Text(victim)
        self.model = modality.victim
        canaries = modality.canaries()
        self._format = ScoreFormat.infer(
            self.model(canaries), len(canaries), modality.multi_label, modality.class_names
        )
        self._decision = choose_decision(self._format.independent, self._format.classes, None, None)
        self.classes = self._probabilities(list(canaries[:1])).shape[1]

    def __call__(self, text_input_list: list[str]) -> Tensor:
        return ask(self._probabilities, text_input_list)

    def _probabilities(self, texts: list[str]) -> Tensor:
        return self._decision.outcomes(self._format.logits(self.model(texts), len(texts))).softmax(1)
