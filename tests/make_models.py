"""Writes the small models that the tests in check/ load: make_models.py FOLDER"""

import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnx.helper import make_node
from support import save_model

SHAPE = [1, 3, 24, 32]

folder = Path(sys.argv[1])
folder.mkdir(exist_ok=True)
identity, conv = make_node("Identity", ["x"], ["y"]), make_node("Conv", ["x", "w"], ["y"], name="head/conv")
from_bytes = [
    make_node("Cast", ["x"], ["floats"], to=TensorProto.FLOAT),
    make_node("Transpose", ["floats"], ["y"], perm=[0, 3, 1, 2]),
]
centre_tap = np.pad(np.ones((1, 1, 1, 1), "f"), [(0, 0), (0, 0), (1, 1), (1, 1)])

save_model(folder / "identity.onnx", [identity], SHAPE)
save_model(folder / "identity-dynamic.onnx", [identity], ["batch", 3, "height", "width"])
save_model(folder / "identity-conv.onnx", [conv], SHAPE, {"w": np.eye(3, dtype="f").reshape(3, 3, 1, 1)})
save_model(folder / "identity-nhwc-uint8.onnx", from_bytes, [1, 24, 32, 3], input_type=TensorProto.UINT8)
padded_conv = make_node("Conv", ["x", "w"], ["y"], pads=[1] * 4)
save_model(folder / "identity-grey.onnx", [padded_conv], [1, 1, 24, 32], {"w": centre_tap})
weights = np.random.default_rng(0).standard_normal((256, 256), "f")
save_model(folder / "weighty.onnx", [make_node("MatMul", ["x", "w"], ["y"])], [1, 256], {"w": weights})
beside = onnx.load(folder / "weighty.onnx")
(folder / "beside.data").unlink(missing_ok=True)
onnx.save(beside, folder / "beside.onnx", save_as_external_data=True, location="beside.data")

# Its batch of 1 is baked into its reshapes, and it works along the first axis.
mixer = [
    make_node("Conv", ["x", "a"], ["features"], pads=[1] * 4),
    make_node("Relu", ["features"], ["active"]),
    make_node("Conv", ["active", "b"], ["mixed"]),
    make_node("Reshape", ["mixed", "flat"], ["rows"]),
    make_node("Softmax", ["rows"], ["shares"], axis=0),
    make_node("Transpose", ["shares"], ["columns"]),
    make_node("Reshape", ["columns", "whole"], ["y"]),
]
constants = {"a": weights[:8, :27].reshape(8, 3, 3, 3), "b": weights[:8, -8:, None, None] / 8}
save_model(folder / "mixer.onnx", mixer, SHAPE, constants | {"flat": [8, 768], "whole": [1, 24 * 32 * 8]})
unbatchable = [make_node("Conv", ["x", "x"], ["sum"], name="own/weights"), make_node("Sigmoid", ["sum"], ["y"])]
save_model(folder / "unbatchable.onnx", unbatchable, SHAPE)
save_model(folder / "colours.onnx", [make_node("ReduceMean", ["x"], ["y"], axes=[2, 3], keepdims=0)], [1, 3, 8, 8])
level = [make_node("ReduceMean", ["x"], ["mean"], keepdims=0), make_node("Mul", ["mean", "gain"], ["y"])]
save_model(folder / "level.onnx", level, SHAPE, {"gain": np.float32([[0.01, -0.01]])})

