"""Heads that have one another's shapes are told apart by their graphs, or else refused."""

import re

import detectors
import numpy as np
import support
from detectors import CELLS, DOG, POINTS, SIZE, STRIDES, dotted
from onnx import TensorProto

N_CELLS = CELLS.shape[2]


class GraphTest(detectors.TestCase):
    def test_v6_has_a_constant_for_objectness(self):
        self.assert_dog(self.line(self.g.rows(self.g.centres(), np.ones((1, 1, N_CELLS)), self.g.scores())))

    def test_objectness_has_a_layer_of_its_own(self):
        self.assert_dog(self.line(self.g.rows(self.g.centres(), self.g.certainty(), self.g.scores())))

    def test_objectness_shows_with_the_fields_first_too(self):
        self.assert_dog(self.line(self.g.join(self.g.centres(), self.g.certainty(), self.g.scores())))

    def test_centres_beside_scores(self):
        self.assert_dog(self.line(self.g.rows(self.g.centres()), self.g.rows(self.g.scores())))

    def test_transposed_v8_in_fractions(self):
        self.assert_dog(self.line(self.g.rows(self.g("Div", self.g.centres(), float(SIZE)), self.g.scores())))

    def test_best_class_for_each_anchor_is_suppressed_in_each_place_of_a_batch(self):
        infer = self.infer(self.g.rows(self.g.corners(), *self.g.best(), anchors=3))
        frames = self.batch([dotted(40), dotted(72)], infer)
        found = [[(o["label"], o["box"]) for o in frame["objects"]] for frame in frames]
        self.assertEqual(found, [[("2", DOG["box"])], [("2", [52, 28, 40, 72])]])

    def test_three_lists_with_no_names_and_centres_for_corners(self):
        score, number = self.g.best()
        self.assert_dog(self.line(*map(self.g.rows, (number, self.g.centres(), score))))

    def test_v7_numbers_its_suppressed_rows(self):
        g = self.g
        (score, number), corners = g.best(), g.corners()
        kept = g("NonMaxSuppression", g.rows(corners), score, [10], [0.5], [0.25])
        rows = g("GatherND", g.rows(corners, number, score), g("Gather", kept, [0, 2], axis=1))
        self.assert_dog(self.line(g.join(g("Cast", g("Gather", kept, [0], axis=1), to=TensorProto.FLOAT), rows)))

    def test_v5_face_with_its_raw_heads_beside(self):
        g = self.g
        rows = g.rows(g.centres(), g.certainty(), *map(g.point, range(5)), g.scores(), anchors=3)
        raw = [g.table(np.zeros((1, 3, SIZE // s, SIZE // s, 18))) for s in STRIDES]
        self.assert_dog(self.line(raw[0], rows, *raw[1:]), POINTS)

    def test_v8_face_whose_scores_are_assigned_in_place(self):
        g = self.g
        points = [field for i in range(5) for field in (g.point(i), g.certainty())]
        rows = g("ScatterND", g.join(g.centres(), g.logits(), *points), [[[0, 4], [0, 5], [0, 6]]], g.scores())
        self.assert_dog(self.line(rows), POINTS)

    def test_scrfd_in_any_order(self):
        g = self.g
        anchors = {  # Only the second anchor of a cell finds the dot.
            1: ([-8, -8], [-8, 2.2]),
            4: ([0] * 4 + [2.5, 3.5, 2.5, 5.5],),
            10: ([0] * 10 + list(np.ravel(np.divide(POINTS, 8) - [5, 7])),),
        }
        outputs = [
            g("Reshape", g("Transpose", g.map(stride, *values), perm=[0, 2, 3, 1]), [-1, count])
            for stride in STRIDES[::-1]
            for count, values in anchors.items()
        ]
        done, frames = self.launch(self.line(*outputs) + " mean=0 std=255")
        self.assertRegex(done.stdout, r"decoder=\(string\)scrfd|scrfd,")
        (face,) = frames[0]["objects"]
        self.assertEqual((face["box"], round(face["confidence"], 2)), (DOG["box"], 0.9))
        np.testing.assert_allclose(np.array(face["keypoints"])[:, :2], POINTS, atol=0.02)

    def test_scrfd_with_five_strides_and_one_anchor(self):
        """Each grid has a face in its last cell, which reaches a quarter of a stride each way from its corner."""
        strides, outputs = (8, 16, 32, 64, 128), []
        for i, stride in enumerate(strides):
            scores = np.zeros(((SIZE // stride) ** 2, 1))
            scores[-1] = 0.9 - i / 10
            sides, points = np.full((len(scores), 4), 0.25), np.full((len(scores), 10), 0.125)
            outputs += map(self.g.table, (scores, sides, points))
        faces = self.frames(self.line(*outputs))[0]["objects"]
        corners = [SIZE - stride for stride in strides]
        boxes = [[at - s // 4] * 2 + [s // 2] * 2 for at, s in zip(corners[:4], strides, strict=False)]
        self.assertEqual([face["box"] for face in faces], [*boxes, [0, 0, 32, 32]])
        self.assertEqual([face["keypoints"][4][0] for face in faces], list(np.add(corners, np.divide(strides, 8))))


class DoubtTest(detectors.TestCase):
    def cells(self, *row):
        rows = np.zeros((1, N_CELLS, len(row)))
        rows[0, 5] = row
        return rows

    def test_what_was_seen_and_the_settings_that_fit_are_named(self):
        line = self.line(self.g.rows(self.g.centres(), self.g.layer([0] * 4, [1, 0, 0, 0.9])))
        message = self.refusal(line)
        self.assertIn("0 to 3 are on a grid or times a stride, 4 to 7 are straight from a layer.", message)
        self.assertRegex(message, r"candidates \(yolo\).*xpu-rows=scores for .*xpu-rows=objectness for ")
        self.assertNotRegex(message, "segmentation|best-class|numbered|landmarks")
        self.modelinfo("xpu-rows=numbered")
        self.assertIn("do not have the number of fields", self.refusal(line))
        self.modelinfo("xpu-rows=objectness")
        self.assert_dog(line)

    def test_class_before_the_box_is_refused(self):
        score, number = self.g.best()
        message = self.refusal(self.line(self.g.rows(number, score, self.g.corners())) + " decoder=yolo")
        self.assertIn("0 is whole, 1 is between 0 and 1", message)

    def test_pixels_disprove_yolox(self):
        for box in (40, 64, 40, 72), (40, 64, 8, 9), (2, 2, 100, 100):
            message = self.refusal(self.line(self.g.table(self.cells(*box, 0, 0, 0.9))))
            self.assertRegex(message, "m.onnx: decoder=yolox.* too large to be logarithms.* set decoder=yolo")

    def test_class_0_disproves_one_class_with_an_objectness(self):
        message = self.refusal(self.line(self.g.table(np.tile(self.cells(20, 28, 60, 100, 0.9, 0), (3, 1)))))
        self.assertRegex(message, "exactly 0 for the only class.*xpu-rows=best-class")

    def test_class_1_may_be_a_score(self):
        def line(rows):
            return self.line(self.g.table(np.tile(rows, (3, 1))))

        rows = self.cells(20, 28, 60, 100, 0.9, 1)
        wanted = (
            "ends in a whole number.* unknown origin.*xpu-rows=objectness for [^;]*; xpu-rows=best-class for [^;]*$"
        )
        self.assertRegex(self.refusal(line(rows)), "(?m)" + wanted)
        # Any other row can show a score, or a box that is no pair of corners.
        for other in (20, 20, 30, 30, 0.01, 0.98), (90, 90, 30, 30, 0.01, 1):
            shown = self.cells(40, 64, 40, 72, 0.9, 1)
            shown[0, 9] = other
            self.assertEqual([o["box"] for o in self.frames(line(shown))[0]["objects"]], [DOG["box"]])
        self.modelinfo("xpu-rows=best-class")
        self.assertEqual([(o["label"], o["box"]) for o in self.frames(line(rows))[0]["objects"]], [("1", DOG["box"])])

    def test_lone_v6_row_in_fractions_may_be_yolox_s(self):
        line = self.line(self.g.table(self.cells(*np.divide([40, 64, 40, 72], SIZE), 1, 0, 0, 0.9)))
        self.assertRegex(self.refusal(line), "exactly 1 after its box.*decoder=yolox for .*xpu-rows=objectness for ")
        self.assertRegex(self.refusal(line + " decoder=yolo"), "xpu-rows=scores for .*xpu-rows=objectness for ")
        self.assertEqual([o["box"][2] for o in self.frames(line + " decoder=yolox")[0]["objects"]], [11])
        self.modelinfo("xpu-rows=objectness")
        self.assert_dog(line)

    def test_fractions_disprove_yolox(self):
        """By a score that no objectness bears out, or by the centres even where there is no object."""
        box, everywhere = np.divide([40, 64, 40, 72], SIZE), self.cells(*[0] * 7)
        everywhere[0, :, :4] = np.concatenate([(CELLS[0, :2] + 0.5) * CELLS[0, 2], CELLS[0, [2, 2]]]).T / SIZE
        for rows in everywhere, self.cells(*box, 0.9, 0, 0), self.cells(*box, 0, 0, 0.9):
            line = self.line(self.g.table(rows))
            self.assertRegex(self.refusal(line), "decoder=yolox.* boxes are fractions.* set decoder=yolo")
        self.assert_dog(line + " decoder=yolo")
        everywhere[0, 9] = -0.5, 0.5, 1, 1, 0, 0, 0.9  # One offset shows that they are none.
        self.assertEqual(self.frames(self.line(self.g.table(everywhere)))[0]["objects"], [])

    def test_score_outside_0_to_1_is_an_error(self):
        faces = self.cells(40, 64, 40, 72, 0.9, *[30, 270, 0.1] * 5).swapaxes(1, 2)
        self.assertRegex(self.refusal(self.line(self.g.table(faces))), "a score is 270, .*xpu-keypoints")
        line = self.line(self.g.join(self.g.centres(), self.g.logits()))
        self.assertRegex(self.refusal(line), "a score is -8, .*xpu-activation=sigmoid")
        self.modelinfo("xpu-activation=sigmoid")
        self.assert_dog(line)

    def test_keypoints_show_by_the_activations_between_them(self):
        g = self.g
        points = [g.table(self.cells(0, 0).swapaxes(1, 2)) for _ in range(5)]
        v5 = g.rows(g.centres(), g.certainty(), *points, g.scores(), anchors=3)
        v8 = g.join(g.centres(), g.scores(), *(field for point in points for field in (point, g.certainty())))
        for rows in v5, v8:  # The choice is logged before the device is looked for.
            done, _ = self.launch(self.line(rows) + " device=gpu9", GST_DEBUG="xpudecoder:INFO")
            self.assertIn("3 classes, 5 keypoints", done.stderr)

    def test_fractions_show_in_the_first_boxes(self):
        rows = self.cells(*np.divide([40, 64, 40, 72], SIZE), 0, 0, 0.9, 0.25, 0.5).swapaxes(1, 2)
        self.modelinfo("xpu-keypoints=1,2")
        self.assert_dog(self.line(self.g.table(rows)), [[32, 64]])

    def test_units_are_settled_once_for_all_boxes(self):
        def lists(black, red):
            """One row, for the picture's first pixel."""
            layers = self.g.map(SIZE, [0.9]), self.g("Mul", self.g.map(SIZE, black, red), self.g.table(1.0))
            return self.infer(*(self.g("Reshape", layer, [1, 1, -1]) for layer in layers)) + " decoder=boxes"

        self.modelinfo("xpu-activation=none")
        black, red = np.zeros((SIZE, SIZE, 4)), np.tile([255, 0, 0, 0], (SIZE, SIZE, 1))
        infer = lists([0, 0, 1, 1], [0, 0, 12, 12])
        frames = self.frames(f"{self.source(red, black)} ! {infer}")
        self.assertEqual([frame["objects"][0]["box"] for frame in frames], [[0, 0, 12, 12], [0, 0, 1, 1]])
        self.assert_refused(f"{self.source(black, red)} ! {infer}", "Give xpu-box-units=pixels")

    def test_vector_is_not_assumed_to_be_classes(self):
        vector = self.g("Flatten", self.g.map(SIZE, list(range(32))))
        for output in vector, self.g("Mul", vector, self.g("Sigmoid", vector)):
            self.assertRegex(self.refusal(self.line(output)), "may be an embedding.*decoder=classifier.*decoder=none")

    def test_short_vector_is_classes_with_one_warning(self):
        line = self.line(self.g("Flatten", self.g.map(SIZE, [0, 3])))
        for settings, count in ("", 1), ("std=255", 1), ("std=255 decoder=classifier", 0):
            done, (frame,) = self.launch(f"{line} {settings}")
            warnings = re.findall("(?m)^WARNING: .*m.onnx .*", done.stdout + done.stderr)
            self.assertEqual((frame["classes"][0]["label"], len(warnings)), ("1", count))
            for warning in warnings:
                self.assertRegex(warning, "assumed to hold a logit.*decoder=classifier.*decoder=none")
                self.assertEqual("Set mean and std" in warning, not settings)


if __name__ == "__main__":
    support.main()
