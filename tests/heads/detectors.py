"""Small detectors with real layers, grids and strides, which find a red dot."""

import numpy as np
import onnx
import support
from onnx import TensorProto, helper, numpy_helper

SIZE, STRIDES, CLASSES = 128, (8, 16, 32), 3
CELLS = np.float32([(x, y, s) for s in STRIDES for y in range(SIZE // s) for x in range(SIZE // s)]).T[None]
# The dot is in the cell (5, 7) of the finest grid. Its box reaches 3, 4, 2 and 5 strides from that cell's centre.
DOG = {"label": "2", "confidence": 0.9, "box": [20, 28, 40, 72]}
POINTS = [[44 + 8 * i, 60 - 8 * i] for i in range(-2, 3)]


def dotted(x=40):
    """The dot, and a weaker twin below it."""
    picture = np.zeros((SIZE, SIZE, 4), np.uint8)
    picture[[56, 64], x, 0] = 255, 230
    return picture


class Graph:
    def __init__(self):
        self.nodes, self.constants = [], []

    def __call__(self, kind, *inputs, **attributes):
        names = []
        for value in inputs:
            if not isinstance(value, str):
                array = np.asarray(value)
                array = np.float32(array) if array.dtype.kind == "f" else array
                self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
            names.append(value if isinstance(value, str) else self.constants[-1].name)
        self.nodes.append(helper.make_node(kind, names, [f"v{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def save(self, path, *outputs, metadata=None):
        graph = helper.make_graph(
            self.nodes,
            "test",
            [helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, 3, SIZE, SIZE])],
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
            self.constants,
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
        helper.set_model_props(model, metadata or {})
        onnx.save(model, str(path))
        return path

    def table(self, values):
        """Gives these for any picture, and shows nothing of what they are."""
        return self("Add", values, self("Mul", self("ReduceMean", "x", keepdims=0), 0.0))

    def map(self, stride, black, red=None):
        """A layer that gives these values for a black pixel and for a red one."""
        weights = np.zeros((len(black), 3, 1, 1))
        weights[:, 0, 0, 0] = 0 if red is None else np.subtract(red, black)
        return self("Conv", "x", weights, np.float32(black), strides=[stride] * 2)

    def layer(self, black, red=None):
        """The same for every cell, as [1, fields, cells]."""
        return self("Concat", *(self("Reshape", self.map(s, black, red), [1, len(black), -1]) for s in STRIDES), axis=2)

    def join(self, *fields):
        return self("Concat", *fields, axis=1)

    def rows(self, *fields, anchors=1):
        return self("Transpose", self("Concat", *[self.join(*fields)] * anchors, axis=2), perm=[0, 2, 1])

    def place(self, offsets):
        """From strides about the cells' centres to pixels."""
        count = len(offsets) // 2
        grid = np.tile(CELLS[:, :2] + 0.5, (count, 1))
        return self("Mul", self("Add", self.layer(offsets), grid), CELLS[:, 2:])

    def corners(self):
        return self.place([-3, -4, 2, 5])

    def centres(self):
        return self.join(self.place([-0.5, 0.5]), self("Mul", self.layer([5, 9]), CELLS[:, 2:]))

    def logits(self):
        return self.layer([-8] * CLASSES, [-8, -8, 2.2])

    def scores(self):
        return self("Sigmoid", self.logits())

    def certainty(self):
        return self("Sigmoid", self.layer([20]))

    def best(self):
        scores = self.scores()
        return self("ReduceMax", scores, axes=[1]), self("Cast", self("ArgMax", scores, axis=1), to=TensorProto.FLOAT)

    def point(self, i):
        return self.place([i - 2, 2 - i])


class TestCase(support.TestCase):
    def setUp(self):
        super().setUp()
        self.g = Graph()

    def source(self, *pictures):
        pictures = np.uint8(pictures or [dotted()])
        pictures.tofile(self.folder / "in.raw")
        height, width = pictures.shape[1:3]
        return f"filesrc location={self.folder}/in.raw ! rawvideoparse format=rgbx width={width} height={height}"

    def infer(self, *outputs, name="m", **settings):
        return f"xpuinfer model-file={self.g.save(self.folder / f'{name}.onnx', *outputs, **settings)}"

    def line(self, *outputs, **settings):
        return f"{self.source()} ! {self.infer(*outputs, **settings)}"

    def modelinfo(self, *lines):
        (self.folder / "m.onnx.modelinfo").write_text("\n".join(["[modelinfo]", "version=1", "xpu-version=1", *lines]))

    def batch(self, pictures, elements):
        runtime = f"xpuruntime max-batch-size={len(pictures)} batch-timeout={500 * 10**9}"
        return self.frames(f"{runtime} {self.source(*pictures)} ! {elements}")

    def assert_dog(self, line, points=None):
        (found,) = self.frames(line)[0]["objects"]
        if points:
            np.testing.assert_allclose(np.array(found.pop("keypoints"))[:, :2], points, atol=0.02)
        self.assertEqual(found | {"confidence": round(found["confidence"], 2)}, DOG)

    def refusal(self, line):
        done, frames = self.launch(line)
        self.assertEqual((done.returncode > 0, frames), (True, []))
        return done.stderr
