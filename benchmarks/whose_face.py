"""Whether strangers are filed under a person, in videos joined and tiled from `zju` and `clips`.

    python benchmarks/whose_face.py [joined|plain|others|turned ...] [--work DIR] [--people 11-20]

Each made video is judged twice: beside one plain recording of the person, which shares no frame
with it, and as the only file in its folder. With --work, a second run reads nothing again.
`others` takes every fourth person of the sets with photos from several days, or tight crops.
"""

import argparse
import tempfile
from collections import Counter, defaultdict
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from _clips import RATE, write_video
from _common import DATA, report

from limen.detect import choose_finder
from limen.faces import Surveyor, letterbox, survey
from limen.io import read_frames, read_image

WINDOW_S, FRAMES = 2.0, 75
TILE = (240, 320)
# A scene is its tiles, from left to right: a take of the person's, the stranger, or nothing.
FIRST, SECOND, STRANGER, NEARER, EMPTY = range(5)
VIDEOS = {
    "cut": [[FIRST], [STRANGER], [SECOND]],
    "gap": [[FIRST], [EMPTY], [STRANGER]],
    "stranger first": [[STRANGER], [SECOND]],
    "swapped tiles": [[FIRST, STRANGER], [STRANGER, SECOND]],
    "nearer bystander": [[FIRST, EMPTY], [SECOND, NEARER]],
}


def takes(people):
    """Return each person's three takes, as a file and a first frame. The last is the plain one."""
    found = {
        f"p{n:02}": [(DATA / f"zju/clips/p{n:02}/{take}.mp4", 0) for take in ("FNN", "FTN", "FBN")]
        for n in people
    }
    for path in sorted((DATA / "clips").glob("*.mp4")):
        third = sum(1 for _ in read_frames(path)) // 3
        found[path.stem] = [(path, third * n, third) for n in range(3)]
    return found


def tiles(path, first, most=FRAMES):
    frames = islice(read_frames(path), first, first + min(most, FRAMES))
    return [letterbox(frame.pixels(colour=True), TILE) for frame in frames]


def nearer(tile):
    return cv2.resize(tile[30:210, 40:280], TILE[::-1])


def write_videos(folder, own, stranger):
    """Write one person's videos. Return, for each, whether each frame's tiles show the person."""
    shown = {FIRST: tiles(*own[0]), SECOND: tiles(*own[1]), STRANGER: tiles(*stranger[0])}
    shown[NEARER] = list(map(nearer, shown[STRANGER]))
    shown[EMPTY] = [np.full((*TILE, 3), 128, np.uint8)] * FRAMES
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / "plain.mp4").exists():
        write_video(folder / "plain.mp4", tiles(*own[2]))
    truth = {}
    for name, scenes in VIDEOS.items():
        frames, truth[name] = [], []
        for scene in scenes:
            joined = list(map(np.hstack, zip(*(shown[tile] for tile in scene), strict=False)))
            frames += joined
            truth[name] += [[tile in (FIRST, SECOND) for tile in scene]] * len(joined)
        if not (folder / f"{name}.mp4").exists():
            write_video(folder / f"{name}.mp4", frames)
    return {name: np.array(rows) for name, rows in truth.items()}


