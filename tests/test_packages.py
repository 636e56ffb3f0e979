"""The Debian packages, in a new root that has only them and no checkout: test_packages.py BUILD_FOLDER"""

import fcntl
import json
import os
import shutil
import sys
import unittest
from pathlib import Path

import support

BUILD = Path(sys.argv.pop(1))
ROOT = Path(os.environ.get("XPU_TEST_PREPARED", "absent")) / "fresh"
if (lock := ROOT.with_name("suites.lock")).exists():
    with lock.open() as file:
        fcntl.flock(file, fcntl.LOCK_SH)  # ./dev holds it while it builds and installs the packages.
PACKAGES = list((BUILD / "packages").glob("*.deb"))
EXAMPLES = "/usr/share/doc/gst-xpu-examples/examples"
MOST_BYTES = 5_000_000


@unittest.skipUnless(ROOT.is_dir(), "there is no new root: run ./dev test packages")
class PackagesTest(support.TestCase):
    def inside(self, *command):
        mounts = "--ro-bind", ROOT, "/", "--dev", "/dev", "--proc", "/proc", "--bind", self.folder, "/tmp"
        environment = "--clearenv", "--setenv", "PATH", "/usr/bin", "--setenv", "HOME", "/tmp", "--chdir", "/tmp"
        done = support.run("bwrap", *mounts, "--unshare-net", *environment, *command)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return done.stdout

    def test_detection_pipeline(self):
        model, labels, picture = (path.name for path in support.save_dog_finder(self.folder))
        line = f"filesrc location={picture} ! decodebin ! xpuinfer model-file={model} labels-file={labels}"
        self.inside("gst-launch-1.0", *f"{line} ! xpujson location=out.jsonl ! xpuoverlay ! fakesink".split())
        found = json.loads((self.folder / "out.jsonl").read_text())["objects"]
        self.assertEqual(found, [{"label": "dog", "confidence": 0.75, "box": [44, 22, 40, 20]}])

    def test_python_examples(self):
        files = (path.name for path in support.save_dog_finder(self.folder))
        self.assertRegex(self.inside(f"{EXAMPLES}/python/detections.py", *files), support.FOUND_DOG)
        self.assertIn("0.0, 3.5, 9.0", self.inside(f"{EXAMPLES}/python/kernel.py"))

    @unittest.skipUnless((BUILD / "tests/npu/libxdnasim.so").exists(), "XRT or its tools are missing")
    def test_npu_module_is_apart_and_is_found(self):
        with_xrt = [path for path in PACKAGES if "xrt" in support.run("dpkg-deb", "--field", path, "Depends").stdout]
        self.assertEqual([path.name.split("_")[0] for path in with_xrt], ["gst-xpu-npu"])
        simulator = BUILD / "tests" / "npu"
        shutil.copy(simulator / "libxdnasim.so", self.folder)
        shutil.copytree(simulator / "fixtures" / "strix", self.folder / "strix", symlinks=True)
        simulated = "env", "LD_PRELOAD=/tmp/libxdnasim.so", "XDNASIM_ROOT=/tmp/strix"
        devices = json.loads(self.inside(*simulated, "gst-xpu-1.0", "doctor", "--json"))["devices"]
        self.assertEqual([(device["name"], device["usable"]) for device in devices], [("gpu0", True), ("npu0", True)])

    def test_mqtt_plugin_is_apart_and_is_found(self):
        users = [path for path in PACKAGES if "mosquitto" in support.run("dpkg-deb", "--field", path, "Depends").stdout]
        self.assertEqual([path.name.split("_")[0] for path in users], ["gstreamer1.0-xpu-mqtt"])
        self.assertIn("libgstxpumqtt.so", self.inside("gst-inspect-1.0", "xpumqttsink"))

    def test_size_and_contents(self):
        size = sum(1024 * int(support.run("dpkg-deb", "--field", path, "Installed-Size").stdout) for path in PACKAGES)
        print(f"{len(PACKAGES)} packages install {size} bytes")
        self.assertLess(size, MOST_BYTES)
        files = "".join(support.run("dpkg-deb", "--contents", path).stdout for path in PACKAGES)
        for name in "man1/gst-xpu-1.0.1", "completions/gst-xpu-1.0", "pkgconfig/gstreamer-xpu-1.0.pc", "gst/xpu/xpu.h":
            self.assertIn(name, files)


if __name__ == "__main__":
    support.main()
