"""`limen annotate`."""

import typer

from limen import workflows
from limen.cli._commands import Options, command
from limen.cli._printing import finish, say

app = typer.Typer()


@command(app, "annotate", flags={"conditions": "--condition", "answers": "--answer"})
def annotate(options: Options, counts: bool) -> None:
    """Turn trials into per-image accuracy and cost, labels, curves and reliability.

    Example: limen annotate trials.csv --out annotations
    """
    result = workflows.annotate(**options)
    summary = result.summary
    if counts:
        say(f"{summary['trials']:,} judgments of {summary['images']:,} images.")
    else:
        say(
            f"{summary['trials']:,} trials by {summary['observers']:,} {summary['observer_kind']} "
            f"observers on {summary['images']:,} images."
        )
        points = result.tables["curves"][result.tables["curves"]["subset"] == ""]
        for point in points.itertuples() if len(points) <= 12 else ():
            level = f", {point.condition} {point.level}" if point.condition else ""
            say(f"  Accuracy, {point.truth}{level}: {point.accuracy:.4f}")
    for curve in summary.get("curves", ()):
        if curve["truth"] == "all" and not curve["subset"]:
            beyond = ", outside the levels tested" if curve["extrapolated"] else ""
            say(
                f"  Threshold in {curve['condition']}: {curve['threshold']:.4g} "
                f"({curve['threshold_low']:.4g} to {curve['threshold_high']:.4g}){beyond}"
            )
    for name, figures in summary.get("questions", {}).items():
        agreement = figures.get("agreement", float("nan"))
        alike = f"; two labellers agree {agreement:.0%} of the time" if agreement >= 0 else ""
        say(f"  {name}: answers on {figures['images']:,} images{alike}")
    for sentence in summary["advice"] + summary["notes"]:
        say(sentence)
    say(f"Report: {result.out / 'report.html'}")
    finish(left_out=result.left_out)
