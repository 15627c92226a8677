"""Putting a judged batch into its project: its files, its rows, and the verdict on them all."""

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from limen.audit import RULES
from limen.filters import Audited, save_filter
from limen.io import is_video, sha256_file, video_length
from limen.protect._attempt import Attempt
from limen.protect._changes import Changes
from limen.protect._earlier import Earlier
from limen.protect._grouping import PEOPLE_FILE
from limen.protect._originals import originals_table, read_originals
from limen.protect._preparing import PreparedBatch
from limen.protect._project import (
    AUDIT,
    BLANKED,
    DRAWN,
    FILTER,
    KEY,
    KEY_COLUMNS,
    LABELS,
    LEFT_OUT,
    LEFT_OUT_COLUMNS,
    MAPPED,
    ORIGINALS,
    POSES,
    RETIRED,
    SECRET,
    STARTED,
    TERMS,
    TIMINGS,
    WITHHELD_AUDIT,
    Project,
    Terms,
    retired_with,
    write_rows,
)
from limen.protect._records import HISTORY, Event, write_record
from limen.protect._report import write_audit
from limen.protect._report_file import SUMMARY, read_report, save_report, with_event
from limen.protect._request import ReleaseRequest
from limen.protect._seal import combined_hash
from limen.protect._who import WHO_PAGE, WHO_TABLE
from limen.report import FIGURES

REPORTS = ("report.html", "report.json", FIGURES, SUMMARY, AUDIT)
# All else that is about a project's files, and so must not outlast them.
RESULTS = ("release", "withheld", WITHHELD_AUDIT, FILTER, MAPPED, "controls.csv", *REPORTS)


def publish(
    made: Attempt,
    request: ReleaseRequest,
    settings: dict[str, Any],
    prepared: PreparedBatch,
    earlier: Earlier,
    changes: Changes,
) -> None:
    """Make all the changes as one step."""
    project, passed = earlier.project, made.objection is None
    standing = sorted(set(earlier.key["released"]))
    withheld = [name for name in standing if (project.folder / "withheld" / name).exists()]
    if not earlier:
        changes.delete(*RESULTS)
        (changes.stage / SECRET).write_text(prepared.batch.secret.hex())
        if project.history():
            write_record(changes.stage / HISTORY, project.with_event(Event("restart")))
        if Path(request.labels or "").resolve() != (project.folder / PEOPLE_FILE).resolve():
            changes.delete(PEOPLE_FILE)
    changes.delete(WITHHELD_AUDIT, DRAWN, STARTED)
    # Nothing may stay in the cache that no table names, or a withdrawal would miss it.
    for name in {*project.table(STARTED)["image"], *read_originals(project)} - {
        *prepared.originals
    }:
        prepared.batch.sources.forget(name)
    if withheld:
        changes.delete(*(f"withheld/{name}" for name in earlier.replaced["released"]))
    else:
        changes.delete("withheld")
    for name in made.seal.files:
        changes.move(made.seal.folder / name, f"{'release' if passed else 'withheld'}/{name}")
    if made.audit and passed:
        for name in withheld:
            changes.move(project.folder / "withheld" / name, f"release/{name}")

    vouched = dict(project.terms.vouched) if earlier else {}
    _write_verdict(made, request, earlier, changes)
    if made.audit is None and not earlier:
        save_filter(changes.stage / FILTER, made.delivery.saved)
    if made.audit is None and passed and made.seal.files:
        vouched |= made.seal.files
        if earlier and project.has_report:
            _add_to_report(project, made.seal.files, changes)
    before = project.terms if earlier else Terms()
    parent = str(request.parent.family()[0].folder) if request.parent else before.parent
    home = str(project.folder.resolve())
    terms = Terms(settings | before.settings, request.sample, parent, vouched, home)
    write_record(changes.stage / TERMS, terms)
    _write_tables(made, prepared, earlier, changes)
    changes.delete(WHO_TABLE, WHO_PAGE)
    made.seal.check([path.name for path in made.seal.folder.iterdir()])
    changes.commit()


