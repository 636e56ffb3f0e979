"""gst-xpu-1.0 quantize, with ONNX's checker and ONNX Runtime as the judges of what it writes."""

import contextlib
import json
import os
import pty
import signal
import subprocess
import time
from collections import Counter

import networks
import numpy as np
import onnx
import onnxruntime
import support
from onnx import numpy_helper
from PIL import Image

TENSORS = "--decoder=none", "--mean=0", "--std=255"
UNKNOWN_FIELD = b"\xc2\x3e\x06future"  # number 1000


def make_pixels(count, seed):
    random = np.random.default_rng(seed)
    shape = count, networks.SIDE, networks.SIDE, 3
    return (random.uniform(0, 128, shape) + random.uniform(0, 127, (count, 1, 1, 3))).astype(np.uint8)


def evaluate(path, pixels, optimised=None):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(optimised or "")
    options.add_session_config_entry("session.x64quantprecision", "1")  # or sums saturate on a CPU with no VNNI
    session = onnxruntime.InferenceSession(str(path), options)
    dtype = np.float16 if "16" in session.get_inputs()[0].type else np.float32
    return session.run(None, {"x": (pixels.transpose(0, 3, 1, 2) / 255).astype(dtype)})[0].astype(float)


def constants_of(model):
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}


class QuantizeTest(support.TestCase):
    def setUp(self):
        super().setUp()
        self.model, self.output = self.folder / "float.onnx", self.folder / "out" / "int8.onnx"
        self.scratch = self.folder / "scratch"
        self.output.parent.mkdir()
        self.scratch.mkdir()
        self.pictures = [self.folder / f"{i}.png" for i in range(8)]
        for path, pixels in zip(self.pictures, make_pixels(8, seed=0), strict=True):
            Image.fromarray(pixels).save(path)

    def command(self, *options, samples=None):
        samples = [f"--sample={path}" for path in (self.pictures if samples is None else samples)]
        return ["gst-xpu-1.0", "quantize", str(self.model), *samples, f"--output={self.output}", *options]

    def quantize(self, *options, status=0, samples=None):
        done = support.run(*self.command(*options, samples=samples), TMPDIR=str(self.scratch))
        self.assertEqual(done.returncode, status, done.stderr)
        self.assertEqual(list(self.scratch.iterdir()), [])
        return done

    def assert_close_to_original(self, tolerance):
        """Returns the operators that ONNX Runtime runs."""
        pixels, optimised = make_pixels(16, seed=1), self.folder / "optimised.onnx"
        wanted, got = evaluate(self.model, pixels), evaluate(self.output, pixels, optimised)
        onnx.checker.check_model(self.output, full_check=True)
        self.assertLess(np.sqrt(np.mean((got - wanted) ** 2)), tolerance * wanted.std(axis=0).mean())
        return Counter(node.op_type for node in onnx.load(optimised).graph.node)

    def assert_fit_for_matrix_units(self, model):
        constants, makers = constants_of(model), {node.output[0]: node for node in model.graph.node}
        for layer in (node for node in model.graph.node if node.op_type == "Conv"):
            (_, scale, zero), (weights, scales, zeros), (bias, bias_scales, _) = (
                [constants.get(name) for name in makers[operand].input] for operand in layer.input
            )
            self.assertEqual((zero.dtype, scale.shape), (np.uint8, ()))
            self.assertEqual((weights.dtype, bias.dtype, zeros.any()), (np.int8, np.int32, False))
            self.assertEqual((np.abs(weights[:3].astype(int)).max(axis=(1, 2, 3)) == 127).tolist(), [True] * 3)
            np.testing.assert_array_equal(bias_scales, scale * scales)

    def test_classifier_stays_in_8_bits_and_keeps_all_else(self):
        original = networks.classifier()
        original.doc_string, original.graph.node[-1].doc_string = "of the model", "of a node"
        onnx.helper.set_model_props(original, {"licence": "ours"})
        original.MergeFromString(UNKNOWN_FIELD)
        onnx.save(original, self.model, save_as_external_data=True, size_threshold=0, location="weights")
        (self.folder / "labels.txt").write_text("a\nb\nc\n")
        settings = "xpu-version=1.0\n# a remark\nxpu-mean=0\nxpu-std=255\nxpu-labels-file="
        self.model.with_suffix(".modelinfo").write_text(f"[modelinfo]\nversion=1.0\n{settings}labels.txt\n")

        report = json.loads(self.quantize("--json", samples=self.pictures + self.pictures[:3]).stdout)
        keys = "calibration_frames", "held_out_frames", "layers", "int8_layers", "heads", "compared", "agreement"
        self.assertEqual([report[key] for key in keys], [6, 2, 4, 3, ["head"], "classes", 1])
        operators = self.assert_close_to_original(0.1)
        chain = {"QLinearConv": 3, "QLinearSigmoid": 1, "QLinearMul": 1, "QLinearAdd": 1, "QLinearConcat": 1}
        chain |= {"QuantizeLinear": 1, "DequantizeLinear": 1, "Conv": 0, "Relu": 0, "BatchNormalization": 0}
        self.assertEqual({name: operators[name] for name in chain}, chain)
        model = onnx.load(self.output)
        self.assert_fit_for_matrix_units(model)
        self.assertEqual((model.doc_string, model.graph.node[-1].doc_string), ("of the model", "of a node"))
        self.assertEqual(model.metadata_props, original.metadata_props)
        self.assertEqual(list(model.graph.input), original.graph.input[:1])
        self.assertIn(UNKNOWN_FIELD, self.output.read_bytes())
        self.assertIn(f"{settings}{self.folder}/labels.txt", self.output.with_suffix(".onnx.modelinfo").read_text())

    @support.from_1_26
    def test_old_operators_and_halves(self):
        onnx.save(onnx.shape_inference.infer_shapes(networks.old_halves()), self.model)
        self.assertRegex(self.quantize(*TENSORS, "--goal=0").stdout, r"int8 +3 of 4 layers")
        operators = self.assert_close_to_original(0.3)
        self.assertEqual(operators["QGemm"], 1)

    @support.from_1_26
    def test_sensitive_layer_is_kept_or_else_nothing_is_written(self):
        onnx.save(networks.touchy(), self.model)
        self.output.write_text("older")
        self.assertIn("stops working in int8", self.quantize(*TENSORS, "--goal=0", status=1).stderr)
        self.assertEqual({path: path.read_text() for path in self.output.parent.iterdir()}, {self.output: "older"})

        report = json.loads(self.quantize(*TENSORS, "--json").stdout)
        self.assertEqual(report["kept"], ["wide"])
        self.assert_close_to_original(0.1)
        # Every fourth picture is held out, from the second on.
        wanted, got = (evaluate(path, make_pixels(8, seed=0)[1::4]) for path in (self.model, self.output))
        errors = [np.sqrt(np.mean((a - b) ** 2)) / a.std() for a, b in zip(wanted, got, strict=True)]
        self.assertAlmostEqual(1 - report["agreement"], np.mean(errors), delta=0.1 * np.mean(errors))

    @support.from_1_26
    def test_long_video_is_sampled_to_its_end_under_a_progress_bar(self):
        onnx.save(networks.plain(), self.model)
        frames, video = self.folder / "frames", self.folder / "ramp.mkv"
        levels = np.linspace(0, 240, 3000).astype(np.uint8)
        (levels[:, None] + np.arange(64, dtype=np.uint8) // 8).tofile(frames)
        line = f"filesrc location={frames} ! rawvideoparse format=gray8 width=8 height=8 ! matroskamux"
        support.run("gst-launch-1.0", *line.split(), "!", "filesink", f"location={video}").check_returncode()
        terminal, end = pty.openpty()
        command = self.command(*TENSORS, "--frames=8", "--goal=0", "--min-agreement=0", samples=[video])
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=end) as process:
            os.close(end)
            shown = b""
            with contextlib.suppress(OSError), open(terminal, "rb", buffering=0) as screen:
                while more := screen.read(4096):
                    shown += more
        self.assertEqual(process.returncode, 0, shown)
        self.assertRegex(shown.decode(), r"Calibrating +\[#+ +\] +50 %")
        # The last of 8 frames is from 15/16 of the way through.
        self.assertAlmostEqual(constants_of(onnx.load(self.output))["body_scale"] * 255**2, 225 + 7, delta=3)

    def test_signal_leaves_nothing_behind(self):
        onnx.save(networks.classifier(), self.model)
        command = self.command(samples=self.pictures * 100)
        with subprocess.Popen(command, env=os.environ | {"TMPDIR": str(self.scratch)}) as process:
            while not any(self.scratch.iterdir()) and process.poll() is None:
                time.sleep(0.01)
            time.sleep(0.1)
            process.terminate()
        self.assertEqual(process.returncode, -signal.SIGTERM)
        self.assertEqual([*self.scratch.iterdir(), *self.output.parent.iterdir()], [])

    def test_samples_in_which_nothing_is_found(self):
        onnx.save(networks.blind(), self.model)
        self.assertIn("finds no objects", self.quantize("--decoder=yolo", status=1, samples=self.pictures[:2]).stderr)

    def test_bad_input_gets_one_clear_error(self):
        onnx.save(networks.classifier(), self.model)
        before = self.model.read_bytes()
        (self.folder / "link.onnx").symlink_to(self.model)
        (self.folder / "stray.modelinfo").write_text("[modelinfo]\nversion=1.0\n")
        for options, samples, status, message in (
            ([], [], 2, "--sample is needed"),
            (["--frames=1"], None, 2, "--frames must be from 2"),
            (["--goal=95"], None, 2, "--goal must be from 0 to 1"),
            (["--resize-mode=melt"], None, 2, "--resize-mode "),
            ([f"--output={self.folder}/link.onnx"], None, 1, "link.onnx: is one of the input files"),
            ([f"--output={self.pictures[0]}"], None, 1, "0.png: is one of the input files"),
            ([f"--output={self.folder}"], None, 1, "is not a regular file"),
            ([f"--output={self.folder}/no/such.onnx"], None, 1, "such.onnx: cannot be written"),
            ([f"--output={self.folder}/stray.onnx"], None, 1, "stray.modelinfo: would apply to the new model"),
            (["--keep-float=nothing"], None, 1, "has no layer that --keep-float=nothing matches"),
            (["--keep-float=Conv*"], None, 1, "has nothing to quantise"),
            ([], [self.folder / "absent.png"], 1, "absent.png: "),
            ([], [self.model], 1, "float.onnx: cannot be decoded as a picture or a video"),
            ([], self.pictures[:1] * 2, 1, "only one distinct frame"),
        ):
            with self.subTest(message):
                (line,) = self.quantize(*options, status=status, samples=samples).stderr.splitlines()
                self.assertIn(message, line)
        self.assertEqual(self.model.read_bytes(), before)
        onnx.save(networks.quantised(), self.model)
        self.assertIn('already: node "q"', self.quantize("--decoder=segmentation", status=1).stderr)
        self.assertEqual(list(self.output.parent.iterdir()), [])


if __name__ == "__main__":
    support.main()
