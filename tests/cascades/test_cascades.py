"""Embeddings, tensors and depth for objects and frames, tiles, and the settings that are refused."""

import re

import numpy as np
import staging
import support
from onnx.helper import make_node
from staging import MODELS, RAW, RED_FINDER, SIDE

COLOURS = f"xpuinfer model-file={MODELS}/colours.onnx"
EMBEDDER = f"{COLOURS} decoder=embedding {RAW}"
BOXES = [[0, 0, 32, 32, 0.9, 0], [64, 0, 96, 32, 0.8, 0], [0, 64, 32, 96, 0.7, 0]]


def patches():
    picture = np.zeros((SIDE, SIDE, 3))
    picture[:32, :32], picture[:32, 64:96] = (30, 40, 0), (0, 50, 120)
    return picture


class CascadeTest(staging.TestCase):
    def test_each_object_and_the_frame_get_an_embedding(self):
        each = f"{EMBEDDER} inference-region=roi-list"
        line = f"{self.source(patches())} ! {self.finder(BOXES)} ! {each} ! {each.replace('mean=0', 'mean=60')}"
        (frame,) = self.frames(f"{line} ! {EMBEDDER}")
        first, second, black = frame["objects"]
        np.testing.assert_allclose(first["embedding"], [0.6, 0.8, 0], atol=1e-6)
        np.testing.assert_allclose(first["other_embeddings"], [np.divide([-3, -2, -6], 7)], atol=1e-6)
        np.testing.assert_allclose(second["embedding"], np.divide([0, 5, 12], 13), atol=1e-6)
        self.assertNotIn("other_embeddings", black)  # Its first vector was zeros.
        np.testing.assert_allclose(frame["embedding"], np.divide([30, 90, 120], 23400**0.5), atol=0.02)

    @support.from_1_26
    def test_tensors_belong_to_their_object_and_last_between_inferences(self):
        each = f"{COLOURS} decoder=none {RAW} inference-region=roi-list reclassify-interval=2"
        source = self.source(patches(), 2 * patches(), 2 * patches())
        frames = self.frames(f"{source} ! {self.finder(BOXES)} ! xputrack min-hits=1 ! {each}")
        self.assertEqual([("tensors" in frame, frame["inferred"]) for frame in frames], [(False, True)] * 3)
        found = [[staging.tensor_of(found)[0] for found in frame["objects"]] for frame in frames]
        colours = np.array([[30, 40, 0], [0, 50, 120], [0, 0, 0]])
        np.testing.assert_allclose(found, [colours, colours, 2 * colours], atol=1e-3)

    def test_depth_leaves_out_the_bars_and_lies_as_the_frame_does(self):
        upright = np.arange(32).reshape(4, 8) * 8
        model = self.model("depth", [make_node("ReduceMean", ["x"], ["y"], axes=[1], keepdims=0)], [1, 3, 8, 8])
        for tag in "rotate-90", "flip-rotate-0":
            with self.subTest(tag):
                stored = staging.STORED[tag](upright)
                source = self.source(stored.repeat(4, 0).repeat(4, 1), tag=tag)
                depth = self.frames(f"{source} ! {model} decoder=depth resize-mode=letterbox {RAW}")[0]["depth"]
                height, width = stored.shape
                self.assertEqual((depth["box"], depth["size"]), ([0, 0, 4 * width, 4 * height], [width, height]))
                np.testing.assert_allclose(depth["data"] + depth["range"], [*stored.flat, 0, 248], atol=1e-3)

    def test_tiles_are_one_batch_and_give_an_object_once(self):
        """An object is too small for the whole frame, or is in all four tiles, or is cut by their borders."""
        pictures = np.zeros((3, 230, 230, 3))
        places = [[20, 22, 2, 2], [110, 112, 8, 6], [61, 108, 119, 18]]
        for picture, (x, y, width, height) in zip(pictures, places, strict=True):
            picture[y : y + height, x : x + width, 0] = 255
        line = f"xpuruntime max-batch-size=5 {self.source(*pictures)} ! {RED_FINDER} tiles=2x2"
        done, frames = self.launch(line)
        self.assertEqual([[found["box"] for found in frame["objects"]] for frame in frames], [[p] for p in places])
        self.assertEqual(re.findall(r"xpu-stats,.*? submissions=\(guint64\)(\d+)", done.stdout)[-1], "3")

    def test_refusals(self):
        source = self.source(patches())
        for line, message in {
            f"{RED_FINDER} tiles=4": 'tiles is "4", but must be COLUMNSxROWS',
            f"{RED_FINDER} tiles=640x640": "more than the limit of 240 tiles",
            f"{RED_FINDER} tiles=2x2 inference-region=roi-list": "tiles divides whole frames",
            f"{EMBEDDER} tiles=2x2": "tiles merges objects, but decoder=embedding gives none",
            RED_FINDER.replace("=yolo", "=embedding"): "decoder=embedding needs a vector of floats",
            f"{COLOURS} decoder=depth": "decoder=depth needs a map of one channel",
            f"{COLOURS} decoder=text-boxes": "decoder=text-boxes needs a map of one channel",
            f"{COLOURS} decoder=text": "has no alphabet in its metadata. Set labels-file",
            f"{self.finder(BOXES)} ! {EMBEDDER} inference-region=roi-list roi-fit=face": (
                'roi-fit=face needs five keypoints, but an object labelled "0" has none'
            ),
        }.items():
            with self.subTest(line):
                self.assert_refused(f"{source} ! {line}", message)


if __name__ == "__main__":
    support.main()
