"""The decoders, on models whose output is a known table, against decoding and suppression in NumPy."""

import re
import subprocess

import numpy as np
import support
from onnx.helper import make_node

SIZE, WIDTH, HEIGHT = 128, 400, 200
SOURCE = f"videotestsrc num-buffers=4 ! video/x-raw,width={WIDTH},height={HEIGHT}"
CELLS = np.array([(x, y, s) for s in (8, 16, 32) for y in range(SIZE // s) for x in range(SIZE // s)], "f")
CLASSES = 5


def random_detections(count, size=SIZE):
    """Centres and sizes in the input's pixels, and class scores."""
    random = np.random.default_rng(count)
    boxes = np.hstack([random.uniform(0, size, (count, 2)), random.uniform(4, size / 3, (count, 2))])
    return boxes.astype("f"), (random.uniform(0, 1, (count, CLASSES)) ** 6).astype("f")


def corners(boxes):
    return np.hstack([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2])


def suppress(boxes, scores, threshold=0.4, iou=0.45, most=300, labels=None):
    """Returns (class, score, corners) for each survivor, best first."""
    boxes, classes, best = corners(boxes).astype(float), scores.argmax(1), scores.max(1)
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(1)
    alive, kept = (best >= threshold) & np.isin(classes, labels or classes), []
    for i in np.argsort(-best, kind="stable"):
        if alive[i] and len(kept) < most:
            kept.append((classes[i], best[i], boxes[i]))
            sides = np.minimum(boxes[:, 2:], boxes[i, 2:]) - np.maximum(boxes[:, :2], boxes[i, :2])
            common = sides.clip(0).prod(1)
            alive &= (classes != classes[i]) | (common <= iou * (areas + areas[i] - common))
    return kept


class DecoderTest(support.TestCase):
    def infer(self, table, last=None, size=SIZE, metadata=None):
        """An xpuinfer whose model gives `table`, passed through the operator `last`, whatever it is shown."""
        nodes = [
            make_node("ReduceMean", ["x"], ["mean"], keepdims=0),
            make_node("Mul", ["mean", "zero"], ["nothing"]),
            make_node("Add", ["table", "nothing"], ["raw"]),
            make_node(last or "Identity", ["raw"], ["y"]),
        ]
        constants = {"table": np.float32(table)[None], "zero": np.float32(0)}
        model = support.save_model(self.folder / "m.onnx", nodes, [1, 3, size, size], constants, metadata=metadata)
        return f"{SOURCE} ! xpuinfer model-file={model}"

    def assert_objects(self, line, wanted, centred=True, size=SIZE):
        scale, bar = WIDTH / size, size / 4 if centred else 0
        visible = []
        for label, score, box in wanted:
            box = np.floor((box - [0, bar, 0, bar]) * scale + 0.5).clip(0, [WIDTH, HEIGHT] * 2)
            if (box[2:] > box[:2]).all():
                visible.append((str(label), score, [*box[:2], *(box[2:] - box[:2])]))
        self.assertGreater(len(visible), 1)
        frames = self.frames(line)
        self.assertEqual(len(frames), 4)
        for frame in frames:
            self.assertEqual([found["label"] for found in frame["objects"]], [label for label, _, _ in visible])
            np.testing.assert_allclose([o["confidence"] for o in frame["objects"]], [v[1] for v in visible], 1e-4)
            np.testing.assert_allclose([o["box"] for o in frame["objects"]], [v[2] for v in visible], atol=1)

    def test_yolo_v8_clips_boxes_at_the_bars(self):
        boxes, scores = random_detections(len(CELLS))
        self.assert_objects(self.infer(np.hstack([boxes, scores]).T), suppress(boxes, scores))

    def test_yolo_v8_transposed(self):
        boxes, scores = random_detections(len(CELLS))
        self.assert_objects(self.infer(np.hstack([boxes, scores])) + " decoder=yolo", suppress(boxes, scores))

    def test_yolo_v5(self):
        boxes, scores = random_detections(3 * len(CELLS))
        objectness = np.linspace(1, 0.5, len(boxes), dtype="f")[:, None]
        self.assert_objects(self.infer(np.hstack([boxes, objectness, scores])), suppress(boxes, objectness * scores))

    def test_yolo_end_to_end_is_not_suppressed(self):
        boxes, scores = random_detections(300)
        table = np.hstack([corners(boxes), scores.max(1)[:, None], scores.argmax(1)[:, None]])
        self.assert_objects(self.infer(table), suppress(boxes, scores, iou=1))
        self.assert_objects(self.infer(table) + " keep-labels=2", suppress(boxes, scores, 0.4, 1, 300, [2]))

    def test_yolox(self):
        boxes, scores = random_detections(len(CELLS))
        stride = CELLS[:, 2:]
        raw = [boxes[:, :2] / stride - CELLS[:, :2], np.log(boxes[:, 2:] / stride), np.full_like(stride, 0.9), scores]
        self.assert_objects(self.infer(np.hstack(raw)), suppress(boxes, 0.9 * scores), centred=False)

    def test_yolox_that_decodes_its_own_boxes(self):
        boxes, scores = random_detections(len(CELLS))
        table = np.log(np.hstack([boxes, np.ones((len(boxes), 1)), scores]))
        self.assert_objects(self.infer(table, "Exp"), suppress(boxes, scores), centred=False)

    def test_thresholds_and_kept_labels(self):
        boxes, scores = random_detections(len(CELLS))
        line = self.infer(np.hstack([boxes, scores]).T)
        line += " threshold=0.1 iou-threshold=0.2 max-detections=20 keep-labels=1,4"
        self.assert_objects(line, suppress(boxes, scores, 0.1, 0.2, 20, [1, 4]))

    def test_thousands_of_candidates_with_equal_scores(self):
        boxes, scores = random_detections(8400, 640)
        scores = np.ceil(scores * 8) / 8
        line = self.infer(np.hstack([boxes, scores]).T, size=640) + " threshold=0 iou-threshold=0.9 max-detections=3000"
        self.assert_objects(line, suppress(boxes, scores, 0, 0.9, 3000), size=640)

    def test_numbers_that_are_not_finite_are_dropped(self):
        boxes, scores = random_detections(len(CELLS))
        table = np.hstack([boxes, scores])
        table[:50, 0], table[50:100, 2], table[100:150, 4:] = np.nan, np.inf, np.nan
        self.assert_objects(self.infer(table.T), suppress(boxes[150:], scores[150:]))

    def test_pose_head_is_not_taken_for_classes(self):
        self.assert_refused(self.infer(np.zeros((56, len(CELLS)))), "If it is a pose model")
        self.assert_refused(self.infer(np.zeros((20, len(CELLS))), metadata={"task": "pose"}), "xpu-keypoints")

    def test_labels_in_the_metadata_must_fit(self):
        for names, message in (
            ("{0: 'a', 1: 'b", "line 1 cannot be read"),
            ("{0: 'a'}", "names 1 classes in its metadata"),
        ):
            self.assert_refused(self.infer([3, 2, 1], metadata={"names": names}), message)

    def test_classifier_applies_softmax_once(self):
        logits = np.array([1, 4, -2, 3, 0])
        softmax, sigmoid = np.exp(logits) / np.exp(logits).sum(), 1 / (1 + np.exp(-logits))
        for last, scores in ((None, softmax), ("Softmax", softmax), ("LogSoftmax", softmax), ("Sigmoid", sigmoid)):
            with self.subTest(last):
                line = self.infer(logits, last) + ("" if last else " decoder=classifier")
                classes = self.frames(f"{line} threshold=0.02 max-detections=3")[-1]["classes"]
                self.assertEqual([found["label"] for found in classes], ["1", "3", "0"])
                np.testing.assert_allclose([found["confidence"] for found in classes], scores[[1, 3, 0]], 1e-4)

    def test_classifier_that_spells_its_softmax_out(self):
        scores = [0.7, 0.2, 0.1]
        classes = self.frames(self.infer(np.log(scores), "Exp") + " threshold=0")[0]["classes"]
        np.testing.assert_allclose([found["confidence"] for found in classes], scores, 1e-4)

    def test_json_joins_redirected_standard_output(self):
        log = self.folder / "log"
        log.write_text("kept\n")
        with log.open("a") as output:
            line = f"gst-launch-1.0 -q {SOURCE} ! xpujson location=/dev/stdout ! fakesink"
            subprocess.run(line.split(), stdout=output, check=True)
        self.assertEqual([text[:4] for text in log.read_text().splitlines()], ["kept"] + ['{"ve'] * 4)

    def test_labels_as_people_save_them(self):
        path, labels = self.folder / "labels.txt", ["tabby cat", 'a "café"', "犬"]
        line = self.infer([3, 2, 1]) + f" threshold=0.01 labels-file={path}"
        for encoding, ending in (("utf-8", "\n"), ("utf-8-sig", " \r\n"), ("utf-16", "\r\n\r\n"), ("utf-8", "\r")):
            with self.subTest(encoding=encoding, ending=ending):
                path.write_bytes(ending.join(labels).encode(encoding))
                self.assertEqual([found["label"] for found in self.frames(line)[0]["classes"]], labels)
        self.assert_refused(line + " keep-labels=bird", 'keep-labels names "bird"')
        path.write_bytes("a\nb\ncafé".encode("latin-1"))
        self.assertEqual([found["label"] for found in self.frames(line)[0]["classes"]], ["a", "b", "café"])
        path.write_bytes("a\nb\nc".encode("utf-16-le"))
        self.assert_refused(line, "labels.txt: is not text, or is UTF-16 with no byte-order mark")
        path.write_text("a\nb\n")
        self.assert_refused(line, "labels.txt: has 2 labels, but the model has 3 classes")

    def test_choices_are_reported(self):
        done, _ = self.launch(self.infer(np.zeros((len(CELLS), 9))) + " std=2")
        for choice in ("decoder=(string)yolox", "letterbox-top-left", "(string)bgr", "(int)114", r'"2\,2\,2"'):
            self.assertRegex(done.stdout, "xpu-setup.*" + re.escape(choice))

    @support.from_1_26
    def test_tensors_and_the_first_stream_name_reach_the_json(self):
        first = self.infer([[0.5, -2, np.inf]]) + " decoder=none name=door"
        frame = self.frames(f"{first} ! {first.split('!')[-1]}2")[0]
        self.assertEqual((frame["stream"], frame["inferred"], frame["objects"]), ("door", True, []))
        self.assertEqual(frame["tensors"], [{"name": "y", "dims": [1, 1, 3], "data": [0.5, -2, None]}] * 2)


if __name__ == "__main__":
    support.main()
