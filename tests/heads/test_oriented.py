"""Oriented boxes, from the model to the metadata, the log, the tracker, a cascade and the overlay."""

import detectors
import numpy as np
import support
from detectors import CELLS, SIZE

# Centre, size, two classes and the angle. The second crosses the first, and the third is its twin, told another way.
BOXES = [
    [64, 60, 80, 10, 0.9, 0, 0.6],
    [64, 60, 80, 10, 0.8, 0, -0.6],
    [65, 61, 10, 78, 0.7, 0, 0.6 + np.pi / 2],
    [120, 10, 12, 40, 0, 0.6, 1.0],
]
KEPT = [BOXES[i] for i in (0, 1, 3)]
BLACK = np.zeros((SIZE, SIZE, 4))


def corners(x, y, width, height, *rest):
    c, s = np.cos(rest[-1]), np.sin(rest[-1])
    return np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * [width / 2, height / 2] @ [[c, s], [-s, c]] + [x, y]


def corners_of(found):
    x, y, width, height = found["box"]
    return corners(x + width / 2, y + height / 2, width, height, found["angle"])


class OrientedTest(detectors.TestCase):
    def detector(self, boxes=BOXES):
        rows = np.zeros((1, 7, CELLS.shape[2]))
        rows[0, :, 5 : 5 + len(boxes)] = np.transpose(boxes)
        return self.infer(self.g.table(rows), metadata={"task": "obb"})

    def assert_corners(self, objects, wanted, tolerance=1.0):
        self.assertEqual(len(objects), len(wanted))
        for found, points in zip(objects, wanted, strict=True):
            self.assertLess(np.linalg.norm(corners_of(found)[:, None] - points, axis=2).min(0).max(), tolerance)

    def test_older_gstreamer_refuses_them(self):
        done, _ = self.launch(f"{self.source()} ! {self.detector()}")
        self.assertEqual("need the metadata of GStreamer 1.26" in done.stderr, not support.has_gstreamer("1.26"))

    @support.from_1_26
    def test_crossing_boxes_stay_and_are_predicted_with_their_angles(self):
        line = f"{self.source(BLACK, BLACK)} ! {self.detector()} inference-interval=2 ! xputrack min-hits=1"
        for frame in self.frames(line):
            self.assertEqual([found["track"] for found in frame["objects"]], [1, 2, 3])
            self.assertEqual([found["angle"] for found in frame["objects"]], [0.6, -0.6, 1])
            self.assert_corners(frame["objects"], [corners(*box) for box in KEPT])

    @support.from_1_26
    def test_dropped_box_drops_no_other(self):
        """Two ships side by side, and a stray box between them that overlaps each."""
        ships = [[64, 60 + 4 * i, 80, 10, 0.9 - i / 10, 0, 0.1] for i in range(3)]
        (frame,) = self.frames(f"{self.source(BLACK)} ! {self.detector(ships)}")
        self.assert_corners(frame["objects"], [corners(*box) for box in ships[::2]])

    @support.from_1_26
    def test_sine_in_the_graph_shows_the_angle(self):
        g = self.g
        angle = g.layer([0.5])
        shift = g("Mul", g.join(*[g("Sin", angle)] * 4), 1e-3)
        (found,) = self.frames(self.line(g.join(g("Add", g.centres(), shift), g.scores(), angle)))[0]["objects"]
        self.assertEqual((found["label"], found["box"], found["angle"]), ("2", detectors.DOG["box"], 0.5))

    @support.from_1_26
    def test_boxes_turn_and_mirror_with_the_frame(self):
        stored = {"rotate-90": lambda x, y: (y, SIZE - x), "flip-rotate-0": lambda x, y: (SIZE - x, y)}
        for tag, store in stored.items():
            line = (
                f"{self.source(np.zeros((256, 256, 4)))} ! taginject tags=image-orientation={tag} ! {self.detector()}"
            )
            wanted = [2 * np.transpose(store(*corners(*box).T)) for box in KEPT]
            self.assert_corners(self.frames(line)[0]["objects"], wanted)

    @support.from_1_26
    def test_stretched_box_covers_the_sheared_one(self):
        line = f"{self.source(np.zeros((SIZE, 2 * SIZE, 4)))} ! {self.detector()} resize-mode=stretch"
        for found, box in zip(self.frames(line)[0]["objects"], KEPT, strict=True):
            c, s = np.cos(found["angle"]), np.sin(found["angle"])
            within = (corners(*box) * [2, 1] - corners_of(found).mean(0)) @ [[c, -s], [s, c]]
            np.testing.assert_allclose(2 * abs(within).max(0), found["box"][2:], atol=2)
            self.assertLess(np.prod(found["box"][2:]), 1.5 * 2 * box[2] * box[3])

    @support.from_1_26
    def test_cascade_looks_into_the_turned_box(self):
        detector = self.detector()
        line = f"{self.source(BLACK)} ! {detector} max-detections=1 ! {detector} inference-region=roi-list"
        outer, *inner = self.frames(line)[0]["objects"]
        c, s = np.cos(outer["angle"]), np.sin(outer["angle"])
        to_frame = np.array([[c, s], [-s, c]]) * outer["box"][2] / SIZE
        wanted = [(corners(*box) - SIZE / 2) @ to_frame + corners_of(outer).mean(0) for box in KEPT[:2]]
        self.assert_corners(inner[:2], wanted, 1.5)

    @support.from_1_26
    def test_overlay_draws_and_hides_the_turned_box(self):
        def changed(picture, settings):
            line = f"{self.source(picture)} ! {self.detector()} max-detections=1 keep-labels=1 ! xpuoverlay {settings}"
            line = f"gst-launch-1.0 {line} ! video/x-raw,format=RGBx ! filesink location={self.folder}/out.raw"
            self.assertEqual(support.run(*line.split()).returncode, 0)
            return (np.fromfile(self.folder / "out.raw", np.uint8).reshape(picture.shape) != picture)[..., :3].any(2)

        points = corners(*BOXES[3])
        x, y = np.int32(points[2] * 0.5 + points[3] * 0.5)
        drawn = changed(BLACK, "draw-labels=false")
        self.assertEqual((drawn[y, x], drawn[28, 120], drawn[10, 120]), (True, False, False))
        hidden = changed(np.random.default_rng(1).choice([0, 255], BLACK.shape), "style=blur margin=0")
        (left, _), (_, bottom) = np.int32(points.min(0)), np.int32(points.max(0))
        self.assertTrue(hidden[:bottom, left + 1 :].all() and not hidden[:, : left - 8].any())


if __name__ == "__main__":
    support.main()
