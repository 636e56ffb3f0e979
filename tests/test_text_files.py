"""A model's companions as editors save them, in a folder with spaces and accents, under a decimal-comma locale."""

import json
import os
import shutil
from pathlib import Path

import support

MODELS = Path(os.environ["XPU_TEST_MODELS"])
# The encoding, and what ends each line.
WAYS = ("utf-8", "\n"), ("utf-8-sig", " \t\r\n\r\n"), ("utf-16", "\r\n"), ("utf-32", "\r")
RED = "videotestsrc", "num-buffers=1", "pattern=red", "!", "video/x-raw,format=RGBA,width=8,height=8", "!"


class TextFileTest(support.TestCase):
    def setUp(self):
        super().setUp()
        self.folder /= "caméra d'entrée 犬"
        self.folder.mkdir()

    def results(self, files, *elements):
        """The pipeline's file "out", for each way of saving the files."""
        for encoding, ending in WAYS:
            for name, text in files.items():
                (self.folder / name).write_bytes(text.replace("\n", ending).encode(encoding))
            done = support.run("gst-launch-1.0", *RED, *elements, LC_ALL="de_DE.UTF-8")
            self.assertEqual(done.returncode, 0, f"{encoding}: {done.stderr}")
            yield (self.folder / "out").read_bytes()

    def test_modelinfo_and_labels(self):
        shutil.copy(MODELS / "colours.onnx", self.folder / "modèle 1.onnx")
        files = {
            "modèle 1.modelinfo": "# Couleurs\n[modelinfo]\nversion=1.0\nxpu-version=1.0\nxpu-activation=none\n"
            "xpu-labels-file=mes étiquettes.yaml\n[x]\nranges=0.25,0.75\n",
            "mes étiquettes.yaml": "names:\n  0: rouge foncé\n  1: 緑\n  2: синий\n",
        }
        infer = "xpuinfer", f'model-file="{self.folder}/modèle 1.onnx"', "threshold=0.1", "!"
        for line in self.results(files, *infer, "xpujson", f'location="{self.folder}/out"', "!", "fakesink"):
            classes = {found["label"]: found["confidence"] for found in json.loads(line)["classes"]}
            self.assertEqual(classes, {"rouge foncé": 0.75, "緑": 0.25, "синий": 0.25})

    def test_graph_and_kernel(self):
        files = {
            "g.xpu": "# À moitié\nversion\u00a01\nkernel\u00a0'gain réglé.glsl' input output gain=0.4\n",
            "gain réglé.glsl": (MODELS / "gain.glsl").read_text().replace(" ", "\u00a0"),
        }
        line = "xpufilter", f'graph-file="{self.folder}/g.xpu"', "!", "video/x-raw,format=RGB", "!"
        for pixels in self.results(files, *line, "filesink", f'location="{self.folder}/out"'):
            self.assertEqual(pixels, bytes([102, 0, 0] * 64))


if __name__ == "__main__":
    support.main()
