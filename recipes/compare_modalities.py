"""Compare detectors across text and images, from the committed results."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from rich.console import Console
from rich.markdown import Markdown

from drr_lab.reporting import save_figure
from drr_lab.tables import overview

_COLOURS = ("#c9c9c9", "#8a8a8a", "#e1a140", "#1f6fb2")


def plot(path: Path) -> None:
    summaries = overview.summaries()
    figure = Figure(figsize=(3 + 1.5 * len(summaries), 6.4), layout="constrained")
    above, below = figure.subplots(2, sharex=True)
    _plot_aucs(above, list(summaries.values()))
    _plot_shares(below, list(summaries.values()))
    below.set_xticks(range(len(summaries)), list(summaries))
    for axes in (above, below):
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    save_figure(figure, path)


def _plot_aucs(axes: Axes, summaries: Sequence[overview.Summary]) -> None:
    for index, ((key, title), colour) in enumerate(zip(overview.DETECTORS.items(), _COLOURS, strict=True)):
        places = np.arange(len(summaries)) + 0.21 * (index - 1.5)
        bars = axes.bar(places, [each.aucs[key] for each in summaries], 0.2, label=title, color=colour)
        axes.bar_label(bars, fmt="%.2f", fontsize=7)
    axes.set(ylim=(0.4, 1.03), ylabel="Mean AUC on the paper's attacks")


def _plot_shares(axes: Axes, summaries: Sequence[overview.Summary]) -> None:
    stacked = np.zeros(len(summaries))
    for signal in dict.fromkeys(name for each in summaries for name in each.shares):
        shares = [each.shares.get(signal, 0.0) for each in summaries]
        axes.bar(range(len(summaries)), shares, 0.6, stacked, label=signal)
        stacked = stacked + shares
    axes.set(ylim=(0, 1), ylabel="Share of the guard's score")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/modalities.png"), help="the figure to write")
    out = parser.parse_args().out
    Console().print(Markdown(overview.with_shares()))
    plot(out)
    print(f"Wrote {out}")
