import math
from dataclasses import replace
from importlib import import_module
from inspect import signature
from pathlib import Path
from typing import Annotated, Any

import typer

from drr.cli.opening import intakes_of, open_guard, open_victim, require_one_stdin
from drr.cli.options import DATA_HELP, VICTIM_HELP, ColumnName, Data, Encoding, Folder, Format, MaxRows, Role, Victim
from drr.cli.samples import Sample
from drr.cli.terminal import progress_bars, say
from drr.core.calibration import require_enough, require_rate
from drr.data import ReadOptions
from drr.errors import CalibrationError, InputError
from drr.guard import judge_of

_FPR_HELP = "The share of unattacked inputs that may be flagged."
_MODELS, _CLASSES = "The guard's own models", "The victim's classes"
# Images come first, since a file's name is a text too.
_GUARDS = {"drr.vision": ("ImageGuard", "ImageIntake"), "drr.text": ("TextGuard", "TextIntake")}


def fit(
    data: Annotated[
        str, typer.Argument(metavar="DATA", help=f"Unattacked texts or images of all classes. {DATA_HELP}")
    ],
    victim: Annotated[str, typer.Option(metavar="NAME", help=f"The classifier to guard. {VICTIM_HELP}")],
    out: Annotated[Path, typer.Option("--out", "-o", metavar="FOLDER", help="Where to save the guard.")],
    calibration: Annotated[
        str | None, typer.Option(metavar="DATA", help="Other unattacked inputs, which the victim was not trained on.")
    ] = None,
    hold_out: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="Calibrate on this share of DATA, if the victim was not trained on it."),
    ] = None,
    fpr: Annotated[float, typer.Option(metavar="RATE", help=_FPR_HELP)] = 0.05,
    harmful: Annotated[
        list[str] | None,
        typer.Option(
            metavar="CLASS",
            help="A name or index that attackers want to hide. Repeat it, or use commas, for several.",
            rich_help_panel=_CLASSES,
        ),
    ] = None,
    classes: Annotated[
        str | None,
        typer.Option(metavar="A,B,...", help="Their names, if the victim has none.", rich_help_panel=_CLASSES),
    ] = None,
    multi_label: Annotated[
        bool, typer.Option("--multi-label", help="Each score is a label of its own.", rich_help_panel=_CLASSES)
    ] = False,
    light: Annotated[
        bool, typer.Option("--light", help="For texts: use none, and download nothing.", rich_help_panel=_MODELS)
    ] = False,
    bundle: Annotated[
        bool, typer.Option("--bundle", help="Save them too, so that it loads with no network.", rich_help_panel=_MODELS)
    ] = False,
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
        typer.Option(metavar="NAME", help="A masked language model for the texts' language.", rich_help_panel=_MODELS),
    ] = None,
    wordnet: Annotated[
        bool,
        typer.Option(
            "--wordnet", help="Catch more thesaurus attacks on English, for one more query.", rich_help_panel=_MODELS
        ),
    ] = False,
    shape: Annotated[
        tuple[int, int, int] | None,
        typer.Option(metavar="C H W", help="What your own image model takes, if not the images' usual shape."),
    ] = None,
    robust_to: Annotated[
        float | None,
        typer.Option(metavar="BUDGET", help="For images: also train a witness that withstands this, such as 0.031."),
    ] = None,
    column: ColumnName = None,
    role: Role = None,
    encoding: Encoding = "utf-8",
    form: Format = None,
    max_rows: MaxRows = None,
) -> None:
    """Fit a guard on unattacked inputs, calibrate it on others, and save it."""
    if (calibration is None) == (hold_out is None) or not 0 < (0.5 if hold_out is None else hold_out) < 1:
        raise typer.BadParameter("Pass either --calibration DATA, or --hold-out with a share between 0 and 1.")
    require_one_stdin(data, calibration)
    if data == calibration:
        raise CalibrationError("--calibration must be other inputs than DATA. To split one file, use --hold-out.")
    _require_folder(out)
    reading = ReadOptions(column, encoding, form, role)
    benign, kind = _open_any(data, reading, max_rows)
    if calibration is None:
        benign, held_out = benign.split(hold_out or 0)
    else:
        held_out = Sample.open(calibration, replace(reading, intakes=[benign.column.intake]), max_rows)
    _require_enough(held_out, fpr)

    if shape and (shape[0] not in (1, 3) or min(shape) < 1):
        raise typer.BadParameter("--shape is channels (1 or 3), height and width.")
    if robust_to is not None and not 0 < robust_to <= 0.5:
        raise typer.BadParameter("--robust-to is for pixels in [0, 1]: above 0, and at most 0.5.")
    given: dict[str, Any] = {"light": light, "language_model": language_model, "wordnet": wordnet}
    given |= {"shape": shape, "robust_to": robust_to}
    settings: dict[str, Any] = {name: value for name, value in given.items() if value}
    takes, noun = signature(kind).parameters, benign.column.intake.noun
    if misplaced := [name for name in settings if name not in takes]:
        raise typer.BadParameter(f"--{misplaced[0].replace('_', '-')} does not apply to {noun}s.")
    if light and (embedder or language_model):
        raise typer.BadParameter("--light does without --embedder and --language-model.")
    if embedder:
        settings |= (
            {"embedder": embedder} if "embedder" in takes else {"embedding": None if embedder == "none" else embedder}
        )
    guard = kind(
        open_victim(victim),
        harmful=_listed(",".join(harmful or [])),
        classes=_listed(classes),
        multi_label=multi_label or None,
        **settings,
    )
    with progress_bars() as bars:
        fitting = bars.add_task("Fitting", total=None)
        guard.fit(benign.inputs(guard, bars, "Reading"))
        bars.remove_task(fitting)
        guard.calibrate(held_out.inputs(guard, bars, "Calibrating"), fpr)
    guard.save(out, bundle)
    used = min(benign.used, judge_of(guard).modality.fit_rows or benign.used)
    say(f"Fitted on {used:,} {noun}s. {_calibrated(held_out, fpr, out)}")


