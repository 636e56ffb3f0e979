"""Pipelines, the example and the doctor, on the simulated NPU."""

import json
import os
import shutil
import sys

import numpy as np
import simulated
import support
from onnx import helper
from simulated import FIXTURES, FORMS, FRAMES, HEIGHT, INVERT, KERNEL, PICTURE, PRELOAD, RGBA, WIDTH, npu_line

FAKE_AIECC = """#!{python}
import pathlib, shutil, subprocess, sys
if "--version" in sys.argv:
    sys.exit()
if "--get-xclbin" in sys.argv and pathlib.Path("{folder}/is-earlier").exists():
    sys.exit("aiecc: Unknown command line argument '--get-xclbin'.  Try: 'aiecc --help'")
if "--hang" in sys.argv:
    subprocess.run(["flock", "{folder}/held", "sleep", "1000"])
with open("{folder}/calls", "a") as calls:
    print(*sys.argv[1:], pathlib.Path("tile.o").read_text(), file=calls)
if "nonsense" in pathlib.Path(sys.argv[-1]).read_text():
    sys.exit("design.mlir:1:1: error: nonsense")
names = dict(word.split("=") for word in sys.argv if "=" in word)
shutil.copy("{program}/final.xclbin", names["--xclbin-name"])
shutil.copy("{program}/insts.bin", names["--npu-insts-name"])
"""


class TestCase(simulated.TestCase):
    def start(self, graph, prefix=(), source=None, caps="video/x-raw,format=RGBA", **knobs):
        command = self.command(graph, f"filesink location={self.folder}/out.raw", source, caps)
        return support.run(*prefix, *command, **PRELOAD, **knobs)

    def filter(self, graph, **options):
        done = self.start(graph, **options)
        self.assertEqual((done.returncode, done.stderr), (0, ""))
        self.counters, self.stats = simulated.counters(done.stdout)
        return np.fromfile(self.folder / "out.raw", np.uint8)

    def assert_gives(self, graph, expected, **options):
        np.testing.assert_array_equal(self.filter(graph, **options), expected.ravel())

    def assert_fails(self, graph, message, **options):
        done = self.start(graph, **options)
        self.assertIn(done.returncode, (1, 255), done.stderr)
        self.assertIn(message, done.stderr)
        self.assertIn("Freeing pipeline", done.stdout)  # It has reached NULL.


