"""Hours of video: what `protect` costs as they grow, what a sample saves, and what a kill loses.

    python benchmarks/long_video.py scale [MINUTES ...]
    python benchmarks/long_video.py tenth [MINUTES]
    python benchmarks/long_video.py sample|kill

A recording is one of `zju`'s clips, played forwards and backwards for as long as is needed.
"""

import resource
import subprocess
import sys
import tempfile
import time
from fractions import Fraction
from itertools import cycle, islice
from pathlib import Path

import av
import numpy as np
import pandas as pd
from _common import DATA, LIMEN, report, report_ratio, run_measured

from limen.io import read_frames

RATE, GROUP = 30, 240  # Frames a second, and from one key frame to the next.
HOURS = 40


def encode(path, frames):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", RATE, {"preset": "veryfast", "bf": "0"})
        stream.height, stream.width = frames[0].shape[:2]
        for pixels in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        container.mux(stream.encode())


def loop_of(person):
    clip = read_frames(DATA / "zju" / "clips" / f"p{person + 1:02}" / "FNN.mp4")
    frames = [frame.pixels(colour=True) for frame in clip][: GROUP // 2]
    frames += frames[-1:] * (GROUP // 2 - len(frames))
    return frames + frames[::-1]


def write_recording(folder, person, minutes, name="recording"):
    """Repeat the loop's packets, which takes a moment where encoding would take minutes."""
    path, loop = folder / f"p{person:02}" / f"{name}.mp4", folder.parent / "loop.mp4"
    path.parent.mkdir(parents=True, exist_ok=True)
    encode(loop, loop_of(person))
    with av.open(str(loop)) as source, av.open(str(path), "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        coded = [(bytes(each), each.is_keyframe) for each in source.demux() if each.size]
        for number, (data, is_key) in enumerate(islice(cycle(coded), round(minutes * 60 * RATE))):
            packet = av.Packet(data)
            packet.stream, packet.is_keyframe, packet.time_base = stream, is_key, Fraction(1, RATE)
            packet.pts, packet.dts, packet.duration = number, number, 1
            target.mux(packet)


def protect(folder, *options):
    """Return the seconds of wall time and of processor time, and the peak memory in MiB."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    seconds, peak = run_measured(*LIMEN, "protect", folder, "--out", f"{folder}-out", *options)
    return seconds, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, peak


def mebibytes(folder):
    return sum(file.stat().st_size for file in Path(folder).rglob("*") if file.is_file()) / 2**20


def scale(work, *minutes):
    costs = {}
    for total in map(float, minutes or (20, 200)):
        folder = work / f"minutes-{total:g}"
        for person in range(20):
            write_recording(folder, person, total / 20)
        seconds, _, peak = protect(folder)
        costs[total] = {
            "seconds": seconds,
            "peak MiB": peak,
            "disk MiB": mebibytes(f"{folder}-out"),
        }
    table = pd.DataFrame(costs).T
    slope, start = np.polyfit(table.index, table, 1)
    table.loc[f"{HOURS} hours, on that line"] = start + slope * HOURS * 60
    print(table.round().rename_axis("minutes").to_string())


def tenth(work, minutes=20):
    folder, each = work / "recordings", float(minutes) / 20
    for person in range(20):
        write_recording(folder, person, each)
    first, released = protect(folder, "--jobs", 1), mebibytes(f"{folder}-out/release")
    for person in range(10):
        write_recording(folder, person, each / 5, "later")
    added = protect(folder, "--jobs", 1)
    if mebibytes(f"{folder}-out/release") == released:
        raise SystemExit("The second batch released nothing.")
    report_ratio("adding a tenth / the first run, processor time", added[1], first[1], at_most=0.2)


def sample(work, people=8, count=5):
    for person in range(people):
        write_recording(work / "hours", person, 60)
        frames = loop_of(person)
        for number in range(count):
            first = 2 * RATE * number % GROUP
            encode(
                work / "alone" / f"p{person:02}" / f"{number}.mp4", frames[first : first + 2 * RATE]
            )
    # In one process, so that all of the processor's time is counted.
    ours, alone = (
        protect(work / "hours", "--sample", count, "--jobs", 1),
        protect(work / "alone", "--jobs", 1),
    )
    for index, name in enumerate(("wall time", "processor time")):
        report_ratio(
            f"sample / those stretches alone, {name}", ours[index], alone[index], at_most=2
        )


def kill(work, after_s=90):
    """A kill loses the work since a worker last saved, so this gives the longest such time."""
    for person in range(4):
        write_recording(work / "hours", person, 60)
    command = [*LIMEN, "protect", work / "hours", "--out", work / "out", "--jobs", "1"]
    with subprocess.Popen(command) as run:
        start = time.time()
        time.sleep(after_s)
        run.kill()
    saved = sorted(file.stat().st_mtime for file in work.rglob("*.npz"))
    longest = np.diff([start, *saved, start + after_s]).max()
    report("most seconds of work unsaved", longest, at_most=60, detail=f"{len(saved)} parts saved")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        parts = {"scale": scale, "tenth": tenth, "sample": sample, "kill": kill}
        parts[sys.argv[1]](Path(scratch), *sys.argv[2:])
