"""Count the simulated labellers whom the rule for flags catches, and those whom it wrongs.

    python benchmarks/study_flags.py [--jobs 40]

Each job has 14 careful labellers, 3 who answer at random and 3 who always give one answer. Each
has 15 gold answers. The careful say "cannot tell" 10% of the time, and give a wrong class 10% of
the time. On a scale they miss by a step 40% of the time instead, and half of them lean one way.
"""

import argparse
from collections import Counter

import numpy as np
import pandas as pd
from _common import report

from limen.measure import describe_labellers
from limen.trials import CANNOT_TELL, NONE, Question, join_alternatives

KINDS = ["careful"] * 14 + ["random"] * 3 + ["constant"] * 3
YES_NO = Question("a", "", ["yes", "no"])
SCALE = Question("b", "", list("12345"), "scale")
SEVERAL = Question("c", "", ["yawn", "nod", "smile"], "several")
JOBS = {
    "yes or no": [YES_NO],
    "seven classes": [Question("d", "", list("abcdefg"))],
    "a scale of five": [SCALE],
    "several of three": [SEVERAL],
    "three questions": [YES_NO, SCALE, SEVERAL],
}


def any_answer(question, rng):
    if question.kind == "several":
        return rng.random(len(question.choices)) < 0.4
    return rng.integers(len(question.choices))


def careful_answer(question, truth, lean, rng):
    count = len(question.choices)
    if question.kind == "several":
        return truth ^ (rng.random(count) < 0.1)
    if question.kind == "scale":
        return np.clip(truth + (lean or rng.choice([-1, 1])) * (rng.random() < 0.4), 0, count - 1)
    return (truth + rng.integers(1, count)) % count if rng.random() < 0.1 else truth


def spelt(question, answer):
    if question.kind == "several":
        return join_alternatives(np.array(question.choices)[answer]) or NONE
    return question.choices[answer]


def simulate_job(questions, others, rng):
    """Return the answers to gold files and to `others` more each, which five labellers share."""
    n_gold, n_files, rows = 15 // len(questions), 4 * others // len(questions), []
    truths = [[any_answer(each, rng) for each in questions] for _ in range(40 + n_files)]
    for number, kind in enumerate(KINDS):
        files = [*rng.permutation(40)[:n_gold], *40 + rng.permutation(n_files)[: n_files // 4]]
        lean, habits = rng.choice([-1, 0, 0, 1]), [any_answer(each, rng) for each in questions]
        for file in files:
            for question, truth, habit in zip(questions, truths[file], habits, strict=True):
                response = spelt(
                    question, habit if kind == "constant" else any_answer(question, rng)
                )
                if kind == "careful":
                    response = spelt(question, careful_answer(question, truth, lean, rng))
                    response = CANNOT_TELL if rng.random() < 0.1 else response
                gold = spelt(question, truth) if file < 40 else ""
                rows.append((f"{kind} {number}", f"{file}.png", question.name, response, gold))
    table = pd.DataFrame(rows, columns=["observer", "image", "question", "response", "truth"])
    return table.assign(phase=np.where(table["truth"] == "", "main", "catch"), rt_ms=1500.0)


def flagged_shares(questions, others, jobs, seed):
    rng, flagged = np.random.default_rng(seed), Counter()
    for _ in range(jobs):
        found = describe_labellers(simulate_job(questions, others, rng), questions)
        flagged.update(name.split()[0] for name in found["observer"][found["flags"] != ""])
    return {kind: flagged[kind] / (jobs * count) for kind, count in Counter(KINDS).items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--jobs", type=int, default=40)
    parser.add_argument("--seed", type=int, default=100)
    arguments = parser.parse_args()
    for others in (0, 100):
        for name, questions in JOBS.items():
            shares = flagged_shares(questions, others, arguments.jobs, arguments.seed)
            setting = f"{name}, {others} other answers"
            report(f"{setting}: careful flagged", shares["careful"], at_most=0.05)
            for kind in ("random", "constant"):
                report(f"{setting}: {kind} flagged", shares[kind], at_least=0.9)


if __name__ == "__main__":
    main()
