"""The way that every command prints and ends."""

from collections.abc import Mapping
from itertools import islice

import typer

EXIT_BAD_INPUT = 2
EXIT_INCOMPLETE = 3


def say(text: str, *, err: bool = False) -> None:
    """Print plain text. Control characters from users' files cannot reach the terminal."""
    shown = "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)
    typer.echo(shown, err=err)


def finish(*, left_out: Mapping[str, str] | None = None, passed: bool = True) -> None:
    """List the inputs that were left out (name to cause); exit with 3 if any, or if not passed."""
    if left_out:
        from limen.io import leave_out

        leave_out(left_out, "left out as listed")
        say(f"Left out ({len(left_out)}):", err=True)
        for name, cause in islice(left_out.items(), 10):
            say(f"  {cause}" if name in cause else f"  {name}: {cause}", err=True)
        if len(left_out) > 10:
            say(f"  and {len(left_out) - 10} more", err=True)
    if left_out or not passed:
        raise typer.Exit(EXIT_INCOMPLETE)
