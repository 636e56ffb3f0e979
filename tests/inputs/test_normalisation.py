"""The mean and std that xpuinfer comes to, what it says of them, and how `check` compares them."""

import json

import numpy as np
import support
import tiny
from PIL import Image
from tiny import WHITE, kernel, warnings_of

MEAN, STD = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])
# Class 1 if the network's own numbers are above 0.
BRIGHTNESS = """(float[1, 16, 16, 3] x) => (float[1, 2] y) {{
    {}
    planes = Transpose <perm = [0, 3, 1, 2]> (pixels)
    sums = Conv(planes, w)
    level = ReduceMean <axes = [2, 3], keepdims = 0> (sums)
    logits = MatMul(level, signs)
    y = Softmax(logits) }}"""
KERAS = "unit = Mul(x, k) centred = Sub(unit, mean) pixels = Div(centred, std)"


class NormalisationTest(tiny.TestCase):
    def classifier(self, stem="pixels = Identity(x)", weight=1, **constants):
        ones = np.full((1, 3, 1, 1), weight, "f")
        return self.save(BRIGHTNESS.format(stem), w=ones, signs=[[-1, 1]], **constants)

    def layer(self, stem="pixels = Identity(x)", tail="y = Relu(a)", size=0.3, **constants):
        text = f"(float[1, 3, 64, 64] x) => (float[1, 8, 62, 62] y) {{ {stem} a = Conv(pixels, w) {tail} }}"
        return self.save(text, w=kernel(8, 3, 3, 3, size=size), **constants)

    def test_graph_that_normalises_for_itself_is_not_normalised_twice(self):
        model = self.classifier(KERAS, k=1 / 255, mean=MEAN, std=STD)
        done, (frame,) = self.launch(f"{WHITE} ! xpuinfer model-file={model}")
        self.assertEqual((frame["classes"][0]["label"], warnings_of(done)), ("1", []))

    def test_each_kind_of_stem_tells_its_input(self):
        column = (1, 3, 1, 1)
        shift = "centred = Sub(x, a0) pixels = Div(centred, a1)"
        quantise = "q = QuantizeLinear(x, a0, a1) pixels = DequantizeLinear(q, a0, a1)"
        for stem, a0, a1, wanted in (
            (shift, 0, 255, (0, 1)),
            (shift, 127.5, 127.5, (0, 1)),
            (shift, np.float32([104, 117, 123]).reshape(column), 1, (0, 1)),
            (shift, MEAN.reshape(column), STD.reshape(column), (0, 255)),
            (shift, 0, 1 / 255, (0, 255)),
            (shift, -1, 2, (127.5, 127.5)),
            ("pixels = Conv(x, a0, a1)", np.eye(3, dtype="f")[..., None, None], [-114, -111, -103], (0, 1)),
            ("pixels = BatchNormalization(x, a1, a1, a0, a0)", [120] * 3, [0.2] * 3, (0, 1)),
            (quantise, 1, np.uint8(0), (0, 1)),
            (quantise, 1 / 255, np.uint8(0), (0, 255)),
            (quantise, 1 / 127.5, np.uint8(128), (127.5, 127.5)),
            (quantise, 0.0186, np.uint8(114), (123.675, 58.395)),
        ):
            with self.subTest(stem, a0=a0):
                self.assertEqual(self.chosen(self.layer(stem, a0=a0, a1=a1)), (*wanted, "the graph"))

    def test_weights_tell_raw_from_normalised(self):
        norm = "b = BatchNormalization(a, one, one, one, variance) y = Relu(b)"
        # torchvision's GoogLeNet goes from one normalisation to another, which tells nothing.
        convert = {"stem": "b = Mul(x, k) pixels = Sub(b, c)", "k": 0.458, "c": 0.03}
        for settings, wanted in (
            ({}, (0, 255, "the weights")),
            ({"size": 0.004}, (0, 1, "the weights")),
            ({"size": 1e-5}, (0, 255, "a guess")),
            ({"tail": norm, "one": [1] * 8, "variance": [80**2] * 8}, (0, 1, "the weights")),
            ({"tail": norm, "one": [1] * 8, "variance": [1e-5] * 8, "size": 0.004}, (0, 255, "the weights")),
            (convert, (0, 255, "the weights")),
        ):
            with self.subTest(settings):
                self.assertEqual(self.chosen(self.layer(**settings)), wanted)

    @support.needs_data
    def test_weights_of_trained_models(self):
        for name, size, std in (
            ("yolox_nano", "416x416", 1),
            ("yunet_n_dynamic", "320x320", 1),
            ("ultraface_rfb_320", "320x240", 255),
            ("selfie_landscape", "256x144", 255),
            ("antispoof_int8", "128x128", 255),
        ):
            found = self.chosen(support.DATA / f"models/{name}.onnx", f"decoder=none input-size={size}")
            self.assertEqual(found, (0, std, "the weights"), name)

    def test_guess_is_one_warning_and_what_is_known_is_none(self):
        line = f"{WHITE.replace('=1 ', '=3 ')} ! xpuinfer model-file={self.classifier()}"
        (warning,) = warnings_of(self.launch(line)[0])
        self.assertRegex(warning, r"m.onnx does not say .* mean=123.675,116.28,103.53 std=58.395.* Set mean and std")
        self.assertEqual(warnings_of(self.launch(f"{line} mean=0 std=255")[0]), [])
        self.modelinfo("[x]", "ranges=-1,1")
        self.assertEqual(warnings_of(self.launch(line)[0]), [])
        finder = support.save_dog_finder(self.folder)[0]
        self.assertEqual(self.chosen(finder, "decoder=yolo"), (0, 255, "the family"))

    def test_fractions_are_understood_or_refused(self):
        model = self.layer()
        for settings, wanted in (
            ("mean=0.485,0.456,0.406 std=0.229,0.224,0.225", (123.675, 58.395)),
            ("mean=0.5 std=1", (127.5, 255)),
            ("mean=0.5", (127.5, 255)),
            ("mean=0 std=1", (0, 1)),
        ):
            self.assertEqual(self.chosen(model, f"decoder=segmentation {settings}")[:2], wanted, settings)
        for settings, message in (
            ("mean=0.485 std=58", "mean=0.485 is for pixels from 0 to 1, but std=58 for those from 0 to 255"),
            ("mean=127.5 std=0.0078125", "looks like a factor, but pixels are divided by it. Set std=128,128,128."),
        ):
            self.assertIn(message, self.log_of(model, f"decoder=segmentation {settings}"))
        self.modelinfo("[x]", "ranges=0,510")
        self.assertEqual(self.chosen(model)[:2], (0, 0.5))

    def test_check_compares_conventions_and_saves_one(self):
        model = self.classifier()
        Image.new("RGB", (16, 16), (60, 60, 60)).save(self.folder / "dark.png")
        check = "gst-xpu-1.0", "check", model
        report = json.loads(support.run(*check, f"--picture={self.folder}/dark.png", "--json").stdout)
        best = {tried["name"]: tried["result"]["classes"][0]["label"] for tried in report["conventions"]}
        self.assertEqual([name for name, label in best.items() if label == "0"], ["signed", "imagenet", "caffe"])
        self.assertEqual((len(best), report["normalised_by"]), (7, "the weights"))
        self.assertIn("needs --convention", support.run(*check, "--save-modelinfo").stderr)
        self.assertEqual(list(self.folder.glob("*.modelinfo")), [])

        (self.folder / "labels.txt").write_text("dark\nbright\n")
        saving = *check, "--save-modelinfo"
        done = support.run(*saving, "--convention=raw", f"--labels-file={self.folder}/labels.txt")
        self.assertEqual(done.returncode, 0, done.stderr)
        file = self.folder / "m.onnx.modelinfo"
        file.write_text(f"; mine\n{file.read_text()}[x]\nid=picture\n")
        self.assertEqual(support.run(*saving, "--convention=caffe").returncode, 0)
        keys = "xpu-mean=104,117,123\nxpu-std=1\nxpu-channel-order=bgr\nxpu-labels-file=labels.txt"
        self.assertEqual(
            file.read_text(), f"; mine\n[modelinfo]\nversion=1.0\nxpu-version=1.0\n{keys}\n[x]\nid=picture\n"
        )
        done, (frame,) = self.launch(f"{WHITE} ! xpuinfer model-file={model}")
        self.assertEqual((frame["classes"][0]["label"], warnings_of(done)), ("bright", []))


if __name__ == "__main__":
    support.main()
