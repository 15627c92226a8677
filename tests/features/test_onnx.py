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


def write_steps(path, shape, *steps):
    """Write a network that applies `steps`, each an operator and its attributes, in turn."""
    nodes = [
        helper.make_node(operator, [f"v{number}"], [f"v{number + 1}"], **attributes)
        for number, (operator, attributes) in enumerate(steps)
    ]
    ends = [("v0", shape), (f"v{len(steps)}", None)]
    first, last = ([helper.make_tensor_value_info(n, TensorProto.FLOAT, s)] for n, s in ends)
    graph, opsets = helper.make_graph(nodes, "network", first, last), [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path)
    return path


LAST = ("Transpose", {"perm": (0, 2, 3, 1)})
HALVE = ("AveragePool", {"kernel_shape": (2, 2), "strides": (2, 2)})
NO_BATCH = ("ReduceMean", {"axes": (0, 2, 3), "keepdims": 0})


@pytest.mark.parametrize(
    ("shape", "steps"),
    [
        (("n", 3, 8, 8), [HALVE, LAST]),
        (("n", 3, 8, 4), [HALVE, LAST]),
        (("n", 3, 8, 4), [HALVE]),
        (("n", 3, 8, 8), [("GlobalAveragePool", {}), LAST]),
        (("n", 3, 8, 8), [("GlobalAveragePool", {}), ("Squeeze", {})]),
        (("n", 3, 8, 8), [NO_BATCH]),
        ((1, 3, 8, 8), [NO_BATCH]),
    ],
    ids=["(n,4,4,c)", "(n,4,2,c)", "(n,c,4,2)", "(n,1,1,c)", "squeezed", "(c,)", "(c,) of one"],
)
def test_every_shape_of_output_keeps_its_channels(tmp_path, shape, steps):
    images = IMAGES[:, :, : shape[3]]
    features = OnnxEmbedding(write_steps(tmp_path / "a.onnx", shape, *steps), mean=(0,), std=(1,))
    expected = images.mean(axis=(1, 2))
    expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    np.testing.assert_allclose(features.transform(images), expected, atol=1e-5)


def test_an_output_that_mixes_images_is_refused(tmp_path):
    with pytest.raises(InputError, match="not one row for each of the 4 images"):
        OnnxEmbedding(write_steps(tmp_path / "a.onnx", (4, 3, 8, 8), NO_BATCH)).transform(IMAGES)


def test_weights_in_a_second_file_are_pinned_and_not_served_from_the_cache(tmp_path):
    def write(scale):
        weights = onnx.numpy_helper.from_array(np.float32([1, scale, 1]).reshape(3, 1, 1), "w")
        model = onnx.load(write_network(tmp_path / "a.onnx"))
        model.graph.node[0].CopyFrom(helper.make_node("Mul", ["x", "w"], ["y"]))
        model.graph.initializer.append(weights)
        (tmp_path / "w.bin").unlink(missing_ok=True)
        apart = {"save_as_external_data": True, "location": "w.bin", "size_threshold": 0}
        onnx.save(model, tmp_path / "a.onnx", **apart)
        return (tmp_path / "a.onnx").read_bytes()

    features, graph = OnnxEmbedding(tmp_path / "a.onnx", size=8, cache=tmp_path / "c"), write(1)
    config, before = to_config(features), features.transform(IMAGES)
    assert write(-1) == graph
    np.testing.assert_allclose(features.transform(IMAGES), before * [1, -1, 1], atol=1e-6)
    with pytest.raises(InputError, match="SHA-256 differs"):
        from_config(config)
