"""Limen's projects in a real Label Studio server, and its CVAT files against Datumaro.

    python benchmarks/labelling_tools.py label-studio PYTHON [--keep DIR]
    python benchmarks/labelling_tools.py datumaro PYTHON [--keep DIR]

PYTHON is the interpreter of an environment of its own, with `pip install label-studio` or
`pip install datumaro`. The server listens on loopback, with its analytics, version check and error
reports off. Two scripted labellers work in Chromium. `--keep` saves the exports and screenshots.
"""

import argparse
import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
from _common import report

from limen import workflows
from limen.faces._drawn import draw_face, write_faces
from limen.io import write_clip
from limen.trials import Question, file_name

SMILE = Question("smile", "Is this a <b>smile</b> worth $five?", ["yes", "no"])
SIGNS = Question("signs", "Which signs are there?", ["yawn", "$nod"], "several")
TIRED = Question("tired", "How tired, from 1 to 3?", ["1", "2", "3"], "scale")
EYES = Question("eyes", "Mark where the eyes are closed.", ["closed"], "spans")
LABELLERS = ("first@example.org", "second@example.org")
# What each labeller clicks, on every task.
CLICKS = (
    {"smile": ["yes"], "signs": ["yawn", "$nod"], "tired": ["3"]},
    {"smile": ["no"], "signs": ["none"], "tired": ["2"]},
)
# The frames that each drags across, counted from 1 as Label Studio shows them.
DRAGS = ((11, 20), (16, 30))
RATE, WINDOW = 25, 2


