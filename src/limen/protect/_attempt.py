"""Delivering a batch and judging it, with nothing in the project changed yet."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from limen.audit import Audit, Context
from limen.errors import InputError
from limen.io import is_video, make_private, pad_clip
from limen.parallel import progress
from limen.protect._changes import Changes, hide_time
from limen.protect._earlier import Earlier
from limen.protect._gate import objection_to_audit, objection_to_filter
from limen.protect._method import Batch, Delivery, Method, Released
from limen.protect._preparing import PreparedBatch
from limen.protect._project import KEY_COLUMNS, LEFT_OUT_COLUMNS, NEVER, RETRIES, WAITS
from limen.protect._relatives import released_rows
from limen.protect._seal import Seal
from limen.protect._who import WHO_PAGE, WHO_TABLE, write_who


@dataclass(frozen=True)
class Attempt:
    """A batch's new rows, its sealed files, and any audit. With no `objection`, they may leave."""

    delivery: Delivery
    key: pd.DataFrame
    left_out: pd.DataFrame
    seal: Seal
    objection: str | None = None
    audit: Audit | None = None
    context: Context | None = None


def attempt_batch(
    method: Method, prepared: PreparedBatch, earlier: Earlier, changes: Changes
) -> Attempt:
    """Deliver and judge a batch: again if an original changes meanwhile, or if the method asks."""
    batch, changed = prepared.batch, list[str]()
    while True:
        try:
            made = _attempt(method, batch, prepared, earlier, changes, changed)
        except InputError:
            if not _changed(batch, prepared):
                raise
        if moved := _changed(batch, prepared):
            changed += moved
            batch = _without(batch, moved)
        elif made.audit and made.objection and (more := method.fallback(made.delivery, made.audit)):
            method = more
        else:
            return made


def _changed(batch: Batch, prepared: PreparedBatch) -> list[str]:
    """Name the originals that are not what they were when the run began."""
    if not batch.sources.folder.is_dir():
        raise InputError(
            f"{batch.sources.folder}: this folder is gone. The work so far is kept: bring it "
            "back, and run this again."
        )
    return [name for name in batch.names if prepared.originals[name].has_changed]


def _without(batch: Batch, names: Sequence[str]) -> Batch:
    gone = set(names)
    kept = [name for name in batch.names if name not in gone]
    return replace(batch, names=kept, labelled=batch.labelled and batch.labelled.without(names))


def _attempt(
    method: Method,
    batch: Batch,
    prepared: PreparedBatch,
    earlier: Earlier,
    changes: Changes,
    changed: Sequence[str],
) -> Attempt:
    if batch.names:
        delivery = method.deliver(batch)
    elif batch.saved is not None and earlier:
        delivery = Delivery(batch.saved, [])
    else:
        cause = "changed during the run" if changed else "was withdrawn"
        raise InputError(f"Nothing could be released: every original {cause}.")
    lost = [
        {"image": name, "cause": f"{batch.sources.path(name)}: changed or deleted during the run."}
        for name in changed
    ]
    left = [row | {"next_run": _next_run(row)} for row in map(dict, [*delivery.left_out, *lost])]
    left += [{"image": name, "cause": cause} for name, cause in prepared.refused.items()]
    key = _table(delivery.key, [*KEY_COLUMNS, "times"], batch, earlier)
    left_out = _table(left, [*LEFT_OUT_COLUMNS, "waiting"], batch, earlier)
    if key.empty and not earlier:
        raise _nothing_released(left_out, batch, earlier.project.folder)
    folder, names = changes.scratch("files").resolve(), sorted(set(key["released"]))
    standing = released_rows(earlier.project, earlier.key)
    _assemble(batch.work, names, folder, standing["file"])
    made = Attempt(delivery, key, left_out, Seal.of(folder, names))
    if key.empty:
        return made
    labelled, task, presentation = batch.labelled, batch.task, batch.presentation
    if labelled is None or not labelled.places["image"].isin(key["image"]).any():
        return replace(
            made, objection=objection_to_filter(delivery.saved, task, presentation, names)
        )
    if batch.saved is not None and method.learns and batch.saved.verdict != "pass":
        # These may be the people whom it was fitted on, and they would flatter it.
        return replace(made, objection=objection_to_filter(batch.saved, task, presentation, names))
    new = key.assign(file=[str(folder / name) for name in key["released"]])
    parts = [part for part in (prepared.relatives.key, standing, new) if len(part)]
    whole = pd.concat(parts, ignore_index=True)
    unshown = set(labelled.places["image"]) - set(whole["image"])
    released = Released(batch.sources, whole, labelled.without(list(unshown)), left_out)
    audit, context = method.audit(batch, delivery, released)
    return replace(made, objection=objection_to_audit(audit), audit=audit, context=context)


def _next_run(row: Mapping[str, Any]) -> str:
    if row.get("final"):
        return NEVER
    return WAITS if row.get("waiting") else RETRIES


def _table(
    rows: Sequence[Mapping[str, Any]], columns: list[str], batch: Batch, earlier: Earlier
) -> pd.DataFrame:
    """Return rows with every column. Those that have no `person` get their original's."""
    named = [{"person": batch.people.get(row["image"]), **row} for row in rows]
    table = pd.DataFrame(named, columns=columns).assign(batch=earlier.next_batch)
    numbers = {name: float for name in ("face", "start_s", "end_s", "fit") if name in table}
    return table.astype(numbers).assign(person=table["person"].astype(object).fillna(""))


def _assemble(work: Path, names: list[str], folder: Path, earlier: pd.Series) -> None:
    """Create the files afresh in the order of their random names, with all clips of one length."""
    lengths = [(work / name).stat().st_size + 8 for name in names if is_video(name)]
    lengths += [Path(file).stat().st_size for file in earlier.unique() if is_video(file)]
    length = max(lengths, default=0)
    for name in progress(names, "Writing the release"):
        shutil.copyfile(work / name, folder / name)
        if is_video(name):
            pad_clip(folder / name, length)
        hide_time(folder / name)


def _nothing_released(left_out: pd.DataFrame, batch: Batch, folder: Path) -> InputError:
    """Give the commonest cause, and leave the page and table if some faces are unclear."""
    cause = left_out["cause"].value_counts(sort=False).idxmax() if len(left_out) else ""
    message = f"Nothing could be released: {cause.rstrip('.')}."
    if count := write_who(folder, folder, batch.sources, left_out, batch.jobs):
        make_private(folder)
        message += (
            f" Faces that are not clearly anyone's: {count}. See {folder / WHO_PAGE}, say who they "
            f"are in {folder / WHO_TABLE}, and run this again."
        )
    return InputError(message)
