"""`limen protect`, `limen apply` and `limen audit`."""

from pathlib import Path
from typing import TYPE_CHECKING

import typer

from limen import workflows
from limen.cli._commands import Options, command
from limen.cli._printing import finish, say

if TYPE_CHECKING:
    from limen.protect import AuditResult

app = typer.Typer()


@command(app, "protect")
def protect(options: Options) -> None:
    """Make avatars or learn a filter, release the images and audit the release.

    Example: limen protect photos --find-faces --out out
    """
    result = workflows.protect(**options)
    passed = result.audit.verdict == "pass"
    _conclude(
        result, f"{'Share only' if passed else 'Withheld, not to be shared'}: {result.images}"
    )


@command(app, "apply", flags={"images": "INPUT"})
def apply(options: Options, out: Path) -> None:
    """Pass more images or videos through a saved filter.

    Example: limen apply out/filter.limen more-faces --out more
    """
    result = workflows.apply(**options)
    say(f"{result.n_files:,} filtered files: {result.images}")
    if result.n_blanked_frames:
        say(f"{result.n_blanked_frames:,} frames had no face and are blank: {out / 'blanked.csv'}")
    if result.audit is not None:
        say("\n".join((f"Verdict: {result.audit.verdict}", *result.sentences)))
        say(f"Report: {out / 'report.html'}")
    if result.withheld_because:
        say(f"Withheld, not to be shared. {result.withheld_because}")
    finish(left_out=result.left_out, passed=result.withheld_because is None)


@command(app, "audit", flags={"images": "ORIGINALS"})
def audit(options: Options) -> None:
    """Try to recover what any filter hid.

    Example: limen audit faces blurred --labels labels.csv --person who --hide who --out audit
    """
    _conclude(workflows.audit(**options))


def _conclude(result: "AuditResult", *closing: str) -> None:
    say(f"Verdict: {result.audit.verdict}")
    for line in (*result.sentences, *(f"- {step}" for step in result.advice), *closing):
        say(line)
    say(f"Report: {result.report}")
    finish(left_out=result.left_out, passed=result.audit.verdict == "pass")
