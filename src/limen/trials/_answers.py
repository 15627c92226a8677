"""Checking each trial's cells against the contract, and marking its answer."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd

from limen.errors import InputError
from limen.io import class_column
from limen.trials._names import image_names, observer_names
from limen.trials._table import (
    CANNOT_TELL,
    OBSERVER_KINDS,
    PHASES,
    join_alternatives,
    split_alternatives,
)

_TRUE, _FALSE = ("true", "1", "yes"), ("false", "0", "no")
_ANOTHER = "(another answer)"


def _each_distinct(cells: pd.Series, convert: Callable[[str], object]) -> pd.Series:
    return cells.map({cell: convert(cell) for cell in cells.unique()})


def _refuse(raw: pd.DataFrame, faulty: pd.Series, cells: pd.Series, cause: str) -> None:
    """Raise for the first faulty row. `{}` in `cause` stands for its cell."""
    if faulty.any():
        row, count = int(faulty.to_numpy().argmax()), int(faulty.sum())
        raise InputError(
            f"{raw.attrs['source']}, line {raw.index[row]}"
            f"{f' and {count - 1:,} more' if count > 1 else ''}: "
            + cause.replace("{}", f"'{cells.iloc[row]}'", 1)
        )


def _word(raw: pd.DataFrame, column: str, allowed: Sequence[str], default: str) -> pd.Series:
    """Return a column that holds one of a few words."""
    if column not in raw:
        return pd.Series(default, index=raw.index, dtype=str)
    words = _each_distinct(raw[column], lambda cell: cell.lower().removesuffix(".0") or default)
    cause = f"{column} is {{}}, and must be one of: {', '.join(filter(None, allowed))}."
    _refuse(raw, ~words.isin(allowed), raw[column], cause)
    return words


def standardise(raw: pd.DataFrame, answers: Mapping[str, str]) -> pd.DataFrame:
    """Return the contract's columns, checked, with one spelling for each answer."""
    observers = observer_names(raw["observer"], raw.attrs["source"])
    table = pd.DataFrame({"observer": observers, "image": image_names(raw["image"])})
    table.attrs = {}
    for column in ("observer", "image"):
        _refuse(raw, table[column] == "", table[column], f"the {column} is missing.")
    for column in ("paradigm", "alternatives", "design_version"):
        table[column] = raw.get(column, "")
    if "phase" in raw:  # Other tools have their own words for the trials that count.
        usual = {"test": "main", "experiment": "main", "training": "practice"}
        raw = raw.assign(phase=_each_distinct(raw["phase"], lambda p: usual.get(p.lower(), p)))
    table["phase"] = _word(raw, "phase", PHASES, "main")
    table["observer_kind"] = _word(raw, "observer_kind", OBSERVER_KINDS, "human")
    timed = "timing_ok" in raw
    table["timing_ok"] = not timed or _word(raw, "timing_ok", _TRUE + _FALSE, "true").isin(_TRUE)
    table["rt_ms"] = pd.to_numeric(raw["rt_ms"], errors="coerce") if "rt_ms" in raw else np.nan
    table["picks_image"] = _picks_image(table)
    given = pd.DataFrame({"response": raw["response"], "truth": raw.get("truth", "")})
    if table["picks_image"].any():
        table[["response", "truth"]] = given
    else:
        table[["response", "truth"]] = _classes(raw, given, answers)
        table["alternatives"] = _answer_sets(table, answers)
    if "correct" in raw and "truth" not in raw:
        table["truth"] = _truth_from_marks(raw, table)
    for column, place in (("response", "position"), ("truth", "truth_position")):
        table[place] = _positions(table["alternatives"], table[column])
        stray = (table[place] < 0) & ~table["alternatives"].isin([""])
        stray &= ~table[column].isin(["", CANNOT_TELL, _ANOTHER])
        if stray.any():
            allowed = split_alternatives(table["alternatives"][stray].iloc[0])
            _refuse(
                raw,
                stray,
                table[column],
                f"the {column} {{}} is outside the answer set ({', '.join(allowed[:20])}). "
                "List the answers with --answer NAME, or translate keys with --answer KEY=NAME.",
            )
    return table


