"""`label sample`: a few pictures, spread across people, for a team to label in-house."""

import logging
import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from limen.detect import choose_finder
from limen.errors import InputError
from limen.io import (
    PathLike,
    class_column,
    command_line,
    find_column,
    is_project,
    is_video,
    numeric_column,
    read_labels,
    read_table,
    staged_folder,
    write_table,
)
from limen.labelling._questions import last_questions
from limen.labelling._sample_folder import (
    IMAGES,
    PAGE_FILE,
    PLACE,
    TABLE_FILE,
    TIMES,
    Sample,
    is_sample,
    new_id,
    plain_question,
    read_sample,
    save_page,
    save_record,
    used_values,
)
from limen.labelling._sample_rows import face_boxes, in_windows, project_rows, project_sources
from limen.options import shares
from limen.protect import (
    PERSON,
    Copy,
    Event,
    Presentation,
    Project,
    Sources,
    list_sources,
    write_copies,
)
from limen.trials import Asked, Question, read_questions

_log = logging.getLogger(__name__)

_AVATAR_WINDOW_S = 2.0
# With the image, these tell one row from another.
_KEYS = ["face", *TIMES]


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
    window: float | None = None,
    find_faces: bool = False,
    left_out: bool = False,
    seed: int = 0,
    jobs: int | None = None,
    force: bool = False,
) -> LabellingSample:
    """Choose photos, or stretches of video, that lack a label, taking each person in turn.

    Parameters
    ----------
    images : folder
        A folder of photos and videos, or a project that protect wrote. A project brings its own
        people and stretches, and the questions that its labellers were last asked.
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
    window : seconds, optional
        The length of a folder's stretches of video: by default 2, as for avatars.
    find_faces : bool
        Show each face closely. A project that found faces does so anyway.
    left_out : bool
        Sample the faces that a project did not release. Their labels join those of label map.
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
    project = _project_at(images)
    kept, hidden = _names(keep), _names(hide)
    asked = {question.name: question for question in _questions(project, questions, kept)}
    if not (kept := list(dict.fromkeys([*asked, *kept]))) or count < 1:
        raise InputError("A sample needs --keep or --questions, and a --count of at least 1.")
    if project is None:
        if left_out:
            raise InputError(f"{images}: --left-out takes the --out folder of protect.")
        window = _AVATAR_WINDOW_S if window is None else window
        sources, table, unread = _from_folder(images, labels, person, window, jobs)
        finder = choose_finder() if find_faces else None
        # Something must be hidden, and who is shown is the usual thing.
        who = person or (None if hidden else PERSON)
    else:
        if labels or person or window:
            raise InputError(
                f"{images}: a project says who is shown, and when. "
                "Leave out --labels, --person and --window."
            )
        sources, table, unread = _from_project(project, left_out=left_out)
        name = project.terms.settings.get("finder")
        finder = choose_finder(name) if name or find_faces else None
        who = PERSON if PERSON in table else None
    earlier, source = Path(out) / TABLE_FILE, _source(project, left_out=left_out)
    if is_sample(Path(out)) and (source == "left out") != (
        read_sample(Path(out)).source == "left out"
    ):
        raise InputError(
            f"{out}: faces that were left out need a sample of their own. Choose another --out."
        )
    inputs = [
        path
        for path in (project.files if project else images, labels)
        if path and not _same(path, earlier)
    ]
    with staged_folder(out, force=force, inputs=inputs, private=True) as stage:
        if earlier.exists():
            table = _with_earlier(
                table,
                _read_known(earlier, sorted({*table["image"], *unread, *sources.elsewhere})),
                earlier,
            )
        kept, hidden = ([_column(table, name) for name in each] for each in (kept, hidden))
        who = who and _column(table, who)
        text = [name for name in table if name not in _places_in(table)]
        table[text] = table[text].fillna("")
        lacking = (table[kept] == "").any(axis=1) & ~table["image"].isin(unread)
        if not lacking.any():
            cause = next(iter(unread.values()), f"Every row has {' and '.join(kept)}.")
            raise InputError(f"{labels or images}: nothing is left to label. {cause}")
        groups = _groups(table, who)
        chosen = _in_turn(groups, table["image"], lacking, seed)[:count]
        files = _copy(replace(sources, finder=finder), table.loc[chosen], stage / IMAGES, jobs)
        table.insert(0, "sample", pd.Series(range(1, len(chosen) + 1), chosen, dtype="Int64"))
        whole = {name: "Int64" for name in _places_in(table) if name not in TIMES}
        write_table(stage / TABLE_FILE, table.astype(whole).sort_values("sample", kind="stable"))

        fields = [_kept_question(table, name, asked) for name in kept]
        for name in dict.fromkeys(filter(None, (*hidden, who))):
            if name not in kept and (table[name][chosen] == "").any():
                fields.append(_hidden_question(table, name, is_person=name == who))
        if project is None:
            filtered = [field.name for field in fields[: len(kept)] if field.kind != "several"]
            options = ["--find-faces"] if find_faces else []
            cutting = ["--window", f"{window:g}"] if "start_s" in table else []
            commands = _filter_commands(images, out, filtered, hidden, who, options, cutting)
        else:
            commands = [_project_command(project, out, left_out=left_out)]
        sample = Sample(
            new_id(),
            files,
            fields,
            bool(asked),
            commands,
            source,
            str((project.folder if project else sources.folder).resolve()),
        )
        save_record(stage, sample)
        save_page(stage, sample)
        if project is not None:
            project.record(Event("sample", folder=str(Path(out).resolve())))
    sizes, columns = (len(chosen), groups[chosen].nunique()), tuple(f.name for f in fields)
    return LabellingSample(earlier, Path(out) / PAGE_FILE, *sizes, unread, columns, tuple(commands))


def resumes_sample(
    images: PathLike,
    out: PathLike,
    *,
    keep: str | Sequence[str],
    questions: Asked | None,
    left_out: bool,
) -> bool:
    """Tell whether `out` has a sample to go on with. One that asks something else is refused."""
    if not is_sample(Path(out)):
        return False
    sample, project = read_sample(Path(out)), _project_at(images)
    wanted = _questions(None, questions, _names(keep))
    fields = {
        _folded(each.name): replace(each, name="", choices=[*each.choices])
        for each in sample.fields
    }
    is_same = sample.source == _source(project, left_out=left_out)
    is_same &= all(_folded(name) in fields for name in _names(keep))
    is_same &= all(
        fields.get(_folded(q.name)) == replace(q, name="", choices=[*q.choices]) for q in wanted
    )
    if not is_same:
        raise InputError(
            f"{out}: holds a sample of other files, or with other questions "
            f"({', '.join(fields)}). To draw a new one and keep its labels, add --force."
        )
    return True


def _folded(name: str) -> str:
    return name.casefold().replace("-", "_").replace(" ", "_")


def _names(columns: str | Sequence[str]) -> list[str]:
    return [columns] if isinstance(columns, str) else list(columns)


def _project_at(path: PathLike) -> Project | None:
    folder = Path(path).resolve()
    is_release = folder.name in ("release", "withheld") and is_project(folder.parent)
    return Project.open(path) if is_project(folder) or is_release else None


def _source(project: Project | None, *, left_out: bool) -> str:
    if project is None:
        return "folder"
    return "left out" if left_out else "release"


def _questions(
    project: Project | None, stated: Asked | None, kept: Sequence[str]
) -> list[Question]:
    questions = read_questions(stated) if stated else []
    if project is not None and not (stated or kept):
        questions = last_questions(project)
    return [question for question in questions if question.kind != "spans"]


def _from_folder(
    images: PathLike, labels: PathLike | None, person: str | None, window: float, jobs: int | None
) -> tuple[Sources, pd.DataFrame, dict[str, str]]:
    """Return the originals, a row for each photo or stretch, and why any file cannot be read."""
    folder, names = list_sources(images)
    Presentation(window_s=window).check(names, find_faces=False)
    table, sources = pd.DataFrame({"image": names}), Sources(folder)
    if labels is not None:
        table = table.merge(_read_known(labels, names), how="left")
        if person is not None:
            find_column(read_table(labels), person)
    return sources, *in_windows(table, sources, window, jobs)


def _from_project(
    project: Project, *, left_out: bool
) -> tuple[Sources, pd.DataFrame, dict[str, str]]:
    sources, table = project_sources(project), project_rows(project, left_out=left_out)
    if table.empty:
        raise InputError(f"{project.folder}: no face was {'left out' if left_out else 'released'}.")
    paths = {name: sources.path(name) for name in table["image"].unique()}
    lost = {
        name: f"{path}: is no longer there." for name, path in paths.items() if not path.exists()
    }
    return sources, table, lost


def _copy(sources: Sources, rows: pd.DataFrame, folder: Path, jobs: int | None) -> list[str]:
    """Write a clear copy of each row's photo or stretch, and return their names."""
    boxes = face_boxes(sources, rows, jobs) if sources.find_faces else [None] * len(rows)
    places = rows.reindex(columns=["image", *TIMES]).itertuples(index=False)
    copies = [
        Copy(name, start, end, folder / f"{n:04d}.{'mp4' if is_video(name) else 'png'}", box)
        for n, ((name, start, end), box) in enumerate(zip(places, boxes, strict=True), start=1)
    ]
    write_copies(replace(sources, finder=None), copies, jobs)
    return [copy.path.name for copy in copies]


