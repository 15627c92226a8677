"""`limen study`: make, rehearse, serve and export a browser study."""

import re
import sys
import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from limen import workflows
from limen.cli._commands import Options, command
from limen.cli._printing import finish, say
from limen.errors import InputError

if TYPE_CHECKING:
    from limen.study import Links, PilotFinding

app = typer.Typer()
_study = typer.Typer(no_args_is_help=True, help="Run a study with people, in their browsers.")
app.add_typer(_study, name="study")

StopWhenSettled = Annotated[
    bool,
    typer.Option(
        "--stop-when-settled", help="Ask until one answer leads by two, at most seven times."
    ),
]
UNTIL_SETTLED = {
    "collection.lead": 2,
    "collection.judgments": 7,
    "collection.close_when_done": True,
}
_FOLDER = {"study": "DIR"}


@command(_study, "new_study", without=["settings"])
def new(
    options: Options,
    paradigm: str,
    out: Path,
    present: Annotated[
        str | None, typer.Option(metavar="CLASS", help="The class that participants look for.")
    ] = None,
    choices: Annotated[
        str | None, typer.Option(metavar="A,B,C", help="The answers of a label study.")
    ] = None,
    staircase: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COL", help="Find each person's threshold in duration_ms, or in this column."
        ),
    ] = None,
    easier: Annotated[
        str | None,
        typer.Option(
            metavar="END", help="Which of that column's levels are easier: higher or lower."
        ),
    ] = None,
    stop_when_settled: StopWhenSettled = False,
    recruiter: Annotated[
        str | None, typer.Option(metavar="NAME", help="prolific, sona or lab.")
    ] = None,
    assignments: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Any key of study.toml; repeatable."),
    ] = None,
) -> None:
    """Make a study folder from images or clips, with a commented study.toml to edit.

    Example: limen study new present-absent images --labels labels.csv --out faces
    """
    settings: dict[str, Any] = {}
    if easier is not None and not staircase:
        raise InputError("--easier describes the column of a --staircase.")
    if staircase:
        settings["staircases"] = [
            {"name": re.sub(r"[^\w-]", "_", name), "varies": name}
            | ({} if name == "duration_ms" else {"easier": easier or ""})
            for name in staircase
        ]
    if stop_when_settled:
        settings |= UNTIL_SETTLED
    if recruiter is not None:
        settings["recruitment.recruiter"] = recruiter
    settings |= dict(map(_parse_assignment, assignments or []))
    if present is not None:
        settings["answers.present"] = present
    if choices is not None:
        settings["answers.choices"] = choices.split(",")
    study = workflows.new_study(**options, settings=settings)
    say(
        f"Made a {paradigm} study of {study.stimuli} stimuli, {study.main_trials} trials a session."
    )
    say(f"It asks: {study.question}")
    say_how_to_serve(out)
    finish(left_out=study.left_out)


def say_how_to_serve(study: Path) -> None:
    from limen.io import command_line

    serving = command_line("limen", "study", "serve", study)
    say(f"Review the wording in {study / 'study.toml'}, and then run: {serving}")


def _parse_assignment(assignment: str) -> tuple[str, Any]:
    """Read the value as TOML, or else as the text that it is."""
    key, equals, text = assignment.partition("=")
    if not equals:
        raise InputError(f"--set takes KEY=VALUE, such as display.duration_ms=100: '{assignment}'.")
    # TOML would read a code such as 12E4 as a number.
    if not re.fullmatch(r"""(?s)[\["'].*|true|false|-?[\d.]+""", text.strip()):
        return key.strip(), text
    try:
        return key.strip(), tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return key.strip(), text


@command(_study, "serve_study", flags=_FOLDER, without=["on_ready"])
def serve(
    options: Options,
    study: Path,
    show_token: Annotated[
        bool, typer.Option("--show-token", help="Print your private link, even into a log.")
    ] = False,
) -> None:
    """Check a study, and serve it until Ctrl-C.

    Example: limen study serve faces --port 8000
    """

    from limen.study import TOKEN_FILE

    def announce(links: "Links") -> None:
        say(f"Participants: {links.participant}")
        if show_token or sys.stdout.isatty():
            say(f"Researcher:   {links.researcher}")
        else:
            say(f"Researcher:   {links.participant}researcher (token: {study / TOKEN_FILE})")
        if links.recruiter:
            say(f"Recruiter:    {links.recruiter}")

    workflows.serve_study(**options, on_ready=announce)
    say("Stopped. Every acknowledged answer is stored.")


