// A labeller's instructions: the questions, the examples of each answer, and the keys.

import { ask, byId, element, isTouch, keyCap } from "./screens.js";
import { optionsOf } from "./sheet.js";
import { decode } from "./shelf.js";

/** Fill the page of instructions once. Return a function that shows it, and waits for its button. */
export function prepareGuide(study, session, examples) {
  const legends = study.questions.flatMap((question, number) => {
    const options = optionsOf(study, question).map((caption, place) => {
      const key = question.keys[place];
      return element("li", "", key === caption ? "" : keyCap(key), element("span", "", caption));
    });
    const own = examples.filter((example) => example.answers[number]);
    const order = (example) => question.captions.indexOf(example.answers[number]);
    own.sort((a, b) => order(a) - order(b));
    const figures = own.map((example) => figure(session, example.number, example.answers[number]));
    return [
      element("h2", "lead", question.text),
      options.length ? element("ul", "", ...options) : "",
      own.length ? element("div", "examples", ...figures) : "",
    ];
  });
  byId("legend").replaceChildren(...legends);
  byId("shortcuts").replaceChildren(...(isTouch() ? [] : shortcuts(study)));
  const way = isTouch() ? "Tap an answer, and then Next." : "Press an answer’s key, or click it and then Next.";
  const how = `${way} You can go back and change any answer, or stop and come back later.`;
  return (length, go) => ask("instructions", { ...study, length, how, go });
}

function figure(session, number, answer) {
  const made = element("figure", "", element("figcaption", "", answer));
  const fill = async () => {
    const medium = await decode(await session.call("GET", `api/examples/${number}`, { media: true }));
    const isClip = medium instanceof HTMLVideoElement;
    medium.setAttribute(isClip ? "aria-label" : "alt", `An example of “${answer}”`);
    made.prepend(medium);
    if (!isClip) return;
    // Controls would cover so small a face, so they come only when they are reached for.
    medium.tabIndex = 0;
    medium.onfocus = medium.onpointerenter = () => (medium.controls = true);
    medium.onblur = medium.onpointerleave = () => (medium.controls = false);
    // Only the examples in view play, and none behind the labelling page.
    const follow = ([seen]) => (seen.isIntersecting ? medium.play().catch(() => {}) : medium.pause());
    new IntersectionObserver(follow).observe(medium);
  };
  fill().catch((error) => {
    if (error.status === 404) made.remove();
    else made.prepend(element("p", "muted", "This example cannot be shown."));
  });
  return made;
}

function shortcuts(study) {
  const keys = [["arrowleft", "Back"], ["enter", "Next"]];
  if (study.questions.length > 1) keys.push(["arrowup", "Question above"], ["arrowdown", "Question below"]);
  if (study.noun === "clip") keys.push(["space", "Pause"], ["r", "Replay"], ["s", "Slow down"]);
  keys.push(["i", "This page"]);
  const taken = study.questions.flatMap((question) => question.keys);
  const free = keys.filter(([key]) => !taken.includes(key));
  return free.map(([key, action]) => element("li", "", keyCap(key), element("span", "", action)));
}
