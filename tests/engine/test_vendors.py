"""Other builds of ONNX Runtime, and vendors' providers. Qualcomm's gets only an object detector and classifiers."""

import os
import subprocess
import unittest
from pathlib import Path

import support
from engine import TestCase, stats_of
from support import DATA

PREPARED = Path(os.environ.get("XPU_TEST_PREPARED", "absent"))
CONDA = PREPARED / "onnxruntime"
OPENVINO = PREPARED / "onnxruntime-openvino/onnxruntime/capi/libonnxruntime.so.1.24.1"
QNN = PREPARED / "onnxruntime-qnn/onnxruntime_qnn/libonnxruntime_providers_qnn.so"
YOLOX = DATA / "models/yolox_nano.onnx"
DOG = 133, 207, 193, 336


def needs(*paths):
    return unittest.skipUnless(all(path.exists() for path in (DATA, *paths)), f"it needs {DATA} and {paths}")


class VendorTest(TestCase):
    def find_dog(self, model, settings, slack):
        """Returns the model's statistics."""
        line = f"xpuruntime filesrc location={DATA}/media/dog.jpg ! jpegdec ! xpuinfer model-file={model} {settings}"
        done, frames = self.launch(f"{line} labels-file={DATA}/labels/coco80.txt", **self.knobs)
        self.assertEqual(done.returncode, 0, done.stderr)
        (dog,) = (each for each in frames[0]["objects"] if each["label"] == "dog")
        self.assertLessEqual(max(abs(got - wanted) for got, wanted in zip(dog["box"], DOG, strict=True)), slack, dog)
        print(dog, *(line for line in done.stdout.splitlines() if line.startswith("Progress")), sep="\n")
        return stats_of(done, "model", model.name)

    def use(self, library, plugins=""):
        cache = self.folder / "cache"
        self.knobs = {
            "GST_XPU_ONNXRUNTIME": str(library),
            "GST_XPU_PROVIDERS": str(plugins),
            "GST_XPU_CACHE_DIR": str(cache),
        }

    def assert_self_test_passes(self, *options):
        devices = self.report("doctor", "--self-test", *options, **self.knobs)["onnxruntime"]["devices"]
        self.assertEqual({each["self_test"] for each in devices}, {"passed"})


@needs(CONDA)
class CondaTest(VendorTest):
    def test_its_header_has_the_calls_where_we_look(self):
        headers = f"-I{CONDA}/include/onnxruntime/core/session", f"-I{support.TOP}/gst-libs/gst/xpu"
        done = support.run("cc", "-fsyntax-only", *headers, Path(__file__).with_name("calls.c"))
        self.assertEqual(done.returncode, 0, done.stderr)

    def test_cpu(self):
        self.use(CONDA / "lib/libonnxruntime.so.1")
        self.assertEqual(self.find_dog(YOLOX, "device=cpu", 1)["provider"], "CPU")
        self.assert_self_test_passes()

    def test_a_plugin_that_is_none(self):
        self.use(CONDA / "lib/libonnxruntime.so.1", "/absent.so")
        self.assert_one_error("plugin /absent.so of GST_XPU_PROVIDERS is refused", "compile", YOLOX, **self.knobs)


@needs(OPENVINO)
class OpenVinoTest(VendorTest):
    def test_on_the_cpu(self):
        self.use(OPENVINO)
        options = "--device=cpu", "--provider=OpenVINO"
        self.assertEqual(self.report("check", YOLOX, *options, **self.knobs)["verdict"], "agrees")
        self.assertEqual(self.find_dog(YOLOX, "device=cpu provider=OpenVINO", 1)["cpu-nodes"], "0")
        self.assertEqual(len(list((self.folder / "cache/openvino").glob("*/*.blob"))), 1)

    def test_with_no_npu(self):
        self.use(OPENVINO)
        self.assert_one_error(
            "NPU is not available", "compile", YOLOX, "--device=npu", "--provider=OpenVINO", **self.knobs
        )


@needs(CONDA, QNN)
class QnnTest(VendorTest):
    OPTIONS = "--provider=QNN", "--provider-options=o,soc_model=60"

    def setUp(self):
        super().setUp()
        self.use(CONDA / "lib/libonnxruntime.so.1", QNN)

    def test_a_quantised_detector_runs_wholly_on_the_emulator(self):
        model = self.folder / "q.onnx"
        samples = (f"--sample={DATA}/media/{name}" for name in ("astronaut.png", "coffee.png", "chelsea.png"))
        # It takes lavapipe ten minutes of a core, and far longer with the tests' settings for small kernels.
        plain = os.environ | {"LD_PRELOAD": "", "GALLIVM_PERF": "", "VK_INSTANCE_LAYERS": ""}
        subprocess.run(["gst-xpu-1.0", "quantize", YOLOX, *samples, f"--output={model}"], env=plain, check=True)
        reports = [self.report("compile", model, "--device=npu", *self.OPTIONS, **self.knobs) for _ in range(2)]
        self.assertEqual([(report["cached"], report["cpu_nodes"]) for report in reports], [(False, 0), (True, 0)])
        stats = self.find_dog(model, "device=npu provider=QNN provider-options=o,soc_model=60", 20)
        self.assertEqual((stats["device"], stats["cpu-nodes"], stats["provider-parts"]), ("npu", "0", "1"))

    def test_a_classifier_agrees_with_the_cpu(self):
        report = self.report("check", DATA / "models/squeezenet_fp16.onnx", "--device=npu", *self.OPTIONS, **self.knobs)
        self.assertEqual(report["verdict"], "agrees")
        self.assert_self_test_passes(*self.OPTIONS)


if __name__ == "__main__":
    support.main()
