"""Models from ONNX Runtime's quantiser keep their layers in integers, and end within one step of its results.

It needs a device with integer kernels: a real GPU, or the lavapipe that as-gpu.c disguises as one."""

import logging
import re

import numpy as np
import onnx
import onnx.reference  # before ONNX Runtime, whose operators in Debian's build would confuse it
import onnxruntime
import support
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.quantization import CalibrationDataReader, QuantFormat, QuantType, quantize_static

logging.disable(logging.WARNING)


class Network:
    def __init__(self, seed):
        self.random, self.nodes, self.constants = np.random.default_rng(seed), [], []

    def add(self, operator, *inputs, **attributes):
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        name = f"{operator}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [name], name, **attributes))
        return name

    def constant(self, value):
        self.constants.append(numpy_helper.from_array(np.asarray(value), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def weights(self, *shape):
        """They are not centred on 0, so that uint8 ones get a zero point far from 128."""
        return (self.random.normal(0.2, 1, shape) / np.sqrt(np.prod(shape[1:]))).astype("f")

    def conv(self, x, *shape, operator="Conv", **attributes):
        bias = self.random.normal(0, 0.2, shape[operator != "Conv"]).astype("f")
        return self.add(operator, x, self.weights(*shape), bias, pads=[shape[2] // 2] * 4, **attributes)


def residual(n):
    x = n.add("Relu", n.conv("x", 24, 3, 3, 3, strides=[2, 2]))
    x = n.add("MaxPool", x, kernel_shape=[3, 3], pads=[1] * 4)
    return n.add("Relu", n.add("Add", x, n.conv(x, 24, 24, 3, 3))), 2


def neck(n):
    x = n.conv("x", 16, 3, 1, 1)
    x = n.add("Mul", x, n.add("Sigmoid", x))
    depthwise = n.conv(x, 16, 1, 3, 3, group=16, strides=[2, 2])
    larger = n.add("Resize", depthwise, "", np.array([1, 1, 2, 2], "f"))
    return n.conv(n.add("Concat", larger, x, axis=1), 10, 32, 1, 1), 2


def classifier(n):
    x = n.add("Flatten", n.add("GlobalAveragePool", n.conv("x", 20, 3, 3, 3)))
    return n.add("Gemm", x, n.weights(12, 20), n.weights(12), transB=1), 2


def tokens(n):
    x = n.add("Transpose", n.add("Reshape", "x", np.array([1, 12, 48])), perm=[0, 2, 1])
    return n.add("Add", n.add("MatMul", x, n.weights(12, 20)), n.weights(20)), 1


def class_token(n):
    x = n.add("Reshape", "x", np.array([1, 12, 48]))
    return n.add("MatMul", n.add("Concat", n.weights(1, 1, 48), x, axis=1), n.weights(48, 20)), 1


def upsampler(n):
    return n.conv("x", 3, 8, 3, 3, operator="ConvTranspose", strides=[2, 2]), 1


class Frames(CalibrationDataReader):
    def __init__(self, frames):
        self.frames = iter(frames)

    def get_next(self):
        return next(({"x": frame} for frame in self.frames), None)


class IntegerKernelTest(support.TestCase):
    def quantise(self, make, **options):
        network = Network(1)
        y, n_layers = make(network)
        frames = network.random.uniform(-1, 2, (4, 1, 3, 12, 16)).astype("f")
        shapes = {"x": frames.shape[1:], y: None}
        ports = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)] for name, shape in shapes.items()]
        graph = helper.make_graph(network.nodes, "test", *ports, network.constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
        onnx.save(onnx.shape_inference.infer_shapes(model), self.folder / "float.onnx")
        quantize_static(self.folder / "float.onnx", self.folder / "m.onnx", Frames(frames), **options)
        return frames[0], n_layers

    def check(self, make, **options):
        x, n_layers = self.quantise(make, **options)
        path = self.folder / "m.onnx"
        settings = onnxruntime.SessionOptions()
        # Its fused kernels saturate on a CPU without VNNI.
        settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        [wanted] = onnxruntime.InferenceSession(path, settings, ["CPUExecutionProvider"]).run(None, {"x": x})
        graph = onnx.load(path).graph
        [last] = (node for node in graph.node if node.output[0] == graph.output[0].name)
        [step] = (numpy_helper.to_array(tensor) for tensor in graph.initializer if tensor.name == last.input[1])

        support.save_tensor(self.folder / "input_0.pb", x)
        folders = f"--input-dir={self.folder}", f"--output-dir={self.folder}"
        done = support.run("gst-xpu-1.0", "run", path, *folders, GST_DEBUG="xpumodel:DEBUG")
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertEqual(len(re.findall(r'kernel \d+ at level \d+, "(?!check").* int8', done.stderr)), n_layers)
        self.assertNotIn("failed the check", done.stderr)
        steps = np.abs(support.load_tensor(self.folder / "output_0.pb") - wanted) / step
        self.assertGreater(np.ptp(wanted), 100 * step)
        self.assertLess(steps.max(), 1.01)
        self.assertLess(steps.mean(), 0.01)

    def test_qdq(self):
        for make, activations in (residual, QuantType.QInt8), (neck, QuantType.QUInt8), (tokens, QuantType.QInt8):
            with self.subTest(make.__name__):
                self.check(make, per_channel=True, activation_type=activations)

    def test_constant_among_a_layer_s_operands(self):
        self.check(class_token)

    def test_transposed_convolution(self):
        self.check(upsampler, per_channel=True)

    def test_check_takes_one_step_for_a_tie(self):
        """Every odd sum lies midway between two steps, where the odd zero point decides which is even."""
        n, one = Network(1), np.float32(1)
        x = n.add("DequantizeLinear", "x", one)
        sums = n.add("Conv", x, n.add("DequantizeLinear", np.eye(3, dtype="i1")[..., None, None], one))
        halves = n.add("QuantizeLinear", sums, 2 * one, np.uint8(1))
        n.nodes.append(helper.make_node("DequantizeLinear", [halves, n.constant(one), n.constant(np.uint8(0))], ["y"]))
        constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in n.constants}
        model = support.save_model(self.folder / "m.onnx", n.nodes, [1, 3, 8, 8], constants, TensorProto.UINT8)
        done = support.run("gst-xpu-1.0", "check", model, "--decoder=none", "--precision=fp32")
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertIn("near tie", done.stdout)

    def test_qoperator_with_zero_points_in_the_weights(self):
        unsigned = {"activation_type": QuantType.QUInt8, "weight_type": QuantType.QUInt8}
        self.check(residual, quant_format=QuantFormat.QOperator, **unsigned)
        # This one gets signed weights in its convolution, which need a bit to spare in ONNX Runtime's kernel.
        self.check(classifier, quant_format=QuantFormat.QOperator, per_channel=True, reduce_range=True, **unsigned)


if __name__ == "__main__":
    support.main()
