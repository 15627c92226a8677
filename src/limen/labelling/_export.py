"""`label export`: a release as a project for the labellers' own tool."""

import json
import shutil
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from limen.errors import InputError
from limen.io import PathLike, is_video, read_text, staged_folder, write_whole
from limen.labelling._gold import read_gold
from limen.labelling._questions import remember_questions
from limen.labelling._shown import describe_release
from limen.options import LABELLING, shares
from limen.parallel import progress
from limen.protect import cleared_release, hide_time
from limen.trials import Asked, choose_questions, write_cvat, write_label_studio

TOOLS = {"label-studio": "Label Studio", "cvat": "CVAT"}
_WRITTEN = "files images clips tasks.json config.xml labels.json annotations.xml guide.txt"
_TASKS_A_GOLD = 4


@dataclass(frozen=True)
class LabellingExport:
    """A project for a labelling tool.

    Parameters
    ----------
    folder : Path
        What to hand to the labellers. Its `README.txt` has the steps.
    files : int
        How many released files it holds.
    overridden : str or None
        Why it lacks a passing audit, if it does.
    shows : str
        What the release shows, and what it does not.
    gold_within : int or None
        How many of the first tasks hold all the gold files, if any were given.
    """

    folder: Path
    files: int
    overridden: str | None
    shows: str
    gold_within: int | None


@shares(LABELLING)
def export_for_labelling(
    release: PathLike,
    *,
    to: str,
    out: PathLike,
    question: str | None = None,
    choices: Sequence[str] = (),
    questions: Asked | None = None,
    gold: PathLike | None = None,
    target: str | None = None,
    url: str | None = None,
    unlabelled: bool = False,
    audit: PathLike | None = None,
    override: str | None = None,
    force: bool = False,
) -> LabellingExport:
    """Write a project for Label Studio or CVAT, with the released files and nothing private.

    Parameters
    ----------
    to : {"label-studio", "cvat"}
        The tool.
    out : folder
        The folder to write.
    gold : table, optional
        In-house labels of the originals. Their released files are mixed into Label Studio's first
        tasks, so that `annotate` can judge the work early. Nothing marks them, and their answers
        stay here.
    unlabelled : bool
        Take only the files that `limen label map` has had no label for.
    url : address, optional
        Where Label Studio will find the files, if not on its own disk.

    Returns
    -------
    LabellingExport

    Examples
    --------
    >>> made = export_for_labelling(
    ...     "demo/protect", to="cvat", question="Smiling?", choices=["yes", "no"], out="project"
    ... )
    >>> sorted(path.name for path in made.folder.glob("*.json"))
    ['labels.json', 'release.json']
    """
    if to not in TOOLS:
        raise InputError(f"--to is {' or '.join(TOOLS)}, not '{to}'.")
    if to == "cvat" and (url is not None or gold is not None):
        raise InputError(
            "--url and --gold are for Label Studio. CVAT takes the files themselves, in the order "
            "of their names; limen annotate --gold checks its labels all the same."
        )
    asked = choose_questions(question, choices, questions)
    making = f"{TOOLS[to]} export"
    with cleared_release(
        release, out=out, audit=audit, override=override, making=making, unlabelled=unlabelled
    ) as cleared:
        names, within = list(cleared.hashes), None
        if len(kinds := set(map(is_video, names))) > 1:
            raise InputError(
                f"{cleared.opened.files}: holds photos and clips, and a project takes one kind. "
                "Release each kind by itself, or use limen label study."
            )
        if kinds == {False} and any(each.kind == "spans" for each in asked):
            raise InputError(f"{cleared.opened.files}: holds photos, and only clips have spans.")
        if gold is not None:
            known = read_gold(release, gold, asked, target).answers.values()
            names, within = _gold_first(names, {name for each in known for name in each})
        shows = describe_release(cleared.report)
        files = {name: cleared.opened.files / name for name in names}
        inputs = [cleared.opened.files, *filter(None, [gold])]
        _refuse_other_files(Path(out))
        with staged_folder(out, force=force, inputs=inputs, replaces=_WRITTEN.split()) as stage:
            if to == "cvat":
                places = write_cvat(stage, files, asked)
            else:
                places = write_label_studio(stage, files, asked, url)
            for name in progress(sorted(places), "Copying"):
                places[name].parent.mkdir(exist_ok=True)
                hide_time(Path(shutil.copyfile(files[name], places[name])))
        remember_questions(cleared.opened, asked)
    return LabellingExport(Path(out), len(names), cleared.objection, shows, within)


def _is_among(address: object, names: Collection[str]) -> bool:
    return str(address).rpartition("/")[2] in names


def _refuse_other_files(out: Path) -> None:
    """The whole folder goes to the labellers, so not even --force may leave anything else in it."""
    own = {*_WRITTEN.split(), "README.txt", "release.json"}
    present = {path.name for path in out.glob("[!.]*")}
    others = sorted(present - own) or ([] if "README.txt" in present else sorted(present))
    if others:
        raise InputError(
            f"{out}: holds '{others[0]}', and all of this folder goes to the labellers. "
            "Choose another --out."
        )


def withdraw_from_export(folder: Path, names: Collection[str]) -> None:
    """Delete released files from an export, and their tasks."""
    if (path := folder / "tasks.json").exists():
        tasks = json.loads(read_text(path))
        kept = [
            task for task in tasks if not any(_is_among(v, names) for v in task["data"].values())
        ]
        write_whole(path, json.dumps(kept, indent=1).encode())
    if (path := folder / "annotations.xml").exists():
        tree = ElementTree.parse(path)
        root = tree.getroot()
        root[:] = [each for each in root if each.get("name") not in names]
        for number, image in enumerate(images := root.findall("image")):
            image.set("id", str(number))
        for size in root.iterfind("meta/task/size"):
            size.text = str(len(images))
        tree.write(path, encoding="utf-8", xml_declaration=True)
    for file in list(folder.glob("*/*")):
        if file.name in names:
            file.unlink()


def _gold_first(names: list[str], gold: set[str]) -> tuple[list[str], int]:
    """Shuffle the gold files among three times as many others, ahead of the rest."""
    others = [name for name in names if name not in gold]
    count = (_TASKS_A_GOLD - 1) * len(gold)
    first = [name for name in names if name in gold] + others[:count]
    # Without a seed: the order must not show which files are gold.
    return np.random.default_rng().permutation(first).tolist() + others[count:], len(first)
