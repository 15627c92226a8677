"""The root command, and the one place where errors become messages."""

import atexit
import gc
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from limen import __version__
from limen.cli import (
    _annotate,
    _demo,
    _detect,
    _learn,
    _models,
    _protect,
    _release,
    _stimuli,
    _study,
)
from limen.cli._printing import EXIT_BAD_INPUT, say
from limen.errors import InputError

_EXIT_INTERRUPTED = 130
_HEADINGS = {
    "Start here": "demo models",
    "For a lab with private recordings": "protect audit label proof withdraw",
    "For a vision scientist": "stimuli study annotate observe compare",
    "For both: train a model on people's answers": "train predict choose",
    "The papers' original filters and detector": "apply detect score train-detector export-missed",
}


class _Commands(TyperGroup):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        for heading, names in _HEADINGS.items():
            for name in names.split():
                self.commands[name] = self.commands.pop(name)
                vars(self.commands[name])["rich_help_panel"] = heading

    def invoke(self, ctx: Any) -> Any:
        try:
            with _closing_accounts(ctx.args), _terminal_feedback():
                return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (InputError, OSError, MemoryError) as error:
            say(f"Error: {_cause(error)}{_advice(error)}", err=True)
            raise typer.Exit(EXIT_BAD_INPUT) from None
        except KeyboardInterrupt as error:
            say("Interrupted." + (_advice(error) or " No finished result was changed."), err=True)
            raise typer.Exit(_EXIT_INTERRUPTED) from None


def _cause(error: Exception) -> str:
    if isinstance(error, OSError):
        place = f"{error.filename}: " if error.filename else ""
        return f"{place}{error.strerror or error}."
    if isinstance(error, MemoryError):
        return "Out of memory. Try fewer or smaller images, or fewer --jobs."
    return str(error)


def _advice(error: BaseException) -> str:
    return "".join(f" {note}" for note in getattr(error, "__notes__", ()))


@contextmanager
def _closing_accounts(arguments: Sequence[str]) -> Iterator[None]:
    """End a command that did its work with the account of each input on its command line.

    For a folder with no account of its own, such as a release, those of its parts are given.
    """
    from limen.io import accounting

    words = [part for w in arguments for part in (w.split("=", 1) if w[:2] == "--" else [w])]
    inputs = [word for before, word in pairwise(["", *words]) if before != "--out"]
    named = {Path(os.path.realpath(word)): word for word in inputs if word and "\0" not in word}

    def report() -> None:
        counted = {Path(path) for path, _ in accounts}
        for (path, _), account in accounts.items():
            given = next(
                (each for each in (Path(path), *Path(path).parents) if each in named), None
            )
            if given == Path(path):
                say(f"{named[given]}: {account}", err=True)
            elif given and given not in counted and Path(path).exists():
                say(f"{Path(named[given], Path(path).relative_to(given))}: {account}", err=True)

    with accounting() as accounts:
        try:
            yield
        except typer.Exit:
            report()
            raise
        report()


@contextmanager
def _terminal_feedback() -> Iterator[None]:
    """Show progress, and what the library logs as warnings, on standard error."""
    import logging

    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    from limen.parallel import showing_progress

    class Notes(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            say(f"Note: {record.getMessage()}", err=True)

    notes, log = Notes(logging.WARNING), logging.getLogger("limen")
    columns = "{task.description}", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    # The time left goes by the last two minutes, in which even slow work has a few steps.
    display = Progress(
        *columns, console=Console(stderr=True), transient=True, speed_estimate_period=120
    )
    log.addHandler(notes)
    try:
        with showing_progress(display):
            yield
    finally:
        log.removeHandler(notes)
        if display.live.is_started:
            display.stop()


app = typer.Typer(
    cls=_Commands, add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False
)


def _print_version(asked: bool) -> None:
    if asked:
        say(f"limen {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option(
            "--version", help="Print the version.", callback=_print_version, is_eager=True
        ),
    ] = False,
) -> None:
    """Put human perception to work in computer vision: protect, measure, learn.

    Start with: limen demo --out demo
    """


for _group in (_demo, _protect, _release, _stimuli, _study, _annotate, _learn, _detect, _models):
    app.add_typer(_group.app)


def main() -> None:
    """Run the command line."""
    # Pillow warns of odd metadata and large images. Limen drops the one and limits the other.
    warnings.filterwarnings("ignore", module=r"PIL\.")
    # Workers need telling too. And after Ctrl-C, joblib's helper may report what it tidied up.
    os.environ.setdefault("PYTHONWARNINGS", "ignore:::PIL.Image,ignore:resource_tracker")
    # Spares Python a last search for garbage among the many objects that the libraries load.
    atexit.register(gc.freeze)
    app(prog_name="limen")
