"""Detect adversarial inputs to a classifier, learning from unattacked data only.

Most users want `drr.text.TextGuard` or `drr.vision.ImageGuard`. The names here serve every modality.
"""

from drr.core.intake import Intake
from drr.core.modality import Batch, Modality, Probe, Traits, View
from drr.errors import CalibrationError, DRRError, InputError, LoadError, NotReadyError, VictimError
from drr.evaluation import Evaluation
from drr.guard import Guard, evaluate
from drr.monitoring import Monitor
from drr.pipelines import guarded
from drr.result import Result
from drr.saving.loading import load
from drr.signals import Signal

__all__ = [
    "Batch",
    "CalibrationError",
    "DRRError",
    "Evaluation",
    "Guard",
    "InputError",
    "Intake",
    "LoadError",
    "Modality",
    "Monitor",
    "NotReadyError",
    "Probe",
    "Result",
    "Signal",
    "Traits",
    "VictimError",
    "View",
    "evaluate",
    "guarded",
    "load",
]
