"""`limen train`, `limen predict`, `limen compare` and `limen choose`."""

import shlex
from pathlib import Path

import typer

from limen import workflows
from limen.cli._commands import Options, OutFile, OutFolder, command
from limen.cli._printing import finish, say

app = typer.Typer()


@command(app, "train")
def train(options: Options, out: OutFile) -> None:
    """Train a classifier on people's votes, or weighted by what they found easy or hard.

    Example: limen train faces --votes votes.csv --features facebook/dinov2-small --out model.limen
    """
    result = workflows.train(**options, out=out)
    for note in result.notes:
        say(f"Note: {note}", err=True)
    say("\n".join((*result.sentences, f"Model: {result.model}")))
    finish(left_out=result.left_out)


@command(app, "predict")
def predict(options: Options, out: OutFile) -> None:
    """Label photos, or windows of video, with a trained model, and write image, label and score.

    Example: limen predict model.limen new-faces --out predictions.csv
    """
    result = workflows.predict(**options, out=out)
    say("\n".join((*result.sentences, f"Table: {result.table}")))
    finish(left_out=result.left_out)


@command(app, "compare", flags={"methods": "--method"})
def compare(options: Options, out: OutFolder) -> None:
    """Test whether people's votes or costs beat both the labels alone and the same data shuffled.

    Example: limen compare faces --votes votes.csv --measure cross-entropy --out comparison
    """
    result = workflows.compare(**options, out=out)
    for note in result.notes:
        say(f"Note: {note}", err=True)
    say("\n".join(result.sentences))
    if result.verdict is not None:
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
