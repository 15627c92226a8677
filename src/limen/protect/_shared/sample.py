"""Choosing the files and the clear faces that an audit of shared files looks at."""

import hashlib
from dataclasses import dataclass

import numpy as np
import pandas as pd

from limen.audit import Members
from limen.io import is_video

_MOST_STILLS, _MOST_CLIPS = 400, 150
_FILES_OF_ONE = 4  # The fewest files of a person that are drawn, where each is theirs alone.
_MOST_MEMBERS, _MOST_OTHERS = 3000, 2000


@dataclass(frozen=True)
class AuditedRows:
    """`rows` are the key's. `members` numbers their files so that the sampled `files` are first."""

    rows: pd.DataFrame
    members: Members
    files: list[str]


def members_of(key: pd.DataFrame, files: pd.Index | None = None) -> Members:
    """Number a key's `file`, `person`, `image` and `batch`. Faces of no name may be one person."""
    order = pd.Index(key["file"].unique()) if files is None else files
    people, sources = (
        np.unique(key[name].fillna("").to_numpy(), return_inverse=True)[1]
        for name in ("person", "image")
    )
    batches = key["batch"].to_numpy(dtype=int)
    return Members(order.get_indexer(key["file"]), people, sources, batches)


def sample_of_files(key: pd.DataFrame, seed: int) -> AuditedRows:
    """Draw files from each batch in turn, all their faces, and more faces of the same people.

    A file's turn depends on its name alone, so a project that grows keeps most of its sample.
    """
    files = key.groupby("file").agg(
        batch=("batch", "first"), released=("released", "first"), size=("image", "size")
    )
    files["lot"] = [
        hashlib.sha256(ascii((seed, n)).encode()).hexdigest() for n in files["released"]
    ]
    files["is_clip"] = files["released"].map(is_video)
    files["turn"] = files.sort_values("lot").groupby(["batch", "is_clip"]).cumcount()
    files = files.sort_values(["turn", "lot"])
    most = np.where(files["is_clip"], _MOST_CLIPS, _MOST_STILLS)
    files = files[files.groupby("is_clip").cumcount() < most]
    files = files[files["size"].cumsum() - files["size"] < _MOST_MEMBERS]

    is_member = key["file"].isin(files.index)
    others = key[~is_member & key["person"].isin(key["person"][is_member])]
    others = others.sample(frac=1, random_state=seed)
    each = max(1, _MOST_OTHERS // max(1, others["person"].nunique()))
    return _sample(pd.concat([key[is_member], others.groupby("person").head(each)]), files.index)


def sample_of_people(key: pd.DataFrame, seed: int) -> AuditedRows:
    """Draw people at random, and several files of each, where no file is shared."""
    drawn = []
    for is_clip, rows in key.sample(frac=1, random_state=seed).groupby(key["file"].map(is_video)):
        most = _FILES_OF_ONE * (_MOST_CLIPS if is_clip else _MOST_STILLS)
        each = max(_FILES_OF_ONE, most // rows["person"].nunique())
        order = pd.factorize(rows["person"])[0].argsort(kind="stable")
        drawn.append(rows.iloc[order].groupby("person").head(each).head(most))
    rows = pd.concat(drawn)
    return _sample(rows, pd.Index(rows["file"].sample(frac=1, random_state=seed).unique()))


def _sample(rows: pd.DataFrame, files: pd.Index) -> AuditedRows:
    rows = rows.sort_values(["image", "start_s"], kind="stable").reset_index(drop=True)
    order = files.append(pd.Index(rows["file"].unique()).difference(files))
    return AuditedRows(rows, members_of(rows, order), list(files))
