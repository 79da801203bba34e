"""Compare detectors across text and images, from the committed results."""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from rich.console import Console
from rich.markdown import Markdown

from lab.reporting import save_figure
from lab.tables import detection

_BARS = {"paper": "The paper", "drr": "Our DRR", "baseline": "Best baseline", "guard": "Default guard"}
_COLOURS = ("#c9c9c9", "#8a8a8a", "#e1a140", "#1f6fb2")


def plot(path: Path) -> None:
    summaries = detection.summaries()
    figure = Figure(figsize=(2 + 1.6 * len(summaries), 3.8), layout="constrained")
    axes = figure.subplots()
    places = np.arange(len(summaries))
    for index, ((key, title), colour) in enumerate(zip(_BARS.items(), _COLOURS, strict=True)):
        heights = [summary[key] for summary in summaries.values()]
        bars = axes.bar(places + 0.21 * (index - 1.5), heights, 0.2, label=title, color=colour)
        axes.bar_label(bars, fmt="%.2f", fontsize=7)
    axes.set_xticks(places, list(summaries))
    axes.set(ylim=(0.5, 1.03), ylabel="Mean AUC on the paper's attacks")
    figure.legend(loc="outside upper center", ncols=len(_BARS), frameon=False)
    save_figure(figure, path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/modalities.png"), help="the figure to write")
    out = parser.parse_args().out
    Console().print(Markdown(f"{detection.overview()}\n\n{detection.signals()}"))
    plot(out)
    print(f"Wrote {out}")
