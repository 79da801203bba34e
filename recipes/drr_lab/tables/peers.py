"""The default guard beside its peers."""

from collections.abc import Collection, Mapping
from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple

from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from drr_lab.reporting import save_figure
from drr_lab.tables.markdown import ATTACK_TITLES, PEER_RESULTS, measured, table

TITLES = {
    "guard": "Default guard",
    "with_wordnet": "With `wordnet=True`",
    "max_softmax": "Max softmax",
    "mahalanobis": "Mahalanobis",
    "knn": "KNN",
    "feature_squeezing": "Feature squeezing",
    "subset_scanning": "Subset scanning",
    "layer_regression": "Layer regression",
    "rde": "RDE",
    "fgws": "FGWS",
    "gradmask": "GradMask",
    "mlmd": "MLMD",
}
_MARKERS = "*Pos^vD<>Xhp"


class Duel(NamedTuple):
    """A peer's and the guard's mean AUC, on the same rows."""

    title: str
    peer: float
    guard: float

    @property
    def missed_area(self) -> float:
        """The guard's, as a share of the peer's."""
        return (1 - self.guard) / max(1 - self.peer, 1e-4)


def closest(result: Mapping[str, Any], attacks: Collection[str]) -> Duel:
    """The peer that does best against the guard on those attacks."""
    detectors = result["detectors"]
    duels = []
    for name, entry in detectors.items():
        if entry["source"] == "drr":
            continue
        sides = entry["attacks"], entry.get("guard_on_its_rows", detectors["guard"]["attacks"])
        duels.append(Duel(_title(name, entry), *(mean(cells[each]["auc"] for each in attacks) for cells in sides)))
    return max(duels, key=lambda duel: (duel.missed_area, duel.peer))


def ranking(results: Mapping[str, Mapping[str, Any]] | None = None) -> str:
    rows = [
        [
            title,
            _title(name, entry),
            entry.get("setting", ""),
            f"{mean(cell['auc'] for cell in entry['attacks'].values()):.3f}",
            f"{min(cell['auc'] for cell in entry['attacks'].values()):.3f}",
            f"{mean(cell['tpr_at_5_fpr'] for cell in entry['attacks'].values()):.0%}",
            f"{entry['noisy_flagged']:.0%}" if "noisy_flagged" in entry else "",
            f"{entry['times_bare']:.1f}x",
        ]
        for title, result in (results or measured(PEER_RESULTS)).items()
        for name, entry in result["detectors"].items()
    ]
    header = ["Data", "Detector", "Best setting", "Mean AUC", "Worst AUC", "Mean TPR at 5% FPR"]
    return table([*header, "Harmless noise flagged", "Cost"], rows)


def best() -> str:
    rows = []
    for title, result in measured(PEER_RESULTS).items():
        attacks = result["detectors"]["guard"]["attacks"]
        duel = closest(result, attacks)
        lost = {ATTACK_TITLES.get(attack, attack): closest(result, [attack]) for attack in attacks}
        losses = [
            f"{attack}: {each.title}, {each.peer:.3f} to {each.guard:.3f}"
            for attack, each in lost.items()
            if round(each.peer, 3) > round(each.guard, 3)
        ]
        scores = f"{duel.peer:.3f}", f"{duel.guard:.3f}", f"{duel.missed_area:.2f}"
        rows.append([title, len(attacks), duel.title, *scores, "<br>".join(losses) or "None"])
    header = ["Data", "Attacks", "Best peer", "Its AUC", "The guard's", "Missed area, guard / peer"]
    return table([*header, "Cells that a peer wins"], rows)


def wordnet() -> str:
    columns = "fgws", "guard", "with_wordnet"
    rows = [
        [title, ATTACK_TITLES[attack], *(f"{detectors[name]['attacks'][attack]['auc']:.3f}" for name in columns)]
        for title, result in measured(PEER_RESULTS).items()
        if "with_wordnet" in (detectors := result["detectors"])
        for attack in detectors["guard"]["attacks"]
    ]
    return table(["Data", "Attack", *(TITLES[name] for name in columns)], rows)


def plot_cost(path: Path) -> None:
    """What each detector catches against what it costs, a panel for each data set."""
    results = measured(PEER_RESULTS)
    figure = Figure(figsize=(12, 7), layout="constrained")
    names = list(TITLES)
    marks = {}
    for place, (title, result) in enumerate(results.items(), 1):
        axes = figure.add_subplot(2, 3, place, title=title, xscale="log", ylim=(0, 104))
        axes.xaxis.set(major_formatter="{x:g}x", minor_formatter=NullFormatter())
        for name, entry in result["detectors"].items():
            caught = 100 * mean(cell["tpr_at_5_fpr"] for cell in entry["attacks"].values())
            kind = names.index(name)
            mark = axes.scatter(entry["times_bare"], caught, 70, f"C{kind}", marker=_MARKERS[kind])
            marks[TITLES[name].replace("`", "")] = mark
    figure.legend(marks.values(), marks, loc="outside right center", frameon=False)
    figure.supxlabel("Time, as a multiple of the bare victim's")
    figure.supylabel("Attacks caught at 5% false alarms, %")
    save_figure(figure, path)


def _title(name: str, entry: Mapping[str, Any]) -> str:
    return TITLES[name] + " (subset)" * ("guard_on_its_rows" in entry)
