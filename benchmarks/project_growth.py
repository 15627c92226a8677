"""What a project costs: at two sizes, when a tenth is added, and when a run is killed.

    python benchmarks/project_growth.py [size] [tenth] [kill] [--minutes 20 200]

The recordings are `zju`'s clips of 20 people, each played over and over to the length wanted.
"""

import argparse
import os
import signal
import subprocess
import tempfile
import time
from itertools import cycle
from pathlib import Path

import av
from _common import DATA, LIMEN, report, report_ratio, run_measured

TAKES, PEOPLE = ("FNN", "FTN", "FBN", "UNN"), [f"p{number:02}" for number in range(1, 21)]


def write_loop(source, target, seconds):
    """Copy a clip's packets again and again, which takes no encoding."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(source)) as clip, av.open(str(target), "w") as loop:
        stream = loop.add_stream_from_template(clip.streams.video[0])
        packets = [packet for packet in clip.demux(video=0) if packet.dts is not None]
        turn = sum(packet.duration for packet in packets)
        for index, packet in enumerate(cycle(packets)):
            offset = index // len(packets) * turn
            if (packet.dts + offset) * packet.time_base >= seconds:
                return
            copy = av.Packet(bytes(packet))
            copy.pts, copy.dts = packet.pts + offset, packet.dts + offset
            copy.duration, copy.time_base = packet.duration, packet.time_base
            copy.is_keyframe, copy.stream = packet.is_keyframe, stream
            loop.mux(copy)


def record(folder, minutes, people=PEOPLE, takes=TAKES[:3]):
    seconds = 60 * minutes / len(people) / len(takes)
    for person in people:
        for take in takes:
            name = f"{person}/{take}.mp4"
            write_loop(DATA / "zju/clips" / name, folder / name, seconds)


def mebibytes(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 2**20


def killed_and_resumed(recordings, out, after_s):
    """Return the time of both runs together."""
    command = [*LIMEN, "protect", recordings, "--out", out]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, start_new_session=True, **quiet) as process:
        time.sleep(after_s)
        os.killpg(process.pid, signal.SIGKILL)
    return after_s + run_measured(*command)[0]


def measure(folder, minutes, parts):
    recordings, out = folder / "recordings", folder / "out"
    record(recordings, minutes)
    first_s, peak = run_measured(*LIMEN, "protect", recordings, "--out", out)
    report(f"{minutes:g} minutes: seconds", first_s)
    report(f"{minutes:g} minutes: peak MiB of the largest process", peak)
    report(f"{minutes:g} minutes: MiB released", mebibytes(out / "release"))
    report(f"{minutes:g} minutes: MiB in all", mebibytes(out))
    for share in (0.4, 0.85) if "kill" in parts else ():
        both_s = killed_and_resumed(recordings, folder / f"killed-{share}", share * first_s)
        report(f"Seconds lost by a kill at {share:.0%}", both_s - first_s, at_most=60)
    if "tenth" in parts:
        before = len(list((out / "release").iterdir()))
        record(recordings, minutes / 10, PEOPLE[:10], TAKES[3:])
        added_s, _ = run_measured(*LIMEN, "protect", recordings, "--out", out)
        if len(list((out / "release").iterdir())) == before:
            raise SystemExit("The second batch released nothing.")
        report_ratio("Adding a tenth, against the first run", added_s, first_s, at_most=0.2)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["size", "tenth", "kill"])
    parser.add_argument("--minutes", nargs="+", type=float, default=[20, 200])
    options = parser.parse_args()
    for minutes in options.minutes:
        with tempfile.TemporaryDirectory() as folder:
            measure(Path(folder), minutes, options.parts)


if __name__ == "__main__":
    main()
