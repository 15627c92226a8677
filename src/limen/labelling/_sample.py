"""`label sample`: a few pictures, spread across people, for a team to label in-house."""

import logging
import posixpath
import secrets
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from limen.errors import InputError, MissingExtraError
from limen.io import (
    PathLike,
    class_column,
    find_column,
    is_video,
    numeric_column,
    read_labels,
    read_table,
    staged_folder,
    write_table,
)
from limen.labelling._form import SAMPLE_FILE, Field, Sample
from limen.options import shares
from limen.parallel import progress
from limen.protect import Copy, Presentation, Sources, list_sources, write_copies, write_record
from limen.report import render_page
from limen.trials import CANNOT_TELL, Asked, Question, read_questions

_log = logging.getLogger(__name__)

_TIMES = ["start_s", "end_s"]
_MOST_SUGGESTED = 1000


@dataclass(frozen=True)
class LabellingSample:
    """A sample to label in-house.

    Parameters
    ----------
    labels, page : Path
        The table to fill in, and the page that shows its pictures.
    count, groups : int
        How many were chosen, and from how many people, folders or recordings.
    left_out : mapping of str to str
        The files that could not be read, each with the cause.
    columns : tuple of str
        The columns to fill in.
    commands : tuple of str
        What to run when they are filled in.
    """

    labels: Path
    page: Path
    count: int
    groups: int
    left_out: Mapping[str, str]
    columns: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()


@shares()
def sample_for_labelling(
    images: PathLike,
    *,
    keep: str | Sequence[str] = (),
    out: PathLike,
    questions: Asked | None = None,
    labels: PathLike | None = None,
    hide: str | Sequence[str] = (),
    person: str | None = None,
    count: int = 100,
    window: float = 10.0,
    seed: int = 0,
    jobs: int | None = None,
    force: bool = False,
) -> LabellingSample:
    """Choose photos, or stretches of video, that lack a label, taking each person in turn.

    Parameters
    ----------
    images : folder
        A folder of photos and videos.
    keep : column or columns
        The labels to collect.
    out : folder
        The folder to write. Its table has every row, with the sample's first.
    questions : file or sequence of Question, optional
        Labels to collect, with their wording and choices.
    labels : table, optional
        What is known already, such as who is shown or an earlier sample's labels.
    hide : column or columns
        Further columns to fill in, for labels that a filter should hide.
    person : column, optional
        The column that says who is shown. Without it, folders and recordings take turns.
    count : int from 1
        How many to choose.
    window : seconds
        The length of a stretch of video, in seconds.
    force : bool
        Draw a new sample into `out`. The labels in its table are kept.

    Returns
    -------
    LabellingSample

    Examples
    --------
    >>> drawn = sample_for_labelling("demo/faces/images", keep="tired", count=5, out="sample")
    >>> drawn.count, drawn.columns
    (5, ('tired', 'person'))
    """
    kept, hidden = ([names] if isinstance(names, str) else list(names) for names in (keep, hide))
    asked = {
        q.name: q for q in (read_questions(questions) if questions else ()) if q.kind != "spans"
    }
    if not (kept := list(dict.fromkeys([*asked, *kept]))) or count < 1:
        raise InputError("A sample needs --keep or --questions, and a --count of at least 1.")
    folder, names = list_sources(images)
    Presentation(window_s=window).check(names, find_faces=False)
    table = pd.DataFrame({"image": names})
    if labels is not None:
        table = table.merge(_read_known(labels, names), how="left")
        if person is not None:
            find_column(read_table(labels), person)
    earlier = Path(out) / "labels.csv"
    # Something must be hidden, and who is shown is the usual thing.
    who = person or (None if hidden else "person")
    inputs = [images, *(path for path in [labels] if path and not _same(path, earlier))]
    with staged_folder(out, force=force, inputs=inputs) as stage:
        sources = Sources(folder).staged(stage)
        table, left_out = _in_windows(table, sources, window)
        if earlier.exists():
            table = _with_earlier(table, _read_known(earlier, names), earlier)
        kept, hidden = ([_column(table, name) for name in each] for each in (kept, hidden))
        who = who and _column(table, who)
        text = [name for name in table if name not in _TIMES]
        table[text] = table[text].fillna("")
        lacking = (table[kept] == "").any(axis=1)
        if not lacking.any():
            cause = next(iter(left_out.values()), f"Every row has {' and '.join(kept)}.")
            raise InputError(f"{labels or images}: nothing is left to label. {cause}")
        groups = _groups(table, who)
        chosen = _in_turn(groups, table["image"], lacking, seed)[:count]
        places = table.reindex(columns=["image", *_TIMES]).loc[chosen]
        copies = [
            Copy(
                name, start, end, stage / "images" / f"{n:04d}.{'mp4' if is_video(name) else 'png'}"
            )
            for n, (name, start, end) in enumerate(places.itertuples(index=False), start=1)
        ]
        write_copies(sources, copies, jobs)
        table.insert(0, "sample", pd.Series(range(1, len(chosen) + 1), chosen, dtype="Int64"))
        write_table(stage / "labels.csv", table.sort_values("sample", kind="stable"))

        open_ = [
            c for c in (*hidden, who) if c and c not in kept and (table[c][chosen] == "").any()
        ]
        fields = [_kept_field(table, name, asked) for name in kept]
        fields += [_hidden_field(table, name, name == who) for name in dict.fromkeys(open_)]
        filtered = [field.name for field in fields[: len(kept)] if field.kind != "several"]
        commands = _commands(
            images, out, filtered, hidden, who, window if "start_s" in table else 0
        )
        files = [copy.path.name for copy in copies]
        sample = Sample(secrets.token_hex(8), files, fields, bool(asked), commands)
        write_record(stage / SAMPLE_FILE, sample)
        page = render_page("limen.labelling", "sample.html", sample=sample)
        (stage / "sample.html").write_text(page, encoding="utf-8", errors="backslashreplace")
    sizes, columns = (len(chosen), groups[chosen].nunique()), tuple(f.name for f in fields)
    return LabellingSample(
        earlier, Path(out) / "sample.html", *sizes, left_out, columns, tuple(commands)
    )


