"""Frames from GStreamer's Vulkan elements give what the same frames give from system memory."""

import json
import os
import re

import support

MODELS = os.environ["XPU_TEST_MODELS"]
FILTER = f"xpufilter graph-file={MODELS}/gain.xpu params=p,gain=0.9"
UPLOAD = "vulkanupload ! video/x-raw(memory:VulkanImage) !"


class VulkanImageTest(support.TestCase):
    def play(self, pixels, middle, count=5):
        """Returns the bytes that reach the file, and the last statistics."""
        caps = f"video/x-raw,format={pixels},width=100,height=60"
        line = f"gst-launch-1.0 -m xpuruntime videotestsrc num-buffers={count} ! {caps}"
        done = support.run(*f"{line} ! {middle} filesink location={self.folder}/out".split())
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertEqual(re.findall(r"Validation Error.*\n.*", done.stdout + done.stderr), [])
        stats = [line for line in done.stdout.splitlines() if "xpu-stats" in line][-1].replace("\\", "")
        return (self.folder / "out").read_bytes(), stats

    def read_tensors(self):
        return [json.loads(line)["tensors"] for line in (self.folder / "lines").read_text().splitlines()]

    def test_one_copy_on_the_device(self):
        for pixels in "NV12", "BGRA":
            with self.subTest(pixels):
                frames, stats = self.play(pixels, f"{UPLOAD} {FILTER} !")
                self.assertEqual(frames, self.play(pixels, f"{FILTER} !")[0])
                self.assertIn(" memory-path=(string)vulkan-image", stats)
                self.assertIn("cpu-copied-bytes=(guint64)0", stats)
                self.assertLessEqual(int(re.search(r" imports=\(guint64\)(\d+)", stats)[1]), 3)

    def test_branches_of_a_tee_take_turns_with_an_image(self):
        """Otherwise two of them signal its semaphore with the same value, and the pipeline may hang."""
        branch = "t. ! queue ! xpufilter ! video/x-raw !"
        frames, _ = self.play("NV12", f"{UPLOAD} tee name=t {f'{branch} fakesink ' * 3} {branch}", 60)
        self.assertEqual(len(frames), 60 * 9000)

    def test_a_device_that_cannot_export_is_copied_from_and_counted(self):
        """vulkandownload starts first, and makes the device."""
        infer = f"xpuinfer model-file={MODELS}/identity.onnx decoder=none"
        lines = f"xpujson include-tensors=true location={self.folder}/lines"
        frames, stats = self.play("NV12", f"{UPLOAD} {infer} ! {lines} ! vulkandownload !")
        tensors = self.read_tensors()
        self.assertEqual(frames, self.play("NV12", f"{infer} ! {lines} !")[0])
        self.assertEqual(tensors, self.read_tensors())
        self.assertIn("a device that cannot export", stats)
        self.assertIn(f"cpu-copied-bytes=(guint64){5 * 9000}", stats)


if __name__ == "__main__":
    support.main()
