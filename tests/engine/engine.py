"""What the tests of ONNX Runtime as the engine share."""

import json
import re

import numpy as np
import onnx
import support
from onnx import TensorProto, helper, numpy_helper
from onnx.helper import make_node

SOURCE = "videotestsrc num-buffers={} pattern=snow ! video/x-raw,format=RGBA,width=16,height=16"
FRAME = SOURCE.format(1)


def value(name, shape=None, kind=TensorProto.FLOAT):
    return helper.make_tensor_value_info(name, kind, shape)


def make_model(nodes, inputs, outputs, constants=None, opset=17):
    tensors = [numpy_helper.from_array(np.asarray(array), name) for name, array in (constants or {}).items()]
    graph = helper.make_graph(nodes, "test", inputs, outputs, tensors)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=8)


def save_classifier(path):
    """Of its nodes, XNNPACK takes the convolution. Its softmax is left to xpuinfer, and every dimension is open."""
    weights = np.random.default_rng(0).normal(0, 3, (4, 3, 3, 3)).astype("f")
    nodes = [make_node("Conv", ["x", "w"], ["z"]), make_node("ReduceMax", ["z"], ["y"], axes=[2, 3], keepdims=0)]
    onnx.save(make_model(nodes, [value("x", [None, 3, "height", None])], [value("y")], {"w": weights}), path)
    return f"xpuinfer model-file={path} input-size=16x16 decoder=classifier mean=0 std=255 threshold=0"


def read_fields(text):
    return dict(re.findall(r"([\w-]+)=\(\w+\)([^,;]*)", re.sub(r"\\+", "", text).replace('"', "")))


def setup_of(done):
    return read_fields(re.search(r"xpu-setup,.*", done.stdout)[0])


def stats_of(done, kind, name):
    """An entry of the last xpu-stats message."""
    stats = re.sub(r"\\+", "", re.findall(r"xpu-stats,.*", done.stdout)[-1])
    return read_fields(re.search(rf"{kind}, name=\(string\){name},[^;]*", stats)[0])


class TestCase(support.TestCase):
    def tool(self, *arguments, status=0, **environment):
        done = support.run("gst-xpu-1.0", *arguments, **environment)
        self.assertEqual(done.returncode, status, done.stderr)
        return done

    def report(self, *arguments, **environment):
        return json.loads(self.tool(*arguments, "--json", **environment).stdout)

    def assert_one_error(self, pattern, *arguments, **environment):
        errors = self.tool(*arguments, status=1, **environment).stderr
        self.assertRegex(re.sub(r"(?m)^Compiling .*\n", "", errors), rf"\Agst-xpu-1.0: .*{pattern}.*\n\Z")

    def save(self, model, name="model.onnx"):
        (self.folder / name).write_bytes(model.SerializeToString())
        return self.folder / name

    def assert_same_classes(self, frames, wanted):
        self.assertEqual(len(frames), len(wanted))
        for frame, other in zip(frames, wanted, strict=True):
            got, expected = ({each["label"]: each["confidence"] for each in line["classes"]} for line in (frame, other))
            self.assertEqual(got.keys(), expected.keys())
            np.testing.assert_allclose([got[label] for label in expected], list(expected.values()), atol=1e-4)
