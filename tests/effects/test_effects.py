"""A matte that is steady and follows the subject's edge, and a depth map in colours."""

import numpy as np
import support
from onnx.helper import make_node
from PIL import Image

WIDTH, HEIGHT = 192, 128
SUBJECT, WALL = np.array([220, 60, 100]), np.array([40, 200, 100])
DARKEST, LIGHTEST = [10, 10, 50], [250, 250, 170]
OWN = "smooth-matte=false refine-matte=false"


def disc(centre):
    """How much of each pixel it covers."""
    y, x = np.mgrid[:HEIGHT, :WIDTH]
    return (40.5 - np.hypot(x - centre, y - HEIGHT / 2)).clip(0, 1)


def scene(centre, blue=0):
    return disc(centre)[..., None] * (SUBJECT - WALL) + WALL + [0, 0, blue]


class TestCase(support.TestCase):
    def line(self, pictures, settings):
        np.uint8(np.round(pictures)).tofile(self.folder / "in.raw")
        parse = f"rawvideoparse format=rgb width={WIDTH} height={HEIGHT}"
        return f"filesrc location={self.folder}/in.raw ! {parse} ! xpufilter model-file={self.model} std=255 {settings}"

    def filtered(self, pictures, settings):
        line = f"{self.line(pictures, settings)} ! video/x-raw,format=RGBA ! filesink location={self.folder}/out.raw"
        done = support.run("gst-launch-1.0", *line.split())
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertNotIn("m.onnx", done.stdout + done.stderr)
        return np.fromfile(self.folder / "out.raw", np.uint8).reshape(-1, HEIGHT, WIDTH, 4).astype(float)