def judged(found, truth):
    """Count stretches that hold any of a stranger, and the person's frames that are kept."""
    counts = Counter(own=truth.any(axis=1).sum())
    for stretch in found.cut(WINDOW_S)[0]:
        frames = np.rint(stretch.times * float(RATE)).astype(int)
        columns = (stretch.poses[stretch.seen, 0] // TILE[1]).astype(int)
        right = truth[frames[stretch.seen], columns].all() and truth[frames].any(axis=1).all()
        counts.update(stretches=1, strangers=not right, kept=len(frames) if right else 0)
    return counts


def joined(work, people):
    surveyor = Surveyor(work / "videos", choose_finder(), reads=True, cache=work / "cache")
    sources, totals = takes(people), defaultdict(Counter)
    for group in ([p for p in sources if p[0] == kind] for kind in "pd"):
        for person, stranger in zip(group, np.roll(group, 1), strict=True):
            truths = write_videos(surveyor.folder / person, sources[person], sources[stranger])
            for video, truth in truths.items():
                name, plain = f"{person}/{video}.mp4", f"{person}/plain.mp4"
                for case, names in (("with a plain recording", [name, plain]), ("alone", [name])):
                    found, *_ = survey(surveyor, names, people=dict.fromkeys(names, person), jobs=1)
                    counts = judged(found, truth)
                    totals[case].update(counts)
                    totals[case, video].update(counts)
    for case in ("with a plain recording", "alone"):
        counts = totals[case]
        detail = f"of {counts['stretches']}"
        report(f"{case}: stretches of a stranger", counts["strangers"], at_most=0, detail=detail)
        kept = {video: totals[case, video]["kept"] / totals[case, video]["own"] for video in VIDEOS}
        detail = ", ".join(f"{video} {share:.2f}" for video, share in kept.items())
        report(f"{case}: own kept", counts["kept"] / counts["own"], at_least=0.9, detail=detail)


def plain(work, people):
    surveyor = Surveyor(DATA, choose_finder(), reads=True, cache=work / "cache")
    whose = {
        path.relative_to(DATA).as_posix(): f"p{n:02}"
        for n in people
        for path in sorted(DATA.glob(f"zju/clips/p{n:02}/*.mp4"))
    }
    whose |= {f"clips/{path.name}": path.stem for path in sorted(DATA.glob("clips/*.mp4"))}
    counts = Counter()
    for found in survey(surveyor, list(whose), people=whose, jobs=1):
        stretches, left_out = found.cut(WINDOW_S)
        counts.update(frames=len(found.survey.times), kept=sum(len(s.times) for s in stretches))
        counts.update(each.cause for each in left_out)
    report(
        "plain clips: kept", counts["kept"] / counts["frames"], at_least=0.98, detail=dict(counts)
    )


def others(work, _):
    for kind in ("lfw/images", "yale/images", "pointing/images", "ravdess/clips"):
        table = pd.read_csv(DATA / kind.split("/")[0] / "labels.csv", dtype=str)
        table = table[table["person"].isin(table["person"].unique()[::4])]
        whose, counts = dict(zip(table["image"], table["person"], strict=True)), Counter()
        surveyor = Surveyor(DATA / kind, choose_finder(), reads=True, cache=work / "cache")
        for found in survey(surveyor, list(whose), people=whose, jobs=1):
            stretches, left_out = found.cut(6.0)
            counts.update(frames=len(found.survey.times), kept=sum(len(s.times) for s in stretches))
            counts.update(each.cause.split(": ")[-1] for each in left_out)
        report(f"{kind}: kept", counts["kept"] / counts["frames"], detail=dict(counts))


def turned(*_):
    surveyor, counts = Surveyor(DATA, choose_finder(), reads=True), Counter()
    photos = sorted(DATA.glob("london/photos/*"))[::13] + sorted(DATA.glob("lfw/**/*.jpg"))[::75]
    for photo in (read_image(path, mode="colour") for path in photos):
        upright, *rest = (surveyor.picture(np.rot90(photo, n)).tracks for n in range(4))
        for tracks in rest:
            if not tracks or tracks[0].problems[0]:
                counts["left out"] += 1
            elif upright and np.allclose(tracks[0].values, upright[0].values, 0, 0.05, True):
                counts["as upright"] += 1
            else:
                counts["otherwise"] += 1
    report("turned portraits misread", counts["otherwise"], at_most=0, detail=dict(counts))


PARTS = {part.__name__: part for part in (joined, plain, others, turned)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=PARTS)
    parser.add_argument("--work", type=Path)
    parser.add_argument("--people", default="1-20", help="which of zju's")
    options = parser.parse_args()
    first, last = map(int, options.people.split("-"))
    with tempfile.TemporaryDirectory() as scratch:
        for part in options.parts:
            PARTS[part](options.work or Path(scratch), range(first, last + 1))