def calibrate(
    folder: Folder,
    data: Data,
    fpr: Annotated[float | None, typer.Option(metavar="RATE", help=f"{_FPR_HELP} By default it stays.")] = None,
    out: Annotated[
        Path | None, typer.Option("--out", "-o", metavar="FOLDER", help="Save here, and leave FOLDER as it is.")
    ] = None,
    victim: Victim = None,
    column: ColumnName = None,
    role: Role = None,
    encoding: Encoding = "utf-8",
    form: Format = None,
    max_rows: MaxRows = None,
) -> None:
    """Set a saved guard's threshold again on new unattacked inputs, without refitting."""
    out = out or folder
    _require_folder(out)
    guard = open_guard(folder, victim, calibrated=False)
    if fpr is None:
        fpr = guard.fpr or 0.05
    held_out = Sample.open(data, ReadOptions(column, encoding, form, role, intakes_of(guard)), max_rows)
    _require_enough(held_out, fpr)
    with progress_bars() as bars:
        guard.calibrate(held_out.inputs(guard, bars, "Calibrating"), fpr)
    guard.save(out)
    say(_calibrated(held_out, fpr, out))


def _open_any(data: str, options: ReadOptions, max_rows: int | None) -> tuple[Sample, type[Any]]:
    """The data, and the class of guard for what it holds, among those whose extras are installed."""
    kinds, missing = {}, ""
    for module, (guard, intake) in _GUARDS.items():
        try:
            kinds[getattr(import_module(f"{module}.intake"), intake)()] = getattr(import_module(module), guard)
        except ModuleNotFoundError as error:
            missing += f" {error}"
    try:
        sample = Sample.open(data, replace(options, intakes=list(kinds)), max_rows)
    except InputError as error:
        raise InputError(f"{error}{missing}") from error
    return sample, kinds[sample.column.intake]


def _listed(names: str | None) -> list[str] | None:
    return [name.strip() for name in names.split(",")] if names else None


def _require_folder(out: Path) -> None:
    if not (nearest := next(path for path in (out, *out.absolute().parents) if path.exists())).is_dir():
        raise InputError(f"A guard is saved as a folder, but {nearest} is a file.")


def _require_enough(held_out: Sample, fpr: float) -> None:
    """Now, and not after a long fit."""
    require_rate(fpr)
    require_enough(len(held_out.table.peek(math.ceil(1 / fpr))[: held_out.max_rows]), fpr)


def _calibrated(held_out: Sample, fpr: float, out: Path) -> str:
    noun = held_out.column.intake.noun
    return f"Calibrated on {held_out.used:,} {noun}s for {fpr * 100:g}% false alarms. Saved in {out}"
