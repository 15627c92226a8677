"""Each recruiter's round trip, in a browser, from a local stand-in and back to it."""

import html
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest
from playwright.sync_api import expect

from limen.errors import InputError
from limen.study._design.recruiters import return_address
from limen.study._design.settings import Recruitment
from limen.study._monitoring.progress import summarise
from limen.workflows._measure.study import serve_study

from .taking_part import QUICK, SINGLE, answer_all, begin, shown_in


class StandIn(BaseHTTPRequestHandler):
    """Serves its server's `page` at /, and notes whatever else is asked of it."""

    def do_GET(self):
        url = urlsplit(self.path)
        if url.path not in ("/", "/favicon.ico"):
            self.server.received.append((self.command, url.path, dict(parse_qsl(url.query))))
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(self.server.page.encode() if url.path == "/" else b"<p id=done>Done</p>")

    def log_message(self, *_):
        pass


@pytest.fixture
def recruiter():
    with ThreadingHTTPServer(("127.0.0.1", 0), StandIn) as server:
        # Another host name makes it another site than the study's.
        server.origin, server.received = f"http://localhost:{server.server_port}", []
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        yield context.new_page()


def link_for(running):
    """Return the link that `serve` tells the researcher to give the recruiter."""

    def stop(links):
        printed.append(links.recruiter.replace(links.participant, running.address))
        raise KeyboardInterrupt

    printed = []
    serve_study(running.folder, port=0, on_ready=stop)
    return printed[0]


def follow(page, recruiter, link):
    recruiter.page = f'<a href="{html.escape(link)}">Take part</a>'
    page.goto(recruiter.origin)
    page.click("a")
    begin(page)
    answer_all(page, [1])
    page.click("#return a")
    page.wait_for_selector("#done")


def named(recruiter, **settings):
    return {f"recruitment__{key}": value for key, value in settings.items()} | {
        "recruitment__recruiter": recruiter
    }


def test_prolific_sends_three_ids_and_gets_its_code(make_study, run_study, recruiter, page):
    usual = return_address(Recruitment(recruiter="prolific", completion_code="C7XK"), "p")
    assert usual == "https://app.prolific.com/submissions/complete?cc=C7XK"
    redirect = usual.replace("https://app.prolific.com", recruiter.origin)
    running = run_study(make_study(**SINGLE, **named("prolific", redirect=redirect)))
    ids = {"PROLIFIC_PID": "5f3c", "STUDY_ID": "60d9", "SESSION_ID": "71e0"}
    follow(page, recruiter, re.sub(r"\{\{%(\w+)%\}\}", lambda m: ids[m[1]], link_for(running)))
    assert recruiter.received == [("GET", "/submissions/complete", {"cc": "C7XK"})]
    assert running.identified().filter(like="recruiter").to_numpy().tolist() == [list(ids.values())]


def test_sona_gets_each_persons_own_code_back(make_study, run_study, recruiter, page):
    credit = {"experiment_id": "12", "credit_token": "made-up"}
    redirect = f"{recruiter.origin}/webstudy_credit.aspx?{urlencode(credit)}&survey_code=XXXX"
    running = run_study(make_study(**SINGLE, **named("sona", redirect=redirect)))
    link = link_for(running)
    for code in ("30039", "77&x=1"):
        follow(page, recruiter, link.replace("%SURVEY_CODE%", code.replace("&", "%26")))
    assert recruiter.received == [
        ("GET", "/webstudy_credit.aspx", credit | {"survey_code": code})
        for code in ("30039", "77&x=1")
    ]
    assert "made-up" not in running.client.get("api/study").text
    assert running.join(recruiter_id="%SURVEY_CODE%").started.status_code == 409


def test_a_study_that_recruited_on_mturk_still_opens(make_study, run_study, edit, caplog):
    folder = make_study(**SINGLE)
    run_study(folder).join(recruiter_id="W1").answer(1)
    edit(folder, 'recruiter = ""', 'recruiter = "mturk"\norigins = ["https://work.example.org"]')
    running = run_study(folder)
    assert "Mechanical Turk has closed" in caplog.text
    assert list(running.identified()["recruiter_id"]) == ["W1"]
    page = running.client.get("api/study")
    assert page.json()["parameters"]["recruiter_id"] == "workerId"
    assert page.headers["content-security-policy"].endswith("frame-ancestors 'none'")


def test_whoever_declines_on_prolific_is_asked_to_return_it(make_study, run_study, open_page):
    running = run_study(make_study(**named("prolific", completion_code="C")))
    page = open_page(running, "?PROLIFIC_PID=a1")
    page.click("#consent [value=decline]")
    expect(page.locator("#notice")).to_contain_text("return your submission")


def test_in_a_lab_without_ids_the_next_person_consents_and_gets_no_code(
    make_study, run_study, open_page
):
    running = run_study(
        make_study(**QUICK | {"trials__per_block": 2}, **named("lab", completion_code="C0DE"))
    )
    page = open_page(running)
    begin(page)
    answer_all(page, [1])
    shown_in(page, 2)
    page.reload()
    begin(page)
    answer_all(page, [2])
    page.click("#return a")
    page.wait_for_selector("#consent")
    assert not page.is_visible("#earlier")
    assert "C0DE" not in page.content()
    assert len(summarise(running.store).participants) == 1


def test_people_take_turns_in_a_lab(make_study, run_study, open_page):
    running = run_study(
        make_study(**QUICK | {"trials__per_block": 2}, **named("lab", require_id=True))
    )
    page = open_page(running)

    def sign_in(name):
        page.wait_for_selector("#desk button:enabled")
        page.keyboard.type(name)
        page.keyboard.press("Enter")

    sign_in("P01")
    with page.expect_event("requestfinished", lambda sent: "trials/2/stimuli" in sent.url):
        begin(page)
    page.route("**/api/trials/1", lambda route: route.abort())
    answer_all(page, [1])
    shown_in(page, 2)
    page.reload()
    page.unroute("**/api/trials/1")
    sign_in("P02")
    begin(page)
    answer_all(page, (1, 2), key="0")
    page.click("#return a")
    assert list(running.identified()["recruiter_id"]) == ["P01", "P02", "P02"]
    sign_in("p02")
    expect(page.locator("#desk .warning")).to_contain_text("already finished")
    sign_in("P01")
    page.click("#instructions .primary")
    answer_all(page, [2])
    page.wait_for_selector("#end")
    assert list(running.export()["response"]) == ["face", "face", "nonface", "nonface"]


@pytest.mark.parametrize(
    ("query", "cause"), [("", "lacks your participant id"), ("?PROLIFIC_PID=a1", "already started")]
)
def test_an_id_is_refused_before_consent(make_study, run_study, open_page, query, cause):
    running = run_study(make_study(**named("prolific", completion_code="C")))
    running.join(recruiter_id="A1")
    assert running.join(recruiter_id="a1").started.status_code == 409
    expect(open_page(running, query).locator("#notice")).to_contain_text(cause)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (named("prolific"), "completion_code: give the code"),
        (named("sona", redirect="https://example.org/"), "client-side completion URL"),
        (named("lab", redirect="https://example.org/"), "nobody is sent elsewhere"),
        (named("mturk"), "should be '', 'prolific', 'sona' or 'lab'"),
    ],
)
def test_a_recruiter_who_could_not_pay_is_refused(make_study, settings, message):
    with pytest.raises(InputError, match=message):
        make_study(**settings)
