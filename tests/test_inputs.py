"""xpuinfer and xpufilter feed a model's other inputs alike, and share what they load."""

import re

import numpy as np
import onnx
import onnx.parser
import support

HEAD = '<ir_version: 8, opset_import: ["" : 13]> test '
GREY = "videotestsrc num-buffers=6 pattern=solid-color foreground-color=0xff0a0a0a"
GREY += " ! video/x-raw,format=RGB,width=8,height=8"
# The state comes first, among both the inputs and the outputs. Each class scores the sum so far.
RECURRENT = """(float[n, c, h, w] sum_in, float[1, 3, 8, 8] x) => (float[1, 3, 8, 8] sum_out, float[1, 3] y) {
    sum_out = Add(x, sum_in)
    y = ReduceMean <axes = [2, 3], keepdims = 0> (sum_out) }"""


class InputTest(support.TestCase):
    def save(self, text, *modelinfo):
        onnx.save(onnx.parser.parse_model(HEAD + text), self.folder / "m.onnx")
        (self.folder / "m.modelinfo").write_text(
            "\n".join(["[modelinfo]", "version=1.0", "xpu-version=1.0", *modelinfo])
        )
        return f"model-file={self.folder}/m.onnx"

    def scores(self, lines):
        return [line["classes"][0]["confidence"] for line in lines]

    def test_xpuinfer_keeps_each_stream_s_state(self):
        infer = f"xpuinfer {self.save(RECURRENT, 'xpu-activation=none')} mean=0 threshold=0"
        other = f"{GREY} ! {infer} std=200 ! xpujson location={self.folder}/other.jsonl ! fakesink"
        done, lines = self.launch(f"xpuruntime max-batch-size=4 {other} {GREY} ! {infer} std=100")
        self.assertEqual(done.returncode, 0, done.stderr)
        np.testing.assert_allclose(self.scores(lines), np.arange(1, 7) / 10, atol=1e-3)
        np.testing.assert_allclose(
            self.scores(support.read_lines(self.folder / "other.jsonl")), np.arange(1, 7) / 20, atol=1e-3
        )
        self.assert_refused(f"{GREY} ! {infer} inference-region=roi-list", "m.onnx: has recurrent state")
        checked = support.run("gst-xpu-1.0", "check", self.folder / "m.onnx")
        self.assertEqual(checked.returncode, 0, checked.stderr)
        self.assertIn("decoder=classifier", checked.stdout)

    def test_xpuinfer_guesses_neither_state_nor_a_ratio(self):
        for name, shape in ("least", "[1]"), ("calibration", "[1]"), ("text", "[1, 16]"):
            model = self.save(f"""(float[1, 3, 8, 8] x, float{shape} {name}) => (float[1, 3] y, float{shape} z) {{
                y = ReduceMean <axes = [2, 3], keepdims = 0> (x)
                z = Abs({name}) }}""")
            self.assert_refused(f"{GREY} ! xpuinfer {model}", f'Give "{name}" {shape} an xpu-value')

    def test_xpuinfer_gives_a_ratio(self):
        model = self.save(
            """(float[1, 3, h, w] x, float[1] downsample_ratio) => (float[1, 3] y) {
            mean = ReduceMean <axes = [2, 3], keepdims = 0> (x)
            y = Mul(mean, downsample_ratio) }""",
            "xpu-activation=none",
        )
        lines = self.frames(f"{GREY} ! xpuinfer {model} input-size=1024x4 mean=0 std=10")
        np.testing.assert_allclose(self.scores(lines), 0.5, atol=1e-3)

    def filtered(self, model):
        """The first value of each frame."""
        line = f"{GREY} ! xpufilter {model} ! video/x-raw,format=RGB ! filesink location={self.folder}/out"
        done = support.run("gst-launch-1.0", *line.split())
        self.assertEqual(done.returncode, 0, done.stderr)
        return list((self.folder / "out").read_bytes()[:: 8 * 8 * 3])

    def test_xpufilter_takes_constants(self):
        for shape in "1", "1, 1, h, w":
            text = f"(float[1, 3, h, w] x, float[{shape}] gain) => (float[1, 3, h, w] y) {{ y = Mul(x, gain) }}"
            self.assertEqual(self.filtered(self.save(text, "[gain]", "xpu-value=3")), [30] * 6)

    def test_xpufilter_takes_small_state(self):
        for before, after in ("a", "b"), ("size_in", "size_out"):
            model = self.save(f"""(float[1, 3, 8, 8] x, float[2] {before}) => (float[1, 8, 8] y, float[2] {after}) {{
                grey = ReduceMax <axes = [1], keepdims = 0> (x)
                level = ReduceMax <keepdims = 0> (x)
                {after} = Add({before}, level)
                sum = ReduceMax <keepdims = 0> ({before})
                y = Add(grey, sum) }}""")
            self.assertEqual(self.filtered(model), [10, 20, 30, 40, 50, 60])

    @support.from_1_26
    def test_both_elements_load_one_file_once(self):
        model = self.save("(float[1, 3, 8, 8] x) => (float[1, 1, 8, 8] y) { y = ReduceMax <axes = [1]> (x) }")
        infer = f"xpuinfer {model} decoder=segmentation"
        for second, loads in (f"xpufilter {model}", 1), (f"xpufilter {model} precision=fp16", 2):
            done, _ = self.launch(f"{GREY} ! {infer} ! {second}", GST_DEBUG="xpumodel:INFO")
            self.assertEqual(
                (done.returncode, len(re.findall(r"loading \S*m.onnx", done.stderr))), (0, loads), done.stderr
            )


if __name__ == "__main__":
    support.main()
