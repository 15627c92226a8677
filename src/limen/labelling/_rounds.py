"""The rounds of labels that have come back to a project, kept by released file."""

import json
from dataclasses import dataclass

import pandas as pd

from limen.protect import MAPPED, Event, Project, write_rows

_NOT_ANSWERS = ("released", "observer", "start_s", "end_s")
# Each round's first row says who gave it, and which columns it has.
_ROUND, _SOURCE, _COLUMNS = ".round", ".source", ".columns"


@dataclass(frozen=True)
class Round:
    """Labels that came back together: `released`, its answers, and any times within a clip.

    `source` says who gave them, such as "human", and for a column with no name, what was asked.
    """

    rows: pd.DataFrame
    source: str

    @property
    def columns(self) -> list[str]:
        return [name for name in self.rows if name not in _NOT_ANSWERS]

    def continues(self, other: "Round") -> bool:
        """Tell whether it answers the same question in the same way. A question comes first."""
        is_alike = ("observer" in self.rows) == ("observer" in other.rows)
        shared = {*self.columns[:1], *other.columns[:1]} & {*self.columns} & {*other.columns}
        return self.source == other.source and is_alike and bool(shared)


def earlier_rounds(project: Project) -> list[Round]:
    stored = project.table(MAPPED, ["released", _ROUND])
    rounds = []
    for _, rows in stored.groupby(_ROUND, sort=False):
        columns = json.loads(rows[_COLUMNS].iloc[0])
        rounds.append(Round(rows.reindex(columns=columns, fill_value=""), rows[_SOURCE].iloc[0]))
    return rounds


def with_round(earlier: list[Round], new: Round) -> list[Round]:
    """Add a round. Its labels replace earlier answers to that question about the same files."""
    rounds = []
    for each in earlier:
        rows = each.rows
        if new.continues(each):
            rows = rows[~rows["released"].isin(new.rows["released"])]
        if len(rows):
            rounds.append(Round(rows, each.source))
    return [*rounds, new]


def store_rounds(project: Project, rounds: list[Round]) -> None:
    """Keep the rounds, and put on record that labels depend on the key, unless it is read-only."""
    if not project.is_writable:
        return
    labelled = project.key[project.key["released"].isin(rounds[-1].rows["released"])]
    batches = {int(batch) for batch in labelled.get("batch", ())}
    if len(labelled) and (not project.has_left or batches - project.settled()):
        project.record(Event("labels", batches=tuple(sorted(batches))))
    tables = []
    for number, each in enumerate(rounds):
        rows = each.rows.reset_index(drop=True).assign(**{_ROUND: number})
        head = pd.DataFrame({_SOURCE: [each.source], _COLUMNS: [json.dumps(list(each.rows))]})
        tables.append(rows.join(head))
    (project.folder / MAPPED).parent.mkdir(mode=0o700, exist_ok=True)
    write_rows(project.folder, MAPPED, pd.concat(tables))
