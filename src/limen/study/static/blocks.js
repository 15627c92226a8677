// The trials of a session, one after another, with practice feedback and breaks.

import { measureViewing } from "./angle.js";
import { FrameClock } from "./frames.js";
import { Loader } from "./loader.js";
import { ask, show } from "./screens.js";
import { Refused, sleep, unlessWithdrawn } from "./server.js";
import { Stage } from "./stage.js";
import { runTrial } from "./trial.js";

const FEEDBACK_MS = { right: 700, wrong: 1500, late: 900 };
const TIME_OUTS_BEFORE_PAUSE = 3;
// A staircase waits for the server after every answer, and a note each time would distract.
const PATIENCE_MS = { fixed: 300, server: 1500 };

/** Run the `remaining` trials, once the participant has been `instructed`. */
export async function runTrials(study, session, trials, remaining, instructed) {
  // A further question about a stimulus follows the last one, under which that stimulus stays.
  remaining.forEach((trial, index) => {
    trial.follows = trial.question > 0 && remaining[index - 1]?.number === trial.number - 1;
    if (trial.follows) remaining[index - 1].stays = true;
  });
  const showings = remaining.filter((trial) => !trial.follows);
  const loader = new Loader(session, showings);
  const clock = new FrameClock();
  const inStimuli = (count) => Math.ceil(count / study.questions.length);
  const nPractice = trials.filter((trial) => trial.block === 0).length;
  let timeOuts = 0;
  let refusal = null;
  let lastReply = null;
  await instructed();
  const viewing = study.size_deg ? await measureViewing(study) : null;
  const stage = new Stage(study, remaining[0].stimuli, viewing);
  const adapts = trials.some((trial) => trial.open);

  for (const [index, trial] of remaining.entries()) {
    if (index && trial.block !== remaining[index - 1].block) {
      await ask("pause", breakBefore(trial.block, trials.at(-1).block));
    } else if (timeOuts && timeOuts % TIME_OUTS_BEFORE_PAUSE === 0) {
      const message = "The last few questions had no answer in time. Continue when you are ready.";
      await ask("pause", { heading: "Are you still there?", message });
    }
    if (refusal) throw refusal;
    const counter = trial.block
      ? `${inStimuli(trial.number - nPractice)} of ${inStimuli(trials.length - nPractice)}`
      : `Practice ${inStimuli(trial.number)} of ${inStimuli(nPractice)}`;
    stage.ask(trial.question ?? 0, counter, trial.number - 1, trials.length);
    show("trial");

    if (trial.follows) {
      if (remaining[index - 1].isSkipped) {
        trial.isSkipped = true;
        continue;
      }
      stage.arrange();
    } else {
      if (trial.open) await waitFor(stage, lastReply, PATIENCE_MS.server);
      if (trial.open) throw new Refused(410, "The study has changed since you began. Please reload.");
      const loading = loader.prepare(trial).catch(unlessWithdrawn);
      const media = await waitFor(stage, loading, PATIENCE_MS[adapts ? "server" : "fixed"]);
      if (!media || session.withdrawn.has(trial.number)) {
        trial.isSkipped = true;
        await loader.drop(showings.shift());
        continue;
      }
      stage.load(media);
      // A trial that was only just chosen is still on its way, and must not arrive during this one.
      if (showings[1] && !adapts) loader.prepare(showings[1]);
    }

    const repeated = session.wasShown(trial.number);
    const onShown = () => session.markShown(trial.number);
    const answer = await runTrial(study, trial, { stage, clock, loader, onShown });
    lastReply = session.submit(trial.number, { ...answer, repeated }).then((reply) => {
      if (reply.next) Object.assign(trials[reply.next.number - 1], { open: false }, reply.next);
      loader.fill();
      return reply;
    });
    lastReply.catch((error) => (refusal = error));

    stage.buttons[answer.choice]?.classList.add("chosen");
    timeOuts = answer.choice === null && !answer.ticked ? timeOuts + 1 : 0;
    if (timeOuts) {
      stage.say("Too slow", "wrong");
      await sleep(FEEDBACK_MS.late);
    } else if (trial.block === 0) {
      await giveFeedback(stage, answer, await waitFor(stage, lastReply, PATIENCE_MS.server));
    }
    stage.phase = trial.stays ? "review" : "blank";
    await sleep(study.gap_ms);
    if (!trial.stays) await loader.release(showings.shift());
  }
}

async function waitFor(stage, promise, patience) {
  const note = setTimeout(() => (stage.phase = "waiting"), patience);
  const result = await promise;
  clearTimeout(note);
  if (stage.phase === "waiting") stage.phase = "blank";
  return result;
}

async function giveFeedback(stage, answer, reply) {
  const right = reply.right_ticked ?? [reply.right_choice];
  if (right.includes(undefined)) return;
  const verdict = String(answer.ticked ?? answer.choice) === String(right) ? "right" : "wrong";
  stage.phase = "review";
  for (const choice of right) stage.buttons[choice].classList.add("right");
  stage.say(verdict === "right" ? "✓ Correct" : "✗ Not this time", verdict);
  await sleep(FEEDBACK_MS[verdict]);
}

function breakBefore(block, nBlocks) {
  if (block === 1) {
    const message = "From here on you will not be told whether you were right.";
    return { heading: "That was the practice", message };
  }
  const message = `You have finished part ${block - 1} of ${nBlocks}. Rest your eyes for a moment.`;
  return { heading: "Time for a break", message };
}
