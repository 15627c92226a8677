"""The cost of Branches scenes, and of `limen annotate` at the paper's size.

python benchmarks/stimuli_speed.py [branches] [annotate]
"""

import io
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from _common import DATA, LIMEN, best_time, report, report_ratio, run_measured
from PIL import Image
from scipy.special import expit

from limen.trials import COLUMNS


def branches(folder):
    """Time the whole command on one worker: start-up, finding faces, the check and the report."""

    def command(count):
        photos, options = DATA / "london" / "photos", ("--jobs", 1, "--force", "--out", folder)
        return run_measured(*LIMEN, "stimuli", "branches", photos, "--count", count, *options)

    ours = min(command(1000)[0] for _ in range(2))
    scenes = [Image.open(path).copy() for path in (folder / "images").iterdir()]
    peer = best_time(lambda: [scene.save(io.BytesIO(), "PNG") for scene in scenes])
    report_ratio("1,000 scenes / Pillow encoding them as PNG", ours, peer, at_most=5)


def annotate(folder):
    """Simulated trials of 3,250 observers on 4,255 images, in a study's full export."""
    rng, n = np.random.default_rng(0), 340_000
    observer, image = np.sort(rng.integers(3250, size=n)), rng.integers(4255, size=n)
    sees = rng.random(n) < expit(rng.normal(0, 0.6, 3250)[observer] + rng.normal(1, 1, 4255)[image])
    names = np.array([f"{number:06d}.png" for number in range(4255)], dtype=object)
    classes, truth = np.array(["face", "no face"]), np.minimum(image % 3, 1)
    ids = np.array([rng.bytes(12).hex() for _ in range(3250)])[observer]
    common = dict.fromkeys(COLUMNS, "") | {
        **dict.fromkeys(("observer", "recruiter_id", "recruiter_session"), ids),
        "image": names[image],
        "source": names[image],
        "seed": image * 7919 + 10**14,
        "rt_ms": rng.lognormal(6.4, 0.3, n).round(1),
        "trial": np.arange(n) % 204,
        "phase": "main",
        "observer_kind": "simulated",
        "design_version": 1,
        "timing_ok": "true",
        "shown_ms": rng.normal(50, 0.3, n).round(2),
        "frames_shown": 3,
        "frames_dropped": 0,
        "refresh_hz": 59.94,
        "focus_lost": "false",
        "duration_ms": 50,
        "block": 1,
        "repeated": "false",
        "shown_px": 250,
        "input": "key",
        "session_state": "done",
        "level": (1 + image % 8) / 10,
    }
    shown = names[(image[:, None] + [0, 1, 2] * rng.integers(1, 2000, (n, 1))) % 4255]
    designs = {
        "present-absent": {
            "truth": classes[truth],
            "response": classes[np.where(sees, truth, rng.integers(2, size=n))],
            "alternatives": "face|no face",
        },
        "forced-choice": {
            "truth": names[image],
            "response": shown[np.arange(n), np.where(sees, 0, rng.integers(3, size=n))],
            "alternatives": ["|".join(row) for row in rng.permuted(shown, axis=1)],
        },
    }
    for paradigm, columns in designs.items():
        trials = folder / "trials.csv"
        pd.DataFrame(common | columns | {"paradigm": paradigm}).to_csv(trials, index=False)
        seconds, peak = run_measured(*LIMEN, "annotate", trials, "--out", folder / paradigm)
        name = f"annotate, 340,000 {paradigm} trials: peak GB"
        report(name, peak * 2**20 / 1e9, at_most=1, detail=f"{seconds:.0f} s")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (branches, annotate)}
    for chosen in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[chosen](Path(scratch))