def _same(first: PathLike, second: PathLike) -> bool:
    return Path(first).resolve() == Path(second).resolve()


def _read_known(labels: PathLike, names: Sequence[str]) -> pd.DataFrame:
    known = read_labels(labels, names, within=_KEYS).drop(columns="sample", errors="ignore")
    return known.assign(**{name: numeric_column(known, name) for name in _places_in(known)})


def _places_in(table: pd.DataFrame) -> list[str]:
    """A user's own column `face`, such as yes or no, is a label like any other."""
    is_numbered = "face" in table and table["face"].astype(str).str.fullmatch(r"[\d.]*|nan").all()
    return [name for name in PLACE if name in table and (name != "face" or is_numbered)]


def _with_earlier(table: pd.DataFrame, earlier: pd.DataFrame, path: Path) -> pd.DataFrame:
    """Add the cells of the table that is being replaced. Where the two differ, those win."""
    keys = [
        "image",
        *(name for name in _KEYS if name in (*_places_in(table), *_places_in(earlier))),
    ]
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


def _kept_question(table: pd.DataFrame, name: str, asked: Mapping[str, Question]) -> Question:
    question = next((q for q in asked.values() if find_column(table, q.name) == name), None)
    return plain_question(table, name) if question is None else replace(question, name=name)