# A YOLO head with one box, whatever the picture.
rows = np.zeros((1, 6, 84), "f")
rows[0, :, 5] = 32, 32, 20, 16, 0, 0.75
nodes = [make_node("ReduceMin", ["x"], ["least"], keepdims=0), make_node("Max", ["rows", "none"], ["y"])]
nodes.insert(1, make_node("Neg", ["least"], ["none"]))
save_model(folder / "one-box.onnx", nodes, [1, 3, 64, 64], {"rows": rows})
# The same with 301 small boxes along the top.
rows = np.zeros((1, 6, 336), "f")
rows[0, :, :301] = np.transpose([(2 * (i % 64) + 1, 2 * (i // 64) + 1, 2, 2, 0, 0.75) for i in range(301)])
save_model(folder / "crowd.onnx", nodes, [1, 3, 128, 128], {"rows": rows})
# A YOLO head with one box, round whatever is red and not blue.
nodes = [
    make_node("Conv", ["x", "tint"], ["tinted"]),
    make_node("Greater", ["tinted", "half"], ["is_face"]),
    make_node("Where", ["is_face", "reaches", "far"], ["candidates"]),
    make_node("ReduceMax", ["candidates"], ["sides"], axes=[2, 3], keepdims=0),
    make_node("MatMul", ["sides", "to_row"], ["sums"]),
    make_node("Clip", ["sums", "zero", "limit"], ["row"]),
    make_node("Unsqueeze", ["row", "last"], ["column"]),
    make_node("Pad", ["column", "pads"], ["y"]),
]
down, across = np.indices((64, 64), "f")
to_row = np.float32([[-0.5, 0, 1, 0, 0, 0], [0, -0.5, 0, 1, 0, 0], [0.5, 0, 1, 0, 0, 0], [0, 0.5, 0, 1, 0, 0]])
constants = {
    "tint": np.float32([1, 0, -1]).reshape(1, 3, 1, 1),
    "reaches": np.stack([-across, -down, across + 1, down + 1, np.full((64, 64), 0.9, "f")])[None],
    "to_row": np.vstack([to_row, np.eye(6, dtype="f")[5]]),
    "last": [2],
    "pads": [0, 0, 0, 0, 0, 83],
} | {name: np.float32(value) for name, value in {"half": 0.5, "far": -99, "zero": 0, "limit": 64}.items()}
save_model(folder / "faces.onnx", nodes, [1, 3, 64, 64], constants)

# It gives its input, but a value above 0.66 is too large for fp16 on the way.
steps = ["x", "large", "larger", "smaller", "y"]
nodes = [make_node("Conv", [steps[i], "up" if i < 2 else "down"], [steps[i + 1]], steps[i + 1]) for i in range(4)]
scales = {"up": np.eye(3, dtype="f")[..., None, None] * 320, "down": np.eye(3, dtype="f")[..., None, None] / 320}
save_model(folder / "swelling.onnx", nodes, SHAPE, scales)
save_model(folder / "swelling-dynamic.onnx", nodes, [1, 3, "height", "width"], scales)

# A vision transformer of one block, with two heads and enough patches for attention to be one kernel.
transformer = [
    make_node("Conv", ["x", "patch"], ["patches"], strides=[4, 4]),
    make_node("Reshape", ["patches", "flat"], ["columns"]),
    make_node("Transpose", ["columns"], ["tokens"], perm=[0, 2, 1]),
    make_node("MatMul", ["tokens", "qkv"], ["projected"]),
    make_node("Reshape", ["projected", "heads"], ["by_token"]),
    make_node("Transpose", ["by_token"], ["by_head"], perm=[2, 1, 0, 3]),
    make_node("Split", ["by_head"], ["q", "k", "v"], axis=1),
    make_node("Transpose", ["k"], ["keys"], perm=[0, 1, 3, 2]),
    make_node("MatMul", ["q", "keys"], ["scores"]),
    make_node("Softmax", ["scores"], ["shares"], axis=-1),
    make_node("MatMul", ["shares", "v"], ["attended"]),
    make_node("Transpose", ["attended"], ["joined"], perm=[1, 2, 0, 3]),
    make_node("Reshape", ["joined", "whole"], ["change"]),
    make_node("Add", ["tokens", "change"], ["y"]),
]
constants = {"patch": weights[:32, :48].reshape(32, 3, 4, 4) / 4, "qkv": weights[-32:, :96] / 8}
shapes = {"flat": [1, 32, 48], "heads": [48, 3, 2, 16], "whole": [1, 48, 32]}
save_model(folder / "transformer.onnx", transformer, SHAPE, constants | shapes)

# Some 10 GFLOP in one convolution.
wide = [make_node("Conv", ["x", "a"], ["wide"], pads=[1] * 4), make_node("Conv", ["wide", "b"], ["deep"], pads=[1] * 4)]
ones = {"a": np.ones((128, 1, 3, 3), "f") / 9, "b": np.ones((128, 128, 3, 3), "f") / 9 / 128}
save_model(folder / "long.onnx", [*wide, make_node("ReduceMax", ["deep"], ["y"], axes=[1])], [1, 1, 180, 180], ones)

pictures = [helper.make_tensor_value_info(n, TensorProto.FLOAT, [1, 3, "h", "w"]) for n in ("x", "r1i", "y", "r1o")]
sums = [make_node("Add", ["x", "r1i"], ["y"]), make_node("Identity", ["y"], ["r1o"])]
graph = helper.make_graph(sums, "recurrent", pictures[:2], pictures[2:])
onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)]), str(folder / "recurrent.onnx"))

# The same sum, through values that are too large for fp16 once it is above 0.66.
nodes[0].input[0] = "sum"
sums[0].output[0] = "sum"
weights = [numpy_helper.from_array(value, name) for name, value in scales.items()]
graph = helper.make_graph([sums[0], *nodes, sums[1]], "recurrent", pictures[:2], pictures[2:], weights)
onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)]), str(folder / "swelling-sum.onnx"))

(folder / "gain.xpu").write_text("version 1\nkernel gain.glsl input once\nkernel gain.glsl once output\n")
(folder / "gain.glsl").write_text(
    "#pragma xpu in frame a\n#pragma xpu out frame b\n#pragma xpu parameter float gain = 1\n"
    "vec4 pixel(vec4 colour, ivec2 at) { return colour * gain; }\n"
)

save_model(folder / "unsupported.onnx", [make_node("Scan", ["x"], ["y"], name="head/loop")], SHAPE)
save_model(folder / "misshapen.onnx", [conv], SHAPE, {"w": np.ones((4, 5, 1, 1), "f")})
(folder / "truncated.onnx").write_bytes((folder / "identity-conv.onnx").read_bytes()[:60])
(folder / "pointer.onnx").write_text("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n")
(folder / "empty.onnx").write_bytes(b"")
