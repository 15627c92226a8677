"""Embeddings, from a network that returns its input: its embedding is the mean colour."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from PIL import Image

from limen.errors import InputError
from limen.features import OnnxEmbedding, from_config, to_config

IMAGES = np.random.default_rng(0).integers(256, size=(19, 8, 8, 3), dtype=np.uint8)


def write_network(path, shape=("n", 3, "h", "w"), order=(0, 1, 2, 3)):
    graph = helper.make_graph(
        [helper.make_node("Transpose", ["x"], ["y"], perm=order)],
        "network",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)],
    )
    opsets = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path)
    return path


@pytest.mark.parametrize(
    "layout",
    [{}, {"shape": (1, 3, 8, 8)}, {"shape": (4, 8, 8, 3), "order": (0, 3, 1, 2)}],
    ids=["open", "one image", "channels last"],
)
def test_each_layout_gives_the_normalised_mean_colour(tmp_path, layout):
    features = OnnxEmbedding(write_network(tmp_path / "a.onnx", **layout), size=8)
    expected = (IMAGES.mean(axis=(1, 2)) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    np.testing.assert_allclose(features.transform(IMAGES), expected, atol=1e-5)


def test_faults_are_named(tmp_path):
    path = tmp_path / "a.onnx"
    with pytest.raises(InputError, match="no such ONNX file"):
        OnnxEmbedding(path).transform(IMAGES)
    path.write_text("not a network")
    with pytest.raises(InputError, match="cannot be read as an ONNX model"):
        OnnxEmbedding(path).transform(IMAGES)
    with pytest.raises(InputError, match="batch of images"):
        OnnxEmbedding(write_network(path, ("n", 3), (0, 1))).transform(IMAGES)
    with pytest.raises(InputError, match="The outputs are: y"):
        OnnxEmbedding(write_network(path), output="pooled").transform(IMAGES)
    config = to_config(OnnxEmbedding(path))
    write_network(path, (1, 3, 8, 8))
    with pytest.raises(InputError, match="SHA-256 differs"):
        from_config(config)


def test_a_model_follows_its_network_to_a_new_place(tmp_path, run_cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "images").mkdir()
    rows = ["image,label"]
    for number, image in enumerate(IMAGES[:12]):
        tinted = image // np.uint8([1, 1, 4] if number % 2 else [4, 1, 1])
        Image.fromarray(tinted).save(f"images/{number}.png")
        rows.append(f"{number}.png,{'red' if number % 2 else 'blue'}")
    (tmp_path / "labels.csv").write_text("\n".join(rows))
    network = write_network(tmp_path / "a.onnx")
    options = "--labels labels.csv --features a.onnx --size 8 --jobs 1 --out model.limen"
    assert run_cli("train", "images", *options.split()).exit_code == 0
    network.rename("b.onnx")
    command = ("predict", "model.limen", "images", "--out", "labelled.csv")
    assert "Say where it is with --features" in run_cli(*command).output
    assert "6 blue, 6 red" in run_cli(*command, "--features", "b.onnx").output
