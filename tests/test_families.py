"""The check of the families of fast kernels, on a lavapipe that faulty-compiler.c makes miscompile one."""

import re

import numpy as np
import onnxruntime
import support
from onnx.helper import make_node

WARNING = 'failed the check of the "gather" kernels'
ON_MATRICES = "coopMatMulAdd"
ANY_GEMM = "#define STEPS"


def fault(victims, statement):
    """The environment in which those kernels begin each store with a statement."""
    store = r"void store\(uint g, uint m, uint n8, vec8 v[^)]*\)\s*\{"
    return {"XPU_TEST_FAULT_IN": victims, "XPU_TEST_FAULT_FROM": store, "XPU_TEST_FAULT_TO": rf"\0 {statement}"}


ONE_STEP = fault(ON_MATRICES, "if (STEPS == 1u) v[0][0] += 0.5;")
MANY_STEPS = fault(ON_MATRICES, "if (STEPS > 1u && m == 3u) return;")
NO_COMPILE = fault(ON_MATRICES, "nonsense;")


class FamilyTest(support.TestCase):
    def setUp(self):
        super().setUp()
        self.environment = {
            "GST_XPU_CACHE_DIR": str(self.folder / "cache"),
            "GST_DEBUG": "xpumodel:INFO",
            "GST_DEBUG_FILE": str(self.folder / "log"),
        }
        self.save_model(6)

    def save_model(self, side):
        """Its first layer has one step, and its second many. With groups, they can take no other matrix kernel."""
        random = np.random.default_rng(0)
        shapes = {"w0": (24, 1, 1, 1), "w1": (12, 8, 3, 3)}
        weights = {name: random.normal(0, 0.2, shape).astype("f") for name, shape in shapes.items()}
        nodes = [make_node("Conv", ["x", "w0"], ["a"], group=3), make_node("Conv", ["a", "w1"], ["y"], group=3)]
        self.model = support.save_model(self.folder / "model.onnx", nodes, [1, 3, side, side], weights)
        self.input = random.random((1, 3, side, side), "f")

    def start(self, *command, **environment):
        """The process, and its log."""
        done = support.run(*command, **self.environment | environment)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done, (self.folder / "log").read_text()

    def run_tool(self, **environment):
        """Whether the result is right, how many warnings there are, and the verdicts that were reached."""
        support.save_tensor(self.folder / "input_0.pb", self.input)
        folders = f"--input-dir={self.folder}", f"--output-dir={self.folder}"
        done, log = self.start("gst-xpu-1.0", "run", self.model, "--precision=fp16", *folders, **environment)
        (wanted,) = onnxruntime.InferenceSession(self.model).run(None, {"x": self.input})
        is_right = np.allclose(support.load_tensor(self.folder / "output_0.pb"), wanted, atol=1e-2)
        return is_right, done.stderr.count(WARNING), dict(re.findall(r"the check of the (.*) kernels says: (.*)", log))

    def test_a_sound_family_is_checked_once(self):
        self.assertEqual(self.run_tool(), (True, 0, {"gather": "right"}))
        # With that verdict and new kernels, nothing stands between a fault and the result.
        self.save_model(5)
        self.assertEqual(self.run_tool(**ONE_STEP), (False, 0, {}))

    def test_a_faulty_family_is_left_out_with_one_warning(self):
        for name, environment in ("one step", ONE_STEP), ("many steps", MANY_STEPS), ("no compile", NO_COMPILE):
            with self.subTest(name):
                self.environment["GST_XPU_CACHE_DIR"] = str(self.folder / name)
                verdict = "does not compile" if environment is NO_COMPILE else "wrong"
                self.assertEqual(self.run_tool(**environment), (True, 1, {"gather": verdict}))
                self.assertEqual(self.run_tool(**environment), (True, 1, {}))

    def test_a_pipeline_has_one_warning_on_its_bus(self):
        infer = f"xpuinfer model-file={self.model} precision=fp16 decoder=segmentation"
        stream = f"videotestsrc num-buffers=3 ! {infer} ! fakesink"
        done, _ = self.start("gst-launch-1.0", *f"xpuruntime max-batch-size=2 {stream} {stream}".split(), **MANY_STEPS)
        self.assertEqual(len(re.findall(f"WARNING: from element .*{WARNING}", done.stdout + done.stderr)), 1)
        self.assertEqual((done.stdout + done.stderr).count(WARNING), 1)

    def test_nothing_is_concluded_when_the_plain_kernels_are_wrong_too(self):
        for _ in range(2):
            self.assertEqual(self.run_tool(**fault(ANY_GEMM, "return;")), (False, 0, {"gather": "inconclusive"}))


if __name__ == "__main__":
    support.main()
