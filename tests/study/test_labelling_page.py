"""The labelling page, in a browser: slips, keys, clips, phones and screen readers."""

import random
import time

import pandas as pd
import pytest
from playwright.sync_api import expect

from limen.study import new_study_from_table, withdraw_from_study
from limen.study._monitoring.progress import summarise
from limen.trials import split_alternatives
from limen.workflows import invite_to_study

from .taking_part import QUICK, SMALL_PHONE, at_file, begin, number_of, saved

YES_NO = QUICK | {"paradigm": "label", "labelled": False, "answers__choices": ["yes", "no"]}
QUESTIONS = [
    {"name": "eyes", "text": "Are the eyes open?", "choices": ["open", "closed"]},
    {"name": "signs", "text": "Which signs?", "kind": "several", "choices": ["yawn", "nod"]},
    {"name": "tired", "text": "How tired?", "kind": "scale", "choices": [0, 1, 2, 3]},
]
SEVERAL = QUICK | {"paradigm": "label", "labelled": False, "questions": QUESTIONS}
SHEET = """() => [...document.querySelectorAll('#sheet fieldset')].map(field =>
    [...field.querySelectorAll('label:has(:checked) span')].map(span => span.textContent))"""
# The line is cut in the page itself, since only Chromium's driver can cut it from outside.
SET_LINE = """line => {
    window.online ??= window.fetch;
    const lost = () => Promise.reject(new TypeError('offline'));
    window.fetch = {
        up: online,
        down: lost,
        'loses replies': (...request) => online.apply(window, request).then(lost),
    }[line];
}"""


def option(question, place):
    return f"#sheet fieldset:nth-child({question}) label:nth-child({place})"


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def responses(running, page):
    saved(page)
    return list(running.export()["response"])


@pytest.mark.slow
@pytest.mark.parametrize("settings", [YES_NO, SEVERAL], ids=["one question", "three"])
def test_the_export_is_what_a_fumbling_labeller_last_saw(
    make_study, run_study, open_page, settings
):
    running = run_study(make_study(**settings))
    page, rng, last_shown = open_page(running), random.Random(4), {}
    sizes = [3] if settings is YES_NO else [3, 4, 5]
    begin(page)

    def look():
        """Note the present file's answers, and return its place, or None on the last page."""
        page.wait_for_function(
            """() => document.body.dataset.screen == 'end' || document.body.dataset.screen ==
            'labelling' && document.getElementById('labelling').dataset.ready == 'true'"""
        )
        if page.is_visible("#end"):
            return None
        place = int(page.inner_text("#place").split()[0])
        last_shown[at_file(page, place)] = page.evaluate(SHEET)
        return place

    def choose(click):
        question = rng.randrange(len(sizes))
        click(option(question + 1, rng.randrange(sizes[question]) + 1))

    def by_key():
        """One question's key turns the page, so the page is read as the key lands."""
        shown = at_file(page, place)
        key = rng.choice("12c")
        if len(sizes) == 1 and place == 4:
            return  # That would finish.
        press(page, key)
        if len(sizes) == 1:
            said = page.inner_text("#hint").removeprefix("Last answer: ")
            assert said == {"1": "yes", "2": "no", "c": "Cannot tell"}[key]
            last_shown[shown] = [[said]]

    def reload():
        choose(page.click)
        look()
        page.reload()
        page.wait_for_function(
            "() => ['instructions', 'end'].includes(document.body.dataset.screen)"
        )
        page.click("#revise" if page.is_visible("#end") else "#instructions .primary")

    deeds = {
        "click": lambda: choose(page.click),
        "slip": lambda: (choose(page.click), choose(page.click)),
        "double click": lambda: choose(page.dblclick),
        "key": by_key,
        "on": lambda: place == 4 or page.dblclick("#next"),
        "back": lambda: press(page, "ArrowLeft"),
        "offline": lambda: page.evaluate(SET_LINE, rng.choice(["down", "loses replies"])),
        "online": lambda: page.evaluate(SET_LINE, "up"),
        "reload": reload,
    }
    script = [*deeds, *["click", "key", "on"] * 3, "back", "slip"]
    # Opening a page needs a line, and so does a file that was never fetched.
    page.wait_for_function(
        "() => performance.getEntries().filter(e => /stimuli/.test(e.name)).length > 3"
    )
    for _ in range(2):
        for deed in rng.sample(script, len(script)):
            place = look()
            deeds[deed]()
            if deed == "reload":
                page.wait_for_function(
                    "() => performance.getEntries().filter(e => /stimuli/.test(e.name)).length > 3"
                )
    look()
    page.evaluate(SET_LINE, "up")
    while look():
        for question, ticked in enumerate(page.evaluate(SHEET), start=1):
            if not ticked:
                page.click(option(question, 1))
        look()
        press(page, "Enter")
        page.wait_for_function("() => document.getElementById('labelling').dataset.ready")

    table, words = running.export(), {"none": "None of these", "cannot tell": "Cannot tell"}
    exported = {
        number_of(image): [[words.get(n, n) for n in split_alternatives(cell)] for cell in cells]
        for image, cells in table.groupby("image")["response"]
    }
    assert exported == last_shown
    assert (len(table), table["observer"].nunique()) == (4 * len(sizes), 1)


