"""A project for CVAT, and its exports as "CVAT for images 1.1" and "CVAT for video 1.1".

Each answer is a label of its own, such as `eyes: open`. An attribute would start at a default, and
a labeller who overlooked it could not be told from one who chose it.
"""

import json
import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import cast
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from limen.errors import InputError
from limen.io import is_video, read_image
from limen.trials import CANNOT_TELL
from limen.trials._labellers.answers import Collector
from limen.trials._labellers.questions import NAME, NONE, UNNAMED, Kind, Question
from limen.trials._labellers.sheets import Sheet

_log = logging.getLogger(__name__)

_LABEL = re.compile(rf"({NAME})(?: \((several|scale|spans)\))?: (.+)")
_LONGEST_LABEL = 64
_HOW = {
    "single": "Add one of these tags",
    "scale": "Add one of these tags",
    "several": "Add each of these tags that applies",
    "spans": "Draw a rectangle as a track from the first frame of each stretch, and switch it to "
    "'outside' after the last. Where it lies does not matter. Its label is one of",
}
_STEPS = """\
A project for CVAT. It holds filtered files under random names, and the questions.

1. Create a project, and paste labels.json into the Raw tab of its labels.
2. Paste guide.txt into the project's description, where labellers will read it.
3. {tasks}
4. For more than one labeller, make the tasks again for each, and assign them. CVAT does not
   record who added a tag: Limen goes by the assignee.

When the labelling is done, export the project as "CVAT for images 1.1", without images, and send
that file back. Use that format for clips too: "CVAT for video" leaves out tags.
"""
_PHOTOS = """Create a task from the files in images/. Or zip images/ with annotations.xml, and
   import that into the project as a dataset in the format "CVAT 1.1"."""
_CLIPS = "Choose Create multi tasks, with the files in clips/. That makes a task of each clip."


def write_cvat(
    folder: Path, files: Mapping[str, Path], questions: Sequence[Question]
) -> dict[str, Path]:
    """Write the project's own files, and return the place for each of `files`, in their order."""
    clips = is_video(next(iter(files)))
    first = questions[0]
    bare = len(questions) == 1 and first.kind == "single" and not clips
    bare &= not any(map(_LABEL.fullmatch, first.choices))
    labels, guide = [], []
    for question in questions:
        kind = "" if question.kind == "single" else f" ({question.kind})"
        prefix = "" if bare else f"{question.name}{kind}: "
        names = [prefix + option for option in question.options]
        if len(longest := max(names, key=len)) > _LONGEST_LABEL:
            raise InputError(
                f"CVAT's labels have at most {_LONGEST_LABEL} characters: '{longest}'."
            )
        shape = "rectangle" if question.kind == "spans" else "tag"
        labels += [{"name": name, "type": shape, "attributes": []} for name in names]
        where = ", on any frame" if clips and shape == "tag" else ""
        guide += [question.text, "", f"{_HOW[question.kind]}{where}:", ""]
        guide += [*(f"- {name}" for name in names), ""]
        if question.kind == "spans":  # Or a clip without any would pass for one that was not seen.
            labels.append({"name": prefix + NONE, "type": "tag", "attributes": []})
            guide += [f"If there is no such stretch, add the tag {prefix}{NONE}", ""]
    for name, text in {
        "labels.json": json.dumps(labels, indent=1, ensure_ascii=False) + "\n",
        "guide.txt": "\n".join(guide),
        "README.txt": _STEPS.format(tasks=_CLIPS if clips else _PHOTOS),
    }.items():
        (folder / name).write_text(text, encoding="utf-8")
    if not clips:
        _write_dataset(folder / "annotations.xml", files, [str(label["name"]) for label in labels])
    return {name: folder / ("clips" if clips else "images") / name for name in files}


