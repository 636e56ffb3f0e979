"""Loops are unrolled, against ONNX Runtime."""

import numpy as np
import onnxruntime
import support
import tiny

# As tf2onnx writes tf.map_fn: a counter that is carried, a limit from a shape, and a stacked result.
MAP = """(float[n, 4] x) => (float[n, 4] y) {
    shape = Shape(x)
    count = Gather(shape, zero)
    first = Less(zero, count)
    last, y = Loop(endless, first, zero) <body = step (int64 trip, bool on, int64 i)
            => (bool more, int64 next, float[4] row) {
        picked = Gather(x, i)
        place = Cast <to = 1> (trip)
        row = Add(picked, place)
        next = Add(i, one)
        more = Less(next, count) }> }"""
NESTED = """(float[3, 4] x) => (float[3, 4] y) {
    y = Loop(count, yes, x) <body = outer (int64 i, bool on, float[3, 4] a) => (bool more, float[3, 4] b) {
        more = Identity(on)
        b = Loop(i, yes, a) <body = inner (int64 j, bool go, float[3, 4] c) => (bool still, float[3, 4] d) {
            still = Identity(go)
            bent = Tanh(c)
            d = Add(bent, x) }> }> }"""
GROWING = """(float[3, 4] x) => (float[n, 4] y) {
    y = Loop(count, yes, x) <body = step (int64 i, bool on, float[n, 4] a) => (bool more, float[m, 4] b) {
        more = Identity(on)
        negative = Neg(a)
        b = Concat <axis = 0> (a, negative) }> }"""
# As TensorFlow's detectors select boxes for each picture of a batch of one.
SELECTING = """(float[3, 4] x) => (float[1, n] y) {
    last, y = Loop(one, yes, zero) <body = step (int64 i, bool on, int64 a) => (bool more, int64 b, float[n] kept) {
        more = Identity(on)
        b = Identity(a)
        all = Reshape(x, flat)
        marks = Greater(all, half)
        kept = Compress(all, marks) }> }"""
NEVER = """(float[3, 4] x) => (float[n, 4] y) {
    last, none = Loop(zero, yes, x) <body = step (int64 i, bool on, float[3, 4] a)
            => (bool more, float[3, 4] b, float[4] row) {
        more = Identity(on)
        b = Neg(a)
        row = Gather(a, i) }>
    y = Concat <axis = 0> (last, none) }"""
UNTIL = """(float[3, 4] x) => (float[3, 4] y) {{
    y = Loop(endless, yes, x) <body = step (int64 i, bool on, float[3, 4] a) => (bool more, float[3, 4] b) {{
        b = {}(a)
        most = ReduceMax <keepdims = 0> (a)
        more = {} }}> }}"""
CONSTANTS = {"zero": np.int64(0), "one": np.int64(1), "endless": np.int64(2**63 - 1), "yes": np.True_, "half": 0.5}


class LoopTest(tiny.TestCase):
    def run_model(self, model, x):
        support.save_tensor(self.folder / "input_0.pb", x)
        return support.run("gst-xpu-1.0", "run", model, f"--input-dir={self.folder}", f"--output-dir={self.folder}")

    def test_results_are_onnx_runtime_s(self):
        x = np.random.default_rng(0).random((3, 4), "f")
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3  # It would list the constants that a model does not use.
        for text, constants in (
            (MAP, {}),
            (NEVER, {}),
            (NESTED, {"count": np.int64(4)}),
            (GROWING, {"count": np.int64(2)}),
            (SELECTING, {"flat": np.int64([-1])}),
        ):
            with self.subTest(text):
                model = self.save(text, **CONSTANTS, **constants)
                done = self.run_model(model, x)
                self.assertEqual(done.returncode, 0, done.stderr)
                (wanted,) = onnxruntime.InferenceSession(model, options).run(None, {"x": x})
                np.testing.assert_allclose(
                    support.load_tensor(self.folder / "output_0.pb"), wanted, atol=1e-5, strict=True
                )

    def test_loop_that_cannot_be_unrolled_is_refused(self):
        for operator, condition, message in (
            ("Tanh", "Greater(most, half)", "(Loop) has a condition that depends on the data"),
            ("Identity", "Identity(on)", "(Loop) has more than 1024 trips"),
            ("Det", "Identity(on)", "uses Det, which is not supported"),
        ):
            model = self.save(UNTIL.format(operator, condition), **CONSTANTS)
            self.assertIn(message, support.run("gst-xpu-1.0", "bench", model).stderr)


if __name__ == "__main__":
    support.main()
