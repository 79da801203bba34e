"""Pictures in every form that users hold them, as float CHW tensors in [0, 1] with one or three channels."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, IterableDataset, default_collate

from drr.core.files import data_files, is_annotation
from drr.errors import InputError
from drr.vision.formats import UNREADABLE, opened

MOST_PIXELS = 64_000_000

_CHANNEL_COUNTS = (1, 3, 4)
_WHITE = {torch.bool: 1, torch.uint8: 255, torch.uint16: 65535}
_IMAGE_COLUMNS = ("image", "img", "pixel_values")
_ROUNDING = 1e-3


def read_images(inputs: Any, grey: bool = False) -> Iterator[Tensor]:
    """Yield each picture in turn. `grey` says that an array of shape (3, H, W) is three pictures, not one."""
    for position, entry in enumerate(_entries(inputs, grey)):
        try:
            yield _pixels(entry)
        except InputError as error:
            file = f"({entry}) " if isinstance(entry, str | PathLike) else ""
            raise InputError(file + error.reason, position) from error.__cause__


def to_picture(image: Tensor) -> Image.Image:
    """A float CHW image, rounded to 8 bits."""
    return Image.fromarray((image.detach() * 255).round().byte().permute(1, 2, 0).squeeze(2).cpu().numpy())


def _entries(inputs: Any, grey: bool) -> Iterator[Any]:
    """Split whatever holds the pictures, without decoding any."""
    if isinstance(inputs, str | PathLike) and Path(inputs).is_dir():
        # Every other file is tried, so that a picture which cannot be read is an error and not passed over.
        if not (files := [path for path in data_files(Path(inputs)) if not is_annotation(path)]):
            raise InputError(f"The folder {inputs} holds no images.")
        yield from files
    elif isinstance(inputs, str | PathLike | bytes | Image.Image):
        yield inputs
    elif _is_numeric(inputs):
        yield from _split(inputs, grey)
    elif isinstance(inputs, Dataset) and not isinstance(inputs, IterableDataset) and hasattr(inputs, "__len__"):
        yield from (inputs[row] for row in range(len(inputs)))
    elif isinstance(inputs, Iterable) and not isinstance(inputs, Mapping):
        collate = inputs.collate_fn if isinstance(inputs, DataLoader) and inputs.batch_sampler is not None else None
        for entry in inputs:
            yield from _unbatched(entry, collate)
    else:
        raise InputError(f"Expected images, such as an array, a list, a folder or a data set, not {type(inputs)}.")


def _unbatched(entry: Any, collate: Any) -> Iterable[Any]:
    """The pictures in one element of a stream: a picture, a row, or a batch of either, perhaps made by `collate`."""
    with suppress(InputError):  # Raised again later, when the position is known.
        picture = _picture_of(entry)
        if collate is default_collate or getattr(picture, "ndim", 0) == 4:
            return picture
    return entry if collate and isinstance(entry, list) else [entry]


def _is_numeric(array: Any) -> bool:
    return isinstance(array, Tensor) or (isinstance(array, np.ndarray) and array.dtype.kind in "biuf")


def _split(array: Tensor | np.ndarray, grey: bool) -> Iterable[Any]:
    if array.ndim < 3:
        raise InputError(
            f"The layout of shape {tuple(array.shape)} is ambiguous: flattened images or a single grey one. "
            "Reshape it to (N, C, H, W)."
        )
    if array.ndim == 3 and array.shape[2] in _CHANNEL_COUNTS:
        return [array]
    if array.ndim == 3 and len(array) in (3, 4) and not grey:
        raise InputError(
            f"The layout of shape {tuple(array.shape)} is ambiguous: one colour image or {len(array)} grey ones. "
            "Add the missing axis, to make it (N, C, H, W)."
        )
    return array


def _picture_of(row: Any) -> Any:
    """The picture in a data set's row, which may hold a label too."""
    if isinstance(row, tuple | list) and row:
        # Taking the first of several pictures would leave the others unchecked.
        if any(isinstance(other, Image.Image) or getattr(other, "ndim", 0) > 2 for other in row[1:]):
            raise InputError("holds several images. Pass a flat list, or rows of one image and its label.")
        return row[0]
    if isinstance(row, Mapping):
        if row.keys() == {"bytes", "path"}:  # How `datasets` stores an image.
            return row["bytes"] or row["path"]
        columns = [key for key in row if key in _IMAGE_COLUMNS or isinstance(row[key], Image.Image)]
        if len(columns) != 1:
            raise InputError(f"has no single image column among {list(row)}. Pass the column itself.")
        return _picture_of(row[columns[0]]) if isinstance(row[columns[0]], Mapping) else row[columns[0]]
    return row


