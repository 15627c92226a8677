"""What participants do to a page: second tabs, double clicks, other keyboards and small screens."""

import math

import pytest
from playwright.sync_api import expect

from limen.study import withdraw_from_study
from limen.study._monitoring.progress import summarise

from .taking_part import PHONE, QUICK, SINGLE, TIMED, answer_all, at_file, begin, saved, shown_in

pytestmark = pytest.mark.slow
LABELS = {"labelled": False, "answers__choices": ["cat", "dog"]}


def second_tab(page):
    other = page.context.new_page()
    other.goto(page.url)
    return other


def restart_under(page, old, new):
    """Answer the page from another server, as if its own had been restarted."""

    def forward(route):
        route.fulfill(response=route.fetch(url=route.request.url.replace(old.address, new.address)))

    page.route("**/api/**", forward)


@pytest.mark.parametrize("consent_changes", [False, True])
def test_an_open_consent_page_takes_up_a_new_design(
    make_study, run_study, open_page, edit, consent_changes
):
    old = run_study(make_study(**SINGLE | LABELS))
    page = open_page(old)
    page.wait_for_selector("#consent")
    edit(old.folder, "\nversion = 1", "\nversion = 2")
    edit(old.folder, '["cat"', '["bird", "cat"')
    if consent_changes:
        edit(old.folder, "You will look", "Now you will look")
    new = run_study(old.folder)
    restart_under(page, old, new)
    if consent_changes:
        page.click("#consent .primary")
        expect(page.locator("#consent")).to_contain_text("Now you will look")
        assert summarise(new.store).participants == []
    begin(page)
    shown_in(page, 1)
    page.click("#answers :text('cat')")
    page.wait_for_selector("#end")
    assert list(new.export()["response"]) == ["cat"]


def test_a_raised_version_keeps_the_code_of_someone_who_finished(
    make_study, run_study, open_page, edit
):
    old = run_study(make_study(**SINGLE, recruitment__completion_code="C0DE"))
    page = open_page(old, "?PROLIFIC_PID=A1")
    begin(page)
    answer_all(page, [1])
    page.wait_for_selector("#end")
    edit(old.folder, "\nversion = 1", "\nversion = 2")
    restart_under(page, old, run_study(old.folder))
    page.reload()
    expect(page.locator("#completion code")).to_have_text("C0DE")


def test_an_edit_before_any_answer_gives_a_fresh_start(make_study, run_study, open_page, edit):
    old = run_study(make_study(**QUICK | LABELS, paradigm="label"))
    page = open_page(old)
    begin(page)
    at_file(page, 1)
    edit(old.folder, '["cat"', '["bird", "cat"')
    new = run_study(old.folder)
    restart_under(page, old, new)
    page.keyboard.press("1")
    page.click("#pause .primary")
    begin(page)
    at_file(page, 1)
    page.keyboard.press("1")
    saved(page)
    assert list(new.export()["response"]) == ["bird"]


def test_a_timed_study_passes_over_withdrawn_files(make_study, run_study, open_page):
    running = run_study(make_study(**QUICK))
    page = open_page(running)
    with page.expect_request("**/api/session") as started:
        page.click("#consent .primary")
    page.wait_for_selector("#instructions")
    plan = running.store.find(started.value.headers["authorization"].split()[1]).plan
    withdraw_from_study(running.folder, [plan[2].image])
    page.click("#instructions .primary")
    answer_all(page, [1])
    shown_in(page, 2)
    page.wait_for_function("() => Object.values(localStorage)[0].includes('\"unsent\":{}')")
    answer_all(page, (2, 4))
    page.wait_for_selector("#end")
    assert list(running.export()["trial"]) == ["1", "2", "4"]


def test_of_two_tabs_one_gives_way_and_the_session_goes_on(make_study, run_study, open_page):
    running = run_study(make_study(**QUICK | {"trials__per_block": 3}))
    first = open_page(running, "?PROLIFIC_PID=A1")
    second = second_tab(first)
    second.wait_for_selector("#consent")
    first.bring_to_front()  # A tab in the background draws no frames.
    begin(first)
    answer_all(first, [1])
    shown_in(first, 2)
    second.bring_to_front()
    begin(second)
    expect(first.locator("#notice")).to_contain_text("open in another tab")
    first.keyboard.press("1")
    answer_all(second, [2], key="0")
    shown_in(second, 3)
    first.bring_to_front()
    first.goto(first.url.replace("A1", "a1"))
    expect(second.locator("#notice")).to_contain_text("open in another tab")
    first.click("#instructions .primary")
    answer_all(first, [3])
    first.wait_for_selector("#end")
    table = running.export()
    assert list(table["response"]) == ["face", "nonface", "face"]
    assert len(summarise(running.store).participants) == 1


