"""Real layers through one real driver's compiler: test_device.py DEVICE"""

import json
import os
import sys
import unittest
from pathlib import Path

import assembly
import simulated
import support

NAME = sys.argv.pop(1)
DEVICE = simulated.DEVICES[NAME]
LAYERS = Path(os.environ["XPU_TEST_LAYERS"])
# A batch gives the transformer the largest tiles, which the upscaler has without one.
MODELS = ("upscaler", 1), ("backbone", 1), ("transformer", 8), ("blocks", 1), ("quantised", 4)
ON_MATRICES = {"rdna3", "rdna4", "lunar-lake", "nvk"}
MAY_BE_ON_MATRICES = ON_MATRICES | {"dg2"}


@simulated.needs_shims
class DeviceTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        """A refusal or a message of the validation layer ends the program, and so fails here."""
        cls.kernels = [
            kernel
            for name, batch in MODELS
            for kernel in DEVICE.compile(LAYERS / f"{name}.onnx", batch, assembly=NAME.startswith("lunar-lake"))
        ]

    def test_no_product_spills(self):
        products = [kernel for kernel in self.kernels if kernel.is_product]
        self.assertGreaterEqual(len(products), 18)
        spilling = [f"{kernel.spills} spills in {kernel.variant}" for kernel in products if kernel.spills]
        if spilling:
            self.fail("\n".join(["", *spilling]))

    def test_the_driver_would_tell_of_a_spill(self):
        self.assertGreater(int(DEVICE.run("drivers-compile", "--planted")), 0)

    def test_matrices_are_used_where_they_are_sound(self):
        uses_them = any(kernel.cooperative for kernel in self.kernels)
        self.assertIn(uses_them, {NAME in ON_MATRICES, NAME in MAY_BE_ON_MATRICES})

    def test_quantised_layers_stay_in_integers(self):
        wanted = 0 if NAME == "adreno-750" else 5  # which has no fast product of signed bytes
        self.assertEqual(sum("int8" in kernel.variant for kernel in self.kernels), wanted)

    if NAME == "nvk":

        def test_kernels_for_a_known_layout_compile(self):
            """A real card's layout is found by running a kernel, which a shim cannot do."""
            kernels = json.loads(DEVICE.run("drivers-compile", LAYERS / "blocks.onnx", 1, "--known-layout"))
            kernels += json.loads(DEVICE.run("drivers-compile", LAYERS / "transformer.onnx", 32, "--known-layout"))
            variants = "\n".join(kernel["variant"] for kernel in kernels if not kernel["spills"])
            for wanted in (
                "widened",
                "transposed",
                "shuffled",
                "depthwise, project",
                "expand, project",
                "expand, depthwise 1",
                "stream.*after norm",
            ):
                self.assertRegex(variants, wanted)

    if NAME.startswith("lunar-lake"):

        def test_sums_do_not_start_from_operands(self):
            """Mesa 25.0 clears only half of a constant matrix, and gives the other half's registers away."""
            for kernel in self.kernels:
                with self.subTest(kernel.variant):
                    self.assertTrue(kernel.assembly)
                    self.assertEqual(bool(assembly.DPAS.search(kernel.assembly)), kernel.cooperative)
                    self.assertFalse(assembly.sums_overlap_operands(kernel.assembly))


if __name__ == "__main__":
    support.main()