@command(_study, "export_study", flags=_FOLDER)
def export(options: Options, out: Path, pilot: bool) -> None:
    """Write the answers as the trial table that `limen annotate` reads.

    Example: limen study export faces --out trials.csv
    """
    from limen.study import version_name

    table = workflows.export_study(**options)
    say(
        f"Wrote {table.trials:,} trials by {table.observers:,} observers to {out}, "
        f"from version {version_name(table.design_version, pilot=pilot)} of the design."
    )
    if table.payment:
        say(f"The ids for payment are in {table.payment}. Keep that file private.")
    if table.consent:
        say(f"The consent text changed during the study. Each wording is in {table.consent}.")


@command(_study, "invite_to_study", flags=_FOLDER | {"names": "NAME..."})
def invite(options: Options) -> None:
    """Give each member of a team a link of their own. Nobody else can then start.

    Example: limen study invite faces first second --url https://study.example.org/faces/
    """
    for name, link in workflows.invite_to_study(**options).items():
        say(f"{name}: {link}")


@command(_study, "withdraw_from_study", flags=_FOLDER | {"images": "IMAGE..."})
def withdraw(options: Options, study: Path, images: list[str]) -> None:
    """Delete files from a study, even a running one. The answers so far stay.

    Example: limen study withdraw study 3f9c01a7b2e4.png
    """
    held = workflows.withdraw_from_study(**options)
    say(f"Files withdrawn from {study}: {len(held):,}.")
    finish(left_out=dict.fromkeys(sorted({*images} - {*held}), "not in this study"))


@command(_study, "rehearse_study", flags=_FOLDER)
def rehearse(options: Options) -> None:
    """Try a study on simulated observers, and estimate the participants and hours it needs.

    Example: limen study rehearse faces --out rehearsal
    """
    done = workflows.rehearse_study(**options)
    say(f"{done.observers} simulated observers finished {done.trials:,} trials.")
    if done.pilot:
        say("These accuracies are simulated. For your stimuli's own, serve the pilot to people.")
        _say_finding(done.pilot)
    say(
        f"The study needs {done.participants_needed:,} participants who finish, at about "
        f"{done.minutes_each:.1f} minutes each: {done.hours:,.1f} hours in all."
    )
    if done.fewest_participants < done.participants_needed:
        say(f"That is the most. If people always agree, it stops at {done.fewest_participants:,}.")
    for staircase in done.staircases:
        say(staircase.summary)


@command(_study, "analyse_pilot", name="pilot", flags=_FOLDER)
def analyse(options: Options) -> None:
    """Find the duration at which accuracy leaves the ceiling, after `serve --pilot`.

    Example: limen study pilot faces
    """
    _say_finding(workflows.analyse_pilot(**options))


def _say_finding(finding: "PilotFinding") -> None:
    rows = zip(finding.durations_ms, finding.accuracy, finding.trials, strict=True)
    for duration, accuracy, trials in rows:
        say(f"{duration:>6g} ms  {accuracy:6.1%} of {trials:,} trials")
    say(finding.summary)


@command(_study, "delete_participant", flags=_FOLDER | {"participant": "ID"})
def delete(options: Options, participant: str) -> None:
    """Erase one participant and all their answers.

    Example: limen study delete faces p3f9c01a7b2e4
    """
    deleted = workflows.delete_participant(**options)
    if deleted.finished:
        sessions = f", in {deleted.sessions} sessions" if deleted.sessions > 1 else ""
        erased = f"their {deleted.trials:,} trials{sessions}"
        say(f"Erased {participant} and {erased}. Backups keep theirs.")
    finish(passed=deleted.finished)
