"""Small models in floats, each with something that a quantiser can get wrong."""

import numpy as np
from onnx import helper, numpy_helper

SIDE = 8


class Builder:
    def __init__(self, dtype=np.float32):
        self.nodes, self.constants, self.dtype = [], [], dtype
        self.random = np.random.default_rng(1)

    def constant(self, value):
        value = np.asarray(value)
        name = f"c{len(self.constants)}"
        self.constants.append(
            numpy_helper.from_array(value.astype(self.dtype) if value.dtype.kind == "f" else value, name)
        )
        return name

    def add(self, kind, *inputs, name=None, **attributes):
        name = name or f"{kind}{len(self.nodes)}"
        inputs = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        self.nodes.append(helper.make_node(kind, inputs, [name], name, **attributes))
        return name

    def weights(self, *shape):
        return self.random.normal(size=shape) / np.sqrt(np.prod(shape[1:]))

    def model(self, output_shape, opset, ir_version=8):
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(self.dtype))
        inputs = [helper.make_tensor_value_info("x", kind, ["batch", 3, SIDE, SIDE])]
        if ir_version < 4:
            inputs += [helper.make_tensor_value_info(c.name, c.data_type, c.dims) for c in self.constants]
        outputs = [helper.make_tensor_value_info("y", kind, output_shape)]
        graph = helper.make_graph(self.nodes, "network", inputs, outputs, self.constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=ir_version)


def classifier():
    """A residual block, a SiLU, a concat and pools, in an old opset."""
    b = Builder()
    # The last channel has been switched off in training: its bias would not fit an int32 at its weights' scale.
    scale = np.array([1, 2, 0.5, 1e-12])
    x = b.add("Conv", "x", b.weights(4, 3, 1, 1))
    x = b.add("BatchNormalization", x, scale, np.full(4, 0.7), np.full(4, 0.2), np.full(4, 0.25))
    stem = b.add("Clip", x, min=0.0, max=6.0)
    x = b.add("Conv", stem, b.weights(4, 4, 1, 1), b.weights(4))
    x = b.add("Mul", x, b.add("Sigmoid", x))
    x = b.add("Concat", b.add("Relu", b.add("Add", x, stem)), x, axis=1)
    x = b.add("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])
    x = b.add("Relu", b.add("Conv", x, b.weights(4, 8, 1, 1), np.full(4, 0.5)))
    x = b.add("Flatten", b.add("GlobalAveragePool", x))
    b.add("Softmax", b.add("Gemm", x, b.weights(3, 4), np.zeros(3), transB=1, name="head"), name="y")
    return b.model(["batch", 3], opset=9, ir_version=3)


def old_halves():
    """In fp16, with the operators whose form has changed since opset 9, and each other kind of layer."""
    b = Builder(np.float16)
    x = b.add("ConvTranspose", "x", b.weights(3, 2, 1, 1), b.weights(2))
    x = b.add("Pad", x, pads=[0, 0, 1, 0, 0, 0, 0, 1], value=0.5)
    x = b.add("Slice", x, starts=[1, 7], ends=[3, 9], axes=[2, 3])
    x = b.add("Upsample", x, b.add("Constant", value=numpy_helper.from_array(np.array([1, 1, 1, 2], "f"))))
    x = b.add("Relu", b.add("Add", np.array([1.0, 2, 3]), b.add("MatMul", x, 4 * b.weights(4, 3))))
    x = b.add("Squeeze", b.add("Unsqueeze", x, axes=[1]), axes=[1])
    x = b.add("Gemm", b.add("Flatten", x), b.weights(12, 12), b.weights(12))
    x = b.add("Reshape", b.add("MatMul", x, b.weights(12, 12)), [-1, 3, 2, 2])
    b.add("ReduceSum", b.add("Softmax", x), axes=[3], keepdims=0, name="y")
    return b.model(["batch", 3, 2], opset=9, ir_version=4)


def touchy():
    """The layer "wide" has one channel so large that no other survives a quantiser that they share."""
    b = Builder()
    spread = np.array([3000, 1, 1, 1]).reshape(4, 1, 1, 1)
    x = b.add("Conv", "x", b.weights(16, 3, 1, 1), name="first")
    x = b.add("Conv", x, b.weights(16, 16, 1, 1), name="second")
    x = b.add("Conv", x, b.weights(4, 16, 1, 1) * spread, name="wide")
    b.add("Conv", b.add("Sin", x), b.weights(2, 4, 1, 1) * (spread == 1).reshape(1, 4, 1, 1), name="y")
    return b.model(["batch", 2, SIDE, SIDE], opset=13)


def plain():
    b = Builder()
    b.add("Conv", b.add("Conv", "x", np.eye(3).reshape(3, 3, 1, 1), name="body"), b.weights(2, 3, 1, 1), name="y")
    return b.model(["batch", 2, SIDE, SIDE], opset=13)


def blind():
    """A YOLO head for 8x8 whose scores are all 0."""
    b = Builder()
    x = b.add("Conv", b.add("Conv", "x", b.weights(3, 3, 1, 1)), np.zeros((6, 3, 8, 8)))
    b.add("Reshape", b.add("Concat", x, x, x, axis=2), [1, 6, 3], name="y")
    return b.model([1, 6, 3], opset=13)


def quantised():
    b = Builder()
    zero = np.uint8(0)
    b.add("DequantizeLinear", b.add("QuantizeLinear", "x", 0.1, zero, name="q"), 0.1, zero, name="y")
    return b.model(["batch", 3, SIDE, SIDE], opset=13)