def _picks_image(table: pd.DataFrame) -> pd.Series:
    """Return where the answer is one of the images shown, rather than a class."""
    picking = ("forced-choice", "line-up", "pairs")
    stated = table["paradigm"].isin([p for p in table["paradigm"].unique() if p.lower() in picking])
    unlisted = table["alternatives"].isin([""])
    if stated.any() or unlisted.all():
        return stated & ~unlisted
    shown = zip(table["image"], table["alternatives"], strict=True)
    return pd.Series(all(image in split_alternatives(cell) for image, cell in shown), table.index)


def _classes(raw: pd.DataFrame, given: pd.DataFrame, answers: Mapping[str, str]) -> np.ndarray:
    """Return responses and truths, spelt alike, with keys turned into their meanings."""
    cells = pd.concat([given["response"], given["truth"]], ignore_index=True)
    distinct = cells.value_counts()
    both = pd.DataFrame({"response": distinct.index.repeat(distinct.clip(upper=50))})
    both.attrs = raw.attrs
    spelt = dict(zip(both["response"], class_column(both, "response").tolist(), strict=True))
    meaning = {name.casefold(): name for name in (*answers.values(), CANNOT_TELL)}
    if "alternatives" in raw:
        listed = {
            name for cell in raw["alternatives"].unique() for name in split_alternatives(cell)
        }
        meaning |= {name.casefold(): name for name in sorted(listed)}
    meaning |= {key.casefold(): name for key, name in answers.items()}
    final = {
        cell: meaning.get(cell.casefold(), meaning.get(name.casefold(), name))
        for cell, name in spelt.items()
    }
    return cells.map(final).to_numpy().reshape(2, -1).T


def _answer_sets(table: pd.DataFrame, answers: Mapping[str, str]) -> pd.Series:
    """Return each trial's alternatives: as stated, or as asked, or else the classes in use."""
    classes = set(answers.values()) or set(table["truth"].unique()) - {""}
    if not answers and (len(classes) < 2 or (table["truth"] == "").any()):
        classes |= set(table["response"].unique())
    usual = join_alternatives(sorted(classes - {"", CANNOT_TELL}))
    return table["alternatives"].mask(table["alternatives"].isin([""]), usual)


def _truth_from_marks(raw: pd.DataFrame, table: pd.DataFrame) -> pd.Series:
    """Recover the right answers from a column that says only whether each response was right."""
    marks = _word(raw, "correct", (*_TRUE, *_FALSE, "", "null", "none", "undefined", "na"), "")
    right, response = marks.isin(_TRUE), table["response"]
    answers = sorted(set(response.unique()) - {"", CANNOT_TELL})
    if len(answers) == 2:
        instead = response.map(dict(zip(answers, answers[::-1], strict=True))).fillna("")
    else:
        instead = response.where(right).groupby(table["image"].to_numpy()).transform("first")
        instead = instead.fillna(_ANOTHER).mask(instead == response, _ANOTHER)
    return response.where(right, instead.where(marks.isin(_FALSE), ""))


def _positions(alternatives: pd.Series, answers: pd.Series) -> np.ndarray:
    """Return each answer's place among its alternatives, or −1."""
    (set_codes, sets), (answer_codes, names) = pd.factorize(alternatives), pd.factorize(answers)
    codes, distinct = pd.factorize(set_codes * len(names) + answer_codes)
    pairs = zip(sets[distinct // len(names)], names[distinct % len(names)], strict=True)
    places = ((split_alternatives(cell), answer) for cell, answer in pairs)
    return np.array([shown.index(name) if name in shown else -1 for shown, name in places])[codes]


def score(table: pd.DataFrame) -> pd.DataFrame:
    """Add `correct` and `chance`. Positions are kept only where images were chosen among."""
    choices = _each_distinct(
        table["alternatives"], lambda cell: len(set(split_alternatives(cell)) - {CANNOT_TELL})
    )
    judged = ~table["truth"].isin([""]) & ~table["response"].isin(["", CANNOT_TELL])
    return table.assign(
        correct=(table["response"] == table["truth"]).astype(float).where(judged),
        chance=1 / choices.clip(lower=2).astype(float),
        position=table["position"].where(table["picks_image"] & (table["position"] >= 0)),
    )
