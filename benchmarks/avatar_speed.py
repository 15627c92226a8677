"""What avatars cost: python benchmarks/avatar_speed.py WORK [MINUTES] [WINDOWS]

All of `protect` on 720p video of zju's 20 people, against a bare loop of decoding and the landmark
network on as many cores. Then grouping many simulated windows, against reading as many.
"""

import os
import resource
import shutil
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import av
import cv2
import numpy as np
from _common import DATA, LIMEN, report, report_ratio, run_measured

from limen.faces import LANDMARKER, N_DETAIL, STATES, Stretch, fit_code, plan_blends
from limen.faces._litert import run_network


def record(folder, seconds):
    """Play each person's clip with no glasses forwards and backwards, at 1280 by 720."""
    graph = "split[a][b];[b]reverse[r];[a][r]concat,scale=960:720,pad=1280:720:160"
    for person in sorted((DATA / "zju" / "clips").iterdir()):
        if not (path := folder / person.name / "a.mp4").exists():
            path.parent.mkdir(parents=True)
            once, ffmpeg = folder.with_suffix(".mp4"), ("ffmpeg", "-v", "error", "-y")
            encode = "-filter_complex", graph, "-preset", "veryfast", "-g", "60", once
            subprocess.run([*ffmpeg, "-i", person / "FNN.mp4", *encode], check=True)
            repeat = "-stream_loop", "-1", "-i", once, "-t", str(seconds), "-c", "copy", path
            subprocess.run([*ffmpeg, *repeat], check=True)


def bare_loop(path):
    cv2.setNumThreads(1)
    with av.open(path) as video:
        for frame in video.decode(video=0):
            face = cv2.resize(frame.to_ndarray(format="rgb24")[104:616, 384:896], (256, 256))
            run_network(LANDMARKER, face * np.float32(1 / 255), "face_landmarks_detector.tflite")


def whole_run(work, minutes):
    record(videos := work / f"720p-{minutes:g}", 3 * minutes)
    start = time.perf_counter()
    with ProcessPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(bare_loop, sorted(videos.glob("*/*"))))
    bare = time.perf_counter() - start
    shutil.rmtree(work / "720p-out", ignore_errors=True)
    ours, peak = run_measured(*LIMEN, "protect", videos, "--out", work / "720p-out")
    report_ratio(f"protect on {minutes:g} minutes, to a bare loop", ours, bare, at_most=1.5)
    report("Its largest process, in MiB", peak)
    return bare / (30 * minutes)


def simulated_windows(count):
    """Yield 2 s of 20 people in turn, each with a few slow moves and up to two blinks."""
    rng, frames = np.random.default_rng(0), np.arange(60)
    moves = rng.normal(0, 0.02, (6, N_DETAIL)).astype(np.float32)
    reach = np.r_[np.full(10, 0.12), 6, 4, 3]
    fixed = np.zeros((60, 4)), np.full(60, "", object)
    for number in range(count):
        ends = rng.normal(size=len(STATES)) + rng.normal(0, 0.3, (2, len(STATES)))
        values = (np.linspace(*ends, 60) * reach).astype(np.float32)
        for blink in rng.choice([10, 30, 50], rng.integers(3), replace=False):
            values[blink : blink + 3, :2] = 1
        details = (values[::9, 4:10] @ moves * 8).astype(np.float16)
        by_frame = frames / 30, (frames + 1) / 30, fixed[0], values, fixed[1]
        yield Stretch(*by_frame, details, frames[::9], np.empty(0), "", f"p{number % 20}")


def grouping(count, seconds_a_window):
    windows = list(simulated_windows(count))
    start = time.perf_counter()
    plan = plan_blends(windows, fit_code(windows), 8)
    took = time.perf_counter() - start
    report_ratio(
        f"Grouping {count:,} windows, to reading", took, count * seconds_a_window, at_most=1
    )
    report("Share grouped", sum(len(file.members) for file in plan.files) / count)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    report("Memory with their readings, in GB", peak, at_most=4)


if __name__ == "__main__":
    minutes, count = (*map(float, sys.argv[2:]), *(10, 100_000)[len(sys.argv) - 2 :])
    a_window = whole_run(Path(sys.argv[1]), minutes)
    if count:
        grouping(int(count), a_window)
