"""Upstream's .modelinfo files, and its real elements behind ours. Which those are depends on its version."""

import re

import numpy as np
import scripted
import support
from scripted import HEIGHT, SHADES, SIZE, WIDTH, best_rows, centres, detections

CELLS = 336
PICTURE = ("[x]", "id=in", "dir=input", "type=float32", f"dims=1,3,{SIZE},{SIZE}")
YOLO = ("group-id=yolo-v8-out", *PICTURE, "ranges=0,255", "[output0]", "dir=output", "type=float32", "id=yolo-v8-out")


class ModelinfoTest(scripted.TestCase):
    def line(self, settings=""):
        metadata = {"task": "classify", "names": "{0: 'a', 1: 'b'}", "imgsz": "[256, 256]"}
        tables = {"y": np.tile([0.0, 3], (SHADES, 1, 1))}
        model = scripted.save(self.folder / "m.onnx", tables, metadata=metadata, shape=[1, 3, "h", "w"])
        return f"{self.source()} ! xpuinfer model-file={model} {settings}"

    def outcome(self, settings=""):
        done, frames = self.launch(self.line(settings))
        self.assertEqual(done.returncode, 0, done.stderr)
        setup = re.search("xpu-setup, (.*);", done.stdout)[1].replace("\\,", " ").replace('"', "")
        return dict(re.findall(r"([\w-]+)=\(\w+\)([^,]*)", setup)) | frames[0]["classes"][0]

    def assert_has(self, outcome, **wanted):
        self.assertEqual({key: outcome[key.replace("_", "-")] for key in wanted}, wanted)

    def test_property_then_modelinfo_then_metadata(self):
        self.assert_has(self.outcome(), input_size="256x256", label="b", std="255 255 255", resize_mode="crop")
        self.labels("c", "d")
        own = "xpu-labels-file=labels.txt", "xpu-resize-mode=letterbox", "xpu-pad-value=7", "xpu-channel-order=bgr"
        self.modelinfo(
            "xpu-version=1.3", *own, "future=1", *PICTURE, "ranges=-1,1; 0,1; -255.0,255.0;", name="m.modelinfo"
        )
        outcome = self.outcome()
        self.assert_has(outcome, input_size="128x128", label="d", mean="127.5 0 127.5", std="127.5 255 0.5")
        self.assert_has(outcome, resize_mode="letterbox", pad_value="7", channel_order="bgr")
        outcome = self.outcome("input-size=192x128 std=2 resize-mode=stretch pad-value=0")
        self.assert_has(
            outcome, input_size="192x128", mean="127.5 0 127.5", std="2 2 2", resize_mode="stretch", pad_value="0"
        )

    def test_the_longer_name_comes_first_and_one_range_is_for_all_channels(self):
        self.modelinfo("version=9", name="m.modelinfo")
        self.modelinfo("xpu-version=1", "xpu-activation=sigmoid", *PICTURE, "ranges=-1,1")
        self.assert_has(self.outcome(), mean="127.5 127.5 127.5", confidence=0.95257)

    def test_faults_name_the_file_and_the_key(self):
        for lines, message in (
            (["version=2.0"], "has version=2.0"),
            (["xpu-mean=1"], "needs xpu-version=1.0"),
            (["xpu-version=2", "xpu-mean=1"], "has xpu-version=2"),
            (["xpu-version=1", "xpu-maen=1"], "xpu-maen is none of the settings"),
            (["xpu-version=1", "xpu-decoder=ssd"], 'xpu-decoder is "ssd", but must be one of auto, none, yolo'),
            (["xpu-version=1", "[x]", "xpu-mean=1"], "has xpu-mean in [x]"),
            (["[x]", "ranges=0,1;0,1"], "has ranges=0,1;0,1 in [x]"),
            (["[x]", "ranges=1,1"], "has ranges=1,1"),
            (["[x]", "dims=1,x"], "has dims=1,x"),
            (["nonsense"], "line 3 is not KEY=VALUE"),
        ):
            with self.subTest(message):
                self.modelinfo(*lines)
                self.assert_refused(self.line(), f"m.onnx.modelinfo: {message}")

    @support.from_1_26
    def test_tensor_that_fits_no_output_is_refused(self):
        self.modelinfo("xpu-version=1", "xpu-decoder=none", "[y]", "id=z", "dims=1,3")
        self.assert_refused(self.line(), "m.onnx.modelinfo: the type and dims in [y] fit no output")


