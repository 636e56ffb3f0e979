"""Tiny models in ONNX's text form, and what the elements say of them."""

import re

import numpy as np
import onnx
import onnx.parser
import support
from onnx import numpy_helper

WHITE = "videotestsrc num-buffers=1 pattern=white ! video/x-raw,format=RGB,width=16,height=16"


def warnings_of(done):
    found = re.findall(r"(?m)^WARNING: from element \S+ (.*)", done.stdout + done.stderr)
    return [text for text in found if "No GPU was found" not in text]


def kernel(*shape, size=0.3):
    return np.random.default_rng(0).normal(0, size, shape).astype("f")


class TestCase(support.TestCase):
    def save(self, text, **constants):
        """Plain numbers and lists among the constants are floats."""
        model = onnx.parser.parse_model('<ir_version: 8, opset_import: ["" : 13]> test ' + text)
        for name, value in constants.items():
            array = np.asarray(value) if isinstance(value, np.ndarray | np.generic) else np.array(value, "f")
            model.graph.initializer.append(numpy_helper.from_array(array, name))
        onnx.save(model, self.folder / "m.onnx")
        return self.folder / "m.onnx"

    def modelinfo(self, *lines):
        (self.folder / "m.modelinfo").write_text("\n".join(["[modelinfo]", "version=1.0", "xpu-version=1.0", *lines]))

    def log_of(self, model, settings):
        """Up to the choice of a device, and so with nothing compiled."""
        line = f"fakesrc ! xpuinfer model-file={model} device=gpu99 {settings} ! fakesink"
        return support.run("gst-launch-1.0", *line.split(), GST_DEBUG="xpudecoder:INFO").stderr

    def chosen(self, model, settings="decoder=segmentation"):
        """The first channel's mean and std, and where they came from."""
        log = self.log_of(model, settings)
        numbers = re.search(r"its input is .* mean=([^,]+)\S* std=([^,]+)", log)
        self.assertTrue(numbers, log)
        return float(numbers[1]), float(numbers[2]), re.search("has its mean and std from (.*)", log)[1]
