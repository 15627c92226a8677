"""A batch of results from Amazon Mechanical Turk."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from limen.errors import InputError
from limen.io import numeric_column, source_of, use_only
from limen.trials._labellers.answers import Collector
from limen.trials._labellers.sheets import Sheet
from limen.trials._names import is_media

_NUMBERED = re.compile(r"(.*?)[_-]?(\d+)")


def read_batch(table: pd.DataFrame, found: Collector) -> None:
    """Take in a batch. With several files to a HIT, `image2` goes with the answer `smile2`."""
    inputs = [name for name in table if name.startswith("input.")]
    media = [name for name in inputs if table[name].map(is_media).any()]
    # An example picture or a logo is the same in every HIT.
    media = [name for name in media if table[name].nunique() > 1] or media
    slots = {(_NUMBERED.fullmatch(name) or [""] * 3)[2]: name for name in media}
    if not media or (len(media) > 1 and ("" in slots or len(slots) < len(media))):
        raise InputError(
            f"{found.source}: cannot tell which of {', '.join(media or inputs) or 'its columns'} "
            "names the file. Name the columns with --observer, --image and --response."
        )
    rejected = table.get("assignmentstatus", pd.Series(dtype=str)).str.lower().eq("rejected").sum()
    use_only(source_of(table), len(table) - int(rejected), "rejected")
    timed = "worktimeinseconds" in table
    seconds = numeric_column(table, "worktimeinseconds") if timed else [0.0] * len(table)
    for line, row, time in zip(table.index, table.to_dict("records"), seconds, strict=True):
        shown = {slot: row[name] for slot, name in slots.items() if row[name]}
        for image in shown.values():
            found.offer(image)
        if row.get("assignmentstatus", "").lower() == "rejected":
            found.set_aside["Assignments that were rejected"] += 1
            continue
        if not row["workerid"] or not shown:
            raise InputError(f"{found.source}, line {line}: the worker or the file is missing.")
        sheets = {
            slot: found.add(
                Sheet(labeller=row["workerid"], address=image, rt_ms=1000 * time / len(shown))
            )
            for slot, image in shown.items()
        }
        for name, chosen in _answers(row, f"{found.source}, line {line}").items():
            slot = next(iter(sheets))
            if len(slots) > 1:
                numbered = _NUMBERED.fullmatch(name)
                if numbered is None or numbered[2] not in sheets:
                    found.set_aside[f"Answers to '{name}', which is about no one file"] += 1
                    continue
                name, slot = numbered[1], numbered[2]
            sheets[slot].chosen[name] += chosen
            if len(chosen) > 1:
                found.hint(name, "several")


def _answers(row: Mapping[Any, str], place: str) -> dict[str, list[str]]:
    """Return the choices made, from plain forms and from Crowd HTML Elements alike."""
    fields = {
        name.removeprefix("answer."): cell
        for name, cell in row.items()
        if name.startswith("answer.") and cell
    }
    try:
        leaves = list(_leaves(json.loads(fields.pop("taskanswers", "[]")), ()))
    except (ValueError, RecursionError):
        raise InputError(f"{place}: Answer.taskAnswers is not JSON.") from None
    for name, cell in fields.items():
        if name.endswith(".labels") and cell.startswith("["):
            cell = "|".join(re.findall(r'"([^"]*)"', cell))
        parts = [] if cell == "{}" else cell.split("|")  # That is its mark for an empty field.
        leaves += [(tuple(name.split(".", 1)), part) for part in parts]
    answers = defaultdict(list)
    for (name, *inner), value in leaves:
        if inner in ([], ["label"], ["labels"], ["on"]):
            answers[name.lower()].append(value.strip())
        elif value.lower() == "true":  # A radio button or a check box has a field for each choice.
            answers[name.lower()].append(".".join(inner))
    return {name: [choice for choice in chosen if choice] for name, chosen in answers.items()}


def _leaves(value: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], str]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _leaves(inner, (*path, key))
    elif isinstance(value, list):
        for inner in value:
            yield from _leaves(inner, path)
    elif value is not None and path:
        yield path, str(value).lower() if isinstance(value, bool) else str(value)