def test_an_answer_that_came_second_is_not_called_saved(make_study, run_study, open_page):
    running = run_study(make_study(**SINGLE))
    page = open_page(running)
    with page.expect_request("**/api/session") as started:
        begin(page)
    own = {"Authorization": started.value.headers["authorization"]}
    running.client.put("api/trials/1", json={"choice": 1}, headers=own).raise_for_status()
    answer_all(page, [1])
    expect(page.locator("#notice")).to_contain_text("open in another tab")


def test_blocked_storage_is_warned_of_before_the_start(make_study, run_study, open_page):
    running = run_study(make_study(**SINGLE))
    page = open_page(running)
    page.wait_for_selector("#consent")
    assert not page.is_visible("#no-storage")
    page.add_init_script(
        "Object.defineProperty(window, 'localStorage', {get() { throw new DOMException() }})"
    )
    page.reload()
    page.wait_for_selector("#no-storage")
    begin(page)
    answer_all(page, [1])
    page.wait_for_selector("#end")


def test_a_double_click_skips_nothing_and_the_end_waits(make_study, run_study, open_page):
    leaving = {"recruitment__completion_code": "C0DE", "recruitment__redirect": "http://localhost/"}
    texts = {"consent": "Agree.", "instructions": "Read.", "debrief": "Many words. " * 300}
    running = run_study(make_study(**SINGLE, **leaving, **texts))
    page = open_page(running, **PHONE)
    page.clock.install()
    page.click("#consent .primary")
    box = page.wait_for_selector("#instructions .primary").bounding_box()
    page.wait_for_selector("#instructions .primary:enabled")
    # A second click counts as such however late it is, and wherever the button has gone.
    page.mouse.move(box["x"] + 9, box["y"] + 9)
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    assert page.is_visible("#instructions")
    page.click("#instructions .primary")
    answer_all(page, [1])
    expect(page.locator("#completion code")).to_be_in_viewport(ratio=1)
    page.clock.fast_forward(600_000)
    assert page.inner_text("#completion code") == "C0DE"
    assert page.get_attribute("#return a", "href") == "http://localhost/"


def test_a_second_person_starts_afresh_and_is_told_the_truth(make_study, run_study, open_page):
    settings = LABELS | {"recruitment__completion_code": "C0DE", "trials__per_block": 2}
    folder = make_study("label", **TIMED | settings)
    rows = (folder / "stimuli.csv").read_text().splitlines(keepends=True)
    (folder / "stimuli.csv").write_text("".join(rows[:3]))
    running = run_study(folder)
    page = open_page(running)
    begin(page)
    answer_all(page, (1, 2))
    page.wait_for_selector("#end")
    first = page.inner_text("#removal code")
    page.reload()
    page.click("#earlier")
    assert "C0DE" in page.inner_text("#end")
    assert first not in page.content()

    page.reload()
    begin(page)
    answer_all(page, [1])
    answer_all(page, [2], key="2")
    page.wait_for_selector("#end")
    assert not page.is_visible("#result")  # Two answers are too few for a figure.
    assert first not in page.content()

    page.reload()
    begin(page)
    answer_all(page, [1])
    shown_in(page, 2)
    page.reload()
    page.click("#someone-else")
    begin(page)
    shown_in(page, 1)
    assert len(summarise(running.store).participants) == 4


def test_keys_count_by_position_only_without_latin_letters(make_study, run_study, open_page):
    running = run_study(make_study(**QUICK | {"trials__per_block": 2}, answers__keys=["f", "j"]))
    page = open_page(running)
    begin(page)
    russian, dvorak = [("а", "KeyF")], [("u", "KeyF"), ("j", "KeyC")]
    for counter, presses in enumerate([russian, dvorak], start=1):
        shown_in(page, counter)
        for key, code in presses:
            page.dispatch_event("body", "keydown", {"key": key, "code": code})
    page.wait_for_selector("#end")
    assert list(running.export()["response"]) == ["face", "nonface"]


def test_a_server_that_hangs_in_practice_is_noted(make_study, run_study, open_page):
    page, held = open_page(run_study(make_study(**SINGLE | {"trials__practice": 1}))), []
    page.route("**/api/trials/1", lambda route: held.append(route))
    begin(page)
    answer_all(page, ["Practice 1"])
    expect(page.locator("#waiting")).to_have_css("opacity", "1", timeout=10_000)
    held[0].continue_()
    page.wait_for_selector("#pause")


