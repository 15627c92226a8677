"""Avatars of video: blinks, how well they follow a face, what motion gives away, and speed.

python benchmarks/avatar_video.py WORK clips
python benchmarks/avatar_video.py WORK windows
python benchmarks/avatar_video.py WORK speed PATH/TO/deface
"""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from _actors import film, performance
from _common import DATA, LIMEN, report, report_ratio, run_measured
from scipy.ndimage import find_objects, label

from limen import workflows
from limen.detect import choose_finder
from limen.faces import CONTROLS, ClipReader
from limen.filters import Avatar, SavedFilter, save_filter
from limen.io import read_frames
from limen.protect._sources import Sources

# First and last frames with both eyes shut, model-labelled from enlarged frames before any avatar
# was made of them. In the UNCLEAR stretches the lids are low, or in shadow.
BLINKS = {
    "d3": [(49, 50)],
    "d9": [
        *[(11, 16), (37, 44), (142, 144), (194, 196), (364, 369), (381, 389), (423, 429)],
        *[(448, 453), (484, 489), (499, 500), (522, 532), (555, 567)],
    ],
    "d12": [(48, 51), (93, 93), (136, 137)],
    "d13": [(42, 45), (79, 81), (102, 104), (314, 316)],
    "d14": [
        *[(16, 20), (51, 52), (66, 66), (79, 79), (94, 94), (108, 111), (211, 211), (284, 285)],
        *[(371, 371), (457, 457)],
    ],
}
UNCLEAR = {
    "d3": [(45, 166), (205, 276)],
    "d9": [(292, 325), (567, 586)],
    "d14": [(112, 207), (346, 348), (388, 389)],
}


def plain_filter(work):
    avatar = Avatar().fit(np.zeros((1, 192, 192, 3), np.uint8))
    save_filter(work / "avatar.limen", SavedFilter(avatar, "avatar", finder="yunet"))
    return work / "avatar.limen"


def read_controls(paths):
    """Read the controls of each frame, as anyone with the networks could."""
    frames = [frame.pixels(colour=True) for path in paths for frame in read_frames(path)]
    reader, poses = ClipReader(), [choose_finder().find(f)[0] for f in frames]
    return pd.DataFrame(list(map(reader.read, frames, poses)), columns=CONTROLS)


def touches(run, spans):
    return any(run.start <= last + 1 and run.stop > first - 1 for first, last in spans)


def clips(work):
    options = {"out": work / "clips", "find_faces": True, "force": True}
    files = workflows.apply(plain_filter(work), DATA / "clips", **options).images
    key = pd.read_csv(work / "clips" / "key.csv").sort_values("start_s")
    before, after, survived, invented = [], [], [], []
    for name, marks in BLINKS.items():
        if not (memo := work / f"{name}.csv").exists():
            read_controls([DATA / "clips" / f"{name}.mp4"]).to_csv(memo, index=False)
        before.append(pd.read_csv(memo))
        after.append(read_controls(files / key["released"][key["image"] == f"{name}.mp4"]))
        shut = after[-1][["left_lid", "right_lid"]].min(axis=1) > 0.75
        runs = [run for (run,) in find_objects(label(shut)[0])]
        survived += [any(touches(run, [mark]) for run in runs) for mark in marks]
        invented += [(name, r) for r in runs if not touches(r, marks + UNCLEAR.get(name, []))]
        print(name, "lost:", [m for m in marks if not any(touches(run, [m]) for run in runs)])
    minutes = (key["end_s"] - key["start_s"]).sum() / 60
    report("blinks that survive", np.mean(survived), at_least=0.95, detail=f"of {len(survived)}")
    report("invented, a minute", len(invented) / minutes, at_most=1, detail=str(invented))
    clear, drawn = pd.concat(before, ignore_index=True), pd.concat(after, ignore_index=True)
    sent = pd.read_csv(work / "clips" / "controls.csv").set_index("image")
    sent = sent.loc[[f"{name}.mp4" for name in BLINKS]].reset_index()
    for state, name, low, high in (
        ("half-closed lids", "left_lid", 0.5, 0.75),
        ("an open mouth", "lip_gap", 0.4, np.inf),
        ("knitted brows", "brow_knit", 0.5, np.inf),
        ("a look to the right", "gaze_x", 0.5, np.inf),
    ):
        has = clear[name].between(low, high)
        detail = f"drawn in {(sent[name][has] > 0).mean():.0%} of {has.sum()} frames that have it"
        report(f"{state}: r with the clear face", clear[name].corr(drawn[name]), detail=detail)


def windows(work, people=50, seconds=8, rate=10):
    rng = np.random.default_rng(0)
    for person, take in np.ndindex(people, 2):
        if not (path := work / "actors" / f"p{person:02}" / f"{take}.mp4").exists():
            film(path, person, performance(person, seconds, rate, rng), rate)
    # The faces are read once, and not again for each length.
    with patch.object(Sources, "staged", lambda self, _: replace(self, cache=work / "faces")):
        for window in (1, 2, 4, 8):
            options = {"window": window, "size": 96, "find_faces": True, "force": True}
            audit = workflows.protect(work / "actors", out=work / "moving", **options).audit
            found = audit.hide["person"]
            alone = max(s.value for name, s in found.matchers.items() if "in a clip" in name)
            detail = f"{found.verdict}, {found.cause}; one clip's motion alone {alone:.3f}"
            report(f"{window} s: one of ten", found.filtered, detail=detail)


def speed(work, deface):
    source, saved = DATA / "clips" / "d13.mp4", plain_filter(work)
    looped = ["ffmpeg", "-v", "error", "-y", "-stream_loop", "9", "-i", source, "-an", "-c", "copy"]
    subprocess.run([*looped, work / "long.mp4"], check=True)

    def apply(video):
        out = "--out", work / "timed", "--force"
        return run_measured(*LIMEN, "apply", saved, video, "--find-faces", *out)

    short, long = min(apply(source), apply(source)), apply(work / "long.mp4")
    theirs = run_measured(deface, source, "-o", work / "defaced.mp4")[0]
    report_ratio("720p, 352 frames: limen apply / deface", short[0], theirs, at_most=0.1)
    report_ratio("ten times the length: memory", long[1], short[1], unit="MiB", at_most=1.1)


if __name__ == "__main__":
    if len(sys.argv) < 3:
        raise SystemExit(__doc__)
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    part = {"clips": clips, "windows": windows, "speed": speed}[sys.argv[2]]
    part(Path(sys.argv[1]).resolve(), *sys.argv[3:])
