"""Who filled in each sheet, and which sheet counts where a labeller left several for a file."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
import pandas as pd

from limen.errors import InputError
from limen.trials._names import RELEASED, file_name, observer_names, stored_path

_log = logging.getLogger(__name__)


@dataclass(kw_only=True)
class Sheet:
    """One labeller's work on one file, at `address`.

    A `labeller` that means something only within one `origin`, as a user's number does within an
    export, has that origin. `record` is the tool's own id and time of creation, by which two
    exports show that they come from one install, and `when` is the time of the last change.
    Sheets of different CVAT `task`s cannot replace one another.
    """

    labeller: str
    address: str
    origin: str = ""
    record: tuple[str, ...] = ()
    when: str = ""
    task: str = ""
    rt_ms: float = np.nan
    chosen: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    spans: list[tuple[str, str, float, float]] = field(default_factory=list)


def latest_sheets(sheets: Sequence[Sheet], source: str) -> dict[tuple[str, str], Sheet]:
    """Return the last sheet for each labeller and file."""
    names = observer_names(pd.Series(_labellers(sheets), dtype=str), source)
    latest: dict[tuple[str, str], Sheet] = {}
    for name, sheet in sorted(zip(names, sheets, strict=True), key=lambda pair: pair[1].when):
        image = file_name(sheet.address)
        earlier = latest.get((name, image), sheet)
        if earlier.task != sheet.task:
            raise InputError(
                f"{source}: {name} has both {earlier.task} and {sheet.task}, which hold {image}. "
                "CVAT does not export who did a task's jobs. Assign each task to its labeller, or "
                "to nobody, and export again. If one task was redone, leave out the old one."
            )
        if stored_path(earlier.address) != stored_path(sheet.address) and not RELEASED.search(
            image
        ):
            raise InputError(
                f"{source}: {name} labelled both {earlier.address} and {sheet.address}, which were "
                f"uploaded as {image}. Give different files different names, or remove one task."
            )
        latest[name, image] = sheet
    return latest


def _labellers(sheets: Sequence[Sheet]) -> list[str]:
    """Return each sheet's labeller, with its origin if the same name comes from several."""
    install = _installs(sheets)
    people = {(sheet.labeller, install[sheet.origin]) for sheet in sheets}
    uses = Counter(labeller for labeller, _ in people)
    if shared := sorted(name for name, count in uses.items() if name and count > 1):
        _log.warning(
            "Labeller %s is in several exports, and is counted as a different person in each. "
            "An install numbers its own users, so a number does not say who somebody is.",
            ", ".join(shared),
        )

    def named(sheet: Sheet) -> str:
        if not sheet.labeller:
            return install[sheet.origin]
        if uses[sheet.labeller] > 1 and sheet.origin:
            return f"{sheet.labeller} ({install[sheet.origin]})"
        return sheet.labeller

    return [named(sheet) for sheet in sheets]


def _installs(sheets: Sequence[Sheet]) -> dict[str, str]:
    """Return, for each origin, the first of those that export the same work."""
    first = {sheet.origin: sheet.origin for sheet in sheets}
    copies = defaultdict(list)
    for sheet in sheets:
        if sheet.record and sheet.origin:
            copies[sheet.record, file_name(sheet.address)].append(sheet)
    alike, unlike = set[tuple[str, str]](), set[tuple[str, str]]()
    for found in copies.values():
        for one, other in combinations(found, 2):
            differs = (one.chosen, one.spans) != (other.chosen, other.spans)
            (unlike if differs and one.when == other.when else alike).add(
                (one.origin, other.origin)
            )
    for earlier, later in sorted(alike - unlike):
        first[later] = first[earlier]
    return first