def _hidden_question(table: pd.DataFrame, name: str, *, is_person: bool) -> Question:
    text = "Who is shown? Give each person one name." if is_person else f"What is its '{name}'?"
    return Question(name, text, used_values(table, name), "text")


def _filter_commands(
    images: PathLike,
    out: PathLike,
    kept: Sequence[str],
    hidden: Sequence[str],
    who: str | None,
    options: Sequence[str],
    cutting: Sequence[str],
) -> list[str]:
    """Return the next commands, with whole paths so that they run from any folder."""
    folder = Path(out).resolve()
    task = [Path(images).resolve(), "--labels", folder / TABLE_FILE, *options]
    for flag, names in (("--keep", kept), ("--hide", hidden or [who or ""]), ("--person", [who])):
        task += [word for name in names if name for word in (flag, name)]
    check = command_line("limen", "label", "check", *task, "--out", f"{folder}-check")
    protect = command_line("limen", "protect", *task, *cutting, "--out", f"{folder}-protected")
    return [check, protect] if kept else [protect]


def _project_command(project: Project, out: PathLike, *, left_out: bool) -> str:
    release, table = project.folder.resolve(), Path(out).resolve() / TABLE_FILE
    if left_out:
        return command_line("limen", "label", "map", release, "votes", "--out", "labels.csv")
    gold = "--gold", table, "--release", release
    return command_line("limen", "annotate", "trials.csv", *gold, "--out", "votes")


def _column(table: pd.DataFrame, name: str) -> str:
    """Return the table's spelling of a column, which is added if it is new."""
    if name.casefold() in ("sample", "image", *TIMES):
        raise InputError(f"A label cannot be named '{name}': the table has its own use for that.")
    try:
        return find_column(table, name)
    except InputError:
        table[name] = ""
        return name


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
