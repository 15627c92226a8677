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
    """Release a sample of faces as avatars, and tour the other jobs, all offline.

    Example: limen demo --out demo
    """
    result = workflows.demo(out=out, **options)
    for sentence in result.sentences:
        say(sentence)
    say(f"Open the reports: {result.page}")
