"""What follows a release: `limen label`, `limen proof` and `limen withdraw`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from limen import workflows
from limen.cli._options import Force, Images, Jobs, Labels, OutFile, OutFolder, Seed, finish, say
from limen.cli._protect import (
    Background,
    Categorical,
    Faces,
    Finder,
    FindFaces,
    Hide,
    Person,
    Window,
)
from limen.cli._study import UNTIL_SETTLED, StopWhenSettled

app = typer.Typer()
_label = typer.Typer(no_args_is_help=True, help="Get private images labelled.")
_proof = typer.Typer(no_args_is_help=True, help="Test a filter on people, for an ethics board.")
app.add_typer(_label, name="label")
app.add_typer(_proof, name="proof")

Release = Annotated[
    Path, typer.Argument(metavar="PROTECTED", help="The folder that protect or apply wrote.")
]
Keep = Annotated[list[str], typer.Option(metavar="COL", help="A label to collect. Repeatable.")]
KnownLabels = Annotated[
    Path | None, typer.Option("--labels", metavar="CSV", help="A table that says who is shown.")
]
QuestionText = Annotated[
    list[str] | None,
    typer.Option("--question", metavar="TEXT", help="What labellers are asked. Repeatable."),
]
Choices = Annotated[
    list[str] | None,
    typer.Option("--choices", metavar="A,B,C", help="The answers, once for each --question."),
]
Questions = Annotated[
    Path | None,
    typer.Option("--questions", metavar="TOML", help="A file of questions, with names and kinds."),
]
GoldLabels = Annotated[
    Path | None,
    typer.Option("--gold", metavar="CSV", help="In-house labels, whose files test the labellers."),
]
GoldColumn = Annotated[
    str | None,
    typer.Option("--target", metavar="COL", help="The column of --gold, for one question."),
]
OtherAudit = Annotated[
    Path | None,
    typer.Option("--audit", metavar="DIR", help="An audit of these files, made separately."),
]
Override = Annotated[
    str | None,
    typer.Option(
        "--override", metavar="REASON", help="Go ahead without a passing audit, on the record."
    ),
]


@_label.command()
def sample(
    images: Images,
    out: OutFolder,
    keep: Annotated[
        list[str] | None, typer.Option(metavar="COL", help="A label to collect. Repeatable.")
    ] = None,
    questions: Questions = None,
    labels: KnownLabels = None,
    hide: Annotated[
        list[str] | None, typer.Option(metavar="COL", help="A column to add for a label to hide.")
    ] = None,
    person: Person = None,
    count: Annotated[int, typer.Option(metavar="N", min=1, help="How many to label.")] = 100,
    window: Window = 10.0,
    serve: Annotated[
        bool, typer.Option("--serve", help="Label it in the browser, or go on with it there.")
    ] = False,
    seed: Seed = 0,
    jobs: Jobs = None,
    force: Force = False,
) -> None:
    """Choose a small sample, spread across people, to label in-house.

    Example: limen label sample faces --labels who.csv --person who --keep smile --out sample
    """
    options = {**locals(), "keep": keep or (), "hide": hide or ()}
    left_out: Mapping[str, str] = {}
    if options.pop("serve") and not force and (out / "sample.json").exists():
        say(f"Going on with the sample in {out}. To draw another, add --force.")
    else:
        drawn = workflows.sample_for_labelling(**options)
        left_out, commands = drawn.left_out, drawn.commands
        spread = "people" if person and labels else "folders or recordings"
        say(f"Chose {drawn.count:,} to label ({spread}: {drawn.groups:,}). See {drawn.page}")
        if not serve:
            say(f"In the first rows of {drawn.labels}, fill in: {', '.join(drawn.columns)}.")
    if serve:
        commands = workflows.serve_sample(
            out, on_ready=lambda address: say(f"Open {address}\nPress Ctrl-C when you are done.")
        )
    say("\n  ".join(("Then run:", *commands)))
    finish(left_out=left_out)


@_label.command()
def check(
    images: Images,
    labels: Labels,
    keep: Keep,
    hide: Hide,
    out: OutFolder,
    person: Person = None,
    categorical: Categorical = None,
    find_faces: FindFaces = False,
    finder: Finder = None,
    faces: Faces = None,
    min_auc: Annotated[float, typer.Option(help="What a filter must surely reach.")] = 0.7,
    seed: Seed = 0,
    jobs: Jobs = None,
    force: Force = False,
) -> None:
    """Say whether the labels so far are enough to fit a filter.

    Example: limen label check faces --labels sample/labels.csv --keep smile --hide sex --out check
    """
    options = {**locals(), "categorical": categorical or ()}
    result = workflows.check_labels(**options)
    say("\n".join((*result.sentences, f"Report: {result.report}")))
    finish(left_out=result.left_out, passed=result.enough)


@_label.command()
def study(
    release: Release,
    out: OutFolder,
    question: QuestionText = None,
    choices: Choices = None,
    questions: Questions = None,
    pairs: Annotated[
        bool, typer.Option("--pairs", help="Compare two at a time, which gives a scale.")
    ] = False,
    stop_when_settled: StopWhenSettled = False,
    gold: GoldLabels = None,
    target: GoldColumn = None,
    audit: OtherAudit = None,
    override: Override = None,
    jobs: Jobs = None,
    force: Force = False,
) -> None:
    """Turn an audited release into a labelling study, which holds no key and no original.

    Example: limen label study out --question "Is this a smile?" --choices yes,no --out study
    """
    options = {**locals(), **_asked(question, choices, questions)}
    settings = UNTIL_SETTLED if options.pop("stop_when_settled") else None
    made = workflows.new_labelling_study(**options, settings=settings)
    of_them = f", of which {made.gold:,} are gold questions" * bool(made.gold)
    say(f"Made a {made.study.paradigm} study of {made.study.stimuli:,} filtered files{of_them}.")
    _say_what_goes_out(made.shows, made.overridden)
    say(f"Review the wording in {out / 'study.toml'}, and then run: limen study serve {out}")
    finish(left_out=made.study.left_out)


@_label.command()
def export(
    release: Release,
    to: Annotated[Literal["label-studio", "cvat"], typer.Option(help="The labellers' tool.")],
    out: OutFolder,
    question: QuestionText = None,
    choices: Choices = None,
    questions: Questions = None,
    gold: GoldLabels = None,
    target: GoldColumn = None,
    url: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Where Label Studio finds the files, if not on disk."),
    ] = None,
    audit: OtherAudit = None,
    override: Override = None,
    force: Force = False,
) -> None:
    """Turn an audited release into a project for Label Studio or CVAT, with nothing private.

    Example: limen label export out --to cvat --question "Smiling?" --choices yes,no --out project
    """
    made = workflows.export_for_labelling(**{**locals(), **_asked(question, choices, questions)})
    say(f"Wrote a project of {made.files:,} filtered files.")
    _say_what_goes_out(made.shows, made.overridden)
    if made.gold_within:
        say(f"The gold files are among its first {made.gold_within:,} tasks, unmarked.")
    say(f"Hand over the folder {out}. The steps are in its README.txt.")


def _asked(texts: list[str] | None, choices: list[str] | None, file: Path | None) -> dict[str, Any]:
    """Return a workflow's arguments. Several questions are named by their words."""
    from limen.trials import name_questions

    texts, lists = texts or [], [each.split(",") for each in choices or ()]
    if file is None and max(len(texts), len(lists)) > 1:
        return {"question": None, "choices": (), "questions": name_questions(texts, lists)}
    return {"question": texts[0] if texts else None, "choices": lists[0] if lists else ()}


