"""Finding and reading text, in a script whose symbols are bars of grey."""

import numpy as np
import staging
import support
from onnx.helper import make_node
from PIL import Image, ImageDraw
from staging import RAW, SIDE

SYMBOLS = ["a", '"', "#", "語", " "]
HEIGHT, STEP, WIDTH, SHADE = 8, 4, 64, 40
READER = f"decoder=text pad-value=0 {RAW}"


def write(text, gaps=1):
    """Each symbol is three steps wide, and a blank follows it."""
    shades = [shade for symbol in text for shade in [SHADE * (1 + SYMBOLS.index(symbol))] * 3 + [0] * gaps]
    return np.repeat([shades], HEIGHT, 0).repeat(STEP, 1).astype(float)


class TextTest(staging.TestCase):
    def reader(self, order=(0, 2, 1), last="Identity", shades=(0, 1, 2, 3, 4, 5), row=3, **settings):
        """The score of a symbol falls with the distance of a step's middle from its shade."""
        nodes = [
            make_node("Conv", ["x", "middle", "shades"], ["misses"], strides=[HEIGHT, STEP]),
            make_node("Abs", ["misses"], ["distances"]),
            make_node("Mul", ["distances", "fall"], ["scores"]),
            make_node("Squeeze", ["scores", "rows"], ["table"]),
            make_node("Transpose", ["table"], ["logits"], perm=order),
            make_node(last, ["logits"], ["y"]),
        ]
        middle = np.zeros((6, 3, HEIGHT, STEP), "f")
        middle[:, 0, row : row + 2, 1:3] = 0.25
        constants = {"middle": middle, "shades": -SHADE * np.float32(shades), "fall": np.float32(-0.1), "rows": [2]}
        return f"{self.model('reader', nodes, [1, 3, HEIGHT, WIDTH], constants, **settings)} {READER}"

    def alphabet(self, symbols):
        (self.folder / "keys.txt").write_text("\n".join(symbols) + "\n")
        return f"labels-file={self.folder}/keys.txt"

    def test_alphabet_in_the_metadata_shows_a_reader_and_a_long_line_is_read_in_pieces(self):
        reader = self.reader(last="Softmax", metadata={"character": "\n".join(SYMBOLS[:-1])})
        reader = reader.replace("decoder=text", "")
        for text in "aa#", 'a語 "##a"語 a#語語a"':
            frame = self.frames(f"xpuruntime max-batch-size=4 {self.source(write(text))} ! {reader}")[0]
            self.assertEqual(frame["text"], text)
            self.assertAlmostEqual(frame["text_confidence"], 0.965, delta=0.01)

    def test_orders_of_axes_activations_and_a_last_blank(self):
        source = self.source(write('"a語'))
        for reader, symbols in (
            (lambda: self.reader(order=(0, 1, 2)), SYMBOLS),
            (lambda: self.reader((2, 0, 1), "LogSoftmax", [1, 2, 3, 4, 5, 0]), [*SYMBOLS, "<blank>"]),
        ):
            frame = self.frames(f"{source} ! {reader()} {self.alphabet(symbols)}")[0]
            self.assertEqual((frame["text"], round(frame["text_confidence"], 2)), ('"a語', 0.96))

    def test_tool_prints_the_reading(self):
        self.reader(metadata={"character": "\n".join(SYMBOLS)})
        Image.fromarray(np.uint8(write("a#a#"))).save(self.folder / "line.png")
        settings = f"--picture={self.folder}/line.png", "--mean=0", "--std=1"
        done = support.run("gst-xpu-1.0", "check", self.folder / "reader.onnx", *settings)
        self.assertIn('result   "a#a#" 0.96', done.stdout, done.stderr)

    def test_alphabet_of_the_wrong_length(self):
        line = f"{self.source(write('a'))} ! {self.reader()} {self.alphabet('abc')}"
        self.assert_refused(line, "keys.txt: has an alphabet of 3 symbols, but the model scores 6 at each step")

    def test_track_keeps_its_most_confident_reading_and_the_overlay_draws_it(self):
        pictures = np.zeros((4, SIDE, SIDE))
        for picture, text, blur in zip(pictures[:3], ("a#", "#語", "aa"), (12, 0, 8), strict=True):
            picture[64:72, 32:64] = write(text) + blur * (write(text) > 0)
        source = f"{self.source(*pictures)} ! {self.finder([[32, 64, 64, 72, 0.9, 0]])}"
        reader = f"{self.reader()} {self.alphabet(SYMBOLS)} inference-region=roi-list"
        drawn = {}
        for tracker, texts in ("identity", ["a#", "#語", "aa", None]), ("xputrack min-hits=1", ["a#"] + ["#語"] * 3):
            overlay = (
                f"tee name=t ! queue ! xpuoverlay ! filesink async=false location={self.folder}/out.raw t. ! queue"
            )
            frames = self.frames(f"{source} ! {tracker} ! {reader} ! {overlay}")
            self.assertEqual([frame["objects"][0].get("text") for frame in frames], texts)
            drawn[tracker] = np.fromfile(self.folder / "out.raw", np.uint8).reshape(4, SIDE, SIDE, 4)[:, :62, :, :3]
        first, second, third, none = drawn["identity"]
        self.assertTrue((first != second).any() and (second != third).any() and (third != none).any())
        first, second, third, fourth = drawn["xputrack min-hits=1"]
        self.assertTrue((first != second).any() and (second == third).all() and (third == fourth).all())

    def read_plate(self, sightings, settings="", shrinks=0):
        """A sighting is a left edge, a text, and how far its shades are off. The first pixel tells the finder."""
        pictures = np.zeros((len(sightings), SIDE, SIDE, 3))
        for picture, (left, text, blur) in zip(pictures, sightings, strict=True):
            plate = write(text)
            picture[64:72, left : left + plate.shape[1], 0] = plate + blur * (plate > 0)
            picture[0, 0, 1:] = left, left + plate.shape[1]
        pictures[1:, 0, 0, 0] = shrinks
        nodes = [
            make_node("MaxPool", ["x"], ["most"], kernel_shape=[1, 1], strides=[SIDE, SIDE]),
            make_node("Flatten", ["most"], ["corner"]),
            make_node("MatMul", ["corner", "ends"], ["moves"]),
            make_node("Add", ["moves", "rows"], ["y"]),
        ]
        rows = np.float32([[[0, 64, 0, 72, 0.9, 0], [0] * 6]])
        ends = np.float32([[0, 1, 0, 0, 0, 0], [1, 0, 0, 0, 0, 0], [0, 0, 1, 0, 0, 0]])
        finder = self.finder([[0] * 6])
        self.model("finder", nodes, [1, 3, SIDE, SIDE], {"rows": rows, "ends": ends})
        reader = f"{self.reader()} {self.alphabet(SYMBOLS)} inference-region=roi-list {settings}"
        frames = self.frames(f"{self.source(*pictures)} ! {finder} ! xputrack min-hits=1 ! {reader}")
        return [frame["objects"][0].get("text") for frame in frames]

    def test_plate_that_the_edge_cuts_does_not_displace_its_whole_reading(self):
        passage = [(0, "#語a", 0), (20, "a#語a", 4), (42, "a#語a", 4), (62, "a#語a", 4), (80, "a#語", 0)]
        self.assertEqual(self.read_plate(passage), ["#語a"] + ["a#語a"] * 4)

    def test_track_keeps_its_reading_on_frames_that_the_reader_skips(self):
        self.assertEqual(self.read_plate([(20, "a#", 0)] * 3, "inference-interval=3"), ["a#"] * 3)

    def test_track_keeps_its_reading_when_it_gets_too_small_to_read(self):
        self.assertEqual(self.read_plate([(20, "a#", 0)] * 2, "min-object-size=8", shrinks=2), ["a#"] * 2)

    def test_line_that_cannot_be_read_is_tried_upside_down(self):
        """Here the lower half of a symbol is unreadable, and the reader looks at the upper one."""
        long = 'a語#"a#語'
        pictures = np.zeros((4, SIDE, SIDE))
        for picture, blur, turns in zip(pictures, (0, 0, 12, 18), (0, 2, 2, 0), strict=True):
            line = write(long)
            line[:4] += blur * (line[:4] > 0)
            line[4:] += 19 * (line[4:] > 0)
            picture[64:72, 8:120] = np.rot90(line, turns)
        reader = f"{self.reader(row=1)} {self.alphabet(SYMBOLS)} inference-region=roi-list threshold=0.6"
        finder = f"{self.finder([[8, 64, 120, 72, 0.9, 0], [8, 64, 120, 72, 0.8, 1]])} labels-file={self.folder}/kinds"
        (self.folder / "kinds").write_text("text\nplate\n")
        frames = self.frames(f"{self.source(*pictures)} ! {finder} ! {reader}")
        found = [[found.get("text") for found in frame["objects"]] for frame in frames]
        self.assertEqual(found, [[long, long], [long, None], [None, None], [None, None]])

    def line_finder(self, last="Sigmoid"):
        nodes = [make_node("ReduceMean", ["x"], ["grey"], axes=[1]), make_node(last, ["grey"], ["y"])]
        return f"{self.model('lines', nodes, [1, 3, SIDE, SIDE])} decoder=text-boxes mean=128 std=20"

    def assert_lines(self, frame, lines, tolerance):
        """A blob grows by 1.6 times its area over its perimeter."""
        self.assertEqual([found["label"] for found in frame["objects"]], ["text"] * len(lines))
        for found, (x, y, width, height, angle) in zip(frame["objects"], lines, strict=True):
            left, top, *size = found["box"]
            stairs = abs(np.sin(2 * angle)) * 2  # The corners of a slanted blob's cells stick out.
            width, height = width + stairs, height + stairs
            growth = 1.6 * width * height / (width + height)
            got = [left + size[0] / 2, top + size[1] / 2, *size, 30 * found.get("angle", 0)]
            np.testing.assert_allclose(got, [x, y, width + growth, height + growth, 30 * angle], atol=tolerance)

    def page(self, size, lines):
        picture = Image.new("L", (4 * size[0], 4 * size[1]))
        for x, y, width, height, angle in lines:
            c, s = np.cos(angle), np.sin(angle)
            corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * [width / 2, height / 2] @ [[c, s], [-s, c]]
            ImageDraw.Draw(picture).polygon([*map(tuple, 4 * (corners + [x, y]))], 255)
        return np.array(picture.reduce(4))

    def test_lines_are_oriented_boxes_in_reading_order(self):
        turned = [(30, 24, 40, 6, 0.35), (90, 46, 50, 6, 0.35), (50, 70, 70, 8, 0.35)]
        upright = [(30, 20, 40, 6, 0), (90, 19, 40, 6, 0), (110, 80, 50, 8, np.pi / 2)]
        speck = (10, 120, 20, 2, 0)
        pages = [self.page((SIDE, SIDE), [*lines, speck]) for lines in (turned, upright)]
        frames = self.frames(f"{self.source(*pages)} ! {self.line_finder()}")
        self.assert_lines(frames[0], turned, 1.5)
        self.assert_lines(frames[1], upright, 1)
        frames = self.frames(f"{self.source(np.rot90(pages[0]), tag='rotate-90')} ! {self.line_finder()}")
        self.assert_lines(frames[0], [(y, SIDE - x, w, h, angle - np.pi / 2) for x, y, w, h, angle in turned], 1.5)
        (frame,) = self.frames(f"{self.source(pages[0])} ! {self.line_finder()} max-detections=2")
        self.assertEqual((frame["truncated"], len(frame["objects"])), (True, 2))

    def test_column_is_read_from_the_top_however_the_frame_is_stored(self):
        page = np.zeros((SIDE, SIDE))
        page[30:90, 60:68] = np.linspace(160, 250, 60)[:, None]
        for tag, store in staging.STORED.items():
            with self.subTest(tag):
                line = f"{self.source(store(page), tag=tag)} ! {self.line_finder()} ! {self.mirror(32, 32)}"
                middle = staging.tensor_of(self.frames(line)[0]["objects"][0])[0, 0, 16, 4:28]
                self.assertGreater(np.diff(middle).min(), 2)

    def test_line_that_crosses_tiles_is_one(self):
        lines = [(170, 40, 280, 6, 0.1), (170, 70, 280, 6, 0.1)]
        frames = self.frames(f"{self.source(self.page((332, SIDE), lines))} ! {self.line_finder()} tiles=3x1")
        self.assert_lines(frames[0], lines, 4)

    def test_map_that_is_not_of_probabilities(self):
        line = f"{self.source(np.full((SIDE, SIDE), 255))} ! {self.line_finder('Relu')}"
        self.assert_refused(line, "decoder=text-boxes needs a map of probabilities")


if __name__ == "__main__":
    support.main()
