"""`limen demo`."""

from pathlib import Path
from typing import Annotated

import typer

from limen import workflows
from limen.cli._commands import Options, command
from limen.cli._printing import say

app = typer.Typer()


@command(app, "demo")
def demo(
    options: Options,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.")] = Path("demo"),
) -> None:
    """Protect, measure and learn, offline, on drawn faces and simulated observers.

    Example: limen demo --out demo
    """
    result = workflows.demo(out=out, **options)
    say("The faces are drawn and the observers are simulated.")
    for sentence in result.sentences:
        say(sentence)
    say(f"Open the reports: {result.page}")