class MatteTest(TestCase):
    def setUp(self):
        """The model finds what is red, with a soft halo round it, and that swells with a trace of blue."""
        super().setUp()
        nodes = [
            make_node("Conv", ["x", "w", "b"], ["logit"], pads=[0] * 4),
            make_node("AveragePool", ["logit"], ["soft"], kernel_shape=[5, 5], pads=[2] * 4),
            make_node("Sigmoid", ["soft"], ["y"]),
        ]
        weights = np.float32([30, 0, 60]).reshape(1, 3, 1, 1)
        constants = {"w": weights, "b": -weights.ravel() @ np.float32([[90], [0], [100]]) / 255}
        self.model = support.save_model(self.folder / "m.onnx", nodes, [1, 3, HEIGHT // 4, WIDTH // 4], constants)

    def alphas(self, pictures, settings=""):
        return self.filtered(pictures, f"effect=alpha {settings}")[..., 3] / 255

    def test_edge_is_the_subject_s_and_leaves_no_halo(self):
        own, refined = (abs(self.alphas([scene(80)], settings)[0] - disc(80)) for settings in (OWN, ""))
        self.assertGreater((own > 0.5).sum(), 800)
        self.assertLess((refined > 0.5).sum(), 10)
        self.assertLess(refined.sum(), own.sum() / 8)
        Image.new("RGB", (WIDTH, HEIGHT)).save(self.folder / "night.png")
        replace = f"effect=background-replace background-file={self.folder}/night.png"
        (replaced,) = self.filtered([scene(80)], replace)
        self.assertLess(replaced[..., 1].max(), SUBJECT[1] + 20)  # The wall's green is gone from the edge too.

    def test_still_subject_does_not_flicker_and_a_moving_one_does_not_trail(self):
        centres = [60] * 8 + [61, 62, 64, 68, 76, 92, 124]
        pictures = [scene(centre, 3 * (-1) ** i) for i, centre in enumerate(centres)]
        own, smoothed = self.alphas(pictures, OWN), self.alphas(pictures, "refine-matte=false")
        before, after = (abs(np.diff(alphas[:8], axis=0)).sum() for alphas in (own, smoothed))
        self.assertGreater(before, 1000)
        self.assertLess(after, before / 4)
        np.testing.assert_allclose(smoothed[0], own[0], atol=0.005)
        for alpha, centre in zip(self.alphas(pictures), centres, strict=True):
            self.assertLess((abs(alpha - disc(centre)) > 0.5).sum(), 20, centre)

    def test_model_s_matte_stays_where_colours_do_not_tell(self):
        matte = np.pad(np.ones((1, 1, 32, 20), "f"), [(0, 0)] * 3 + [(0, 28)])
        nodes = [make_node("ReduceMin", ["x"], ["least"], axes=[1]), make_node("Min", ["least", "matte"], ["y"])]
        self.model = support.save_model(self.folder / "m.onnx", nodes, [1, 3, 32, 48], {"matte": matte})
        row = np.interp(np.arange(WIDTH), [77.5, 81.5], [1, 0])
        np.testing.assert_allclose(self.alphas(np.full((1, HEIGHT, WIDTH, 3), 255))[0, 64], row, atol=0.005)


class DepthTest(TestCase):
    def setUp(self):
        """The map is 4000 times the red, less 500. It is no number where there is no green."""
        super().setUp()
        nodes = [
            make_node("Split", ["x"], ["red", "green", "blue"], axis=1),
            make_node("Mul", ["red", "gain"], ["scaled"]),
            make_node("Div", ["scaled", "green"], ["far"]),
            make_node("Sub", ["far", "offset"], ["y"]),
        ]
        constants = {"gain": np.float32(4000), "offset": np.float32(500)}
        self.model = support.save_model(self.folder / "m.onnx", nodes, [1, 3, 64, 96], constants)

    def ramp(self, low, high):
        picture = np.full((HEIGHT, WIDTH, 3), 255.0)
        picture[..., 0] = np.linspace(low, high, WIDTH)
        return picture

    def test_range_ignores_specks_and_follows_the_scene_smoothly(self):
        specked = self.ramp(20, 120)
        specked[:8, :8, 0], specked[-16:, -16:] = 255, 0
        frames = self.filtered([self.ramp(20, 120), specked] + [self.ramp(20, 70)] * 70, "effect=depth")[..., :3]
        rows = frames[:, HEIGHT // 2]
        np.testing.assert_allclose(rows[0, [0, -1]], [DARKEST, LIGHTEST], atol=1)
        self.assertGreater(np.diff(rows[0, 8:-8:4] @ [0.3, 0.6, 0.1]).min(), 0)
        np.testing.assert_allclose(rows[1], rows[0], atol=2)
        np.testing.assert_allclose(frames[1, [2, -2], [2, -2]], [LIGHTEST, [0, 0, 0]], atol=1)
        np.testing.assert_allclose(rows[2, -1], rows[0, WIDTH // 2], atol=16)  # That depth has kept its colour.
        self.assertLess(abs(np.diff(rows[2:], axis=0)).max(), 16)
        np.testing.assert_allclose(rows[-1], rows[0], atol=16)

    def test_letterbox_s_bars_are_no_part_of_the_range(self):
        settings = "effect=depth input-size=96x96 resize-mode=letterbox pad-value=255"
        (frame,) = self.filtered([self.ramp(20, 120)], settings)
        np.testing.assert_allclose(frame[HEIGHT // 2, [0, -1], :3], [DARKEST, LIGHTEST], atol=1)

    def test_fixed_range_and_strength(self):
        picture, std = self.ramp(0, 102), 255 / 4000
        (frame,) = self.filtered([picture], f"effect=depth output-mean={500 * std} output-std={std} strength=0.5")
        wanted = (np.array([DARKEST, [160, 40, 120]]) + picture[0, [0, -1]]) / 2
        np.testing.assert_allclose(frame[0, [0, -1], :3], wanted, atol=1.5)

    def test_picture_is_no_depth_map(self):
        self.model = support.save_model(self.folder / "m.onnx", [make_node("Relu", ["x"], ["y"])], [1, 3, 8, 8])
        self.assert_refused(self.line([scene(0)], "effect=depth"), "3 channels, and a depth map has one")


if __name__ == "__main__":
    support.main()
