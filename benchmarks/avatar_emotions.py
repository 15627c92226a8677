"""Whether avatars show emotions: python benchmarks/avatar_emotions.py WORK [siglip] [classifier]

On ravdess. SigLIP, untrained, names the emotion in the delivered files and in clear clips. And a
classifier of clear clips is trained on the labels that perfect labellers would send back.
"""

import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from _common import report
from _releases import originals, pictures_of, protect
from avatar import majority
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from limen.detect import choose_finder
from limen.faces import Surveyor, survey

NETWORK = "google/siglip-base-patch16-224"
DISTRESS = ["sad", "afraid", "angry", "disgusted"]
CACHE = Path(".limen-work", "faces")  # Copied, so that each clip is read once.
WINDOW = "--window", "6"


def siglip_namer(emotions):
    """Return a function that names a clip's emotion, from three frames of its middle."""
    import torch
    from transformers import AutoModel, AutoProcessor

    model, prepare = AutoModel.from_pretrained(NETWORK), AutoProcessor.from_pretrained(NETWORK)
    torch.set_grad_enabled(False)
    prompts = [f"{'an' if word[0] == 'a' else 'a'} {word} face" for word in emotions]
    texts = model.text_model(**prepare(text=prompts, padding="max_length", return_tensors="pt"))
    texts = torch.nn.functional.normalize(texts.pooler_output)

    def name(path):
        frames = pictures_of(path)
        frames = [frames[int(share * len(frames))] for share in (0.3, 0.5, 0.7)]
        seen = model.vision_model(**prepare(images=frames, return_tensors="pt")).pooler_output
        return emotions[(torch.nn.functional.normalize(seen) @ texts.T).mean(dim=0).argmax()]

    return name


def siglip(work):
    folder, table = originals("ravdess")
    key = protect(folder, table, work / "ravdess", *WINDOW)
    name = siglip_namer(sorted(table["emotion"].unique()))
    key["named"] = key["file"].map({file: name(file) for file in key["file"].unique()})
    clear = key.groupby("emotion").sample(frac=0.25, random_state=0)
    clear["named"] = [name(folder / image) for image in clear["image"]]
    right = [(rows["named"] == rows["emotion"]).mean() for rows in (key, clear)]
    detail = f"{right[0]:.1%} against {right[1]:.1%} of {len(clear)} clear clips"
    report("SigLIP is right, files to clear", right[0] / right[1], at_least=0.85, detail=detail)
    happy = [(r["named"][r["emotion"].isin(DISTRESS)] == "happy").mean() for r in (key, clear)]
    detail = f"{happy[0]:.1%} against {happy[1]:.1%}"
    report("Distress called happy, less clear", happy[0] - happy[1], at_most=0.05, detail=detail)


def classifier(work):
    """Blend sixteen people and test on the other eight, three times over."""
    folder, table = originals("ravdess")
    protect(folder, table, work / "ravdess", *WINDOW)
    cache = work / "ravdess" / CACHE
    surveyor = Surveyor(work / "ravdess-originals", choose_finder(), reads=True, cache=cache)
    surveys = {each.image: each.survey for each in survey(surveyor, list(table["image"]))}
    details = {
        name: np.vstack([t.details for t in found.tracks if len(t.details)]).mean(0, np.float32)
        for name, found in surveys.items()
    }
    rows = pd.DataFrame(details).T.loc[table["image"]]
    rows -= rows.groupby(table["person"].to_numpy()).transform("mean")
    folds, scores = pd.factorize(table["person"])[0] // 2 % 3, []
    for fold in range(3):
        known, new = table[folds != fold], table[folds == fold]
        shutil.copytree(cache, work / f"ravdess-{fold}" / CACHE, dirs_exist_ok=True)
        key = protect(folder, known, work / f"ravdess-{fold}", *WINDOW)
        shared = key.groupby("file")["emotion"].transform(majority)
        axes = np.linalg.svd(rows.loc[known["image"]], full_matrices=False)[2][:30]
        scores.append(
            [
                LinearDiscriminantAnalysis("lsqr", "auto")
                .fit(rows.loc[images].to_numpy() @ axes.T, labels)
                .score(rows.loc[new["image"]].to_numpy() @ axes.T, new["emotion"])
                for images, labels in ((known["image"], known["emotion"]), (key["image"], shared))
            ]
        )
    true, returned = np.mean(scores, axis=0)
    detail = f"{returned:.1%} against {true:.1%}"
    report("Points lost to shared labels", 100 * (true - returned), at_most=8, detail=detail)


if __name__ == "__main__":
    for part in sys.argv[2:] or ("siglip", "classifier"):
        {"siglip": siglip, "classifier": classifier}[part](Path(sys.argv[1]))
