"""Writes DETR with a ResNet-50 as an ONNX file, from its published weights and with no need for PyTorch.

The network is that of Carion et al., "End-to-End Object Detection with Transformers" (2020). The file declares one
input size, but computes all that depends on it, so `input-size` can choose another.
"""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

INPUT_WIDTH, INPUT_HEIGHT = 640, 384
BLOCKS_IN_STAGES = 3, 4, 6, 3
N_LAYERS, N_HEADS, N_FEATURES = 6, 8, 256
Weights = dict[str, NDArray[np.float32]]


def read_safetensors(path: Path) -> Weights:
    """The format is the length of a JSON index, the index, and the tensors."""
    data = memoryview(path.read_bytes())
    start = 8 + int.from_bytes(data[:8], "little")
    tensors = {}
    for name, entry in json.loads(bytes(data[8:start])).items():
        if entry.get("dtype") == "F32":
            begin, end = entry["data_offsets"]
            tensors[name] = np.frombuffer(data[start + begin : start + end], "<f4").reshape(entry["shape"])
    return tensors


class Builder:
    """Each method adds nodes, and returns the name of their result."""

    def __init__(self, weights: Weights) -> None:
        self.weights = weights
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def constant(self, values: Any, dtype: type = np.float32) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(values, dtype), f"constant_{len(self.constants)}"))
        return self.constants[-1].name

    def integers(self, *values: int) -> str:
        return self.constant(values, np.int64)

    def parameters(self, layer: str, *parts: str) -> list[str]:
        return [self.constant(self.weights[f"{layer}.{part}"]) for part in parts]

    def add(self, operator: str, *inputs: str, output: str = "", **attributes: Any) -> str:
        output = output or f"{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def convolve(self, x: str, layer: str, norm: str, stride: int = 1) -> str:
        pads = [self.weights[f"{layer}.weight"].shape[-1] // 2] * 4
        x = self.add("Conv", x, *self.parameters(layer, "weight"), pads=pads, strides=[stride] * 2)
        statistics = self.parameters(norm, "weight", "bias", "running_mean", "running_var")
        return self.add("BatchNormalization", x, *statistics)

    def bottleneck(self, x: str, block: str, stride: int) -> str:
        shortcut = x
        if f"{block}.downsample.0.weight" in self.weights:
            shortcut = self.convolve(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
        x = self.add("Relu", self.convolve(x, f"{block}.conv1", f"{block}.bn1"))
        x = self.add("Relu", self.convolve(x, f"{block}.conv2", f"{block}.bn2", stride))
        return self.add("Relu", self.add("Add", self.convolve(x, f"{block}.conv3", f"{block}.bn3"), shortcut))

    def backbone(self, x: str) -> str:
        resnet = "model.backbone.conv_encoder.model"
        x = self.add("Relu", self.convolve(x, f"{resnet}.conv1", f"{resnet}.bn1", 2))
        x = self.add("MaxPool", x, kernel_shape=[3, 3], pads=[1] * 4, strides=[2, 2])
        for stage, n_blocks in enumerate(BLOCKS_IN_STAGES, 1):
            for block in range(n_blocks):
                x = self.bottleneck(x, f"{resnet}.layer{stage}.{block}", 2 if stage > 1 and block == 0 else 1)
        return self.add("Conv", x, *self.parameters("model.input_projection", "weight", "bias"))

    def positions(self, feature_map: str) -> str:
        """A map that encodes each cell's row, and then its column, as sines and cosines of falling frequencies."""
        size = self.add("Slice", self.add("Shape", feature_map), self.integers(2), self.integers(4))
        shape = self.add("Concat", self.integers(1, 1), size, axis=0)
        ones = self.add("Expand", self.constant(1), shape)
        channel = np.arange(N_FEATURES // 2).reshape(1, -1, 1, 1)
        frequencies = self.constant(2 * math.pi / 10000 ** (channel // 2 * 2 / channel.size))
        phases = self.constant(channel % 2 * math.pi / 2)  # which make every other sine a cosine
        halves = []
        for axis in 2, 3:
            place = self.add("CumSum", ones, self.constant(axis, np.int64))
            fraction = self.add("Div", place, self.add("ReduceSum", ones, self.integers(axis)))
            halves.append(self.add("Sin", self.add("Add", self.add("Mul", fraction, frequencies), phases)))
        return self.add("Concat", *halves, axis=1)

    def tokens(self, feature_map: str) -> str:
        return self.add("Transpose", self.add("Reshape", feature_map, self.integers(0, 0, -1)), perm=[0, 2, 1])

    def linear(self, x: str, layer: str, output: str = "") -> str:
        product = self.add("MatMul", x, self.constant(self.weights[f"{layer}.weight"].T))
        return self.add("Add", product, *self.parameters(layer, "bias"), output=output)

    def normalise(self, x: str, layer: str) -> str:
        return self.add("LayerNormalization", x, *self.parameters(layer, "weight", "bias"))

    def attend(self, x: str, layer: str, queries: str, keys: str, values: str) -> str:
        def split(source: str, projection: str, order: list[int]) -> str:
            heads = self.add("Reshape", self.linear(source, f"{layer}.{projection}"), self.integers(0, 0, N_HEADS, -1))
            return self.add("Transpose", heads, perm=order)

        queries = self.add("Mul", split(queries, "q_proj", [0, 2, 1, 3]), self.constant((N_FEATURES / N_HEADS) ** -0.5))
        scores = self.add("Softmax", self.add("MatMul", queries, split(keys, "k_proj", [0, 2, 3, 1])))
        heads = self.add("MatMul", scores, split(values, "v_proj", [0, 2, 1, 3]))
        joined = self.add("Reshape", self.add("Transpose", heads, perm=[0, 2, 1, 3]), self.integers(0, 0, -1))
        return self.normalise(self.add("Add", x, self.linear(joined, f"{layer}.out_proj")), f"{layer}_layer_norm")

    def attend_to_itself(self, x: str, layer: str, positions: str) -> str:
        placed = self.add("Add", x, positions)
        return self.attend(x, f"{layer}.self_attn", placed, placed, x)

    def feed_forward(self, x: str, layer: str) -> str:
        change = self.linear(self.add("Relu", self.linear(x, f"{layer}.fc1")), f"{layer}.fc2")
        return self.normalise(self.add("Add", x, change), f"{layer}.final_layer_norm")

    def network(self, image: str, logits: str, boxes: str) -> None:
        feature_map = self.backbone(image)
        memory, positions = self.tokens(feature_map), self.tokens(self.positions(feature_map))
        for layer in (f"model.encoder.layers.{index}" for index in range(N_LAYERS)):
            memory = self.feed_forward(self.attend_to_itself(memory, layer, positions), layer)

        query_positions = self.weights["model.query_position_embeddings.weight"][np.newaxis]
        x, queries = self.constant(np.zeros_like(query_positions)), self.constant(query_positions)
        keys = self.add("Add", memory, positions)
        for layer in (f"model.decoder.layers.{index}" for index in range(N_LAYERS)):
            x = self.attend_to_itself(x, layer, queries)
            x = self.attend(x, f"{layer}.encoder_attn", self.add("Add", x, queries), keys, memory)
            x = self.feed_forward(x, layer)
        x = self.normalise(x, "model.decoder.layernorm")

        self.linear(x, "class_labels_classifier", output=logits)
        for index in range(2):
            x = self.add("Relu", self.linear(x, f"bbox_predictor.layers.{index}"))
        self.add("Sigmoid", self.linear(x, "bbox_predictor.layers.2"), output=boxes)


def write_model(weights: Path, labels: list[str], path: Path) -> None:
    builder = Builder(read_safetensors(weights))
    builder.network("image", "logits", "boxes")
    n_queries = len(builder.weights["model.query_position_embeddings.weight"])
    image, logits, boxes = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)
        for name, shape in (
            ("image", [1, 3, INPUT_HEIGHT, INPUT_WIDTH]),
            ("logits", [1, n_queries, len(labels) + 1]),  # the last is "no object"
            ("boxes", [1, n_queries, 4]),
        )
    )
    graph = helper.make_graph(builder.nodes, "detr", [image], [logits, boxes], builder.constants)
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)])
    helper.set_model_props(model, {"names": repr(dict(enumerate(labels))), "license": "Apache-2.0"})
    path.write_bytes(model.SerializeToString())
