"""What a release shows, so that nobody pays for answers that it cannot give."""

from collections.abc import Mapping
from typing import Any

from limen.protect import FILTERS, method_kinds


def _method_name(report: Mapping[str, Any]) -> str:
    return str(report.get("method")).partition(",")[0]


def shows_only_kept(report: Mapping[str, Any]) -> bool:
    """Tell whether the release's pictures are redrawn from the kept labels alone."""
    kind = FILTERS.get(_method_name(report))
    return kind is not None and kind.needs_keep


def describe_release(report: Mapping[str, Any] | None) -> str:
    """Say what the audited release shows, and what it does not."""
    if report is None:
        return "These files have no report of their own, so nothing says what they show."
    if shows := getattr(method_kinds().get(_method_name(report)), "shows", ""):
        return shows
    kept = [name for name, found in report["keep"].items() if found["useful"]]
    listed, hidden = (", ".join(f"'{name}'" for name in each) for each in (kept, report["hide"]))
    if shows_only_kept(report):
        return (
            f"The release shows {listed or 'no label reliably'}. It was made to show nothing else, "
            f"and to hide {hidden}: any other feature in it is drawn, and not the person's."
        )
    shown = f"The audit found {listed} in the release, and" if kept else "The audit"
    return f"{shown} did not test what else it shows. It was made to hide {hidden}."
