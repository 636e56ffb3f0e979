"""The tool on real drivers: which of their cooperative matrices it takes, and what it prints."""

import json
import os
import unittest

import simulated
import support
from simulated import DEVICES, Device


def describe(device):
    (description,) = json.loads(device.run("gst-xpu-1.0", "doctor", "--json"))["devices"]
    return description


@simulated.needs_shims
class ToolTest(unittest.TestCase):
    def test_matrices_of_mesa_25_0_for_intel_are_refused(self):
        """It emulates them on the first four, which takes minutes to compile, and miscompiles them on the rest."""
        for chip in "skl", "tgl", "adl", "mtl", "dg2", "lnl", "bmg":
            with self.subTest(chip):
                description = describe(Device("intel", chip, on_mesa_25_0=True))
                self.assertIn("Mesa 25.0", description["driver"])
                self.assertNotIn("cooperative_matrix", description)

    def test_real_matrices_are_taken(self):
        """NVK has one subgroup size, and so lets no kernel ask for it."""
        for name, shape in {
            "rdna3": "16x16x16",
            "rdna4": "16x16x16",
            "lunar-lake": "8x16x16",
            "nvk": "16x16x16",
        }.items():
            with self.subTest(name):
                self.assertIn(shape, describe(DEVICES[name]).get("cooperative_matrix", ""))

    def test_a_profile_of_no_time_is_json(self):
        """No kernel takes a tick here, so every rate is a division by zero."""
        model = f"{os.environ['XPU_TEST_MODELS']}/identity-conv.onnx"
        output = DEVICES["rdna2"].run("gst-xpu-1.0", "bench", model, "--profile", "--json")
        json.loads(output, parse_constant=self.fail)


if __name__ == "__main__":
    support.main()
