"""What the Python tests share."""

import functools
import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

TOP = Path(__file__).resolve().parent.parent
DATA = Path(os.environ.get("XPU_TEST_DATA", TOP.parent / "shared" / "data"))
EXIT_SKIPPED = 77
PATIENCE = 600  # seconds
MOST_LAUNCHES = 10
FOUND_DOG = r"\Adog 75%: 40x20 at 44,22\nframes: 1\nfixed.onnx: \d+\.\d\d ms on gpu0\n\Z"

needs_data = unittest.skipUnless(DATA.is_dir(), f"the trained models and pictures are not in {DATA}")


def save_model(path, nodes, shape, constants=None, input_type=TensorProto.FLOAT, opset=13, metadata=None):
    """A model from the input "x" to the output "y"."""
    graph = helper.make_graph(
        nodes,
        "test",
        [helper.make_tensor_value_info("x", input_type, shape)],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in (constants or {}).items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=8)
    helper.set_model_props(model, metadata or {})
    onnx.save(model, str(path))
    return path


def save_dog_finder(folder):
    """A model, its labels and a picture, of which the examples print FOUND_DOG."""
    rows = np.zeros((1, 6, 84), "f")  # a YOLO head for 64x64, with two classes
    rows[0, :, 5] = 32, 16, 20, 10, 0, 0.75
    nodes = [
        helper.make_node("ReduceMin", ["x"], ["least"], keepdims=0),
        helper.make_node("Add", ["rows", "least"], ["y"]),
    ]
    model = save_model(folder / "fixed.onnx", nodes, [1, 3, 64, 64], {"rows": rows})
    (folder / "labels.txt").write_text("cat\ndog\n")
    Image.new("RGB", (128, 128)).save(folder / "black.png")
    return model, folder / "labels.txt", folder / "black.png"


def load_tensor(path):
    return numpy_helper.to_array(onnx.load_tensor(str(path)))


def read_lines(path):
    return [json.loads(text) for text in Path(path).read_text().splitlines()]


def save_tensor(path, array):
    onnx.save_tensor(numpy_helper.from_array(array), str(path))


def run(*command, **environment):
    options = {"text": True, "env": os.environ | environment}
    if command[0] == "gst-launch-1.0":
        return run_gst_launch(list(map(str, command[1:])), options)
    return subprocess.run(list(map(str, command)), capture_output=True, timeout=PATIENCE, **options)


def run_gst_launch(arguments, options):
    """gst-launch prints an error that comes just before its main loop starts, and then waits for ever: run it again."""
    command = ["gst-launch-1.0", "--no-fault", *arguments]  # or else it waits for a debugger when it crashes
    for _ in range(MOST_LAUNCHES):
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options) as process:
            for _ in range(PATIENCE):
                try:
                    output, errors = process.communicate(timeout=1)
                    return subprocess.CompletedProcess(command, process.returncode, output, errors)
                except subprocess.TimeoutExpired as so_far:
                    is_stopping = "-q" in arguments or b"Setting pipeline to NULL" in (so_far.stdout or b"")
                    is_deaf = b"doesn't want to preroll" in (so_far.stderr or b"") and not is_stopping
                if is_deaf:
                    break
            process.kill()
        if not is_deaf:
            break
    raise subprocess.TimeoutExpired(command, PATIENCE)


@functools.cache
def has_gstreamer(version):
    return run("gst-inspect-1.0", "--exists", f"--atleast-version={version}", "identity").returncode == 0


def from_1_26(test):
    """For a test of tensors or masks. Older GStreamer has no metadata for them, so there it is no test."""
    return test if has_gstreamer("1.26") else None


class TestCase(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def launch(self, line, **environment):
        """Runs a pipeline into xpujson, and returns the process and the frames' lines."""
        output = self.folder / "out.jsonl"
        output.unlink(missing_ok=True)
        line += f" ! xpujson location={output} include-tensors=true ! fakesink"
        done = run("gst-launch-1.0", "-m", *line.split(), **environment)
        return done, read_lines(output) if output.exists() else []

    def frames(self, line, **environment):
        done, frames = self.launch(line, **environment)
        self.assertEqual(done.returncode, 0, done.stderr)
        return frames

    def assert_refused(self, line, message):
        done, _ = self.launch(line)
        self.assertGreater(done.returncode, 0)
        self.assertIn(message, done.stderr)


def main():
    result = unittest.main(exit=False, verbosity=2).result
    sys.exit(1 if not result.wasSuccessful() else EXIT_SKIPPED if result.skipped else 0)
