"""`limen detect` and `limen apply` with YuNet, each beside its peer, on every core.

python -m venv deface-env && deface-env/bin/pip install deface onnx onnxruntime
python benchmarks/finder_speed.py [--deface deface-env/bin/deface] [--rounds N] [detect] [apply]
"""

import argparse
import sys
import tempfile
from pathlib import Path

import joblib
from _common import DATA, LIMEN, report_ratio, run_measured
from protect_photos import PHOTOS, TASK, run_deface

from limen import workflows
from limen.weights import model_path


def detect(options, scratch):
    photos, loop = DATA / "fddb" / "originalPics", Path(__file__).with_name("_plain_yunet.py")
    plain = sys.executable, loop, model_path("yunet"), photos, joblib.cpu_count()
    ours = *LIMEN, "detect", photos, "--finder", "yunet", "--out", scratch / "faces.csv", "--force"
    rounds = [[run_measured(*each)[0] for each in (ours, plain)] for _ in range(options.rounds)]
    times = map(min, zip(*rounds, strict=True))
    report_ratio("limen detect on FDDB / a bare loop of imread and YuNet", *times, at_most=1.3)


def apply(options, scratch):
    workflows.protect(PHOTOS, out=scratch / "fit", rank=1, **{**TASK, "finder": "yunet"})
    ours = *LIMEN, "apply", scratch / "fit" / "filter.limen", PHOTOS, "--find-faces"
    rounds = [
        (
            run_measured(*ours, "--out", scratch / f"limen-{number}")[0],
            run_deface(options.deface, scratch / f"deface-{number}", "blur"),
        )
        for number in range(options.rounds)
    ]
    times = map(min, zip(*rounds, strict=True))
    report_ratio("limen apply on the London photos / deface", *times, at_most=0.7)


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("parts", nargs="*", default=["detect", "apply"])
    parser.add_argument("--deface", default="deface")
    parser.add_argument("--rounds", type=int, default=2)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for part in options.parts:
            {"detect": detect, "apply": apply}[part](options, Path(scratch))


if __name__ == "__main__":
    main()