def _write_dataset(path: Path, files: Mapping[str, Path], labels: Sequence[str]) -> None:
    def fill(parent: Element, **texts: object) -> Element:
        for tag, text in texts.items():
            SubElement(parent, tag).text = str(text)
        return parent

    root = fill(Element("annotations"), version="1.1")
    task = SubElement(SubElement(root, "meta"), "task")
    listed = SubElement(
        fill(task, id=0, name="labelling", size=len(files), mode="annotation"), "labels"
    )
    for label in labels:
        fill(SubElement(listed, "label"), name=label, type="tag", attributes="")
    for number, (name, file) in enumerate(files.items()):
        height, width = read_image(file).shape[:2]
        SubElement(root, "image", id=str(number), name=name, width=str(width), height=str(height))
    indent(root)
    ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)


@dataclass(frozen=True)
class _Task:
    """`clip` is None for a task of photos. A project's export adds `offset` to its frames."""

    element: Element
    clip: str | None
    offset: int
    step: int
    stop: int | None


def read_cvat(root: Element, name: str, found: Collector) -> None:
    """Take in one `annotations.xml`. `name`, its file's, stands for a labeller who is not named."""
    try:
        _read(root, name, found)
    except InputError:
        raise
    except (KeyError, ValueError) as error:
        raise InputError(f"{found.source}: {name} is not as CVAT exports it ({error!r}).") from None


def _read(root: Element, name: str, found: Collector) -> None:
    tasks = _tasks(root, name, found)
    _declare(root, found)
    marks: defaultdict[tuple[_Task, str], list[tuple[str, Element, int, int]]] = defaultdict(list)

    def mark(task: _Task, file: str, label: str, shape: Element, start: int, end: int) -> None:
        start, end = start - task.offset, end - task.offset
        if task.clip and (start < 0 or (task.stop is not None and start > task.stop)):
            raise InputError(
                f"{found.source}: frame {start + task.offset} is not in the task of {task.clip}. "
                "Export each task by itself."
            )
        marks[task, file].append((label, shape, start, end))

    for task in tasks.values():
        if task.clip:
            found.offer(task.clip)
    originals = _renumbered(root)
    for image in root.iterfind("image"):
        task = tasks[image.get("task_id", "") if len(tasks) > 1 else next(iter(tasks))]
        file, frame = task.clip or image.attrib["name"], int(image.attrib["id"])
        file = originals.get(file, file)
        found.offer(file)
        for shape in image:
            mark(task, file, shape.attrib["label"], shape, frame, frame + task.step)
    for track in root.iterfind("track"):
        task = tasks[track.get("task_id", "") if len(tasks) > 1 else next(iter(tasks))]
        if task.clip is None:
            found.set_aside["Shapes drawn on photos"] += 1
            continue
        shapes = sorted(track, key=lambda shape: int(shape.attrib["frame"]))
        frames = [int(shape.attrib["frame"]) for shape in shapes]
        # A track that never goes outside lasts to the end of its task.
        last = max(frames, default=0) if task.stop is None else task.offset + task.stop
        for shape, (start, end) in zip(shapes, pairwise([*frames, last + 1]), strict=True):
            if shape.get("outside") != "1":
                mark(task, task.clip, track.attrib["label"], shape, start, end)
    if root.find("image") is None and root.find("meta/*/labels/label[type='tag']") is not None:
        _log.warning('%s: this format leaves out tags. Export as "CVAT for images 1.1".', name)
    clips = [task.clip for task in tasks.values() if task.clip]
    found.set_aside["Tasks of a clip in which nothing is marked"] += len(
        {task for task in tasks.values() if task.clip} - {task for task, _ in marks}
    )
    # Every clip is a task, so a task tells labellers apart only where a clip has several.
    by_task = root.find("meta/project") is not None and (not clips or len({*clips}) < len(clips))
    for (task, file), made in marks.items():
        sheet = _sheet(task.element, file, name, by_task=by_task)
        _fill(found.add(sheet), made, task.clip is not None, found)


def _sheet(task: Element, file: str, export: str, *, by_task: bool) -> Sheet:
    """Start a sheet of the task's assignee. With none, the task or the export is the labeller."""
    number, created = task.findtext("id") or "", task.findtext("created")
    labeller = task.findtext("assignee/username") or ""
    if labeller:
        origin = task.findtext("assignee/email") or ""
    else:
        origin = f"{export}, task {number}" if by_task else export
    return Sheet(
        labeller=labeller,
        address=file,
        origin=origin,
        record=(task.tag, number, created) if created and not labeller else (),
        when=task.findtext("updated") or "",
        task="" if task.tag == "job" else f"task {number} ({created or 'undated'})",
    )


