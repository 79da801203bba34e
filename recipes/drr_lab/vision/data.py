"""Image data sets as uint8 NCHW arrays with labels."""

from pathlib import Path

import numpy as np
import torch
from sklearn.datasets import load_digits
from torch import Tensor

from drr.core.files import replacing
from drr_lab.sources import load_splits
from drr_lab.vision.settings import DATA_SETS


def load_arrays(name: str, source: str | None, path: Path) -> dict[str, Tensor]:
    """`train_images`, `train_labels`, `test_images` and `test_labels`, decoded once and then kept at `path`."""
    if not path.exists():
        arrays = _digits() if name == "sample" else _decode(name, source)
        with replacing(path) as draft, draft.open("wb") as file:
            np.savez(file, allow_pickle=False, **arrays)
    with np.load(path) as cached:
        return {key: torch.from_numpy(array) for key, array in cached.items()}


def _decode(name: str, source: str | None) -> dict[str, np.ndarray]:
    data = DATA_SETS[name]
    splits = load_splits(source) if source else load_splits(data.hub, data.hub_config)
    arrays = {}
    for split in ("train", "test"):
        rows = splits[split]
        image = "img" if "img" in rows.column_names else "image"
        label = "fine_label" if "fine_label" in rows.column_names else "label"
        arrays[f"{split}_images"] = np.stack([np.atleast_3d(picture).transpose(2, 0, 1) for picture in rows[image]])
        arrays[f"{split}_labels"] = np.array(rows[label])
    return arrays


def _digits() -> dict[str, np.ndarray]:
    digits = load_digits()
    order = np.random.default_rng(0).permutation(len(digits.target))
    images, labels = (digits.images[order, None] * 255 / 16).round().astype(np.uint8), digits.target[order]
    return {
        "train_images": images[:900],
        "train_labels": labels[:900],
        "test_images": images[900:],
        "test_labels": labels[900:],
    }
