"""The heads with several outputs, keypoints or masks, in each place of a batch, against NumPy."""

import json

import numpy as np
import scripted
import support
from onnx import TensorProto, helper
from onnx.helper import make_node
from scripted import SHADES, SIZE, best_rows, centres, constant, detections, pixels_of, to_frame

CELLS = 336
RANDOM = np.random.default_rng(1)


def enlarge(maps, ys, xs):
    """Bilinear samples of [..., H, W] at positions in the input's pixels."""
    for axis, at in ((-2, ys), (-1, xs)):
        length = maps.shape[axis]
        weights = np.array([np.interp(at * length / SIZE - 0.5, range(length), row) for row in np.eye(length)])
        maps = np.moveaxis(np.moveaxis(maps, axis, -1) @ weights, -1, axis)
    return maps


def rows_of(*columns):
    return np.concatenate(columns, -1)[:, None]


def listed(scores):
    return scores.max(-1)[..., None], scores.argmax(-1)[..., None]


class YoloTest(scripted.TestCase):
    def assert_keypoints(self, objects, points, scores, region=scripted.FRAME):
        for found, wanted in zip(objects, points[best_rows(scores)], strict=True):
            got = np.array(found["keypoints"])
            np.testing.assert_allclose(got[:, :2], to_frame(wanted[:, :2], True, region), atol=0.02)
            np.testing.assert_allclose(got[:, 2], wanted[:, 2] if wanted.shape[1] == 3 else 1, atol=1e-4)

    def assert_masks(self, objects, boxes, scores, weights, prototypes):
        for found, row in zip(objects, best_rows(scores), strict=True):
            left, top, right, bottom = boxes[row]
            sums = np.tensordot(weights[row], prototypes, 1)
            sums = enlarge(sums, np.arange(top, bottom) + 0.5, np.arange(left, right) + 0.5)
            is_clear = abs(sums) > 1e-3
            self.assertEqual(found["mask"]["box"], found["box"])
            np.testing.assert_array_equal(pixels_of(found["mask"])[is_clear], sums[is_clear] > 0)

    def pose(self):
        boxes, scores = detections(CELLS, 2)
        points = RANDOM.uniform(0, 1, (SHADES, CELLS, 4, 3)) * [SIZE, SIZE, 1]
        table = rows_of(centres(boxes), scores, points.reshape(SHADES, CELLS, -1)).swapaxes(2, 3)
        metadata = {"task": "pose", "kpt_shape": "[4, 3]", "imgsz": f"[{SIZE}, {SIZE}]"}
        metadata["names"] = repr({0: 'it\'s "a", b', 1: "犬\xa0"})
        return self.infer({"y": table}, metadata=metadata, shape=["n", 3, "h", "w"]), boxes, scores, points

    def test_pose_with_labels_and_size_from_the_metadata(self):
        infer, boxes, scores, points = self.pose()
        frames = self.batch(infer, "yolo")
        self.assert_frames(frames, boxes, scores, letterbox=True, labels=['it\'s "a", b', "犬\xa0"])
        for shade, frame in enumerate(frames):
            self.assert_keypoints(frame["objects"], points[shade], scores[shade])

    def test_end_to_end_pose_described_by_a_modelinfo(self):
        boxes, scores = detections(50, 1)
        points = RANDOM.uniform(0, SIZE, (SHADES, 50, 3, 2))
        self.modelinfo("xpu-version=1", "xpu-keypoints=3,2")
        frames = self.batch(self.infer({"y": rows_of(boxes, *listed(scores), points.reshape(SHADES, 50, -1))}), "yolo")
        self.assert_frames(frames, boxes, scores, letterbox=True)
        for shade, frame in enumerate(frames):
            self.assert_keypoints(frame["objects"], points[shade], scores[shade])

    @support.from_1_26
    def test_masks(self):
        for form, count in (("v8", CELLS), ("v5", 3 * CELLS), ("end to end", 40)):
            with self.subTest(form):
                boxes, scores = detections(count, 3)
                weights = RANDOM.normal(size=(SHADES, count, 5))
                prototypes = RANDOM.normal(size=(SHADES, 1, 5, 32, 32))
                table = {
                    "v8": rows_of(centres(boxes), scores, weights).swapaxes(2, 3),
                    "v5": rows_of(centres(boxes), np.ones((SHADES, count, 1)), scores, weights),
                    "end to end": rows_of(boxes, *listed(scores), weights),
                }[form]
                frames = self.batch(self.infer({"output0": table, "output1": prototypes}), "yolo")
                self.assert_frames(frames, boxes, scores, letterbox=True)
                for i, frame in enumerate(frames):
                    self.assert_masks(frame["objects"], boxes[i], scores[i], weights[i], prototypes[i, 0])

    @support.from_1_26
    def test_mask_larger_than_the_picture_is_clipped_and_scales_with_the_frame(self):
        table = np.tile([-20.0, 0, 200, 200, 0.9, 0, 1], (SHADES, 1, 2, 1)) * [[1], [0]]
        prototypes = RANDOM.normal(size=(SHADES, 1, 1, 32, 32))
        line = f"{self.source()} ! {self.infer({'a': prototypes, 'b': table})} ! videoscale"
        mask = self.frames(f"{line} ! video/x-raw,width=200,height=100")[2]["objects"][0]["mask"]
        self.assertEqual((mask["box"], mask["size"]), ([0, 0, 200, 100], [64, 64]))
        sums = enlarge(prototypes[2, 0, 0], np.arange(32, 96) + 0.5, np.arange(0, SIZE, 2) + 1)
        np.testing.assert_array_equal(pixels_of(mask)[abs(sums) > 1e-3], sums[abs(sums) > 1e-3] > 0)

    def test_keypoints_scale_with_the_frame(self):
        infer, _, scores, points = self.pose()
        frame = self.frames(f"{self.source()} ! {infer} ! videoscale ! video/x-raw,width=200,height=100")[1]
        self.assert_keypoints(frame["objects"], points[1], scores[1], (0, 0, 200, 100))

    @support.from_1_26
    def test_cascades_put_each_answer_into_its_own_object(self):
        regions = [(0, 0, 100, 50), (100, 50, 200, 100), (300, 150, 100, 50)]
        picture = np.zeros((scripted.HEIGHT, scripted.WIDTH))
        for shade, (x, y, width, height) in enumerate(regions):
            picture[y : y + height, x : x + width] = 100 * shade
        rows = [[x * 0.32, y * 0.64, (x + w) * 0.32, (y + h) * 0.64, 0.9, 7] for x, y, w, h in regions]
        first = self.infer({"y": np.tile(rows, (SHADES, 1, 1, 1))}, "first") + " resize-mode=stretch"
        pose, boxes, scores, points = self.pose()
        maps = RANDOM.integers(0, 4, (SHADES, 1, SIZE, SIZE))
        inside = "inference-region=roi-list object-class=7"
        line = f"xpuruntime max-batch-size=3 {self.source([picture])} ! {first} ! {pose} {inside}"
        (frame,) = self.frames(f"{line} ! {self.infer({'y': maps}, 'third')} {inside}")
        self.assertNotIn("mask", frame)
        for shade, region in enumerate(regions):
            parent, children = frame["objects"][shade], frame["objects"][3 + 3 * shade :][:3]
            self.assert_objects(children, boxes[shade], scores[shade], True, ['it\'s "a", b', "犬\xa0"], region)
            self.assert_keypoints(children, points[shade], scores[shade], region)
            self.assertEqual(parent["mask"]["box"], list(region))
            np.testing.assert_array_equal(pixels_of(parent["mask"]), maps[shade, 0])

    @support.from_1_26
    def test_suppression_inside_the_model(self):
        boxes, scores = detections(20, 2)
        scores[2, best_rows(scores[2])[2]] = 0
        nodes = [
            *(constant(name, value) for name, value in (("most", [20]), ("iou", np.float32([0.5])), ("third", 2))),
            constant("least", np.float32([0.3])),
            make_node("NonMaxSuppression", ["boxes", "scores", "most", "iou", "least"], ["kept"]),
            make_node("Gather", ["kept", "third"], ["chosen"], axis=1),
            make_node("Gather", ["rows", "chosen"], ["y"], axis=1),
        ]
        tables = {
            "boxes": boxes[:, None],
            "scores": scores.max(2)[:, None, None],
            "rows": rows_of(boxes, *listed(scores)),
        }
        source = f"xpuruntime max-batch-size={SHADES} batch-timeout={500 * 10**9} {self.source()}"
        infer = self.infer(tables, nodes=nodes, names=["y", "chosen"]) + " decoder=none"
        frames = self.frames(f"{source} ! {infer}")
        self.assertEqual(len(frames), SHADES)
        for shade, frame in enumerate(frames):
            rows = best_rows(scores[shade])[: 3 - (shade == 2)]
            self.assertEqual(
                [(t["name"], t["dims"]) for t in frame["tensors"]], [("y", [1, len(rows), 6]), ("chosen", [len(rows)])]
            )
            self.assertEqual(frame["tensors"][1]["data"], list(rows))
            np.testing.assert_allclose(frame["tensors"][0]["data"], tables["rows"][shade, 0, rows].ravel(), 1e-6)
        frames = self.frames(f"{source} ! {self.infer(tables, nodes=nodes, names=['y'])} threshold=0")
        self.assertEqual([len(frame["objects"]) for frame in frames], [3, 3, 2])
        self.assert_objects(frames[1]["objects"], boxes[1], scores[1], letterbox=True)


