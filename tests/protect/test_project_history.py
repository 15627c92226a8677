"""Whatever is done to a project, in any order, and wherever it is killed, its promises hold."""

import json
import shutil
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from sharing import add_photos, mentions, share

from limen import workflows
from limen.errors import InputError
from limen.io import read_table, sha256_file
from limen.protect import Project

KILLS = st.none() | st.integers(0, 45)
ASK = {"question": "Smiling?", "choices": ["yes", "no"]}


class Killed(BaseException):
    pass


@contextmanager
def killed_after(steps):
    """Stop at that change to the disk. As in a real kill, no later one happens, even to tidy up."""
    left = [steps]

    def dying(step):
        def call(*placed, **named):
            left[0] -= 1
            if left[0] < 0:
                raise Killed
            return step(*placed, **named)

        return call

    if steps is None:
        yield
        return
    with (
        suppress(Killed),
        patch.object(Path, "replace", dying(Path.replace)),
        patch.object(Path, "rename", dying(Path.rename)),
        patch("shutil.rmtree", dying(shutil.rmtree)),
    ):
        yield


class Lab(RuleBasedStateMachine):
    """`left` is what the lab knows by itself: the faces in each file that has gone to labellers."""

    @initialize(count=st.integers(3, 6))
    def start(self, count):
        self.root = Path(tempfile.mkdtemp())
        self.photos, self.out = self.root / "photos", self.root / "out"
        self.people, self.withdrawn, self.left, self.hashes, self.turn = [], set(), {}, {}, 0
        self.add(count, 0, False, None)

    def teardown(self):
        if hasattr(self, "root"):
            shutil.rmtree(self.root)

    @rule(new=st.integers(0, 5), again=st.integers(0, 5), force=st.booleans(), kill=KILLS)
    def add(self, new, again, force, kill):
        self.turn += 1
        add_photos(self.photos, self.people[:again], 1, first=10 * self.turn)
        newcomers = [f"who-{len(self.people) + n:02}-is" for n in range(new)]
        self.people += newcomers
        add_photos(self.photos, newcomers)
        with killed_after(kill):
            try:
                share(self.photos, self.out, force=force)
            except InputError as error:
                assert "every original was withdrawn" in str(error)  # noqa: PT017

    def files(self):
        return sorted(Project.open(self.out).files.glob("*"))

    @precondition(lambda self: self.files())
    @rule(unlabelled=st.booleans(), kill=KILLS)
    def export(self, unlabelled, kill):
        self.turn += 1
        folder = self.root / f"export-{self.turn}"
        if unlabelled and Project.open(self.out).labelled() >= {f.name for f in self.files()}:
            return
        with killed_after(kill):
            workflows.export_for_labelling(
                self.out, to="cvat", out=folder, unlabelled=unlabelled, override="ours", **ASK
            )
        key = read_table(self.out / "key.csv")
        for file in folder.glob("images/*"):
            self.left[file.name] = set(key["image"][key["released"] == file.name])
            self.hashes[file.name] = sha256_file(file)

    @precondition(lambda self: self.left)
    @rule(share_of=st.integers(1, 3), kill=KILLS)
    def label(self, share_of, kill):
        with killed_after(kill):
            self.map_back(self.out, list(self.left)[::share_of])

    def map_back(self, out, names):
        pd.DataFrame({"image": names, "label": names}).to_csv(self.root / "l.csv", index=False)
        return workflows.map_labels(out, self.root / "l.csv", out=self.root / "m.csv", force=True)

    @precondition(lambda self: set(self.people) - self.withdrawn)
    @rule(data=st.data(), kill=KILLS)
    def withdraw(self, data, kill):
        who = data.draw(st.sampled_from(sorted(set(self.people) - self.withdrawn)))
        for steps in (kill, None):  # Whoever sees it die runs it again.
            try:
                with killed_after(steps):
                    workflows.withdraw(self.out, who)
            except InputError as error:
                if "names such as" in str(error):  # The run that would have added them was killed.
                    assert not mentions(self.out, who)
                    return
                assert "withdrawn already" in str(error)  # noqa: PT017
        self.withdrawn.add(who)

    @invariant()
    def the_release_is_covered_even_before_any_command_tidies_up(self):
        files = list(self.out.glob("release/*"))
        if files:
            report = json.loads((self.out / "report.json").read_text())
            assert report["verdict"] == "pass"
            assert {f.name: sha256_file(f) for f in files}.items() <= report["hashes"][
                "files"
            ].items()

    @invariant()
    def the_promises_hold(self):
        # On a copy, so that the next step meets whatever a kill left.
        shutil.rmtree(self.root / "copy", ignore_errors=True)
        project = Project.open(shutil.copytree(self.out, self.root / "copy"))
        files = {file.name: sha256_file(file) for file in project.folder.glob("release/*")}
        if files:
            assert (
                files == json.loads((project.folder / "report.json").read_text())["hashes"]["files"]
            )
        assert all(project.path(name).exists() for name in project.key["released"])
        assert not project.key["image"].duplicated().any()
        for who in self.withdrawn:
            assert mentions(project.folder, who) == []
        if not self.left:
            return
        mapped, n_withdrawn = self.map_back(project.folder, list(self.left)), 0
        for name, images in self.left.items():
            staying = {image for image in images if image.split("/")[0] not in self.withdrawn}
            assert set(mapped.table["image"][mapped.table["label"] == name]) == staying
            n_withdrawn += staying != images
            if staying == images:
                assert sha256_file(project.path(name)) == self.hashes[name]
            else:
                assert not list(self.root.glob(f"*/*/{name}"))
                assert not project.key["image"].isin(staying).any()
        assert mapped.withdrawn >= n_withdrawn


Lab.TestCase.settings = settings(max_examples=12, stateful_step_count=12, phases=[Phase.generate])
TestLab = pytest.mark.slow(Lab.TestCase)
