"""Networks that go wrong if every value is kept in fp16, against ONNX Runtime in fp32."""

import numpy as np
import support
import textual

CHANNELS = 24
# From "f" to "n".
NORMALISATIONS = {
    "layer": "m = ReduceMean(f, across) c = Sub(f, m) s = Pow(c, two) v = ReduceMean(s, across) e = Add(v, tiny) "
    "d = Sqrt(e) n = Div(c, d)",
    "as tf2onnx spells it": "m = GlobalAveragePool(f) c = Sub(f, m) s = Mul(c, c) v = GlobalAveragePool(s) "
    "e = Add(v, tiny) d = Sqrt(e) r = Reciprocal(d) a = Mul(f, r) b = Mul(m, r) n = Sub(a, b)",
    "by pools": "m = AveragePool<kernel_shape = [9, 9]>(f) c = Sub(f, m) s = Mul(c, c) "
    "v = AveragePool<kernel_shape = [9, 9]>(s) r = Pow(v, minus_half) n = Mul(c, r)",
    "group": "g = Reshape(f, groups) i = InstanceNormalization<epsilon = 1e-12>(g, ones, ones) s = Shape(f) "
    "n = Reshape(i, s)",
    "l2": "l = ReduceL2(f, plane) e = Max(l, tiny) s = Shape(f) d = Expand(e, s) n = Div(f, d)",
    "l1": "l = ReduceL1(f, plane) r = Reciprocal(l) n = Mul(f, r)",
    "local": "s = Mul(f, f) v = AveragePool<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(s) d = Sqrt(v) "
    "r = Reciprocal(d) n = Mul(f, r)",
}
# What multiplies the features, and is added to them.
RANGES = {"huge": (3e4, 0), "tiny": (1e-7, 0), "offset": (1, 3000)}


class PrecisionTest(textual.TestCase):
    def test_normalisations_that_are_spelled_out(self):
        x = {"x": self.normal(1, 8, 9, 9)}
        constants = {"across": [1], "plane": [2, 3], "two": 2.0, "minus_half": -0.5, "tiny": 1e-20}
        constants |= {"groups": [1, 3, -1], "ones": np.ones(3), "last": self.normal(8, CHANNELS, 1, 1)}
        for case, (gain, offset) in RANGES.items():
            constants |= {"first": self.normal(CHANNELS, 8, 1, 1) * gain, "bias": np.full(CHANNELS, float(offset))}
            for name, steps in NORMALISATIONS.items():
                with self.subTest(f"{name}, {case}"):
                    model = textual.parse(f"f = Conv(x, first, bias) {steps} y = Conv(n, last)", x, constants)
                    self.assert_matches(model, x, "fp16", 5e-3)

    def test_softmax_that_is_spelled_out(self):
        x = {"x": np.round(self.normal(1, 40, 8) * 4)}
        constants = {"first": np.round(self.normal(8, 40)), "last": self.normal(40, 8), "row": [2]}
        steps = "f = MatMul(x, first) e = Exp(f) s = ReduceSum(e, row) n = Div(e, s) y = MatMul(n, last)"
        self.assert_matches(textual.parse(steps, x, constants), x, "fp16", 5e-3)

    def test_boxes_that_a_matrix_turns_into_corners(self):
        x = {"x": self.random.uniform(0, 4000, (1, 50, 4)).astype("f")}
        corners = [[1, 0, 1, 0], [0, 1, 0, 1], [-0.5, 0, 0.5, 0], [0, -0.5, 0, 0.5]]
        self.assert_matches(textual.parse("y = MatMul(x, corners)", x, {"corners": corners}), x, "fp16", 1e-6)


class RangeTest(textual.TestCase):
    def assert_falls_back(self, model, inputs):
        self.assert_matches(model, inputs, "fp16", 1e-4)
        self.assertEqual(self.start(model, inputs, "fp16").stderr.count("beyond the range of fp16"), 1)

    def test_overflow_that_would_come_out_finite(self):
        x = {"x": self.normal(1, 8, 9, 9)}
        constants = {"up": self.normal(8, 8, 3, 3) * 100, "last": self.normal(8, 8, 1, 1), "big": 3e4}
        for end in ("d = Div(g, big) n = Tanh(d)", "d = Sub(big, g) n = Relu(d)", "d = Div(g, big) n = Sigmoid(d)"):
            with self.subTest(end):
                steps = f"f = Conv(x, up) e = Conv(f, up) g = MaxPool<kernel_shape = [2, 2]>(e) {end} y = Conv(n, last)"
                self.assert_falls_back(textual.parse(steps, x, constants), x)

    def test_input_that_is_too_large(self):
        x = {"x": self.normal(1, 40, 32) * 1e6}
        model = textual.parse("f = MatMul(x, w) y = MatMul(f, w)", x, {"w": self.normal(32, 32)})
        self.assert_falls_back(model, x)

    def test_weights_outside_the_range(self):
        x = {"x": self.normal(1, 8, 9, 9)}
        for first, second in ((1e-7, 1e7), (1e6, 1e-6), (1e-9, 1)):
            with self.subTest(first):
                constants = {"a": self.normal(8, 8, 3, 3) * first, "b": self.normal(8, 8, 3, 3) * second}
                model = textual.parse("f = Conv(x, a) r = Relu(f) y = Conv(r, b)", x, constants)
                self.assert_matches(model, x, "fp16", 5e-3)

    def test_values_that_fit_stay_in_fp16(self):
        x = {"x": np.full((1, 3, 5, 7), 200, "f")}
        constants = {"a": np.full((5, 3, 1, 1), 109.0), "b": np.full((2, 5, 1, 1), 0.125)}
        done = self.start(textual.parse("f = Conv(x, a) y = Conv(f, b)", x, constants), x, "fp16")
        self.assertEqual((done.returncode, "fp16" in done.stderr), (0, False), done.stderr)

    def test_integers_that_have_no_right_value_are_no_error(self):
        x = {"x": np.array([0, 5]), "z": np.array([-2, 0])}
        self.assertEqual(
            np.array(self.infer(textual.parse("y1 = Pow(x, z) y2 = Div(x, z)", x), x)).tolist(), [[0, 1], [0, 0]]
        )

    def test_integers_are_right_or_an_error(self):
        for steps, fitting, too_large in (
            ("y = Mul(x, x)", 46_340, 46_341),
            ("s = Mul(x, x) y = Div(s, x)", -46_340, 65_536),
            ("y = Pow(x, x)", 9, 10),
            ("y = Add(x, x)", -(2**30), 2**30),
            ("y = ReduceSum(x)", 2**28, 2**29),
            ("y = ReduceProd(x)", 70, 80),
            ("f = Cast<to = 1>(x) s = Mul(f, f) y = Cast<to = 7>(s)", 4096, 65_536),
        ):
            with self.subTest(steps):
                x = {"x": np.full(5, fitting)}
                model = textual.parse(steps, x)
                self.assert_matches(model, x)
                done = self.start(model, {"x": np.full(5, too_large)})
                self.assertEqual(done.returncode, 1)
                self.assertIn("gave an integer beyond 32 bits", done.stderr)


if __name__ == "__main__":
    support.main()
