"""`limen demo`."""

from pathlib import Path

import typer

from limen import workflows
from limen.cli._options import Force, Jobs, OutFolder, Seed, say

app = typer.Typer()


@app.command()
def demo(
    out: OutFolder = Path("demo"), seed: Seed = 0, jobs: Jobs = None, force: Force = False
) -> None:
    """Protect, measure and learn, offline, on drawn faces and simulated observers.

    Example: limen demo --out demo
    """
    result = workflows.demo(out=out, seed=seed, jobs=jobs, force=force)
    say("The faces are drawn and the observers are simulated.")
    for sentence in result.sentences:
        say(sentence)
    say(f"Open the reports: {result.page}")
