"""Do votes help a network that is fine-tuned on 1,000 `ferplus` faces with `vote_loss`?

    python benchmarks/learn_fine_tune.py FOLDER

On one half of the images, the votes and the majority label each get their best learning rate. The
figures are from the other half. FOLDER keeps every run, so an interrupted benchmark goes on.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import timm
import torch
from _common import DATA, report
from _votes import half_of

from limen.io import read_images
from limen.learn import draw_splits, judge_predictions, vote_loss, vote_weights
from limen.trials import majority

NETWORK, SIDE, EPOCHS, BATCH = "hf-hub:timm/resnet18.a1_in1k", 64, 6, 50
RATES, SPLITS, TRAINED = (2e-3, 6e-3), 3, 1000


def fine_tuned(pixels, votes, rate, seed):
    torch.manual_seed(seed)  # The controls start from the same weights, and see the same batches.
    network = timm.create_model(NETWORK, pretrained=True, num_classes=votes.shape[1])
    network = network.to(memory_format=torch.channels_last).train()
    optimiser = torch.optim.AdamW(network.parameters(), fused=True)
    steps = EPOCHS * len(pixels) // BATCH
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, total_steps=steps)
    votes, weight = torch.tensor(votes), torch.tensor(vote_weights(votes))
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(pixels)).split(BATCH):
            mirrored = torch.rand(len(batch), 1, 1, 1) < 0.5
            shown = torch.where(mirrored, pixels[batch].flip(3), pixels[batch])
            optimiser.zero_grad()
            vote_loss(scores(network, shown), votes[batch], weight=weight[batch]).backward()
            optimiser.step()
            schedule.step()
    return network.eval()


def scores(network, pixels):
    with torch.autocast("cpu", torch.bfloat16):
        return network(pixels.expand(-1, 3, -1, -1).contiguous(memory_format=torch.channels_last))


class Half:
    def __init__(self, name):
        self.name, self.votes = name, half_of("ferplus", name).sort_index(axis=1)
        self.labels = majority(self.votes, seed=0)[0]
        self.codes = self.votes.columns.get_indexer(self.labels)
        self.splits = draw_splits(self.labels, votes=self.votes, splits=SPLITS, train_size=TRAINED)
        grey = read_images(DATA / "ferplus" / "images", self.votes.index, size=(SIDE, SIDE), jobs=1)
        self.pixels = (torch.tensor(grey.pixels)[:, None] / 255 - 0.45) / 0.225

    def shares(self, number, arm, rate):
        """Return one run's probabilities for its split's test images."""
        path, split = FOLDER / f"{self.name}-{number}-{arm}-{rate}.npy", self.splits[number]
        if not path.exists():
            targets = {
                "tuned": split.votes.to_numpy(),
                "tuned-shuffled": split.shuffled_votes.to_numpy(),
                "tuned-plain": np.eye(self.votes.shape[1])[self.codes[split.train]],
            }[arm]
            network = fine_tuned(self.pixels[split.train], targets, rate, number)
            with torch.no_grad():
                parts = [scores(network, part) for part in self.pixels[split.test].split(BATCH)]
            np.save(path, torch.cat(parts).float().softmax(1).numpy())
        return np.load(path)

    def accuracy(self, arm, rate):
        said = self.votes.columns[self.shares(0, arm, rate).argmax(axis=1)]
        accuracy = np.mean(said == self.labels[self.splits[0].test])
        report(f"{self.name}, {arm}, rate {rate}: accuracy", 100 * accuracy)
        return accuracy


def report_gain(half, ours, theirs, control):
    """Print the gain of these very networks, with an interval over the test images alone."""
    gains = []
    for split, *shares in zip(half.splits, ours, theirs, strict=True):
        hits = [each.argmax(axis=1) == half.codes[split.test] for each in shares]
        gains.append(pd.Series(100.0 * hits[0] - 100.0 * hits[1], split.test))
    pooled = pd.concat(gains)
    totals = (pooled - pooled.mean()).groupby(level=0).sum()
    reach = 1.96 * np.sqrt(totals @ totals) / len(pooled)
    each = ", ".join(f"{gain.mean():+.1f}" for gain in gains)
    report(f"Points over {control}", pooled.mean(), detail=f"± {reach:.1f}; by split {each}")


def main():
    tuning, test = Half("tuning"), Half("test")
    rates = {
        arm: max(RATES, key=lambda rate: tuning.accuracy(arm, rate))
        for arm in ("tuned", "tuned-plain")
    }
    rates["tuned-shuffled"] = rates["tuned"]
    runs = [{arm: test.shares(n, arm, rate) for arm, rate in rates.items()} for n in range(SPLITS)]
    predicted = {arm: [run[arm] for run in runs] for arm in rates}
    for measure in ("accuracy", "cross-entropy"):
        verdict = judge_predictions(
            test.labels, test.splits, predicted, votes=test.votes, measure=measure
        )
        print(verdict.sentence, verdict.values)
        if measure == "accuracy":
            report("Points over the label", 100 * verdict.arms["tuned"].over_plain.mean, at_least=2)
    for control in ("tuned-plain", "tuned-shuffled"):
        report_gain(test, predicted["tuned"], predicted[control], control)


if __name__ == "__main__":
    FOLDER = Path(sys.argv[1])
    FOLDER.mkdir(parents=True, exist_ok=True)
    main()
