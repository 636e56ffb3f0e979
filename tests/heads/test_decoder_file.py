"""A user's own head in GLSL."""

import json

import detectors
import numpy as np
import support
from detectors import dotted

HEAD = """#version 460
#pragma xpu candidates (WIDTH / 8) * DIM_1_2 // the cells
#pragma xpu classes DIM_1_1
#pragma xpu keypoints 1
/* #pragma xpu suppress 0 */
float sigmoid(float x) { return 1.0 / (1.0 + exp(-x)); }
vec2 centre(uint cell) { return 8.0 * vec2(cell % DIM_1_3, cell / DIM_1_3); }
void decode(uint cell, inout Object object)
{
  object.class_index = 1u;
  object.score = sigmoid(output_1(CANDIDATES + cell));
  object.box = corners(centre(cell), vec2(output_0(0u), output_0(1u)));
}
vec3 keypoint(uint cell, uint point) { return vec3(centre(cell) + 1.0, 0.5); }
"""


class DecoderFileTest(detectors.TestCase):
    def head(self, text=HEAD):
        (self.folder / "head.glsl").write_text(text)
        return self.infer(self.g.table([20.0, 60.0]), self.g.map(8, [-8, -8], [-8, 2.2]))

    def with_file(self, text):
        return f"{self.source()} ! {self.head(text)} decoder-file={self.folder}/head.glsl"

    def test_named_by_a_modelinfo_in_a_batch(self):
        self.modelinfo("xpu-decoder-file=head.glsl")
        pasted = self.head(HEAD.replace(" ", "\u00a0"))  # from a web page
        for frame, x in zip(self.batch([dotted(40), dotted(72)], pasted), (40, 72), strict=True):
            (found,) = frame["objects"]
            self.assertEqual((found["label"], round(found["confidence"], 2)), ("1", 0.9))
            self.assertEqual((found["box"], found["keypoints"]), ([x - 10, 26, 20, 60], [[x + 1, 57, 0.5]]))
        self.assertIn("decoder=yunet needs", self.refusal(f"{self.source()} ! {self.head()} decoder=yunet"))

    @support.from_1_26
    def test_oriented_with_no_suppression(self):
        text = HEAD.replace("/* #pragma xpu suppress 0 */", "#pragma xpu suppress 0\n#pragma xpu oriented 1")
        objects = self.frames(self.with_file(text.replace("1u;", "1u; object.angle = 0.25;")))[0]["objects"]
        self.assertEqual([(o["box"], o["angle"]) for o in objects], [([30, y, 20, 60], 0.25) for y in (26, 34)])

    def test_faults_name_the_file_and_the_line(self):
        for old, new, message in (
            ("classes DIM_1_1", "classes DIM_2_1", 'head.glsl:3: "DIM_2_1" stands where'),
            ("classes DIM_1_1", "classes DIM_1_1 - 5", "head.glsl:3: classes comes to -3"),
            ("keypoints 1", "landmarks 1", "head.glsl:4: #pragma xpu goes on with"),
            ("xpu candidates", "candidates", "head.glsl: it needs to say how many candidates"),
            ("vec2 centre", "uniform float a; vec2 centre", 'head.glsl:7: "uniform" has no place'),
            ("object.score", "object.scor", "head.glsl:11: error: 'scor'"),
            ("CANDIDATES + cell", "CANDIDATES + cell + 1u", "m.onnx: it reads beyond the end of an output"),
            ("= 1u;", "= 2u;", "m.onnx: a class_index is not below"),
        ):
            with self.subTest(new):
                self.assertIn(message, self.refusal(self.with_file(HEAD.replace(old, new))))

    def test_most_outputs_that_it_may_read(self):
        def line(count):
            total = " + ".join(f"output_{i}(0u)" for i in range(count))
            body = f"object.score = {total}; object.box = vec4(0, 0, 9, 9);"
            code = f"#pragma xpu candidates 1\nvoid decode(uint i, inout Object object) {{ {body} }}"
            (self.folder / "head.glsl").write_text(code)
            infer = self.infer(*(self.g.table([0.05]) for _ in range(count)))
            return f"{self.source()} ! {infer} decoder-file={self.folder}/head.glsl"

        self.assertAlmostEqual(self.frames(line(14))[0]["objects"][0]["confidence"], 0.7, 2)
        self.assertIn("head.glsl:2: a decoder reads at most 14 outputs", self.refusal(line(15)))

    def test_settings_that_cannot_work(self):
        self.assertIn("Set only one", self.refusal(self.with_file(HEAD) + " decoder=yolo"))
        self.assertIn(
            "decoder=file needs a decoder-file", self.refusal(f"{self.source()} ! {self.head()} decoder=file")
        )
        self.assertIn("head.glsl.gone: ", self.refusal(self.with_file(HEAD) + ".gone"))
        check = "gst-xpu-1.0", "check", self.folder / "m.onnx"
        done = support.run(*check, "--decoder=yolo", f"--decoder-file={self.folder}/head.glsl")
        self.assertEqual((done.returncode, "Set only one" in done.stderr), (1, True))
        self.modelinfo("xpu-decoder-file=head.glsl", "xpu-decoder=yolo")
        self.assertRegex(support.run(*check).stderr, "keep only one.*line 5")

    @support.needs_data
    def test_fastestdet(self):
        models = json.loads((support.DATA / "MANIFEST.json").read_text())["models"]
        reference = next(model for model in models if model["name"] == "fastestdet")["reference"][1]
        source = f"filesrc location={support.DATA / reference['picture']} ! pngdec"
        infer = f"xpuinfer model-file={support.DATA}/models/fastestdet.onnx channel-order=bgr threshold=0.65"
        message = self.refusal(f"{source} ! {infer}")
        self.assertRegex(message, "recognises the outputs.*decoder-file")
        (frame,) = self.frames(f"{source} ! {infer} decoder-file={support.TOP}/examples/decoders/fastestdet.glsl")
        for found, wanted in zip(frame["objects"], reference["detections"], strict=True):
            x, y, width, height = found["box"]
            self.assertEqual(found["label"], str(wanted["class_id"]))
            self.assertAlmostEqual(found["confidence"], wanted["score"], delta=0.005)
            np.testing.assert_allclose([x, y, x + width, y + height], np.clip(wanted["box_xyxy"], 0, 512), atol=1.5)


if __name__ == "__main__":
    support.main()
