"""Synthetic stimuli and running studies. Image `n` is flat grey at level 4n, so pixels name it."""

import secrets
import sqlite3
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import pytest

from limen.io import write_image
from limen.study._design.study import load_study
from limen.study._monitoring.rehearsal import serving_in_thread
from limen.study._server.serve import open_store
from limen.study._storage.store import Store
from limen.workflows._measure.study import export_study, new_study

N_IMAGES = 36
RESEARCHER_TOKEN = "a-token-for-the-tests"


@pytest.fixture(scope="session")
def sources(tmp_path_factory):
    """`images` and `labels.csv`: 12 faces and 24 others, of 18 people, at 2 levels."""
    folder = tmp_path_factory.mktemp("sources")
    names = [f"secret_{n:02d}.{'png' if n % 3 else 'bmp'}" for n in range(N_IMAGES)]
    for n, name in enumerate(names):
        write_image(folder / "images" / name, np.full((24, 24), 4 * n, np.uint8))
    pd.DataFrame(
        {
            "image": names,
            "label": ["nonface" if n % 3 else "face" for n in range(N_IMAGES)],
            "person": [f"{n // 2:03d}" for n in range(N_IMAGES)],
            "level": [("0.1", "0.3")[n % 2] for n in range(N_IMAGES)],
        }
    ).to_csv(folder / "labels.csv", index=False)
    return folder


@pytest.fixture
def make_study(sources, tmp_path):
    """Return a function that makes a study; `a__b=1` sets the key `a.b`."""

    def make(paradigm="present-absent", *, labelled=True, images=None, **settings):
        return new_study(
            paradigm,
            images or sources / "images",
            labels=sources / "labels.csv" if labelled else None,
            out=tmp_path / f"study-{secrets.token_hex(3)}",
            settings={key.replace("__", "."): value for key, value in settings.items()},
            jobs=1,
        ).folder

    return make


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request):
    return request.getfixturevalue("postgres_url") if request.param == "postgres" else None


class Participant:
    """Takes part through HTTP, and can look up the plan that the server keeps to itself."""

    def __init__(self, running, token=None, **arrival):
        self._running, self.token = running, token or secrets.token_hex(24)
        self.started = self.request("PUT", "api/session", json=arrival)

    def request(self, method, path, **options):
        headers = {"Authorization": f"Bearer {self.token}"}
        return self._running.client.request(method, path, headers=headers, **options)

    @property
    def plan(self):
        return self._running.store.find(self.token).plan

    def answer(self, number, choice=0, **fields):
        frames = round(self.started.json()["trials"][number - 1]["duration_ms"] * 0.06)
        shown = {"frames_shown": frames, "refresh_hz": 60, "shown_ms": frames / 0.06}
        body = {"choice": choice, "rt_ms": 500, **shown, **fields}
        return self.request("PUT", f"api/trials/{number}", json=body)

    def finish(self, choose=lambda trial: trial.answers.index(trial.truth), **fields):
        for number, trial in enumerate(self.plan, start=1):
            self.answer(number, choose(trial), **fields).raise_for_status()
        return self.request("POST", "api/finish").json()


@dataclass
class Running:
    folder: Path
    url: str | None
    store: Store
    address: str
    client: httpx.Client
    token: str = RESEARCHER_TOKEN

    def join(self, **arrival):
        return Participant(self, **arrival)

    def export(self, **options):
        out = self.folder.parent / "trials.csv"
        export_study(self.folder, out=out, database=self.url, force=True, **options)
        return pd.read_csv(out, dtype=str, keep_default_na=False)

    def identified(self):
        """Return the export, joined to the file for payment."""
        table, path = self.export(), self.folder.parent / "trials-payment.csv"
        return table.merge(
            pd.read_csv(path, dtype=str, keep_default_na=False), on="observer", how="left"
        ).fillna("")


@pytest.fixture
def run_study():
    """Return a function that serves a study on a loopback port until the test ends."""
    with ExitStack() as stack:

        def run(folder, url=None, *, pilot=False):
            store = stack.enter_context(open_store(load_study(folder, pilot=pilot), url))
            address = stack.enter_context(serving_in_thread(store, RESEARCHER_TOKEN))
            client = httpx.Client(base_url=address, trust_env=False, verify=False, timeout=60)
            return Running(folder, url, store, address, stack.enter_context(client))

        yield run


@pytest.fixture(scope="session")
def write_clip():
    """Return a function that writes a short flat grey clip with a telling title."""
    import av

    def write(path, grey, codec):
        path.parent.mkdir(exist_ok=True)
        with av.open(str(path), "w") as clip:
            clip.metadata["title"] = "secret title"
            stream = clip.add_stream(codec, rate=10, width=32, height=32, pix_fmt="yuv420p")
            frame = av.VideoFrame.from_ndarray(np.full((32, 32, 3), grey, np.uint8), "rgb24")
            for index in range(5):
                frame.pts = index
                clip.mux(stream.encode(frame))
            clip.mux(stream.encode())

    return write


@pytest.fixture(scope="session")
def edit():
    """Return a function that replaces the first `old` in one of a study's files."""

    def replace(folder, old, new, name="study.toml"):
        text = (folder / name).read_text("utf-8")
        assert old in text
        (folder / name).write_text(text.replace(old, new, 1), "utf-8")

    return replace


@pytest.fixture
def read_only_sqlite(monkeypatch):
    """Return a function after which a study's file opens read-only, even for root."""
    connect = sqlite3.dbapi2.connect

    def protect(folder):
        def connect_protected(path, **options):
            mode = "ro" if Path(path).parent == folder else "rwc"
            return connect(f"file:{path}?mode={mode}", uri=True, **options)

        monkeypatch.setattr(sqlite3.dbapi2, "connect", connect_protected)

    return protect


@pytest.fixture
def open_page(browser):
    contexts, errors = [], []

    def open_(running, query="", **device):
        contexts.append(browser.new_context(**device))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.on("dialog", lambda dialog: dialog.accept())
        page.on("request", lambda sent: running.address in sent.url or errors.append(sent.url))
        page.goto(running.address + query)
        return page

    yield open_
    for context in contexts:
        context.close()
    assert not [error for error in errors if not str(error).startswith("blob:")]


@pytest.fixture
def clips(write_clip, tmp_path):
    for number in (10, 30, 50):
        write_clip(tmp_path / "clips" / f"secret_{number}.mp4", 4 * number, "libx264")
    return tmp_path / "clips"
