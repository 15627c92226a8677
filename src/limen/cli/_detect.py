"""`limen detect`, `limen score`, `limen train-detector` and `limen export-missed`."""

from pathlib import Path

import typer

from limen import workflows
from limen.cli._commands import Options, command
from limen.cli._printing import finish, say

app = typer.Typer()


@command(app, "detect", flags={"list_file": "--list"})
def detect(options: Options, draw: Path | None) -> None:
    """Find faces, with YuNet or with cascades that need no download.

    Example: limen detect photos --out faces.csv --draw drawn
    """
    result = workflows.detect(**options)
    say(f"Faces found: {result.faces:,}. Images searched: {result.images:,}.")
    say(f"Finder: {result.finder or options['proposals'] or options['finder']}.")
    say(f"Wrote {result.out}" + (f" and {draw}" if draw else ""))
    finish(left_out=result.left_out)


@command(app, "score")
def score(options: Options) -> None:
    """Score detections as FDDB's evaluator does, or against any boxes.

    Example: limen score detections.txt --fddb fddb --out scores
    """
    result = workflows.score(**options)
    for note in result.summary["notes"]:
        say(f"Note: {note}", err=True)
    say(result.summary["sentence"])
    for point in result.summary["points"]:
        say(
            f"  At {point['false_positives']:,} false positives: "
            f"discrete {point['discrete']:.3f}, continuous {point['continuous']:.3f}"
        )
    if precision := result.summary["average_precision"]:
        say(f"  Average precision at an overlap of 0.5: {precision['at_50']:.3f}")
    say(f"Report: {result.out / 'report.html'}")


@command(app, "train_detector")
def train_detector(options: Options) -> None:
    """Train the detector's second stage from photos and their true faces.

    Example: limen train-detector photos --truth faces.csv --out detector.limen
    """
    result = workflows.train_detector(**options)
    record = result.training
    say(
        f"Trained on {record['faces']:,} patches of faces and {record['negatives']:,} of "
        f"background, from {record['photos']:,} photos."
    )
    say(f"Finder: {result.finder or options['proposals'] or options['finder']}.")
    if record["annotated"]:
        say(f"Added {record['annotated']:,} patches, {record['with_costs']:,} with human costs.")
    say(f"Wrote {result.out}. Use it as --model in limen detect.")
    finish(left_out=result.left_out)


@command(app, "export_missed")
def export_missed(options: Options, out: Path) -> None:
    """Export the faces that a detector missed, with foils, for a Fast Face Finder study.

    Example: limen export-missed found.csv --images photos --truth faces.csv --out missed
    """
    result = workflows.export_missed(**options)
    for note in result.notes:
        say(f"Note: {note}", err=True)
    say(f"Wrote {result.out}. Missed faces: {result.faces:,}. Foils: {result.foils:,}.")
    say(
        f"Next: limen study new present-absent {out / 'images'} "
        f"--labels {out / 'labels.csv'} --out study"
    )
    finish(left_out=result.left_out)