class TableTest(scripted.TestCase):
    def test_detr_with_a_sigmoid_may_give_a_box_two_classes(self):
        boxes, scores = detections(30, 4)
        logits = -np.log(1 / scores.clip(1e-4) - 1)
        infer = self.infer({"logits": logits[:, None], "pred_boxes": centres(boxes)[:, None] / SIZE})
        self.assert_frames(self.batch(infer, "detr"), boxes, scores)
        logits[0, 0, :2] = 9, 8
        infer = self.infer({"logits": logits[:, None], "pred_boxes": centres(boxes)[:, None] / SIZE})
        first, second = self.frames(f"{self.source()} ! {infer}")[0]["objects"][:2]
        self.assertEqual((first["label"], second["label"], first["box"]), ("0", "1", second["box"]))

    def test_original_detr_by_its_spare_column(self):
        boxes, scores = detections(30, 2)
        logits = np.log(rows_of(scores, 1 - scores.sum(2, keepdims=True)).clip(1e-9)) + 50
        tables = {"a": -np.log(SIZE / centres(boxes)[:, None] - 1), "b": logits}
        infer = self.infer(tables, last={"a": "Sigmoid"}) + self.labels("cat", "dog")
        self.assert_frames(self.batch(infer, "detr"), boxes, scores, labels=["cat", "dog"])

    def test_original_detr_by_its_graph_and_boxes_without_their_anchors(self):
        nodes = [constant("shape", [1, 6, -1]), make_node("Reshape", ["x", "shape"], ["queries"])]
        for name, width in (("a", 9), ("b", 4)):
            nodes += [
                constant(f"w{name}", np.zeros((SIZE * SIZE // 2, width), "f")),
                constant(f"c{name}", np.ones(width, "f")),
            ]
            nodes += [
                make_node("MatMul", ["queries", f"w{name}"], [f"p{name}"]),
                make_node("Add", [f"p{name}", f"c{name}"], [name]),
            ]
        nodes += [make_node("Sigmoid", ["b"], ["boxes"]), make_node("Softmax", ["a"], ["scores"])]
        path = scripted.save(self.folder / "m.onnx", {}, nodes=nodes, names=["a", "boxes"])
        done, frames = self.launch(f"{self.source()} ! xpuinfer model-file={path} threshold=0.1")
        self.assertRegex(done.stdout, r"decoder=\(string\)detr.*stretch.*123\.675")
        np.testing.assert_allclose([found["confidence"] for found in frames[0]["objects"]], [1 / 9] * 6, 1e-4)
        self.assert_refused(f"{self.source()} ! {self.infer({}, nodes=nodes, names=['scores', 'b'])}", "from anchors")
        both = self.infer({}, nodes=nodes, names=["scores", "boxes"])
        self.assert_refused(f"{self.source()} ! {both}", "candidates (detr, boxes)")

    def test_ultralytics_detr(self):
        boxes, scores = detections(30, 3)
        metadata = {"task": "detect", "description": "Ultralytics rtdetr-l model"}
        infer = self.infer({"y": rows_of(centres(boxes) / SIZE, scores)}, metadata=metadata)
        self.assert_frames(self.batch(infer, "detr"), boxes, scores)

    def test_ultralytics_detr_with_six_fields(self):
        boxes, scores = detections(30, 2)
        metadata = {"task": "detect", "head": "RTDETRDecoder", "names": "{0: '0', 1: '1'}"}
        infer = self.infer({"y": rows_of(centres(boxes) / SIZE, scores)}, metadata=metadata)
        self.assert_frames(self.batch(infer, "detr"), boxes, scores)
        tables = {"a": rows_of(centres(boxes) / SIZE, listed(scores)[0]), "b": rows_of(listed(scores)[1])}
        nodes = [make_node("Cast", ["b"], ["c"], to=TensorProto.FLOAT), make_node("Concat", ["a", "c"], ["y"], axis=2)]
        self.assert_frames(
            self.batch(self.infer(tables, metadata=metadata, nodes=nodes, names=["y"]), "detr"), boxes, scores
        )

    def test_descendant_with_a_spare_class_is_not_taken_for_the_original(self):
        tables = {"logits": np.ones((SHADES, 1, 9, 3)), "boxes": np.ones((SHADES, 1, 9, 4))}
        infer = self.infer(tables, last={"boxes": "Log"}) + self.labels("cat", "dog")
        self.assert_refused(f"{self.source()} ! {infer}", "has 2 labels, but the model has 3 classes")

    def test_detr_that_is_told_the_size(self):
        boxes, scores = detections(30, 3)
        tables = {
            "labels": scores.argmax(2)[:, None],
            "fractions": boxes[:, None] / SIZE,
            "scores": scores.max(2)[:, None],
        }

        def infer(name):
            nodes = [
                make_node("Concat", [name, name], ["twice"], axis=1),
                make_node("Cast", ["twice"], ["factors"], to=TensorProto.FLOAT),
                make_node("Mul", ["fractions", "factors"], ["boxes"]),
            ]
            size = helper.make_tensor_value_info(name, TensorProto.INT64, ["n", 2])
            return self.infer(tables, nodes=nodes, inputs=[size], names=["labels", "boxes", "scores"])

        self.assert_frames(self.batch(infer("orig_target_sizes"), "detr"), boxes, scores)
        self.assert_refused(f"{self.source()} ! {infer('mystery')}", 'Give "mystery" [?, 2] an xpu-value')
        self.modelinfo("xpu-version=1", "xpu-box-units=pixels", "[mystery]", "xpu-value=64,128")
        self.assert_frames(self.frames(f"{self.source()} ! {infer('mystery')}"), boxes * [0.5, 1, 0.5, 1], scores)

    def test_boxes_have_a_background_and_are_suppressed(self):
        boxes, scores = detections(40, 2)
        twins = np.concatenate([boxes, boxes + 1], 1) / SIZE
        shares = np.concatenate([scores, 0.7 * scores], 1)
        logits = np.log(rows_of(1 - shares.sum(2, keepdims=True), shares).clip(1e-9))
        infer = self.infer({"a": logits, "b": twins[:, None]}, last={"a": "Softmax"})
        self.assert_frames(self.batch(infer, "boxes"), boxes, scores)
        for labels in (["cat", "dog"], ["BACKGROUND", "cat", "dog"]):
            frames = self.frames(f"{self.source()} ! {infer}{self.labels(*labels)}")
            self.assert_frames(frames, boxes, scores, labels=["cat", "dog"])

    def test_boxes_in_pixels_with_four_classes(self):
        boxes, scores = detections(40, 4)
        self.assert_frames(
            self.batch(self.infer({"boxes": boxes[:, None], "scores": scores[:, None]}), "boxes"), boxes, scores
        )

    def test_tensorflow_counts_its_boxes_and_puts_y_first(self):
        boxes, scores = (
            np.stack([a[best_rows(s)] for a, s in zip(t, detections(9, 3)[1], strict=True)]) for t in detections(9, 3)
        )
        tables = {
            "detection_boxes:0": np.tile(boxes[:, None, :, [1, 0, 3, 2]] / SIZE, (2, 1)),
            "detection_classes:0": np.tile(np.float32(scores.argmax(2))[:, None], 2),
            "detection_scores:0": np.tile(scores.max(2)[:, None], 2),
            "num_detections:0": np.full((SHADES, 1), 3.0),
        }
        self.assert_frames(self.batch(self.infer(tables), "boxes"), boxes, scores)

    def test_yunet(self):
        boxes, scores = detections(CELLS, 1)
        boxes -= [0, 32, 0, 32]
        points = RANDOM.uniform(0, SIZE, (SHADES, CELLS, 5, 2))
        tables, start = {}, 0
        for stride in (8, 16, 32):
            cells = np.array([(x, y) for y in range(SIZE // stride) for x in range(SIZE // stride)])
            rows = slice(start, start := start + len(cells))
            box = centres(boxes[:, rows]) / stride
            tables[f"kps_{stride}"] = (points[:, rows] / stride - cells[:, None]).reshape(SHADES, 1, -1, 10)
            tables[f"bbox_{stride}"] = rows_of(box[..., :2] - cells, np.log(box[..., 2:]))
            tables[f"cls_{stride}"], tables[f"obj_{stride}"] = (scores[:, None, rows] ** power for power in (0.5, 1.5))
        frames = self.batch(self.infer(tables), "yunet")
        self.assert_frames(frames, boxes + np.array([0, 32, 0, 32]), scores, letterbox=True)
        for shade, frame in enumerate(frames):
            found = np.array([face["keypoints"] for face in frame["objects"]])[..., :2]
            np.testing.assert_allclose(found, points[shade, best_rows(scores[shade])] * 400 / SIZE, atol=0.02)


class SegmentationTest(scripted.TestCase):
    @support.from_1_26
    def test_scores_in_either_layout(self):
        maps = RANDOM.normal(size=(SHADES, 1, 4, SIZE, SIZE)).astype("f")
        for table in (maps, np.moveaxis(maps, 2, 4)):
            frames = self.batch(self.infer({"y": table}) + self.labels("a", "b", 'c"', "d"), "segmentation")
            for shade, frame in enumerate(frames):
                np.testing.assert_array_equal(pixels_of(frame["mask"]), maps[shade, 0].argmax(0))
                self.assertEqual(frame["mask"]["labels"], {"0": "a", "1": "b", "2": 'c"', "3": "d"})
                self.assertEqual(frame["mask"]["box"], list(scripted.FRAME))
                self.assertNotIn("classes", frame)

    @support.from_1_26
    def test_small_map_with_a_letterbox_and_kept_labels(self):
        maps = RANDOM.normal(size=(SHADES, 1, 3, 32, 32))
        line = f"{self.source()} ! {self.infer({'logits': maps})} resize-mode=letterbox keep-labels=0,2"
        mask = self.frames(line)[1]["mask"]
        wanted = enlarge(maps[1, 0], np.arange(32, 96) + 0.5, np.arange(SIZE) + 0.5).argmax(0)
        self.assertLess((pixels_of(mask) != wanted).sum(), 3)
        self.assertEqual((mask["box"], mask["labels"]), (list(scripted.FRAME), {"0": "0", "1": "background", "2": "2"}))

    @support.from_1_26
    def test_foreground_with_a_crop_and_a_second_mask(self):
        maps = RANDOM.choice([-1.0, 0.5, 2], (SHADES, 1, 1, SIZE, SIZE))
        infer = self.infer({"y": maps}, last={"y": "Sigmoid"}) + self.labels("person")
        frame = self.frames(f"{self.source()} ! {infer} threshold=0.7 resize-mode=crop ! {infer}")[2]
        self.assertEqual(frame["mask"]["box"], [100, 0, 200, 200])
        self.assertEqual(frame["mask"]["labels"], {"0": "background", "1": "person"})
        np.testing.assert_array_equal(pixels_of(frame["mask"]), maps[2, 0, 0] > 1)
        np.testing.assert_array_equal(pixels_of(frame["other_masks"][0]), maps[2, 0, 0] > 0)

    def test_pictures_and_depth_maps_are_only_candidates(self):
        for shape in ((3, SIZE, SIZE), (SIZE, SIZE), (85, 8, 8)):
            infer = self.infer({"y": np.zeros((SHADES, 1, *shape))})
            last = "segmentation, depth" if len(shape) == 2 else "segmentation"
            self.assert_refused(f"{self.source()} ! {infer}", f"{last}), set decoder")


@support.needs_data
class TrainedTest(support.TestCase):
    def run_model(self, name, picture, settings):
        models = json.loads((support.DATA / "MANIFEST.json").read_text())["models"]
        references = next(model for model in models if model["name"] == name)["reference"]
        source = f"filesrc location={support.DATA}/media/{picture} ! decodebin ! videoconvert ! video/x-raw,format=RGB"
        (frame,) = self.frames(f"{source} ! xpuinfer model-file={support.DATA}/models/{name}.onnx {settings}")
        return frame, next(reference for reference in references if reference["picture"].endswith(picture))

    def test_yunet_finds_eyes_nose_and_mouth(self):
        frame, reference = self.run_model("yunet_n_dynamic", "astronaut.png", "input-size=640x640 threshold=0.6")
        found = [np.array(face["keypoints"])[:, :2] for face in frame["objects"]]
        np.testing.assert_allclose(found, [face["keypoints_xy"] for face in reference["detections"]], atol=0.5)

    @support.from_1_26
    def test_deeplab_and_selfie_find_the_person(self):
        frame, reference = self.run_model("deeplabv3_mnv2", "astronaut.png", "mean=127.5 std=127.5")
        self.assertAlmostEqual((pixels_of(frame["mask"]) == 15).mean(), reference["class_fractions"]["person"], 2)
        frame, reference = self.run_model("selfie_landscape", "astronaut.png", "threshold=0.5")
        self.assertAlmostEqual(pixels_of(frame["mask"]).mean(), reference["foreground_fraction"], 2)


if __name__ == "__main__":
    support.main()
