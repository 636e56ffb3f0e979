"""The Debian packages, in a new root that has only them and no checkout: test_packages.py BUILD_FOLDER"""

import fcntl
import json
import os
import shutil
import sys
import unittest
from pathlib import Path

import support
from onnx.helper import make_node

BUILD = Path(sys.argv.pop(1))
ROOT = Path(os.environ.get("XPU_TEST_PREPARED", "absent")) / "fresh"
if (lock := ROOT.with_name("suites.lock")).exists():
    with lock.open() as file:
        fcntl.flock(file, fcntl.LOCK_SH)  # ./dev holds it while it builds and installs the packages.
PACKAGES = list((BUILD / "packages").glob("*.deb"))
EXAMPLES = "/usr/share/doc/gst-xpu-examples/examples"
MOST_BYTES = 5_000_000
DOUBLING = """
import gi, numpy
gi.require_version("GstXpu", "1.0")
from gi.repository import GstXpu
print(GstXpu.load_model("double.onnx").run(numpy.float32([1, 2, 3])).tolist())
"""


def packages_that_depend_on(word):
    found = (path for path in PACKAGES if word in support.run("dpkg-deb", "--field", path, "Depends").stdout)
    return [path.name.split("_")[0] for path in found]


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

    def test_python_overrides_are_apart_and_run_a_model(self):
        self.assertCountEqual(packages_that_depend_on("python3"), ["python3-gstxpu", "gst-xpu-examples"])
        support.save_model(self.folder / "double.onnx", [make_node("Add", ["x", "x"], ["y"])], [3])
        self.assertEqual(self.inside("python3", "-c", DOUBLING), "[2.0, 4.0, 6.0]\n")

    def test_onnx_runtime_is_not_brought_in(self):
        """So the other tests show that all works without it."""
        self.assertEqual(list(ROOT.glob("usr/lib/*/libonnxruntime*")), [])
        self.assertFalse(json.loads(self.inside("gst-xpu-1.0", "doctor", "--json"))["onnxruntime"]["usable"])

    def test_manual_and_examples_are_whole(self):
        """Each file has the path that it has in the checkout, so the links between them hold."""
        git = "git", "-c", f"safe.directory={support.TOP}", "-C", support.TOP
        names = support.run(*git, "ls-files", "README.md", "CHANGELOG.md", "docs", "examples").stdout.splitlines()
        self.assertIn("docs/zones.png", names)
        manual = ROOT / "usr/share/doc/gst-xpu"
        self.assertEqual([name for name in names if not (manual / name).is_file()], [])
        self.assertTrue((manual / "examples/../docs/zones.png").is_file())

    @unittest.skipUnless((BUILD / "tests/npu/libxdnasim.so").exists(), "XRT or its tools are missing")
    def test_npu_module_is_apart_and_is_found(self):
        self.assertEqual(packages_that_depend_on("xrt"), ["gst-xpu-npu"])
        simulator = BUILD / "tests" / "npu"
        shutil.copy(simulator / "libxdnasim.so", self.folder)
        shutil.copytree(simulator / "fixtures" / "strix", self.folder / "strix", symlinks=True)
        simulated = "env", "LD_PRELOAD=/tmp/libxdnasim.so", "XDNASIM_ROOT=/tmp/strix"
        devices = json.loads(self.inside(*simulated, "gst-xpu-1.0", "doctor", "--json"))["devices"]
        self.assertEqual([(device["name"], device["usable"]) for device in devices], [("gpu0", True), ("npu0", True)])

    def test_mqtt_plugin_is_apart_and_is_found(self):
        self.assertEqual(packages_that_depend_on("mosquitto"), ["gstreamer1.0-xpu-mqtt"])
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
