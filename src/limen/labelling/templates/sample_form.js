const { files, fields, rows, known } = JSON.parse(document.getElementById("sample").textContent);
const byId = (id) => document.getElementById(id);
const make = (tag, properties, ...children) => {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
};
const isBlank = (row) => fields.some((field) => !row[field.name].length);
let place = rows.some(isBlank) ? rows.findIndex(isBlank) : rows.length;
let current = 0;
let saving = Promise.resolve();
let unsaved = 0;

function save(field, answer) {
  const at = place;
  const before = rows[at][field.name];
  rows[at][field.name] = answer;
  unsaved += 1;
  saving = saving.then(async () => {
    try {
      const reply = await fetch(`rows/${at + 1}`, {
        method: "PUT",
        headers: { "Content-Type": "application/json" },
        body: JSON.stringify({ column: field.name, answer, sample: known }),
      });
      if (!reply.ok) throw new Error((await reply.json()).detail);
    } catch (error) {
      rows[at][field.name] = before;
      byId("fault").textContent = `The answer on ${at + 1} was not saved: ${error.message}`;
      byId("fault").hidden = false;
      show(Math.min(at, place));
    }
    unsaved -= 1;
    count();
  });
}

function count() {
  const where = place < rows.length ? `${place + 1} of ${rows.length}` : "The end";
  const blank = rows.filter(isBlank).length;
  byId("counter").textContent = `${where} · ${unsaved ? "saving" : "saved"}`;
  byId("done").textContent = `Fully labelled: ${rows.length - blank} of ${rows.length}.`;
}

function choose(index, choice) {
  const field = fields[index];
  const had = rows[place][field.name];
  const others = field.kind === "several" && choice !== "none" ? had.filter((c) => c !== "none") : [];
  byId("fault").hidden = true;
  save(field, had.includes(choice) ? others.filter((c) => c !== choice) : [...others, choice]);
  current = index;
  if (field.kind === "several" || had.includes(choice)) mark();
  else advance();
}

function advance() {
  const next = fields.findIndex((field, at) => at > current && !rows[place][field.name].length);
  if (next < 0) return show(place + 1);
  current = next;
  mark();
}

function mark() {
  [...byId("fields").children].forEach((set, index) => {
    set.classList.toggle("current", index === current);
    for (const button of set.querySelectorAll("button")) {
      button.ariaPressed = rows[place][fields[index].name].includes(button.value);
    }
  });
  const input = byId("fields").children[current].querySelector("input");
  if (input) input.focus();
  else document.activeElement.blur();
  count();
}

function control(field, index) {
  if (field.kind !== "text") {
    return field.choices.map((choice, at) => {
      const key = at < 9 && choice !== `${at + 1}` ? make("kbd", {}, `${at + 1}`) : "";
      return make("button", { value: choice, onclick: () => choose(index, choice) }, key, choice);
    });
  }
  const used = new Set([...field.choices, ...rows.flatMap((row) => row[field.name])]);
  const list = make("datalist", { id: `used-${index}` }, ...[...used].map((v) => new Option(v)));
  const input = make("input", { value: rows[place][field.name][0] ?? "", ariaLabel: field.text });
  input.setAttribute("list", list.id);
  input.onfocus = () => (current = index);
  input.onchange = () => save(field, input.value.trim() ? [input.value.trim()] : []);
  return [input, list];
}

function show(wanted) {
  document.activeElement.blur(); // Saves what was typed, before the row changes.
  place = Math.max(0, Math.min(wanted, rows.length));
  byId("work").hidden = byId("next").disabled = place === rows.length;
  byId("end").hidden = place < rows.length;
  byId("back").disabled = place === 0;
  if (place === rows.length) return count();
  const src = `images/${place + 1}`;
  const clip = { src, controls: true, loop: true, muted: true, autoplay: true };
  byId("shown").replaceChildren(
    files[place].endsWith(".mp4") ? make("video", clip) : make("img", { src, alt: "" }),
  );
  byId("fields").replaceChildren(
    ...fields.map((field, index) =>
      make("fieldset", { name: field.name }, make("legend", {}, field.text), ...control(field, index)),
    ),
  );
  current = Math.max(0, fields.findIndex((field) => !rows[place][field.name].length));
  mark();
}

byId("back").onclick = () => show(place - 1);
byId("next").onclick = () => show(place + 1);
addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
addEventListener("keydown", (event) => {
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  const typing = event.target.tagName === "INPUT";
  if (event.key === "ArrowLeft" && !typing) return show(place - 1);
  if (place === rows.length) return;
  if (event.key === "Enter" && event.target.tagName !== "BUTTON") {
    event.target.blur();
    return advance();
  }
  const digit = /^(?:Digit|Numpad)([1-9])$/.exec(event.code);
  const choice = digit && fields[current].choices[digit[1] - 1];
  if (choice && !typing && fields[current].kind !== "text") {
    event.preventDefault();
    choose(current, choice);
  }
});
show(place);
