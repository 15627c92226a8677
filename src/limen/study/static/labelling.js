// A labeller's work, from the instructions to the end, and on from there if they ask for more.

import { prepareGuide } from "./guide.js";
import { byId, pressed } from "./screens.js";
import { Workbench } from "./workbench.js";

export async function label(study, session, plan, { instructed, conclude }) {
  const guide = prepareGuide(study, session, plan.examples);
  const bench = new Workbench(study, session, plan, guide);
  if (bench.left) {
    const isResuming = plan.answered.length > 0;
    const length = isResuming ? `Welcome back: ${bench.left} to go` : `${study.noun}s to label: ${plan.trials.filter((trial) => trial.block && !trial.question).length}`;
    bench.prepare();
    await instructed(guide(length, isResuming ? "Continue" : "Start"));
    await bench.work();
  }
  for (;;) {
    const result = await conclude();
    byId("more").hidden = !result.more;
    byId("no-more").hidden = true;
    // In a lab, the next person could be the one to press these.
    byId("go-on").hidden = study.recruiter === "lab" && !study.require_id;
    while ((await pressed(byId("go-on"), { focus: false })) === "more") {
      try {
        bench.extend(await session.call("POST", "api/more"));
        break;
      } catch (error) {
        if (error.status !== 409) throw error;
        Object.assign(byId("no-more"), { textContent: error.message, hidden: false });
      }
    }
    await bench.work();
  }
}