def _renumbered(root: Element) -> dict[str, str]:
    """A project's export calls a second task's `a.png` `a_1.png`. Return the names as they were."""
    by_task = defaultdict(list)
    for image in root.iterfind("image"):
        by_task[image.get("task_id")].append(image.attrib["name"])
    originals, earlier = dict[str, str](), set[str]()
    for names in by_task.values():
        plain = {name: re.sub(r"_\d+(\.\w+)$", r"\1", name) for name in names}
        if len({*plain.values()} & earlier) == len(names):
            originals |= plain
        earlier |= {*names}
    return originals


def _fill(
    sheet: Sheet, marks: list[tuple[str, Element, int, int]], is_clip: bool, found: Collector
) -> None:
    tagged = {start for _, shape, start, _ in marks if shape.tag == "tag"}
    for label, shape, start, end in marks:
        # In another project's clip, tags on several frames speak of those frames.
        by_frame = is_clip and len(tagged) > 1 and not _LABEL.fullmatch(label)
        if shape.tag != "tag" and not is_clip:
            found.set_aside["Shapes drawn on photos"] += 1
            continue
        for question, choice in _meanings(label, shape):
            if shape.tag == "tag" and not by_frame:
                sheet.chosen[question].append(choice)
            else:
                found.in_frames.add(True)
                name = "spans" if question == UNNAMED and not _LABEL.fullmatch(label) else question
                sheet.spans.append((name, choice, start, end))


def _meanings(label: str, shape: Element) -> Iterator[tuple[str, str]]:
    """Yield questions and answers: from Limen's label, or else its attributes, or else its name."""
    attributes = shape.findall("attribute")
    if own := _LABEL.fullmatch(label):
        yield own[1], own[3]
    elif not attributes:
        yield UNNAMED, label
    else:
        for attribute in attributes:
            value = (attribute.text or "").strip()
            if value not in ("", "__undefined__"):
                yield attribute.attrib["name"].lower(), value


def _declare(root: Element, found: Collector) -> None:
    choices: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for label in root.iterfind("meta/*/labels/label/name"):
        if own := _LABEL.fullmatch(label.text or ""):
            implied = own[3] == CANNOT_TELL or (own[3] == NONE and own[2] in ("several", "spans"))
            choices[own[1], own[2] or "single"] += [] if implied else [own[3]]
    for (name, kind), listed in choices.items():
        found.declare(Question(name, "", listed, cast(Kind, kind)))


def _tasks(root: Element, name: str, found: Collector) -> dict[str, _Task]:
    in_project = root.findall("meta/project/tasks/task")
    elements = in_project or root.findall("meta/task") or root.findall("meta/job") or [Element("")]
    tasks: dict[str, _Task] = {}
    offsets: defaultdict[str, int] = defaultdict(int)
    for element in elements:
        number, subset = element.findtext("id") or "", element.findtext("subset") or ""
        stated = re.search(r"step\s*=\s*(\d+)", element.findtext("frame_filter") or "")
        step, stop = int(stated[1]) if stated else 1, element.findtext("stop_frame")
        clip = element.findtext("source") or root.findtext("meta/source")
        first = root.find("image")
        has_frames = first is None or re.fullmatch(r"frame_\d+(\.\w+)?", first.get("name", ""))
        named = re.search(r"[0-9a-f]{20}", f"{element.findtext('name')} {name}")
        if not clip and has_frames and (named or element.findtext("mode") == "interpolation"):
            if named is None:
                raise InputError(
                    f"{found.source}: {name} does not say which clip it is about, as a job's "
                    "export does not. Export the task or the project."
                )
            clip = f"{named[0]}.mp4"
        tasks[number] = _Task(element, clip, offsets[subset], step, int(stop) if stop else None)
        size = int(element.findtext("size") or 0)
        offsets[subset] += int(element.findtext("start_frame") or 0) + step * size
    return tasks
