"""Tests whose models are written in ONNX's text form."""

import fork_server
import numpy as np
import onnx
import onnx.parser
import onnxruntime
import support
from onnx import helper, numpy_helper

onnxruntime.set_default_logger_severity(4)


def parse(body, inputs, constants=None, opset=18, functions=""):
    """A model of these nodes. Its outputs are the values whose names start with "y", in order."""
    head = f'<ir_version: 9, opset_import: ["" : {opset}, "com.microsoft" : 1, "local" : 1]>'
    model = onnx.parser.parse_model(f"{head} test () => () {{ {body} }} {functions}")
    graph = model.graph
    for name, array in inputs.items():
        graph.input.append(
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
        )
    names = [name for node in graph.node for name in node.output if name.startswith("y")]
    graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    for name, value in (constants or {}).items():
        array = np.asarray(value)
        graph.initializer.append(numpy_helper.from_array(array.astype("f") if array.dtype == float else array, name))
    return model


def reference(model, inputs, level="DISABLE_ALL", save_as=""):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, f"ORT_{level}")
    options.optimized_model_filepath, options.intra_op_num_threads = str(save_as), 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, inputs)


class TestCase(support.TestCase):
    def setUp(self):
        super().setUp()
        self.random = np.random.default_rng(0)

    def normal(self, *shape):
        return self.random.normal(size=shape).astype("f")

    def start(self, model, inputs, precision="fp32"):
        onnx.save(model, self.folder / "m.onnx")
        for i, array in enumerate(inputs.values()):
            support.save_tensor(self.folder / f"input_{i}.pb", array)
        options = f"--precision={precision}", f"--input-dir={self.folder}", f"--output-dir={self.folder}"
        return fork_server.run_tool("run", self.folder / "m.onnx", *options)

    def infer(self, model, inputs, precision="fp32"):
        done = self.start(model, inputs, precision)
        self.assertEqual(done.returncode, 0, done.stderr)
        return [support.load_tensor(self.folder / f"output_{i}.pb") for i in range(len(model.graph.output))]

    def assert_matches(self, model, inputs, precision="fp32", tolerance=1e-4, wanted=None):
        """Floats may be off by this share of the largest. Returns the outputs."""
        outputs = self.infer(model, inputs, precision)
        for output, got, right in zip(model.graph.output, outputs, wanted or reference(model, inputs), strict=True):
            bound = tolerance * np.abs(right).max(initial=0) if right.dtype.kind == "f" else 0
            np.testing.assert_allclose(got, right, 0, bound, equal_nan=False, err_msg=output.name, strict=True)
        return outputs

    def assert_model_refused(self, model, inputs, message):
        done = self.start(model, inputs)
        self.assertEqual((done.returncode, done.stderr.count("\n")), (1, 1), done.stderr)
        self.assertIn(message, done.stderr)
