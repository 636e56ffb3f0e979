"""What a log says of frames that were cropped, skipped or crowded, and of classes that cannot come."""

import json
import os

import numpy as np
import support
from onnx.helper import make_node

MODELS = os.environ["XPU_TEST_MODELS"]
FACES = f"xpuinfer model-file={MODELS}/faces.onnx decoder=yolo mean=0 std=255 resize-mode=stretch"
CROWD = f"xpuinfer model-file={MODELS}/crowd.onnx decoder=yolo"
COLOURS = f"xpuinfer model-file={MODELS}/colours.onnx decoder=classifier mean=0 std=10 inference-region=roi-list"
LATE_DISPLAY = "queue leaky=downstream ! fakesink sync=true qos=true async=false ts-offset=-2000000000"


class ResultsTest(support.TestCase):
    def source(self, count=4):
        """A red square of 32 pixels at 64,32 on blue."""
        frames = np.zeros((count, 128, 128, 4), np.uint8)
        frames[..., 2] = 255
        frames[:, 32:64, 64:96] = 255, 0, 0, 0
        frames.tofile(self.folder / "in.raw")
        return f"filesrc location={self.folder}/in.raw ! rawvideoparse format=rgbx width=128 height=128"

    def test_boxes_follow_a_crop_in_place(self):
        for after in ("", "xputrack min-hits=1 !", f"{COLOURS} !"):
            with self.subTest(after):
                line = f"{self.source()} ! {FACES} ! videocrop left=40 top=20 ! {after}"
                output = self.folder / "cropped.jsonl"
                done = support.run(*f"gst-launch-1.0 {line} xpujson location={output} ! xpuoverlay ! fakesink".split())
                self.assertEqual(done.returncode, 0, done.stderr)
                objects = [json.loads(text)["objects"][0] for text in output.read_text().splitlines()]
                self.assertEqual([found["box"] for found in objects], [[24, 12, 32, 32]] * 4)
                if "colours" in after:
                    self.assertEqual({found["classes"][0]["label"] for found in objects}, {"0"})

    def test_late_display_costs_a_log_on_another_branch_nothing(self):
        for line in (
            f"{FACES} ! xpuoverlay ! tee name=t ! {LATE_DISPLAY} t. ! queue",
            f"tee name=t ! queue ! {FACES} ! {LATE_DISPLAY} t. ! queue ! {FACES} ! xpufilter",
        ):
            frames = self.frames(f"{self.source(60)} ! videoconvert ! {line} ! identity sleep-time=3000")
            self.assertEqual([(frame["inferred"], len(frame["objects"])) for frame in frames], [(True, 1)] * 60)

    def test_frame_that_any_detector_skipped_is_not_inferred_and_keeps_its_tracks(self):
        box = f"xpuinfer model-file={MODELS}/one-box.onnx decoder=yolo"
        frames = self.frames(f"{self.source(6)} ! {box} ! {FACES} inference-interval=3 ! xputrack min-hits=1")
        self.assertEqual([frame["inferred"] for frame in frames], [True, False, False] * 2)
        self.assertEqual([sorted(found["track"] for found in frame["objects"]) for frame in frames], [[1, 2]] * 6)

    def test_list_that_was_cut_says_so(self):
        done, frames = self.launch(f"{self.source()} ! {CROWD}")
        self.assertEqual([(frame["truncated"], len(frame["objects"])) for frame in frames], [(True, 300)] * 4)
        self.assertEqual(done.stdout.count("WARNING: from element") - done.stdout.count(": No GPU was found"), 1)
        frames = self.frames(f"{self.source()} ! {CROWD} max-detections=301")
        self.assertEqual([("truncated" in frame, len(frame["objects"])) for frame in frames], [(False, 301)] * 4)

    def test_result_that_is_not_finite_is_no_empty_scene(self):
        for decoder, shape in (("yolo", (1, 6, 84)), ("classifier", (1, 5))):
            for value in (np.nan, np.inf):
                with self.subTest(f"{decoder}, {value}"):
                    nodes = [make_node("ReduceMin", ["x"], ["a"], keepdims=0), make_node("Add", ["a", "rows"], ["y"])]
                    rows = {"rows": np.full(shape, value, "f")}
                    model = support.save_model(self.folder / "m.onnx", nodes, [1, 3, 64, 64], rows)
                    done, frames = self.launch(f"{self.source()} ! xpuinfer model-file={model} decoder={decoder}")
                    self.assertEqual([frame["inferred"] for frame in frames], [False] * 4)
                    self.assertEqual(done.stdout.count("the model gave numbers that are not finite"), 1)

    def test_object_class_that_cannot_come(self):
        (self.folder / "labels.txt").write_text("cat\nface\n")
        line = f"{self.source()} ! {FACES} labels-file={self.folder}/labels.txt ! queue ! {COLOURS} object-class="
        self.assert_refused(
            f"{line}Face", '"Face", which no detector upstream can give. Their labels are "cat", "face"'
        )
        self.assertEqual(len(self.frames(f"{line}cat")), 4)
        done, frames = self.launch(f"{self.source()} ! {COLOURS} object-class=face")
        self.assertEqual((len(frames), done.stdout.count("no object in 4 frames has had that label")), (4, 1))


if __name__ == "__main__":
    support.main()