def test_a_clip_that_may_not_start_waits_for_a_tap(
    make_study, run_study, open_page, write_clip, tmp_path
):
    write_clip(tmp_path / "clips" / "secret_10.mp4", 40, "libx264")
    running = run_study(make_study("label", **TIMED | LABELS, images=tmp_path / "clips"))
    page = open_page(running, **PHONE)
    page.evaluate(
        """() => {
        const play = HTMLMediaElement.prototype.play;
        HTMLMediaElement.prototype.play = function () {
            if (window.event?.type == 'click') return play.call(this);
            return Promise.reject(new DOMException('', 'NotAllowedError'));
        };
    }"""
    )
    begin(page)
    page.wait_for_selector("#play")
    page.tap("[data-choice='0']")
    page.tap("#play")
    page.wait_for_function("() => document.querySelector('video').currentTime > 0")
    page.tap("[data-choice='1']")
    page.wait_for_selector("#end")
    assert list(running.export()["response"]) == ["dog"]


BROKEN_WORDS = r"""() => [...document.querySelectorAll('#answers span')].flatMap(span =>
    [...span.textContent.matchAll(/\S+/g)].filter(word => {
        const range = new Range();
        range.setStart(span.firstChild, word.index);
        range.setEnd(span.firstChild, word.index + word[0].length);
        return range.getClientRects().length > 1;
    }).map(word => word[0]))"""


def test_a_long_scale_is_readable_on_a_phone(make_study, run_study, open_page):
    sides = ["Completely", "Moderately", "Somewhat"]
    steps = [f"{word} uncomfortable" for word in sides] + ["Neither"]
    steps += [f"{word} comfortable" for word in reversed(sides)]
    scale = {"labelled": False, "answers__choices": steps, "answers__ordinal": True}
    page = open_page(run_study(make_study("label", **TIMED | scale)), **PHONE)
    begin(page)
    shown_in(page, 1)
    assert page.evaluate(BROKEN_WORDS) == []
    for selector in (".stimulus", *(f"[data-choice='{choice}']" for choice in range(8))):
        expect(page.locator(selector)).to_be_in_viewport(ratio=0.99)


def test_the_keyboard_reaches_all_of_forty_classes(make_study, run_study, open_page):
    classes = {"answers__choices": [f"class {n}" for n in range(40)], "trials__per_block": 2}
    running = run_study(make_study("label", **TIMED | LABELS | classes))
    page = open_page(running)
    begin(page)
    for counter, keys in enumerate([["ArrowLeft"] * 2, ["ArrowRight"] + ["Tab"] * 37], start=1):
        shown_in(page, counter)
        for key in (*keys, "Enter"):
            page.keyboard.press(key)
    page.wait_for_selector("#end")
    assert list(running.export()["response"]) == ["class 39", "class 37"]


@pytest.mark.parametrize("way", ["fixed", "typed", "blind spot"])
def test_a_stimulus_has_the_stated_visual_angle(make_study, run_study, open_page, way):
    angle = {"display__size_deg": 6, "display__distance_cm": 20 * (way == "fixed")}
    running = run_study(make_study(**SINGLE, **angle))
    page = open_page(running, device_scale_factor=2)
    begin(page)
    page.fill("#scale input", "428")  # 50 pixels a centimetre
    assert page.locator("#bank-card").bounding_box()["width"] == 428
    page.click("#scale .primary")
    if way == "typed":
        page.fill("#distance input", "20")
        page.click("#distance [value=typed]")
    elif way == "blind spot":
        page.evaluate(
            """gap => (function look() {
            const [dot, square] = [...sweep.children].map(each => each.getBoundingClientRect());
            if (square.x - dot.x >= gap) document.querySelector('#blind-spot button').click();
            if (document.body.dataset.screen != 'trial') requestAnimationFrame(look);
        })()""",
            50 * 20 * math.tan(math.radians(13.5)),
        )
        page.click("#distance .primary")
    shown_in(page, 1)
    width_cm = page.locator(".stimulus").bounding_box()["width"] / 50
    page.keyboard.press("1")
    page.wait_for_selector("#end")
    (row,) = running.export().to_dict("records")
    distance = float(row["distance_cm"])
    assert distance == pytest.approx(20, rel=0.2 * (way == "blind spot"))
    assert 2 * math.degrees(math.atan(width_cm / 2 / distance)) == pytest.approx(6, abs=0.05)
    assert float(row["shown_deg"]) == pytest.approx(6, abs=0.05)
