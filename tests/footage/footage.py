"""Pictures through one pipeline, each as a stream of its own, so that a test loads its models once."""

import os
from pathlib import Path

import numpy as np
import support
from onnx.helper import make_node
from PIL import Image

MODELS = Path(os.environ["XPU_TEST_MODELS"])
random = np.random.default_rng(0)


def noise(height, width, grain=1):
    """Opaque, in squares of `grain` pixels."""
    colours = random.integers(0, 256, (height // grain + 1, width // grain + 1, 4), np.uint8) | np.uint8([0, 0, 0, 255])
    return colours.repeat(grain, 0).repeat(grain, 1)[:height, :width]


def pillow(picture, height, width):
    return np.asarray(Image.fromarray(picture[..., :3]).resize((width, height), Image.BILINEAR), float)


class TestCase(support.TestCase):
    def stream(self, picture, tag=None, aspect="1/1"):
        path = self.folder / f"{len(list(self.folder.glob('*.rgba')))}.rgba"
        picture.tofile(path)
        line = f"filesrc location={path} blocksize={picture.size} ! rawvideoparse pixel-aspect-ratio={aspect}"
        line += f" format={'rgba' if picture.ndim == 3 else 'gray8'} width={picture.shape[1]} height={picture.shape[0]}"
        return line + (f" ! taginject tags=image-orientation={tag}" if tag else "")

    def join(self, streams):
        return " ".join(f"{stream} ! all.sink_{i}" for i, stream in enumerate(streams)) + " concat name=all"

    def pictures(self, line, sizes):
        """The frames that come out, which must have these heights and widths."""
        line += f" ! identity ! video/x-raw,format=RGBA ! filesink location={self.folder}/out"
        done = support.run("gst-launch-1.0", *line.split())
        self.assertEqual(done.returncode, 0, done.stderr)
        *parts, rest = np.split(np.fromfile(self.folder / "out", np.uint8), np.cumsum([4 * h * w for h, w in sizes]))
        self.assertEqual(rest.size, 0)
        return [part.reshape(*size, 4) for part, size in zip(parts, sizes, strict=True)]

    def mirror(self, height, width):
        """An xpuinfer whose classes, with the labels 0, 1 and so on, are its input."""
        nodes = [make_node("Flatten", ["x"], ["y"])]
        model = support.save_model(self.folder / "mirror.onnx", nodes, [1, 3, height, width])
        (self.folder / "mirror.modelinfo").write_text("[modelinfo]\nversion=1.0\nxpu-version=1\nxpu-activation=none")
        return f"xpuinfer model-file={model} mean=0 std=255 threshold=0 max-detections={3 * height * width}"

    def seen(self, owner, height, width):
        """What the mirror was given for a frame or an object."""
        levels = np.zeros(3 * height * width)
        for found in owner["classes"]:
            levels[int(found["label"])] = 255 * found["confidence"]
        return levels.reshape(3, height, width).transpose(1, 2, 0)

    def assert_near(self, got, wanted, levels):
        self.assertLessEqual(np.abs(got[..., :3].astype(float) - wanted[..., :3]).max(), levels)
