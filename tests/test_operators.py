"""ONNX's own test cases and ours, through `gst-xpu-1.0 run`. Each must pass."""

import fnmatch
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import fork_server
import numpy as np
import support
from onnx.helper import make_node

ONNX_TESTS = Path("/usr/share/libonnx-testdata/data")
OURS = support.TOP / "tests" / "onnx-cases"


def read_list(name):
    lines = (support.TOP / "tests" / name).read_text().splitlines()
    return [line for line in lines if line and not line.startswith("#")]


def compare(got, wanted, precision):
    np.testing.assert_equal((got.dtype, got.shape), (wanted.dtype, wanted.shape))
    if wanted.dtype.kind != "f":
        np.testing.assert_array_equal(got, wanted)
        return
    largest = np.abs(wanted[np.isfinite(wanted)]).max(initial=0).astype(float)
    relative, absolute = (1e-2, 5e-3) if precision == "fp16" or wanted.dtype == np.float16 else (1e-3, 2e-4)
    np.testing.assert_allclose(got.astype(float), wanted.astype(float), relative, absolute * largest + 1e-7)


def judge(tensors, precision):
    """Returns "passed", or what is wrong."""
    with tempfile.TemporaryDirectory() as out:
        model = tensors.parent / "model.onnx"
        options = f"--precision={precision}", f"--input-dir={tensors}", f"--output-dir={out}"
        done = fork_server.run_tool("run", model, *options)
        if done.returncode:
            return f"exit {done.returncode}: {done.stderr}"
        try:
            for wanted in tensors.glob("output_*.pb"):
                compare(support.load_tensor(Path(out, wanted.name)), support.load_tensor(wanted), precision)
        except AssertionError as difference:
            return str(difference)
    return "passed"


class OperatorTest(support.TestCase):
    def check(self, cases, precision="fp32"):
        runs = [tensors for case in cases for tensors in sorted(case.glob("test_data_set_*"))]
        self.assertTrue(runs)
        with ThreadPoolExecutor(2) as pool:
            for tensors, verdict in zip(runs, pool.map(lambda run: judge(run, precision), runs), strict=True):
                with self.subTest(tensors.parent.name):
                    self.assertEqual(verdict, "passed")

    def test_our_cases(self):
        self.check(OURS.iterdir())

    def test_our_cases_that_could_overflow_in_fp16(self):
        names = [case.name for case in OURS.iterdir()]
        patterns = "overflow*", "activations*", "yolo*", "vit*", "conv*", "fusion*"
        self.check([OURS / name for pattern in patterns for name in fnmatch.filter(names, pattern)], "fp16")

    def test_node_cases(self):
        self.check(ONNX_TESTS / "node" / name for name in read_list("onnx-vision-tests.txt"))

    def test_an_old_opset_will_do_only_for_operators_that_have_not_changed(self):
        for operator, status in ("Softmax", 0), ("Clip", 1):
            model = support.save_model(self.folder / "m.onnx", [make_node(operator, ["x"], ["y"])], [1, 4], opset=5)
            support.save_tensor(self.folder / "input_0.pb", np.zeros((1, 4), "f"))
            done = fork_server.run_tool("run", model, f"--input-dir={self.folder}", f"--output-dir={self.folder}")
            self.assertEqual((done.returncode, "uses opset 5" in done.stderr), (status, bool(status)))
        np.testing.assert_allclose(support.load_tensor(self.folder / "output_0.pb"), 0.25)

    def test_cases_converted_from_pytorch(self):
        self.check((ONNX_TESTS / "pytorch-converted").iterdir())


if __name__ == "__main__":
    support.main()
