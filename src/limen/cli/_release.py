"""What follows a release: `limen label`, `limen proof` and `limen withdraw`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from limen import workflows
from limen.cli._commands import Options, command
from limen.cli._printing import finish, say
from limen.cli._study import UNTIL_SETTLED, StopWhenSettled, say_how_to_serve

app = typer.Typer()
_label = typer.Typer(no_args_is_help=True, help="Get private images labelled.")
_proof = typer.Typer(no_args_is_help=True, help="Test a filter on people, for an ethics board.")
app.add_typer(_label, name="label")
app.add_typer(_proof, name="proof")

_PROTECTED = {"release": "PROTECTED"}
QuestionText = Annotated[
    list[str] | None,
    typer.Option("--question", metavar="TEXT", help="What labellers are asked. Repeatable."),
]
Choices = Annotated[
    list[str] | None,
    typer.Option("--choices", metavar="A,B,C", help="The answers, once for each --question."),
]
Serve = Annotated[
    bool, typer.Option("--serve", help="Label it in the browser, or go on with it there.")
]


@command(_label, "sample_for_labelling")
def sample(
    options: Options,
    images: Path,
    out: Path,
    serve: Serve = False,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="For --serve; by default the sample's own.")
    ] = None,
) -> None:
    """Choose a small sample, spread across people, to label in-house.

    Example: limen label sample faces --labels who.csv --person who --keep smile --out sample
    """
    from limen.labelling import resumes_sample

    left_out: Mapping[str, str] = {}
    asked = {name: options[name] for name in ("keep", "questions", "left_out")}
    if serve and not options["force"] and resumes_sample(images, out, **asked):
        say(f"Going on with the sample in {out}. To draw another, add --force.")
    else:
        drawn = workflows.sample_for_labelling(**options)
        left_out, commands = drawn.left_out, drawn.commands
        spread = f"people, folders or recordings: {drawn.groups:,}"
        say(f"Chose {drawn.count:,} to label ({spread}). See {drawn.page}")
        if not serve:
            say(f"In the first rows of {drawn.labels}, fill in: {', '.join(drawn.columns)}.")
    if serve:
        commands = workflows.serve_sample(
            out,
            port=port,
            on_ready=lambda address: say(f"Open {address}\nPress Ctrl-C when you are done."),
        )
    if commands:
        say("\n  ".join(("Then run:", *commands)))
    finish(left_out=left_out)


@command(_label, "check_labels")
def check(options: Options) -> None:
    """Say whether the labels so far are enough to fit a filter.

    Example: limen label check faces --labels sample/labels.csv --keep smile --hide sex --out check
    """
    result = workflows.check_labels(**options)
    say("\n".join((*result.sentences, f"Report: {result.report}")))
    finish(left_out=result.left_out, passed=result.enough)


@command(_label, "new_labelling_study", flags=_PROTECTED, without=["settings"])
def study(
    options: Options,
    out: Path,
    question: QuestionText = None,
    choices: Choices = None,
    stop_when_settled: StopWhenSettled = False,
) -> None:
    """Turn an audited release into a labelling study, which holds no key and no original.

    Example: limen label study out --question "Is this a smile?" --choices yes,no --out study
    """
    options |= _asked(question, choices, options["questions"])
    settings = UNTIL_SETTLED if stop_when_settled else None
    made = workflows.new_labelling_study(**options, settings=settings)
    of_them = f", of which {made.gold:,} are gold questions" if made.gold else ""
    say(f"Made a {made.study.paradigm} study of {made.study.stimuli:,} filtered files{of_them}.")
    _say_what_goes_out(made.shows, made.overridden)
    say_how_to_serve(out)
    finish(left_out=made.study.left_out)


@command(_label, "export_for_labelling", flags=_PROTECTED)
def export(
    options: Options, out: Path, question: QuestionText = None, choices: Choices = None
) -> None:
    """Turn an audited release into a project for Label Studio or CVAT, with nothing private.

    Example: limen label export out --to cvat --question "Smiling?" --choices yes,no --out project
    """
    options |= _asked(question, choices, options["questions"])
    made = workflows.export_for_labelling(**options)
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


@command(_label, "map_labels", name="map", flags=_PROTECTED)
def map_back(options: Options, out: Path) -> None:
    """Put labels of released files back on the original names and times.

    Example: limen label map out annotations --target smile --out smiles.csv
    """
    mapped = workflows.map_labels(**options)
    say("\n".join((f"Wrote {len(mapped.table):,} rows to {out}.", *mapped.notes)))
    if mapped.unlabelled:
        say(f"Released files that have no label yet: {mapped.unlabelled:,}.")
    if mapped.withdrawn:
        say(f"Labelled files that held someone who withdrew, and has no row: {mapped.withdrawn:,}.")
    if "observer" in mapped.table and (count := mapped.table["observer"].nunique()) > 1:
        say(
            f"Each of the {count:,} labellers has their own rows. For one label a file, "
            "run limen annotate on the export, and map its folder."
        )
    finish(left_out=mapped.left_out)


@command(_proof, "new_proof", flags=_PROTECTED)
def new(options: Options, release: Path, out: Path) -> None:
    """Make the studies that test a filter on people. They show clear faces.

    Example: limen proof new out volunteers --labels volunteers.csv --stand-ins --out proof
    """
    made = workflows.new_proof(**options)
    say("\n".join(made.sentences))
    say(f"In all, {made.judgments:,} judgments. Review each study.toml, and serve each study:")
    for port, folder in enumerate(made.studies, start=8000):
        say(f"  limen study serve {folder} --port {port}")
    say(f"When they are done, run: limen proof report {release} {out}")
    finish(left_out=made.left_out)


@command(_proof, "report_proof", flags=_PROTECTED)
def report(options: Options) -> None:
    """Add people's results to the audit's report, and write the one-page summary.

    Example: limen proof report out proof
    """
    result = workflows.report_proof(**options)
    say("\n".join((f"Verdict with people: {result.verdict}", *result.sentences)))
    say(f"Report: {result.report}\nFor an ethics board: {result.summary}")
    finish(passed=result.verdict == "pass")


@command(_proof, "write_summary", flags={"report": "DIR"})
def summary(options: Options) -> None:
    """Write one page with no faces in it, for an ethics board.

    Example: limen proof summary out --out summary.html
    """
    say(f"For an ethics board: {workflows.write_summary(**options)}")


@command(app, "withdraw", flags=_PROTECTED | {"images": "--image", "audits": "--audit"})
def withdraw(options: Options, dry_run: bool) -> None:
    """Delete a person from a project and all that it made, and keep them out of later runs.

    Example: limen withdraw out p017
    """
    done = workflows.withdraw(**options)
    say(f"Originals concerned: {len(done.images):,}. Files that remain: {done.remaining:,}.")
    say(f"{'Would delete' if dry_run else 'Deleted'} these released files ({len(done.files):,}):")
    say("\n".join(f"  {name}" for name in done.files))
    if done.others:
        say(
            f"Other people's faces or stretches in those files: {done.others:,}. They keep the "
            f"labels that come back. Those with no label yet, which are lost: {done.lost:,}."
        )
    for folder in done.reached:
        say(f"{'Would also clear' if dry_run else 'Also cleared'}: {folder}")
    say("\n".join(("What this cannot undo:", *(f"- {line}" for line in done.not_undone))))
