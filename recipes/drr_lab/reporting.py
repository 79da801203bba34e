"""Result files, terminal tables and plots."""

import json
import platform
import shlex
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from rich.console import Console
from rich.table import Table
from rich.text import Text

from drr.core.files import replacing
from drr.evaluation.metrics import auc, roc
from drr_lab.sources import REPOSITORY


def _made_by() -> dict[str, Any]:
    """The command, without the paths of this machine, and the commit that it ran on."""
    script, *arguments = sys.argv or [""]
    words = ["python", "/".join(Path(script).parts[-2:]), *("PATH" if Path(w).is_absolute() else w for w in arguments)]
    commit = None
    with suppress(OSError, subprocess.CalledProcessError):  # An installed copy has none.
        commit = subprocess.check_output(_COMMIT, cwd=REPOSITORY, text=True, stderr=subprocess.DEVNULL).strip()
    return {"command": shlex.join(words), "commit": commit}


_COMMIT = ["git", "describe", "--always", "--dirty", "--exclude=*"]
MADE_BY = _made_by()  # Now, as the code is read, and not hours later.


def hardware(device: torch.device | str) -> str:
    if torch.device(device).type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"{platform.machine()} CPU, {torch.backends.cpu.get_cpu_capability()}, threads: {torch.get_num_threads()}"


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps({**content, "made_by": MADE_BY}, indent=1, allow_nan=False) + "\n")


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]], caption: str = "") -> None:
    table = Table(*header, title=Text(title), caption=Text(caption), caption_justify="left")
    for row in rows:
        table.add_row(*map(Text, row))
    Console().print(table)


def auc_with_interval(cell: Mapping[str, Any]) -> str:
    return f"{cell['auc']:.3f} ({cell['auc_low']:.3f}-{cell['auc_high']:.3f})"


def plot_roc(path: Path, panels: Mapping[str, Mapping[str, tuple[ArrayLike, ArrayLike]]]) -> None:
    """A panel per title, with a curve per detector from its benign and attack scores."""
    figure = Figure(figsize=(4.6 * len(panels), 4.4), layout="constrained")
    for axes, (title, detectors) in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True):
        for name, scores in detectors.items():
            axes.plot(*roc(*scores), label=f"{name} ({auc(*scores):.3f})")
        axes.plot([0, 1], [0, 1], color="lightgrey", linestyle=":")
        axes.set(title=title, xlabel="Benign inputs flagged", ylabel="Attacks flagged")
        axes.legend(title="AUC", loc="lower right", fontsize="small")
    save_figure(figure, path)


def save_figure(figure: Figure, path: Path) -> None:
    with replacing(path) as draft:
        figure.savefig(draft, format=path.suffix[1:], dpi=110)
