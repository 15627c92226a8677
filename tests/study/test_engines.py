"""The participant's tests again, in Firefox and in WebKit.

The stock builds speak WebDriver, so `DrivenPage` gives them the few calls of Playwright's that
these tests make.
"""

import os
import shutil
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from .test_labelling_page import (
    test_a_clip_can_be_paused_replayed_and_slowed,
    test_the_export_is_what_a_fumbling_labeller_last_saw,
)
from .test_questions import test_questions_follow_under_one_picture_and_survive_a_reload
from .test_runner import (
    test_a_stall_and_a_loss_of_focus_are_flagged,
    test_clips_play_and_take_labels_on_a_scale,
    test_present_absent_runs_from_consent_to_score,
    test_ten_ms_is_one_frame_and_the_real_duration_is_recorded,
)
from .test_staircases import test_the_browser_shows_what_was_chosen_and_resumes
from .test_tabs_and_devices import (
    test_a_second_person_starts_afresh_and_is_told_the_truth,
    test_the_keyboard_reaches_all_of_forty_classes,
)

pytestmark = pytest.mark.slow
__all__ = [
    "test_a_clip_can_be_paused_replayed_and_slowed",
    "test_a_second_person_starts_afresh_and_is_told_the_truth",
    "test_a_stall_and_a_loss_of_focus_are_flagged",
    "test_clips_play_and_take_labels_on_a_scale",
    "test_present_absent_runs_from_consent_to_score",
    "test_questions_follow_under_one_picture_and_survive_a_reload",
    "test_ten_ms_is_one_frame_and_the_real_duration_is_recorded",
    "test_the_browser_shows_what_was_chosen_and_resumes",
    "test_the_export_is_what_a_fumbling_labeller_last_saw",
    "test_the_keyboard_reaches_all_of_forty_classes",
]
KEYS = {
    "Space": " ",
    "Enter": "\ue007",
    "Tab": "\ue004",
    "ArrowLeft": "\ue012",
    "ArrowRight": "\ue014",
}
# The tests need only loopback, so Firefox looks up no name and calls none of its own services.
OFFLINE = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "app.normandy.enabled": False,
    "browser.region.network.url": "",
    "dom.push.connection.enabled": False,
    "extensions.systemAddon.update.enabled": False,
}
VISIBLE = """selector => {
    const found = document.querySelector(selector);
    return found?.getClientRects().length && !found.disabled ? found : null;
}"""


class DrivenPage:
    def __init__(self, driver):
        self._driver, self.keyboard = driver, self
        self.goto, self.reload = driver.get, driver.refresh

    def evaluate(self, function, arg=None):
        return self._driver.execute_script(f"return ({function})(arguments[0])", arg)

    def wait_for_function(self, function, arg=None):
        deadline = time.monotonic() + 30
        while not (found := self.evaluate(function, arg)):
            assert time.monotonic() < deadline, (function, arg, self.inner_text("body"))
            time.sleep(0.05)
        return found

    def wait_for_selector(self, selector):
        return self.wait_for_function(VISIBLE, selector)

    def is_visible(self, selector):
        return bool(self.evaluate(VISIBLE, selector))

    def inner_text(self, selector):
        return self.evaluate("selector => document.querySelector(selector).innerText", selector)

    def content(self):
        return self._driver.page_source

    def click(self, selector):
        self.wait_for_selector(selector).click()

    def dblclick(self, selector):
        from selenium.webdriver import ActionChains

        ActionChains(self._driver).double_click(self.wait_for_selector(selector)).perform()

    def press(self, key):
        from selenium.webdriver import ActionChains

        ActionChains(self._driver).send_keys(KEYS.get(key, key)).perform()


def required(program):
    return shutil.which(program) or pytest.skip(f"needs {program} on PATH")


@contextmanager
def firefox(home):
    from selenium import webdriver

    options = webdriver.FirefoxOptions()
    options.binary_location = required("firefox-esr" if shutil.which("firefox-esr") else "firefox")
    options.add_argument("--headless")
    options.preferences.update(OFFLINE)
    own = {"HOME": str(home), "MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"}
    service = webdriver.FirefoxService(required("geckodriver"), env=os.environ | own)
    with webdriver.Firefox(options=options, service=service) as driver:
        yield DrivenPage(driver)


@contextmanager
def webkit(home):
    from selenium import webdriver

    program, options = required("WebKitWebDriver"), webdriver.WebKitGTKOptions()
    options.binary_location = str(next(Path("/usr/lib").glob("**/webkit2gtk*/MiniBrowser")))
    options.add_argument("--automation")
    command = [required("Xvfb"), "-displayfd", "1", "-nolisten", "tcp"]
    command += ["-screen", "0", "1024x768x24"]
    with ExitStack() as stack:
        screen = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        stack.callback(screen.terminate)
        own = {"DISPLAY": f":{screen.stdout.readline().strip()}", "HOME": str(home)}
        # There is no graphics card, and painting by software is much cheaper than emulating one.
        own |= {"WEBKIT_DISABLE_COMPOSITING_MODE": "1", "NO_AT_BRIDGE": "1"}
        service = webdriver.WebKitGTKService(program, env=os.environ | own)
        yield DrivenPage(stack.enter_context(webdriver.WebKitGTK(options=options, service=service)))


@pytest.fixture(scope="module", params=[firefox, webkit])
def engine(request, tmp_path_factory):
    with request.param(tmp_path_factory.mktemp("home")) as page:
        yield page


@pytest.fixture
def open_page(engine):
    def open_(running, query=""):
        engine.goto(running.address + query)
        return engine

    yield open_
    engine.goto("about:blank")
