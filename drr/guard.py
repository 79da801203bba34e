"""The guard: `fit`, `calibrate`, `check`, `explain`, `audit` and `save`, the same for every modality."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Self

from drr.core.decision import ClassChoice, Harmful
from drr.core.detector import Plan
from drr.core.judge import Judge
from drr.core.modality import Batch, Modality
from drr.core.parts import Named, kind_of
from drr.core.streams import chunks
from drr.errors import DRRError
from drr.evaluation import auditing, given
from drr.evaluation.outcome import Evaluation
from drr.explanation import Explanation
from drr.result import Result
from drr.saving import storage
from drr.signals import Signal


class Guard(Named):
    """Flags adversarial inputs to one classifier, the victim. Safe to call from several threads.

    `weights` maps a signal's name to its weight in the fused score. A weight of 0 only reports the signal.
    `harmful` is the class or classes, by name or index, that an attacker wants to hide. Then only an input that the
    victim puts in none of them can be flagged, and `fpr` is the share of those.
    `classes` names the victim's columns, and `multi_label` says that each is a label of its own, if it does not say so.
    """

    def __init__(
        self,
        modality: Modality[Any],
        signals: Sequence[Signal],
        weights: Mapping[str, float] | None = None,
        *,
        harmful: ClassChoice | None = None,
        classes: Sequence[str] | None = None,
        multi_label: bool | None = None,
    ) -> None:
        if not signals:
            raise ValueError("A guard needs at least one signal.")
        self._plan = Plan(tuple(signals), dict(weights or {}), harmful, classes and list(classes), multi_label)
        self._judge = Judge(modality)
        self._is_bundled = False

    @property
    def classes(self) -> list[str] | None:
        """The victim's class names, by index, or None if it has none. Names in its answers are known after `fit`."""
        names = (self._judge.fitted is None and self._plan.classes) or self._judge.classes
        return list(names) if names else None

    @property
    def fpr(self) -> float | None:
        """The calibrated false-alarm rate, or None before `calibrate`."""
        return self._judge.calibrated.fpr if self._judge.calibrated else None

    def fit(self, benign: Any) -> Self:
        """Learn what unattacked inputs of every class look like, without labels. Any calibration is discarded."""
        with self._judge.modality.settling():
            self._judge.fit(self._plan, self._judge.modality.read(benign))
        return self

    def calibrate(self, held_out: Any, fpr: float = 0.05) -> Self:
        """Set the false-alarm rate on unattacked inputs that neither the victim nor `fit` has seen.

        Call it again when traffic changes. If it fails, the earlier calibration stays.
        """
        self._judge.calibrate(self._judge.modality.read(held_out), fpr)
        return self

    def check(self, inputs: Any) -> Result:
        """Judge a batch of inputs. One that cannot be checked raises an error; it never passes as unattacked."""
        return self._judge.check(self._judge.modality.read(inputs))

    def explain(self, inputs: Any) -> list[Explanation]:
        """Judge inputs and say why: which signals fired, and where in the input. Slower than `check`."""
        return self._explain(list(self._judge.modality.read(inputs)))

    def audit(self, inputs: Any, *, attempts: int | None = None, examples: int = 2) -> Evaluation:
        """Attack the victim with built-in attacks, and measure how often it is fooled and the guard catches that.

        `inputs` are unattacked and new to the guard. Each attack is tried on at most `attempts` of them.
        """
        return auditing.audit(self._judge, self._explain, self._attacks(), inputs, attempts, examples)

    def save(self, folder: str | PathLike[str], bundle: bool | None = None) -> None:
        """Write the guard atomically, as JSON and safetensors. No input is stored.

        With `bundle`, the pretrained models that it knows by name go in too, so that it loads with no network. A guard
        that was loaded from a bundle stays one.
        """
        with self._judge.turn():
            bundle = self._is_bundled if bundle is None else bundle
            storage.save(Path(folder), kind_of(type(self)), self._judge.detector, self._judge.calibrated, bundle)

    def _explain(self, items: Sequence[Any]) -> list[Explanation]:
        explanations: list[Explanation] = []
        judge = self._judge
        for chunk in chunks(items, judge.modality.batch_size):
            with judge.turn():
                result = judge.judge(batch := judge.detector.batch(chunk))
                plain = Explanation.of(result, judge.detector.shares(batch), judge.calibration, self.classes)
                explanations += self._locate(batch, plain)
        return explanations

    def _locate(self, batch: Batch[Any], explanations: list[Explanation]) -> Sequence[Explanation]:
        """Add where in each input the suspicion lies. Each modality's guard knows how."""
        return explanations

    def _attacks(self) -> auditing.Attacks:
        raise DRRError("This modality has no built-in attacks. Pass your own to drr.evaluate.")


def evaluate(guard: Guard, benign: Any, attacks: Any = None, *, labels: Any = None, examples: int = 4) -> Evaluation:
    """Measure how well `guard` tells attacks from unattacked inputs that neither `fit` nor `calibrate` has seen.

    `attacks` is one attack, or a mapping from names to attacks. An attack is inputs in any form that `check` takes, or
    the path of a TextAttack CSV log. `labels`, in the same arrangement, are the attacked inputs' true classes: given
    those, only the inputs that fool the victim count. The report explains `examples` inputs of each kind.
    """
    return given.evaluate(guard._judge, guard._explain, benign, attacks, labels, examples)


def judge_of(guard: Guard) -> Judge:
    """The guard's working parts, for the rest of this library."""
    return guard._judge


def restored(cls: type[Guard], judge: Judge, is_bundled: bool = False) -> Guard:
    """A guard around parts that are fitted already. Fitting it again starts from their settings."""
    guard, detector = cls.__new__(cls), judge.detector
    harmful = detector.decision.classes if isinstance(detector.decision, Harmful) else None
    form = detector.score_format
    guard._plan = Plan(detector.signals, detector.fusion.weights, harmful, form.names, form.independent or None)
    guard._judge, guard._is_bundled = judge, is_bundled
    return guard
