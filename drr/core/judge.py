"""A guard's working parts, for items that its modality has read already. Reading an image again would crop it again."""

import threading
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from drr.core.calibration import Calibration, require_rate
from drr.core.decision import Harmful
from drr.core.detector import Detector, Plan
from drr.core.inspection import one_class_message
from drr.core.modality import Batch, Modality
from drr.core.overlap import digest
from drr.core.streams import chunks
from drr.errors import CalibrationError, NotReadyError
from drr.models.running import full_precision
from drr.result import Result

_WHY_NEW_INPUTS = (
    "Models are surer of inputs that they learnt from, so a threshold set on those flags far too many new ones."
)
# Fewer inputs may be of one class by chance.
_ROWS_FOR_EVERY_CLASS = 100


class Judge:
    def __init__(
        self, modality: Modality[Any], detector: Detector | None = None, calibration: Calibration | None = None
    ) -> None:
        self.modality = modality
        self.fitted, self.calibrated = detector, calibration
        self._lock = threading.RLock()

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return type(self), (self.modality, self.fitted, self.calibrated)  # A copy gets a lock of its own.

    @property
    def detector(self) -> Detector:
        if self.fitted is None:
            raise NotReadyError("This guard is not fitted. Call fit(benign), then calibrate(held_out).")
        return self.fitted

    @property
    def calibration(self) -> Calibration:
        if self.detector and self.calibrated is not None:
            return self.calibrated
        raise NotReadyError(
            "This guard is not calibrated. Call calibrate(held_out) with unattacked inputs that neither the victim nor "
            f"fit has seen. {_WHY_NEW_INPUTS}"
        )

    @property
    def classes(self) -> Sequence[str] | None:
        return (self.fitted and self.fitted.score_format.names) or self.modality.class_names

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Have the victim to oneself, with gradients off. Victims are rarely safe to share, so threads take turns."""
        # A caller's inference mode would stop `fit` from training.
        with self._lock, torch.inference_mode(False), torch.no_grad(), full_precision(self.modality.device):
            yield

    def fit(self, plan: Plan, items: Iterable[Any]) -> None:
        with self.turn():
            self.fitted, self.calibrated = Detector.fit(self.modality, plan, items), None

    def calibrate(self, items: Iterable[Any], fpr: float) -> None:
        detector = self.detector
        require_rate(fpr)
        scores: list[float] = []
        outcomes: list[int] = []
        signals: dict[str, list[float]] = {name: [] for name in detector.fusion.tails}
        digests: list[int] = []
        for chunk in chunks(items, self.modality.batch_size):
            with self.turn():
                asked = detector.batch(chunk)
                if batch := asked.only(detector.decision.at_stake(asked.logits)):
                    scores += detector.score(batch).tolist()
                    outcomes += detector.decision.outcome(batch.logits).tolist()
                    for name, values in detector.measure(batch).items():
                        signals[name] += values.tolist()
            digests += [digest(self.modality.content(item)) for item in chunk]
        calibration = Calibration.of(scores, outcomes, fpr, signals)
        _require_fair_sample(detector, digests, outcomes)
        if calibration.unsteadiness:
            warnings.warn(calibration.unsteadiness, stacklevel=3)
        with self._lock:
            if self.fitted is not detector:
                raise NotReadyError("The guard was fitted again while it was being calibrated.")
            self.calibrated = calibration

    def check(self, items: Iterable[Any], answers: Tensor | None = None) -> Result:
        """`answers` are the victim's for these items, if it has been asked already."""
        signals = list(self.calibration.signals)
        results = []
        for chunk in chunks(items, self.modality.batch_size):
            with self.turn():
                batch = self.detector.batch(chunk)
                if answers is not None:
                    own, answers = answers[: len(chunk)], answers[len(chunk) :]
                    batch.logits = self.detector.score_format.logits(own, len(chunk)).to(batch.device)
                results.append(self.judge(batch))
        if results:
            return Result.join(results)
        none, label = np.empty(0), self.detector.decision.label(self.detector.batch([]).logits).cpu().numpy()
        return Result(
            none.astype(bool), none, none, label, none, dict.fromkeys(signals, none), label, none.astype(bool)
        )

    def judge(self, batch: Batch[Any]) -> Result:
        """Within a `turn`."""
        detector, calibration, decision = self.detector, self.calibration, batch.decision
        score, logits = detector.score(batch).numpy(), batch.logits.cpu()
        p_value = calibration.p_values(score, decision.outcome(logits).numpy())
        p_value[~decision.at_stake(logits).numpy()] = 1.0
        flagged, label = p_value <= calibration.fpr, batch.label.cpu().numpy()
        repaired = label.copy()
        if flagged.any():
            repaired[flagged] = detector.repair(batch).numpy()[flagged]
        signals = {name: values.numpy() for name, values in detector.measure(batch).items()}
        confidence = decision.confidence(logits).numpy()
        return Result(flagged, p_value, score, label, confidence, signals, repaired, np.zeros_like(flagged))


def _require_fair_sample(detector: Detector, digests: list[int], outcomes: list[int]) -> None:
    if 2 * (distinct := len(set(digests))) < len(digests):
        raise CalibrationError(
            f"These {len(digests):,} inputs are mostly duplicates: only {distinct:,} differ. A threshold set on them "
            "would flag far too many new ones. Remove the duplicates, or use more varied inputs."
        )
    if (overlap := detector.seen.overlap(digests)) > 0.4:
        raise CalibrationError(f"Many of these inputs were given to fit; use new ones. {_WHY_NEW_INPUTS}")
    if overlap > 0.05:
        warnings.warn(f"Over {overlap:.0%} of these inputs were given to fit. {_WHY_NEW_INPUTS}", stacklevel=4)
    is_one_class = len(outcomes) >= _ROWS_FOR_EVERY_CLASS and len(set(outcomes)) == 1
    if is_one_class and not isinstance(detector.decision, Harmful):
        raise CalibrationError(one_class_message(outcomes[0], detector.decision, detector.score_format))