def _same(first: PathLike, second: PathLike) -> bool:
    return Path(first).resolve() == Path(second).resolve()


def _read_known(labels: PathLike, names: Sequence[str]) -> pd.DataFrame:
    known = read_labels(labels, names, within=_TIMES).drop(columns="sample", errors="ignore")
    if "start_s" in known:
        return known.assign(**{name: numeric_column(known, name) for name in _TIMES})
    return known


def _with_earlier(table: pd.DataFrame, earlier: pd.DataFrame, path: Path) -> pd.DataFrame:
    """Add the cells of the table that is being replaced. Where the two differ, those win."""
    keys = ["image", *(name for name in _TIMES if name in table or name in earlier)]
    new, old = (
        each.reindex(columns=list(dict.fromkeys([*keys, *each])))
        .fillna(dict.fromkeys(keys[1:], -1.0))
        .set_index(keys)
        .mask(lambda cells: cells == "")
        .astype(object)
        for each in (table, earlier)
    )
    # A stretch of another length stays only if it says more than is known of its recording.
    usual = new.groupby("image").first().reindex(old.index.get_level_values(0), columns=old.columns)
    old = old[old.index.isin(new.index) | (old.notna() & (old != usual.to_numpy())).any(axis=1)]
    stated = new.reindex(old.index, columns=old.columns)
    if differing := int((old.notna() & stated.notna() & (old != stated)).sum(axis=None)):
        _log.warning("%d cells of %s differ from --labels, and were kept.", differing, path)
    both = old.combine_first(new)[list(dict.fromkeys([*new, *old]))].reset_index()
    return both.replace({name: {-1.0: np.nan} for name in keys[1:]})


def _used(table: pd.DataFrame, name: str) -> list[str]:
    return sorted(set(class_column(table, name, identifiers=True).tolist()) - {""})