def test_a_second_tap_corrects_the_first_and_a_slow_double_click_answers_nothing(
    make_study, run_study, open_page
):
    running = run_study(make_study(**YES_NO))
    page = open_page(running, **SMALL_PHONE)
    begin(page)
    at_file(page, 1)
    page.tap(option(1, 1))
    time.sleep(0.7)
    page.tap(option(1, 2))
    page.tap("#next")
    at_file(page, 2)
    time.sleep(0.5)  # Sooner, the browser would count a double tap, which the page passes over.
    page.tap("#next")
    expect(page.locator("#hint")).to_have_text("This question needs an answer.")
    assert responses(running, page) == ["no"]


def test_one_key_a_file_and_none_before_the_file_could_be_seen(
    make_study, run_study, open_page, clips
):
    running = run_study(make_study(**YES_NO, images=clips))
    page = open_page(running)
    begin(page)
    at_file(page, 1)
    page.evaluate("() => { window.now = performance.now(); performance.now = () => now; }")
    press(page, "1")
    page.wait_for_function("() => document.querySelector('video')?.currentTime > 0")
    page.evaluate("now += 700")
    press(page, "2")
    expect(page.locator("#hint")).to_contain_text("Too soon")
    page.evaluate("delete performance.now")
    page.wait_for_function("() => performance.now() > now + 100")
    assert responses(running, page) == ["yes"]
    for place, key in ((2, "ArrowLeft"), (1, "2"), (2, "1"), (3, "c")):
        at_file(page, place)
        press(page, key)
    page.click("#revise")
    at_file(page, 3)
    press(page, "1")
    page.wait_for_selector("#end")
    assert responses(running, page) == ["no", "yes", "yes"]


def test_a_number_is_typed_as_it_is(make_study, run_study, open_page):
    scale = {"answers__choices": list(range(11)), "answers__ordinal": True}
    running = run_study(make_study(**YES_NO | scale))
    page = open_page(running)
    begin(page)
    for place, keys in enumerate([["3"], ["1", "0"], ["1", "Enter"], ["0"]], start=1):
        at_file(page, place)
        press(page, *keys)
    assert responses(running, page) == ["3", "10", "1", "0"]


def test_keys_do_what_they_do_on_any_form(make_study, run_study, open_page):
    running = run_study(make_study(**SEVERAL))
    page = open_page(running)
    begin(page)
    at_file(page, 1)
    press(page, "Tab", "Space", "ArrowDown", "Tab", "Tab", "Space", "Enter", "3", "Enter")
    at_file(page, 2)
    press(page, "1", "1", "2", "1", "ArrowDown", "0", "ArrowUp", "ArrowUp", "c", "n", "Enter")
    at_file(page, 3)
    assert responses(running, page) == ["closed", "nod", "3", "cannot tell", "none", "0"]


def test_a_clip_can_be_paused_replayed_and_slowed(make_study, run_study, open_page, clips):
    page = open_page(run_study(make_study(**YES_NO, images=clips)))

    def clip(condition):
        page.wait_for_function(
            f"() => (clip => {condition})(document.querySelector('#media video'))"
        )

    begin(page)
    at_file(page, 1)
    press(page, "s", "s")
    clip("clip.playbackRate == 0.25 && clip.currentTime > 0.2")
    press(page, "Space")
    clip("clip.paused")
    press(page, "r")
    clip("!clip.paused && clip.currentTime < 0.2")
    press(page, "1")
    at_file(page, 2)
    clip("clip.playbackRate == 0.25 && !clip.paused")


def test_a_clip_and_eight_choices_fit_a_small_phone(make_study, run_study, open_page, clips):
    signs = [
        "yawning",
        "nodding off",
        "smiling",
        "frowning",
        "blinking",
        "looking away",
        "talking",
        "squinting",
    ]
    asked = SEVERAL | {"questions": [QUESTIONS[1] | {"choices": signs}]}
    page = open_page(run_study(make_study(**asked, images=clips)), **SMALL_PHONE)
    begin(page)
    at_file(page, 1)
    assert page.locator("#media video").bounding_box()["height"] >= 170
    for selector in ("#next", "#back", "#slow", *(option(1, place) for place in range(1, 11))):
        expect(page.locator(selector)).to_be_in_viewport(ratio=0.99)


def test_someone_who_comes_back_is_the_same_labeller_with_new_files(
    make_study, run_study, open_page
):
    settled = {"collection__lead": 2, "collection__close_when_done": True, "trials__per_block": 1}
    running = run_study(make_study(**YES_NO | settled))
    page = open_page(running)
    begin(page)
    for place in (1, 2, 3):
        at_file(page, place)
        press(page, "1")
        page.wait_for_selector("#end")
        assert not page.is_visible("#result")
        page.reload()
        page.click("#more")
    table = running.export()
    assert (table["observer"].nunique(), table["image"].nunique()) == (1, 3)


