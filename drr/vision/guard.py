from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from torch import Tensor

from drr.core.decision import ClassChoice
from drr.core.modality import Batch, View
from drr.evaluation.auditing import Attacks
from drr.explanation import Explanation
from drr.guard import Guard
from drr.models.hub import lasting_name
from drr.signals import Signal
from drr.vision.auditing import image_attacks
from drr.vision.heatmap import ImageExplanation, locate
from drr.vision.modality import Images
from drr.vision.probes import LowPass
from drr.vision.signals import default_signals
from drr.vision.views import Embedding, Pixels
from drr.vision.witness import GivenWitness, Witness


class ImageGuard(Guard):
    """Flags adversarial inputs to an image classifier.

    `victim` is a transformers or timm hub name or folder, a transformers pipeline, or a module or callable that maps
    float NCHW tensors in [0, 1] to logits or probabilities. For those last two, `transform` is their own preprocessing,
    as a torchvision data set takes it. Without one that settles the size, every image is resized to `shape`
    (channels, height, width), which by default is that of the images given to `fit`.

    `embedding` is what DRR and the second opinion look at: a convolutional timm model's name or folder, or any view.
    With None they look at the pixels, and the guard downloads nothing. `signals` replaces the signals altogether.
    Against attackers who have the guard too, `robust_to` has `fit` train a witness that is stable within that L-inf
    budget. Or `witness` is your own robust module or callable, from the victim's tensors to logits for its classes.
    `harmful`, `classes` and `multi_label` are as for `drr.Guard`.
    """

    def __init__(
        self,
        victim: Any,
        signals: Sequence[Signal] | None = None,
        weights: Mapping[str, float] | None = None,
        *,
        harmful: ClassChoice | None = None,
        classes: Sequence[str] | None = None,
        multi_label: bool | None = None,
        transform: Callable[[Any], Any] | None = None,
        shape: Sequence[int] | None = None,
        embedding: str | View | None = Embedding.model,
        robust_to: float | None = None,
        witness: Callable[[Tensor], Any] | None = None,
    ) -> None:
        if signals is None:
            view = Embedding(lasting_name(embedding)) if isinstance(embedding, str) else embedding
            signals = default_signals(view or Pixels(16))
        elif embedding != Embedding.model:
            raise ValueError("embedding configures the default signals, so it excludes signals.")
        if robust_to is not None and witness is not None:
            raise ValueError("robust_to trains a witness, so it excludes witness.")
        if robust_to is not None or witness is not None:
            signals = [*signals, GivenWitness() if robust_to is None else Witness(robust_to)]
        modality = Images(victim, shape, transform, classes, witness)
        super().__init__(modality, signals, weights, harmful=harmful, classes=classes, multi_label=multi_label)

    if TYPE_CHECKING:

        def explain(self, inputs: Any) -> list[ImageExplanation]: ...  # type: ignore[override]

    def _locate(self, batch: Batch[Tensor], explanations: list[Explanation]) -> Sequence[Explanation]:
        return locate(batch, explanations, LowPass())

    def _attacks(self) -> Attacks:
        return image_attacks()
