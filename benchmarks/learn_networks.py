"""Write a pretrained network, without its classifier, as an ONNX file.

    python benchmarks/learn_networks.py resnet18|dinov2 FILE

The weights come from the Hugging Face hub: `timm/resnet18.a1_in1k` and `facebook/dinov2-small`,
both under Apache 2.0. Needs `pip install huggingface_hub safetensors onnx`.
"""

import sys

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from onnx import TensorProto, helper, numpy_helper
from PIL import Image
from safetensors.numpy import load_file


class Graph:
    """ONNX nodes over a model's weights. An input is a node, a weight's name or an array."""

    def __init__(self, model):
        self.weights = load_file(hf_hub_download(model, "model.safetensors"))
        self.nodes = []

    def __call__(self, operator, *inputs, **attributes):
        name = f"n{len(self.nodes)}"
        names = [each if isinstance(each, str) else f"{name}.{k}" for k, each in enumerate(inputs)]
        self.weights |= {
            key: each for key, each in zip(names, inputs, strict=True) if key is not each
        }
        self.nodes.append(helper.make_node(operator, names, [name], **attributes))
        return name

    def save(self, path, input_shape, output_shape):
        used = sorted({name for node in self.nodes for name in node.input} & set(self.weights))
        last = self.nodes[-1].output[0]
        graph = helper.make_graph(
            self.nodes,
            "embedding",
            [helper.make_tensor_value_info("pixels", TensorProto.FLOAT, input_shape)],
            [helper.make_tensor_value_info(last, TensorProto.FLOAT, output_shape)],
            [numpy_helper.from_array(self.weights[name], name) for name in used],
        )
        opsets = [helper.make_opsetid("", 20)]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=9), path)


def resnet18(path, size=128):
    node = Graph("timm/resnet18.a1_in1k")

    def convolve(x, conv, norm, stride):
        pad = node.weights[f"{conv}.weight"].shape[-1] // 2
        x = node("Conv", x, f"{conv}.weight", strides=[stride] * 2, pads=[pad] * 4)
        parts = (f"{norm}.{part}" for part in ("weight", "bias", "running_mean", "running_var"))
        return node("BatchNormalization", x, *parts)

    x = node("Relu", convolve("pixels", "conv1", "bn1", 2))
    x = node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for layer in range(1, 5):
        for block in range(2):
            name, stride = f"layer{layer}.{block}", 2 if layer > 1 and block == 0 else 1
            y = node("Relu", convolve(x, f"{name}.conv1", f"{name}.bn1", stride))
            y = convolve(y, f"{name}.conv2", f"{name}.bn2", 1)
            if stride == 2:
                x = convolve(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
            x = node("Relu", node("Add", x, y))
    node.save(path, ["n", 3, size, size], ["n", 512, size // 32, size // 32])


def dinov2(path, side=7):
    """The class token, for images of `side` × `side` patches of 14 pixels."""
    node = Graph("facebook/dinov2-small")
    weights = node.weights

    def linear(x, name):
        return node("Add", node("MatMul", x, weights[f"{name}.weight"].T), f"{name}.bias")

    def normalise(x, name):
        return node("LayerNormalization", x, f"{name}.weight", f"{name}.bias", epsilon=1e-6)

    def heads(x, name, order):
        split = node("Reshape", linear(x, name), np.array([0, 0, 6, 64]))
        return node("Transpose", split, perm=order)

    positions = weights["embeddings.position_embeddings"][0]
    planes = [Image.fromarray(plane.reshape(37, 37)) for plane in positions[1:].T]
    resized = np.array([plane.resize((side, side), Image.Resampling.BICUBIC) for plane in planes])
    first = weights["embeddings.cls_token"][0] + positions[:1]
    patches = "embeddings.patch_embeddings.projection"
    x = node("Conv", "pixels", f"{patches}.weight", f"{patches}.bias", strides=[14, 14])
    x = node("Transpose", node("Reshape", x, np.array([0, 0, -1])), perm=[0, 2, 1])
    x = node("Pad", x, np.array([0, 1, 0, 0, 0, 0]))
    x = node("Add", x, np.vstack([first, resized.reshape(384, -1).T]))
    for layer in (f"encoder.layer.{number}" for number in range(12)):
        y, own = normalise(x, f"{layer}.norm1"), f"{layer}.attention.attention"
        query, key = heads(y, f"{own}.query", [0, 2, 1, 3]), heads(y, f"{own}.key", [0, 2, 3, 1])
        shares = node("Softmax", node("Div", node("MatMul", query, key), np.array(8, np.float32)))
        y = node("MatMul", shares, heads(y, f"{own}.value", [0, 2, 1, 3]))
        y = node("Reshape", node("Transpose", y, perm=[0, 2, 1, 3]), np.array([0, 0, 384]))
        y = linear(y, f"{layer}.attention.output.dense")
        x = node("Add", x, node("Mul", y, f"{layer}.layer_scale1.lambda1"))
        y = node("Gelu", linear(normalise(x, f"{layer}.norm2"), f"{layer}.mlp.fc1"))
        y = linear(y, f"{layer}.mlp.fc2")
        x = node("Add", x, node("Mul", y, f"{layer}.layer_scale2.lambda1"))
    node("Gather", normalise(x, "layernorm"), np.array(0), axis=1)
    node.save(path, ["n", 3, 14 * side, 14 * side], ["n", 384])


NETWORKS = {"resnet18": resnet18, "dinov2": dinov2}

if __name__ == "__main__":
    NETWORKS[sys.argv[1]](sys.argv[2])
