"""Trained models on real pictures, against ONNX Runtime and its stored results."""

import json

import numpy as np
import support
from PIL import Image
from support import DATA

MODELS = (
    "selfie_landscape",
    "yolox_nano",
    "fastestdet",
    "squeezenet_fp16",
    "ultraface_rfb_320",
    "yunet_n_dynamic",
    "espcn_x3",
)
YOLOX = f"xpuinfer model-file={DATA}/models/yolox_nano.onnx labels-file={DATA}/labels/coco80.txt"


def manifest(name):
    return next(m for m in json.loads((DATA / "MANIFEST.json").read_text())["models"] if m["name"] == name)


def picture_tensor(entry):
    steps, spec = entry["preprocessing"], entry["inputs"][0]
    channels_last = spec["layout"] == "NHWC"
    height, width = spec["test_shape"][1:3] if channels_last else spec["test_shape"][2:]
    picture = Image.open(DATA / entry["reference"][0]["picture"]).convert("L" if len(steps["mean"]) == 1 else "RGB")
    pixels = np.atleast_3d(picture.resize((width, height)))[..., :: -1 if steps["channel_order"] == "BGR" else 1]
    tensor = ((pixels - np.array(steps["mean"])) / steps["std"])[None]
    return np.ascontiguousarray(tensor if channels_last else tensor.transpose(0, 3, 1, 2), spec["dtype"])


@support.needs_data
class ModelTest(support.TestCase):
    def check_model(self, name, precision, limit):
        import onnxruntime

        entry = manifest(name)
        model, tensor = DATA / entry["file"], picture_tensor(entry)
        support.save_tensor(self.folder / "input_0.pb", tensor)
        options = f"--precision={precision}", f"--input-dir={self.folder}", f"--output-dir={self.folder}"
        done = support.run("gst-xpu-1.0", "run", model, *options)
        self.assertEqual(done.returncode, 0, done.stderr)
        onnxruntime.set_default_logger_severity(3)
        for i, wanted in enumerate(onnxruntime.InferenceSession(model).run(None, {entry["inputs"][0]["name"]: tensor})):
            got = support.load_tensor(self.folder / f"output_{i}.pb")
            self.assertEqual((got.dtype, got.shape), (wanted.dtype, wanted.shape))
            error = np.linalg.norm(got.astype(float) - wanted) / np.linalg.norm(wanted.astype(float))
            self.assertLess(error, 5e-3 if wanted.dtype == np.float16 else limit)

    def test_models_in_fp32(self):
        for name in MODELS:
            with self.subTest(name):
                self.check_model(name, "fp32", 1e-4)

    def test_models_in_fp16(self):
        for name in "yolox_nano", "espcn_x3":
            with self.subTest(name):
                self.check_model(name, "fp16", 1e-2)


@support.needs_data
class DetectorTest(support.TestCase):
    def test_dog_is_found_in_a_jpeg(self):
        (frame,) = self.frames(f"filesrc location={DATA}/media/dog.jpg ! decodebin ! {YOLOX}", LC_ALL="de_DE.UTF-8")
        wanted = [d for d in manifest("yolox_nano")["reference"][0]["detections"] if d["score"] > 0.4]
        self.assertEqual([found["label"] for found in frame["objects"]], ["dog", "bicycle", "car"])
        for found, reference in zip(frame["objects"], wanted, strict=True):
            x, y, width, height = found["box"]
            np.testing.assert_allclose([x, y, x + width, y + height], reference["box_xyxy"], atol=4)
            self.assertAlmostEqual(found["confidence"], reference["score"], delta=0.02)

    def test_clip_runs_to_its_end_in_order(self):
        frames = self.frames(f"filesrc location={DATA}/media/signer.mkv ! decodebin ! {YOLOX} keep-labels=person")
        self.assertEqual([frame["frame"] for frame in frames], list(range(109)))
        self.assertTrue((np.diff([frame["pts"] for frame in frames]) > 0).all())
        self.assertEqual({len(frame["objects"]) for frame in frames}, {1})


if __name__ == "__main__":
    support.main()
