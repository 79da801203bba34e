"""Bringing a guard in an earlier format up to the current one, in memory, with the verdicts that it had."""

from typing import Any

import torch
from torch import Tensor

from drr.core.calibration import POOLED
from drr.core.decision import Exclusive
from drr.core.parts import describe


def from_format_1(manifest: dict[str, Any], tensors: dict[str, Tensor]) -> None:
    """It knew one softmax head, measured and summed every signal, and had one threshold for all classes."""
    manifest |= {"decision": describe(Exclusive()), "decisive": {}, "bundled": False}
    for signal in manifest["signals"]:
        if signal["kind"] == "drr.Surprise":
            signal["settings"]["name"] = "sensitivity"
    if manifest["modality"]["kind"] == "drr.Text":
        manifest["modality"]["settings"]["pairs"] = False
    if "calibration/scores" in tensors:
        tensors["calibration/groups"] = torch.full(tensors["calibration/scores"].shape, POOLED)
