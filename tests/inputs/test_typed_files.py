"""Labels and .modelinfo files as people type them. tests/check/labels.c has the forms of labels one by one."""

import numpy as np
import support
import tiny
from tiny import WHITE

NAMES = "person", "cat", "dog"
LINES = "\n".join(NAMES)


class TypedFileTest(tiny.TestCase):
    def labels(self, text):
        (self.folder / "labels.txt").write_text(text)
        return f"labels-file={self.folder}/labels.txt"

    def scorer(self):
        text = "(float[1, 3, 8, 8] x) => (float[1, 3] y)"
        return self.save(text + "{ mean = ReduceMean <axes = [2, 3], keepdims = 0> (x) y = Softmax(mean) }")

    def test_class_number_finds_its_label_or_the_line_is_named(self):
        """An end-to-end detector does not show how many classes it has, so no count catches a slip."""
        rows = np.zeros((1, 100, 6), "f")
        rows[0, 0] = 8, 8, 40, 40, 0.9, 2
        text = "(float[1, 3, 64, 64] x) => (float[1, 100, 6] y)"
        model = self.save(
            text + "{ a = ReduceMin <keepdims = 0> (x) b = Mul(a, k) y = Add(b, rows) }", rows=rows, k=1e-9
        )
        for labels in (
            f"# COCO classes\n{LINES}",
            "id,name\n" + "".join(f'"{i}","{name}"\n' for i, name in enumerate(NAMES)),
            "".join(f'item {{\n  id: {i}\n  name: "{name}"\n}}\n' for i, name in enumerate(NAMES)),
            ";".join(NAMES),
        ):
            (frame,) = self.frames(f"{WHITE} ! xpuinfer model-file={model} decoder=yolo {self.labels(labels)}")
            self.assertEqual([found["label"] for found in frame["objects"]], ["dog"], labels)
        log = self.log_of(model, "decoder=yolo " + self.labels(f"name\n{LINES}"))
        self.assertIn("labels.txt: line 1 looks like a heading", log)

    def test_count_of_classes_tells_a_heading_from_a_label(self):
        model = self.scorer()
        self.assertIn("line 1 looks like a heading", self.log_of(model, self.labels(f"name\n{LINES}")))
        labels = self.labels("name\naddress\nphoto")
        (frame,) = self.frames(f"{WHITE} ! xpuinfer model-file={model} {labels}")
        self.assertEqual(frame["classes"][0]["label"], "photo")

    def test_modelinfo_with_comments_quotes_and_brackets(self):
        model = self.scorer()
        for lines in (
            ("; mine", "// too", "xpu-mean = 10  # measured", 'xpu-std="20"', "author=me", "licence=MIT"),
            ("xpu-mean=[10, 10, 10]", "xpu-std\u00a0=\u00a0(20, 20, 20) ; all alike", "xpu-channel-order=BGR"),
            ("[y]", "dir=output", "ranges=0,1", "[x] # the picture", "ranges=-0.5,12.25 ; -0.5,12.25 ; -0.5,12.25"),
        ):
            self.modelinfo(*lines)
            self.assertEqual(self.chosen(model, ""), (10, 20, "the settings"), lines)

    def test_modelinfo_slip_names_its_line(self):
        model = self.scorer()
        for line, message in (
            ("mean=0", "line 4: mean is not a key. Write xpu-mean"),
            ("XPU_Std=1", "line 4: XPU_Std is not a key. Write xpu-std"),
            ("xpu-maen=0", "xpu-maen is none of the settings, .* .line 4"),
            ("labels=coco.txt", "line 4: labels is not a key. Write xpu-labels-file"),
            ("[x]\nrange=0,255", "line 5: range is not a key. Write ranges"),
            ("[y]\ndims_order=col-major", "line 5: dims_order is not a key. Write dims-order"),
            ("[x]\nxpu-mean=0", "has xpu-mean in .* .line 5"),
            ("xpu-mean: 0", "line 4 is not KEY=VALUE"),
            ("xpu-mean=127,5", 'xpu-mean is "127,5", but must be one number.* .line 4'),
            ("xpu-input-size=640,480", 'xpu-input-size is "640,480", but must be WIDTHxHEIGHT.* .line 4'),
        ):
            self.modelinfo(line)
            self.assertRegex(self.log_of(model, ""), f"m.modelinfo: {message}")
        (self.folder / "m.modelinfo").write_text("[ModelInfo]\nversion=1.0\n")
        self.assertIn("line 2 is in [ModelInfo], which must be written [modelinfo]", self.log_of(model, ""))


if __name__ == "__main__":
    support.main()
