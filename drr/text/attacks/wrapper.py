"""A victim as TextAttack sees it."""

from typing import Any

from torch import Tensor

from drr.text.attacks.library import textattack
from drr.text.attacks.lockstep import ask
from drr.text.modality import Text
from drr.victim import ScoreFormat


class FastWrapper(textattack.models.wrappers.ModelWrapper):
    """For any victim that `TextGuard` takes. TextAttack's own wrapper pads every text to 512 tokens."""

    def __init__(self, victim: Any) -> None:
        modality = Text(victim)
        self.model = modality.victim
        canaries = modality.canaries()
        self._format = ScoreFormat.infer(self.model(canaries), len(canaries))
        self.classes = max(self._format.columns, 2)

    def __call__(self, text_input_list: list[str]) -> Tensor:
        return ask(self._probabilities, text_input_list)

    def _probabilities(self, texts: list[str]) -> Tensor:
        return self._format.logits(self.model(texts), len(texts)).softmax(1)
