"""Pictures, and small models whose results can be worked out by hand."""

import os

import numpy as np
import support
from onnx.helper import make_node

MODELS = os.environ["XPU_TEST_MODELS"]
RED_FINDER = f"xpuinfer model-file={MODELS}/faces.onnx decoder=yolo mean=0 std=255 resize-mode=stretch"
RAW = "mean=0 std=1 channel-order=rgb"
SIDE = 128
# How each tag's frame is stored, from the upright picture.
STORED = {"rotate-0": lambda a: a, "rotate-90": np.rot90, "flip-rotate-0": np.fliplr}


def tensor_of(found):
    (tensor,) = found["tensors"]
    return np.reshape(tensor["data"], tensor["dims"])


class TestCase(support.TestCase):
    def source(self, *frames, tag=None):
        height, width = frames[0].shape[:2]
        pixels = np.zeros((len(frames), height, width, 4), np.uint8)
        pixels[..., :3] = np.reshape(frames, (len(frames), height, width, -1))
        pixels.tofile(self.folder / "in.raw")
        line = f"filesrc location={self.folder}/in.raw ! rawvideoparse format=rgbx width={width} height={height}"
        return line + (f" ! taginject tags=image-orientation={tag}" if tag else "")

    def model(self, name, nodes, shape, constants=None, **settings):
        path = support.save_model(self.folder / f"{name}.onnx", nodes, shape, constants, **settings)
        return f"xpuinfer model-file={path}"

    def finder(self, rows, hint="xpu-rows=best-class"):
        """Gives the same objects for any frame of SIDE by SIDE. Each row has the fields that the hint names."""
        table = np.float32([[*rows, [0] * len(rows[0])]])
        nodes = [make_node("ReduceMin", ["x"], ["least"], keepdims=0), make_node("Min", ["least", "zero"], ["none"])]
        nodes.append(make_node("Add", ["rows", "none"], ["y"]))
        (self.folder / "finder.modelinfo").write_text(f"[modelinfo]\nversion=1.0\nxpu-version=1\n{hint}\n")
        line = self.model("finder", nodes, [1, 3, SIDE, SIDE], {"rows": table, "zero": np.float32(0)})
        return f"{line} decoder=yolo mean=0 std=1 iou-threshold=1"

    def mirror(self, width, height):
        """Gives each object the crop that the model was shown, as a tensor."""
        line = self.model("mirror", [make_node("Relu", ["x"], ["y"])], [1, 3, height, width])
        return f"{line} decoder=none inference-region=roi-list {RAW}"
