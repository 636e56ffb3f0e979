"""Shrinking, against Pillow."""

import re

import footage
import numpy as np
import scripted
import support
from footage import MODELS, noise, pillow
from onnx.helper import make_node
from PIL import Image

# Pillow rounds to whole levels after each of its two passes.
LEVELS = 1.1


class InferTest(footage.TestCase):
    def test_classifier_sees_no_bars_in_a_fine_mesh_at_4k(self):
        mesh = np.where((np.arange(3840) % 9 < 2) | (np.arange(2160) % 9 < 2)[:, None], 40, 200).astype(np.uint8)
        Image.fromarray(mesh).save(self.folder / "mesh.png", compress_level=1)
        nodes = [make_node("ReduceMean", ["x"], ["y"], axes=[2, 3], keepdims=0)]
        model = support.save_model(self.folder / "m.onnx", nodes, [1, 3, 224, 224])
        wanted = np.asarray(Image.fromarray(mesh).resize((398, 224), Image.BILINEAR), float)[:, 87:311]
        for options, is_filtered in ([], True), (["--antialias=false"], False):
            options += [f"--picture={self.folder}/mesh.png", f"--save-input={self.folder}/in.pb", "--mean=0", "--std=1"]
            done = support.run("gst-xpu-1.0", "check", model, "--decoder=classifier", *options)
            self.assertIn(f"antialias={str(is_filtered).lower()}", done.stdout, done.stderr)
            error = np.abs(support.load_tensor(self.folder / "in.pb") - wanted).max()
            self.assertTrue(error <= LEVELS if is_filtered else error > 50, error)

    def test_any_ratio(self):
        """Also one that shrinks a single axis, and one that shrinks none."""
        sizes = (17, 37), (32, 72), (211, 307), (5, 1500), (333, 9), (16, 100), (50, 36), (7, 11), (1, 1), (720, 1280)
        pictures = [noise(*size, grain=1 + min(size) // 100) for size in sizes]
        line = f"{self.join(map(self.stream, pictures))} ! {self.mirror(16, 36)} resize-mode=stretch"
        for picture, frame in zip(pictures, self.frames(line), strict=True):
            with self.subTest(picture.shape):
                self.assert_near(self.seen(frame, 16, 36), pillow(picture, 16, 36), LEVELS)

    def test_bars_and_picture_do_not_bleed_into_each_other(self):
        wide, high = noise(50, 225), noise(160, 120)
        line = f"{self.join(map(self.stream, (wide, high)))} ! {self.mirror(16, 36)} resize-mode=letterbox pad-value=99"
        wanted = np.full((2, 16, 36, 3), 99.0)
        wanted[0, 4:12], wanted[1, :, 12:24] = pillow(wide, 8, 36), pillow(high, 16, 12)
        self.assert_near(np.array([self.seen(frame, 16, 36) for frame in self.frames(line)]), wanted, LEVELS)

    def test_object_is_cut_out_and_then_filtered(self):
        boxes = (3, 5, 120, 70), (130, 90, 9, 100), (150, 11, 7, 5)
        rows = [[x / 2, y / 2, (x + w) / 2, (y + h) / 2, 0.9, 0] for x, y, w, h in boxes]
        finder = scripted.save(self.folder / "finder.onnx", {"y": np.tile(rows, (scripted.SHADES, 1, 1, 1))})
        picture = noise(256, 256)
        line = f"{self.stream(picture)} ! xpuinfer model-file={finder} ! {self.mirror(16, 36)} resize-mode=stretch"
        (frame,) = self.frames(f"{line} inference-region=roi-list")
        for found, (x, y, w, h) in zip(frame["objects"], boxes, strict=True):
            self.assert_near(self.seen(found, 16, 36), pillow(picture[y : y + h, x : x + w], 16, 36), LEVELS)

    def test_family_decides_unless_a_modelinfo_or_the_property_does(self):
        boxes, scores = scripted.detections(20, 2)
        queries = {"logits": scores[:, None], "pred_boxes": boxes[:, None]}
        detr, told = (scripted.save(self.folder / f"{name}.onnx", queries) for name in ("detr", "told"))
        (self.folder / "told.modelinfo").write_text("[modelinfo]\nversion=1.0\nxpu-version=1\nxpu-antialias=false")
        yolo = MODELS / "one-box.onnx"
        cases = {f"{yolo}": "false", f"{yolo} antialias=true": "true", f"{detr}": "true", f"{told}": "false"}
        cases |= {f"{told} antialias=true": "true", f"{detr} channel-order=bgr": "false"}
        lists = {"labels": scores.argmax(2)[:, None], "boxes": boxes[:, None], "scores": scores.max(2)[:, None]}
        cases[f"{scripted.save(self.folder / 'lists.onnx', lists)} decoder=detr"] = "false"
        elements = (f"xpuinfer name=i{i} model-file={case}" for i, case in enumerate(cases))
        done, _ = self.launch(" ! ".join(["videotestsrc num-buffers=0", *elements]))
        chosen = sorted(re.findall(r'"(i\d)".*xpu-setup.*antialias=\(string\)(\w+)', done.stdout))
        self.assertEqual([value for _, value in chosen], list(cases.values()), done.stderr)


class FilterTest(footage.TestCase):
    def test_any_ratio(self):
        pictures = [noise(*size) for size in ((46, 82), (90, 162), (400, 33), (20, 700))]
        line = f"{self.join(map(self.stream, pictures))} ! xpufilter ! video/x-raw,width=81,height=45"
        for picture, got in zip(pictures, self.pictures(line, [(45, 81)] * len(pictures)), strict=True):
            with self.subTest(picture.shape):
                self.assert_near(got, pillow(picture, 45, 81), 1)

    def test_4k_becomes_a_few_pixels(self):
        ramp = np.uint8(np.arange(3840) / 30 + np.arange(2160)[:, None] / 17)
        (got,) = self.pictures(f"{self.stream(ramp)} ! xpufilter ! video/x-raw,width=2,height=2", [(2, 2)])
        self.assert_near(got, pillow(np.dstack([ramp] * 3), 2, 2), 1)

    def test_thermal_picture_keeps_its_16_bits(self):
        levels = np.arange(40000, 40032, dtype="<u2")
        np.repeat(levels, 4 * 16).tofile(self.folder / "in")
        line = (
            f"filesrc location={self.folder}/in ! rawvideoparse format=gray16-le width=16 height=128 ! xpufilter"
            f" ! video/x-raw,format=GRAY16_LE,width=4,height=32 ! filesink location={self.folder}/out"
        )
        done = support.run("gst-launch-1.0", *line.split())
        self.assertEqual(done.returncode, 0, done.stderr)
        np.testing.assert_array_equal(np.fromfile(self.folder / "out", "<u2"), np.repeat(levels, 4))

    def test_subsampled_frame_is_filtered_as_its_rgb_is(self):
        source = f"{self.stream(noise(120, 200, grain=2) // 2 + 64)} ! xpufilter ! video/x-raw,format=NV12"
        (got,) = self.pictures(f"{source} ! xpufilter ! video/x-raw,width=30,height=22", [(22, 30)])
        picture = np.fromfile(self.folder / "0.rgba", np.uint8).reshape(120, 200, 4)
        self.assert_near(got, pillow(picture, 22, 30), 2)

    def test_chroma_has_no_steps_when_the_frame_shrinks_a_little(self):
        ramp = np.uint8([[[128, 128, 8 * y, 255]] * 8 for y in range(32)])
        source = f"{self.stream(ramp)} ! xpufilter ! video/x-raw,format=NV12"
        (got,) = self.pictures(f"{source} ! xpufilter ! video/x-raw,width=8,height=30", [(30, 8)])
        self.assert_near(got[2:-2], pillow(ramp, 30, 8)[2:-2], 2)

    def test_kernel_of_a_graph_gets_a_filtered_colour_and_can_still_read_the_frame(self):
        (self.folder / "k.glsl").write_text(
            "#pragma xpu in frame a\n#pragma xpu out frame b\n"
            "vec4 pixel(vec4 colour, ivec2 at) { return vec4(colour.rg, a_read(a_size() - 1 - at).b, 1.0); }"
        )
        (self.folder / "g.xpu").write_text("version 1\nframe output 0.2\nkernel k.glsl input output")
        picture = noise(50, 70)
        (got,) = self.pictures(f"{self.stream(picture)} ! xpufilter graph-file={self.folder}/g.xpu", [(10, 14)])
        self.assert_near(got, np.dstack([pillow(picture, 10, 14)[..., :2], picture[:-11:-1, :-15:-1, 2]]), 1)


if __name__ == "__main__":
    support.main()
