"""What a second model is shown for each roi-fit, against NumPy and scikit-image."""

import numpy as np
import staging
import support
from onnx.helper import make_node
from skimage import transform
from staging import RAW, SIDE, STORED

ARCFACE = [[38.2946, 51.6963], [73.5318, 51.5014], [56.0252, 71.7366], [41.5493, 92.3655], [70.7299, 92.2041]]
FACE = [[50.5, 48.25], [74, 56], [58, 66.5], [44.75, 74], [66, 82]]
NOISE = np.random.default_rng(1).integers(0, 256, (SIDE, SIDE, 3)).astype(float)
ORIENTED = "xpu-rows=oriented-best-class"


def warp_box(x, y, width, height, angle):
    """The box with this centre, upright. scikit-image counts from the first pixel's centre."""
    to_frame = transform.EuclideanTransform(translation=(0.5 - width / 2, 0.5 - height / 2))
    to_frame += transform.EuclideanTransform(rotation=angle, translation=(x - 0.5, y - 0.5))
    return transform.warp(NOISE, to_frame, output_shape=(height, width), order=1, mode="edge")


def warp_face(points):
    to_face = transform.estimate_transform("similarity", np.array(FACE), points)
    return transform.warp(NOISE, to_face.inverse, output_shape=(112, 112), order=1)


class CropTest(staging.TestCase):
    def crops(self, line, tag="rotate-0"):
        objects = self.frames(f"{self.source(STORED[tag](NOISE), tag=tag)} ! {line}")[0]["objects"]
        return [staging.tensor_of(found)[0].transpose(1, 2, 0) for found in objects]

    def test_margin_is_added_on_each_side_and_ends_at_the_frame(self):
        finder = self.finder([[40, 40, 56, 56, 0.9, 0], [0, 104, 22, 128, 0.8, 0]])
        inside, corner = self.crops(f"{finder} ! {self.mirror(32, 32)} roi-margin=0.5")
        np.testing.assert_allclose(inside, NOISE[32:64, 32:64], atol=0.01)
        wanted = transform.resize(NOISE[92:, :33], (32, 32), order=1, mode="edge", anti_aliasing=False)
        np.testing.assert_allclose(corner, wanted, atol=0.01)

    def test_square_stays_one_at_the_frames_edge(self):
        finder = self.finder([[44, 40, 52, 56, 0.9, 0], [0, 120, 16, 128, 0.8, 0]])
        line = f"{finder} ! {self.mirror(32, 32)} roi-fit=square roi-margin=0.5 pad-value=7"
        padded = np.pad(NOISE, ((32, 32), (32, 32), (0, 0)), constant_values=7)
        for tag in STORED:
            with self.subTest(tag):
                inside, corner = self.crops(line, tag)
                np.testing.assert_allclose(inside, NOISE[32:64, 32:64], atol=0.01)
                np.testing.assert_allclose(corner, padded[140:172, 24:56], atol=0.01)

    def test_oriented_box_is_turned_upright_between_bars(self):
        boxes = [[60, 50, 32, 16, 0.5], [6, 100, 32, 16, -1.2], [90, 90, 16, 32, 0.3]]
        finder = self.finder([[*box[:4], 0.9 - i / 10, 0, box[4]] for i, box in enumerate(boxes)], ORIENTED)
        for tag in STORED:
            crops = self.crops(f"{finder} ! {self.mirror(32, 32)} resize-mode=letterbox pad-value=7", tag)
            for crop, box in zip(crops, boxes, strict=True):
                with self.subTest(tag=tag, box=box):
                    bars = [((32 - side) // 2,) * 2 for side in (box[3], box[2], 32)]
                    np.testing.assert_allclose(crop, np.pad(warp_box(*box), bars, constant_values=7), atol=0.05)

    def test_face_is_aligned_as_by_scikit_image(self):
        finder = self.finder([[40, 36, 84, 92, 0.9, 0, *np.ravel(FACE)]], "xpu-keypoints=5,2")
        line = f"{finder} ! {self.mirror(112, 112)} roi-fit=face"
        for tag in STORED:
            with self.subTest(tag):
                np.testing.assert_allclose(self.crops(line, tag)[0], warp_face(np.array(ARCFACE)), atol=0.05)
        smaller = (np.array(ARCFACE) - 55.5) / 1.2 + 55.5
        np.testing.assert_allclose(self.crops(f"{line} roi-margin=0.1")[0], warp_face(smaller), atol=0.05)

    def test_predicted_face_and_one_whose_points_coincide_are_passed_over(self):
        rows = [[40, 36, 84, 92, 0.9, 0, *np.ravel(FACE)], [0, 0, 20, 20, 0.8, 0, *[5] * 10]]
        first = f"{self.finder(rows, 'xpu-keypoints=5,2')} inference-interval=2 ! xputrack min-hits=1"
        frames = self.frames(f"{self.source(NOISE, NOISE)} ! {first} ! {self.mirror(112, 112)} roi-fit=face")
        has_tensors = [["tensors" in found for found in frame["objects"]] for frame in frames]
        self.assertEqual(has_tensors, [[True, False], [False, False]])

    def test_crops_of_mixed_sizes_and_frames_in_one_batch_are_as_alone(self):
        boxes = [[0, 0, 128, 128], [3, 5, 12, 20], [20, 30, 120, 70], [90, 90, 100, 99], [60, 0, 100, 127]]
        finder = self.finder([[*box, 0.9 - i / 10, 0] for i, box in enumerate(boxes)])
        line = f"{self.source(NOISE, NOISE[::-1])} ! {finder} ! {self.mirror(32, 32)} antialias=true"
        alone, together = (
            [[staging.tensor_of(found) for found in frame["objects"]] for frame in self.frames(f"{runtime} {line}")]
            for runtime in ("", f"xpuruntime max-batch-size=10 batch-timeout={500 * 10**9}")
        )
        self.assertEqual(np.shape(alone), (2, 5, 1, 3, 32, 32))
        np.testing.assert_array_equal(together, alone)

    def test_maps_of_a_turned_crop_are_turned_back(self):
        picture = np.zeros((SIDE, SIDE))
        picture[:, 64:] = 200
        grey = self.model("grey", [make_node("ReduceMean", ["x"], ["y"], axes=[1])], [1, 3, 32, 32])
        each = f"{grey} inference-region=roi-list {RAW}"
        finder = self.finder([[64, 64, 32, 32, 0.9, 0, np.pi / 4]], ORIENTED)
        line = f"{self.source(picture)} ! {finder} ! {each} decoder=depth ! {each} decoder=segmentation"
        (found,) = self.frames(line)[0]["objects"]
        depth = np.reshape(np.array(found["depth"]["data"], float), found["depth"]["size"][::-1])
        mask = np.repeat(*zip(*found["mask"]["runs"], strict=True)).reshape(depth.shape)
        self.assertEqual([found["depth"]["box"], found["mask"]["box"]], [[41, 41, 46, 46]] * 2)
        np.testing.assert_allclose(depth[23, [8, 38]].tolist() + [depth[0, 45]], [0, 200, np.nan], atol=0.01)
        self.assertEqual([*mask[23, [8, 38]], mask[0, 45]], [0, 1, 0])


if __name__ == "__main__":
    support.main()