class ElementsTest(scripted.TestCase):
    def yolo(self):
        boxes, scores = detections(CELLS, 2)
        table = np.concatenate([centres(boxes), scores], 2).swapaxes(1, 2)[:, None]
        return self.infer({"y": table}), boxes, scores

    def assert_near(self, frames, boxes, scores, letterbox, labels):
        """Upstream's decoders truncate, and keep an order of their own."""
        self.assertEqual(len(frames), SHADES)
        for shade, frame in enumerate(frames):
            objects, rows = sorted(frame["objects"], key=lambda o: -o["confidence"]), best_rows(scores[shade])
            self.assertEqual([o["label"] for o in objects], [labels[i] for i in scores[shade, rows].argmax(1)])
            found = [[x, y, x + w, y + h] for x, y, w, h in (o["box"] for o in objects)]
            np.testing.assert_allclose(found, scripted.to_frame(boxes[shade, rows], letterbox), atol=2)

    def test_ssd_decoder(self):
        boxes, scores = detections(9, 2)
        tables = {
            "detection_boxes:0": boxes[:, None, :, [1, 0, 3, 2]] / SIZE,
            "detection_classes:0": np.float32(scores.argmax(2))[:, None],
            "detection_scores:0": scores.max(2)[:, None],
            "num_detections:0": np.full((SHADES, 1), 9.0),
        }
        decoder = "ssdobjectdetector" + self.labels("cat", "dog").replace("labels-file", "label-file")
        frames = self.frames(f"{self.source()} ! {self.infer(tables)} decoder=none ! {decoder}")
        self.assert_near(frames, boxes, scores, False, ["cat", "dog"])
        group = "ssd-mobilenet-v1-variant-1-out"
        ids = [f"{group}-boxes", f"{group}-classes", f"{group}-scores", "generic-variant-1-out-count"]
        dims = ["-1,-1,4", "-1,-1", "-1,-1", "-1"]
        self.modelinfo(f"group-id={group}", *(f"[out{i}]\nid={ids[i]}\ntype=float32\ndims={dims[i]}" for i in range(4)))
        infer = self.infer(dict(zip("abcd", tables.values(), strict=True)))
        frames = self.frames(f"{self.source()} ! {infer} decoder=none resize-mode=letterbox ! {decoder}")
        self.assert_near(frames, boxes, scores, True, ["cat", "dog"])

    def test_yolo_tensor_is_moved_to_the_frame(self):
        infer, boxes, _ = self.yolo()
        self.modelinfo(*YOLO)
        (tensor,) = self.frames(f"{self.source()} ! {infer} decoder=none resize-mode=letterbox")[1]["tensors"]
        self.assertEqual((tensor["name"], tensor["dims"]), ("yolo-v8-out", [1, 6, CELLS]))
        wanted = centres(scripted.to_frame(boxes[1], True))
        np.testing.assert_allclose(np.reshape(tensor["data"], (6, -1))[:4].T, wanted, atol=1e-3)


