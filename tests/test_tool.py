"""gst-xpu-1.0's reports, exit statuses and use of the disk cache."""

import json
import random
import re
import socket

import numpy as np
import support
from onnx.helper import make_node


class ToolTest(support.TestCase):
    def setUp(self):
        super().setUp()
        nodes = [
            make_node("Conv", ["x", "w"], ["sums"], name='a "conv"', strides=[1, 1]),
            make_node("Relu", ["sums"], ["y"]),
        ]
        weights = {"w": np.ones((8, 3, 1, 1), "f")}
        self.model = support.save_model(self.folder / "a model.onnx", nodes, ["n", 3, "h", "w"], weights)
        self.run_command = "run", self.model, f"--input-dir={self.folder}", f"--output-dir={self.folder}/new/out"
        support.save_tensor(self.folder / "input_0.pb", np.ones((1, 3, 2, 2), "f"))

    def tool(self, *arguments, status=0, **environment):
        done = support.run("gst-xpu-1.0", *arguments, **environment)
        self.assertEqual(done.returncode, status, done.stderr)
        return done

    def test_doctor_lists_and_tests_devices(self):
        (device,) = json.loads(self.tool("doctor", "--self-test", "--json").stdout)["devices"]
        self.assertEqual([device[key] for key in ("name", "kind", "self_test")], ["gpu0", "cpu", "passed"])
        self.assertRegex(self.tool("doctor", GST_XPU_DISABLE="cooperative-matrix").stdout, "cooperative matrices +no")

    def test_doctor_tells_fp16_storage_from_arithmetic(self):
        (device,) = json.loads(self.tool("doctor", "--json", GST_XPU_DISABLE="fp16-arithmetic").stdout)["devices"]
        self.assertEqual((device["fp16"], device["fp16_arithmetic"]), (True, False))
        text = self.tool("doctor", GST_XPU_DISABLE="fp16-arithmetic").stdout
        self.assertRegex(text, rf"fp16 storage +yes\n +fp16 arithmetic +no\n(.|\n)*registers +{device['registers']}\n")
        self.assertIn(device["quirk"], text)
        self.assertEqual(text.count("cooperative"), 1)

    def report(self, status=0, **environment):
        path = self.folder / "report.json"
        self.tool("doctor", f"--report={path}", status=status, **environment)
        return json.loads(path.read_text(), parse_constant=self.fail)

    def test_report_has_the_results_and_nothing_personal(self):
        report = self.report(GST_XPU_DISABLE="cooperative-matrix,secret", USER="secret", HOME=f"{self.folder}/secret")
        (device,) = report["devices"]
        self.assertEqual((report["version"], report["complete"], report["disabled"]), (1, True, ["cooperative-matrix"]))
        self.assertEqual(
            {device[key]["status"] for key in ("self_test_fp32", "self_test_fp16", "benchmark")}, {"passed"}
        )
        self.assertTrue(all(kernel["median_ms"] > 0 for kernel in device["benchmark"]["kernels"]))
        self.assertLessEqual(set(device["kernel_families"].values()), {"not checked", "right"})
        self.assertNotRegex(json.dumps(report), rf"secret|/[a-z]|uuid|\b{re.escape(socket.gethostname())}\b")

    def test_report_is_written_whatever_fails(self):
        self.assertIn("Install your GPU's Vulkan driver", self.report(1, VK_DRIVER_FILES="/absent")["failure"])
        (device,) = self.report(1, GST_XPU_TIMEOUT="0")["devices"]
        self.assertEqual((device["self_test_fp32"]["status"], device["kind"]), ("failed", "cpu"))
        self.assertIn("GST_XPU_TIMEOUT", device["self_test_fp32"]["failure"])
        self.assertIn("cannot be written", self.tool("doctor", f"--report={self.folder}", status=1).stderr)
        self.tool("doctor", "--report", "--json", status=2)

    def test_doctor_explains_a_missing_driver(self):
        self.assertIn(
            "Install your GPU's Vulkan driver", self.tool("doctor", status=1, VK_DRIVER_FILES="/absent").stderr
        )

    def test_bench_reports_the_batch_that_it_was_given(self):
        options = "bench", self.model, "--batch=2", "--input-size=10x5", "--json"
        report = json.loads(self.tool(*options, "--profile", LC_ALL="de_DE.UTF-8").stdout)
        self.assertEqual((report["dispatches"], report["flops"]), (1, 2 * 2 * 8 * 3 * 10 * 5))
        self.assertTrue(0 < report["min_ms"] <= report["median_ms"] and report["load_ms"] > 0)
        self.assertEqual([kernel["name"] for kernel in report["kernels"]], ['a "conv"'])
        self.assertEqual(json.loads(self.tool(*options, GST_XPU_DISABLE="onnxruntime,fusion").stdout)["dispatches"], 2)

    def test_wrong_usage_is_status_2(self):
        for arguments in [], ["fly"], ["run", self.model], ["bench"], ["bench", self.model, "--precision=fp8"]:
            with self.subTest(arguments):
                self.assertTrue(self.tool(*arguments, status=2).stderr)

    def test_bad_input_is_one_message(self):
        self.assertIn("Set input-size", self.tool("bench", self.model, status=1).stderr)
        for tensor, message in (
            (np.ones((1, 4, 2, 2), "f"), 'input "x" has the shape [?, 3, ?, ?], but was given [1, 4, 2, 2]'),
            (np.ones((1, 3, 2, 2), "i"), 'input "x" is float32, but was given int32'),
        ):
            support.save_tensor(self.folder / "input_0.pb", tensor)
            self.assertEqual(self.tool(*self.run_command, status=1).stderr, f"gst-xpu-1.0: {self.model}: {message}\n")

    def test_damaged_models_never_crash(self):
        whole, seeded = self.model.read_bytes(), random.Random(0)
        for _ in range(150):
            damaged = bytearray(whole)
            damaged[seeded.randrange(len(whole))] = seeded.choice([0, 1, 2, 9, 127, 255])
            self.model.write_bytes(damaged)
            done = support.run("gst-xpu-1.0", *self.run_command)
            self.assertIn(done.returncode, (0, 1), f"{damaged.hex()}: {done.stderr}")

    def test_cache_is_reused_and_mended(self):
        cache = self.folder / "cache"

        def run_and_list_entries():
            self.tool(*self.run_command, GST_XPU_CACHE_DIR=str(cache))
            np.testing.assert_array_equal(
                support.load_tensor(self.folder / "new/out/output_0.pb"), np.full((1, 8, 2, 2), 3)
            )
            return {entry: (entry.stat().st_ino, entry.read_bytes()) for entry in cache.iterdir()}

        first = run_and_list_entries()
        self.assertTrue(first)
        self.assertEqual(run_and_list_entries(), first)
        for entry, (_, content) in first.items():
            entry.write_bytes(content[:-8] + b"damaged!")
        self.assertEqual(
            [content for _, content in sorted(run_and_list_entries().values(), key=lambda e: e[1])],
            sorted(content for _, content in first.values()),
        )


if __name__ == "__main__":
    support.main()
