"""`limen annotate`."""

import typer

from limen import workflows
from limen.cli._commands import Options, OutFolder, command
from limen.cli._printing import finish, say

app = typer.Typer()


@command(app, "annotate", flags={"conditions": "--condition", "answers": "--answer"})
def annotate(options: Options, out: OutFolder) -> None:
    """Turn trials into per-image accuracy and cost, labels, curves and reliability.

    Example: limen annotate trials.csv --out annotations
    """
    result = workflows.annotate(**options, out=out)
    say("\n".join(result.sentences))
    say(f"Report: {result.out / 'report.html'}")
    finish(left_out=result.left_out)
