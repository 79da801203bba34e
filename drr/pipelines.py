"""A transformers pipeline whose predictions carry the guard's verdict."""

import copy
from collections.abc import Iterable, Iterator, Mapping
from os import PathLike
from typing import Any

import torch

from drr.core.modality import Batch
from drr.core.scores import answers_alike
from drr.core.streams import chunks
from drr.errors import InputError, VictimError
from drr.guard import Guard, judge_of
from drr.result import Result
from drr.saving.loading import load

_OTHER_QUESTION = {"max_length", "text_pair", "candidate_labels", "hypothesis_template", "multi_label"}
# These give their model what the guard would, so it can judge their logits. An image pipeline resizes a little
# differently, and the guard's probes would measure that.
_ASKED_ONCE = {"text-classification", "sentiment-analysis"}


def guarded(pipeline: Any, guard: Guard | str | PathLike[str]) -> "GuardedPipeline":
    """Wrap a text or image classification pipeline. `guard` is a calibrated guard for its model, or a saved one."""
    if not isinstance(guard, Guard):
        return GuardedPipeline(pipeline, load(guard, victim=pipeline))
    _require_same_victim(pipeline, guard)
    return GuardedPipeline(pipeline, guard)


class GuardedPipeline:
    """Called like the pipeline. Each prediction also has `adversarial` and `p_value`."""

    def __init__(self, pipeline: Any, guard: Guard) -> None:
        self.pipeline = pipeline
        self.guard = guard

    def __call__(self, inputs: Any, **options: Any) -> Any:
        modality = judge_of(self.guard).modality
        if changed := sorted(options.keys() & _OTHER_QUESTION):
            raise InputError(f"With {changed[0]} the pipeline would answer another question than the guard checks.")
        if options.keys() & {"truncation", "padding"}:
            modality.require_same_reading(self.pipeline, options)
        if isinstance(inputs, list | tuple):
            return self._predict(list(inputs), options)
        if _is_stream(inputs):
            batches = chunks(inputs, modality.batch_size)
            predictions = (prediction for batch in batches for prediction in self._predict(batch, options))
            return predictions if isinstance(inputs, Iterator) else list(predictions)
        prediction, result = self._run(inputs, [inputs], options)
        return _marked(prediction, result.adversarial[0], result.p_value[0])

    def __getattr__(self, name: str) -> Any:
        if name == "pipeline":  # Absent while an instance is being copied.
            raise AttributeError(name)
        return getattr(self.pipeline, name)

    def predict(self, inputs: Any) -> Any:
        """Pipelines have this alias for scikit-learn. Passing it on would skip the guard."""
        return self(inputs)

    transform = predict

    def _predict(self, inputs: list[Any], options: Mapping[str, Any]) -> list[Any]:
        if not inputs:
            return []
        predictions, result = self._run(inputs, inputs, options)
        return [_marked(*row) for row in zip(predictions, result.adversarial, result.p_value, strict=True)]

    def _run(self, given: Any, inputs: list[Any], options: Mapping[str, Any]) -> tuple[Any, Result]:
        """What the pipeline answers to `given`, and the verdicts on its `inputs`."""
        if self.pipeline.task not in _ASKED_ONCE:
            result = self.guard.check(inputs)
            return self.pipeline(given, **options), result
        judge, logits = judge_of(self.guard), []
        items = list(judge.modality.read(inputs))

        def postprocess(outputs: Any, **settings: Any) -> Any:
            logits.append(outputs["logits"])
            return self.pipeline.postprocess(outputs, **settings)

        overheard = copy.copy(self.pipeline)
        overheard.postprocess = postprocess
        predictions = overheard(given, **options)
        return predictions, judge.check(items, torch.cat(logits).clone())


def _is_stream(inputs: Any) -> bool:
    is_one = isinstance(inputs, str | bytes | Mapping) or hasattr(inputs, "columns")
    return not is_one and isinstance(inputs, Iterable | torch.utils.data.Dataset)


def _marked(prediction: Any, adversarial: Any, p_value: Any) -> Any:
    if isinstance(prediction, list):  # An entry for each of the top classes.
        return [_marked(entry, adversarial, p_value) for entry in prediction]
    return {**prediction, "adversarial": bool(adversarial), "p_value": float(p_value)}


def _require_same_victim(pipeline: Any, guard: Guard) -> None:
    judge = judge_of(guard)
    _ = judge.calibration
    judge.modality.require_same_reading(pipeline, {})
    canaries = judge.modality.canaries()
    with judge.turn():
        expected = judge.detector.batch(canaries).logits
        answered = Batch(canaries, judge.modality.around(pipeline), judge.detector.score_format).logits
    if not answers_alike(answered, expected):
        raise VictimError("This pipeline's model is not the victim that the guard was calibrated on.")
