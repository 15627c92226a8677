"""A project for Label Studio, and its exports as JSON, JSON-MIN, CSV, TSV or to a storage."""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from limen.errors import InputError
from limen.io import is_video, read_frames
from limen.trials._labellers.answers import Collector
from limen.trials._labellers.questions import Question, read_questions
from limen.trials._labellers.sheets import Sheet
from limen.trials._names import is_media

LOCAL_FILES = "/data/local-files/?d=files/"
_OWN = {"id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement"}
_OWN |= {"last_action", "history", "fps", "questions"}
# Label Studio reads $word as a field of the task. An invisible joiner keeps it text.
_DOLLAR = "$\u2060"

_STEPS = """\
A project for Label Studio. It holds filtered files under random names, and the questions.

1. {serving}
2. Create a project. Under Labeling Setup, choose Custom template, and paste in config.xml.
3. {storage}
4. Import tasks.json.
5. Label Studio gives each task to one labeller. For more, set the project's maximum_annotations
   through its API, or have each of them open the tasks from the project's list.

When the labelling is done, export the project as JSON, and send that file back.
"""
_LOCAL = {
    "serving": "Start Label Studio with these two environment variables:\n"
    "     LABEL_STUDIO_LOCAL_FILES_SERVING_ENABLED=true\n"
    "     LABEL_STUDIO_LOCAL_FILES_DOCUMENT_ROOT=<the full path of this folder>",
    "storage": "Under Settings, Cloud Storage, add a source of the type Local files, with the\n"
    "   full path of the folder 'files'. Save it, but do not sync: the next step makes the tasks.",
}


def write_label_studio(
    folder: Path, files: Mapping[str, Path], questions: Sequence[Question], url: str | None
) -> dict[str, Path]:
    """Write the project's own files, and return the place for each of `files`, in their order.

    Tasks point into `url` if one is given, and else to Label Studio's local storage.
    """
    media = "video" if is_video(next(iter(files))) else "image"
    timed = any(question.kind == "spans" for question in questions)
    # Exports repeat a task's data but not the configuration, so the tasks say what was asked.
    asked = json.dumps([vars(question) for question in questions], ensure_ascii=False)
    base = LOCAL_FILES if url is None else url.rstrip("/") + "/"
    tasks = [
        {"data": {media: base + name, "questions": asked} | ({"fps": _rate(path)} if timed else {})}
        for name, path in files.items()
    ]
    hosted = {
        "serving": f"Upload the contents of the folder 'files' to {url}",
        "storage": "If that address is a private bucket, connect it under Settings, Cloud Storage.",
    }
    for name, text in {
        "tasks.json": json.dumps(tasks, indent=1) + "\n",
        "config.xml": _config(questions, media, timed),
        "README.txt": _STEPS.format(**(_LOCAL if url is None else hosted)),
    }.items():
        (folder / name).write_text(text, encoding="utf-8")
    return {name: folder / "files" / name for name in files}


def _rate(clip: Path) -> float:
    ends = [frame.time + frame.duration for frame in read_frames(clip)]
    return round(len(ends) / ends[-1], 3)


def _config(questions: Sequence[Question], media: str, timed: bool) -> str:
    view = ElementTree.Element("View")

    def add(parent: ElementTree.Element, tag: str, text: str) -> None:
        ElementTree.SubElement(parent, tag, value=text.replace("$", _DOLLAR))

    shown = {"name": media, "value": f"${media}"}
    if media == "video":
        shown |= {"height": "360", "muted": "true"} | ({"frameRate": "$fps"} if timed else {})
    else:
        shown |= {"maxWidth": "400px"}
    ElementTree.SubElement(view, media.title(), shown)
    for question in questions:
        add(view, "Header", question.text)
        names = {"name": question.name, "toName": media}
        if question.kind == "spans":
            control, entry = ElementTree.SubElement(view, "TimelineLabels", names), "Label"
        else:
            names["choice"] = "multiple" if question.kind == "several" else "single-radio"
            names |= {"showInline": "true", "required": "true"}
            control, entry = ElementTree.SubElement(view, "Choices", names), "Choice"
        for option in question.options:
            add(control, entry, option)
    ElementTree.indent(view)
    return ElementTree.tostring(view, encoding="unicode") + "\n"


def read_tasks(tasks: Iterable[Any], origin: str, found: Collector) -> None:
    """Take in tasks that hold annotations, annotations that hold their task, or flat rows.

    `origin` names the export, within which a user's number stands for one person.
    """
    for number, task in enumerate(tasks, start=1):
        try:
            if "result" in task and isinstance(task.get("task"), dict):
                _read_task({"data": task["task"]["data"], "annotations": [task]}, origin, found)
            elif "annotations" in task or isinstance(task.get("data"), dict):
                _read_task(task, origin, found)
            else:
                _read_row(task, origin, found)
        except InputError:
            raise
        except (KeyError, TypeError, ValueError, AttributeError, IndexError) as error:
            raise InputError(
                f"{found.source}: entry {number} of {origin} is not as Label Studio exports it "
                f"({error!r})."
            ) from None


