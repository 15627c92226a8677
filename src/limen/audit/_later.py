"""Pages drawn from `report.json` alone: what is added to a report later, and its summary.

A report's pictures cannot be drawn again, so its page is amended in place, between comments such
as `<!--later-->` and `<!--/later-->`. Users' text is escaped, and so cannot hold such a comment.
"""

import re
from collections.abc import Mapping
from typing import Any

from limen.audit import _wording
from limen.errors import InputError
from limen.report import render_page


def amend_page(page: str, report: Mapping[str, Any]) -> str:
    """Bring a report's page up to date. After a withdrawal it keeps no picture of any face."""
    regions = {name: _render(f"{name}.html", report) for name in ("later", "closing")}
    if any(event["kind"] == "withdrawal" for event in report.get("history", ())):
        regions["pictures"] = ""
    if any(f"<!--/{name}-->" not in page for name in regions):
        raise InputError("not the page that Limen wrote, so it cannot be brought up to date.")
    page = re.sub(
        r"(?s)(<!--(\w+)-->)(.*?)(<!--/\2-->)",
        lambda region: region[1] + regions.get(region[2], region[3]) + region[4],
        page,
    )
    return re.sub(r"(<(?:title|h1)>Audit: )\w+", rf"\g<1>{report['verdict']}", page)


def render_summary(report: Mapping[str, Any]) -> str:
    """Return one page for an ethics board, with no picture and no file's or person's name."""
    return _render("summary.html", report)


def _render(template: str, report: Mapping[str, Any]) -> str:
    values = {"people": None, "history": [], **report}
    return render_page("limen.audit", template, wording=_wording, **values)
