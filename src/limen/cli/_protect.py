"""`limen protect`, `limen apply` and `limen audit`."""

from typing import TYPE_CHECKING

import typer

from limen import workflows
from limen.cli._commands import Options, command
from limen.cli._printing import finish, say

if TYPE_CHECKING:
    from limen.protect import ReleaseResult

app = typer.Typer()


@command(app, "protect", without=["networks"])
def protect(options: Options) -> None:
    """Make avatars or learn a filter, release the images and audit the release.

    Example: limen protect photos --find-faces --out out
    """
    _conclude_release(workflows.protect(**options))


@command(app, "apply", flags={"images": "INPUT"})
def apply(options: Options) -> None:
    """Pass more images or videos through a saved filter.

    Example: limen apply out/filter.limen more-faces --labels more.csv --out out
    """
    _conclude_release(workflows.apply(**options))


@command(app, "audit", flags={"images": "ORIGINALS"})
def audit(options: Options) -> None:
    """Try to recover what any filter hid.

    Example: limen audit faces blurred --labels labels.csv --person who --hide who --out audit
    """
    result = workflows.audit(**options)
    say(f"Verdict: {result.audit.verdict}")
    say("\n".join((*result.sentences, *(f"- {step}" for step in result.advice))))
    say(f"Report: {result.report}")
    finish(left_out=result.left_out, passed=result.audit.verdict == "pass")


def _conclude_release(result: "ReleaseResult") -> None:
    out = result.images.parent
    if result.audit is not None:
        say(f"Verdict: {result.audit.verdict}")
    for line in (*result.sentences, *(f"- {step}" for step in result.advice)):
        say(line)
    if result.n_blanked_frames:
        say(f"{result.n_blanked_frames:,} frames had no face and are blank: {out / 'blanked.csv'}")
    if result.n_waiting:
        say(
            f"Faces or stretches that wait for a later batch of other people: {result.n_waiting:,}."
        )
    if result.withheld_because:
        say(f"Withheld, not to be shared: {result.images}. {result.withheld_because}")
    else:
        say(f"Share only: {result.images}. Everything else in {out} is private.")
        say("\n  ".join(("Next, with your own question:", *result.commands)))
    if result.audit is not None:
        say(f"Report: {result.report}")
    finish(left_out=result.left_out, passed=result.withheld_because is None)
