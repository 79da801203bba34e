from collections.abc import Mapping, Sequence
from typing import Any, Self

from torch import Tensor

from drr.explanation import Explanation
from drr.guard import Guard
from drr.modality import Batch
from drr.signals import Disagreement, Margin, Sensitivity, Signal
from drr.vision.heatmap import locate
from drr.vision.modality import Images
from drr.vision.probes import Shift, Smooth
from drr.vision.views import Embedding, Pixels


def default_signals(embedding: str | None = Embedding.name) -> list[Signal]:
    view = Embedding(embedding) if embedding else Pixels()
    return [Margin(), Sensitivity(Shift(), "shift"), Sensitivity(Smooth(), "smoothing"), Disagreement(view)]


class ImageGuard(Guard):
    """Flags adversarial inputs to an image classifier.

    `victim` is a transformers or timm hub name or folder, a transformers pipeline, or a module or callable that maps
    float NCHW tensors in [0, 1] to logits or probabilities. For those last two, every image is resized to `shape`
    (channels, height, width), which by default is that of the images given to `fit`.

    `embedding` names the frozen model that gives a second opinion. With None the guard downloads nothing.
    """

    modality: Images

    def __init__(
        self,
        victim: Any,
        signals: Sequence[Signal] | None = None,
        weights: Mapping[str, float] | None = None,
        *,
        shape: Sequence[int] | None = None,
        embedding: str | None = Embedding.name,
    ) -> None:
        super().__init__(Images(victim, shape), default_signals(embedding) if signals is None else signals, weights)

    def fit(self, benign: Any) -> Self:
        shape = self.modality.shape
        try:
            return super().fit(benign)
        except BaseException:
            self.modality.shape = shape  # Images that could not be fitted must not settle it.
            raise

    def _locate(self, batch: Batch[Tensor], explanations: list[Explanation]) -> Sequence[Explanation]:
        return locate(batch, explanations, Smooth())
