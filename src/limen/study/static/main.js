// A participant's way through a study: arrival, consent, instructions, trials and the way back.

import { runTrials } from "./blocks.js";
import { label } from "./labelling.js";
import { arrive, decline, invitation, objection, offerReturn } from "./recruiters.js";
import { ask, byId, halt, instruct, show, thank } from "./screens.js";
import { Refused, request } from "./server.js";
import { canResume, Displaced, Session } from "./session.js";

async function readStudy() {
  const study = await request("GET", "api/study");
  document.title = study.title;
  return study;
}

async function main() {
  const study = await readStudy();
  const isLab = study.recruiter === "lab";
  for (let problem = ""; ; ) {
    const arrival = await arrive(study, problem);
    const session = new Session(study.id, arrival.recruiter_id, invitation(study));
    const visit = { study, session, arrival, isKnown: Boolean(arrival.recruiter_id || invitation(study)) };
    let plan = await session.resume();
    // A browser is one labeller, so that nobody judges a file twice. In a lab, or after a timed
    // study or an earlier version, whoever comes without an id is taken to be someone new.
    const isOver = plan?.finished && !(study.labelling && plan.trials.length);
    if (plan?.finished && isLab) plan = null;
    else if (isOver && !visit.isKnown) [visit.earlier, plan] = [await session.finish(), null];
    const refusal = plan ? null : await objection(study, arrival);
    if (!refusal) return Promise.race([takePart(visit, plan), session.displaced]);
    if (!isLab || !study.require_id) {
      if (hasWayBack(visit.earlier)) return showCode(study, visit.earlier);
      throw refusal;
    }
    problem = refusal.message;
  }
}

async function takePart(visit, plan) {
  // Without ids, a lab cannot know that it is still the person who consented.
  if (!plan || (visit.study.recruiter === "lab" && !visit.isKnown)) plan = await consent(visit);
  if (!plan) return;
  const { study, session } = visit;
  if (plan.design !== study.design) return location.reload();
  let isUnderWay = true;
  addEventListener("beforeunload", (event) => {
    if (session.hasUnsent || (isUnderWay && !canResume && !invitation(study))) event.preventDefault();
  });

  const mayBeOther = !visit.isKnown && (study.recruiter === "lab" || !study.labelling);
  byId("someone-else").hidden = !(mayBeOther && plan.answered.length);
  /** Wait for the instructions to be dismissed, by the session's owner or by someone else. */
  const instructed = async (dismissed) => {
    const choice = await dismissed;
    byId("someone-else").hidden = true;
    if (choice !== "someone-else") return;
    session.forget();
    location.reload();
    await new Promise(() => {});
  };
  const conclude = async () => {
    show("notice", { heading: "Saving your answers…", message: "Please keep this page open." });
    const result = await session.finish();
    isUnderWay = false;
    thank(result, plan.observer);
    offerReturn(study, result);
    return result;
  };
  if (study.labelling && plan.trials.length) return label(study, session, plan, { instructed, conclude });

  const done = new Set([...plan.answered, ...plan.withdrawn]);
  const trials = plan.trials.map((trial, index) => ({ ...trial, number: index + 1 }));
  const remaining = trials.filter((trial) => !done.has(trial.number));
  const instructions = () => instructed(instruct(study, remaining, plan.answered.length > 0));
  if (remaining.length) await runTrials(study, session, trials, remaining, instructions);
  await conclude();
}

/** Return the plan of someone who agrees, and bring the visit's study up to date. */
async function consent(visit) {
  const { session, arrival, earlier } = visit;
  byId("no-storage").hidden = canResume || Boolean(invitation(visit.study));
  byId("earlier").hidden = !hasWayBack(earlier);
  for (let agreedTo = null, problem = ""; ; ) {
    const { study } = visit;
    if (agreedTo !== study.consent) {
      const eyebrow = study.labelling ? "A labelling study" : "A study of perception";
      const choice = await ask("consent", { ...study, eyebrow, problem }, { focus: false });
      if (choice === "earlier") showCode(study, earlier);
      if (choice === "decline") decline(study);
      if (choice !== "agree") return null;
      agreedTo = study.consent;
    }
    show("loading");
    try {
      // Another tab may have begun meanwhile.
      const begun = await session.resume();
      const isSame = visit.isKnown || (study.labelling && study.recruiter !== "lab" && !earlier);
      if (begun && (isSame || !begun.finished)) return begun;
      if (begun) session.forget();
      return await session.start({ ...arrival, design: study.design });
    } catch (error) {
      if (error.status !== 412) throw error;
      visit.study = await readStudy();
      if (invitation(visit.study) !== invitation(study)) return location.reload();
      problem = "This text has just changed. Please read it again.";
    }
  }
}

const hasWayBack = (result) => Boolean(result?.completion_code || result?.redirect);

/** Show the way back again, but not the score or the id, which may be someone else's. */
function showCode(study, result) {
  thank({ ...result, score: null }, "");
  offerReturn(study, result);
}

addEventListener("hashchange", () => location.reload());

main().catch(async (error) => {
  if (error instanceof Displaced) {
    const heading = "This study is open in another tab";
    const message = "Go on there: this tab records nothing more. Or close that one, and reload this.";
    return halt({ heading, message });
  }
  if (error.status === 401 || error.status === 410) {
    const message = "The study has changed since you began, so it starts afresh.";
    await ask("pause", { heading: "Please begin again", message });
    return location.reload();
  }
  if (error instanceof Refused) {
    return halt({ heading: "Sorry, you cannot go on", message: error.message });
  }
  const advice = "The answers that you have given are kept. Reload this page to go on.";
  halt({ heading: "Something went wrong", message: `${error.message}\n\n${advice}` });
});
