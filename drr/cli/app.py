"""The commands, and how their failures reach the terminal."""

import functools
import os
import sys
import warnings
from collections.abc import Callable
from importlib.metadata import version
from typing import Annotated, Any

import typer

from drr.cli.evaluate import audit, evaluate
from drr.cli.explain import explain
from drr.cli.fit import calibrate, fit
from drr.cli.scan import scan
from drr.cli.serve import serve
from drr.cli.terminal import Exit, say, shows_progress
from drr.errors import DRRError

app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode="markdown"
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"drr {version('drr-guard')}")
        raise typer.Exit


@app.callback(context_settings={"help_option_names": ["-h", "--help"]})
def _root(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Detect adversarial inputs to a text or image classifier, learning from unattacked data only.

    Exit codes: 0 done, 1 failed, 2 wrong usage, 3 some rows could not be checked, 4 flagged under --fail-on-flag.
    """
    if not shows_progress():  # transformers would draw its own bars into a log.
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")


def _reporting(command: Callable[..., None]) -> Callable[..., None]:
    """A failure that the user can mend gets a sentence. Only a bug gets a traceback."""

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        try:
            with warnings.catch_warnings():
                warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}", "yellow")
                command(**arguments)
        except BrokenPipeError as error:  # As in `drr scan ... | head`.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise typer.Exit(Exit.PIPE_CLOSED) from error
        except (DRRError, OSError, ModuleNotFoundError) as error:
            say(f"Error: {error}", "red")
            raise typer.Exit(Exit.FAILED) from error

    return run


for _command in (fit, calibrate, scan, explain, audit, evaluate, serve):
    app.command()(_reporting(_command))
