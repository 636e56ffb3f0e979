"""The manual's generated parts are current, its links lead somewhere, and its launch lines run."""

import contextlib
import re
import shlex
import shutil
import sys

import numpy as np
import support
from onnx.helper import make_node
from PIL import Image

DOCS = support.TOP / "docs"
PAGES = [
    page for pattern in ("*.md", "docs/*.md", "examples/*/README.md") for page in sorted(support.TOP.glob(pattern))
]
# What needs a camera, a screen or a port of its own gets a stand-in.
STAND_INS = {
    r"v4l2src|uridecodebin3 uri=\S+": "videotestsrc num-buffers=3 ! video/x-raw,format=YUY2,width=96,height=64",
    r"autovideosink|waylandsink|v4l2sink device=\S+": "fakevideosink sync=false",
    r"xpumqttsink( [\w-]+=\S+)*": "fakesink async=false",
    r"metrics-address=\S+": "",
    r"port=\d+": "port=0",
}


def launch_lines(page):
    lines = re.findall(r"(?m)^ *(?:\./dev exec )?(gst-launch-1\.0 .*)", page.read_text().replace("\\\n", " "))
    return [line for line in lines if "edge-detect.xpu" not in line]  # The NPU's suite has that graph.


def anchors(page):
    titles = re.findall(r"(?m)^#+ (.*)", (page / "README.md" if page.is_dir() else page).read_text())
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


class ManualTest(support.TestCase):
    def test_lists_every_operator(self):
        table = re.findall(r'\{"(\w+)", xpu_lower', (support.TOP / "gst-libs/gst/xpu/onnx/operators.c").read_text())
        section = (DOCS / "models.md").read_text().split("## Operators\n\n")[1].split("\n\n")[0]
        self.assertEqual(re.findall(r"\w+", section), table)

    def test_lists_every_property(self):
        done = support.run(sys.executable, support.TOP / "tools/dev/document_elements.py", "--check")
        self.assertEqual(done.returncode, 0, done.stderr)

    def test_links_lead_somewhere(self):
        for page in PAGES:
            for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
                with self.subTest(f"{page.name}: {path}#{anchor}"):
                    target = page.parent / path if path else page
                    self.assertTrue(target.exists() and (not anchor or anchor in anchors(target)))

    def make_files(self):
        """Small models of the kinds that the names suggest."""
        labels = ["person", "car", "dog", *map(str, range(3, 80))]
        (self.folder / "coco80.txt").write_text("\n".join(labels))
        rows = np.zeros((1, 84, 189), "f")
        rows[0, [0, 1, 2, 3, 4], 0] = rows[0, [0, 1, 2, 3, 5], 1] = 48, 48, 20, 20, 0.9
        fixed = [make_node("ReduceMin", ["x"], ["least"], keepdims=0), make_node("Min", ["least", "zero"], ["none"])]
        fixed.append(make_node("Add", ["rows", "none"], ["y"]))
        for name in "yolo11n", "yolo11s", "yolox_nano", "faces", "plates":
            metadata = {"names": str(dict(enumerate(labels)))}
            constants = {"rows": rows, "zero": np.float32(0)}
            support.save_model(self.folder / f"{name}.onnx", fixed, [1, 3, 96, 96], constants, metadata=metadata)
        for name, node in {
            "make": make_node("ReduceMean", ["x"], ["y"], axes=[2, 3], keepdims=0),
            "selfie": make_node("ReduceMean", ["x"], ["y"], axes=[1]),
            "depth": make_node("ReduceMax", ["x"], ["y"], axes=[1]),
            "espcn_x3": make_node("Relu", ["x"], ["y"]),
        }.items():
            support.save_model(self.folder / f"{name}.onnx", [node], [1, 3, 32, 32])
        scores = [make_node("ReduceMean", ["x"], ["z"], axes=[2, 3], keepdims=0), make_node("Softmax", ["z"], ["y"])]
        support.save_model(self.folder / "squeezenet.onnx", scores, [1, 3, 32, 32])
        self.make_cascades(fixed)
        shutil.copytree(support.TOP / "examples/graphs", self.folder, dirs_exist_ok=True)
        shutil.copy(support.TOP / "examples/events/door.zones", self.folder)
        Image.new("RGB", (96, 64), "teal").save(self.folder / "photo.jpg")
        clip = "videotestsrc num-buffers=3 ! video/x-raw,format=I420,width=96,height=64 ! jpegenc ! qtmux ! filesink"
        support.run("gst-launch-1.0", *clip.split(), f"location={self.folder}/clip.mp4")
        for name, stand_in in {
            "examples/demo/middle.zones": support.TOP / "examples/demo/middle.zones",
            "models/coco80.txt": self.folder / "coco80.txt",
            "models/detr-resnet-50.onnx": self.folder / "yolo11n.onnx",
            "models/yolox_nano.onnx": self.folder / "yolo11n.onnx",
            "results/sample.webm": self.folder / "clip.mp4",
        }.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(stand_in, self.folder / name)

    def make_cascades(self, fixed):
        """For the second models, and those whose size is open. `fixed` are the nodes of a constant table."""
        face = [[[8, 8, 40, 40, 0.9, 0, 16, 18, 32, 18, 24, 26, 18, 32, 30, 32], [0] * 16]]
        constants = {"rows": np.float32(face), "zero": np.float32(0)}
        support.save_model(self.folder / "yunet.onnx", fixed, [1, 3, "height", "width"], constants)
        (self.folder / "yunet.modelinfo").write_text("[modelinfo]\nversion=1.0\nxpu-version=1\nxpu-keypoints=5,2\n")
        for name in "arcface", "reid", "clip_image":
            shutil.copy(self.folder / "make.onnx", self.folder / f"{name}.onnx")
        shutil.copy(self.folder / "squeezenet.onnx", self.folder / "antispoof.onnx")
        shutil.copy(self.folder / "selfie.onnx", self.folder / "depth_anything.onnx")
        lines = [make_node("ReduceMax", ["x"], ["z"], axes=[1]), make_node("Sigmoid", ["z"], ["y"])]
        support.save_model(self.folder / "text_det.onnx", lines, [1, 3, 32, 32])
        steps = [make_node("ReduceMean", ["x"], ["y"], axes=[2], keepdims=0)]
        support.save_model(self.folder / "text_rec.onnx", steps, [1, 3, 48, 320])
        (self.folder / "alphabet.txt").write_text("a\nb\n")

    def test_launch_lines_run(self):
        self.make_files()
        self.enterContext(contextlib.chdir(self.folder))
        lines = [line for page in PAGES for line in launch_lines(page)]
        self.assertGreater(len(lines), 20)
        for line in lines:
            with self.subTest(line):
                for needs, stand_in in STAND_INS.items():
                    line = re.sub(needs, stand_in, line)
                done = support.run(*shlex.split(line))
                self.assertEqual(done.returncode, 0, done.stderr)
                self.assertIn("Got EOS", done.stdout)


if __name__ == "__main__":
    support.main()
