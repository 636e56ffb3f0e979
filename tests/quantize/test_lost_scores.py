"""`check` names a quantiser that is too coarse for the scores that pass it."""

import numpy as np
import support
from onnx.helper import make_node


def requantise(source, result, name):
    return [
        make_node("QuantizeLinear", [source, "scale", "zero"], [f"{name} steps"], name),
        make_node("DequantizeLinear", [f"{name} steps", "scale", "zero"], [result]),
    ]


HEAD = [
    make_node("Sigmoid", ["x"], ["scores"]),
    make_node("Mul", ["scores", "side"], ["boxes"]),
]
JOIN = make_node("Concat", ["boxes", "scores"], ["joined"], axis=1)


class LostScoresTest(support.TestCase):
    def check(self, nodes, scale):
        constants = {"scale": np.float32(scale), "zero": np.uint8(0), "side": np.float32(640), "first": [0]}
        model = support.save_model(self.folder / "model.onnx", HEAD + nodes, [1, 1, 8], constants)
        return support.run("gst-xpu-1.0", "check", model)

    def test_scores_that_share_a_quantiser_with_boxes(self):
        done = self.check([JOIN, *requantise("joined", "y", "last")], 2.5)
        self.assertEqual(done.returncode, 1)
        self.assertIn('the quantiser "last" has steps of 2.5, so it rounds every score in output "y" to 0', done.stderr)

    def test_coarse_scores_get_a_warning(self):
        done = self.check([JOIN, *requantise("joined", "y", "last")], 1.25)
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertIn('"last" has steps of 1.25, so it rounds every score below 0.62', done.stderr)

    def test_sound_quantisers_pass(self):
        pick = make_node("Gather", ["joined", "first"], ["picked"], axis=1)
        for nodes, scale in (
            (requantise("scores", "y", "fine"), 1 / 255),
            (requantise("boxes", "y", "of boxes"), 2.5),
            ([JOIN, pick, *requantise("picked", "y", "of boxes")], 2.5),
        ):
            done = self.check(nodes, scale)
            self.assertEqual(done.returncode, 0, done.stderr)
            self.assertNotIn("quantiser", done.stderr)


if __name__ == "__main__":
    support.main()
