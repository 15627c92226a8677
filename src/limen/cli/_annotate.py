"""`limen annotate`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from limen.cli._options import Force, OutFolder, Seed, say
from limen.errors import InputError

app = typer.Typer()

_OTHER_TOOLS = "Tables from other tools"


def _column(flag: str, meaning: str, metavar: str = "COL") -> Any:
    return typer.Option(flag, metavar=metavar, help=meaning, rich_help_panel=_OTHER_TOOLS)


@app.command()
def annotate(
    trials: Annotated[
        Path, typer.Argument(metavar="TRIALS", help="A CSV file of trials, or a folder of them.")
    ],
    out: OutFolder,
    by: Annotated[
        list[str] | None,
        typer.Option(metavar="COL", help="Give each image one row for each value of this column."),
    ] = None,
    condition: Annotated[
        list[str] | None,
        typer.Option(metavar="COL", help="A column that the study varied; recognised by default."),
    ] = None,
    images: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where the report finds its pictures.")
    ] = None,
    method: Annotated[
        Literal["majority", "dawid-skene", "glad"], typer.Option(help="How votes become labels.")
    ] = "dawid-skene",
    cost_from: Annotated[
        Literal["accuracy", "time"], typer.Option(help="The measure that sets the cost.")
    ] = "accuracy",
    costly: Annotated[
        Literal["easy", "hard"], typer.Option(help="Which images cost more to get wrong.")
    ] = "easy",
    threshold: Annotated[
        float | None,
        typer.Option(
            help="The accuracy that defines a threshold; the curve's midpoint by default."
        ),
    ] = None,
    observer_kind: Annotated[
        Literal["human", "model", "simulated"] | None,
        typer.Option(help="Whose trials to use; people by default. Kinds are never pooled."),
    ] = None,
    timeouts_wrong: Annotated[
        bool, typer.Option("--timeouts-wrong", help="Count a time-out as a wrong answer.")
    ] = False,
    keep_mistimed: Annotated[
        bool, typer.Option("--keep-mistimed", help="Use trials with faulty timing too.")
    ] = False,
    drop_flagged: Annotated[
        bool, typer.Option("--drop-flagged", help="Leave out observers who guess or rush.")
    ] = False,
    observer: Annotated[str | None, _column("--observer", "Who answered.")] = None,
    image: Annotated[str | None, _column("--image", "What was shown.")] = None,
    response: Annotated[str | None, _column("--response", "The answer given.")] = None,
    truth: Annotated[str | None, _column("--truth", "The right answer.")] = None,
    correct: Annotated[
        str | None, _column("--correct", "Whether the answer was right, if there is no truth.")
    ] = None,
    rt: Annotated[str | None, _column("--rt", "The response time.")] = None,
    rt_unit: Annotated[Literal["ms", "s"] | None, _column("--rt-unit", "Its unit.", "ms|s")] = None,
    pair: Annotated[
        list[str] | None, _column("--pair", "Given twice: the images of a paired comparison.")
    ] = None,
    answer: Annotated[
        list[str] | None,
        _column("--answer", "A possible answer, and its key. Repeat for each.", "[KEY=]NAME"),
    ] = None,
    where: Annotated[
        list[str] | None, _column("--where", "Read only the rows with this value.", "COL=VALUE")
    ] = None,
    seed: Seed = 0,
    force: Force = False,
) -> None:
    """Turn trials into per-image accuracy and cost, labels, curves and reliability.

    Example: limen annotate trials.csv --out annotations
    """
    from limen.trials import TrialFormat
    from limen.workflows._annotate import annotate as run

    if any("=" not in item for item in where or ()):
        raise InputError("--where takes COL=VALUE, such as --where task=response.")
    layout = TrialFormat(
        observer=observer,
        image=image,
        response=response,
        truth=truth,
        correct=correct,
        rt=rt,
        rt_unit=rt_unit,
        pair=pair or (),
        answers={item.partition("=")[0]: item.split("=", 1)[-1] for item in answer or ()},
        where=dict(item.split("=", 1) for item in where or ()),
    )
    result = run(
        trials,
        out=out,
        by=by or (),
        conditions=condition or None,
        layout=layout,
        images=images,
        method=method,
        cost_from=cost_from,
        costly=costly,
        threshold=threshold,
        observer_kind=observer_kind,
        timeouts_wrong=timeouts_wrong,
        keep_mistimed=keep_mistimed,
        drop_flagged=drop_flagged,
        seed=seed,
        force=force,
    )
    summary, curves = result.summary, result.tables["curves"]
    say(
        f"{summary['trials']:,} trials by {summary['observers']:,} {summary['observer_kind']} "
        f"observers on {summary['images']:,} images."
    )
    points = curves[curves["subset"] == ""]
    for point in points.itertuples() if len(points) <= 12 else ():
        level = f", {point.condition} {point.level}" if point.condition else ""
        say(f"  Accuracy, {point.truth}{level}: {point.accuracy:.4f}")
    for curve in summary.get("curves", ()):
        if curve["truth"] == "all" and not curve["subset"]:
            say(
                f"  Threshold in {curve['condition']}: {curve['threshold']:.4g} "
                f"({curve['threshold_low']:.4g} to {curve['threshold_high']:.4g})"
                + ", outside the levels tested"
                * curve["extrapolated"]
            )
    for sentence in summary["advice"] + summary["notes"]:
        say(sentence)
    say(f"Report: {result.out / 'report.html'}")
