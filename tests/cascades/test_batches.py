"""How a frame's tiles and crops are batched and uploaded, on a lavapipe that as-gpu.c disguises as a GPU."""

import re

import numpy as np
import staging
import support
from staging import MODELS, RAW, RED_FINDER, SIDE

LOGGED = {"GST_DEBUG": "xpubatch:LOG", "GST_DEBUG_NO_COLOR": "1"}


class BatchTest(staging.TestCase):
    def run_logged(self, line):
        done, frames = self.launch(line, **LOGGED)
        self.assertEqual(done.returncode, 0, done.stderr[-2000:])
        return frames, done.stderr

    def test_tiles_get_a_batch_of_their_own_size_and_share_one_upload(self):
        pictures = np.zeros((30, 115, 115, 3))
        for i, picture in enumerate(pictures):
            picture[10:20, i : i + 10, 0] = 255
        line = f"{self.source(*pictures)} ! {RED_FINDER} tiles=2x2"
        _, log = self.run_logged(line)
        self.assertEqual(re.findall(r"so a batch of (\d+) is compiled", log)[0], "5")
        frames, log = self.run_logged(f"xpuruntime max-batch-size=5 {line}")
        boxes = [[found["box"] for found in frame["objects"]] for frame in frames]
        self.assertEqual(boxes, [[[i, 10, 10, 10]] for i in range(30)])
        uploads = [*map(int, re.findall(r"(\d+) bytes are uploaded ahead", log))]
        self.assertEqual({round(size / (115 * 115 * 4)) for size in uploads}, {1})

    def test_steady_crowd_gets_a_batch_that_holds_it(self):
        picture = np.random.default_rng(1).integers(1, 256, (8, 8, 3))
        boxes = [[i % 8 * 16, i // 8 * 16, i % 8 * 16 + 16, i // 8 * 16 + 16, 0.9 - i / 200, 0] for i in range(50)]
        source = self.source(picture.repeat(SIDE // 8, 0).repeat(SIDE // 8, 1))
        embedder = f"xpuinfer model-file={MODELS}/colours.onnx decoder=embedding inference-region=roi-list {RAW}"
        for count in 25, 250, 2500:  # It comes after the size that the first frames ask for, however long that takes.
            line = f"{source} ! imagefreeze num-buffers={count} ! {self.finder(boxes)} ! {embedder}"
            frames, log = self.run_logged(line)
            if "a batch of 56" in log:
                break
        self.assertIn("so a batch of 56 is compiled", log)
        colours = picture.reshape(-1, 3)[:50]
        wanted = colours / np.linalg.norm(colours, axis=1, keepdims=True)
        embeddings = [[found["embedding"] for found in frame["objects"]] for frame in frames]
        np.testing.assert_allclose(embeddings, [wanted] * count, atol=2e-3)


if __name__ == "__main__":
    support.main()
