"""The guard: `fit`, `calibrate`, `check`, `explain` and `save`, the same for every modality."""

import threading
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any, Self

import torch

from drr import storage
from drr.calibration import Calibration, require_rate
from drr.detector import Detector
from drr.errors import CalibrationError, NotReadyError
from drr.explanation import Explanation
from drr.modality import Batch, Modality
from drr.overlap import digest
from drr.parts import Part, kind_of
from drr.result import Result
from drr.signals import Signal
from drr.streams import chunks

_WHY_NEW_INPUTS = (
    "Models are surer of inputs that they learnt from, so a threshold set on those flags far too many new ones."
)


class Guard(Part):
    """Flags adversarial inputs to one classifier, the victim. Safe to call from several threads.

    `weights` maps a signal's name to its weight in the fused score. A weight of 0 only reports the signal.
    """

    def __init__(
        self, modality: Modality[Any], signals: Sequence[Signal], weights: Mapping[str, float] | None = None
    ) -> None:
        if not signals:
            raise ValueError("A guard needs at least one signal.")
        self.modality = modality
        self._signals = tuple(signals)
        self._weights = {name: weight for signal in signals for name, weight in signal.default_weights().items()}
        self._weights |= weights or {}
        self._detector: Detector | None = None
        self._calibration: Calibration | None = None
        self._lock = threading.RLock()

    @classmethod
    def restored(cls, detector: Detector, calibration: Calibration | None) -> Self:
        guard = cls.__new__(cls)
        Guard.__init__(guard, detector.modality, detector.signals, detector.fusion.weights)
        guard._detector, guard._calibration = detector, calibration
        return guard

    @property
    def detector(self) -> Detector:
        """What `fit` learnt."""
        if self._detector is None:
            raise NotReadyError("This guard is not fitted. Call fit(benign), then calibrate(held_out).")
        return self._detector

    @property
    def calibration(self) -> Calibration:
        """What `calibrate` learnt: `fpr` and the benign scores."""
        if self.detector and self._calibration is not None:
            return self._calibration
        raise NotReadyError(
            "This guard is not calibrated. Call calibrate(held_out) with benign inputs that neither the victim nor "
            f"fit has seen. {_WHY_NEW_INPUTS}"
        )

    @property
    def fpr(self) -> float | None:
        """The calibrated false-alarm rate, or None before `calibrate`."""
        return self._calibration.fpr if self._calibration else None

    def fit(self, benign: Any) -> Self:
        """Learn what benign inputs look like, in one pass and without labels. Any calibration is discarded."""
        with self.turn():
            detector = Detector.fit(self.modality, self._signals, self._weights, self.modality.read(benign))
            self._detector, self._calibration = detector, None
        return self

    def calibrate(self, held_out: Any, fpr: float = 0.05) -> Self:
        """Set the false-alarm rate on benign inputs that neither the victim nor `fit` has seen.

        Call it again when traffic changes. If it fails, the earlier calibration stays.
        """
        detector = self.detector
        require_rate(fpr)
        scores: list[float] = []
        signals: dict[str, list[float]] = {name: [] for name in detector.fusion.tails}
        digests: list[int] = []
        for items in chunks(self.modality.read(held_out), self.modality.batch_size):
            digests += [digest(self.modality.content(item)) for item in items]
            with self.turn():
                measured = detector.measure(detector.batch(items))
            scores += detector.fusion(measured).tolist()
            for name, values in measured.items():
                signals[name] += values.tolist()
        calibration = Calibration.of(scores, fpr, signals)
        overlap = detector.seen.overlap(digests)
        if overlap > 0.4:
            raise CalibrationError(f"Many of these inputs were given to fit; use new ones. {_WHY_NEW_INPUTS}")
        if overlap > 0.05:
            warnings.warn(f"Over {overlap:.0%} of these inputs were given to fit. {_WHY_NEW_INPUTS}", stacklevel=2)
        with self._lock:
            if self._detector is not detector:
                raise NotReadyError("The guard was fitted again while it was being calibrated.")
            self._calibration = calibration
        return self

    def check(self, inputs: Any) -> Result:
        """Judge a batch of inputs. One that cannot be checked raises an error; it never passes as benign."""
        return self.check_items(self.modality.read(inputs))

    def explain(self, inputs: Any) -> list[Explanation]:
        """Judge inputs and say why: which signals fired, and where in the input. Slower than `check`."""
        return self.explain_items(self.modality.read(inputs))

    def check_items(self, items: Iterable[Any]) -> Result:
        """`check`, for items that the modality has read already. Reading an image again would crop it again."""
        signals = list(self.calibration.signals)
        results = [self._judge(chunk)[1] for chunk in chunks(items, self.modality.batch_size)]
        return Result.join(results) if results else Result.empty(signals)

    def explain_items(self, items: Iterable[Any]) -> list[Explanation]:
        """`explain`, for items that the modality has read already."""
        explanations: list[Explanation] = []
        for chunk in chunks(items, self.modality.batch_size):
            with self.turn():
                batch, result = self._judge(chunk)
                explanations += self._locate(batch, Explanation.of(result, self.detector.fusion, self.calibration))
        return explanations

    def save(self, folder: str | PathLike[str]) -> None:
        """Write the guard atomically, as JSON and safetensors. Neither the victim nor any input is stored."""
        with self.turn():
            storage.save(Path(folder), kind_of(type(self)), self.detector, self._calibration)

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Have the victim to oneself, with gradients off. Victims are rarely safe to share, so threads take turns."""
        # A caller's inference mode would stop `fit` from training.
        with self._lock, torch.inference_mode(False), torch.no_grad():
            yield

    def _locate(self, batch: Batch[Any], explanations: list[Explanation]) -> Sequence[Explanation]:
        """Add where in each input the suspicion lies. Each modality's guard knows how."""
        return explanations

    def _judge(self, items: Sequence[Any]) -> tuple[Batch[Any], Result]:
        with self.turn():
            detector, calibration = self.detector, self.calibration
            batch = detector.batch(items)
            signals = detector.measure(batch)
            score = detector.fusion(signals).numpy()
            confidence, label = batch.logits.cpu().double().softmax(1).max(1)
        p_value = calibration.p_values(score)
        values = {name: signal.numpy() for name, signal in signals.items()}
        return batch, Result(p_value <= calibration.fpr, p_value, score, label.numpy(), confidence.numpy(), values)