def _kept_field(table: pd.DataFrame, name: str, asked: Mapping[str, Question]) -> Field:
    question = next((q for q in asked.values() if find_column(table, q.name) == name), None)
    if question is not None and question.kind != "spans":
        choices = [option for option in question.options if option != CANNOT_TELL]
        return Field(name, question.text, question.kind, choices)
    used = _used(table, name)
    if {value.casefold() for value in used} <= {"yes", "no"}:
        return Field(name, f"Does it show '{name}'?", "single", ["yes", "no"])
    return Field(name, f"What is its '{name}'?", "text", used[:_MOST_SUGGESTED])


def _hidden_field(table: pd.DataFrame, name: str, is_person: bool) -> Field:
    text = "Who is shown? Give each person one name." if is_person else f"What is its '{name}'?"
    return Field(name, text, "text", _used(table, name)[:_MOST_SUGGESTED])


def _commands(
    images: PathLike,
    out: PathLike,
    kept: Sequence[str],
    hidden: Sequence[str],
    who: str | None,
    window: float,
) -> list[str]:
    """Return the next commands, with whole paths so that they run from any folder."""
    folder = Path(out).resolve()
    task = [str(Path(images).resolve()), "--labels", str(folder / "labels.csv")]
    for flag, names in (("--keep", kept), ("--hide", hidden or [who or ""]), ("--person", [who])):
        task += [word for name in names if name for word in (flag, name)]
    check = ["label", "check", *task, "--out", f"{folder}-check"]
    protect = ["protect", *task, *["--window", f"{window:g}"] * bool(window)]
    commands = [check] * bool(kept) + [[*protect, "--out", f"{folder}-protected"]]
    return [shlex.join(["limen", *words]) for words in commands]


def _column(table: pd.DataFrame, name: str) -> str:
    """Return the table's spelling of a column, which is added if it is new."""
    if name.casefold() in ("sample", "image", *_TIMES):
        raise InputError(f"A label cannot be named '{name}': the table has its own use for that.")
    try:
        return find_column(table, name)
    except InputError:
        table[name] = ""
        return name


def _in_windows(
    table: pd.DataFrame, sources: Sources, window: float
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Turn each row about a whole recording into one for each window of it."""
    if not table["image"].map(is_video).any():
        return table, {}
    table = table.assign(**{name: np.nan for name in _TIMES if name not in table})
    whole = table["image"].map(is_video) & table[_TIMES].isna().all(axis=1)
    parts, left_out = [table[~whole]], {}
    for row in progress(table.index[whole], "Reading videos"):
        name = table["image"][row]
        try:
            length = np.asarray(sources.layout(name).times)[-1]
        except MissingExtraError:
            raise
        except InputError as error:
            left_out[name] = str(error)
            continue
        # As in a release, a last window under a fifth of the length joins the one before it.
        starts = window * np.arange(max(1, np.ceil(length / window - 0.2)))
        times = {"start_s": starts.round(6), "end_s": np.append(starts[1:], length).round(6)}
        parts.append(table.loc[[row] * len(starts)].assign(**times))
    return pd.concat(parts).sort_index(kind="stable").reset_index(drop=True), left_out


def _groups(table: pd.DataFrame, person: str | None) -> pd.Series:
    """Name each row's person or, where that is not known, its recording or its folder."""
    places = table["image"].map(lambda name: name if is_video(name) else posixpath.dirname(name))
    people = pd.Series(
        "" if person is None else class_column(table, person, identifiers=True), table.index
    )
    return people.mask(people == "", "/" + places)


def _in_turn(groups: pd.Series, files: pd.Series, lacking: pd.Series, seed: int) -> pd.Index:
    """Order the unlabelled rows so that groups, and the files in each, are evenly labelled."""
    rows = pd.DataFrame({"group": groups, "file": files, "lacking": lacking})
    rows = rows.sample(frac=1, random_state=seed).sort_values("lacking", kind="stable")
    rows["turn"] = rows.groupby("file").cumcount()
    rows = rows.sort_values(["lacking", "turn"], kind="stable")
    rows["turn"] = rows.groupby("group").cumcount()
    return rows[rows["lacking"]].sort_values("turn", kind="stable").index