class OlderElementsTest(ElementsTest):
    def test_overlay_draws_our_boxes(self):
        infer, _, _ = self.yolo()
        line = f"{self.source()} ! videoconvert ! video/x-raw,format=RGBA ! {infer} ! xpujson location={self.folder}/j"
        line += f" ! objectdetectionoverlay draw-labels=false ! filesink location={self.folder}/out.raw"
        self.assertEqual(support.run("gst-launch-1.0", *line.split()).returncode, 0)
        is_drawn = np.fromfile(self.folder / "out.raw", np.uint8).reshape(SHADES, HEIGHT, WIDTH, 4)[0, ..., 0] > 0
        boxes = re.findall(r'"box":\[(\d+),(\d+),(\d+),(\d+)', (self.folder / "j").read_text().splitlines()[0])
        self.assertEqual(len(boxes), 3)
        for x, y, width, height in np.int64(boxes):
            self.assertTrue(is_drawn[y, x : x + width].all() and is_drawn[y : y + height, x + width].all())
            self.assertFalse(is_drawn[y + height // 2, x + width // 2])


class NewerElementsTest(ElementsTest):
    def test_yolo_decoder(self):
        infer, boxes, scores = self.yolo()
        self.modelinfo(*YOLO, f"dims=1,6,{CELLS}", "dims-order=col-major")
        decoder = "yolov8tensordec" + self.labels("cat", "dog").replace("labels-file", "label-file")
        for mode in ("stretch", "letterbox"):
            frames = self.frames(f"{self.source()} ! {infer} decoder=none resize-mode={mode} ! {decoder}")
            self.assert_near(frames, boxes, scores, mode == "letterbox", ["cat", "dog"])

    def classifier(self):
        name = "classification-generic-out"
        self.modelinfo(f"group-id={name}", *PICTURE, "ranges=0,255", "[y]", f"id={name}", name="c.modelinfo")
        return self.infer({"y": 9 * np.eye(SHADES)[:, None]}, "c") + " decoder=none"

    def test_two_models_in_front_of_their_decoders(self):
        infer, _, _ = self.yolo()
        self.modelinfo(*YOLO, "dims-order=col-major")
        labels = self.labels("a", "b", "c")
        decoders = f"classifiertensordecoder{labels} ! yolov8tensordec{labels.replace('labels-file', 'label-file')}"
        frames = self.frames(f"{self.source()} ! {self.classifier()} ! {infer} decoder=none ! {decoders}")
        self.assertEqual([frame["classes"][0]["label"] for frame in frames], ["a", "b", "c"])
        self.assertEqual([len(frame["objects"]) for frame in frames], [3] * SHADES)

    def test_decodebin_finds_the_decoder(self):
        frames = self.frames(f"{self.source()} ! {self.classifier()} ! tensordecodebin")
        self.assertEqual([frame["classes"][0]["label"] for frame in frames], ["0", "1", "2"])

    def test_tracker_follows_our_boxes(self):
        frames = self.frames(f"{self.source(np.zeros((3, HEIGHT, WIDTH)))} ! {self.yolo()[0]} ! ioutracker")
        tracks = [[found["track"] for found in frame["objects"]] for frame in frames]
        self.assertEqual((tracks[1], len(set(tracks[0]))), (tracks[0], 3))

    def test_keypoints_follow_a_border(self):
        self.modelinfo("xpu-version=1", "xpu-keypoints=1,2")
        infer = self.infer({"y": np.tile([8.0, 48, 72, 88, 0.9, 0, 32, 64], (SHADES, 1, 2, 1))})
        caps = "video/x-raw,width=200,height=200,pixel-aspect-ratio=1/1"
        found = self.frames(f"{self.source()} ! {infer} ! videoscale ! {caps}")[0]["objects"][0]
        self.assertEqual((found["box"][1], found["keypoints"]), (75, [[50, 100, 1]]))


def load_tests(loader, tests, pattern):
    cases = [ModelinfoTest]
    if support.has_gstreamer("1.26"):
        cases.append(NewerElementsTest if support.has_gstreamer("1.28") else OlderElementsTest)
    return loader.suiteClass(map(loader.loadTestsFromTestCase, cases))


if __name__ == "__main__":
    support.main()
