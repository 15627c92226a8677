"""Making, rehearsing, serving and exporting a browser study."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from limen.errors import InputError
from limen.io import staged_file, staged_folder
from limen.io._files import PathLike
from limen.report import render_page, write_report
from limen.study._create import write_study
from limen.study._database import SQLITE_FILE, Database, open_database
from limen.study._design import (
    STUDY_FILE,
    load_study,
    read_study_id,
    warn_if_cut_short,
    warn_if_levels_repeat,
)
from limen.study._export import choose_collected, list_collected, write_trials
from limen.study._pilot import PilotFinding, read_pilot
from limen.study._progress import summarise
from limen.study._rehearsal import rehearsal_store, rehearse
from limen.study._serve import TOKEN_FILE, Links, serve
from limen.study._sources import gather_sources
from limen.study._store import delete_sessions
from limen.study._versions import has_answers

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class NewStudy:
    """A study that is ready to serve. `items` are the images or pairs that need judgments."""

    folder: Path
    paradigm: str
    question: str
    stimuli: int
    items: int
    main_trials: int
    left_out: Mapping[str, str]


@dataclass(frozen=True)
class ExportedTrials:
    """A trial table that was written, and the version of the design that it belongs to."""

    path: Path
    trials: int
    observers: int
    design_version: int


@dataclass(frozen=True)
class Rehearsal:
    """What simulated observers did, and what the real study will need."""

    observers: int
    trials: int
    participants_needed: int
    minutes_each: float
    hours: float
    pilot: PilotFinding | None


@dataclass(frozen=True)
class DeletedParticipant:
    """How much was erased."""

    sessions: int
    trials: int


def new_study(
    paradigm: str,
    images: PathLike,
    *,
    out: PathLike,
    labels: PathLike | None = None,
    target: str | None = None,
    clear: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    force: bool = False,
    jobs: int | None = None,
) -> NewStudy:
    """Make a study folder from a folder of images or clips.

    `target` is the column of `labels` that holds the right answers: by default `truth` or `label`,
    and for a line-up first `person`. Its other columns become conditions. `clear` holds unfiltered
    pictures under the same names, for a line-up's gallery and for controls. `settings` replace the
    paradigm's defaults by dotted key, such as `{"display.duration_ms": 100}`.
    """
    table, files, meaning = gather_sources(paradigm, images, labels, target=target, clear=clear)
    folders = [path for path in (images, labels, clear) if path is not None]
    with _staged_study(out, force=force, inputs=folders) as stage:
        return _write(stage, out, paradigm, table, files, settings, meaning, jobs)


def new_study_from_table(
    paradigm: str,
    table: pd.DataFrame,
    files: Mapping[str, PathLike],
    *,
    out: PathLike,
    settings: Mapping[str, Any] | None = None,
    force: bool = False,
    jobs: int | None = None,
) -> NewStudy:
    """Make a study from images or clips that lie anywhere.

    `table` has `image`, the name that the export will use, and `files` gives each name's path.
    It may have `truth` (in a line-up, the person), `role` (main, practice, catch or control,
    gallery), `pair` (two rows with the same value are shown together) and any conditions.
    """
    if "image" not in table or table.empty:
        raise InputError("The table of stimuli needs a column named 'image', and some rows.")
    if unknown := [name for name in table["image"] if name not in files]:
        raise InputError(f"No file is given for '{unknown[0]}'.")
    paths = {str(name): Path(files[name]) for name in table["image"]}
    with _staged_study(out, force=force, inputs=list(paths.values())) as stage:
        return _write(stage, out, paradigm, table, paths, settings, "truth", jobs)


@contextmanager
def _staged_study(out: PathLike, *, force: bool, inputs: list[PathLike]) -> Iterator[Path]:
    """Like `staged_folder`, but not even `force` replaces a study that has answers."""
    if force and (Path(out) / SQLITE_FILE).is_file():
        with open_database(Path(out), None, None) as database, database.reading() as connection:
            if has_answers(connection):
                raise InputError(f"{out}: this study has answers. Choose another --out.")
    leftovers = [TOKEN_FILE, *(SQLITE_FILE + suffix for suffix in ("", "-wal", "-shm"))]
    with staged_folder(out, force=force, inputs=inputs, replaces=leftovers) as stage:
        yield stage


def _write(
    stage: Path,
    out: PathLike,
    paradigm: str,
    table: pd.DataFrame,
    files: Mapping[str, Path],
    settings: Mapping[str, Any] | None,
    target: str,
    jobs: int | None,
) -> NewStudy:
    study, left_out = write_study(
        stage, paradigm, table, files, settings=settings, target=target, jobs=jobs
    )
    warn_if_cut_short(study)
    warn_if_levels_repeat(study)
    sizes = len(study.stimuli), len(study.by_role["main"]), study.main_trials
    return NewStudy(Path(out), paradigm, study.settings.question, *sizes, left_out)


def serve_study(
    study: PathLike,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    database: str | None = None,
    jobs: int = 1,
    pilot: bool = False,
    on_ready: Callable[[Links], None] = print,
) -> None:
    """Check a study and serve it until interrupted. `on_ready` is given its two links.

    `database` is a PostgreSQL URL, which allows several `jobs`. A `pilot` tries the durations in
    the study file's [pilot] section, and keeps its answers apart.
    """
    loaded = load_study(study, pilot=pilot)
    warn_if_cut_short(loaded)
    serve(loaded, host=host, port=port, url=database, workers=jobs, on_ready=on_ready)


def export_study(
    study: PathLike,
    *,
    out: PathLike,
    database: str | None = None,
    design_version: int | None = None,
    pilot: bool = False,
    anonymous: bool = False,
    force: bool = False,
) -> ExportedTrials:
    """Write the trials of one version of the design, by default the newest that has any.

    `anonymous` leaves out the recruiter's ids. The server may be running meanwhile.
    """
    own = [Path(study) / name for name in (STUDY_FILE, "stimuli.csv", SQLITE_FILE, TOKEN_FILE)]
    with _answers_of(study, database) as opened:
        collected = list_collected(opened, pilot=pilot)
        chosen = choose_collected(collected, design_version)
        with staged_file(out, force=force, inputs=own) as stage:
            n_trials, n_observers = write_trials(
                opened, chosen.design_id, stage, anonymous=anonymous
            )
    for other in collected:
        if other != chosen and design_version is None:
            _log.warning(
                "Version %d of the design has %d more trials. Export them with --design-version.",
                *(other.version, other.trials),
            )
    return ExportedTrials(Path(out), n_trials, n_observers, chosen.version)


def rehearse_study(
    study: PathLike,
    *,
    out: PathLike | None = None,
    observers: int = 10,
    pilot: bool = False,
    seed: int = 0,
    force: bool = False,
) -> Rehearsal:
    """Send simulated observers through a study's real routes; its own database is not touched.

    `out` receives their `trials.csv`, in which every row is marked simulated, and two reports.
    """
    if observers < 1:
        raise InputError("A rehearsal needs at least one observer.")
    loaded = load_study(study, pilot=pilot)
    warn_if_cut_short(loaded)
    staging = nullcontext() if out is None else staged_folder(out, force=force)
    with staging as stage, rehearsal_store(loaded, seed) as store:
        budget = rehearse(store, observers=observers, seed=seed)
        progress = summarise(store)
        needs = budget.participants, budget.minutes_each, budget.hours
        result = Rehearsal(observers, progress.trials, *needs, progress.pilot)
        if stage is not None:
            write_trials(store.database, store.design_id, stage / "trials.csv", anonymous=True)
            page = render_page(
                "limen.study", "rehearsal.html", study=loaded, progress=progress, budget=budget
            )
            marks = {"format_version": 1, "observer_kind": "simulated"}
            write_report(stage, page, marks | vars(result) | {"coverage": progress.coverage})
    return result


def analyse_pilot(study: PathLike, *, database: str | None = None) -> PilotFinding:
    """Find where accuracy leaves its ceiling, from the people who took the newest pilot."""
    with _answers_of(study, database) as opened:
        if not (collected := list_collected(opened, pilot=True)):
            raise InputError(f"{study}: no pilot answers yet. Run: limen study serve --pilot")
        return read_pilot(opened, collected[-1].design_id)


def delete_participant(
    study: PathLike, participant: str, *, database: str | None = None
) -> DeletedParticipant:
    """Erase one participant, named by observer id or recruiter's id, from every version."""
    with _answers_of(study, database) as opened:
        sessions, trials = delete_sessions(opened, participant.strip())
    if not sessions:
        raise InputError(f"{study}: no participant has the id '{participant}'.")
    return DeletedParticipant(sessions, trials)


def _answers_of(study: PathLike, url: str | None) -> AbstractContextManager[Database]:
    return open_database(Path(study), read_study_id(study), url)