def _say_what_goes_out(shows: str, overridden: str | None) -> None:
    say(shows)
    if overridden:
        say(f"It was made although {overridden}. Your reason is on record.")


@_label.command("map")
def map_back(
    release: Release,
    labels: Annotated[
        Path,
        typer.Argument(
            metavar="LABELS", help="What annotate wrote, a labelling tool's export, or any table."
        ),
    ],
    out: OutFile,
    target: Annotated[
        str | None, typer.Option(metavar="COL", help="A name for the label's column.")
    ] = None,
    questions: Annotated[
        Path | None,
        typer.Option(metavar="TOML", help="What was asked, if a tool's export does not say."),
    ] = None,
    force: Force = False,
) -> None:
    """Put labels of released files back on the original names and times.

    Example: limen label map out annotations --target smile --out smiles.csv
    """
    mapped = workflows.map_labels(**locals())
    say("\n".join((f"Wrote {len(mapped.table):,} rows to {out}.", *mapped.notes)))
    if mapped.unlabelled:
        say(f"Released files that have no label yet: {mapped.unlabelled:,}.")
    if mapped.withdrawn:
        say(f"Withdrawn files, whose labels were dropped: {mapped.withdrawn:,}.")
    if "observer" in mapped.table and (count := mapped.table["observer"].nunique()) > 1:
        say(
            f"Each of the {count:,} labellers has their own rows. For one label a file, "
            "run limen annotate on the export, and map its folder."
        )
    finish(left_out=mapped.left_out)


