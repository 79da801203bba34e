"""A user's module with its own preprocessing, split as a pretrained model's is."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor

from drr.errors import VictimError
from drr.vision.images import to_picture
from drr.vision.pretrained import Pretrained

_SIDE = 96


class Transformed(Pretrained):
    """The transform is a black box, so its normalisation is measured on flat colours and undone after it has run."""

    def __init__(self, model: Any, transform: Callable[[Any], Any]) -> None:
        super().__init__(model, 3, None)
        self._transform = transform
        self.channels, self._takes_pictures = self._input_form()
        self._on_tensors = self._tensor_steps()
        colours = torch.cat([torch.zeros(1, self.channels), torch.eye(self.channels)])
        black, *primaries = (self._centre(colour) for colour in colours)
        self.framed_channels = len(black)
        if len(black) == self.channels:
            mixing = torch.stack(primaries, 1) - black[:, None]
        else:  # It makes colour grey, or repeats grey.
            mixing = torch.diag(self._centre(torch.ones(self.channels)) - black)
        self._black, self._mixing, self._unmixing = black[:, None, None], mixing, torch.linalg.pinv(mixing)
        self._require_faithful()

    def frame(self, image: Tensor) -> Tensor:
        return _mixed(self._unmixing, self._apply_to(image) - self._black.to(image)).clamp(0, 1)

    def forward(self, images: Tensor) -> Any:
        answer = self.model((_mixed(self._mixing, images) + self._black.to(images)).contiguous())
        return getattr(answer, "logits", answer)

    def _apply_to(self, image: Tensor) -> Tensor:
        """As a picture wherever that loses nothing, since Pillow's resizing rounds differently."""
        is_whole = not image.requires_grad and torch.allclose(255 * image, (255 * image).round(), atol=1e-3)
        if self._takes_pictures and (is_whole or self._on_tensors is None):
            return _tensor_of(self._transform(to_picture(image))).to(image)
        return _tensor_of((self._on_tensors or self._transform)(image.clone())).to(image)

    def _input_form(self) -> tuple[int, bool]:
        """How many channels the transform takes, and whether as a picture."""
        failures = []
        for channels, as_picture in ((3, True), (1, True), (3, False), (1, False)):
            image = _pattern(channels)
            try:
                out = _tensor_of(self._transform(to_picture(image) if as_picture else image))
                if out.ndim == 3 and len(out) in (1, 3) and self._accepts(out):
                    return channels, as_picture
            except Exception as error:  # A transform may raise anything.
                failures.append(error)
        raise VictimError(
            "transform must turn a PIL image or a float CHW tensor into a CHW tensor that the victim takes. "
            + "".join(f"{type(error).__name__}: {error}" for error in failures[:1])
        )

    def _accepts(self, out: Tensor) -> bool:
        """Normalising by one mean suits colour and grey alike, so the victim's first convolution must tell."""
        layers = self.model.modules() if isinstance(self.model, torch.nn.Module) else ()
        first = next((layer for layer in layers if isinstance(layer, torch.nn.Conv2d)), None)
        return first is None or first.in_channels == len(out)

    def _tensor_steps(self) -> Callable[[Tensor], Any] | None:
        """The same steps for a float tensor, which keep its gradients and its finer levels, if they work on one."""
        from torchvision.transforms import Compose

        steps = getattr(self._transform, "transforms", [self._transform])
        on_tensors = Compose([step for step in steps if type(step).__name__ != "ToTensor"])
        image = _pattern(self.channels)
        try:
            expected = _tensor_of(self._transform(to_picture(image)))
            is_alike = (_tensor_of(on_tensors(image)) - expected).abs().mean() < 0.02 * expected.std()
        except Exception:
            return None
        return on_tensors if is_alike else None

    def _centre(self, colour: Tensor) -> Tensor:
        out = self._apply_to(colour[:, None, None].expand(-1, _SIDE, _SIDE))
        return out[:, out.shape[1] // 2, out.shape[2] // 2]

    def _require_faithful(self) -> None:
        image = _pattern(self.channels)
        with torch.random.fork_rng([]):
            first, *again = (self._apply_to(image) for _ in range(12))
        if not all(first.equal(other) for other in again):
            raise VictimError("transform is random. Pass the one for evaluation, without augmentation.")
        rebuilt = _mixed(self._mixing, self.frame(image)) + self._black
        if not self._mixing.any() or (rebuilt - first).abs().mean() > 0.01 * first.std():
            raise VictimError(
                "transform scales each image by its own content, so the guard cannot tell which pixels the victim "
                "sees. Move that step into the victim."
            )


def _pattern(channels: int) -> Tensor:
    steps = torch.linspace(0, 1, _SIDE)
    waves = (7 * steps[:, None] + 11 * steps**2 + torch.arange(channels)[:, None, None]).sin()
    return (128 + 60 * waves).round() / 255


def _mixed(matrix: Tensor, images: Tensor) -> Tensor:
    return torch.einsum("oc,...chw->...ohw", matrix.to(images), images)


def _tensor_of(out: Any) -> Tensor:
    """A Hugging Face processor answers with a batch of one."""
    return torch.as_tensor(out["pixel_values"][0] if isinstance(out, Mapping) else out).float()
