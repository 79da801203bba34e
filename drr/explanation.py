"""Why a guard judged one input as it did, for a terminal or a notebook."""

from collections.abc import Iterator
from dataclasses import dataclass
from html import escape

import torch

from drr.fusion import Fusion
from drr.result import Result

FIRES_BELOW = 0.05


@dataclass(frozen=True)
class Evidence:
    """One signal's part in a verdict."""

    signal: str
    value: float
    tail_probability: float
    """About the share of the benign inputs of `fit` with a value at least this high."""
    share: float
    """Of the fused score."""

    @property
    def fired(self) -> bool:
        return self.tail_probability <= FIRES_BELOW


@dataclass(frozen=True, eq=False)
class Explanation:
    """Modalities subclass this to add where the suspicion lies, through `_detail_lines` and `_detail_html`."""

    adversarial: bool
    p_value: float
    score: float
    label: int
    evidence: tuple[Evidence, ...]
    """Largest share first."""

    @staticmethod
    def of(result: Result, fusion: Fusion) -> list["Explanation"]:
        rarities = fusion.rarities({name: torch.from_numpy(values) for name, values in result.signals.items()})
        rarities = {name: rarity.relu() for name, rarity in rarities.items() if fusion.weights[name]}
        total = torch.stack([fusion.weights[name] * rarity for name, rarity in rarities.items()]).sum(0) + 1e-12
        explanations = []
        for row in range(len(result)):
            evidence = [
                Evidence(
                    name,
                    float(result.signals[name][row]),
                    float((-rarity[row]).exp()),
                    float(fusion.weights[name] * rarity[row] / total[row]),
                )
                for name, rarity in rarities.items()
            ]
            verdict = (
                column[row].item() for column in (result.adversarial, result.p_value, result.score, result.label)
            )
            adversarial, p_value, score, label = verdict
            ranked = tuple(sorted(evidence, key=lambda entry: -entry.share))
            explanations.append(Explanation(adversarial, p_value, score, label, ranked))
        return explanations

    @property
    def fired(self) -> list[str]:
        """The signals whose values are among the highest 5% for benign inputs."""
        return [entry.signal for entry in self.evidence if entry.fired]

    def __str__(self) -> str:
        width = max(len(entry.signal) for entry in self.evidence)
        rows = (f"  {name:{width}}  {share:>16}  {rarity}" for name, share, rarity in self._rows())
        return "\n".join([self._headline(), *self._detail_lines(), *rows])

    def _repr_html_(self) -> str:
        rows = "".join(
            "<tr>" + "".join(f'<td style="text-align:left;padding-right:1em">{escape(c)}</td>' for c in row) + "</tr>"
            for row in self._rows()
        )
        return f"<div><p><strong>{self._headline()}</strong></p>{self._detail_html()}<table>{rows}</table></div>"

    def _detail_lines(self) -> list[str]:
        return []

    def _detail_html(self) -> str:
        return ""

    def _headline(self) -> str:
        return f"{'Adversarial' if self.adversarial else 'Not flagged'} (p = {self.p_value:.3g}), label {self.label}"

    def _rows(self) -> Iterator[tuple[str, str, str]]:
        for entry in self.evidence:
            rarity = f"top {max(entry.tail_probability, 0.001):.1%} of benign" + (", fired" if entry.fired else "")
            yield entry.signal, f"{entry.share:.0%} of the score", rarity
