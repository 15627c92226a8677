"""Pretrained networks, against their own libraries: tiny ones in folders, and two from the hub."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.special import logit, softmax

from limen.audit import load_recogniser
from limen.errors import InputError
from limen.features import PretrainedClassifier, PretrainedNetwork, from_config, to_config
from limen.workflows import observe

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
timm = pytest.importorskip("timm")
pytestmark = pytest.mark.slow

RNG = np.random.default_rng(0)
IMAGES = [RNG.integers(256, size=shape, dtype=np.uint8) for shape in [(50, 70, 3), (48, 48)]]
PICTURES = [Image.fromarray(image).convert("RGB") for image in IMAGES]
TINY = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "patch_size": 8}


def on_the_hub(name, **settings):
    try:
        return PretrainedNetwork(name, **settings).fit([])
    except InputError as error:
        if "cannot be reached" not in str(error):
            raise
        pytest.skip("needs the Hugging Face hub")


@torch.no_grad()
def test_a_timm_network_gives_what_timm_gives():
    ours = on_the_hub("timm/resnet18.a1_in1k")
    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    pixels = torch.stack([prepare(picture) for picture in PICTURES])
    classifier = PretrainedClassifier(ours.model)
    np.testing.assert_allclose(classifier.transform(IMAGES), model(pixels).softmax(1), atol=1e-5)
    assert {"281", "tabby", "n02123045"} <= set(classifier.classes[281])
    model.reset_classifier(0)
    np.testing.assert_allclose(ours.transform(IMAGES), model(pixels), atol=1e-4)


@torch.no_grad()
def test_a_transformers_network_gives_what_transformers_gives_and_is_pinned():
    name = "facebook/dinov2-small"
    config = to_config(on_the_hub(name))
    assert len(config["revision"]) == 40
    processor = transformers.AutoImageProcessor.from_pretrained(name, backend="pil")
    model = transformers.AutoModel.from_pretrained(name)
    theirs = model(**processor(PICTURES, return_tensors="pt")).pooler_output
    np.testing.assert_allclose(from_config(config).transform(IMAGES), theirs, atol=1e-4)


def write_classifier(folder, seed=0):
    torch.manual_seed(seed)
    config = transformers.ViTConfig(**TINY, intermediate_size=8, image_size=16)
    model = transformers.ViTForImageClassification(config).eval()
    processor = transformers.ViTImageProcessorPil(size={"height": 16, "width": 16})
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return model, processor


@torch.no_grad()
@pytest.mark.parametrize("size", [None, 32])
def test_a_classifiers_features_never_pass_through_an_untrained_layer(tmp_path, size):
    model, processor = write_classifier(tmp_path)
    sides = {"height": size or 16, "width": size or 16}
    pixels = processor(PICTURES, size=sides, return_tensors="pt")
    theirs = model.vit(**pixels, interpolate_pos_encoding=True).last_hidden_state[:, 0]
    ours = PretrainedNetwork(tmp_path, size=size).transform(IMAGES)
    np.testing.assert_allclose(ours, theirs, atol=1e-5)


@torch.no_grad()
def test_a_network_of_pictures_and_text_gives_its_picture_half(tmp_path):
    half = TINY | {"intermediate_size": 8}
    config = transformers.CLIPConfig(
        vision_config=half | {"image_size": 16}, text_config=half | {"vocab_size": 9}
    )
    model = transformers.CLIPModel(config).eval()
    processor = transformers.CLIPImageProcessorPil(size={"shortest_edge": 20}, crop_size=16)
    model.save_pretrained(tmp_path)
    processor.save_pretrained(tmp_path)
    theirs = model.vision_model(**processor(PICTURES, return_tensors="pt")).pooler_output
    np.testing.assert_allclose(PretrainedNetwork(tmp_path).transform(IMAGES), theirs, atol=1e-5)


def test_a_timm_folder_of_fixed_size_takes_another(tmp_path):
    timm.models.save_for_hf(timm.create_model("test_vit"), tmp_path, safe_serialization=True)
    assert PretrainedNetwork(tmp_path, size=32).transform(IMAGES).shape == (2, 64)
    with pytest.raises(InputError, match="cannot be run on images at size 3"):
        PretrainedNetwork(tmp_path, size=3).fit([])


def test_a_network_serves_as_a_recogniser(tmp_path):
    write_classifier(tmp_path)
    faces = RNG.integers(256, size=(3, 128, 128, 3), dtype=np.uint8)
    expected = PretrainedNetwork(tmp_path).transform(faces)
    np.testing.assert_array_equal(load_recogniser(tmp_path).describe(faces), expected)


def test_weights_that_do_not_fill_the_network_are_refused(tmp_path):
    write_classifier(tmp_path)
    config = json.loads((tmp_path / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(config | {"num_hidden_layers": 2}))
    with pytest.raises(InputError, match="its files have no weights for"):
        PretrainedNetwork(tmp_path).fit([])


def test_a_model_follows_its_folder_and_refuses_other_weights(tmp_path, run_cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "images").mkdir()
    for number in range(12):
        Image.new("RGB", (20, 20), (200 * (number % 2), number, 90)).save(f"images/{number}.png")
    rows = [f"{number}.png,{'red' if number % 2 else 'blue'}" for number in range(12)]
    (tmp_path / "labels.csv").write_text("\n".join(["image,label", *rows]))
    write_classifier("first")
    options = "--labels labels.csv --features first --cache cache --jobs 1 --out model.limen"
    assert run_cli("train", "images", *options.split()).exit_code == 0
    (tmp_path / "first").rename("moved")
    write_classifier("other", seed=1)
    Image.new("L", (900, 2)).save("images/strip.png")
    command = ("predict", "model.limen", "images", "--out", "labelled.csv")
    assert "Say where it is with --features" in run_cli(*command).output
    assert "SHA-256 differs" in run_cli(*command, "--features", "other").output
    output = run_cli(*command, "--features", "moved").output
    assert "6 blue, 6 red" in output
    assert "strip.png: An image of 900 × 2 pixels is too narrow" in output


class NoSuchNetwork(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_response(401)
        self.send_header("X-Error-Code", "RepoNotFound")
        self.end_headers()

    do_GET = do_HEAD


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("name", "offers no network named 'nobody/nothing'"),
        ("connection", "hub cannot be reached"),
        ("extra", 'pip install ".[networks]"'),
    ],
)
def test_each_fault_gives_one_message(tmp_path, fault, message):
    with HTTPServer(("127.0.0.1", 0), NoSuchNetwork) as server:
        address = f"http://127.0.0.1:{server.server_port}"
        if fault == "connection":
            server.socket.close()
        else:
            threading.Thread(target=server.serve_forever, daemon=True).start()
        hide = "import sys; sys.modules['huggingface_hub'] = None; " * (fault == "extra")
        line = "train . --labels labels.csv --features nobody/nothing --out model.limen"
        settings = {"HF_ENDPOINT": address, "HF_HOME": str(tmp_path), "no_proxy": "127.0.0.1"}
        done = subprocess.run(
            [sys.executable, "-c", f"{hide}from limen.cli import main; main()", *line.split()],
            env=os.environ | settings,
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
        if fault != "connection":
            server.shutdown()
    assert done.returncode == 2
    assert message in done.stderr
    assert len(done.stderr.splitlines()) == 1


def write_tiny(folder, kind, config, **settings):
    torch.manual_seed(0)
    model = kind(config(**TINY, intermediate_size=8, image_size=16, **settings)).eval()
    processor = transformers.ViTImageProcessorPil(size={"height": 16, "width": 16})
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return model, processor(PICTURES, return_tensors="pt")


@torch.no_grad()
def test_a_masked_autoencoder_sees_every_patch(tmp_path):
    _, pixels = write_tiny(tmp_path, transformers.ViTMAEModel, transformers.ViTMAEConfig)
    whole = transformers.AutoModel.from_pretrained(tmp_path, mask_ratio=0.0)
    theirs = whole(**pixels).last_hidden_state[:, 0]
    np.testing.assert_allclose(PretrainedNetwork(tmp_path).transform(IMAGES), theirs, atol=1e-5)


@torch.no_grad()
def test_tokens_with_no_class_token_are_averaged_but_not_for_a_model_saved_before(tmp_path):
    model, pixels = write_tiny(tmp_path, transformers.IJepaModel, transformers.IJepaConfig)
    tokens, config = model(**pixels).last_hidden_state, to_config(PretrainedNetwork(tmp_path))
    np.testing.assert_allclose(from_config(config).transform(IMAGES), tokens.mean(1), atol=1e-5)
    del config["first_token"]
    np.testing.assert_allclose(from_config(config).transform(IMAGES), tokens[:, 0], atol=1e-5)


@pytest.mark.parametrize(
    "head",
    [
        {"num_labels": 1},
        {"num_labels": 3, "problem_type": "multi_label_classification"},
        {"num_labels": 1, "problem_type": "regression"},
    ],
)
def test_a_head_gives_what_the_librarys_pipeline_gives(tmp_path, head):
    write_tiny(tmp_path, transformers.ViTForImageClassification, transformers.ViTConfig, **head)
    said = transformers.pipeline("image-classification", str(tmp_path))(PICTURES)
    theirs = [[each["score"] for each in sorted(row, key=lambda e: e["label"])] for row in said]
    np.testing.assert_allclose(PretrainedClassifier(tmp_path).transform(IMAGES), theirs, atol=1e-4)


def test_an_imagenet_classifier_of_transformers_has_wordnet_ids():
    classes = PretrainedClassifier(
        on_the_hub("microsoft/resnet-50", size=32).model, size=32
    ).classes
    assert {"282", "tiger cat", "n02123159"} <= set(classes[282])


def test_siglip_answers_as_its_own_library_does():
    name, words = "google/siglip-base-patch16-224", ["darkness", "the sky", "a red wall"]
    images = [np.full((40, 50, 3), tint, np.uint8) for tint in ((0, 0, 0), (200, 20, 20))]
    on_the_hub(name)
    classes = pd.DataFrame({"class": words, "answer": ["dark", "bright", "bright"]})
    truth = ["dark", "bright"]
    ours = observe(images, labels=truth, classes=classes, models=[name], jobs=1).trials
    ask = transformers.pipeline("zero-shot-image-classification", name)
    for image, trial in zip(images, ours.itertuples(), strict=True):
        said = {each["label"]: each["score"] for each in ask(Image.fromarray(image), words)}
        dark, *bright = softmax(logit([said[each] for each in words]))
        assert trial.response == ("dark" if dark > max(bright) else "bright")
        assert abs(trial.margin) == pytest.approx(abs(dark - max(bright)), abs=2e-3)


def test_a_module_is_an_observer_and_is_left_as_it_was():
    images = np.zeros((6, 8, 8, 3), np.uint8)
    images[:3, :, :, 0] = images[3:, :, :, 2] = 250
    module = torch.nn.Sequential(torch.nn.Dropout(0.99), torch.nn.AdaptiveAvgPool2d(1))
    classes = pd.DataFrame({"class": [0, 2], "answer": ["red", "blue"]})
    truth = ["red"] * 3 + ["blue"] * 3
    said = observe(images, labels=truth, classes=classes, models={"mine": module}, jobs=1).trials
    assert (said["response"].tolist(), said["guessed"].any()) == (truth, False)
    assert module[0].training
    with pytest.raises(InputError, match=r"failed on a batch of shape \(1, 3, 224, 224\)"):
        observe(images, labels=truth, models=[torch.nn.Linear(5, 2)], jobs=1)
