import math
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from drr.calibration import Calibration, require_rate
from drr.cli.opening import Sample, open_guard, open_victim, require_one_stdin
from drr.cli.options import DATA_HELP, VICTIM_HELP, ColumnName, Data, Encoding, Folder, Format, MaxRows, Victim
from drr.cli.terminal import progress_bars, say
from drr.data import ReadOptions
from drr.errors import CalibrationError, InputError, needs_extra
from drr.guard import Guard

_FPR_HELP = "The share of benign inputs that may be flagged."
_MODELS = "The guard's own models"


def fit(
    data: Annotated[str, typer.Argument(metavar="DATA", help=f"Benign texts or images. {DATA_HELP}")],
    victim: Annotated[str, typer.Option(metavar="NAME", help=f"The classifier to guard. {VICTIM_HELP}")],
    calibration: Annotated[
        str, typer.Option(metavar="DATA", help="Other benign inputs, which the victim was not trained on.")
    ],
    out: Annotated[Path, typer.Option("--out", "-o", metavar="FOLDER", help="Where to save the guard.")],
    fpr: Annotated[float, typer.Option(metavar="RATE", help=_FPR_HELP)] = 0.05,
    embedder: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Replaces the guard's own embedding model. For images, none downloads nothing.",
            rich_help_panel=_MODELS,
        ),
    ] = None,
    language_model: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="A masked language model, for texts that are not English.", rich_help_panel=_MODELS
        ),
    ] = None,
    wordnet: Annotated[
        bool,
        typer.Option(
            "--wordnet", help="Catch more thesaurus attacks on English, for a third query.", rich_help_panel=_MODELS
        ),
    ] = False,
    shape: Annotated[
        tuple[int, int, int] | None,
        typer.Option(metavar="C H W", help="What your own image model takes, if not the images' usual shape."),
    ] = None,
    column: ColumnName = None,
    encoding: Encoding = "utf-8",
    form: Format = None,
    max_rows: MaxRows = None,
) -> None:
    """Fit a guard on benign inputs, calibrate it on others, and save it."""
    require_one_stdin(data, calibration)
    if data == calibration:
        raise CalibrationError("--calibration must be other inputs than DATA, or far too many would be flagged.")
    _require_folder(out)
    options = ReadOptions(column, encoding, form)
    benign = Sample.open(data, options, None, max_rows)
    held_out = Sample.open(calibration, options, benign.column.noun, max_rows)
    _require_enough(held_out, fpr)

    is_text = benign.column.noun == "text"
    for_texts = (language_model and "--language-model") or (wordnet and "--wordnet")
    if misplaced := (shape and "--shape") if is_text else for_texts:
        raise typer.BadParameter(f"{misplaced} does not apply to {benign.column.noun}s.")
    guard = _text_guard(victim, embedder, language_model, wordnet) if is_text else _image_guard(victim, embedder, shape)
    with progress_bars() as bars:
        fitting = bars.add_task("Fitting", total=None)
        guard.fit(benign.inputs(guard, bars, "Reading"))
        bars.remove_task(fitting)
        guard.calibrate(held_out.inputs(guard, bars, "Calibrating"), fpr)
    guard.save(out)
    used = min(benign.used, guard.modality.fit_rows or benign.used)
    say(f"Fitted on {used:,} {benign.column.noun}s. {_calibrated(held_out, fpr, out)}")


def calibrate(
    folder: Folder,
    data: Data,
    fpr: Annotated[float | None, typer.Option(metavar="RATE", help=f"{_FPR_HELP} By default it stays.")] = None,
    out: Annotated[
        Path | None, typer.Option("--out", "-o", metavar="FOLDER", help="Save here, and leave FOLDER as it is.")
    ] = None,
    victim: Victim = None,
    column: ColumnName = None,
    encoding: Encoding = "utf-8",
    form: Format = None,
    max_rows: MaxRows = None,
) -> None:
    """Set a saved guard's threshold again on new benign inputs, without refitting."""
    out = out or folder
    _require_folder(out)
    guard = open_guard(folder, victim, calibrated=False)
    if fpr is None:
        fpr = guard.fpr or 0.05
    held_out = Sample.open(data, ReadOptions(column, encoding, form), guard.modality.noun, max_rows)
    _require_enough(held_out, fpr)
    with progress_bars() as bars:
        guard.calibrate(held_out.inputs(guard, bars, "Calibrating"), fpr)
    guard.save(out)
    say(_calibrated(held_out, fpr, out))


def _text_guard(victim: str, embedder: str | None, language_model: str | None, wordnet: bool) -> Guard:
    with needs_extra("text"):
        from drr.text import TextGuard

    return TextGuard(open_victim(victim), embedder=embedder, language_model=language_model, wordnet=wordnet)


def _image_guard(victim: str, embedder: str | None, shape: tuple[int, int, int] | None) -> Guard:
    with needs_extra("vision"):
        from drr.vision import ImageGuard

    if shape and (shape[0] not in (1, 3) or min(shape) < 1):
        raise typer.BadParameter("--shape is channels (1 or 3), height and width.")
    if embedder is None:
        return ImageGuard(open_victim(victim), shape=shape)
    return ImageGuard(open_victim(victim), shape=shape, embedding=None if embedder == "none" else embedder)


def _require_folder(out: Path) -> None:
    if not (nearest := next(path for path in (out, *out.absolute().parents) if path.exists())).is_dir():
        raise InputError(f"A guard is saved as a folder, but {nearest} is a file.")


def _require_enough(held_out: Sample, fpr: float) -> None:
    """Now, and not after a long fit."""
    require_rate(fpr)
    Calibration.of(np.zeros(len(held_out.table.peek(math.ceil(1 / fpr))[: held_out.max_rows])), fpr)


def _calibrated(held_out: Sample, fpr: float, out: Path) -> str:
    return f"Calibrated on {held_out.used:,} {held_out.column.noun}s for {fpr * 100:g}% false alarms. Saved in {out}"
