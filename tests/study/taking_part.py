"""What a participant does in a browser, for the tests that drive one."""

QUICK = {
    "display__fixation_ms": 0,
    "display__gap_ms": 0,
    "trials__blocks": 1,
    "trials__per_block": 4,
    "trials__practice": 0,
    "trials__catch": 0,
}
# A deadline makes a label study a timed one, in which each answer is final.
TIMED = QUICK | {"display__deadline_ms": 600_000}
# Present-absent has a trial of each class at least, so a single trial needs another paradigm.
SINGLE = TIMED | {"paradigm": "label", "trials__per_block": 1}
SMALL_PHONE = {"viewport": {"width": 360, "height": 560}, "has_touch": True, "is_mobile": True}
PHONE = {"viewport": {"width": 390, "height": 700}, "has_touch": True, "is_mobile": True}
AWAITING_ANSWER = """counter => document.body.dataset.screen == 'trial'
    && document.getElementById('counter').textContent.startsWith(counter)
    && ['stimulus', 'mask', 'response'].includes(document.getElementById('stage').dataset.phase)"""
AWAITING_LABEL = """place => document.body.dataset.screen == 'labelling'
    && document.getElementById('place').textContent.startsWith(place)
    && document.getElementById('labelling').dataset.ready == 'true'"""
GREYS = """() => [...document.querySelectorAll('.stimulus')].map(shown => {
    const context = document.createElement('canvas').getContext('2d');
    context.drawImage(shown, 0, 0, 1, 1);
    return context.getImageData(0, 0, 1, 1).data[0];
})"""


def begin(page):
    page.click("#consent .primary")
    page.click("#instructions .primary")


def shown_in(page, counter):
    """Wait for a trial's onset, and return the numbers of its images."""
    page.wait_for_function(AWAITING_ANSWER, arg=f"{counter} of")
    return [round(grey / 4) for grey in page.evaluate(GREYS)]


def answer_all(page, counters, key="1"):
    for counter in counters:
        shown_in(page, counter)
        page.keyboard.press(key)


def at_file(page, place):
    """Wait until the labelling page takes answers about a file, and return its picture's number."""
    page.wait_for_function(AWAITING_LABEL, arg=f"{place} of")
    return round(page.evaluate(GREYS.replace(".stimulus", "#media :is(img, video)"))[0] / 4)


def saved(page):
    page.wait_for_function("() => document.getElementById('saved').textContent == 'Saved'")


def number_of(name):
    return int(name.removeprefix("secret_")[:2])
