"""What a victim's logits mean: its label, that label's lead, and the rivals that an attacker could be hiding."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral

import torch
from torch import Tensor

from drr.core.parts import Part
from drr.errors import VictimError

ClassChoice = str | int | Iterable[str | int]


class Decision(Part, ABC):
    """Signals are written against this, so they serve every kind of victim. All methods take a row per input."""

    @abstractmethod
    def label(self, logits: Tensor) -> Tensor:
        """The victim's answer: class indices, or a row of bools for independent labels."""

    @abstractmethod
    def lead(self, logits: Tensor, label: Tensor) -> Tensor:
        """How far `logits` favour `label` over the nearest other answer. Negative when another one wins."""

    @abstractmethod
    def outcomes(self, logits: Tensor) -> Tensor:
        """Logits over answers that exclude each other. DRR's label feature is their softmax."""

    @abstractmethod
    def overturned(self, logits: Tensor, outcome: Tensor) -> Tensor:
        """The label that the victim would give if it had to settle on `outcome`."""

    def margin(self, logits: Tensor) -> Tensor:
        """The lead of the victim's own label."""
        return self.lead(logits, self.label(logits))

    def confidence(self, logits: Tensor) -> Tensor:
        """The victim's probability for its label."""
        return self.margin(logits).double().sigmoid()

    def outcome(self, logits: Tensor) -> Tensor:
        """The index of the winning outcome. The false-alarm rate is kept for each."""
        return self.outcomes(logits).argmax(1)

    def rivals(self, logits: Tensor, count: int) -> Tensor:
        """Up to `count` outcomes that come next after the winning one."""
        outcomes = self.outcomes(logits)
        others = outcomes.scatter(1, outcomes.argmax(1, keepdim=True), -torch.inf)
        return others.topk(min(count, outcomes.shape[1] - 1)).indices

    def differ(self, first: Tensor, second: Tensor) -> Tensor:
        """Whether two labels are far enough apart for the change to be an attacker's goal."""
        return (first != second).any(1) if first.ndim == 2 else first != second

    def at_stake(self, logits: Tensor) -> Tensor:
        """Whether an attacker could want this answer. No other input is flagged."""
        return torch.ones(len(logits), dtype=torch.bool, device=logits.device)

    def worth_hiding(self, logits: Tensor) -> Tensor:
        """Whether an attacker could want to be rid of this answer."""
        return self.at_stake(logits)

    def outcome_names(self, classes: Sequence[str]) -> Sequence[str]:
        return classes


@dataclass(frozen=True)
class Exclusive(Decision):
    """One class for each input: a softmax head."""

    def label(self, logits: Tensor) -> Tensor:
        return logits.argmax(1)

    def lead(self, logits: Tensor, label: Tensor) -> Tensor:
        best_other = logits.scatter(1, label[:, None], -torch.inf).amax(1)
        return logits.gather(1, label[:, None])[:, 0] - best_other

    def outcomes(self, logits: Tensor) -> Tensor:
        return logits

    def overturned(self, logits: Tensor, outcome: Tensor) -> Tensor:
        return outcome

    def confidence(self, logits: Tensor) -> Tensor:
        return logits.double().softmax(1).amax(1)


@dataclass(frozen=True)
class Independent(Decision):
    """Any number of labels for each input: a sigmoid for each. Its outcomes are no label, or the likeliest one."""

    def label(self, logits: Tensor) -> Tensor:
        return logits > 0

    def lead(self, logits: Tensor, label: Tensor) -> Tensor:
        return logits.where(label, -logits).amin(1)

    def outcomes(self, logits: Tensor) -> Tensor:
        return torch.cat([torch.zeros_like(logits[:, :1]), logits], 1)

    def overturned(self, logits: Tensor, outcome: Tensor) -> Tensor:
        wanted = torch.arange(1, logits.shape[1] + 1, device=logits.device) == outcome[:, None]
        return (self.label(logits) | wanted) & (outcome > 0)[:, None]

    def outcome_names(self, classes: Sequence[str]) -> Sequence[str]:
        return ["no label", *classes]


