"""How xpufilter turns pixels into a model's input, and its output into pixels."""

import numpy as np
import support
import tiny
from tiny import warnings_of

EYE = np.eye(3, dtype="f")[..., None, None]
PICTURE = "(float[1, 3, h, w] x) => (float[1, c, h, w] y) {{ {} }}"
GREY = 100


class PictureRangeTest(tiny.TestCase):
    def filtered(self, settings, size="width=32,height=32"):
        """The last channel of a grey frame's first pixel, and the warnings."""
        kind = "RGBA" if "effect=alpha" in settings else "RGB"
        line = f"videotestsrc num-buffers=2 pattern=solid-color foreground-color={0xFF000000 + GREY * 0x10101}"
        line += f" ! video/x-raw,format=RGB,{size} ! xpufilter {settings} ! video/x-raw,format={kind}"
        done = support.run("gst-launch-1.0", *line.split(), "!", "filesink", f"location={self.folder}/out")
        self.assertEqual(done.returncode, 0, done.stderr)
        return (self.folder / "out").read_bytes()[len(kind) - 1], warnings_of(done)

    def expect(self, nodes, settings, level, warning=None, **constants):
        with self.subTest(nodes, settings=settings):
            got, warnings = self.filtered(f"model-file={self.save(PICTURE.format(nodes), **constants)} {settings}")
            self.assertAlmostEqual(got, level, delta=1)
            self.assertEqual(len(warnings), bool(warning), warnings)
            self.assertIn(warning or "", "".join(warnings))

    def test_value_of_an_input_goes_before_its_name(self):
        text = "(float[1, 3, h, w] x, float[1] exposure_ratio) => (float[1, 3, h, w] y)"
        model = self.save(text + "{ same = Conv(x, w) y = Mul(same, exposure_ratio) }", w=EYE)
        self.assert_refused(f"{tiny.WHITE} ! xpufilter model-file={model}", 'Give "exposure_ratio" [1] an xpu-value')
        self.modelinfo("[exposure_ratio]", "xpu-value=0.25")
        for size in "width=32,height=32", "width=640,height=8":
            self.assertEqual(self.filtered(f"model-file={model}", size), (GREY / 4, []))
        self.modelinfo("[exposure]", "xpu-value=0.25")
        message = "has xpu-value in [exposure], but the model's other inputs are [exposure_ratio] (line 5)"
        self.assert_refused(f"{tiny.WHITE} ! xpufilter model-file={model}", message)

    def test_matte_gets_the_activation_that_it_lacks(self):
        alpha, faint = "effect=alpha mean=0 std=255", np.full((2, 3, 1, 1), 1e-4, "f")
        two, one = {"w": faint, "b": [-4, -3]}, {"w": faint[:1], "b": [-2]}
        self.expect("y = Conv(x, w, b)", alpha, 186, **two)
        self.expect("a = Conv(x, w, b) y = LogSoftmax <axis = 1> (a)", alpha, 186, **two)
        self.expect("a = Conv(x, w, b) y = Softmax <axis = 1> (a)", alpha, 186, **two)
        self.expect("y = Conv(x, w, b)", alpha, 30, "taken for logits", **one)
        self.expect("y = Conv(x, w, b)", alpha, 51, w=faint[:1], b=[0.2])
        self.expect("a = Conv(x, w, b) s = Sigmoid(a) y = Mul(s, k)", alpha, 30, k=255, **one)
        self.modelinfo("xpu-activation=none")
        self.expect("y = Conv(x, w, b)", alpha, 51, w=faint, b=[0.8, 0.2])

    def test_output_range_comes_from_the_graph_or_the_weights(self):
        conv = "y = Conv(x, w)"
        self.expect(conv, "", 2 * GREY, w=2 * EYE)
        self.expect(conv, "", GREY, "output-mean=0 output-std=1 is assumed", w=255 * EYE)
        self.expect(conv, "output-std=0.5", GREY / 2, w=255 * EYE)
        self.expect("a = Conv(x, w) y = Clip(a, low, high)", "", GREY, w=255 * EYE, low=0, high=255)
        tanh = 127.5 + 127.5 * np.tanh(GREY / 127.5 - 1)
        self.expect("a = Conv(x, w) y = Tanh(a)", "", tanh, "mean=127.5,127.5,127.5", w=EYE)
        self.expect("a = Conv(x, w) y = Tanh(a)", "mean=0 std=255", 255 * np.tanh(GREY / 255), w=EYE)
        self.expect(conv, "output-mean=0.5 output-std=0.25", 127.5 + GREY / 4, w=EYE)
        self.modelinfo("[y]", "dir=output", "ranges=0,510")
        self.expect(conv, "", GREY / 2, w=255 * EYE)

    def test_values_below_black_are_not_clipped_in_silence(self):
        conv = "y = Conv(x, w, b)"
        self.expect(conv, "", GREY, "output-mean=127.5 output-std=127.5 is assumed", w=2 * EYE, b=[-1] * 3)
        self.expect(conv, "", 4 * GREY - 382.5, "far below black, which are clipped", w=4 * EYE, b=[-1.5] * 3)
        self.expect(conv, "", 1.2 * GREY - 25.5, w=1.2 * EYE, b=[-0.1] * 3)

    def test_depth_of_thousands_is_not_white(self):
        model = self.save(PICTURE.format("y = Conv(x, w)"), w=np.full((1, 3, 1, 1), 1000, "f"))
        level, (warning,) = self.filtered(f"model-file={model} mean=0 std=255")
        self.assertTrue(GREY <= level < 200, level)
        self.assertIn("no usual range", warning)

    def test_small_weights_mean_raw_pixels_unless_fractions_make_a_picture(self):
        self.expect("y = Conv(x, w)", "", GREY, "mean=0,0,0 std=1,1,1", w=EYE / 255)
        self.expect("a = Conv(x, w) b = Relu(a) y = Conv(b, v)", "", GREY, w=EYE / 64, v=EYE * 64)

    def test_graph_file_s_model_warns_in_both_elements(self):
        self.save(PICTURE.format("y = Conv(x, w)"), w=255 * EYE)
        (self.folder / "g.xpu").write_text("version 1\nmodel m.onnx input output\n")
        level, (warning,) = self.filtered(f"graph-file={self.folder}/g.xpu")
        self.assertEqual(level, GREY)
        infer = f"xpuinfer graph-file={self.folder}/g.xpu model-file={support.save_dog_finder(self.folder)[0]}"
        self.assertEqual(warnings_of(self.launch(f"{tiny.WHITE} ! {infer} decoder=yolo")[0]), [warning])


if __name__ == "__main__":
    support.main()