def _read_task(task: Mapping[str, Any], origin: str, found: Collector) -> None:
    data = task["data"]
    image = data[_media_field(data, found)]
    _declare(data, found)
    found.offer(image)
    found.set_aside["Drafts that were never submitted"] += len(task.get("drafts") or ())
    for done in task.get("annotations", ()):
        if done.get("was_cancelled") or done.get("skipped"):
            found.set_aside["Tasks that a labeller skipped"] += 1
        elif _is_rejected(done):
            found.set_aside["Answers that a reviewer rejected"] += 1
        else:
            sheet = _start(done, done["completed_by"], done.get("id"), image, origin, found)
            for result in done["result"]:
                name = str(result.get("from_name", result.get("type"))).lower()
                _take(sheet, name, result.get("value", {}), data, found)


def _is_rejected(done: Mapping[str, Any]) -> bool:
    if action := done.get("last_action"):
        return bool(action == "rejected")
    reviews = sorted(done.get("reviews") or (), key=lambda each: each.get("created_at") or "")
    return bool(reviews) and reviews[-1].get("accepted") is False


def _start(
    done: Mapping[str, Any], who: Any, number: object, image: str, origin: str, found: Collector
) -> Sheet:
    if isinstance(who, dict):
        who = who.get("email") or who["id"]
    if who in (None, ""):
        raise InputError(f"{found.source}: {origin} does not say who labelled {image}.")
    created = str(done.get("created_at") or "")
    sheet = Sheet(
        labeller=str(who),
        address=image,
        origin="" if "@" in str(who) else origin,
        record=(str(number), created) if created else (),
        when=str(done.get("updated_at") or created),
        rt_ms=1000 * float(done.get("lead_time") or "nan"),
    )
    return found.add(sheet)


def _read_row(row: Mapping[str, Any], origin: str, found: Collector) -> None:
    media, declared = _media_field(row, found), _declare(row, found)
    found.offer(row[media])
    if row["annotation_id"] in ("", None):
        return
    if _is_rejected(row):
        found.set_aside["Answers that a reviewer rejected"] += 1
        return
    sheet = _start(row, row["annotator"], row["annotation_id"], row[media], origin, found)
    for name, cell in row.items():
        if name in (media, *_OWN) or cell in ("", None):
            continue
        if isinstance(cell, str) and cell[0] in "[{" and cell not in declared.get(name, ()):
            with suppress(ValueError):
                cell = json.loads(cell)
        for value in cell if isinstance(cell, list) else [cell]:
            value = value if isinstance(value, dict) else {"choices": [value]}
            _take(sheet, name.lower(), value, row, found)


def _media_field(data: Mapping[str, Any], found: Collector) -> str:
    fields = [name for name, cell in data.items() if isinstance(cell, str) and is_media(cell)]
    fields = fields or [name for name in ("image", "video") if name in data]
    if len(fields) != 1:
        raise InputError(
            f"{found.source}: a task must name one picture or clip, and one names {len(fields)}. "
            f"Its fields are: {', '.join(data)}."
        )
    return fields[0]


def _declare(data: Mapping[str, Any], found: Collector) -> dict[str, Sequence[str]]:
    questions = _questions_in(str(data.get("questions", "")))
    for question in questions:
        found.declare(question)
    return {question.name: question.choices for question in questions}


@lru_cache(maxsize=8)
def _questions_in(cell: str) -> list[Question]:
    try:
        return read_questions(list(json.loads(cell)))
    except (ValueError, TypeError):  # The project is not Limen's, and has its own use for the name.
        return []


def _take(
    sheet: Sheet, name: str, value: Mapping[str, Any], data: Mapping[str, Any], found: Collector
) -> None:
    def text(choice: object) -> str:
        return str(choice).replace(_DOLLAR, "$").strip()

    in_region = bool(value.keys() & {"x", "points", "start", "ranges", "sequence"})
    if "choices" in value and not in_region:
        sheet.chosen[name] += map(text, value["choices"])
        if len(value["choices"]) > 1:
            found.hint(name, "several")
    elif (number := value.get("rating", value.get("number"))) is not None and not in_region:
        sheet.chosen[name].append(f"{float(number):g}")
        found.hint(name, "scale")
    elif "timelinelabels" in value:
        if not float(data.get("fps") or 0) > 0:
            raise InputError(
                f"{found.source}: its spans count frames, and the tasks do not say how many make a "
                "second. Give each task a field 'fps', with the frameRate of the Video tag."
            )
        found.in_frames.add(False)
        rate = float(data["fps"])
        # Frames count from 1, and a range includes its last.
        sheet.spans += [
            (name, text(choice), max(part["start"] - 1, 0) / rate, part["end"] / rate)
            for choice in value["timelinelabels"]
            for part in value["ranges"]
        ]
    elif {"labels", "start", "end"} <= value.keys() and "text" not in value:
        found.in_frames.add(False)
        times = float(value["start"]), float(value["end"])
        sheet.spans += [(name, text(choice), *times) for choice in value["labels"]]
    else:
        found.set_aside[f"Results of '{name}', which are not choices, ratings or spans"] += 1
