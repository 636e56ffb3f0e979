"""Writes models with the layers of real networks, at their real sizes: make_layers.py FOLDER

Each layer is there once, since the drivers' time goes by the number of distinct kernels."""

import sys
from pathlib import Path

import numpy as np
from onnx.helper import make_node

sys.path.append(str(Path(__file__).parent.parent))
from support import save_model  # noqa: E402


class Network:
    def __init__(self):
        self.nodes, self.constants = [], {}
        self.random = np.random.default_rng(0)

    def add(self, operator, *inputs, **attributes):
        """An input that is not a name becomes a constant."""
        name = f"{operator}{len(self.nodes)}"
        names = [value if isinstance(value, str) else f"{name}.{i}" for i, value in enumerate(inputs)]
        self.constants |= {key: value for key, value in zip(names, inputs, strict=True) if key is not value}
        self.nodes.append(make_node(operator, names, [name], name, **attributes))
        return name

    def weights(self, *shape):
        return self.random.standard_normal(shape, "f") / 32

    def conv(self, x, inputs, outputs, size, stride=1, group=1):
        window = {"strides": [stride] * 2, "pads": [(size - 1) // 2] * 4, "group": group}
        return self.add("Conv", x, self.weights(outputs, inputs // group, size, size), self.weights(outputs), **window)

    def silu(self, x):
        return self.add("Mul", x, self.add("Sigmoid", x))

    def linear(self, x, inputs, outputs):
        return self.add("Add", self.add("MatMul", x, self.weights(inputs, outputs)), self.weights(outputs))


def upscaler(net):
    """ESPCN, whose few channels cover many pixels."""
    x = net.add("Relu", net.conv("x", 1, 64, 5))
    x = net.add("Relu", net.conv(x, 64, 64, 3))
    x = net.add("Relu", net.conv(x, 64, 32, 3))
    return net.add("DepthToSpace", net.conv(x, 32, 9, 3), blocksize=3, mode="CRD")


def backbone(net):
    """Down through the stages of a YOLO, a MobileNet and a ResNet, to a classifier."""
    x = net.silu(net.conv("x", 3, 16, 3, stride=2))
    x = net.silu(net.conv(x, 16, 32, 3, stride=2))
    x = net.silu(net.conv(x, 32, 96, 1))
    x = net.silu(net.conv(x, 96, 96, 3, stride=2, group=96))
    x = net.conv(x, 96, 64, 1)
    x = net.silu(net.conv(x, 64, 128, 3, stride=2))
    x = net.add("Relu", net.add("Add", x, net.conv(x, 128, 128, 3)))
    x = net.add("Relu", net.conv(x, 128, 256, 1, stride=2))
    x = net.add("Relu", net.conv(x, 256, 512, 3))
    return net.linear(net.add("Flatten", net.add("GlobalAveragePool", x)), 512, 1000)


def transformer(net):
    """One block of ViT-Small."""
    patches = net.add("Conv", "x", net.weights(384, 3, 16, 16), strides=[16, 16])
    x = net.add("Transpose", net.add("Reshape", patches, [1, 384, 196]), perm=[0, 2, 1])
    x = net.add("Concat", net.weights(1, 1, 384), x, axis=1)
    heads = net.add("Reshape", net.linear(x, 384, 1152), [1, 197, 3, 6, 64])
    heads = net.add("Transpose", heads, perm=[2, 0, 3, 1, 4])
    queries, keys, values = (net.add("Gather", heads, i) for i in range(3))
    scores = net.add("MatMul", queries, net.add("Transpose", keys, perm=[0, 1, 3, 2]))
    attended = net.add("MatMul", net.add("Softmax", net.add("Mul", scores, np.float32(0.125))), values)
    joined = net.add("Reshape", net.add("Transpose", attended, perm=[0, 2, 1, 3]), [1, 197, 384])
    x = net.add("Add", x, net.linear(joined, 384, 384))
    hidden = net.linear(net.add("LayerNormalization", x, 1 + net.weights(384), net.weights(384)), 384, 1536)
    return net.add("Add", x, net.linear(net.add("Gelu", hidden), 1536, 384))


def blocks(net):
    """A narrow stem, two inverted residuals, a block of ConvNeXt, a pixel shuffle and a layer of a transformer."""
    x = net.silu(net.conv("x", 3, 16, 3, stride=2))
    x = net.conv(net.silu(net.conv(net.silu(net.conv(x, 16, 64, 1)), 64, 64, 3, stride=2, group=64)), 64, 48, 1)
    rows = net.add("Transpose", net.conv(x, 48, 48, 7, group=48), perm=[0, 2, 3, 1])
    hidden = net.linear(net.add("LayerNormalization", rows, 1 + net.weights(48)), 48, 192)
    x = net.add("Transpose", net.linear(net.add("Gelu", hidden), 192, 48), perm=[0, 3, 1, 2])
    x = net.add("Relu", net.add("DepthToSpace", x, blocksize=2, mode="CRD"))
    x = net.add("MaxPool", x, kernel_shape=[8, 8], strides=[8, 8])
    x = net.add("Transpose", net.conv(net.conv(x, 12, 32, 1), 32, 32, 5, stride=2, group=32), perm=[0, 2, 3, 1])
    return net.linear(net.add("LayerNormalization", x, 1 + net.weights(32)), 32, 96)


def quantised(net):
    """A bottleneck and a YOLO's layer in 8 bits, and one whose weights have a zero point."""

    def quantise(x, zero):
        settings = np.float32(0.03), np.uint8(zero)
        return net.add("DequantizeLinear", net.add("QuantizeLinear", x, *settings), *settings)

    def conv(x, inputs, outputs, size, stride=1, zero=128):
        integers = net.random.integers(0, 256, (outputs, inputs, size, size), np.uint8)
        weights = net.add("DequantizeLinear", integers, np.float32(1e-3), np.uint8(zero))
        return net.add("Conv", x, weights, net.weights(outputs), strides=[stride] * 2, pads=[size // 2] * 4)

    x = quantise(conv(quantise("x", 0), 3, 128, 3, stride=4), 0)
    narrow = quantise(conv(quantise(conv(x, 128, 64, 1), 0), 64, 64, 3), 0)
    x = quantise(net.add("Add", x, quantise(conv(narrow, 64, 128, 1), 120)), 0)
    return quantise(net.silu(quantise(conv(x, 128, 256, 3, stride=2, zero=100), 130)), 9)


MODELS = (upscaler, 1, 224), (backbone, 3, 640), (transformer, 3, 224), (blocks, 3, 448), (quantised, 3, 224)
folder = Path(sys.argv[1])
folder.mkdir(exist_ok=True)
for make, channels, side in MODELS:
    network = Network()
    network.nodes.append(make_node("Identity", [make(network)], ["y"]))
    save_model(folder / f"{make.__name__}.onnx", network.nodes, [1, channels, side, side], network.constants, opset=20)
