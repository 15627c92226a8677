// How a participant arrives from a recruiter or in a lab, and how they leave.

import { ask, byId, element, show } from "./screens.js";
import { Refused, request } from "./server.js";
import { Session } from "./session.js";

const link = new URLSearchParams(location.search);

/** Return the token of a personal link. Each version of a study has sessions of its own. */
export function invitation(study) {
  const [, key] = /^#(k[0-9a-f]{32})\W*$/.exec(location.hash) ?? [];
  return key ? `${key}-${study.version}${study.pilot ? "p" : ""}` : null;
}

/** Return the participant's ids. In a lab that wants them, ask, and show the last `problem`. */
export async function arrive(study, problem) {
  const entries = Object.entries(study.parameters);
  const arrival = Object.fromEntries(entries.map(([id, name]) => [id, (name && link.get(name)) || null]));
  if (study.recruiter !== "lab") return arrival;
  await Session.sendLeftovers(study.id);
  if (study.require_id) {
    const field = byId("desk").querySelector("input");
    const entered = ask("desk", { title: study.title, problem }, { focus: false });
    field.value = "";
    field.focus();
    await entered;
    arrival.recruiter_id = field.value.trim();
  }
  return arrival;
}

/** Return why the server would turn this participant away, or else nothing. */
export async function objection(study, arrival) {
  try {
    await request("POST", "api/admission", { body: arrival, token: invitation(study) });
    return null;
  } catch (error) {
    if (error instanceof Refused) return error;
    throw error;
  }
}

/** Say goodbye to someone who does not consent. */
export function decline(study) {
  const texts = { heading: "Thank you for looking", message: "Nothing was recorded." };
  if (study.recruiter === "lab") return ask("pause", texts).then(() => location.reload());
  const next = study.recruiter === "prolific"
    ? "As you do not wish to take part, please close this page and return your submission on Prolific."
    : "You can close this page.";
  show("notice", { ...texts, message: `${texts.message} ${next}` });
}

/** Put the way back on the last page. Nobody is taken away before they have read it. */
export function offerReturn(study, result) {
  const anchor = (href, text) => Object.assign(element("a", "button primary", text), { href });
  let way = null;
  if (study.recruiter === "lab") {
    way = anchor(location.href, "Finish, for the next participant");
    way.onclick = () => (location.reload(), false);
  } else if (result.redirect) {
    const isCredit = study.recruiter === "sona";
    way = anchor(result.redirect, isCredit ? "Get your credit" : "Complete your submission");
  }
  byId("return").replaceChildren(way ?? "");
  byId("return").hidden = !way;
  byId("last-step").hidden = !way || study.recruiter === "lab";
}
