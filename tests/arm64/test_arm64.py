"""The packages for arm64, which ./dev has cross-built and installed in a root, under QEMU's user-mode emulator."""

import json
import os
import unittest
from pathlib import Path

import support

ROOT = Path(os.environ.get("XPU_TEST_PREPARED", "absent")) / "arm64"
PACKAGES = list((ROOT / "packages").glob("*.deb"))
ELF_MACHINE, AARCH64 = slice(18, 20), (183).to_bytes(2, "little")


@unittest.skipUnless(PACKAGES, "there are no packages for arm64: run ./dev test arm64")
class Arm64Test(support.TestCase):
    def emulate(self, program, *arguments):
        mounts = "--ro-bind", ROOT, "/", "--dev", "/dev", "--proc", "/proc", "--bind", self.folder, "/tmp"
        # GStreamer's helper for scanning plugins is a program for arm64 too, which the kernel cannot start.
        environment = "--clearenv", "--setenv", "HOME", "/tmp", "--setenv", "GST_REGISTRY_FORK", "no"
        command = "/usr/bin/qemu-aarch64", "-cpu", "cortex-a76", f"/usr/bin/{program}", *arguments
        done = support.run("bwrap", *mounts, "--unshare-net", *environment, "--chdir", "/tmp", *command)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return done.stdout

    def test_every_binary_is_for_arm64(self):
        for package in PACKAGES:
            support.run("dpkg-deb", "--extract", package, self.folder).check_returncode()
        files = ((path.name, path.read_bytes()) for path in self.folder.rglob("*") if path.is_file())
        machines = {name: data[ELF_MACHINE] for name, data in files if data.startswith(b"\x7fELF")}
        self.assertLessEqual({"gst-xpu-1.0", "libgstxpu-1.0.so.0", "libgstxpu.so", "libgstxpumqtt.so"}, set(machines))
        self.assertEqual(set(machines.values()), {AARCH64})
        self.assertTrue((self.folder / "usr/lib/aarch64-linux-gnu/girepository-1.0/GstXpu-1.0.typelib").exists())

    def test_self_test_passes(self):
        (device,) = json.loads(self.emulate("gst-xpu-1.0", "doctor", "--self-test", "--json"))["devices"]
        self.assertEqual((device["name"], device["self_test"]), ("gpu0", "passed"))

    def test_pipeline_detects_tracks_and_draws(self):
        model, labels, _ = (path.name for path in support.save_dog_finder(self.folder))
        (self.folder / "all.zones").write_text("[zones]\nversion=1\n[zone all]\npoints=0,0;1,0;1,1;0,1\n")
        line = (
            "videotestsrc pattern=black num-buffers=8 ! video/x-raw,format=RGB,width=128,height=128"
            f" ! xpuinfer model-file={model} labels-file={labels} ! xputrack ! xpuevents zones-file=all.zones"
            " ! xpujson emit=events location=out.jsonl"
            " ! xpuoverlay ! video/x-raw,format=RGB ! filesink location=out.raw"
        )
        self.emulate("gst-launch-1.0", *line.split())
        lines = support.read_lines(self.folder / "out.jsonl")
        self.assertCountEqual(
            [line["event"] for line in lines], ["track-start", "zone-enter", "zone-exit", "track-end"]
        )
        self.assertEqual([lines[0]["objects"][0][key] for key in ("label", "box")], ["dog", [44, 22, 40, 20]])
        last_frame = (self.folder / "out.raw").read_bytes()[-128 * 128 * 3 :]
        left_edge, middle = ((32 * 128 + column) * 3 for column in (44, 64))
        self.assertTrue(any(last_frame[left_edge : left_edge + 3]))
        self.assertFalse(any(last_frame[middle : middle + 3]))


if __name__ == "__main__":
    support.main()
