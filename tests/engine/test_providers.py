"""Providers and device=npu: on the system's XNNPACK, which also stands in for the vendors', and a made-up sysfs."""

import os
import shutil
import sys
import threading
from pathlib import Path

import support
from engine import FRAME, SOURCE, TestCase, make_model, save_classifier, setup_of, stats_of, value
from onnx.helper import make_node

PCI = "sys/bus/pci"
SLOT = "0000:00:0b.0"
MACHINES = {
    "AMD": {"vendor": "0x1022", "device": "0x17f0", "driver": "amdxdna"},
    "Intel": {"vendor": "0x8086", "device": "0x643e", "driver": "intel_vpu"},
}


class ProviderTest(TestCase):
    def setUp(self):
        super().setUp()
        self.model = self.folder / "m.onnx"
        self.infer = save_classifier(self.model)
        self.compile = "compile", self.model, "--input-size=16x16"

    def write(self, name, text):
        path = self.folder / "root" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.with_name("new").write_text(f"{text}\n")
        path.with_name("new").rename(path)

    def machine(self, vendor=None, provider=None, has_driver=True):
        """The environment of a machine with that NPU, and a library with that provider."""
        shutil.rmtree(self.folder / "root", ignore_errors=True)
        self.write(f"{PCI}/devices/0000:00:00.0/vendor", "0x8086")
        if vendor == "Qualcomm":
            self.write("sys/class/misc/fastrpc-cdsp/dev", "10:120")
        elif vendor:
            for name in "vendor", "device":
                self.write(f"{PCI}/devices/{SLOT}/{name}", MACHINES[vendor][name])
            if has_driver:
                self.write(f"{PCI}/drivers/{MACHINES[vendor]['driver']}/{SLOT}/uevent", "")
        return {
            "LD_PRELOAD": f"{os.environ.get('LD_PRELOAD', '')} {os.environ['XPU_TEST_FAKE_SYSFS']}",
            "FAKE_SYSFS": str(self.folder / "root"),
            "FAKE_LOG": str(self.folder / "log"),
            "GST_XPU_ONNXRUNTIME": os.environ["XPU_TEST_FAKE_RUNTIME"],
        } | ({"FAKE_PROVIDER": provider} if provider else {})

    def with_own_cache(self, knobs):
        return knobs | {"GST_XPU_CACHE_DIR": str(self.folder / "cache")}

    def take_log(self):
        log = dict(line.split("=", 1) for line in (self.folder / "log").read_text().splitlines())
        (self.folder / "log").unlink()
        return log

    def test_real_providers_tell_which_nodes_they_run(self):
        line = f"{SOURCE.format(2)} ! {self.infer}"
        wanted = self.frames(f"{line} device=cpu provider-options=o,threads=1")
        for name in "xnnpack", "DnnlExecutionProvider":
            with self.subTest(name):
                done, frames = self.launch(f"xpuruntime {line} provider={name}")
                self.assert_same_classes(frames, wanted)
                model = stats_of(done, "model", "m.onnx")
                self.assertEqual(model["provider"], setup_of(done)["provider"])
                self.assertGreater(int(model["provider-nodes"]), 0)
                self.assertIn("cpu-nodes", model)

    def test_what_a_provider_cannot_do_is_one_error(self):
        idle = self.save(make_model([make_node("Neg", ["x"], ["y"])], [value("x", [1, 3, 16, 16])], [value("y")]))
        self.assert_one_error("Xnnpack takes none of its 1 nodes", "compile", idle, "--provider=XNNPACK")
        self.assert_refused(f"{FRAME} ! xpufilter model-file={idle} provider=XNNPACK", "Xnnpack takes none")
        for options, cause in {
            "--provider=Hailo": 'no provider "Hailo", but only .*CPU',
            "--device=npu --provider=CPU": "contradict",
            "--provider-options=o,threads=2": "needs a provider",
            "--device=cpu --provider-options=o,threads=0": "threads is a number",
            "--device=cpu --provider-options=o,soc_model=60": 'no option "soc_model"',
            "--device=cpu --provider-options=o,a=<1,2>": "neither text nor a number",
        }.items():
            self.assert_one_error(cause, *self.compile, *options.split())
        knobs = self.machine("Intel", "OpenVINO") | {"FAKE_FAULT": "retreat"}
        self.assert_one_error("cannot compile it for the NPU", *self.compile, "--device=npu", **knobs)
        self.tool(*self.compile, "--provider-options=threads", status=2)
        self.tool("tune", self.model, "--device=cpu", status=2)
        done, frames = self.launch(
            f"{FRAME} ! {self.infer} device=npu", **self.machine("AMD", "VitisAI"), FAKE_FAULT="run"
        )
        self.assertRegex(done.stderr, "m.onnx: .*provider VitisAI fails to run it: the firmware has stopped\n")
        self.assertEqual((done.returncode > 0, frames), (True, []))

    def test_npu_fills_in_the_vendors_provider(self):
        for vendor, provider, defaults in (
            ("AMD", "VitisAI", {"cache_dir": f"{self.folder}/cache/vitisai"}),
            ("Intel", "OpenVINO", {"device_type": "NPU"}),
            ("Qualcomm", "QNN", {"backend_path": "libQnnHtp.so", "offload_graph_io_quantization": "1"}),
        ):
            with self.subTest(vendor):
                own = "--provider-options=o,offload_graph_io_quantization=1,ratio=0.1"
                report = self.report(
                    *self.compile, "--device=npu", own, **self.with_own_cache(self.machine(vendor, provider))
                )
                self.assertEqual((report["device"], report["provider"]), ("npu", provider))
                self.assertLessEqual(
                    (defaults | {"provider": provider, "ratio": "0.1"}).items(), self.take_log().items()
                )

    def test_what_an_npu_lacks_is_named(self):
        for machine, cause in (
            ({}, "has no NPU of AMD, Intel or Qualcomm"),
            ({"vendor": "Intel", "has_driver": False}, "Intel's NPU has no driver. It needs intel_vpu"),
            ({"vendor": "AMD"}, "AMD's NPU needs ONNX Runtime's provider VitisAI: .* Install AMD's Ryzen AI"),
        ):
            knobs = self.machine(**machine)
            self.assert_one_error(cause, *self.compile, "--device=npu", **knobs)
            if machine:
                self.assertRegex(self.tool("doctor", **knobs).stdout, f"npu: .*\n  cannot be used: {cause}")

    def test_a_context_is_compiled_once_and_again_when_it_is_no_good(self):
        knobs = self.with_own_cache(self.machine("Qualcomm", "QNN"))

        def loads(*options, **more):
            report = self.report(*self.compile, "--device=npu", *options, **knobs, **more)
            self.assertEqual(report["cached"], self.take_log()["loads"] == "context")
            self.assertGreater(report["provider_nodes"], 0)
            return "context" if report["cached"] else "model"

        self.assertEqual(loads(), "model")
        self.assertEqual(len(self.frames(f"{FRAME} ! {self.infer} device=npu", **knobs)), 1)
        self.assertEqual(self.take_log()["loads"], "context")
        (context,) = (self.folder / "cache/contexts").iterdir()
        context.write_bytes(context.read_bytes()[:-1] + b"?")
        self.assertEqual([loads(), loads(), loads(FAKE_FAULT="context")], ["model", "context", "model"])
        self.assertEqual([loads("--input-size=8x8"), loads("--provider-options=o,soc_model=1")], ["model", "model"])

    def test_a_long_compilation_tells_its_progress_and_can_be_stopped(self):
        knobs = self.machine("AMD", "VitisAI") | {"FAKE_SECONDS": str(10 * support.PATIENCE)}
        for element in self.infer, f"xpufilter model-file={self.model.with_name('f.onnx')}":
            with self.subTest(element):
                self.save(
                    make_model([make_node("Relu", ["x"], ["y"])], [value("x", [1, 3, 16, 16])], [value("y")]), "f.onnx"
                )
                script = Path(__file__).with_name("stop_compiling.py")
                done = support.run(sys.executable, script, f"{FRAME} ! {element} device=npu ! fakesink", **knobs)
                self.assertRegex(done.stdout, r"\Aasync\nstart\n(continue\n)+canceled\n\Z")
                self.assertEqual(done.returncode, 7, done.stderr)

    def test_check_and_the_self_test_compare_with_the_cpu(self):
        knobs = self.machine("Intel", "OpenVINO")
        check = "check", self.model, "--input-size=16x16"
        for device in "cpu", "npu":
            report = self.report(*check, f"--device={device}", **knobs)
            self.assertEqual((report["device"], report["verdict"]), (device, "agrees"))
        devices = self.report("doctor", "--self-test", **knobs)["onnxruntime"]["devices"]
        self.assertEqual(
            [(each["name"], each["self_test"]) for each in devices], [("cpu", "passed"), ("npu", "passed")]
        )
        knobs["FAKE_FAULT"] = "wrong"
        self.assertIn(
            'npu diverges from the CPU in output "y"', self.tool(*check, "--device=npu", status=1, **knobs).stderr
        )
        self.assertIn("OpenVINO differs from the CPU", self.tool("doctor", "--self-test", status=1, **knobs).stderr)

    def test_statistics_come_from_the_drivers_files(self):
        """The driver's counter races ahead, while the model takes next to no time."""
        counters = {
            "Intel": (f"{PCI}/devices/{SLOT}/npu_busy_time_us", "{}000000"),
            "AMD": ("proc/self/fdinfo/9", "drm-driver:\tamdxdna\ndrm-client-id:\t7\ndrm-engine-npu:\t{}000000000 ns"),
        }
        source = SOURCE.format(10).replace(" !", " is-live=true !")
        for (vendor, (name, text)), provider in zip(counters.items(), ("OpenVINO", "VitisAI"), strict=True):
            with self.subTest(vendor):
                knobs, is_over = self.machine(vendor, provider), threading.Event()
                self.write(f"{PCI}/devices/{SLOT}/hwmon/hwmon3/power1_input", 2500000)
                self.write(f"{PCI}/devices/{SLOT}/hwmon/hwmon3/temp1_input", 51000)

                def count(name=name, text=text, is_over=is_over):
                    for seconds in range(1, 10**6):
                        self.write(name, text.format(seconds))
                        if is_over.wait(0.02):
                            return

                counter = threading.Thread(target=count)
                counter.start()
                done, _ = self.launch(f"xpuruntime stats-interval=100 {source} ! {self.infer} device=npu", **knobs)
                is_over.set()
                counter.join()
                npu = stats_of(done, "device", "npu")
                self.assertEqual([float(npu[key]) for key in ("power-watts", "temperature-celsius")], [2.5, 51])
                self.assertRegex(done.stdout.replace("\\", ""), r"name=\(string\)npu,[^;]*utilization=\(double\)1,")


if __name__ == "__main__":
    support.main()
