"""input-size against the shape that a model was traced with."""

import json

import numpy as np
import support
import tiny
from tiny import WHITE, kernel

STRIDED = "(float[{}] x) => (float[n, 2, h, w] y) {{ a = Conv <strides = [4, 4]> (x, w) {} }}"
# Down by 8 and up again, with a skip connection.
PYRAMID = """(float[{}] x) => (float[1, 3, h, w] y) {{
    small = MaxPool <kernel_shape = [8, 8], strides = [8, 8], ceil_mode = 1> (x)
    large = Resize(small, , scales)
    y = Add(x, large) }}"""


class SizeTest(tiny.TestCase):
    def strided(self, shape, tail="y = Relu(a)", **constants):
        return self.save(STRIDED.format(shape, tail), w=kernel(2, 3, 4, 4), **constants)

    def test_traced_size_and_batch_give_way(self):
        model = self.strided("10, 3, 32, 32")
        done = support.run("gst-xpu-1.0", "check", model, "--input-size=64x48", "--decoder=segmentation")
        self.assertRegex(done.stdout, r'(?s)"y" float32 \[1, 2, 12, 16\].*input-size=64x48.*agrees with plain C')
        self.assertIn(
            "whose batch is not 1. If that is only what it was traced with, set input-size", self.log_of(model, "")
        )

    def test_bench_takes_them_too(self):
        for shape, batch in ("10, 3, 32, 32", 1), ("1, 3, 32, 32", 2):
            options = "--input-size=64x48", f"--batch={batch}", "--json"
            done = support.run("gst-xpu-1.0", "bench", self.strided(shape), *options)
            self.assertEqual(json.loads(done.stdout)["flops"], batch * 2 * (2 * 12 * 16) * (3 * 4 * 4), done.stderr)

    @support.from_1_26
    def test_elements_run_at_that_size(self):
        model = self.strided("10, 3, 32, 32")
        (frame,) = self.frames(f"{WHITE} ! xpuinfer model-file={model} input-size=64x48 decoder=none")
        (tensor,) = frame["tensors"]
        self.assertEqual(tensor["dims"], [1, 2, 12, 16])
        np.testing.assert_allclose(tensor["data"][::192], kernel(2, 3, 4, 4).sum((1, 2, 3)).clip(0), atol=1e-3)
        done, _ = self.launch(f"{WHITE} ! xpufilter model-file={model} input-size=64x48 effect=alpha")
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertIn("input-size=(string)64x48", done.stdout)

    def test_shape_that_is_built_in_is_refused(self):
        reshape = "b = Reshape(a, traced) y = Conv(b, v)"
        for shape, traced, size in (
            ("1, 3, 32, 16", [1, 2, 8, 4], "64x64"),
            ("1, 3, 32, 16", [1, 2, 8, 4], "32x16"),  # which has as many pixels
            ("1, 3, 32, 16", [-1, 2, 8, 4], "32x64"),
            ("4, 3, 32, 16", [4, 2, -1, 4], "16x32"),
        ):
            with self.subTest(shape, traced=traced, size=size):
                model = self.strided(shape, reshape, traced=np.int64(traced), v=kernel(2, 2, 1, 1))
                log = self.log_of(model, f"decoder=none input-size={size}")
                self.assertIn(f"which the input-size {size} contradicts, and the model has that shape built in", log)

    def test_size_that_the_strides_cannot_divide_gets_those_that_work(self):
        message = "cannot take the input-size 60x35: its strides need a width and a height that are multiples of 8"
        message += ", such as 56x32 or 64x40"
        for shape in "1, 3, h, w", "2, 3, 16, 16":
            model = self.save(PYRAMID.format(shape), scales=[1, 1, 8, 8])
            self.assertIn(message, self.log_of(model, "decoder=segmentation input-size=60x35"))
        self.assert_refused(f"{WHITE} ! xpufilter model-file={model} input-size=60x35", message)
        for command in "check", "bench", "tune":
            self.assertIn(message, support.run("gst-xpu-1.0", command, model, "--input-size=60x35").stderr)
        self.assertEqual(self.chosen(model, "decoder=segmentation input-size=56x32 std=2")[1], 2)


if __name__ == "__main__":
    support.main()
