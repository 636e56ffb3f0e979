"""How load time and memory grow with a model's nodes and weights: ./dev exec python3 tests/bench/scaling.py

Each figure is of `gst-xpu-1.0 run` on a tiny input, with its kernels in the disk cache, less that of a model of a few
nodes. The time is processor time, and the least of three runs.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
from onnx.helper import make_node

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
import support

# A child's peak memory starts at its parent's, so the parent is a small one.
os.environ["GST_XPU_DISABLE"] = "onnxruntime"  # so that Vulkan is what is timed
MEASURE = """import os, sys
_, status, usage = os.wait4(os.spawnvp(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
sys.exit(status != 0)"""


def layer(i, source, result):
    return [make_node("Conv", [source, f"w{i}"], [f"c{i}"]), make_node("Relu", [f"c{i}"], [result])]


def weights(count, channels):
    return {f"w{i}": np.full((channels, channels, 1, 1), 1 / channels, "f") for i in range(count)}


def deep(n_nodes, channels=8):
    names = ["x", *(f"r{i}" for i in range(n_nodes // 2 - 1)), "y"]
    nodes = [node for i in range(n_nodes // 2) for node in layer(i, names[i], names[i + 1])]
    return nodes, weights(n_nodes // 2, channels), channels


def wide(n_nodes):
    """Branches that all start at the input, and are summed."""
    count = n_nodes // 2
    nodes = [node for i in range(count) for node in layer(i, "x", f"r{i}")]
    return [*nodes, make_node("Sum", [f"r{i}" for i in range(count)], ["y"])], weights(count, 8), 8


def heavy(megabytes):
    return deep(2 * megabytes, 500)


def measure(nodes, constants, channels):
    with tempfile.TemporaryDirectory() as folder:
        model = support.save_model(Path(folder, "m.onnx"), nodes, [1, channels, 1, 1], constants)
        support.save_tensor(Path(folder, "input_0.pb"), np.ones((1, channels, 1, 1), "f"))
        command = "gst-xpu-1.0", "run", model, f"--input-dir={folder}", f"--output-dir={folder}"
        runs = [support.run(sys.executable, "-S", "-c", MEASURE, *command) for _ in range(4)]
    if runs[0].returncode:
        sys.exit(runs[0].stderr)
    return np.array([done.stdout.split() for done in runs[1:]], float).min(axis=0)


floor = measure(*deep(4))
print(f"A model of 4 nodes takes {floor[0]:.2f} s and {floor[1]:.0f} MiB.")
for make, size, unit in (deep, 2000, "nodes"), (wide, 2000, "nodes"), (heavy, 20, "MB"):
    small, large = measure(*make(size)) - floor, measure(*make(10 * size)) - floor
    print(
        f"{make.__name__}, {size} to {10 * size} {unit}: "
        f"{small[0]:.2f} to {large[0]:.2f} s (x{large[0] / small[0]:.1f}), "
        f"{small[1]:.0f} to {large[1]:.0f} MiB (x{large[1] / small[1]:.1f})"
    )
