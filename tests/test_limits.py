"""Input past a limit is refused, and no index that a model computes leads a kernel astray."""

import os
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import oversized
import support
import textual
from onnx.helper import make_node

WILD = np.array([2**31 - 1, -(2**31), 1 << 30, -(1 << 30), 1 << 24, 5, -11, 1])
WILD_FLOATS = np.array([np.nan, np.inf, -np.inf, 3e38, -3e38, 5e9, -5e9, 2], "f")
# The validation layer then checks every access of a kernel. It warns of that, which must not end the process.
CHECK_ACCESSES = {"VK_KHRONOS_VALIDATION_GPUAV_ENABLE": "1", "VK_KHRONOS_VALIDATION_VALIDATE_SYNC": "0", "G_DEBUG": ""}


class LimitTest(support.TestCase):
    def test_each_limit_is_named_under_a_memory_cap(self):
        for write, message in oversized.CASES.items():
            with self.subTest(write.__name__), tempfile.TemporaryDirectory() as folder:
                write(Path(folder, "m.onnx"))
                done = oversized.run_capped(Path(folder, "m.onnx"))
                self.assertEqual((done.returncode, done.stderr.count("\n")), (1, 1), done.stderr)
                self.assertIn(message, done.stderr)

    def test_model_within_the_limits_but_not_the_cap(self):
        model = oversized.save(self.folder / "m.onnx", oversized.chain("Relu", 1))
        self.assertEqual(oversized.run_capped(model).returncode, 0)
        os.truncate(model, 1 << 30)
        self.assertIn("m.onnx: cannot be read: Cannot allocate memory", oversized.run_capped(model).stderr)

    def test_memory_that_runs_out_while_compiling_is_an_error(self):
        weights = {f"w{i}": np.full((4096, 4096), 1 / 4096, "f") for i in range(3)}
        heavy = [make_node("Expand", ["x", "row"], ["a0"])]
        heavy += [make_node("MatMul", [f"a{i}", f"w{i}"], [f"a{i + 1}" if i < 2 else "y"]) for i in range(3)]
        model = oversized.save(self.folder / "m.onnx", heavy, row=[1, 4096], **weights)
        low, high, refusals = 0, 4096, 0
        while high - low > 32:  # The search for the least that is enough tries the last stages most.
            middle = (low + high) // 2
            done = oversized.run_capped(model, middle << 20, GST_XPU_CACHE_DIR="/dev/null", VK_INSTANCE_LAYERS="")
            self.assertIn(done.returncode, (0, 1), f"{middle} MiB: {done.stderr}")
            refusals += done.returncode and "m.onnx: " in done.stderr and " memory" in done.stderr
            low, high = (middle, high) if done.returncode else (low, middle)
        self.assertTrue(refusals and high < 4096)

    def test_frame_size(self):
        line = "videotestsrc num-buffers=1 ! video/x-raw,format=GRAY8,width=32768,height=2 ! xpuinfer decoder=none"
        self.assert_refused(f"{line} model-file={os.environ['XPU_TEST_MODELS']}/mixer.onnx", "width=(int)32768")

    def test_class_count(self):
        nodes = [make_node("ReduceMean", ["x"], ["mean"], keepdims=0), make_node("Expand", ["mean", "shape"], ["y"])]
        model = support.save_model(self.folder / "m.onnx", nodes, [1, 3, 8, 8], {"shape": [1, 1_000_001]})
        line = f"videotestsrc ! xpuinfer model-file={model} decoder=classifier"
        self.assert_refused(line, "more than the limit of 1000000 classes")

    def test_graph_file_length(self):
        for text, message in (
            ("copy input output\n" * 501, "g.xpu:502: the file has more than the limit of 500 statements"),
            ("copy" + " input" * 1400, "g.xpu:2: the line is longer than the limit of 8192 bytes"),
        ):
            (self.folder / "g.xpu").write_text("version 1\n" + text)
            self.assert_refused(f"videotestsrc ! xpufilter graph-file={self.folder}/g.xpu", message)


class IndexTest(textual.TestCase):
    def start(self, *arguments):
        with mock.patch.dict(os.environ, CHECK_ACCESSES):
            done = super().start(*arguments)
        self.assertIn("GPU-Assisted-Validation", done.stderr)
        self.assertNotIn("VUID", done.stderr)
        return done

    def test_gathers_clamp_and_scatters_drop(self):
        x, updates = np.arange(5, dtype="f"), np.arange(10, 18, dtype="f")
        body = """
            column = Unsqueeze(at, one)
            y1 = Gather(x, at) y2 = GatherElements(x, at) y3 = GatherND(x, column)
            y4 = ScatterElements(x, at, updates) y5 = ScatterND<reduction = "add">(x, column, updates)
            y6 = OneHot(at, five, both)"""
        inputs = {"x": x, "at": WILD, "updates": updates}
        got = self.infer(textual.parse(body, inputs, {"one": [1], "five": 5, "both": [0.0, 1.0]}), inputs)
        wanted = [[4, 0, 4, 0, 4, 4, 0, 1]] * 3 + [[0, 17, 2, 3, 4], [0, 18, 2, 3, 4]]
        self.assertEqual([output.tolist() for output in got[:5]], wanted)
        self.assertEqual(np.argwhere(got[5]).tolist(), [[7, 1]])

    def test_sampling_reads_only_the_picture(self):
        body = """
            y1 = GridSample<padding_mode = "border", mode = "nearest">(x, grid)
            y2 = GridSample<padding_mode = "reflection">(x, grid)
            y3 = RoiAlign<sampling_ratio = 1, output_height = 2, output_width = 2>(x, boxes, images)
            y4 = MaxUnpool<kernel_shape = [2, 2]>(x, places)"""
        inputs = {
            "x": np.full((1, 1, 2, 4), 7, "f"),
            "grid": WILD_FLOATS.reshape(1, 2, 2, 2),
            "boxes": np.resize(WILD_FLOATS, (8, 4)),
            "images": WILD,
            "places": WILD.reshape(1, 1, 2, 4),
        }
        nearest, *blended, unpooled = self.infer(textual.parse(body, inputs), inputs)
        self.assertEqual(set(nearest.flat), {7})
        for output in blended:
            self.assertTrue(np.all(np.isnan(output) | (np.abs(output - 3.5) < 3.51)), output)
        self.assertEqual(np.flatnonzero(unpooled).tolist(), [1, 5])


if __name__ == "__main__":
    support.main()