class PixelTest(TestCase):
    def test_gpu_npu_gpu_in_each_form(self):
        for form in FORMS:
            with self.subTest(form):
                self.assert_gives(self.sandwich(form), self.sandwiched())
                self.assertEqual(self.counters["cache-maintenance-bytes"], 2 * PICTURE * FRAMES)
                self.assertEqual((self.counters["submissions"], self.counters["completions"]), (FRAMES, FRAMES))
                self.assertIn("name=(string)npu0, kind=(string)npu", self.stats)

    def test_nothing_is_copied_or_allocated_for_a_frame(self):
        allocations = []
        for count in 20, 40:
            source = f"videotestsrc num-buffers={count} ! video/x-raw,format=NV12,width=128,height=96"
            self.filter(self.sandwich(FORMS[0]), source=source)
            copies = [self.counters[f"{kind}-bytes"] for kind in ("copied", "cpu-copied", "uploaded", "downloaded")]
            self.assertEqual(copies, [0] * 4)
            self.assertEqual(self.counters["cache-maintenance-bytes"], 2 * PICTURE * count)
            allocations.append(self.counters["allocations"])
        self.assertLess(allocations[1], allocations[0] + 10)  # Pools grow as far as the threads' timing makes them.

    def test_any_frame_is_converted_and_scaled(self):
        source = "videotestsrc num-buffers=2 ! video/x-raw,format=YUY2,width=320,height=200"
        converted = self.filter(self.graph(f"frame output {WIDTH}x{HEIGHT}", "copy input output"), source=source)
        inverted = self.filter(self.graph(npu_line()), source=source)
        np.testing.assert_allclose(inverted.astype(int), 255 - converted, atol=1)

    def test_other_layouts(self):
        for name, size in {"GRAY8": PICTURE // 4, "NV12": PICTURE * 3 // 8}.items():
            with self.subTest(name):
                samples = np.random.default_rng(2).integers(120, 136, FRAMES * size, np.uint8)
                samples.tofile(self.folder / "in.raw")
                layout = f"{name}:{WIDTH}x{HEIGHT}"
                line = npu_line(
                    form=["final.xclbin", f"{name.lower()}.bin"], buffers=f"in:{layout},unused:4,out:{layout}"
                )
                source = (
                    f"filesrc location={self.folder}/in.raw ! rawvideoparse format={name.lower()} width=64 height=48"
                )
                result = self.filter(self.graph(line), source=source, caps=f"video/x-raw,format={name}")
                # Chroma is interpolated on the way in and out.
                luma = np.arange(samples.size) % size < WIDTH * HEIGHT
                np.testing.assert_array_equal(result[luma], 255 - samples[luma])
                np.testing.assert_allclose(result.astype(int), 255 - samples, atol=12)

    def test_constant_from_a_file(self):
        self.pixels[0].tofile(self.folder / "weights.bin")
        line = npu_line(buffers=f"in:{RGBA},constant:weights.bin,out:{RGBA},scratch:64", program="add")
        self.assert_gives(self.graph(line), self.pixels + self.pixels[0])
        self.assertEqual(self.counters["cache-maintenance-bytes"], 2 * PICTURE * FRAMES)

    def test_xclbins_with_one_uuid_stay_apart(self):
        uuid, image = slice(416, 432), bytearray((FIXTURES / "add/final.xclbin").read_bytes())
        image[uuid] = (FIXTURES / "invert/final.xclbin").read_bytes()[uuid]
        (self.folder / "add.xclbin").write_bytes(image)
        form = [self.folder / "add.xclbin", "insts.bin"]
        add = npu_line("a a output", form, f"in:{RGBA},in:{RGBA},out:{RGBA}", "add")
        self.assert_gives(self.graph(npu_line("input a"), add), (255 - self.pixels) * 2)

    def test_frames_and_state_that_cross_the_program(self):
        (self.folder / "mix.glsl").write_text(
            KERNEL.format("#pragma xpu in frame other", "vec4(colour.rg, other_read(at).ba)")
        )
        graph = self.graph("kernel swap.glsl input a", npu_line("a b"), "kernel mix.glsl b output a")
        swapped = self.pixels[..., [1, 2, 0, 3]]
        self.assert_gives(graph, np.concatenate([255 - swapped[..., :2], swapped[..., 2:]], -1), XDNASIM_DELAY_MS="5")
        add = npu_line("input sum next", buffers=f"in:{RGBA},in:{PICTURE},out:{PICTURE}", program="add")
        graph = self.graph(f"buffer sum {PICTURE}", add, "copy next sum", npu_line("sum output"))
        self.assert_gives(graph, 255 - self.pixels.cumsum(0, np.uint8), XDNASIM_DELAY_MS="5")

    def test_a_model_follows_the_program(self):
        support.save_model(self.folder / "same.onnx", [helper.make_node("Relu", ["x"], ["y"])], [1, 3, HEIGHT, WIDTH])
        result = self.filter(self.graph(npu_line("input a"), "model same.onnx a output precision=fp32"))
        np.testing.assert_array_equal(result.reshape(self.pixels.shape)[..., :3], 255 - self.pixels[..., :3])

    def test_overflow_of_a_model_between_programs_is_repeated(self):
        model = f"model {os.environ['XPU_TEST_MODELS']}/swelling-dynamic.onnx a b precision=fp16"
        result = self.filter(self.graph(npu_line("input a"), model, npu_line("b output")), XDNASIM_DELAY_MS="5")
        np.testing.assert_array_equal(result.reshape(self.pixels.shape)[..., :3], self.pixels[..., :3])
        self.assertIn("fp16-overflow", self.stats)

    def test_graph_ends_in_xpuinfer_s_model(self):
        model = support.save_model(
            self.folder / "m.onnx", [helper.make_node("Relu", ["x"], ["y"])], [1, 3, HEIGHT, WIDTH]
        )
        source = f"filesrc location={self.folder}/in.raw ! rawvideoparse format=rgba width={WIDTH} height={HEIGHT}"
        line = f"{source} ! xpuinfer graph-file={self.graph(npu_line())} model-file={model} decoder=none"
        results = [frame["tensors"][0]["data"] for frame in self.frames(line, **PRELOAD, XDNASIM_DELAY_MS="5")]
        expected = 1 - self.pixels[..., :3].transpose(0, 3, 1, 2).reshape(FRAMES, -1) / 255
        np.testing.assert_allclose(results, expected, atol=2e-3)
        done, frames = self.launch(line, **PRELOAD, XDNASIM_FAULT="1", XDNASIM_FAULT_AT="2")
        self.assertIn("it failed on npu0", done.stderr)
        self.assertEqual(len(frames), 2)

    def test_copies_are_counted(self):
        knobs = {"GST_XPU_DISABLE": "onnxruntime,dma-buf,host-import"}
        self.filter(self.graph("kernel swap.glsl input output"), **knobs)
        besides = self.counters["cpu-copied-bytes"]
        self.assert_gives(self.sandwich(FORMS[0]), self.sandwiched(), **knobs)
        self.assertEqual(self.counters["cpu-copied-bytes"] - besides, 2 * PICTURE * FRAMES)
        self.assertIn("cannot import dma-bufs", self.stats)

    def test_matrix_product_example(self):
        for form in FORMS:
            with self.subTest(form):
                done = support.run("npu-matmul", 64, *(FIXTURES / "multiply" / name for name in form), **PRELOAD)
                self.assertEqual(done.returncode, 0, done.stderr)
                self.assert_multiplied(done.stdout)


class SourceTest(TestCase):
    def test_source_is_compiled_once(self):
        compiler, source = self.folder / "bin/aiecc", self.folder / "my $(design).mlir"
        graph = self.graph(f"npu '{source.name}' input output buffers={INVERT}")
        options = {"PATH": f"{compiler.parent}:{os.environ['PATH']}", "GST_XPU_CACHE_DIR": str(self.folder / "cache")}
        source.write_text('aie.core(%tile) {} {link_with = "tile.o"}')
        self.assert_fails(graph, "it links with tile.o, which cannot be opened")
        (self.folder / "tile.o").write_text("first")
        if not shutil.which("aiecc"):
            self.assert_fails(graph, "needs aiecc, which is not on the PATH. Install mlir-aie")
        compiler.parent.mkdir()
        compiler.write_text(FAKE_AIECC.format(python=sys.executable, folder=self.folder, program=FIXTURES / "invert"))
        compiler.chmod(0o755)

        def calls():
            self.assert_gives(graph, 255 - self.pixels, **options)
            return (self.folder / "calls").read_text().splitlines()

        line = "--get-xclbin --get-npu-insts --xclbin-name=final.xclbin --npu-insts-name=insts.bin design.mlir"
        self.assertEqual(calls(), [f"{line} first"])
        self.assertEqual(len(calls()), 1)
        for entry in (self.folder / "cache").iterdir():
            entry.write_bytes(entry.read_bytes().replace(b"XDNASIM:invert", b"XDNASIM:copy\0\0"))
        self.assertEqual(len(calls()), 2)
        (self.folder / "tile.o").write_text("second")
        self.assertEqual(calls()[2:], [f"{line} second"])
        source.write_text('nonsense "tile.o"')
        self.assert_fails(graph, "aiecc failed: design.mlir:1:1: error: nonsense", **options)

        source.write_text('"tile.o"')
        (self.folder / "is-earlier").touch()
        statement = f"npu '{source.name}' input output buffers={INVERT}"
        graph = self.graph(f"{statement} aiecc-options='--alloc-scheme=basic-sequential $HOME'")
        request = "--aie-generate-xclbin --aie-generate-npu-insts --no-xchesscc --no-xbridge"
        self.assertIn(f"{request} --alloc-scheme=basic-sequential $HOME --xclbin-name=", calls()[-1])
        graph = self.graph(f"{statement} aiecc-options=--hang aiecc-timeout=2")
        self.assert_fails(graph, "aiecc was stopped after 2 s. Raise aiecc-timeout", **options)
        self.assertEqual(support.run("flock", "--timeout=60", self.folder / "held", "true").returncode, 0)


class FaultTest(TestCase):
    def test_machines(self):
        for machine, message in {
            "no-npu": "this machine has no AMD XDNA NPU",
            "no-driver": "has no driver. It needs amdxdna",
            "no-node": "/dev/accel/accel0 cannot be found",
            "aie4": "with the PCI id 17f1, is of a generation whose programs gst-xpu cannot check",
            "phoenix": "was built for AMD XDNA 2",
        }.items():
            with self.subTest(machine):
                self.assert_fails(self.graph(npu_line()), message, XDNASIM_ROOT=str(FIXTURES / machine))

    def test_limits(self):
        graph = self.graph(npu_line())
        self.assert_fails(graph, "memlock limit of 32 KiB", prefix=["prlimit", "--memlock=32768"], XDNASIM_MEMLOCK="1")
        self.assert_fails(graph, "no free hardware context", XDNASIM_CONTEXTS_TAKEN="16")
        self.assert_fails(graph, "XCL_EMULATION_MODE", XCL_EMULATION_MODE="sw_emu")

    def test_damaged_file(self):
        (self.folder / "cut.xclbin").write_bytes((FIXTURES / "invert/final.xclbin").read_bytes()[:2000])
        graph = self.graph(npu_line(form=[self.folder / "cut.xclbin", "insts.bin"]))
        self.assert_fails(graph, "cut.xclbin: cannot be loaded: it is damaged")

    def test_runs(self):
        for fault, message in enumerate(["it failed on npu0", "it hung on npu0", "the driver has not stopped it"], 1):
            with self.subTest(message):
                self.assert_fails(self.sandwich(FORMS[0]), message, XDNASIM_FAULT=str(fault), XDNASIM_FAULT_AT="2")
                written = np.fromfile(self.folder / "out.raw", np.uint8)
                np.testing.assert_array_equal(written, self.sandwiched()[:2].ravel()[: written.size])

    def test_a_1080p_program_is_not_started_on_720p(self):
        line = npu_line(form=["final.xclbin", "1080p.bin"], buffers=INVERT.replace("64x48", "1280x720"))
        self.assert_fails(self.graph(line), "transfers 8294400 bytes of buffer 0, which is declared with 3686400")
        line = npu_line("small output", ["final.xclbin", "1080p.bin"], INVERT.replace("64x48", "1920x1080"))
        self.assert_fails(
            self.graph("buffer small 3686400", line), 'needs 8294400 bytes at a multiple of 4, but "small"'
        )

    def test_wrong_lines(self):
        for line, message in {
            "npu final.xclbin input output": "0.xpu:2: the form is: npu FILE",
            npu_line(buffers="in:4,output:4"): 'buffer 1, "output:4": a buffer is in:SIZE',
            npu_line(buffers="in:4,,out:4"): 'buffer 1, "": a buffer is in:SIZE',
            npu_line(buffers="in:6"): "a multiple of 4 bytes",
            npu_line(buffers="in:v210:64x48"): "the format is not one of",
            npu_line(buffers="in:RGBA:"): "WIDTHxHEIGHT",
            npu_line(buffers="in:GRAY8:63x48"): "rows are not whole words",
            npu_line(buffers="constant:absent"): "cannot be opened",
            npu_line(buffers="in:4"): 'is declared "out"',
            npu_line(buffers="out:4," * 16 + "out:4"): "at most 16 buffers",
            npu_line() + " kernel=DPU": 'it has no kernel "DPU". Set kernel to one of MLIR_AIE.',
            npu_line() + " kernal=DPU": 'the option "kernal" is not one of instructions, kernel',
            npu_line() + " aiecc-timeout=9": "is no .mlir file, so it takes no settings for aiecc",
            npu_line(buffers=INVERT.replace(RGBA, str(PICTURE))): "must be declared as a picture",
            npu_line("input input"): "is an input, so it cannot be written",
        }.items():
            with self.subTest(message):
                self.assert_fails(self.graph(line), message)


class DoctorTest(TestCase):
    def doctor(self, *options, status=0, **knobs):
        done = support.run("gst-xpu-1.0", "doctor", *options, **PRELOAD, **knobs)
        self.assertEqual(done.returncode, status, done.stderr)
        return done.stdout

    def test_explains_what_is_missing(self):
        self.assertIn("no NPU: this machine has no", self.doctor(XDNASIM_ROOT=str(FIXTURES / "no-npu")))
        npu = json.loads(self.doctor("--json", XDNASIM_ROOT=str(FIXTURES / "no-driver")))["devices"][-1]
        self.assertEqual((npu["name"], npu["usable"]), ("npu0", False))
        self.assertIn("amdxdna", npu["problem"])
        self.assertRegex(self.doctor(), r"npu0: AMD XDNA 2(.|\n)*xrt version +2\.")

    def test_self_test(self):
        options = "--self-test", f"--graph-file={self.graph(npu_line())}"
        npu = json.loads(self.doctor(*options, "--json"))["devices"][-1]
        self.assertEqual(npu["self_test"], "passed")
        self.assertIn(npu["memory_path"], ("npu-dma-buf", "npu-mapping"))
        self.assertRegex(self.doctor(*options, status=1, XDNASIM_FAULT="2"), "self-test +failed\n +failure .* it hung")
        self.doctor(*options, status=1, XDNASIM_ROOT=str(FIXTURES / "no-npu"))
        self.doctor(options[1], status=2)


if __name__ == "__main__":
    support.main()