def _pixels(entry: Any) -> Tensor:
    picture = _picture_of(entry)
    if isinstance(picture, str | PathLike | bytes | Image.Image):
        return _scaled(_tensor(_decode(picture)).permute(2, 0, 1))
    if not _is_numeric(picture):
        raise InputError(f"is {type(picture).__name__}, not an image: use an array, a PIL image, a path or bytes.")
    return _scaled(_channels_first(_tensor(picture))[:3])


def _decode(source: Any) -> np.ndarray:
    """Upright HWC pixels. Alpha is dropped, as in the usual pipelines."""
    try:
        if isinstance(source, Image.Image):
            return _only_frame(source)
        with opened(source) as image:
            return _only_frame(image)
    except InputError:
        raise
    except UNREADABLE as error:
        raise InputError(f"cannot be read as an image: {error}") from error


def _only_frame(image: Image.Image) -> np.ndarray:
    """A model reads one frame, but a viewer sees them all. Of a camera's MPO, viewers show only the first."""
    pixels, start = _upright_array(image), image.tell()
    frames = 1 if image.format == "MPO" or start else getattr(image, "n_frames", 1)
    if frames > 1:
        _require_size(image.height * frames, image.width)
        first = image.convert("RGBA").tobytes()
        try:
            for frame in range(1, frames):
                image.seek(frame)
                _require_size(image.height, image.width)
                if image.convert("RGBA").tobytes() != first:
                    raise InputError(f"has {frames} frames that differ. Check each frame as an image of its own.")
        finally:
            image.seek(start)
    return pixels


def _upright_array(image: Image.Image) -> np.ndarray:
    _require_size(image.height, image.width)
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip to white.
        return np.asarray(image, np.float32)[..., None] / 65535
    if image.mode == "P":  # Pillow warns when it drops a palette's transparency in one step.
        image = image.convert("RGBA")
    mode = {"1": "L", "L": "L", "LA": "L", "F": "F"}.get(image.mode, "RGB")
    return np.atleast_3d(np.asarray(image.convert(mode)))


def _tensor(array: Tensor | np.ndarray) -> Tensor:
    if isinstance(array, Tensor):
        return array.detach()
    return torch.from_numpy(np.array(array, dtype=array.dtype.newbyteorder("=")))


def _channels_first(pixels: Tensor) -> Tensor:
    shape = tuple(pixels.shape)
    if pixels.ndim == 2:
        pixels = pixels[None]
    elif pixels.ndim != 3 or (shape[0] not in _CHANNEL_COUNTS and shape[2] not in _CHANNEL_COUNTS):
        raise InputError(f"has shape {shape}, but an image is (H, W), (C, H, W) or (H, W, C) with 1, 3 or 4 channels.")
    elif shape[0] in _CHANNEL_COUNTS and shape[2] in _CHANNEL_COUNTS:
        raise InputError(f"has an ambiguous layout: in shape {shape} the channels could be first or last.")
    elif shape[2] in _CHANNEL_COUNTS:
        pixels = pixels.permute(2, 0, 1)
    _require_size(*pixels.shape[1:])
    return pixels


def _require_size(height: int, width: int) -> None:
    if not 0 < height * width <= MOST_PIXELS:
        raise InputError(f"is {width}x{height} pixels, but must have from 1 to {MOST_PIXELS:,} pixels.")


def _scaled(pixels: Tensor) -> Tensor:
    if pixels.dtype in _WHITE:
        return pixels.float().div_(_WHITE[pixels.dtype])
    if not pixels.is_floating_point():
        raise InputError(f"holds {pixels.dtype} values, whose range is unknown. Use uint8, or floats from 0 to 1.")
    low, high = (float(bound) for bound in pixels.aminmax())
    if not np.isfinite([low, high]).all():
        raise InputError("holds NaN or infinite values.")
    if low < -_ROUNDING:
        raise InputError(
            f"has values from {low:.3g} to {high:.3g}, so it looks already normalised. Pass pixels in the range "
            "0 to 1, and normalise inside the victim."
        )
    if high > 1 + _ROUNDING:
        raise InputError(
            f"has values up to {high:.4g}, but floats must be in the range 0 to 1. If they run from 0 to 255, divide "
            "by 255 or use uint8; if they are normalised, normalise inside the victim instead."
        )
    return pixels.float().clamp(0, 1)
