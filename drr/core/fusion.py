"""Many signals, one score, from how rare each value is among unattacked inputs."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

_LEVELS = torch.linspace(0.0, 0.98, 50, dtype=torch.float64)
_ROWS_FOR_OWN_TAIL = 50
# A decisive signal is level with the sum at this rarity, about 1 in 150. Below, it soon counts for nothing, so it
# takes few false alarms from the sum. Above, it soon outranks any sum, so it still flags alone at the strictest rates.
_PIVOT, _STEEPNESS = 5.0, 3.0
# Up to this rarity, its alarm is below what one unattacked input in eight gets from the sum alone.
_HARMLESS_RARITY = 4.0
# The share of unattacked inputs that are followed up.
_DOUBTFUL_SHARE = 0.2


@dataclass(frozen=True)
class Tail:
    """Minus the log of a signal's benign tail probability, as a continuous and strictly rising curve."""

    knots: Tensor
    heights: Tensor
    scale: Tensor
    """The mean excess of benign values over the last knot."""

    @classmethod
    def fit(cls, benign: Tensor) -> "Tail":
        values = benign.double().cpu()
        knots = values.quantile(_LEVELS, interpolation="lower").unique()
        if (values == knots[-1]).double().mean() > 0.1:  # A flag or a count: the next value up is the rare one.
            higher = values[values > knots[-1]]
            knots = torch.cat([knots, higher.min()[None] if len(higher) else knots[-1:] + 1])
        heights = -((values >= knots[:, None]).sum(1).double().clamp_min(0.5) / len(values)).log()
        excess = values[values > knots[-1]] - knots[-1]
        # A few close values at the top must not make every larger one look extreme.
        scale = torch.maximum(excess.sum() / max(len(excess), 1), values.std() / 10)
        return cls(knots, heights, scale if scale > 0 else torch.ones_like(scale))

    def __call__(self, values: Tensor) -> Tensor:
        values = values.double()
        knots, heights, scale = (part.to(values.device) for part in (self.knots, self.heights, self.scale))
        slopes = torch.cat([heights.diff() / knots.diff(), heights.new_zeros(1)])
        segment = (torch.searchsorted(knots, values.detach().contiguous(), right=True) - 1).clamp_min(0)
        inside = heights[segment] + slopes[segment] * (values - knots[segment]).relu()
        # Past the benign range the curve is a guess, so it flattens (a Pareto tail) and no one signal drowns the rest.
        above = 4 * ((values - knots[-1]).relu() / scale / 4).log1p()
        below = ((knots[0] - values).relu() / scale).log1p() / 100
        return inside + above - below

    def highest_within(self, rarity: float) -> Tensor:
        return self.knots.where(self.heights <= rarity, -torch.inf).max()


