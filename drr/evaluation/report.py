"""An evaluation as one HTML page."""

import base64
import io
from collections.abc import Mapping
from importlib.resources import files
from itertools import cycle

import numpy as np
from jinja2 import Environment, StrictUndefined
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from drr.evaluation.findings import Findings, Rate
from drr.evaluation.metrics import roc

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#d55e00", "#0072b2", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#c9bd1a")
_BENIGN = "#9aa3ad"
_MOST_CLASSES = 20
_WIDTH, _HEIGHT = 4.8, 3.7


def render(evaluation: Findings) -> str:
    source = files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters["percent"] = "{:.1%}".format
    environment.filters["auc"] = "{:.3f}".format
    colours = dict(zip(evaluation.attacks, cycle(_COLOURS)))
    by_class = _worst(evaluation.false_alarms_by_class)
    rates = [*by_class.values(), *evaluation.false_alarms_by_length.values()]
    return environment.from_string(source).render(
        vars(evaluation),
        colours=colours,
        roc=_roc(evaluation, colours),
        distributions=_distributions(evaluation, colours),
        by_class=by_class,
        bar_scale=max(1.5 * evaluation.fpr, *(rate.high for rate in rates)),
    )


def _worst(rates: Mapping[str, Rate]) -> Mapping[str, Rate]:
    if len(rates) <= _MOST_CLASSES:
        return rates
    return dict(sorted(rates.items(), key=lambda entry: -entry[1].low)[:_MOST_CLASSES])


def _roc(evaluation: Findings, colours: Mapping[str, str]) -> str:
    figure = Figure(figsize=(_WIDTH, _HEIGHT), layout="constrained")
    axes, benign = figure.subplots(), evaluation.benign
    axes.spines[["top", "right"]].set_visible(False)
    axes.plot([0, 1], [0, 1], color="#d0d4d9", linewidth=1)
    for name, attack in evaluation.attacks.items():
        axes.plot(*roc(benign.score, attack.result.score), color=colours[name], linewidth=2)
        axes.plot(*roc(-benign.confidence, -attack.result.confidence), color=colours[name], linewidth=1, linestyle=":")
        axes.plot(evaluation.false_alarms.share, attack.caught.share, "o", color=colours[name], markeredgecolor="white")
    axes.set(xlabel="Unattacked inputs flagged", ylabel="Attacks flagged", xlim=(-0.01, 1), ylim=(0, 1.01))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    return _data_url(figure)


def _distributions(evaluation: Findings, colours: Mapping[str, str]) -> str:
    groups = [(_BENIGN, evaluation.benign.score)]
    groups += [(colours[name], attack.result.score) for name, attack in evaluation.attacks.items()]
    edges = np.histogram_bin_edges(np.concatenate([scores for _, scores in groups]), 30)
    figure = Figure(figsize=(_WIDTH, max(_HEIGHT, 0.5 * len(groups))), layout="constrained")
    for axes, (colour, scores) in zip(
        figure.subplots(len(groups), sharex=True, squeeze=False)[:, 0], groups, strict=True
    ):
        axes.stairs(np.histogram(scores, edges)[0], edges, fill=True, color=colour)
        for threshold in evaluation.thresholds:
            axes.axvline(threshold, color="#1c2128", linewidth=1, linestyle="--")
        axes.spines[["top", "right", "left"]].set_visible(False)
        axes.set_yticks([])
    axes.set_xlabel("Score")
    return _data_url(figure)


def _data_url(figure: Figure) -> str:
    drawing = io.BytesIO()
    figure.savefig(drawing, format="svg", metadata={"Date": None, "Creator": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(drawing.getvalue()).decode()}"
