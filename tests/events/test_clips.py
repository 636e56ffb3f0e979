"""examples/events/clips.py records the seconds round each event, and no others."""

import sys

import numpy as np
import support
from loopback import serve_file
from onnx.helper import make_node

SIDE, RATE, FRAMES = 64, 10, 220
VISITS = (70, 80), (205, FRAMES)  # The second lasts to the end.


def launch(line):
    return support.run("gst-launch-1.0", *line.split())


class ClipTest(support.TestCase):
    def test_clips_hold_the_frames_round_the_events(self):
        # The model sees a dog while the frame has a white patch.
        frames = np.zeros((FRAMES, SIDE, SIDE), np.uint8)
        for first, end in VISITS:
            frames[first:end, 48:, 48:] = 255
        frames.tofile(self.folder / "raw")
        rows, scores = np.zeros((2, 1, 6, 84), "f")
        rows[0, :4, 5], scores[0, 5, 5] = (32, 16, 20, 10), 0.9
        nodes = [
            make_node("ReduceMax", ["x"], ["most"], keepdims=0),
            make_node("Round", ["most"], ["is_there"]),
            make_node("Mul", ["is_there", "scores"], ["seen"]),
            make_node("Add", ["rows", "seen"], ["y"]),
        ]
        model = support.save_model(self.folder / "m.onnx", nodes, [1, 3, SIDE, SIDE], {"rows": rows, "scores": scores})
        labels, zones, video = (self.folder / name for name in ("labels.txt", "a.zones", "in.mov"))
        labels.write_text("cat\ndog\n")
        zones.write_text("[zones]\nversion=1\n[zone all]\npoints=0,0;1,0;1,1;0,1\n")
        raw = f"rawvideoparse format=gray8 width={SIDE} height={SIDE} framerate={RATE}/1"
        launch(
            f"filesrc location={self.folder}/raw ! {raw} ! videoconvert ! jpegenc ! qtmux faststart=true"
            f" ! filesink location={video}"
        )

        example = support.TOP / "examples/events/clips.py"
        done = support.run(sys.executable, example, video, model, labels, zones, self.folder / "clips", 2)
        self.assertEqual(done.returncode, 0, done.stderr)
        clips = sorted((self.folder / "clips").iterdir())
        self.assertEqual(done.stdout.split(), list(map(str, clips)))
        # A track starts on its second frame, and ends after a second. A clip starts on a keyframe.
        for clip, (first, end) in zip(clips, VISITS, strict=True):
            decode = "decodebin3 ! videoconvert ! video/x-raw,format=GRAY8"
            launch(f"filesrc location={clip} ! {decode} ! filesink location={self.folder}/out")
            seen = np.fromfile(self.folder / "out", np.uint8).reshape(-1, SIDE, SIDE)
            start = np.argmax(seen[:, 56, 56] > 128)
            self.assertTrue(2 * RATE - 1 <= start < 2 * RATE + 30, start)
            self.assertEqual(first - start + len(seen), min(end + 3 * RATE + 1, FRAMES))

        with serve_file(video) as address:
            done = support.run(sys.executable, example, address, model, labels, zones, self.folder / "web", 2)
        self.assertEqual((done.returncode, len(done.stdout.split())), (0, len(VISITS)), done.stderr)


if __name__ == "__main__":
    support.main()
