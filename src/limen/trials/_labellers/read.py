"""Telling which tool wrote a file of answers, and reading it."""

import json
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast, get_args
from xml.etree import ElementTree

import numpy as np
import pandas as pd

from limen.errors import InputError
from limen.io import (
    TABLE_SUFFIXES,
    PathLike,
    accounting,
    existing_file,
    list_files,
    numeric_column,
    read_saved_text,
    read_table,
    sha256_file,
    use_only,
    use_rows,
    with_spellings,
)
from limen.trials import CANNOT_TELL, COLUMNS, OBSERVER_KINDS, PHASES, split_alternatives
from limen.trials._labellers.answers import Answers, Collector
from limen.trials._labellers.cvat import read_cvat
from limen.trials._labellers.label_studio import read_tasks
from limen.trials._labellers.mturk import read_batch
from limen.trials._labellers.questions import NONE, Kind, Question
from limen.trials._names import observer_names
from limen.trials._rows import KeptRows

_MAX_BYTES = 1 << 30
_DOCUMENTS = {".json", ".xml", ".zip"}
_SIGNS = (b"question_kind", b"annotation_id", b"workerid")
_SPELT = ("question_kind", "annotation_id", "lead_time", "created_at", "updated_at")
_TIMES = ("start_s", "end_s", "start_frame", "end_frame")


def read_answers(
    source: PathLike,
    asked: Sequence[Question] = (),
    *,
    where: Mapping[str, str] | None = None,
    tools: bool = True,
) -> Answers | None:
    """Read exports of Label Studio, CVAT or MTurk, or of a study with several questions.

    `source` is a file, or a folder of them. The result is None for any other table of trials, and
    without `tools` for the tools' tables too. `asked` says what the questions were, where the files
    do not. `where` keeps the rows of a table that have these values.
    """
    path = Path(source)
    with accounting():  # Which of a folder's files are used is not known yet.
        files = _files_in(path) if path.is_dir() else {path.name: existing_file(path)}
    found, own = Collector(str(path), asked), []
    tables = {file: _table(file, where or {}) for file in files.values() if _is_table(file)}
    known = {file: t for file, t in tables.items() if t is not None and (tools or _is_own(t))}
    if (
        not files
        or (tables and not known)
        or (not tables and any(map(_holds_trials, files.values())))
    ):
        return None
    if others := [file for file in tables if file not in known]:
        raise InputError(f"{others[0]}: not an export like the others in {path}. Move it away.")
    if known and all(map(_is_own, known.values())):
        files = {name: file for name, file in files.items() if file in known}
    if path.is_dir():
        originals = {sha256_file(file): name for name, file in reversed(files.items())}
        list_files(path, {file.suffix.lower() for file in files.values()})  # Opens its account.
        use_only(path, list(files), "other kinds of file, no extension")
        files = {name: files[name] for name in sorted(originals.values())}
        use_only(path, list(files), "a copy of another file")
    for name, file in files.items():
        if file not in known:
            if where:
                raise InputError(f"{file}: --where chooses rows of a table, and this is none.")
            _read_document(file, name, found)
        elif _is_own(table := known[file]):
            own.append(table)
        elif "workerid" in table:
            read_batch(table, found)
        else:
            seconds = numeric_column(table, "lead_time") if "lead_time" in table else 0
            read_tasks(table.assign(lead_time=seconds).to_dict("records"), name, found)
    if own and len(own) < len(files):
        raise InputError(f"{path}: holds a study's export and a tool's. Read each by itself.")
    return _own_answers(own, str(path)) if own else found.finish()


def _files_in(folder: Path) -> dict[str, Path]:
    files = {name: folder / name for name in list_files(folder, {*TABLE_SUFFIXES, *_DOCUMENTS, ""})}
    return {name: file for name, file in files.items() if file.suffix or not _is_table(file)}


def _start_of(file: Path) -> bytes:
    """Return the first characters, in lower case, whether they are UTF-8 or UTF-16."""
    with file.open("rb") as stream:
        return stream.read(1 << 16).replace(b"\0", b"").lower().replace(b" ", b"_")


def _is_table(file: Path) -> bool:
    if not file.suffix:  # Label Studio writes to a target storage under bare numbers.
        return not _start_of(file).startswith((b"{", b"["))
    return file.suffix.lower() not in _DOCUMENTS


def _holds_trials(file: Path) -> bool:
    """Tell jsPsych's and OSWeb's JSON from a labelling tool's."""
    signs = (b'"trial_type"', b'"subject_nr"')
    return file.suffix.lower() == ".json" and any(sign in _start_of(file) for sign in signs)


def _is_own(table: pd.DataFrame) -> bool:
    return "question_kind" in table


def _table(file: Path, where: Mapping[str, str]) -> pd.DataFrame | None:
    """Return a table if it is of a known kind. A glance at its start spares reading the others."""
    start = _start_of(file)
    if file.suffix.lower() in ("", ".csv", ".tsv", ".txt") and not any(
        sign in start for sign in _SIGNS
    ):
        return None
    try:
        table = with_spellings(read_table(file), (*COLUMNS, *_TIMES, *_SPELT))
    except InputError:
        if b"question_kind" in start or b"annotation_id" in start or b"answer." in start:
            raise
        return None  # The reader of trials names the fault, and goes on with the other files.
    is_batch = "workerid" in table and any(name.startswith("answer.") for name in table)
    if not (_is_own(table) or is_batch or {"annotation_id", "annotator"} <= {*table}):
        return None
    rows = KeptRows(table)
    rows.keep_where(where)
    use_rows(file, len(rows.table), rows.set_aside)
    return rows.table


