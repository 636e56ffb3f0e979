"""Operators with many attributes, in seeded random combinations, against ONNX Runtime."""

import random

import fork_server
import numpy as np
import onnxruntime
import support
from onnx.helper import make_node

CASES = 25


def window(seeded, dilates=True):
    kernel = [seeded.randint(1, 4) for _ in "hw"]
    attributes = {"kernel_shape": kernel, "strides": [seeded.randint(1, 3) for _ in "hw"]}
    if seeded.random() < 0.3:
        # ONNX Runtime shifts the window when the stride alone would make the padding negative.
        attributes["strides"] = [min(pair) for pair in zip(attributes["strides"], kernel, strict=True)]
        return attributes | {"auto_pad": seeded.choice(["VALID", "SAME_UPPER", "SAME_LOWER"])}
    attributes["pads"] = [seeded.randrange(size) for size in kernel * 2]
    return attributes | ({"dilations": [seeded.randint(1, 2) for _ in "hw"]} if dilates else {})


def conv(seeded, transposed=False):
    attributes, groups = window(seeded), seeded.choice([1, 2, 6])
    depth = seeded.randint(1, 5)
    shape = [6, depth] if transposed else [groups * depth, 6 // groups]
    if transposed and "pads" in attributes:
        attributes["output_padding"] = [seeded.randrange(stride) for stride in attributes["strides"]]
    values = np.random.default_rng(0)
    constants = {
        "w": values.normal(size=shape + attributes["kernel_shape"]).astype("f"),
        "b": values.normal(size=groups * depth).astype("f"),
    }
    name = "ConvTranspose" if transposed else "Conv"
    return make_node(name, ["x", "w", "b"], ["y"], group=groups, **attributes), constants


def pool(seeded):
    attributes = window(seeded, dilates=False)
    if "pads" in attributes:
        attributes["ceil_mode"] = seeded.randint(0, 1)
    if seeded.random() < 0.5:
        return make_node("MaxPool", ["x"], ["y"], **attributes), {}
    return make_node("AveragePool", ["x"], ["y"], count_include_pad=seeded.randint(0, 1), **attributes), {}


def resize(seeded):
    attributes = {
        "mode": seeded.choice(["nearest", "linear", "cubic"]),
        "nearest_mode": seeded.choice(["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]),
        "coordinate_transformation_mode": seeded.choice(
            ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]
        ),
    }
    if attributes["mode"] != "nearest":
        attributes |= {"antialias": seeded.randint(0, 1), "exclude_outside": seeded.randint(0, 1)}
        attributes["exclude_outside"] &= attributes["antialias"] or attributes["mode"] == "cubic"
    if seeded.random() < 0.5:
        sizes = np.array([2, 6, seeded.randint(1, 30), seeded.randint(1, 30)])
        return make_node("Resize", ["x", "", "", "sizes"], ["y"], **attributes), {"sizes": sizes}
    scales = np.array([1, 1, seeded.choice([0.5, 1, 1.05, 2, 3]), seeded.choice([0.3, 1.5, 2])], "f")
    return make_node("Resize", ["x", "", "scales"], ["y"], **attributes), {"scales": scales}


def pad(seeded):
    mode = seeded.choice(["constant", "reflect", "edge", "wrap"])
    least = -2 if mode == "constant" else 0
    pads = np.array([0 if axis == 0 else seeded.randint(least, 3) for axis in [0, 1, 2, 3] * 2])
    return make_node("Pad", ["x", "pads", "value"], ["y"], mode=mode), {"pads": pads, "value": np.float32(7)}


class AttributeTest(support.TestCase):
    def check(self, make):
        onnxruntime.set_default_logger_severity(3)
        x = np.random.default_rng(1).normal(size=(2, 6, 9, 11)).astype("f")
        support.save_tensor(self.folder / "input_0.pb", x)
        for seed in range(CASES):
            node, constants = make(random.Random(seed))
            with self.subTest(seed=seed, node=" ".join(str(node).split())):
                model = support.save_model(self.folder / "m.onnx", [node], x.shape, constants, opset=19)
                (wanted,) = onnxruntime.InferenceSession(model).run(None, {"x": x})
                done = fork_server.run_tool("run", model, f"--input-dir={self.folder}", f"--output-dir={self.folder}")
                self.assertEqual(done.returncode, 0, done.stderr)
                np.testing.assert_allclose(
                    support.load_tensor(self.folder / "output_0.pb"), wanted, atol=1e-4, strict=True
                )

    def test_conv(self):
        self.check(conv)

    def test_conv_transpose(self):
        self.check(lambda seeded: conv(seeded, transposed=True))

    def test_pools(self):
        self.check(pool)

    def test_resize(self):
        self.check(resize)

    def test_pad(self):
        self.check(pad)


if __name__ == "__main__":
    support.main()
