from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

from torch import Tensor

from drr.explanation import Explanation
from drr.guard import Guard
from drr.modality import Batch, View
from drr.signals import Signal
from drr.victim import lasting_name
from drr.vision.heatmap import ImageExplanation, locate
from drr.vision.modality import Images
from drr.vision.probes import LowPass
from drr.vision.signals import DEFAULT_WEIGHTS, default_signals
from drr.vision.views import Embedding, Pixels


class ImageGuard(Guard):
    """Flags adversarial inputs to an image classifier.

    `victim` is a transformers or timm hub name or folder, a transformers pipeline, or a module or callable that maps
    float NCHW tensors in [0, 1] to logits or probabilities. For those last two, every image is resized to `shape`
    (channels, height, width), which by default is that of the images given to `fit`.

    `embedding` is what DRR and the second opinion look at: a convolutional timm model's name or folder, or any view.
    With None they look at the pixels, and the guard downloads nothing. `signals` replaces the signals altogether.
    """

    modality: Images

    def __init__(
        self,
        victim: Any,
        signals: Sequence[Signal] | None = None,
        weights: Mapping[str, float] | None = None,
        *,
        shape: Sequence[int] | None = None,
        embedding: str | View | None = Embedding.model,
    ) -> None:
        if signals is None:
            view = Embedding(lasting_name(embedding)) if isinstance(embedding, str) else embedding
            signals = default_signals(view or Pixels(16))
            weights = {**DEFAULT_WEIGHTS, **(weights or {})}
        elif embedding != Embedding.model:
            raise ValueError("embedding configures the default signals, so it excludes signals.")
        super().__init__(Images(victim, shape), signals, weights)

    if TYPE_CHECKING:

        def explain(self, inputs: Any) -> list[ImageExplanation]: ...  # type: ignore[override]

    def fit(self, benign: Any) -> Self:
        shape = self.modality.shape
        try:
            return super().fit(benign)
        except BaseException:
            self.modality.shape = shape  # Images that could not be fitted must not settle it.
            raise

    def _locate(self, batch: Batch[Tensor], explanations: list[Explanation]) -> Sequence[Explanation]:
        return locate(batch, explanations, LowPass())
