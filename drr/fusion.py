"""Many signals, one score: the weighted sum of how rare each value is among benign inputs."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

_LEVELS = torch.linspace(0.0, 0.98, 50, dtype=torch.float64)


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


@dataclass(frozen=True)
class Fusion:
    tails: Mapping[str, Tail]
    weights: Mapping[str, float]

    @classmethod
    def fit(cls, benign: Mapping[str, Tensor], weights: Mapping[str, float]) -> "Fusion":
        if unknown := weights.keys() - benign.keys():
            raise ValueError(f"There is a weight for {sorted(unknown)}, but the signals are {sorted(benign)}.")
        tails = {name: Tail.fit(values) for name, values in benign.items()}
        return cls(tails, {name: weights.get(name, 1.0) for name in benign})

    def rarities(self, signals: Mapping[str, Tensor]) -> dict[str, Tensor]:
        return {name: self.tails[name](values) for name, values in signals.items()}

    def __call__(self, signals: Mapping[str, Tensor]) -> Tensor:
        """Fuse the signals given, which may be fewer than were fitted. Gradients pass through."""
        return torch.stack([self.weights[name] * rarity for name, rarity in self.rarities(signals).items()]).sum(0)
