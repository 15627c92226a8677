// A file's questions, as an ordinary form. An answer is {choice}, {ticked} or {text}, as it is sent.

import { byId, element, keyCap } from "./screens.js";

const LONGEST_TEXT = 200;

/** Return what a question offers, in the order of its keys. */
export function optionsOf(study, { kind, captions }) {
  if (kind === "text") return [];
  const none = kind === "several" ? ["None of these"] : [];
  return [...captions, ...none, ...(study.cannot_tell ? ["Cannot tell"] : [])];
}

export class Sheet {
  #study;
  #fields;
  #answers = [];
  /** The question that the keys answer. */
  current = 0;

  /** `onAnswer(question, answer)` is called for each change, and is to `show` what then stands. */
  constructor(study, suggestions, onAnswer) {
    this.#study = study;
    this.#fields = study.questions.map((question, number) => {
      const field = element("fieldset", question.kind, element("legend", "", question.text));
      field.tabIndex = -1;
      field.append(question.kind === "text" ? textBox(question, number, suggestions[number]) : this.#options(number));
      field.append(element("p", "feedback"));
      field.addEventListener("focusin", () => this.#mark(number));
      field.addEventListener("input", ({ target }) => {
        const isText = question.kind === "text";
        onAnswer(number, isText ? typed(target.value) : this.choosing(number, Number(target.value)));
      });
      // After a click the arrows must turn the page, and not move on to the next radio button.
      field.addEventListener("click", (event) => {
        if (event.detail && question.kind !== "text") setTimeout(() => field.matches(":focus-within") && field.focus({ preventScroll: true }));
      });
      return field;
    });
    byId("sheet").replaceChildren(...this.#fields);
    byId("sheet").onsubmit = (event) => event.preventDefault();
    byId("sheet").classList.toggle("lone", this.#fields.length === 1);
  }

  #options(number) {
    const question = this.#study.questions[number];
    const type = question.kind === "several" ? "checkbox" : "radio";
    const labels = optionsOf(this.#study, question).map((caption, place) => {
      const input = Object.assign(element("input"), { type, name: `q${number}`, value: place });
      const key = question.keys[place];
      const cap = key === caption ? "" : keyCap(key);
      if (cap) cap.setAttribute("aria-hidden", "true");
      if (key?.length === 1) input.setAttribute("aria-keyshortcuts", key);
      const kind = place < question.captions.length ? "" : "other";
      return element("label", kind, input, element("span", "", caption), cap);
    });
    return element("div", "options", ...labels);
  }

  /** Return the answer that results from choosing, or ticking or unticking, one option. */
  choosing(number, place) {
    const { kind, captions } = this.#study.questions[number];
    if (kind !== "several") return { choice: place };
    if (place > captions.length) return { choice: captions.length };
    const ticked = new Set(place === captions.length ? [] : this.#answers[number]?.ticked);
    if (place < captions.length && !ticked.delete(place)) ticked.add(place);
    return { choice: null, ticked: [...ticked].sort((a, b) => a - b) };
  }

  /** Return the places of the options that make up an answer. */
  #places(number, answer) {
    const { kind, captions } = this.#study.questions[number];
    if (!answer) return [];
    if (kind !== "several") return [answer.choice];
    if (!answer.ticked) return [captions.length + 1];
    return answer.ticked.length ? answer.ticked : [captions.length];
  }

  inWords(number, answer) {
    const question = this.#study.questions[number];
    if (question.kind === "text") return answer.text ?? "Cannot tell";
    const options = optionsOf(this.#study, question);
    return this.#places(number, answer).map((place) => options[place]).join(", ");
  }

  /** Show the answers, one for each question; a missing one is undefined. */
  show(answers) {
    this.#answers = answers;
    this.#fields.forEach((field, number) => {
      const places = this.#places(number, answers[number]);
      field.querySelectorAll("input").forEach((input, place) => {
        const text = answers[number]?.text ?? "";
        if (input.type !== "text") input.checked = places.includes(place);
        else if (input.value.trim() !== text) input.value = text;
      });
    });
  }

  /** Put a remark under each question, or clear them all. */
  remark(texts = []) {
    this.#fields.forEach((field, number) => (field.lastChild.textContent = texts[number] ?? ""));
  }

  /** Make a question the current one. Only if `typing` does a text box take the keys. */
  focus(number, { typing = false } = {}) {
    const field = this.#fields[number];
    ((typing && field.querySelector("[type=text]")) || field).focus({ preventScroll: true });
    this.#mark(number);
    field.scrollIntoView({ block: "nearest" });
  }

  #mark(number) {
    this.current = number;
    this.#fields.forEach((field, other) => field.classList.toggle("current", other === number));
  }
}

/** An empty box is "cannot tell". */
export function typed(value) {
  const text = value.replace(/\p{Cc}|\p{Cs}|\p{Zl}|\p{Zp}/gu, " ").trim();
  return text ? { choice: null, text } : { choice: 0 };
}

function textBox(question, number, suggestions) {
  const list = element("datalist", "", ...suggestions.map((text) => new Option(text)));
  list.id = `suggestions-${number}`;
  const input = Object.assign(element("input"), { type: "text", maxLength: LONGEST_TEXT, dir: "auto" });
  input.placeholder = "Leave empty if you cannot tell";
  input.setAttribute("list", list.id);
  input.setAttribute("aria-label", question.text);
  input.onchange = () => {
    const text = input.value.trim();
    if (text && ![...list.options].some((option) => option.value === text)) list.append(new Option(text));
  };
  return element("div", "", input, list);
}
