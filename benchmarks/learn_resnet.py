"""Write ResNet-18, without its classifier, as an ONNX file: python benchmarks/learn_resnet.py FILE

The weights are timm's `resnet18.a1_in1k` (Wightman, Touvron and Jégou 2021, Apache 2.0), from the
Hugging Face hub. Needs `pip install huggingface_hub safetensors onnx`.
"""

import sys

import onnx
from huggingface_hub import hf_hub_download
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file


def write_resnet(path):
    weights = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    nodes = []

    def node(operator, *inputs, **attributes):
        nodes.append(helper.make_node(operator, inputs, [f"n{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def convolve(x, conv, norm, stride):
        pad = weights[f"{conv}.weight"].shape[-1] // 2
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
    used = sorted({name for each in nodes for name in each.input} & set(weights))
    graph = helper.make_graph(
        nodes,
        "resnet18",
        [helper.make_tensor_value_info("pixels", TensorProto.FLOAT, ["n", 3, "h", "w"])],
        [helper.make_tensor_value_info(x, TensorProto.FLOAT, ["n", 512, "rows", "columns"])],
        [numpy_helper.from_array(weights[name], name) for name in used],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.save(model, path)


if __name__ == "__main__":
    write_resnet(sys.argv[1])