@dataclass(frozen=True)
class Fusion:
    """Mild signs add up, and a decisive one counts alone.

    The score is the weighted sum of the signals' rarities. If some signals are decisive, it is the highest of that
    sum's own rarity and each decisive signal's alarm.
    """

    tails: Mapping[str, Tail]
    weights: Mapping[str, float]
    decisive: Mapping[str, Mapping[int, Tail]] = field(default_factory=dict)
    """For each such signal, its tail within each common outcome."""
    total: Tail | None = None
    """Of the sum."""
    gate: float | None = None
    """Follow-ups are measured only where the other signals add up to this."""

    @classmethod
    def fit(
        cls,
        usual: Mapping[str, Tensor],
        weights: Mapping[str, float],
        decisive: Collection[str],
        outcomes: Tensor,
        follow_ups: Collection[str] = (),
    ) -> "Fusion":
        """`usual` holds each signal's values on unattacked inputs, and `outcomes` the victim's for those."""
        weights = {name: weights.get(name, 1.0) for name in usual}
        fusion = cls({name: Tail.fit(values) for name, values in usual.items()}, weights)
        # A rude post often holds a polite sentence, which says nothing of how rare the reverse is.
        common = [outcome for outcome, count in Counter(outcomes.tolist()).items() if count >= _ROWS_FOR_OWN_TAIL]
        decisive = [name for name in usual if name in decisive and weights[name]]
        tails = {name: {one: Tail.fit(usual[name][outcomes == one]) for one in common} for name in decisive}
        fusion = replace(fusion, decisive=tails)
        first = {name: values for name, values in usual.items() if name not in follow_ups}
        if follow_ups and fusion._terms(first):
            fusion = replace(fusion, gate=float(fusion._sum(first).quantile(1 - _DOUBTFUL_SHARE)))
            usual = first | {name: usual[name] * fusion.doubts(first) for name in follow_ups}
        return replace(fusion, total=Tail.fit(fusion._sum(usual))) if decisive else fusion

    def doubts(self, signals: Mapping[str, Tensor]) -> Tensor:
        """Whether these signals, which are all but the follow-ups, make each input worth following up."""
        return self._sum(signals).detach() >= (self.gate or 0.0)

    def floors(self, outcomes: Tensor) -> dict[str, Tensor]:
        """For each decisive signal and input, a value below which the verdict does not depend on it."""
        floors = {}
        for name, own in self.decisive.items():
            rarity = _HARMLESS_RARITY / self.weights[name]
            floors[name] = self.tails[name].highest_within(rarity).expand(len(outcomes))
            for outcome, tail in own.items():
                floors[name] = tail.highest_within(rarity).where(outcomes.cpu() == outcome, floors[name])
        return floors

    def __call__(self, signals: Mapping[str, Tensor], outcomes: Tensor) -> Tensor:
        """Fuse the signals given, which may be fewer than were fitted. Gradients pass through."""
        return torch.stack(self.branches(signals, outcomes)).amax(0)

    def branches(self, signals: Mapping[str, Tensor], outcomes: Tensor) -> list[Tensor]:
        """What the score is the highest of: the sum, then each alarm."""
        total = self._sum(signals)
        return [total] if self.total is None else [self.total(total), *self._alarms(signals, outcomes).values()]

    def rarities(self, signals: Mapping[str, Tensor]) -> dict[str, Tensor]:
        return {name: self.tails[name](values) for name, values in signals.items()}

    def shares(self, signals: Mapping[str, Tensor], outcomes: Tensor) -> dict[str, Tensor]:
        """How much each weighted signal speaks against each input. They sum to 1."""
        parts = {name: part.relu() + 1e-12 for name, part in self._terms(signals).items()}
        if self.total is not None:
            scale = self.total(self._sum(signals)).relu() / sum(parts.values())
            parts = {name: part * scale for name, part in parts.items()}
            parts |= {name: alarm.relu() + 1e-12 for name, alarm in self._alarms(signals, outcomes).items()}
        return {name: part / sum(parts.values()) for name, part in parts.items()}

    def _terms(self, signals: Mapping[str, Tensor]) -> dict[str, Tensor]:
        summed = {name: signals[name] for name in signals if self.weights[name] and name not in self.decisive}
        return {name: self.weights[name] * rarity for name, rarity in self.rarities(summed).items()}

    def _sum(self, signals: Mapping[str, Tensor]) -> Tensor:
        return sum(self._terms(signals).values(), torch.zeros_like(next(iter(signals.values())), dtype=torch.float64))

    def _alarms(self, signals: Mapping[str, Tensor], outcomes: Tensor) -> dict[str, Tensor]:
        alarms = {}
        for name in (name for name in signals if name in self.decisive):
            rarity = self.tails[name](signals[name])
            for outcome, tail in self.decisive[name].items():
                rarity = tail(signals[name]).where(outcomes.cpu() == outcome, rarity)
            alarms[name] = _STEEPNESS * (self.weights[name] * rarity - _PIVOT) + _PIVOT
        return alarms
