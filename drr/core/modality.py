"""What a kind of input supplies to the core: a victim adapter, views and probes."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import compress
from typing import Any, Generic, NamedTuple, Self, TypeVar

import torch
from torch import Tensor

from drr.core.decision import Decision, Exclusive
from drr.core.intake import Intake
from drr.core.parts import Part
from drr.core.pausing import pause
from drr.core.scores import ScoreFormat
from drr.core.streams import chunks
from drr.errors import DRRError

Item = TypeVar("Item")
Value = TypeVar("Value")


class Traits(NamedTuple):
    """What a monitor knows an input by."""

    exact: bytes
    """Equal only for inputs that no victim could tell apart."""
    pieces: Collection[bytes]
    """Most of them stay when the input is changed a little. With none, the input has no near-copies."""


class Modality(Part, ABC, Generic[Item]):
    """Adapts one kind of victim and its inputs. `drr.load` builds it as `cls(victim, **settings)`."""

    intake = Intake()
    """How `drr scan` and the server get at an input."""

    batch_size = 256
    """How many inputs a guard holds at once."""

    fit_rows: int | None = None
    """`fit` learns from a random sample of at most this many inputs, which it holds in memory."""

    reference_rows = 500
    """`fit` keeps at most this many inputs from the signals, to learn their usual range."""

    alike = 0.5
    """Two inputs are near-copies if at least this share of all their pieces is common to both."""

    victim_name: str | None = None
    """The hub name or folder that finds the victim again, if it was given as one."""

    @property
    def device(self) -> torch.device:
        """Where the victim is, and so where the guard's own models run."""
        return torch.device("cpu")

    @property
    def class_names(self) -> Sequence[str] | None:
        """By class index, if the victim names its classes."""
        return None

    @property
    def multi_label(self) -> bool:
        """Whether the victim says that each of its scores is a label of its own."""
        return False

    @contextmanager
    def settling(self) -> Iterator[None]:
        """Around `fit`, whose first inputs may settle a setting, such as the shape of images. A failure undoes that."""
        before = dict(vars(self))
        try:
            yield
        except BaseException:
            vars(self).update(before)
            raise

    def around(self, victim: Any) -> Self:
        """The same settings, for asking another victim."""
        return type(self)(victim, **self.settings())  # type: ignore[call-arg]

    def require_same_reading(self, pipeline: Any, options: Mapping[str, Any]) -> None:
        """Raise if the pipeline, called with `options`, would read another part of an input than the guard checks."""

    def length(self, item: Item) -> int | None:
        """In words, where items have such a length. Evaluations count false alarms by it."""
        return None

    def effort(self, item: Item) -> int:
        """What checking it costs, in ordinary items. A server shares its time by this."""
        return 1

    def traits(self, item: Item) -> Traits:
        raise DRRError(f"{type(self).__name__} cannot be monitored, as it has no method `traits`.")

    @abstractmethod
    def read(self, inputs: Any) -> Iterator[Item]:
        """Yield what the user passed as items of one form, lazily. Raise `InputError` for one that is not fit."""

    @abstractmethod
    def query(self, items: Sequence[Item]) -> Any:
        """The victim's scores, a row per item: logits, probabilities or log-probabilities. Or its labels."""

    @abstractmethod
    def content(self, item: Item) -> bytes:
        """Bytes that are equal for equal items, by which `calibrate` knows the inputs of `fit`."""

    @abstractmethod
    def canaries(self) -> Sequence[Item]:
        """A few fixed, made-up items. The victim's answers to them identify it when a guard is loaded."""


class Batch(Generic[Item]):
    """Inputs and what is known of them. Each costly thing is worked out once, however many signals read it."""

    def __init__(
        self,
        items: Sequence[Item],
        modality: Modality[Item],
        score_format: ScoreFormat,
        decision: Decision | None = None,
    ) -> None:
        self.items = items
        self.modality = modality
        self.device = modality.device
        self.decision = decision or Exclusive()
        self.doubtful: Sequence[int] = range(len(items))
        """The rows that are worth a follow-up."""
        self.floors: Mapping[str, Tensor] = {}
        """For a decisive measurement: each input's value below which it may as well be 0."""
        self._score_format = score_format
        self._known: dict[Hashable, Any] = {}

    def __len__(self) -> int:
        return len(self.items)

    @cached_property
    def logits(self) -> Tensor:
        """The victim's logits. Where its classes compete, each row has a mean of zero."""
        return self.ask(self.items)

    @cached_property
    def label(self) -> Tensor:
        return self.decision.label(self.logits)

    def lead(self, logits: Tensor, rows: Sequence[int] | slice = slice(None)) -> Tensor:
        """How far other logits favour the victim's labels for these inputs, or for those of `rows`."""
        return self.decision.lead(logits, self.label[rows])

    def ask(self, items: Iterable[Item]) -> Tensor:
        """The victim's logits for other items, such as altered copies of these."""
        answers = [torch.empty(0, self._score_format.classes)]
        for chunk in chunks(items, self.modality.batch_size):
            pause()
            answers.append(self._score_format.logits(self.modality.query(chunk), len(chunk)))
        return torch.cat(answers).to(self.device)

    def ask_instead(self, rows: Sequence[int], items: Iterable[Item]) -> Tensor:
        """This batch's logits, with those of `items` in the place of `rows`."""
        logits = self.logits.clone()
        logits[list(rows)] = self.ask(items)
        return logits

    def of(self, items: Sequence[Item]) -> "Batch[Item]":
        """A batch of other items for the same victim."""
        return Batch(items, self.modality, self._score_format, self.decision)

    def only(self, wanted: Tensor) -> "Batch[Item]":
        """The inputs for which `wanted` is true, without asking the victim again."""
        batch = self.of(list(compress(self.items, wanted.tolist())))
        batch.logits = self.logits[wanted.to(self.device)]
        return batch

    def view(self, view: "View") -> Tensor:
        return self.once(view, lambda: view(self).to(self.device, torch.float32))

    def once(self, key: Hashable, work: Callable[[], Value]) -> Value:
        if key not in self._known:
            self._known[key] = work()
        return self._known[key]


class View(Part, ABC):
    """Turns inputs into the tensor that DRR reconstructs. Make it a frozen dataclass: equal views share work."""

    @abstractmethod
    def __call__(self, batch: Batch[Any]) -> Tensor:
        """One row per input, each of the same shape."""

    def suited_to(self, batch: Batch[Any]) -> "View":
        """The view to use for inputs like these, which are the first of `fit`."""
        return self


class Probe(Part, ABC):
    """Alters inputs in a way that leaves an unattacked one's label alone."""

    @abstractmethod
    def __call__(self, batch: Batch[Any]) -> Sequence[Any]:
        """One altered copy of each input."""

    def suited_to(self, batch: Batch[Any]) -> "Probe":
        """The probe to use for inputs like these, which are the first of `fit`."""
        return self