def releases(folder):
    """Release three drawn photos, and a drawn recording of two windows."""
    rng = np.random.default_rng(0)
    write_faces(folder / "faces", 30, rng)
    task = {"labels": folder / "faces/labels.csv", "keep": "smile", "hide": "person", "jobs": 1}
    workflows.protect(folder / "faces/images", person="person", rank=1, out=folder / "fit", **task)
    for kind in ("photos", "clips"):
        (folder / f"{kind}-in").mkdir()
    for file in sorted((folder / "faces/images").iterdir())[:3]:
        shutil.copy(file, folder / "photos-in")
    with write_clip(folder / "clips-in/drive.mp4") as clip:
        for frame in range(2 * WINDOW * RATE):
            clip.add(draw_face(np.zeros(11), frame // 10 % 2, rng), frame / RATE, 1 / RATE)
    for kind in ("photos", "clips"):
        source, saved = folder / f"{kind}-in", folder / "fit/filter.limen"
        workflows.apply(saved, source, out=folder / kind, window=WINDOW, jobs=1)


def export(folder, kind, tool):
    questions = [SMILE, SIGNS, TIRED] if kind == "photos" else [SMILE, EYES]
    out = folder / "projects" / f"{tool}-{kind}"
    workflows.export_for_labelling(
        folder / kind, to=tool, questions=questions, override="Drawn faces", out=out
    )
    return out


def check(name, folder, kind, source, expected):
    """Map an export, and count the rows that differ from those expected."""
    table = workflows.map_labels(folder / kind, source, out=folder / "o.csv", force=True).table
    table = table.drop(columns=["released", "shared_by"])
    found = {tuple(row) for row in table.round(3).astype(str).to_numpy().tolist()}
    wrong = found ^ {tuple(map(str, row)) for row in expected}
    report(f"{name}: wrong rows", len(wrong), at_most=0, detail=f"of {len(expected)}")
    if wrong:
        print(*sorted(wrong), sep="\n")


@contextmanager
def label_studio(python, data, root):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    quiet = {"COLLECT_ANALYTICS": "false", "LATEST_VERSION_CHECK": "false", "SENTRY_DSN": ""}
    quiet |= {"FRONTEND_SENTRY_DSN": "", "FEATURE_FLAGS_OFFLINE": "true"}
    files = {"LOCAL_FILES_SERVING_ENABLED": "true", "LOCAL_FILES_DOCUMENT_ROOT": str(root)}
    own = {f"LABEL_STUDIO_{name}": value for name, value in (quiet | files).items()}
    command = [Path(python).with_name("label-studio"), "start", "--no-browser", "--data-dir", data]
    command += ["--internal-host", "127.0.0.1", "--port", str(port)]
    address = f"http://127.0.0.1:{port}"
    with (
        (data.parent / "server.log").open("w") as log,
        subprocess.Popen(command, env=os.environ | own, stdout=log, stderr=log) as server,
    ):
        try:
            while server.poll() is None:
                with suppress(httpx.TransportError):
                    httpx.get(f"{address}/health", trust_env=False, timeout=60)
                    break
                time.sleep(1)
            else:
                raise SystemExit((data.parent / "server.log").read_text())
            yield address
        finally:
            server.terminate()


def sign_up(browser, address, email):
    context = browser.new_context(base_url=address, viewport={"width": 1400, "height": 1000})
    context.set_default_timeout(120_000)
    # Nothing leaves the machine: the server would fetch its tips from the web if asked for them.
    context.route(lambda url: not url.startswith(address) or "heidi" in url, lambda r: r.abort())
    page = context.new_page()
    page.goto("/user/signup/")
    form = {"email": email, "password": "for-this-run-only-1", "how_find_us": "Other"}
    form["csrfmiddlewaretoken"] = page.input_value("[name=csrfmiddlewaretoken]")
    page.request.post("/user/signup/", form=form)
    return page


def call(page, path, **options):
    reply = page.request.fetch(f"/api/{path}", method="POST" if options else "GET", **options)
    if not reply.ok:
        raise SystemExit(f"{path}: {reply.status} {reply.text()[:500]}")
    return reply


def answer(page, who, kind, shot):
    """Answer the task on the screen as a labeller would."""
    if kind == "photos":
        page.wait_for_function("[...document.images].some(i => i.alt == 'image' && i.naturalWidth)")
    else:
        page.wait_for_selector(f"text=of {WINDOW * RATE}")
        page.wait_for_timeout(1000)
        page.click(".lsf-label:has-text('closed')")
        # The timeline has a margin of 150 pixels, and then 16 for each frame.
        box = page.locator(".lsf-timeline-frames__scroll").bounding_box()
        first, last = (box["x"] + 150 + 16 * (frame - 0.5) for frame in DRAGS[who])
        page.mouse.move(first, box["y"] + box["height"] - 8)
        page.mouse.down()
        page.mouse.move(last, box["y"] + box["height"] - 8, steps=5)
        page.mouse.up()
        page.keyboard.press("Escape")
    assert SMILE.text in page.inner_text("body").replace("\u2060", "")
    for name, choices in CLICKS[who].items():
        for choice in choices if kind == "photos" or name == "smile" else ():
            shown = choice.replace("$", "$\u2060")
            page.click(f"input[name='{shown}']")
    page.screenshot(path=shot)


def run_label_studio(python, folder, keep):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for kind in ("photos", "clips"):
            project = export(folder, kind, "label-studio")
            with label_studio(python, folder / "server", project) as address:
                pages = [sign_up(browser, address, f"{kind}-{email}") for email in LABELLERS]
                _one_project(pages, project, folder, kind, keep)


def _one_project(pages, project, folder, kind, keep):
    settings = {"title": kind, "label_config": (project / "config.xml").read_text("utf-8")}
    number = call(pages[0], "projects/", data=settings | {"maximum_annotations": 2}).json()["id"]
    call(pages[0], "storages/localfiles/", data={"project": number, "path": str(project / "files")})
    tasks = json.loads((project / "tasks.json").read_text())
    upload = {"name": "tasks.json", "mimeType": "application/json"}
    upload["buffer"] = (project / "tasks.json").read_bytes()
    call(pages[0], f"projects/{number}/import", multipart={"file": upload})
    for who, page in enumerate(pages):
        page.goto(f"/projects/{number}/data?labeling=1")
        for turn in range(len(tasks)):
            answer(page, who, kind, keep / f"{kind}-{who}.png")
            skips = (kind, who, turn) == ("photos", 1, 2)
            with page.expect_response(lambda reply: "next_task" in reply.url):
                page.get_by_role("button", name="skip" if skips else "submit").first.click()
            page.wait_for_timeout(1500)

    key = pd.read_csv(folder / kind / "key.csv").set_index("released")
    ids = [call(page, "current-user/whoami").json()["id"] for page in pages]
    expected = []
    for who, user in enumerate(ids):
        for turn, task in enumerate(tasks):
            row = key.loc[file_name(task["data"]["image" if kind == "photos" else "video"])]
            if kind == "clips":
                span = [round(row.start_s + at / RATE, 3) for at in np.subtract(DRAGS[who], (1, 0))]
                expected.append(
                    (row.image, row.start_s, row.end_s, user, *CLICKS[who]["smile"], "")
                )
                expected.append((row.image, *span, user, "", "closed"))
            elif (who, turn) != (1, 2):
                expected.append((row.image, user, *("|".join(c) for c in CLICKS[who].values())))
    shutil.copy(folder / kind / "key.csv", keep / f"{kind}-key.csv")
    for form, name in {
        "JSON": ".json",
        "JSON_MIN": "-min.json",
        "CSV": ".csv",
        "TSV": ".tsv",
    }.items():
        query = f"exportType={form}&download_resources=false"
        saved = keep / f"{kind}{name}"
        saved.write_bytes(call(pages[0], f"projects/{number}/export?{query}").body())
        check(f"Label Studio, {kind}, {form}", folder, kind, saved, expected)
    for page in pages:
        page.context.close()


# Runs in Datumaro's environment: reads a project, annotates it, and writes it in CVAT's formats.
_DATUMARO = """
import json, sys
import datumaro as dm, numpy as np

photos, clips, out, clip, clicks, drags = json.loads(sys.argv[1])
data = dm.Dataset.import_from(photos, "cvat")
labels = data.categories()[dm.AnnotationType.label]
print(json.dumps([[l.name for l in labels], {i.id: i.media.data.shape[:2] for i in data}]))
for who, chosen in enumerate(clicks):
    tags = [dm.Label(labels.find(name)[0]) for name in chosen]
    items = [item.wrap(annotations=tags) for item in data]
    made = dm.Dataset.from_iterable(items, categories=data.categories())
    made.export(f"{out}/photos/{who}", "cvat")

names = [label["name"] for label in json.load(open(f"{clips}/labels.json"))]
for who, (first, last) in enumerate(drags):
    for form in ("images", "video"):
        items = []
        for frame in range(50):
            state = {"track_id": 0, "outside": frame == last, "keyframe": True}
            box = dm.Bbox(1, 1, 9, 9, label=names.index("eyes (spans): closed"), attributes=state)
            marks = [box] * (first - 1 <= frame < last + (form == "video"))
            marks += [dm.Label(names.index(clicks[who][0]))] * (frame == 0)
            media = dm.Image.from_numpy(np.zeros((48, 48, 3), np.uint8))
            at = {"frame": frame}
            name = f"frame_{frame:06}"
            items.append(dm.DatasetItem(name, media=media, annotations=marks, attributes=at))
        made = dm.Dataset.from_iterable(items, categories=names)
        made.export(f"{out}/{form}/{who}/{clip}", "cvat", use_track=form == "video")
"""


def run_datumaro(python, folder, keep):
    photos, clips = (export(folder, kind, "cvat") for kind in ("photos", "clips"))
    key, parts = (pd.read_csv(folder / kind / "key.csv") for kind in ("photos", "clips"))
    prefix = {"smile": "smile", "signs": "signs (several)", "tired": "tired (scale)"}
    tags = [[f"{prefix[q]}: {c}" for q, each in who.items() for c in each] for who in CLICKS]
    clip = parts.iloc[1]
    task = [str(photos), str(clips), str(keep), clip.released[:-4], tags, DRAGS]
    said = subprocess.check_output([python, "-c", _DATUMARO, json.dumps(task)], text=True)
    labels, sizes = json.loads(said.splitlines()[-1])
    written = [label["name"] for label in json.loads((photos / "labels.json").read_text())]
    same = labels == written and sizes == {name[:-4]: [48, 48] for name in key["released"]}
    report("Datumaro reads the project's labels and pictures", same, at_least=1)

    expected = [
        (image, f"{who}/annotations.xml", *("|".join(chosen) for chosen in CLICKS[who].values()))
        for image in key["image"]
        for who in (0, 1)
    ]
    check("Datumaro's tags on photos", folder, "photos", keep / "photos", expected)
    for form in ("images", "video"):
        expected = []
        for who, drag in enumerate(DRAGS):
            name = f"{who}/{clip.released[:-4]}/default.xml"
            span = [round(clip.start_s + at / RATE, 3) for at in np.subtract(drag, (1, 0))]
            expected.append((clip.image, *span, name, "", "closed"))
            if form == "images":
                whole = clip.image, clip.start_s, clip.end_s
                expected.append((*whole, name, *CLICKS[who]["smile"], ""))
        check(f"Datumaro's clips, as CVAT for {form}", folder, "clips", keep / form, expected)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", choices=["label-studio", "datumaro"])
    parser.add_argument("python")
    parser.add_argument("--keep", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        keep = options.keep or folder / "kept"
        keep.mkdir(parents=True, exist_ok=True)
        releases(folder)
        run = run_label_studio if options.tool == "label-studio" else run_datumaro
        run(options.python, folder, keep)


if __name__ == "__main__":
    main()
