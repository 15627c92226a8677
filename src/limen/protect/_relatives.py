"""What other projects have released through the same filter. One verdict must cover it all."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import pandas as pd

from limen.protect._originals import Original, read_originals
from limen.protect._project import KEY_COLUMNS, LABELS, POSES, Project
from limen.protect._request import ReleaseRequest

_BATCHES_A_PROJECT = 100_000


@dataclass(frozen=True)
class Relatives:
    """Their tables, with each `image` under a name that none of ours has.

    `n_untested` counts the projects whose files cannot be tested together with ours.
    """

    key: pd.DataFrame
    originals: Mapping[str, Original]
    labels: pd.DataFrame
    poses: pd.DataFrame
    n_untested: int

    @classmethod
    def of(
        cls,
        project: Project,
        family: list[Project],
        ours: Mapping[str, Original],
        request: ReleaseRequest,
    ) -> "Relatives":
        none = pd.DataFrame({"image": pd.Series(dtype=str)})
        keys, labels, poses, n_untested = [none], [none], [none], 0
        originals: dict[str, Original] = {}
        paths = {original.path for original in ours.values()}
        others = [member for member in family if member.folder != project.folder.resolve()]
        for number, member in enumerate(others, start=1):
            settings = member.terms.settings
            alike = (request.method.name, request.presentation.background)
            if (settings.get("method"), settings.get("background")) != alike:
                n_untested += (member.folder / "release").is_dir()
                continue
            key = released_rows(member, member.key[member.key["batch"].isin(member.settled())])
            shown = set(key["image"])
            theirs = [each for each in read_originals(member).values() if each.image in shown]
            n_untested += not all(each.is_there for each in theirs)
            theirs = [each for each in theirs if each.is_there and each.path not in paths]
            paths |= {each.path for each in theirs}
            names = {each.image: f"{member.folder}/{each.image}" for each in theirs}
            originals |= {names[o.image]: replace(o, image=names[o.image]) for o in theirs}
            key = key.assign(batch=key["batch"] - number * _BATCHES_A_PROJECT)
            keys.append(_renamed(key, names))
            labels.append(_renamed(member.table(LABELS), names))
            poses.append(_renamed(member.table(POSES), names))
        return cls(pd.concat(keys), originals, pd.concat(labels), pd.concat(poses), n_untested)


def released_rows(project: Project, rows: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of a key whose files are there, with each one's `file` and `times`."""
    paths = {name: project.path(name).resolve() for name in rows["released"].unique()}
    files = {name: str(path) for name, path in paths.items() if path.exists()}
    rows = rows[rows["released"].isin(list(files))].reindex(columns=KEY_COLUMNS)
    times = pd.Series([each and each.times for each in project.timings(rows)], rows.index, object)
    return rows.assign(file=rows["released"].map(files), times=times)


def _renamed(table: pd.DataFrame, names: Mapping[str, str]) -> pd.DataFrame:
    table = table[table["image"].isin(list(names))]
    return table.assign(image=table["image"].map(names))
