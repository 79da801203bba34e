"""Where in an image the victim's label rests on fine detail, as an attack's does."""

import base64
import io
from dataclasses import dataclass, field

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor
from torch.nn import functional

from drr.core.modality import Batch, Probe
from drr.explanation import Explanation

_GRID = 8
_SHADES = " .:*#"
_PICTURE_SIDE = 192


@dataclass(frozen=True, eq=False)
class ImageExplanation(Explanation):
    heatmap: NDArray[np.float32] = field(repr=False)
    """(H, W): how many logits of its lead the label loses when the image is denoised around that pixel alone."""
    image: NDArray[np.uint8] = field(repr=False)
    """(H, W, C): the image as the victim saw it."""

    def overlay(self) -> Image.Image:
        """The image in grey, reddened by the heat map."""
        grey = self.image.mean(2, keepdims=True)
        opacity = 0.75 * self._intensity()[..., None]
        return Image.fromarray((grey * (1 - opacity) + np.array([255, 0, 0]) * opacity).astype(np.uint8))

    def _intensity(self) -> NDArray[np.float32]:
        # A map that peaks below one logit stays faint.
        return self.heatmap / max(self.heatmap.max(), 1.0)

    def _detail_lines(self) -> list[str]:
        cells = functional.adaptive_max_pool2d(torch.from_numpy(self._intensity())[None], _GRID)[0]
        rows = ("".join(2 * _SHADES[round(cell * (len(_SHADES) - 1))] for cell in row) for row in cells.tolist())
        return [f"  {self._caption()}", *(f"  |{row}|" for row in rows)]

    def _detail_html(self) -> str:
        plain = Image.fromarray(np.broadcast_to(self.image, (*self.heatmap.shape, 3)).copy())
        return f"<p>{_img(plain, 'The input')} {_img(self.overlay(), 'Heat map')}<br>{self._caption()}</p>"

    def _caption(self) -> str:
        return f"Denoising one region costs the label up to {self.heatmap.max():.1f} logits of its lead."


def locate(batch: Batch[Tensor], explanations: list[Explanation], probe: Probe) -> list[ImageExplanation]:
    """Apply `probe` in one of 49 overlapping windows at a time. It needs no gradients, so any victim will do."""
    windows = _windows(*batch.items[0].shape[1:]).to(batch.device)
    located = []
    for row, (image, probed, explanation) in enumerate(zip(batch.items, probe(batch), explanations, strict=True)):
        answers = torch.cat([batch.logits[[row]], batch.ask(probed.where(window, image) for window in windows)])
        leads = batch.lead(answers, [row] * len(answers))
        heat = torch.tensordot((leads[0] - leads[1:]).relu(), windows.float(), 1) / windows.sum(0).clamp_min(1)
        picture = (image.permute(1, 2, 0) * 255).round().byte()
        located.append(ImageExplanation(**vars(explanation), heatmap=heat.cpu().numpy(), image=picture.cpu().numpy()))
    return located


def _windows(height: int, width: int) -> Tensor:
    """Masks of every block of 2x2 cells in the grid."""
    starts = torch.arange(_GRID - 1)[:, None]
    rows, columns = (torch.arange(size) * _GRID // size - starts for size in (height, width))
    return (((rows >= 0) & (rows < 2))[:, None, :, None] & ((columns >= 0) & (columns < 2))[:, None]).flatten(0, 1)


def _img(picture: Image.Image, description: str) -> str:
    picture.thumbnail((_PICTURE_SIDE, _PICTURE_SIDE))
    picture.save(buffer := io.BytesIO(), "PNG")
    source = f"data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}"
    return f'<img alt="{description}" width="{_PICTURE_SIDE}" style="image-rendering:pixelated" src="{source}">'