@_proof.command()
def new(
    release: Annotated[Path, typer.Argument(metavar="PROTECTED", help="What protect wrote.")],
    images: Annotated[Path, typer.Argument(metavar="IMAGES", help="The originals, or stand-ins.")],
    labels: Labels,
    out: OutFolder,
    person: Person = None,
    categorical: Categorical = None,
    stand_ins: Annotated[
        bool, typer.Option("--stand-ins", help="IMAGES show other people, who consented.")
    ] = False,
    faces: Faces = None,
    background: Background = "none",
    questions: Annotated[
        int | None, typer.Option(metavar="N", help="In each study; enough to settle it by default.")
    ] = None,
    judgments: Annotated[int, typer.Option(metavar="N", help="For each question.")] = 10,
    tolerance: Annotated[
        float | None,
        typer.Option(help="The accuracy allowed above chance; the audit's by default."),
    ] = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    force: Force = False,
) -> None:
    """Make the studies that test a filter on people. They show clear faces.

    Example: limen proof new out volunteers --labels volunteers.csv --stand-ins --out proof
    """
    options = {**locals(), "categorical": categorical or ()}
    made = workflows.new_proof(**options)
    say("\n".join(made.sentences))
    say(f"In all, {made.judgments:,} judgments. Review each study.toml, and serve each study:")
    for port, folder in enumerate(made.studies, start=8000):
        say(f"  limen study serve {folder} --port {port}")
    say(f"When they are done, run: limen proof report {release} {out}")
    finish(left_out=made.left_out)


@_proof.command()
def report(
    release: Annotated[Path, typer.Argument(metavar="PROTECTED", help="What protect wrote.")],
    proof: Annotated[Path, typer.Argument(metavar="PROOF", help="What proof new wrote.")],
    trials: Annotated[
        list[Path] | None,
        typer.Option(metavar="CSV", help="Answers exported from elsewhere. Repeatable."),
    ] = None,
) -> None:
    """Add people's results to the audit's report, and write the one-page summary.

    Example: limen proof report out proof
    """
    result = workflows.report_proof(release, proof, trials=trials or ())
    say("\n".join((f"Verdict with people: {result.verdict}", *result.sentences)))
    say(f"Report: {result.report}\nFor an ethics board: {result.summary}")
    finish(passed=result.verdict == "pass")


@_proof.command()
def summary(
    report: Annotated[Path, typer.Argument(metavar="DIR", help="What protect or audit wrote.")],
    out: OutFile,
    name: Annotated[
        str | None, typer.Option(help="What to call the data. By default, its folder's name.")
    ] = None,
    force: Force = False,
) -> None:
    """Write one page with no faces in it, for an ethics board.

    Example: limen proof summary out --out summary.html
    """
    page = workflows.write_summary(report, out=out, name=name, force=force)
    say(f"For an ethics board: {page}")


@app.command()
def withdraw(
    release: Release,
    who: Annotated[
        str | None, typer.Argument(metavar="[WHO]", help="The person, as --labels names them.")
    ] = None,
    labels: KnownLabels = None,
    person: Annotated[
        str, typer.Option(metavar="COL", help="The column that says who is shown.")
    ] = "person",
    images: Annotated[
        list[str] | None,
        typer.Option("--image", metavar="NAME", help="An original to withdraw. Repeatable."),
    ] = None,
    audits: Annotated[
        list[Path] | None,
        typer.Option("--audit", metavar="DIR", help="A separate audit to clear too. Repeatable."),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
) -> None:
    """Delete a person from a release, its key and its report.

    Example: limen withdraw out p017 --labels labels.csv --person person
    """
    options = {**locals(), "images": images or (), "audits": audits or ()}
    done = workflows.withdraw(**options)
    say(f"Originals concerned: {len(done.images):,}. Files that remain: {done.remaining:,}.")
    say(f"{'Would delete' if dry_run else 'Deleted'} these released files ({len(done.files):,}):")
    say("\n".join(f"  {name}" for name in done.files))
    say("\n".join(("What this cannot undo:", *(f"- {line}" for line in done.not_undone))))
