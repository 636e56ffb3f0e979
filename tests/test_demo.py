"""The demo's launch line decodes each kind of picture. CI runs the whole demo, which needs its detector."""

import sys

import support
from PIL import Image

sys.path.append(str(support.TOP / "examples/demo"))
import demo  # noqa: E402

SIDE = 32
WIDE_LUMA, TALL_LUMA = b"\x03\x01\x21", b"\x03\x01\x12"  # in a JPEG's frame header


class DemoTest(support.TestCase):
    def test_each_kind_of_picture_gives_a_frame(self):
        demo.Gst.init([])
        white = Image.new("RGB", (SIDE, SIDE), "white")
        white.save(self.folder / "plain.png")
        white.save(self.folder / "plain.jpg", subsampling="4:2:2")
        white.convert("L").save(self.folder / "grey.jpg", subsampling="4:2:0")
        # 4:4:0, as a camera's photograph is once it has been turned without loss.
        plain = (self.folder / "plain.jpg").read_bytes()
        self.assertEqual(plain.count(WIDE_LUMA), 1)
        (self.folder / "turned.jpg").write_bytes(plain.replace(WIDE_LUMA, TALL_LUMA))
        for name in "plain.png", "plain.jpg", "grey.jpg", "turned.jpg":
            with self.subTest(name):
                raw = self.folder / f"{name}.raw"
                words = demo.describe_pipeline(demo.inspect(str(self.folder / name)), raw, raw)
                rest = "video/x-raw,format=RGBA", "!", "filesink", f"location={raw}"
                done = support.run("gst-launch-1.0", *words[: words.index("xpuinfer")], *rest)
                self.assertEqual(done.returncode, 0, done.stderr)
                self.assertEqual(raw.stat().st_size, 4 * SIDE * SIDE)
                self.assertGreater(min(raw.read_bytes()), 250)


if __name__ == "__main__":
    support.main()
