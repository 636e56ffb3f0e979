"""A picture that is stored in any of the eight ways gives what the upright one gives, stored in the same way."""

import json

import footage
import numpy as np
import scripted
import support
from footage import MODELS, noise, pillow
from onnx.helper import make_node
from PIL import Image
from scripted import SHADES, SIZE, pixels_of

# The last has no tag, after a stream that had one.
TAGS = [f"{flip}rotate-{angle}" for flip in ("", "flip-") for angle in (0, 90, 180, 270)] + [None]
# For what compiles a kernel for each. They have each of the three bits set and clear.
SOME_TAGS = ["rotate-0", "rotate-90", "flip-rotate-0", "flip-rotate-90"]
random = np.random.default_rng(1)


def store(upright, tag):
    """A player mirrors the stored picture, and then turns it clockwise."""
    turned = np.rot90(upright, int(tag.split("-")[-1]) // 90) if tag else upright
    return turned[:, ::-1] if tag and tag.startswith("flip") else turned


def store_point(point, size, tag):
    (x, y), (height, width) = point[:2], size
    for _ in range(int(tag.split("-")[-1]) // 90 if tag else 0):
        x, y, height, width = y, width - x, width, height
    return [width - x if tag and tag.startswith("flip") else x, y, *point[2:]]


def store_box(box, size, tag):
    corners = np.array([store_point(point, size, tag) for point in (box[:2], np.add(box[:2], box[2:]))])
    return [*corners.min(0), *np.ptp(corners, axis=0)]


def with_face(picture):
    """For faces.onnx, which finds what is red and not blue."""
    picture = picture // 4 | np.uint8([0, 0, 0, 255])
    picture[40:64, 16:36, 0] = 255
    return picture


def save_photo(path, upright):
    exif = Image.Exif()
    exif[274] = 6  # rotate-90
    Image.fromarray(store(upright[..., :3], "rotate-90")).save(path, exif=exif, quality=100)
    return path


class TestCase(footage.TestCase):
    def all_ways(self, picture, tags=TAGS):
        return self.join(self.stream(store(picture, tag), tag) for tag in tags)

    def assert_turned_alike(self, picture, elements, size, levels, tags=SOME_TAGS):
        """Returns the upright result, which has this size."""
        sizes = [store(np.empty(size), tag).shape for tag in tags]
        results = self.pictures(f"{self.all_ways(picture, tags)} ! {elements}", sizes)
        for tag, got in zip(tags, results, strict=True):
            with self.subTest(tag):
                self.assert_near(got, store(results[0], tag), levels)
        return results[0]


class InferTest(TestCase):
    def test_model_sees_the_upright_picture_with_square_pixels(self):
        picture = noise(48, 18)  # shown as 36x48
        streams = [
            self.stream(stored := store(picture, tag), tag, "2/1" if stored.shape == picture.shape else "1/2")
            for tag in TAGS
        ]
        for antialias in "true", "false":
            line = f"{self.join(streams)} ! {self.mirror(16, 36)} resize-mode=letterbox-top-left antialias={antialias}"
            seen = [self.seen(frame, 16, 36) for frame in self.frames(line)]
            for tag, got in zip(TAGS, seen, strict=True):
                with self.subTest(tag, antialias=antialias):
                    self.assert_near(got, seen[0], 0.1)
            self.assertEqual((seen[0][:, 11].all(), seen[0][:, 12:].any()), (True, False))

    def test_videoflip_before_it_leaves_nothing_to_turn(self):
        picture = noise(16, 36)
        frames = self.frames(f"{self.all_ways(picture)} ! videoflip video-direction=auto ! {self.mirror(16, 36)}")
        self.assert_near(np.array([self.seen(frame, 16, 36) for frame in frames]), picture, 0.1)
        self.assertEqual(len(frames), len(TAGS))

    def test_second_model_gets_the_object_upright(self):
        picture = with_face(noise(128, 64))
        line = f"{self.all_ways(picture)} ! xpuinfer model-file={MODELS}/faces.onnx ! {self.mirror(12, 10)}"
        for tag, frame in zip(TAGS, self.frames(f"{line} inference-region=roi-list"), strict=True):
            with self.subTest(tag):
                (face,) = frame["objects"]
                self.assertEqual(face["box"], store_box([16, 40, 20, 24], (128, 64), tag))
                self.assert_near(self.seen(face, 12, 10), pillow(picture[40:64, 16:36], 12, 10), 1.1)

    def infer(self, name, outputs, **settings):
        outputs = {key: np.stack([value] * SHADES) for key, value in outputs.items()}
        return f"xpuinfer model-file={scripted.save(self.folder / f'{name}.onnx', outputs, **settings)}"

    @support.from_1_26
    def test_keypoints_and_masks_are_in_the_stored_frame(self):
        size, rows = (128, 256), np.array([[[10, 40, 41, 62, 0.9, 0]] + [[0] * 6]])
        points, weights = random.uniform(0, SIZE, (1, 2, 6)), np.ones((1, 2, 1))
        elements = (
            self.infer("pose", {"y": np.dstack([rows, points])}, metadata={"task": "pose", "kpt_shape": "[2, 3]"}),
            self.infer("masks", {"a": np.dstack([rows, weights]), "b": random.normal(size=(1, 1, 32, 32))}),
            self.infer("regions", {"y": random.integers(0, 4, (1, SIZE, SIZE))}) + " resize-mode=letterbox",
        )
        frames = self.frames(" ! ".join([self.all_ways(noise(*size)), *elements]))
        pose, masked = frames[0]["objects"]
        for tag, frame in zip(TAGS, frames, strict=True):
            with self.subTest(tag):
                self.assertEqual(frame["objects"][0]["box"], store_box([20, 16, 62, 44], size, tag))
                wanted = [store_point(point, size, tag) for point in pose["keypoints"]]
                np.testing.assert_allclose(frame["objects"][0]["keypoints"], wanted, atol=0.02)
                for got, upright in (frame["objects"][1]["mask"], masked["mask"]), (frame["mask"], frames[0]["mask"]):
                    self.assertEqual(got["box"], store_box(upright["box"], size, tag))
                    np.testing.assert_array_equal(pixels_of(got), store(pixels_of(upright), tag))

    @support.from_1_26
    def test_boxes_in_tensors_for_other_decoders_are_in_the_stored_frame(self):
        size, box = (128, 256), [32, 16, 64, 8]
        yolo = self.infer("yolo", {"y": np.tile([[[32.0], [20], [32], [8], [1]]], 336)})
        ssd = self.infer("ssd", {"detection_boxes": np.array([[[16, 16, 24, 48]]]) / SIZE})
        info = "[modelinfo]\nversion=1.0\ngroup-id=yolo-v8-out\n[y]\nid=yolo-v8-out\ntype=float32\ndims=1,5,336"
        (self.folder / "yolo.modelinfo").write_text(info)
        frames = self.frames(f"{self.all_ways(noise(*size))} ! {yolo} decoder=none ! {ssd} decoder=none")
        for tag, frame in zip(TAGS, frames, strict=True):
            with self.subTest(tag):
                corners, centres = sorted((tensor["data"] for tensor in frame["tensors"]), key=len)
                x, y, width, height = store_box(box, size, tag)
                np.testing.assert_allclose(centres[: 4 * 336 : 336], [x + width / 2, y + height / 2, width, height])
                sides = [frame["height"], frame["width"]] * 2
                np.testing.assert_allclose(np.multiply(corners, sides), [y, x, y + height, x + width], atol=1e-3)

    def test_tool_reads_a_photo_s_exif(self):
        photo = save_photo(self.folder / "p.jpg", with_face(noise(128, 64)))
        options = f"--picture={photo}", f"--save-input={self.folder}/in.pb", "--json", "--resize-mode=crop"
        done = support.run("gst-xpu-1.0", "check", MODELS / "faces.onnx", *options)
        self.assertEqual(np.argwhere(support.load_tensor(self.folder / "in.pb")[0, 0] > 0.9)[0].tolist(), [8, 16])
        # This one's box is wider than high in its input, whatever it sees.
        done = support.run("gst-xpu-1.0", "check", MODELS / "one-box.onnx", *options)
        (found,) = json.loads(done.stdout)["result"]["objects"]
        self.assertEqual(found["box"], store_box([22, 56, 20, 16], (128, 64), "rotate-90"))


class OverlayTest(TestCase):
    def test_captions_are_upright_for_the_viewer(self):
        picture = with_face(noise(128, 64))
        line = f"xpuinfer model-file={MODELS}/faces.onnx ! xpuoverlay"
        drawn = self.assert_turned_alike(picture, line, (128, 64), 1, TAGS)
        self.assertTrue((drawn != picture)[39, 20:30].any(1).all())

    def test_face_in_a_portrait_clip_is_hidden(self):
        picture = with_face(noise(128, 64))
        line = f"xpuinfer model-file={MODELS}/one-box.onnx ! xpuoverlay style=blur margin=0 hold-time=0"
        line = f"{self.all_ways(picture, ['rotate-90'])} ! {line} ! videoflip video-direction=auto"
        (shown,) = self.pictures(line, [(128, 64)])
        rows, columns = np.nonzero((shown != picture).any(2))
        # The box is 40x32 at 12,48, and fades over 3 pixels.
        np.testing.assert_allclose([columns.min(), rows.min(), columns.max(), rows.max()], [9, 45, 54, 82], atol=1)


class FilterTest(TestCase):
    def test_model_sees_the_upright_picture(self):
        """It smears towards one corner, and doubles only the width."""
        weights = np.eye(3, dtype="f")[..., None, None] * np.float32([[0.4, 0.1, 0], [0.2, 0, 0.3]])
        nodes = [make_node("ConvTranspose", ["x", "w"], ["y"], strides=[1, 2], pads=[0, 0, 1, 1])]
        model = support.save_model(self.folder / "m.onnx", nodes, [1, 3, "h", "w"], {"w": weights})
        self.assert_turned_alike(noise(21, 13), f"xpufilter model-file={model}", (21, 26), 1, SOME_TAGS[:3])

    def test_background_is_replaced_by_an_upright_and_filtered_photo(self):
        """The matte is the top left of the input. The photo is grey, since jpegdec subsamples colours."""
        matte = np.pad(np.ones((1, 1, 4, 4), "f"), [(0, 0), (0, 0), (0, 4), (0, 4)])
        nodes = [make_node("ReduceMin", ["x"], ["least"], axes=[1]), make_node("Min", ["least", "matte"], ["y"])]
        model = support.save_model(self.folder / "m.onnx", nodes, [1, 3, 8, 8], {"matte": matte})
        beach, white = noise(160, 80)[..., [0, 0, 0]], np.full((32, 16, 4), 255, np.uint8)
        line = f"xpufilter model-file={model} effect=background-replace"
        line += f" background-file={save_photo(self.folder / 'beach.jpg', beach)}"
        got = self.assert_turned_alike(white, line, (32, 16), 1, SOME_TAGS[:2])
        self.assert_near(got[:12, :6], white[:12, :6], 0)
        self.assert_near(got[20:], pillow(beach, 32, 16)[20:], 3)
        # With pixels twice as high as wide, the frame shows the middle half of the photo's width.
        (narrow,) = self.pictures(f"{self.stream(store(white, 'rotate-90'), 'rotate-90', '2/1')} ! {line}", [(16, 32)])
        self.assert_near(np.rot90(narrow, -1)[20:], pillow(np.uint8(pillow(beach, 32, 16)), 32, 32)[20:, 8:24], 3)

    def write_graph(self):
        (self.folder / "k.glsl").write_text(
            "#pragma xpu in frame a\n#pragma xpu out frame b\nvec4 pixel(vec4 colour, ivec2 at) {\n"
            "return vec4(colour.r, a_read(at + ivec2(3, 1)).g, a_sample(vec2(at) * vec2(a_size()) / 40.0).b, 1.0); }"
        )
        (self.folder / "g.xpu").write_text("version 1\nframe output 0.5\nkernel k.glsl input output")
        return f"graph-file={self.folder}/g.xpu"

    def test_kernels_see_the_upright_picture_also_before_a_model(self):
        picture = noise(32, 72)
        made = self.assert_turned_alike(picture, f"xpufilter {self.write_graph()}", (16, 36), 1)
        self.assert_near(made[..., 1:2], picture[1:17, 3:39, 1:2], 0)
        line = f"{self.all_ways(picture, SOME_TAGS[:2])} ! {self.mirror(16, 36)} {self.write_graph()}"
        upright, turned = (self.seen(frame, 16, 36) for frame in self.frames(line))
        self.assert_near(np.array([upright, turned]), made, 1)


if __name__ == "__main__":
    support.main()
