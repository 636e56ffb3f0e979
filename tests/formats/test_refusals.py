"""What decoders give is taken, and what is not taken gets an error from our element, whichever way it comes."""

import os
from pathlib import Path

import support

INFER = f"xpuinfer name=ours model-file={Path(os.environ['XPU_TEST_MODELS']) / 'one-box.onnx'}"
SOURCE = "videotestsrc num-buffers=3"
SIZE = "width=64,height=64,framerate=30/1"


def has_elements(*names):
    return all(support.run("gst-inspect-1.0", "--exists", name).returncode == 0 for name in names)


class RefusalTest(support.TestCase):
    def encode(self, pixels, encoder):
        clip = self.folder / "clip.mkv"
        line = f"{SOURCE} ! video/x-raw,format={pixels},{SIZE} ! {encoder} ! matroskamux ! filesink location={clip}"
        self.assertEqual(support.run("gst-launch-1.0", *line.split()).returncode, 0)
        return f"filesrc location={clip}"

    def assert_named(self, line, message):
        with self.subTest(line):
            done, _ = self.launch(line)
            self.assertGreater(done.returncode, 0)
            self.assertRegex(done.stderr, rf"\AERROR: from element \S+:ours: .*{message}")
            self.assertEqual(done.stderr.count(":ours: "), 1, done.stderr)

    def assert_taken(self, line, count=3):
        with self.subTest(line):
            self.assertEqual([len(frame["objects"]) for frame in self.frames(line)], [1] * count)

    def test_caps_of_a_source(self):
        message = "format YUV9 is not supported. Put videoconvert in front of ours"
        caps = f"video/x-raw,format=YUV9,{SIZE}"
        self.assert_named(f"{SOURCE} ! {caps} ! {INFER} ! xpuoverlay", message)
        self.assert_named(f"{SOURCE} ! {caps} ! queue ! xpufilter name=ours", message)
        self.assert_named(f"{SOURCE} ! {caps} ! videoscale ! tee ! xpuoverlay name=ours", message)

    def test_converter_still_converts(self):
        source = f"{SOURCE} ! video/x-raw,format=YUV9,{SIZE}"
        self.assert_taken(f"{source} ! videoconvert ! {INFER}")
        self.assert_taken(f"{source} ! videoconvert ! queue ! xpufilter ! {INFER}")
        self.assert_taken(f"{SOURCE} ! video/x-raw,format={{YUV9,NV16}},{SIZE} ! {INFER}")

    def test_alternate_fields_pass_through_all_elements(self):
        fields = "interlace field-pattern=2:2 ! video/x-raw(format:Interlaced)"
        line = f"{SOURCE} ! video/x-raw,format=NV12,{SIZE} ! {fields} ! xpufilter ! {INFER} ! xpuoverlay"
        self.assert_taken(line, 6)

    def test_output_that_is_only_read(self):
        line = f"{SOURCE} ! xpufilter name=ours ! video/x-raw,format=NV12_4L4"
        self.assert_named(line, "format NV12_4L4 .* cannot be written. Put videoconvert after ours")

    def test_output_in_memory_that_is_only_read(self):
        line = f"{SOURCE} ! xpufilter name=ours ! video/x-raw(memory:VulkanImage)"
        self.assert_named(line, "asks for memory:VulkanImage, which cannot be written. Put an element that uploads")

    if has_elements("autovideoconvert"):

        def test_converter_that_answers_by_asking_downstream(self):
            self.assert_taken(f"{SOURCE} ! video/x-raw,format=YUV9,{SIZE} ! autovideoconvert ! {INFER} ! xpuoverlay")

    if has_elements("avenc_ffv1", "avdec_ffv1"):

        def test_decoder_with_another_format(self):
            clip = self.encode("Y41B", "avenc_ffv1")
            for decoder in "decodebin", "decodebin3":
                self.assert_named(f"{clip} ! {decoder} ! {INFER}", "format Y41B is not supported")
                self.assert_named(f"{clip} ! {decoder} ! queue ! videoscale ! {INFER}", "format Y41B is not supported")
                self.assert_taken(f"{clip} ! {decoder} ! videoconvert ! {INFER}")

    if has_elements("x265enc", "avdec_h265"):

        def test_ten_bit_hevc(self):
            clip = self.encode("I420_10LE", "x265enc log-level=0 speed-preset=ultrafast ! h265parse")
            for decoder in "decodebin", "decodebin3":
                self.assert_taken(f"{clip} ! {decoder} ! {INFER}")


if __name__ == "__main__":
    support.main()
