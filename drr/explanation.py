"""Why a guard judged one input as it did, for a terminal or a notebook."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from html import escape

from torch import Tensor

from drr.core.calibration import Calibration
from drr.result import Label, Result, describe_label

FIRES_BELOW = 0.05


def visible(text: str) -> str:
    """Spell out control and invisible characters, which could hide an attack or drive the terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


@dataclass(frozen=True)
class Evidence:
    """One signal's part in a verdict."""

    signal: str
    value: float
    p_value: float
    """About the share of unattacked inputs with a value at least this high."""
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
    label: Label
    repaired: Label
    classes: Sequence[str] | None = field(repr=False)
    evidence: tuple[Evidence, ...]
    """Largest share first."""

    @staticmethod
    def of(
        result: Result, shares: Mapping[str, Tensor], calibration: Calibration, classes: Sequence[str] | None
    ) -> list["Explanation"]:
        p_values = {name: calibration.signal_p_values(name, result.signals[name]) for name in shares}

        def explain(row: int) -> Explanation:
            evidence = (
                Evidence(name, result.signals[name][row].item(), p_values[name][row].item(), share[row].item())
                for name, share in shares.items()
            )
            return Explanation(
                result.adversarial[row].item(),
                result.p_value[row].item(),
                result.score[row].item(),
                result.label[row].tolist(),
                result.repaired[row].tolist(),
                classes,
                tuple(sorted(evidence, key=lambda entry: -entry.share)),
            )

        return [explain(row) for row in range(len(result))]

    @property
    def fired(self) -> list[str]:
        """The signals whose values are among the highest 5% for unattacked inputs."""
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
        return (
            f"<div><p><strong>{escape(self._headline())}</strong></p>{self._detail_html()}<table>{rows}</table></div>"
        )

    def _detail_lines(self) -> list[str]:
        return []

    def _detail_html(self) -> str:
        return ""

    def _headline(self) -> str:
        verdict = "Adversarial" if self.adversarial else "Not flagged"
        repair = f", repaired to {self._name(self.repaired)}" if self.repaired != self.label else ""
        return f"{verdict} (p = {self.p_value:.3g}), label {self._name(self.label)}{repair}"

    def _name(self, label: Label) -> str:
        return visible(describe_label(label, self.classes))

    def _rows(self) -> Iterator[tuple[str, str, str]]:
        for entry in self.evidence:
            rarity = f"top {entry.p_value:.1%} of unattacked" + (", fired" if entry.fired else "")
            yield entry.signal, f"{entry.share:.0%} of the score", rarity
