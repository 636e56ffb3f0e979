"""The debug log tells what was decided and why, and is silent unless it is asked for."""

import re

import support

WANTED = {
    "xpudevice": ["gpu0 is llvmpipe", "quirks: its matrices", "auto takes gpu0"],
    "xpumodel": [r"loading \S*fixed.onnx on gpu0", r"kernel 0 at level 0"],
    "xpudecoder": [
        r'output "y" is float32\[1, 6, 84\]',
        "yolox needs .*: the model has not",
        "decoder=yolo, by its outputs",
    ],
    "xpumemory": ["its output is device-memory", "frames come by the path copy, and are copied, since .*system memory"],
    "xpubatch": ["a batch of 1 with room for 1"],
    "xpuqueue": ["has ended"],
    "xpuinfer": ["its input is video/x-raw.*RGB", "skips the frame at .*: it is between inferences", "found 1 objects"],
    "xputrack": ["1 objects and 1 tracks"],
    "xpuevents": ["zone-enter.*porch"],
    "xpuoverlay": ["its output is video/x-raw"],
    "xpufilter": ["its output is video/x-raw.*NV12"],
    "xpujson": ["writes to"],
    "xpuruntime": ["posts xpu-stats"],
    "xpumqttsink": [],  # It needs a broker, and its own test reads its log.
}


class LogTest(support.TestCase):
    def log(self, **environment):
        (self.folder / "a.zones").write_text("[zones]\nversion=1\n[zone porch]\npoints=0,0;1,0;1,1;0,1")
        done, _ = self.launch(
            "xpuruntime videotestsrc num-buffers=2 pattern=black ! video/x-raw,format=RGB,width=64,height=64"
            f" ! identity drop-allocation=true ! xpuinfer model-file={support.save_dog_finder(self.folder)[0]}"
            f" inference-interval=2 ! xputrack min-hits=1 ! xpuevents zones-file={self.folder}/a.zones"
            " ! xpuoverlay ! xpufilter ! video/x-raw,format=NV12",
            GST_DEBUG_NO_COLOR="1",
            **environment,
        )
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stderr

    def test_every_category_tells_its_part(self):
        listed = re.findall(
            r"(?m)^(xpu\w+) ", support.run("gst-launch-1.0", "--gst-debug-no-color", "--gst-debug-help").stdout
        )
        self.assertEqual(set(listed), set(WANTED))
        text = self.log(GST_DEBUG="xpu*:LOG")
        for category, patterns in WANTED.items():
            for pattern in patterns:
                with self.subTest(pattern):
                    self.assertTrue(re.search(rf" {category} .*{pattern}", text))
            self.assertIn(f"`{category}`", (support.TOP / "docs/troubleshooting.md").read_text())

    def test_errors_are_in_it(self):
        done, _ = self.launch("videotestsrc ! xpuinfer model-file=absent.onnx", GST_DEBUG="xpu*:4")
        self.assertRegex(done.stderr, r" xpuinfer .*error: absent.onnx")

    def test_a_cache_that_cannot_be_written_is_in_it(self):
        (self.folder / "file").touch()
        text = self.log(GST_DEBUG="xpu*:WARNING", GST_XPU_CACHE_DIR=f"{self.folder}/file/cache")
        self.assertRegex(text, r" xpumodel .*the cache \S+/file/cache cannot be written: Not a directory")

    def test_it_is_silent_by_default(self):
        self.assertNotRegex(self.log(GST_DEBUG=""), r" xpu\w+ \S+\.c:")

    def test_tool_logs_too(self):
        done = support.run("gst-xpu-1.0", "check", support.save_dog_finder(self.folder)[0], GST_DEBUG="xpudecoder:INFO")
        self.assertIn("decoder=yolo, by its outputs", done.stderr)


if __name__ == "__main__":
    support.main()
