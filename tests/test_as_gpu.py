"""What only a GPU chooses, on a lavapipe that as-gpu.c disguises as one."""

import os
import re

import numpy as np
import support
import test_operators
import test_random_graphs
from random_quantised_graphs import QuantisedGraph

MODELS = os.environ["XPU_TEST_MODELS"]


class OperatorTest(support.TestCase):
    def test_whole_models(self):
        for name in "vit_attention_block", "squeeze_excite", "yolo_dfl_head", "fusion_shared_values", "conv_tile_tails":
            with self.subTest(name):
                self.assertEqual(test_operators.judge(test_operators.OURS / name / "test_data_set_0", "fp16"), "passed")


class RandomGraphTest(test_random_graphs.RandomGraphTest):
    def test_fp32(self):
        self.check(range(1000, 1010), "fp32", 1e-4)

    def test_fp16(self):
        self.check(range(1010, 1020), "fp16", 2e-2)

    def test_quantised(self):
        self.check(range(1020, 1024), "fp32", 1e-4, QuantisedGraph)


class BatchTest(support.TestCase):
    def run_streams(self, runtime, count):
        """Every stream's lines, and what gst-launch printed."""
        streams = "".join(
            f" videotestsrc num-buffers=150 pattern=solid-color foreground-color={0xFF000000 + 0x140A05 * i}"
            f" ! video/x-raw,format=RGBA,width=16,height=16 ! xpuinfer model-file={MODELS}/colours.onnx"
            f" decoder=classifier threshold=0 ! xpujson location={self.folder}/{i}.jsonl ! fakesink"
            for i in range(count)
        )
        done = support.run("gst-launch-1.0", "-m", *f"{runtime}{streams}".split(), GST_DEBUG="xpubatch:LOG")
        self.assertEqual(done.returncode, 0, done.stderr[-2000:])
        return [support.read_lines(self.folder / f"{i}.jsonl") for i in range(count)], done

    def test_batches_grow_by_themselves_and_change_no_result(self):
        alone, _ = self.run_streams("xpuruntime max-batch-size=1", 8)
        together, done = self.run_streams("xpuruntime batch-timeout=50000000", 8)
        self.assertIn("precision=(string)fp16", done.stdout)
        self.assertIn("takes batches of up to 32", done.stderr)
        self.assertGreater(max(map(int, re.findall(r"a batch of (\d+) with room", done.stderr))), 1)
        uploaded, done = self.run_streams("xpuruntime batch-timeout=50000000 max-batch-size=4", 8)
        self.assertIn("bytes are uploaded ahead of the batch", done.stderr)
        scores = [
            [[{c["label"]: c["confidence"] for c in line["classes"]}["0"] for line in lines] for lines in streams]
            for streams in (alone, together, uploaded)
        ]
        self.assertEqual((np.shape(scores), len({lines[0] for lines in scores[0]})), ((3, 8, 150), 8))
        np.testing.assert_allclose(scores[1:], [scores[0]] * 2, atol=1e-3)


if __name__ == "__main__":
    support.main()
