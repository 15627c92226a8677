import numpy as np
import pandas as pd
import pytest
from PIL import Image


@pytest.fixture
def stripes(tmp_path, monkeypatch):
    """Work in a folder with `images/` of noisy stripes, `labels.csv` and `annotations.csv`."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "images").mkdir()
    rng, rows = np.random.default_rng(0), []
    upright = np.tile([1, 1, -1, -1], (16, 4))
    for number in range(48):
        label, contrast = ("across", "upright")[number % 2], rng.uniform(15, 50)
        pixels = rng.normal(128, 20, (16, 16)) + contrast * (upright if number % 2 else upright.T)
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(f"images/{number:03}.png")
        rows.append((f"{number:03}.png", label, f"s{number // 4}", round(contrast / 50, 2)))
    table = pd.DataFrame(rows, columns=["image", "label", "scene", "cost"])
    table.drop(columns="cost").to_csv("labels.csv", index=False)
    table[["image", "cost"]].to_csv("annotations.csv", index=False)
    return table


@pytest.fixture
def limen(run_cli):
    """Run a command line in one process, check its exit status, and return what it printed."""

    def run(line, status=0):
        result = run_cli(*line.split(), *([] if "--jobs" in line else ["--jobs", 1]))
        assert result.exit_code == status, result.output
        return result.output

    return run
