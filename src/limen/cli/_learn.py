"""`limen train`, `limen predict`, `limen compare` and `limen choose`."""

import shlex
from pathlib import Path

import typer

from limen import workflows
from limen.cli._commands import Options, command
from limen.cli._printing import finish, say

app = typer.Typer()


@command(app, "train")
def train(options: Options) -> None:
    """Train a classifier on people's votes, or weighted by what they found easy or hard.

    Example: limen train faces --votes votes.csv --features facebook/dinov2-small --out model.limen
    """
    result = workflows.train(**options)
    costs = f"{result.annotated:,} with costs from {result.cost}" if result.cost else "no costs"
    if result.votes:
        costs = f"{result.annotated:,} with votes from {result.votes}"
    for note in result.notes:
        say(f"Note: {note}", err=True)
    rows = f"clips of about {result.window_s:g} s" if result.window_s else "images"
    say(f"Trained '{result.method}' on {result.images:,} {rows} ({costs}).")
    if result.finder:
        say(f"Faces were found by the {result.finder} finder, which predict will use too.")
    facts = [f"{name} = {value:g}" for name, value in result.setting.items()]
    if result.validation_accuracy is not None:
        facts.append(f"accuracy {result.validation_accuracy:.1%} in tuning")
    if result.support_vectors is not None:
        facts.append(f"{result.support_vectors:,} support vectors")
    say(f"{'; '.join(facts)}.\nModel: {result.model}")
    finish(left_out=result.left_out)


@command(app, "predict")
def predict(options: Options) -> None:
    """Label photos, or windows of video, with a trained model, and write image, label and score.

    Example: limen predict model.limen new-faces --out predictions.csv
    """
    result = workflows.predict(**options)
    counts = ", ".join(f"{count:,} {label}" for label, count in result.counts.items())
    total = sum(result.counts.values())
    rows = "images" if not result.windows else "windows" if total <= result.windows else "rows"
    say(f"Labelled {total:,} {rows}: {counts}.\nTable: {result.table}")
    finish(left_out=result.left_out)


@command(app, "compare", flags={"methods": "--method"})
def compare(options: Options, measure: str) -> None:
    """Test whether people's votes or costs beat both the labels alone and the same data shuffled.

    Example: limen compare faces --votes votes.csv --measure cross-entropy --out comparison
    """
    result = workflows.compare(**options)
    for note in result.notes:
        say(f"Note: {note}", err=True)
    if result.verdict is None:
        say(f"Splits, with the shuffled controls: {result.folder / 'splits.csv'}")
    else:
        say(result.verdict.sentence)
        if others := [f"{n}: {v.conclusion}" for n, v in result.measures.items() if n != measure]:
            say(f"Other measures: {'; '.join(others)}.")
        say(f"Report: {result.folder / 'report.html'}")
    finish(left_out=result.left_out)


@command(app, "choose")
def choose(options: Options, images: Path, out: Path, budget: int, votes_each: int) -> None:
    """Choose the images whose votes should help a model most, as a set for a study.

    Example: limen choose model.limen new-faces --budget 1000 --out chosen
    """
    result = workflows.choose(**options)
    count = len(result.table)
    say(f"Chose {count:,} images, for {count * votes_each:,} of your {budget:,} judgments.")
    say(f"Table: {out / 'chosen.csv'}")
    if images.is_dir():
        study = ["limen", "study", "new", "label", str(out / "images")]
        study += ["--choices", ",".join(result.classes)]
        say(f"Next: {shlex.join(study)} --set collection.judgments={votes_each} --out study")
    finish(left_out=result.left_out)
