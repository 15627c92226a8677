"""The scorer's and the detector's speed beside their peers, and memory and workers.

    python benchmarks/detect_speed.py

The detector has the configuration of `fddb.py`, with a second stage trained here on a few photos.
"""

import sys
import tempfile
import time
from pathlib import Path

import cv2
from _common import LIMEN, report_ratio, run_measured
from _faces import FDDB, opencv_cascade, read_photo
from threadpoolctl import threadpool_limits

from limen.detect import CascadeProposer, FaceDetector, SecondStage
from limen.detect._formats import read_fddb

PHOTOS = FDDB / "originalPics"


def scorer(folder):
    golden = FDDB / "golden" / "detections.txt"
    plain = sys.executable, Path(__file__).with_name("_plain_scorer.py"), golden, FDDB, folder
    ours = *LIMEN, "score", golden, "--fddb", FDDB, "--out", folder / "score", "--force"
    rounds = [[run_measured(*command)[0] for command in (ours, plain)] for _ in range(7)]
    times = map(min, zip(*rounds, strict=True))
    report_ratio("limen score, report included / plain Python", *times, at_most=0.8)


def train(folder):
    first = FDDB / "FDDB-folds" / "FDDB-fold-01-ellipseList.txt"
    lines, end = first.read_text().splitlines(), 0
    for _ in range(80):
        end += 2 + int(lines[end + 1])
    truth, model = folder / "truth.txt", folder / "detector.limen"
    truth.write_text("\n".join(lines[:end]))
    run_measured(
        *LIMEN, "train-detector", PHOTOS, "--finder=cascade", "--truth", truth, "--out", model
    )
    return model


def detector(model, names):
    frontal, profile = opencv_cascade("frontalface_alt"), opencv_cascade("profileface")
    settings = CascadeProposer()

    def grey(image):
        return image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)

    def same_cascades(image):
        # The frontal cascade and both profiles. Limen's two tilted passes are left out.
        frontal.detectMultiScale(grey(image), settings.step, 0)
        for view in (grey(image), cv2.flip(grey(image), 1)):
            profile.detectMultiScale(view, settings.step, 0, minSize=(29, 29))

    rivals = {
        "limen": FaceDetector(SecondStage.load(model)).detect,
        "same": same_cascades,
        "frontal": lambda image: frontal.detectMultiScale(grey(image), 1.05, 0),
    }
    seconds = dict.fromkeys(rivals, 0.0)
    cv2.setNumThreads(1)
    with threadpool_limits(1):
        rivals["limen"](read_photo(names[0]))
        for image in map(read_photo, names):
            for name, find in rivals.items():
                start = time.process_time()
                find(image)
                seconds[name] += time.process_time() - start
    ours, same, alone = seconds.values()
    report_ratio("Both stages / OpenCV, same cascades and step", ours, same, at_most=1.5)
    report_ratio("Both stages / OpenCV, frontalface_alt at 1.05", ours, alone, at_most=3)


def scaling(folder, model, names):
    def run(count, jobs):
        listed, out = folder / "list.txt", folder / f"{count}-{jobs}.csv"
        listed.write_text("\n".join(names[:count]))
        options = "--model", model, "--list", listed, "--jobs", jobs, "--out", out
        return *run_measured(*LIMEN, "detect", PHOTOS, *options), out.read_bytes()

    few, many, shared = run(50, 1), run(500, 1), run(500, 2)
    if many[2] != shared[2]:
        raise SystemExit("One worker and two wrote different files.")
    report_ratio("limen detect, 500 photos / 50, time", many[0], few[0], at_most=12)
    report_ratio("limen detect, 500 photos / 50, memory", many[1], few[1], unit="MiB", at_most=1.1)
    report_ratio("limen detect, one worker / two", many[0], shared[0], at_least=1.6)


def main():
    names = list(read_fddb(FDDB, [5, 6]).regions)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        scorer(folder)
        model = train(folder)
        detector(model, names[:30])
        scaling(folder, model, names)


if __name__ == "__main__":
    main()
