"""From a request and what its project holds, to the batch that a method is given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from limen.errors import InputError
from limen.io import leave_out
from limen.protect._changes import WORK
from limen.protect._earlier import Earlier
from limen.protect._grouping import PERSON, Grouping
from limen.protect._labelled import Labelled, read_labelled
from limen.protect._method import Batch
from limen.protect._originals import Original, originals_table, take_stock, withdrawn_among
from limen.protect._project import DRAWN, FACES, FITTED, LABELS, POSES, STARTED, Project, write_rows
from limen.protect._relatives import Relatives
from limen.protect._request import ReleaseRequest
from limen.protect._sources import Sources
from limen.protect._who import with_answers

_POSE = ["frame", "x", "y", "side", "angle"]
# An audit reads a sample of a large project in any case, so it can spare a few originals.
_MOST_MISSING = 0.1


@dataclass(frozen=True)
class PreparedBatch:
    """A batch, with the project's `originals` and `labels` as they will be after it.

    `refused` says why some files cannot join the project. `missing` are originals of earlier
    batches that are no longer where they were.
    """

    batch: Batch
    originals: Mapping[str, Original]
    labels: pd.DataFrame
    relatives: Relatives
    refused: Mapping[str, str]
    missing: Sequence[str]
    n_withdrawn: int

    def poses(self) -> pd.DataFrame:
        """Return the places of faces that the user gave, for the audits of later batches."""
        given = self.batch.sources.given or {}
        rows = [[name, *row] for name in given if name in self.originals for row in given[name]]
        return pd.DataFrame(rows, columns=["image", *_POSE])


def prepare_batch(
    request: ReleaseRequest,
    earlier: Earlier,
    family: list[Project],
    sources: Sources,
    names: list[str],
) -> PreparedBatch:
    """Work out what is new among the files `names`, who is in them, and who must stay out."""
    project, task, fixed = earlier.project, request.task, set(earlier.done["image"])
    stock, refused = take_stock(earlier.originals(), fixed, sources.folder, names)
    fresh = _fresh_labels(request, stock, names)
    people = fresh.people() if fresh else {}
    if request.takes_folders:
        folders = Grouping.of(list(stock)).table
        people = {name: stock[name].person or who for name, who in folders.to_numpy()}
    people = {name: who for name, who in people.items() if name not in refused}
    stock = {name: replace(o, person=people.get(name) or o.person) for name, o in stock.items()}
    history = [event for member in family for event in member.history(whole=True)]
    withdrawn = withdrawn_among(stock.values(), history)
    for name in sorted(withdrawn & set(earlier.key["image"])):
        if withdrawn_among([replace(stock[name], path="", digest="")], history):
            raise InputError(
                f"{name}: now said to show someone who withdrew, and it is in the release. "
                "Withdraw it with --image."
            )
    withdrawn -= fixed
    leave_out(withdrawn, "withdrawn")
    stock = {name: original for name, original in stock.items() if name not in withdrawn}
    missing = _missing(stock, set(earlier.key["image"]))

    saved = earlier.saved() or request.saved
    is_audited = saved is not None and request.is_audited
    relatives = Relatives.of(project, family if is_audited else [], stock, request)
    everyone = {**stock, **relatives.originals}
    grouping, labelled = None, fresh and fresh.without([*withdrawn, *refused])
    if request.takes_folders:
        table = originals_table(everyone.values())[["image", PERSON]]
        grouping = Grouping(table)
        labelled = grouping.labelled(request.images)
    labels = earlier.table(LABELS, ["image"])
    if labelled is not None:
        ours = labelled.table()
        stored = pd.concat([labels, relatives.labels])
        stored = stored[~stored["image"].isin(ours["image"])]
        labels = pd.concat([stored, ours], ignore_index=True).fillna("")
        if len(stored):
            labelled = Labelled.of_table(labels, task, labelled.path)
        labelled = labelled.without(missing)

    matchers = (
        request.settings.matchers(hides_identity=task.hides_identity)
        if labelled is not None
        else []
    )
    folder = project.folder.resolve()
    (folder / WORK).mkdir(mode=0o700, exist_ok=True)
    for name in (DRAWN, FITTED):
        (folder / name).mkdir(exist_ok=True)
    _note_start(project, everyone)
    finished = earlier.finished(request.sample) | set(missing)
    located = _located(sources, everyone, folder, earlier, relatives)
    batch = Batch(
        sources=with_answers(located, folder, {name: o.person for name, o in stock.items()}),
        names=[name for name in stock if name not in finished],
        people={name: original.person for name, original in everyone.items() if original.person},
        labelled=labelled,
        grouping=grouping,
        task=task,
        presentation=request.presentation,
        settings=request.settings,
        matchers=matchers,
        saved=saved,
        done=earlier.done,
        secret=earlier.secret(),
        work=folder / DRAWN,
        private=folder / FITTED,
        jobs=request.output.jobs,
        sample=request.sample,
        earlier=[name for name in stock if name in finished and name not in missing],
    )
    labels = labels[labels["image"].isin(list(stock))]
    return PreparedBatch(batch, stock, labels, relatives, refused, missing, len(withdrawn))


def _fresh_labels(
    request: ReleaseRequest, stock: Mapping[str, Original], names: list[str]
) -> Labelled | None:
    if request.labels is None:
        return None
    return read_labelled(request.labels, list(dict.fromkeys([*names, *stock])), request.task)


def _missing(stock: Mapping[str, Original], released: set[str]) -> list[str]:
    missing = sorted(name for name in released if name in stock and not stock[name].is_there)
    if len(missing) > _MOST_MISSING * len(released):
        raise InputError(
            f"{stock[missing[0]].path}: gone or changed, like {len(missing):,} of the project's "
            f"{len(released):,} originals. The audit covers earlier batches too, and needs them. "
            "Put them back, or under the folder that you are adding."
        )
    return missing


def _note_start(project: Project, originals: Mapping[str, Original]) -> None:
    """Write down whom a run reads, so that a withdrawal reaches its work even if it is stopped."""
    started = project.table(STARTED, list(originals_table([])))
    rows = pd.concat([started, originals_table(originals.values())]).drop_duplicates()
    write_rows(project.folder, STARTED, rows)


def _located(
    sources: Sources,
    originals: Mapping[str, Original],
    folder: Path,
    earlier: Earlier,
    relatives: Relatives,
) -> Sources:
    """Return sources that reach the originals of every batch."""
    paths = {name: Path(original.path) for name, original in originals.items()}
    elsewhere = {name: path for name, path in paths.items() if path != sources.folder / name}
    given = sources.given
    if given is not None:
        stored = pd.concat([earlier.table(POSES, ["image", *_POSE]), relatives.poses])
        rows = stored.reindex(columns=_POSE).to_numpy(dtype=np.float64)
        given = {**given, **{str(n): rows[at] for n, at in stored.groupby("image").indices.items()}}
    return replace(sources, cache=folder / FACES, elsewhere=elsewhere, given=given)