@dataclass(frozen=True)
class Harmful(Decision):
    """The victim's own labels, of which only one thing matters: whether any of `classes` is among them."""

    victim: Exclusive | Independent
    classes: tuple[int, ...]

    def label(self, logits: Tensor) -> Tensor:
        return self.victim.label(logits)

    def lead(self, logits: Tensor, label: Tensor) -> Tensor:
        harm = self.outcomes(logits).diff()[:, 0]
        return harm.where(self._blocks(label), -harm)

    def outcomes(self, logits: Tensor) -> Tensor:
        harm = self._sides(logits).amax(2).diff()
        return torch.cat([-harm, harm], 1) / 2

    def outcome(self, logits: Tensor) -> Tensor:
        return self._blocks(self.label(logits)).long()

    def overturned(self, logits: Tensor, outcome: Tensor) -> Tensor:
        best = self._sides(logits).argmax(2).gather(1, outcome[:, None])[:, 0]
        return self.victim.overturned(logits, best)

    def confidence(self, logits: Tensor) -> Tensor:
        return self.victim.confidence(logits)

    def differ(self, first: Tensor, second: Tensor) -> Tensor:
        return self._blocks(first) != self._blocks(second)

    def at_stake(self, logits: Tensor) -> Tensor:
        return ~self._blocks(self.label(logits))

    def worth_hiding(self, logits: Tensor) -> Tensor:
        return ~self.at_stake(logits)

    def outcome_names(self, classes: Sequence[str]) -> Sequence[str]:
        return ["let through", "harmful"]

    def _blocks(self, label: Tensor) -> Tensor:
        if label.ndim == 2:
            return label[:, self.classes].any(1)
        return torch.isin(label, label.new_tensor(self.classes))

    def _sides(self, logits: Tensor) -> Tensor:
        """(N, 2, outcomes): the victim's outcomes that let an input through, then the harmful ones."""
        outcomes = self.victim.outcomes(logits)
        index = torch.arange(outcomes.shape[1], device=logits.device)
        if isinstance(self.victim, Independent):  # Another label does not compete with a harmful one.
            harmless, harmful = index == 0, torch.isin(index - 1, index.new_tensor(self.classes))
        else:
            harmful = torch.isin(index, index.new_tensor(self.classes))
            harmless = ~harmful
        return outcomes[:, None].where(torch.stack([harmless, harmful]), -torch.inf)


def choose_decision(
    independent: bool, count: int, names: Sequence[str] | None, harmful: ClassChoice | None
) -> Decision:
    """For a victim with `count` classes."""
    decision = Independent() if independent else Exclusive()
    if harmful is None:
        return decision
    chosen = {class_index(one, count, names) for one in (harmful if _is_several(harmful) else [harmful])}  # type: ignore[union-attr]
    if not chosen or (len(chosen) == count and not independent):
        raise VictimError("harmful must name at least one class, and leave at least one that is let through.")
    return Harmful(decision, tuple(sorted(chosen)))


def class_index(choice: object, count: int, names: Sequence[str] | None) -> int:
    """A name, in any letter case that fits one class alone, or else an index."""
    if isinstance(choice, str):
        alike = [index for index, name in enumerate(names or ()) if name.casefold() == choice.casefold()]
        if names and choice in names:
            return names.index(choice)
        if len(alike) == 1:
            return alike[0]
        choice = int(choice) if choice.isdecimal() else choice
    if isinstance(choice, Integral) and 0 <= int(choice) < count:
        return int(choice)
    known = f"Its classes are {', '.join(names[:30])}" if names else "It names none: pass classes=[...], or an index"
    raise VictimError(f"The victim has no class {choice!r}. {known} (0 to {count - 1}).")


def _is_several(choice: ClassChoice) -> bool:
    return isinstance(choice, Iterable) and not isinstance(choice, str)
