"""Why a guard judged one input as it did, for a terminal or a notebook."""

from collections.abc import Iterator
from dataclasses import dataclass
from html import escape

import torch

from drr.calibration import Calibration
from drr.fusion import Fusion
from drr.result import Result

FIRES_BELOW = 0.05


@dataclass(frozen=True)
class Evidence:
    """One signal's part in a verdict."""

    signal: str
    value: float
    p_value: float
    """About the share of benign inputs with a value at least this high."""
    share: float
    """Of the fused score."""

    @property
    def fired(self) -> bool:
        return self.p_value <= FIRES_BELOW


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
    def of(result: Result, fusion: Fusion, calibration: Calibration) -> list["Explanation"]:
        fused = {name: values for name, values in result.signals.items() if fusion.weights[name]}
        p_values = {name: calibration.signal_p_values(name, values) for name, values in fused.items()}
        parts = {name: fusion({name: torch.from_numpy(values)}).relu() + 1e-12 for name, values in fused.items()}
        total = sum(parts.values())
        shares = {name: (part / total).tolist() for name, part in parts.items()}

        def explain(row: int) -> Explanation:
            evidence = (Evidence(n, fused[n][row].item(), p_values[n][row].item(), shares[n][row]) for n in fused)
            return Explanation(
                result.adversarial[row].item(),
                result.p_value[row].item(),
                result.score[row].item(),
                result.label[row].item(),
                tuple(sorted(evidence, key=lambda entry: -entry.share)),
            )

        return [explain(row) for row in range(len(result))]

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
            rarity = f"top {entry.p_value:.1%} of benign" + (", fired" if entry.fired else "")
            yield entry.signal, f"{entry.share:.0%} of the score", rarity
