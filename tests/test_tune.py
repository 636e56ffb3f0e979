"""gst-xpu-1.0 tune: what it keeps, and who uses that. Which tile wins depends on time, so no test expects one."""

import hashlib
import json
import os
import re

import numpy as np
import onnxruntime
import support
from onnx.helper import make_node

MAGIC_BYTES, HEADER_BYTES = 16, 48


class TuneTest(support.TestCase):
    def setUp(self):
        super().setUp()
        random = np.random.default_rng(0)
        shapes = {"w0": (16, 3, 3, 3), "w1": (16, 16, 1, 1), "w2": (16, 16, 1, 1), "w3": (5, 16, 1, 1)}
        values = ["x", "a", "b", "c", "y"]
        nodes = [make_node("Conv", [values[i], w], [values[i + 1]], name=f'"{w}"') for i, w in enumerate(shapes)]
        weights = {name: random.normal(size=shape).astype("f") for name, shape in shapes.items()}
        self.model = support.save_model(self.folder / "model.onnx", nodes, [1, 3, 12, 12], weights)
        self.input = random.random((1, 3, 12, 12), "f")
        self.cache = self.folder / "cache"

    def tool(self, command, *options, status=0, **environment):
        environment = {"GST_XPU_CACHE_DIR": str(self.cache)} | environment
        done = support.run("gst-xpu-1.0", command, self.model, *options, **environment)
        self.assertEqual(done.returncode, status, done.stderr)
        return done

    def tune(self, *options):
        return json.loads(self.tool("tune", "--json", "--candidates=3", *options).stdout)

    def bench(self, *options, **environment):
        return json.loads(self.tool("bench", "--json", *options, **environment).stdout)

    def tiles(self, **environment):
        """From the log, since a profile would measure the device's peaks each time, which takes seconds."""
        log = self.tool("bench", GST_DEBUG="xpumodel:DEBUG", **environment).stderr
        return re.findall(r"kernel \d+ at level .*\], ([^,\n]*)", log)

    def winners(self):
        is_tile = re.compile(rb"\w+ [1-9]x\d \d+x\d+x\d k\d+").fullmatch
        return [entry for entry in self.cache.iterdir() if is_tile(entry.read_bytes()[HEADER_BYTES:])]

    def assert_result_is_right(self):
        support.save_tensor(self.folder / "input_0.pb", self.input)
        self.tool("run", f"--input-dir={self.folder}", f"--output-dir={self.folder}")
        (wanted,) = onnxruntime.InferenceSession(self.model).run(None, {"x": self.input})
        np.testing.assert_allclose(support.load_tensor(self.folder / "output_0.pb"), wanted, atol=2e-3)

    def test_later_loads_run_what_was_reported(self):
        self.assertEqual(self.bench()["tuned_dispatches"], 0)
        layers = self.tune()["layers"]
        self.assertEqual([(x["name"], x["dispatches"]) for x in layers], [('"w0"', 1), ('"w1"', 2), ('"w3"', 1)])
        self.assertNotIn("rejected", [layer["verdict"] for layer in layers])
        steps = [layer for layer in layers for _ in range(layer["dispatches"])]
        self.assertEqual(self.tiles(), [x["fastest" if x["verdict"] == "changed" else "untuned"] for x in steps])
        self.assertEqual(self.bench()["tuned_dispatches"], 4)
        self.assert_result_is_right()
        for other in "--batch=2", "--precision=fp16":
            self.assertEqual(self.bench(other)["tuned_dispatches"], 0, other)

    def test_a_kept_tile_is_used_only_if_the_device_can_run_it(self):
        untuned = self.tiles()
        self.tune()
        entries, unusual = self.winners(), "shared 2x1 64x1x1 k16"
        self.assertNotIn(unusual, untuned)
        for tile, wanted in (unusual, [unusual] * 4), ("direct 9x9 4096x1x1 k8", untuned):
            for entry in entries:
                digest = hashlib.sha256((entry.name + tile).encode()).digest()
                entry.write_bytes(entry.read_bytes()[:MAGIC_BYTES] + digest + tile.encode())
            self.assertEqual(self.tiles(), wanted)
            self.assertEqual(self.tiles(GST_XPU_DISABLE="onnxruntime,tuning"), untuned)
            self.assert_result_is_right()

    def test_xpuinfer_uses_the_winners_for_a_batch(self):
        self.tune("--batch=4")
        entries = self.winners()
        for entry in entries:
            os.utime(entry, (0, 0))
        line = f"xpuruntime max-batch-size=4 videotestsrc num-buffers=1 ! xpuinfer model-file={self.model}"
        done = support.run(
            "gst-launch-1.0", *f"{line} decoder=segmentation ! fakesink".split(), GST_XPU_CACHE_DIR=str(self.cache)
        )
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertEqual([entry.stat().st_mtime > 0 for entry in entries], [True] * 3)

    def test_a_model_with_nothing_to_tune(self):
        support.save_model(self.model, [make_node("Relu", ["x"], ["y"])], [4])
        self.assertIn("layers      0 of 0 changed", self.tool("tune").stdout)

    def test_what_would_waste_the_work_is_one_message(self):
        self.assertIn("--candidates must be", self.tool("tune", "--candidates=1", status=2).stderr)
        self.assertIn("no timestamps", self.tool("tune", status=1, GST_XPU_DISABLE="timestamps").stderr)
        blocked = f"{self.model}/cache"
        self.assertIn(f"{blocked} cannot be written", self.tool("tune", status=1, GST_XPU_CACHE_DIR=blocked).stderr)


if __name__ == "__main__":
    support.main()