def _write_tables(
    made: Attempt, prepared: PreparedBatch, earlier: Earlier, changes: Changes
) -> None:
    project, grouping = earlier.project, prepared.batch.grouping
    blanked = pd.DataFrame(list(made.delivery.blanked))
    if len(blanked):
        blanked = blanked[blanked["image"].isin(made.key["image"])]
    tables = {
        KEY: [earlier.key, made.key[KEY_COLUMNS]],
        LEFT_OUT: [earlier.left_out, made.left_out[LEFT_OUT_COLUMNS]],
        BLANKED: [earlier.table(BLANKED, ["image"]), blanked],
        TIMINGS: [project.table(TIMINGS), _timings(made.key, made.seal.folder)],
        RETIRED: [retired_with(project, earlier.replaced)],
        ORIGINALS: [originals_table(prepared.originals.values())],
        LABELS: [prepared.labels],
        POSES: [prepared.poses()],
    }
    if grouping is not None:
        tables[PEOPLE_FILE] = [
            grouping.table[grouping.table["image"].isin(list(prepared.originals))]
        ]
    for name, parts in tables.items():
        if filled := [part for part in parts if len(part)]:
            write_rows(changes.stage, name, pd.concat(filled).drop_duplicates())
        elif name != KEY:
            changes.delete(name)


def _timings(key: pd.DataFrame, folder: Path) -> pd.DataFrame:
    timed = key[key["times"].map(np.ndim) == 1]
    texts = [
        " ".join(map(str, np.rint((np.asarray(times) - start) * 1e6).astype(int).tolist()))
        for times, start in zip(timed["times"], timed["start_s"], strict=True)
    ]
    lengths = {name: video_length(folder / name) for name in timed["released"].unique()}
    rows = timed[["image", "released", "start_s", "person"]]
    return rows.assign(length_s=timed["released"].map(lengths), microseconds=texts)


def _write_verdict(
    made: Attempt, request: ReleaseRequest, earlier: Earlier, changes: Changes
) -> None:
    """Write any audit, and its filter. A batch that fails leaves those of `release/` alone."""
    project, audit, context, saved = earlier.project, made.audit, made.context, made.delivery.saved
    if audit is None or context is None:
        return
    folder = changes.stage
    if made.objection and earlier and (project.folder / "release").is_dir():
        folder, filter_file = folder / WITHHELD_AUDIT, project.folder / FILTER
        folder.mkdir()
    else:
        filter_file, covered = folder / FILTER, _covered(made, request, earlier)
        # A filter that lies beside withheld files must not vouch for them.
        before = saved.audited if saved.verdict == audit.verdict == "pass" else ()
        audited = tuple(dict.fromkeys((*before, covered)))
        save_filter(filter_file, replace(saved, verdict=audit.verdict, audited=audited))
        (folder / AUDIT).write_text(json.dumps(asdict(audit), default=np.generic.item))
        changes.delete(SUMMARY)
    standing = [name for name in earlier.key["released"].unique() if project.path(name).exists()]
    files = dict(sorted((project.hash_files(standing) | made.seal.files).items()))
    hashes = {"filter": sha256_file(filter_file), "release": combined_hash(files), "files": files}
    write_audit(folder, audit, replace(context, hashes=hashes, out=request.output.folder))
    (folder / LEFT_OUT).unlink(missing_ok=True)  # The project has its own, with times.
    if earlier and project.has_report:
        report, before_now = read_report(folder), read_report(project.folder)
        save_report(folder, {**report, "history": before_now["history"]})


def _covered(made: Attempt, request: ReleaseRequest, earlier: Earlier) -> Audited:
    """Record, for the filter's file, what kind of output this audit had."""
    is_clip = [is_video(name) for name in (*earlier.key["released"], *made.key["released"])]
    presentation, task = request.presentation, request.task
    return Audited(
        RULES,
        not all(is_clip),
        presentation.window_s if any(is_clip) else None,
        presentation.background,
        task.person,
        task.categorical,
        request.settings.tolerance,
    )


def _add_to_report(project: Project, files: dict[str, str], changes: Changes) -> None:
    report = read_report(project.folder)
    note = f"Stills added on the word of this audit, and not tested themselves: {len(files):,}."
    every = dict(sorted((report["hashes"]["files"] | files).items()))
    hashes = {**report["hashes"], "release": combined_hash(every), "files": every}
    amended = {**with_event(report, Event("batch", note)), "hashes": hashes}
    save_report(project.folder, amended, into=changes.stage)
