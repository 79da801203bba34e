"""Detect adversarial inputs to a classifier, learning from benign data only.

Most users want `drr.text.TextGuard` or `drr.vision.ImageGuard`. The names here serve every modality.
"""

from drr.errors import CalibrationError, DRRError, InputError, LoadError, NotReadyError, VictimError
from drr.evaluation import Evaluation, evaluate
from drr.guard import Guard
from drr.loading import load
from drr.modality import Batch, Modality, Probe, View
from drr.pipelines import guarded
from drr.result import Result
from drr.signals import Signal

__all__ = [
    "Batch",
    "CalibrationError",
    "DRRError",
    "Evaluation",
    "Guard",
    "InputError",
    "LoadError",
    "Modality",
    "NotReadyError",
    "Probe",
    "Result",
    "Signal",
    "VictimError",
    "View",
    "evaluate",
    "guarded",
    "load",
]