def _read_document(file: Path, name: str, found: Collector) -> None:
    try:
        if file.suffix.lower() in (".json", ""):
            tasks = json.loads(read_saved_text(file))
            if isinstance(tasks, list):
                read_tasks(tasks, name, found)
            else:  # A target storage has a file for each annotation or task, and is one export.
                read_tasks([tasks], str(file.parent), found)
        elif file.suffix.lower() == ".xml":
            _read_xml(existing_file(file, max_bytes=_MAX_BYTES).read_bytes(), name, found)
        else:
            _read_archive(file, name, found)
    except (json.JSONDecodeError, ElementTree.ParseError, RecursionError, LookupError) as error:
        raise InputError(f"{file}: cut short or damaged ({error}). Export it again.") from None


def _read_archive(file: Path, name: str, found: Collector) -> None:
    try:
        with zipfile.ZipFile(file) as archive:
            members = [
                member
                for member in archive.infolist()
                if member.filename.lower().endswith(".xml")
                and not Path(member.filename).name.startswith(".")
            ]
            if not members or sum(member.file_size for member in members) > _MAX_BYTES:
                raise InputError(
                    f"{file}: holds no annotations.xml under 1 GiB. From CVAT, export as "
                    '"CVAT for images 1.1".'
                )
            for member in members:
                own = name if len(members) == 1 else f"{name}/{member.filename}"
                _read_xml(archive.read(member), own, found)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, NotImplementedError) as error:
        raise InputError(f"{file}: cut short or damaged ({error}). Export it again.") from None


def _read_xml(content: bytes, name: str, found: Collector) -> None:
    root = ElementTree.fromstring(content)
    if root.tag != "annotations":
        raise InputError(f'{found.source}: {name} is not in the format "CVAT for images 1.1".')
    read_cvat(root, name, found)


def _own_answers(tables: list[pd.DataFrame], source: str) -> Answers:
    """Check Limen's own table, which has a row for each answer and names its question."""
    parts, questions = [], dict[str, Question]()
    for raw in tables:
        table = _own_rows(raw)
        defined = raw[["question", "question_kind", "alternatives"]].drop_duplicates()
        for line, name, kind, cell in defined.itertuples():
            choices = [choice for choice in split_alternatives(cell) if choice != CANNOT_TELL]
            question = Question(name, "", choices, cast(Kind, kind.lower()))
            if question.kind in ("several", "spans"):
                question = replace(question, choices=[c for c in choices if c != NONE])
            if question.kind not in get_args(Kind) or questions.get(name, question) != question:
                raise InputError(
                    f"{raw.attrs['source']}, line {line}: '{name}' is not of the kind, or has not "
                    "the choices, that it has elsewhere. Choose with --where design_version=N."
                )
            questions[name] = question
        for column in ("response", "truth"):
            table[column] = _spelt(table, column, questions, raw.attrs["source"])
        parts.append(table)
    in_frames = {"start_frame" in raw for raw in tables}
    if len(in_frames) > 1:
        raise InputError(f"{source}: holds spans from two tools. Read each by itself.")
    whole = pd.concat(parts, ignore_index=True)
    whole["observer"] = observer_names(whole["observer"], source)
    return Answers(source, whole, list(questions.values()), {}, in_frames.pop(), from_a_tool=False)


def _own_rows(raw: pd.DataFrame) -> pd.DataFrame:
    source = raw.attrs["source"]
    for name in ("observer", "image", "question", "response", "alternatives"):
        if name not in raw:
            raise InputError(f"{source}: has 'question_kind', but no column named '{name}'.")
        if name != "response" and (empty := raw[name] == "").any():
            raise InputError(f"{source}, line {empty.idxmax()}: the {name} is missing.")
    table = raw[["observer", "image", "question", "response"]].assign(truth=raw.get("truth", ""))
    words = {"phase": ("main", *PHASES), "observer_kind": OBSERVER_KINDS}
    for name, allowed in (words | {"timing_ok": ("true", "false", "1", "0")}).items():
        table[name] = raw[name].str.lower().replace("", allowed[0]) if name in raw else allowed[0]
        if (stray := ~table[name].isin(allowed)).any():
            line = stray.idxmax()
            raise InputError(f"{source}, line {line}: {name} cannot be '{raw[name][line]}'.")
    table["timing_ok"] = table["timing_ok"].isin(["true", "1"])
    times = _TIMES[2:] if "start_frame" in raw else _TIMES[:2]
    for name, column in zip(("rt_ms", "start", "end"), ("rt_ms", *times), strict=True):
        table[name] = numeric_column(raw, column) if column in raw else np.nan
    if "stop_lead" in raw:
        table["stop_lead"] = numeric_column(raw, "stop_lead")
    return table


def _spelt(
    table: pd.DataFrame, column: str, questions: Mapping[str, Question], source: str
) -> list[str]:
    spelt = {}
    for line, name, cell in table[["question", column]].drop_duplicates().itertuples():
        question = questions[name]
        try:
            spelt[name, cell] = cell and question.spelt(cell)
        except InputError as error:
            raise InputError(f"{source}, line {line}: {error}") from None
    return [spelt[key] for key in zip(table["question"], table[column], strict=True)]
