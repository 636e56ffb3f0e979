"""gst-xpu-1.0 check."""

import json

import numpy as np
import scripted
import support
from onnx.helper import make_node
from PIL import Image
from scripted import SHADES, SIZE, detections


class CheckTest(scripted.TestCase):
    def check(self, model, *options, status=0):
        done = support.run("gst-xpu-1.0", "check", model, *options)
        self.assertEqual(done.returncode, status, done.stderr)
        return done

    def model(self, nodes, shape=(1, 3, 8, 8), **constants):
        return support.save_model(self.folder / "m.onnx", nodes, shape, constants)

    def test_picture_is_decoded_and_its_input_saved(self):
        boxes, scores = detections(20, 2)
        model = scripted.save(self.folder / 'a "b".onnx', {"boxes": boxes[:, None], "scores": scores[:, None]})
        Image.new("RGB", (scripted.WIDTH, scripted.HEIGHT), (10, 20, 201)).save(self.folder / "p.png")
        self.labels("cat", "dog")
        self.modelinfo("xpu-version=1", "xpu-labels-file=labels.txt", "xpu-pad-value=9", name='a "b".modelinfo')
        options = (
            f"--picture={self.folder}/p.png",
            "--resize-mode=letterbox",
            "--channel-order=bgr",
            "--mean=1",
            "--std=1",
        )
        report = json.loads(self.check(model, *options, "--json", f"--save-input={self.folder}/in.pb").stdout)
        self.assertEqual(report["inputs"], [{"name": "x", "type": "float32", "dims": [1, 3, SIZE, SIZE]}])
        self.assertEqual([output["dims"] for output in report["outputs"]], [[1, 20, 4], [1, 20, 2]])
        self.assertEqual((report["setup"]["decoder"], report["verdict"]), ("boxes", "agrees"))
        self.assert_objects(report["result"]["objects"], boxes[SHADES - 1], scores[SHADES - 1], True, ["cat", "dog"])
        wanted = np.full((1, 3, SIZE, SIZE), 8.0)
        wanted[0, :, 32:96] = [[[200]], [[19]], [[9]]]
        np.testing.assert_allclose(support.load_tensor(self.folder / "in.pb"), wanted, atol=1e-3)
        self.assertRegex(
            self.check(model, *options, "--threshold=0.8").stdout, r"std=1,1,1\nobject +\w+ 0.880 at .*\ngpu"
        )
        self.assertIn("cannot be decoded as a picture", self.check(model, f"--picture={model}", status=1).stderr)

    def test_model_that_takes_no_picture_is_compared_all_the_same(self):
        model = self.model([make_node("Tanh", ["x"], ["y"])], ["n", 5])
        self.assertRegex(self.check(model).stdout, r"(?s)\[\?, 5\].*\[1, 5\].*not a picture.*agrees with plain C")
        self.assertIn("not a picture", self.check(model, "--decoder=yolo", status=1).stderr)

    def test_every_unsupported_operator_is_named(self):
        model = self.model([make_node("Det", ["x"], ["a"]), make_node("StringNormalizer", ["a"], ["y"])])
        self.assertRegex(self.check(model, status=1).stderr, "Det.*StringNormalizer")

    def test_node_that_overflows_in_fp16_is_named(self):
        names = ["x", "first", "second", "third", "fourth", "y"]
        nodes = [make_node("Conv", [names[i], f"w{i}"], [names[i + 1]], names[i + 1]) for i in range(5)]
        sizes = (1, 1000, 1000, 1e-3, 1e-3)
        model = self.model(
            nodes, **{f"w{i}": np.full((8, 8 if i else 3, 1, 1), size / 4, "f") for i, size in enumerate(sizes)}
        )
        done = self.check(model, "--precision=fp16")
        self.assertIn("agrees", done.stdout)
        self.assertEqual(done.stderr.count('node "third" gave a value beyond the range of fp16'), 1)

    def test_node_that_magnifies_rounding_is_named(self):
        nodes = [make_node("Conv", ["x", "w", "b"], ["a"], "first"), make_node("Conv", ["a", "v"], ["y"], "second")]
        weights = np.random.default_rng(0).normal(size=(8, 3, 1, 1)).astype("f")
        model = self.model(nodes, w=weights, b=np.full(8, 2e3, "f"), v=np.resize(np.float32([1, -1]), (8, 8, 1, 1)))
        self.assertIn("agrees", self.check(model, "--precision=fp32").stdout)
        done = self.check(model, "--precision=fp16", "--json", status=1)
        self.assertRegex(done.stderr, 'diverges from plain C at node "second".*precision=fp32')
        self.assertEqual([json.loads(done.stdout)[key] for key in ("verdict", "node")], ["diverges", "second"])

    def test_near_tie_is_no_failure(self):
        nodes = [
            make_node("Conv", ["x", "w"], ["a"]),
            make_node("Reshape", ["a", "flat"], ["b"]),
            make_node("TopK", ["b", "k"], ["values", "order"], "best"),
            make_node("Cast", ["order"], ["y"], to=1),
        ]
        weights = np.float32(1 + 1e-5 * np.arange(24)).reshape(8, 3, 1, 1)
        model = self.model(nodes, w=weights, flat=np.int64([1, -1]), k=np.int64([16]))
        report = json.loads(self.check(model, "--precision=fp16", "--json").stdout)
        self.assertEqual((report["verdict"], report["node"]), ("ties", "best"))

    def test_wrong_usage(self):
        for option in ("--save-input=x", "--threshold=2", "--decoder=ssd", "--pad-value=256"):
            self.assertIn(option.split("=")[0], self.check("m.onnx", option, status=2).stderr)


if __name__ == "__main__":
    support.main()