def test_a_personal_link_goes_on_in_another_browser(make_study, run_study, open_page):
    running = run_study(make_study(**YES_NO))
    link = invite_to_study(running.folder, ["first"], url=running.address)["first"]
    expect(open_page(running).locator("#notice")).to_contain_text("by invitation")
    page = open_page(running, link.removeprefix(running.address))
    begin(page)
    at_file(page, 1)
    press(page, "2")
    saved(page)
    page = open_page(running, link.removeprefix(running.address))
    page.click("#instructions .primary")
    at_file(page, 2)
    press(page, "ArrowLeft")
    at_file(page, 1)
    assert page.evaluate(SHEET) == [["no"]]
    assert [row.recruiter_id for row in summarise(running.store).participants] == ["first"]


def test_an_open_page_stops_showing_withdrawn_files(make_study, run_study, open_page):
    running = run_study(make_study(**YES_NO))
    page = open_page(running)
    with page.expect_request("**/api/session") as started:
        begin(page)
    at_file(page, 1)
    plan = running.store.find(started.value.headers["authorization"].split()[1]).plan
    withdraw_from_study(running.folder, [plan[1].image, plan[2].image])
    press(page, "1")
    saved(page)
    assert at_file(page, 2) == number_of(plan[3].image)
    press(page, "2")
    page.wait_for_selector("#end")
    assert list(running.export()["image"]) == [plan[0].image, plan[3].image]


def test_pairs_without_right_answers_can_be_corrected(make_study, run_study, open_page):
    running = run_study(make_study("pairs", labelled=False, **QUICK))
    page = open_page(running)
    begin(page)
    first = at_file(page, 1)
    press(page, "2")
    at_file(page, 2)
    press(page, "ArrowLeft")
    at_file(page, 1)
    press(page, "1")
    assert list(map(number_of, responses(running, page))) == [first]


@pytest.mark.slow
@pytest.mark.parametrize("device", [SMALL_PHONE, {}], ids=["phone", "desktop"])
def test_axe_finds_no_serious_fault_on_any_page(run_study, open_page, write_clip, tmp_path, device):
    from axe_playwright_python.sync_playwright import Axe

    names = [f"secret_{number}.mp4" for number in (10, 20, 30, 40)]
    for name in names:
        write_clip(tmp_path / name, 4 * number_of(name), "libx264")
    table = pd.DataFrame({"image": names, "role": ["example", "practice", "main", "main"]})
    table["truth_eyes"] = ["closed", "closed", "", ""]
    settings = {"questions": QUESTIONS, "trials.per_block": 1, "recruitment.completion_code": "C"}
    files, out = {name: tmp_path / name for name in names}, tmp_path / "study"
    running = run_study(
        new_study_from_table("label", table, files, out=out, settings=settings).folder
    )
    page, faults = open_page(running, **device), {}

    def check(selector):
        page.wait_for_selector(selector)
        found = Axe().run(page).response["violations"]
        faults[selector] = [
            (f["id"], f["nodes"][0]["html"])
            for f in found
            if f["impact"] in ("serious", "critical")
        ]

    check("#consent .primary:enabled")
    page.click("#consent .primary")
    check(".examples video")
    assert page.inner_text(".examples figcaption") == "closed"
    page.click("#instructions .primary")
    at_file(page, "Practice 1")
    check("#labelling")
    assert (
        page.evaluate("document.activeElement.querySelector('legend').textContent")
        == QUESTIONS[0]["text"]
    )
    press(page, "1", "1", "Enter", "2", "Enter")
    check("#hint[data-verdict=wrong]:has-text('The answer is: closed')")
    press(page, "Enter")
    at_file(page, 1)
    press(page, "1", "n", "Enter", "2", "Enter")
    check("#more:enabled")
    invite_to_study(running.folder, ["first"])
    page = open_page(running, **device)
    check("#notice")
    page.goto(f"{running.address}researcher")
    check("input")
    page.goto(f"{running.address}researcher?token={running.token}")
    check(".tiles")
    assert {selector: found for selector, found in faults.items() if found} == {}


def test_the_next_clip_plays_without_waiting_for_the_server(
    make_study, run_study, open_page, clips
):
    page, held = open_page(run_study(make_study(**YES_NO, images=clips))), []
    begin(page)
    page.wait_for_function(
        "() => performance.getEntries().filter(e => /stimuli/.test(e.name)).length > 2"
    )
    page.route("**/api/**", lambda route: held.append(route))
    for place in (1, 2):
        at_file(page, place)
        press(page, "1")
    at_file(page, 3)
    assert {route.request.method for route in held} == {"PUT"}
    page.unroute_all(behavior="ignoreErrors")
