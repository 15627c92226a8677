"""A release of drawn faces, and scripted stand-ins for the people who would take its studies."""

import shutil
from contextlib import contextmanager

import pandas as pd
import pytest

from limen.study._design.study import load_study
from limen.study._monitoring.rehearsal import serving_in_thread
from limen.study._server.serve import open_store
from limen.workflows import protect

AWAITING_ANSWER = """counter => document.body.dataset.screen == 'trial'
    && document.getElementById('counter').textContent.startsWith(counter + ' of')
    && ['stimulus', 'response'].includes(document.getElementById('stage').dataset.phase)
    || document.getElementById('place').textContent.startsWith(counter + ' of')
    && document.getElementById('labelling').dataset.ready == 'true'"""
# A script sees a file at once, so the labelling page's clock may run a hundred times as fast.
FAST_CLOCK = """{
    const [now, after] = [performance.now.bind(performance), setTimeout];
    performance.now = () => 100 * now();
    window.setTimeout = (action, ms) => after(action, ms / 100 + 1);
}"""
PIXELS = """side => [
    ...document.querySelectorAll('.stimulus, #media :is(img, video)')
].map(shown => {
    const context = new OffscreenCanvas(side, side).getContext('2d');
    context.drawImage(shown, 0, 0, side, side);
    return [...context.getImageData(0, 0, side, side).data].filter((_, at) => at % 4 == 0);
})"""
# Whatever is shown must lie on the screen, in type that can be read.
FAULTS = """() => [...document.querySelectorAll('main :is(td, p, li, img, .matcher > *)')]
    .filter(each => each.checkVisibility() && (
        each.getBoundingClientRect().right > innerWidth + 1
        || parseFloat(getComputedStyle(each).fontSize) < 10))
    .map(each => each.outerHTML.slice(0, 80))"""


@pytest.fixture
def page_faults(browser):
    """Return a function that lists what cannot be read of a page, on a phone or on paper."""

    def look(file):
        found = []
        for width, media in ((390, "screen"), (700, "print")):
            with browser.new_page(viewport={"width": width, "height": 800}) as page:
                page.emulate_media(media=media)
                page.goto(file.as_uri())
                found += page.evaluate(FAULTS)
        return found

    return look


@pytest.fixture(scope="session")
def protected_once(drawn_faces, tmp_path_factory):
    out = tmp_path_factory.mktemp("release") / "out"
    result = protect(
        drawn_faces / "images",
        labels=drawn_faces / "labels.csv",
        keep="smile",
        hide=["person", "glasses"],
        person="person",
        rank=1,
        tolerance=0.3,
        out=out,
        jobs=1,
    )
    assert result.audit.verdict == "pass"
    return out


@pytest.fixture
def release_copy(protected_once, tmp_path):
    return shutil.copytree(protected_once, tmp_path / "out")


@pytest.fixture(scope="session")
def read():
    return lambda path: pd.read_csv(path, dtype=str, keep_default_na=False)


@pytest.fixture
def take_in_browser(browser):
    """Return a function that takes a study once; `decide` maps the pixels shown to a key.

    For several questions, it gives all the keys for a file.
    """

    @contextmanager
    def served(folder):
        with (
            open_store(load_study(folder), None) as store,
            serving_in_thread(store, "a-token-for-the-tests") as address,
            browser.new_context() as context,
        ):
            page = context.new_page()
            if store.study.is_labelling:
                page.add_init_script(FAST_CLOCK)
            page.goto(address)
            yield page

    def take(folder, decide, *, side=16):
        study = load_study(folder)
        with served(folder) as page:
            page.click("#consent .primary")
            page.click("#instructions .primary")
            for counter in range(1, sum(study.quotas.values()) + 1):
                page.wait_for_function(AWAITING_ANSWER, arg=counter)
                keys = decide(page.evaluate(PIXELS, side))
                for key in keys if study.settings.questions else [keys]:
                    page.keyboard.press(key)
            page.wait_for_selector("#end")

    return take
