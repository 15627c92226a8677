"""A method, a finder and a matcher are each added in one place, and `protect` then uses them."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest

from limen import filters, workflows
from limen.audit import Matcher, audit_images
from limen.audit._matchers import MATCHERS
from limen.detect._finders import FINDERS
from limen.errors import InputError
from limen.faces import Finder
from limen.io import read_image, read_table
from limen.protect._filters import FILTERS, Filter


@dataclass(frozen=True)
class Tiles(Filter):
    name = "tiles"
    across: int | None = None

    def reader(self, side, seed):
        return filters.Mosaic(blocks=self.across)

    def candidates(self):
        return {} if self.across else {str(n): replace(self, across=n) for n in (1, 8)}


class TopLeft(Finder):
    name = "top-left"

    def find(self, image):
        return np.array([[8.0, 8.0, 16.0, 0.0]])


BRIGHTNESS = Matcher("brightness", lambda images: images.mean(axis=(1, 2))[:, None])


def test_protect_uses_a_new_method_finder_and_matcher(drawn_faces, tmp_path, monkeypatch):
    monkeypatch.setitem(FILTERS, "tiles", Tiles)
    monkeypatch.setitem(FINDERS, "top-left", TopLeft)
    monkeypatch.setattr("limen.protect._settings.MATCHERS", [*MATCHERS, BRIGHTNESS])
    images, out = drawn_faces / "images", tmp_path / "out"
    task = {"labels": drawn_faces / "labels.csv", "hide": "person", "person": "person"}
    result = workflows.protect(
        images, **task, method="tiles", finder="top-left", size=16, jobs=1, out=out
    )
    assert "informed: distance, brightness" in result.audit.hide["person"].matchers
    saved = filters.load_filter(out / "filter.limen")
    assert (saved.method, saved.finder, saved.transformer.blocks) == ("tiles", "top-left", 1)
    workflows.apply(out / "filter.limen", images, find_faces=True, jobs=1, out=tmp_path / "more")
    for folder in (out, tmp_path / "more"):
        first = read_table(folder / "key.csv").iloc[0]
        (file,) = folder.glob(f"*/{first['released']}")
        corner = read_image(images / first["image"])[:16, :16]
        np.testing.assert_allclose(read_image(file), corner.mean(), atol=1)


def test_a_further_matcher_finds_what_the_usual_ones_miss():
    rng = np.random.default_rng(0)
    person = np.repeat(np.arange(60), 2)
    faces = rng.integers(0, 256, (60, 8, 8), dtype=np.uint8)[person]
    last_bits = rng.integers(0, 128, faces.shape, dtype=np.uint8) * 2 + faces % 2
    who = pd.Series(person, name="who")
    task = {"hide": who.to_frame(), "person": who}
    parity = Matcher("parity", lambda images: (images % 2).reshape(len(images), -1))
    assert audit_images(faces, last_bits, **task).verdict != "leak"
    assert audit_images(faces, last_bits, **task, matchers=[parity]).verdict == "leak"
    with pytest.raises(InputError, match="different names"):
        audit_images(faces, last_bits, **task, matchers=[parity, parity])
