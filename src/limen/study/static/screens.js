// The pages of text. Whatever the study says is set as text, never as markup.

const KEY_NAMES = {
  space: "Space",
  enter: "Enter",
  arrowleft: "←",
  arrowright: "→",
  arrowup: "↑",
  arrowdown: "↓",
};
// Longer than the gap within a double click.
const DEAF_MS = 350;
let isHalted = false;

export const byId = (id) => document.getElementById(id);

export function element(tag, className = "", ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

export const isTouch = () => matchMedia("(hover: none) and (pointer: coarse)").matches;

export function keyCap(key) {
  return key ? element("kbd", "", KEY_NAMES[key] ?? key.toUpperCase()) : "";
}

/** Show one screen, and fill its `data-text` slots. A slot that is a div takes paragraphs. */
export function show(name, texts = {}) {
  if (isHalted) return;
  for (const section of document.querySelectorAll("section")) section.hidden = section.id !== name;
  for (const slot of byId(name).querySelectorAll("[data-text]")) {
    const text = texts[slot.dataset.text] ?? "";
    const paragraphs = text.split(/\n\s*\n/).filter(Boolean);
    slot.replaceChildren(
      ...(slot.tagName === "DIV" ? paragraphs.map((part) => element("p", "", part)) : [text]),
    );
  }
  document.body.dataset.screen = name;
  scrollTo(0, 0);
  // A screen reader begins a new page at its heading.
  const heading = byId(name).querySelector(".card h1");
  if (heading) Object.assign(heading, { tabIndex: -1 }).focus({ preventScroll: true });
}

/** Show a notice that nothing replaces. */
export function halt(texts) {
  show("notice", texts);
  isHalted = true;
}

/**
 * Show a screen, and return the value of the button that is pressed. For a moment its buttons do
 * nothing, so that the press that led here cannot dismiss it unread.
 */
export function ask(name, texts, options) {
  show(name, texts);
  return pressed(byId(name), options);
}

/** The same, for the buttons in one part of the screen that is shown. */
export async function pressed(part, { focus = true } = {}) {
  const buttons = part.querySelectorAll("button");
  for (const button of buttons) button.disabled = true;
  await new Promise((resolve) => setTimeout(resolve, DEAF_MS));
  for (const button of buttons) button.disabled = false;
  if (focus) buttons[0].focus({ preventScroll: true });
  return new Promise((resolve) => {
    for (const button of buttons) {
      button.onclick = (event) => {
        event.preventDefault();
        if (event.detail < 2 && (button.form?.reportValidity() ?? true)) resolve(button.value);
      };
    }
  });
}

export function instruct(study, trials, isResuming) {
  const target = study.questions[0].captions.length ? "button" : "picture";
  const legends = study.questions.flatMap(({ text, captions, keys }) => {
    const entries = keys.map((key, choice) => {
      const isUnsure = study.cannot_tell && choice === keys.length - 1;
      const caption = isUnsure ? "Cannot tell" : captions[choice];
      return element("li", "", keyCap(key), caption ? element("span", "", caption) : "");
    });
    const list = isTouch() && target === "picture" ? "" : element("ul", "", ...entries);
    return [element("p", "lead", text), list];
  });
  byId("legend").replaceChildren(...legends);
  const count = trials.filter((trial) => trial.block > 0).length;
  const more = study.questions[0].keys.includes("") ? " The arrow keys and Enter reach every answer." : "";
  const start = trials[0].block === 0 ? "Start the practice" : "Start";
  return ask("instructions", {
    ...study,
    length: isResuming ? `Welcome back: ${count} to go` : `${count} questions`,
    how: isTouch() ? `Tap a ${target} to answer.` : `Press a key to answer, or click a ${target}.${more}`,
    go: isResuming ? "Continue" : start,
  });
}

export function thank(result, observer) {
  const percent = (share) => `${Math.round(100 * share)}%`;
  const { others, others_mean: mean, others_below: below } = result;
  let comparison = "There is no other score to compare yours with yet.";
  if (others === 1) comparison = `The one other participant so far scored ${percent(mean)}.`;
  if (others > 1) {
    comparison = `The ${others} other participants averaged ${percent(mean)}.`;
    if (below) comparison += ` You scored higher than ${below} of them.`;
  }
  show("end", {
    score: percent(result.score),
    measure: result.measure === "accuracy" ? "correct" : "agreement with other people",
    unscored: result.unscored ? `Not counted: ${result.unscored} with no answer in time, or “cannot tell”.` : "",
    comparison,
    debrief: result.debrief,
    code: result.completion_code,
    observer,
  });
  const tallest = Math.max(1, ...result.histogram);
  const bars = result.histogram.map((count) => {
    const bar = element("div");
    bar.style.height = percent(count / tallest);
    return bar;
  });
  byId("histogram").replaceChildren(...bars);
  byId("histogram").style.setProperty("--score", percent(result.score));
  byId("result").hidden = result.score === null;
  byId("chart").hidden = !others;
  byId("completion").hidden = !result.completion_code;
  byId("removal").hidden = !observer;
}
