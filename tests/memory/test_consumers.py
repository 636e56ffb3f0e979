"""Runs each group of consumers.c on the driver that it is about: test_consumers.py PROGRAM"""

import sys
import unittest

import simulated
import support

PROGRAM = sys.argv.pop(1)


@simulated.needs_shims
class ConsumerTest(unittest.TestCase):
    def test_on_real_drivers(self):
        for device, group in ("tiger-lake", "intel"), ("lunar-lake", "intel"), ("lunar-lake", "xe2"), ("rdna3", "amd"):
            with self.subTest(device=device, group=group):
                output = simulated.DEVICES[device].run(PROGRAM, CK_RUN_CASE=group, CK_FORK="no")
                self.assertRegex(output, r"100%: Checks: [1-9]")


if __name__ == "__main__":
    support.main()
