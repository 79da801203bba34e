"""The paper's Fig. 3, 4 and 5."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from torchvision.utils import make_grid

from drr.vision import ImageGuard
from drr_lab.reporting import save_figure
from drr_lab.vision.bench import Bench
from drr_lab.vision.guards import autoencoder_of


@torch.no_grad()
def plot_reconstructions(path: Path, bench: Bench, guards: Mapping[str, ImageGuard], attack: str) -> None:
    """Fig. 3: the first few attacked images and their originals, above what each autoencoder makes of them."""
    attacked = bench.attacked(attack)
    panels = {"Benign": bench.rows("test")[0][attacked.rows[:8]], f"Attacked ({attack})": attacked.images[:8]}
    figure = Figure(figsize=(9, 2.7), layout="constrained")
    for axes, (title, images) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        inputs = images.to(bench.device), bench.logits(images).to(bench.device)
        rows = [images, *(autoencoder_of(guard)(*inputs)[:, 0].cpu() for guard in guards.values())]
        axes.imshow(make_grid(torch.cat(rows).clamp(0, 1), len(images), padding=1, pad_value=1).permute(1, 2, 0))
        pitch = images.shape[2] + 1
        axes.set_yticks([pitch * (row + 0.5) for row in range(len(rows))], ["Input", *map(str.upper, guards)])
        axes.set(title=f"{bench.data.title}: {title}", xticks=[], frame_on=False)
    save_figure(figure, path)


def plot_errors(path: Path, title: str, errors: Mapping[str, Mapping[str, ArrayLike]]) -> None:
    """Fig. 4: a panel per autoencoder, with a box of errors for benign images and then one per attack."""
    figure = Figure(figsize=(3.6 * len(errors), 3.4), layout="constrained")
    for axes, (method, groups) in zip(figure.subplots(1, len(errors)), errors.items(), strict=True):
        boxes = axes.boxplot(list(groups.values()), patch_artist=True, showfliers=False, medianprops={"color": "k"})
        for box, group in zip(boxes["boxes"], groups, strict=True):
            box.set_facecolor("tab:blue" if group == "benign" else "tab:red")
        axes.set_xticks(range(1, len(groups) + 1), groups, rotation=40, ha="right")
        axes.set(title=f"{title}: {method.upper()}", ylabel="L2 reconstruction error")
    save_figure(figure, path)


def plot_weighted_attack(path: Path, title: str, sweeps: Mapping[str, Sequence[Mapping[str, Any]]]) -> None:
    """Fig. 5, with a third panel for what the attacker is after."""
    panels = {
        "accuracy": "Victim's accuracy after the attack",
        "auc": "AUC on the successful attacks",
        "fooled_and_unflagged": "Fooled and unflagged at 5% FPR",
    }
    figure = Figure(figsize=(11, 3.2), layout="constrained")
    for axes, (key, label) in zip(figure.subplots(1, len(panels)), panels.items(), strict=True):
        for method, sweep in sweeps.items():
            points = [(point["alpha"], point[key]) for point in sweep if point[key] is not None]
            axes.plot(*zip(*points, strict=True), marker="o", label=method.upper())
        axes.set(title=label, xlabel="alpha", xscale="log", ylim=(-0.03, 1.03))
    axes.legend(title=title)
    save_figure(figure, path)
