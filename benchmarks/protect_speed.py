"""The filters and `limen protect` beside scikit-learn's SVC, and the time to start.

python benchmarks/protect_speed.py
"""

import subprocess
import sys
import tempfile
from functools import partial

from _common import DATA, LIMEN, best_time, report, report_ratio, run_measured
from sklearn.svm import SVC

from limen.filters import ConvolutionFilter, LinearFilter, MaskFilter
from limen.io import read_images, read_table

MTFL = DATA / "mtfl"
EMPTY = "import typer; app = typer.Typer(); app.command('empty')(lambda: None); app()"


def main():
    table = read_table(MTFL / "labels.csv")
    smile, gender = table["smile"].to_numpy(str), table["gender"].to_numpy(str)
    images, svc = {}, {}
    for side in (32, 64):
        pixels = read_images(MTFL / "images", list(table["image"]), size=(side, side)).pixels
        images[side] = pixels / 255
        svc[side] = best_time(partial(SVC().fit, images[side].reshape(len(table), -1), smile), 1)
    for kind in (LinearFilter, MaskFilter, ConvolutionFilter):
        ours = best_time(partial(kind().fit, images[32], smile, hide=gender), 2)
        report_ratio(f"{kind.__name__} / SVC, 32 × 32", ours, svc[32], at_most=0.2)
        few = partial(kind().fit, images[32][::10], smile[::10], hide=gender[::10])
        report_ratio("  all images / a tenth", ours, best_time(few, 2), at_most=12)

    with tempfile.TemporaryDirectory() as out:
        task = "--labels", MTFL / "labels.csv", "--keep", "smile", "--hide", "gender"
        seconds, peak = run_measured(*LIMEN, "protect", MTFL / "images", *task, "--out", out)
    report_ratio("limen protect / SVC, 64 × 64", seconds, svc[64], at_most=5)
    report("  its peak memory in GB", peak * 2**20 / 1e9, at_most=2)

    helps = (
        partial(subprocess.run, [*program, "--help"], capture_output=True, check=True)
        for program in (LIMEN, (sys.executable, "-c", EMPTY))
    )
    report_ratio(
        "limen --help / an empty Typer program's", *(best_time(h, 10) for h in helps), at_most=2
    )


if __name__ == "__main__":
    main()
