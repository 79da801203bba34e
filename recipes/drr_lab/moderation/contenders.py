"""The guard, and what a user would do instead. Each says of texts that the filter lets through which it flags."""

import unicodedata
from collections.abc import Callable
from functools import partial

import decancer_py
import disarm
import numpy as np
from numpy.typing import NDArray

from drr import Batch
from drr.core.calibration import Calibration

Flags = Callable[[list[str]], NDArray[np.bool_]]

NORMALISERS: dict[str, Callable[[str], str]] = {
    "nfkc": partial(unicodedata.normalize, "NFKC"),
    "decancer": lambda text: str(decancer_py.parse(text, retain_capitalization=True, retain_emojis=True)),
    "disarm": disarm.strip_obfuscation,
}


def alternatives(calibration: Batch[str], fpr: float) -> dict[str, Flags]:
    """`calibration` holds unattacked texts that the filter lets through."""
    decision = calibration.decision

    def doubt(texts: list[str]) -> NDArray[np.float64]:
        return -decision.margin(calibration.ask(texts)).double().cpu().numpy()

    def label_changes(normalise: Callable[[str], str], texts: list[str]) -> NDArray[np.bool_]:
        return ~decision.at_stake(calibration.ask(map(normalise, texts))).cpu().numpy()

    usual = Calibration.of(doubt(list(calibration.items)), np.zeros(len(calibration)), fpr)
    return {
        "max_softmax": lambda texts: usual.p_values(doubt(texts), np.zeros(len(texts), np.int64)) <= fpr,
        **{name: partial(label_changes, normalise) for name, normalise in NORMALISERS.items()},
    }
