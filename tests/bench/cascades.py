#!/usr/bin/env python3
"""Times the crops and the tiles of a frame against the bare network at that batch: cascades.py FOLDER [OPTION...]

It needs gst-xpu-1.0 and bench-streams on PATH, and writes two networks with random weights to FOLDER: an embedder in
the shape of MobileFaceNet, and a detector of about the cost of a YOLO's nano size. Each case prints a line of JSON. A
frame's time is that of a stream of NV12 frames in system memory, with their upload and the metadata.
"""

import argparse
import json
import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


class Network:
    def __init__(self):
        self.nodes, self.constants, self.random = [], [], np.random.default_rng(1)

    def constant(self, value):
        self.constants.append(numpy_helper.from_array(np.asarray(value), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def add(self, operator, *inputs, **attributes):
        self.nodes.append(helper.make_node(operator, inputs, [f"v{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def conv(self, x, inputs, outputs, size=1, stride=1, groups=1, pad=None, bias=0.0):
        shape = (outputs, inputs // groups, size, size)
        weights = self.constant(np.float32(self.random.normal(0, np.prod(shape[1:]) ** -0.5, shape)))
        attributes = {"strides": [stride] * 2, "pads": [size // 2 if pad is None else pad] * 4, "group": groups}
        return self.add("Conv", x, weights, self.constant(np.full(outputs, bias, "f")), **attributes)

    def layer(self, *arguments, **settings):
        return self.add("Relu", self.conv(*arguments, **settings))

    def save(self, path, side, output):
        picture = helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, 3, side, side])
        result = helper.make_tensor_value_info(output, TensorProto.FLOAT, None)
        graph = helper.make_graph(self.nodes, path.stem, [picture], [result], self.constants)
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8), path)
        return path


def save_embedder(path, side):
    net = Network()
    x, channels = net.layer(net.layer("x", 3, 64, 3, 2), 64, 64, 3, groups=64), 64
    for growth, outputs, count, stride in (2, 64, 5, 2), (4, 128, 1, 2), (2, 128, 6, 1), (4, 128, 1, 2), (2, 128, 2, 1):
        for i in range(count):
            wide, step = channels * growth, 1 if i else stride
            y = net.conv(net.layer(net.layer(x, channels, wide), wide, wide, 3, step, wide), wide, outputs)
            x, channels = net.add("Add", x, y) if step == 1 else y, outputs
    x = net.conv(net.layer(x, 128, 512), 512, 512, side // 16, groups=512, pad=0)
    return net.save(path, side, net.add("Flatten", net.conv(x, 512, 512)))


def save_detector(path, side):
    """Its scores are low, so it finds nothing."""
    net = Network()
    x, channels, levels = net.layer("x", 3, 16, 3, 2), 16, []
    for outputs, count in (32, 1), (64, 2), (128, 2), (256, 1):
        x, channels = net.layer(x, channels, outputs, 3, 2), outputs
        for _ in range(count):
            x = net.add("Add", x, net.layer(net.layer(x, channels, channels // 2, 3), channels // 2, channels, 3))
        if channels >= 64:
            fields = net.conv(net.layer(net.layer(x, channels, 64, 3), 64, 64, 3), 64, 84, bias=-20)
            levels.append(net.add("Reshape", fields, net.constant([1, 84, -1])))
    return net.save(path, side, net.add("Sigmoid", net.add("Concat", *levels, axis=2)))


def run(*command):
    return json.loads(subprocess.run([*map(str, command)], check=True, stdout=subprocess.PIPE, timeout=900).stdout)


def compare(case, model, batch, settings, options):
    bare = run("gst-xpu-1.0", "bench", model, f"--batch={batch}", "--json")["median_ms"]
    element = f"xpuinfer model-file={model} mean=0 std=255 {settings}"
    for mode in [], [f"--max-batch-size={batch}"], ["--one-at-a-time"]:
        report = run("bench-streams", *options, *mode, element)
        seconds = next(float(option.split("=")[1]) for option in options if option.startswith("--seconds"))
        frame = 1000 * seconds / report["frames"]
        figures = {"case": case, "mode": " ".join(mode) or "defaults", "bare-ms": round(bare, 3)}
        print(json.dumps(figures | {"frame-ms": round(frame, 3), "ratio": round(frame / bare, 2)} | report), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--warm-up", default=12, help="seconds, in which the batch sizes are compiled")
    parser.add_argument("--seconds", default=3)
    parser.add_argument("--crops", type=int, default=100)
    parser.add_argument("--small", action="store_true", help="tiny inputs, to try it without a GPU")
    given = parser.parse_args()
    os.environ.setdefault("GST_XPU_DISABLE", "tuning")  # in the background, which only the pipeline would get
    given.folder.mkdir(parents=True, exist_ok=True)
    times = [f"--warm-up={given.warm_up}", f"--seconds={given.seconds}"]
    embedder = save_embedder(given.folder / "embedder.onnx", 16 if given.small else 112)
    detector = save_detector(given.folder / "detector.onnx", 32 if given.small else 640)
    each = "decoder=embedding inference-region=roi-list"
    compare("crops", embedder, given.crops, each, [*times, f"--objects={given.crops}"])
    compare("tiles", detector, 13, "decoder=yolo tiles=4x3", [*times, "--width=3840", "--height=2160"])


if __name__ == "__main__":
    main()
