"""device=cpu, on the system's ONNX Runtime."""

import os

import numpy as np
import onnx
import oversized
import support
import textual
from engine import FRAME, SOURCE, TestCase, make_model, save_classifier, setup_of, stats_of, value
from onnx import TensorProto, helper, numpy_helper
from onnx.helper import make_node
from test_limits import WILD, WILD_FLOATS

PICTURE = [1, 3, 16, 16]


class CpuTest(TestCase):
    def run_model(self, model, *inputs):
        for i, array in enumerate(inputs):
            support.save_tensor(self.folder / f"input_{i}.pb", array)
        self.tool("run", self.save(model), "--device=cpu", f"--input-dir={self.folder}", f"--output-dir={self.folder}")
        return [support.load_tensor(self.folder / f"output_{i}.pb") for i in range(len(model.graph.output))]

    def test_auto_takes_it_quietly_and_batches_give_what_vulkan_does(self):
        line = f"{SOURCE.format(5)} ! {save_classifier(self.folder / 'm.onnx')}"
        on_vulkan, wanted = self.launch(line, GST_XPU_DISABLE="onnxruntime")
        done, frames = self.launch(f"xpuruntime max-batch-size=3 batch-timeout=60000000000 {line}")
        self.assertEqual([setup_of(each)["device"] for each in (on_vulkan, done)], ["gpu0", "cpu"])
        self.assertGreater(len({str(frame["classes"]) for frame in wanted}), 2)
        self.assert_same_classes(frames, wanted)
        self.assertEqual(done.stderr, "")
        self.assertIn("models run on the CPU, with ONNX Runtime", done.stdout)
        model = stats_of(done, "model", "m.onnx")
        self.assertEqual((model["device"], model["provider"]), ("cpu", "CPU"))
        self.assertTrue(all(int(model[f"{stage}-latency"]) > 0 for stage in ("input", "compute", "reduce")), model)
        self.assertGreater(float(model["batch-size"]), 1)
        self.assertGreater(int(stats_of(done, "device", "cpu")["busy-time"]), 0)

    def test_overlay_which_starts_first_does_not_say_that_models_run_on_lavapipe(self):
        done, _ = self.launch(f"{SOURCE.format(1)} ! {save_classifier(self.folder / 'm.onnx')} ! xpuoverlay")
        self.assertEqual(done.stdout.count("No GPU was found"), 1)
        self.assertIn("models run on the CPU, with ONNX Runtime", done.stdout)

    def test_every_type_and_shapes_that_depend_on_the_data(self):
        arrays = [np.array([[0, 100, 3], [1, 0, 7]]).astype(kind) for kind in "efdbhilBH?"]
        arrays = [-array if array.dtype.kind in "fi" else array for array in arrays]
        kinds = [helper.np_dtype_to_tensor_dtype(array.dtype) for array in arrays]
        inputs = [value(f"x{i}", [None, 3], kind) for i, kind in enumerate(kinds)]
        nodes = [make_node("Transpose", [f"x{i}"], [f"y{i}"]) for i in range(len(arrays))]
        outputs = [value(f"y{i}", None, kind) for i, kind in enumerate(kinds)]
        outputs += [value("places", None, TensorProto.INT64), inputs[1]]
        got = self.run_model(make_model([*nodes, make_node("NonZero", ["x1"], ["places"])], inputs, outputs), *arrays)
        for one, wanted in zip(
            got, [*(array.T for array in arrays), np.array(arrays[1].nonzero()), arrays[1]], strict=True
        ):
            np.testing.assert_array_equal(one, wanted, strict=True)

    def test_wild_indices_coordinates_and_divisors_do_not_end_the_process(self):
        body = """
            y1 = GridSample<padding_mode = "reflection">(x, grid)
            y2 = com.microsoft.GridSample<padding_mode = "reflection">(x, grid)
            y3 = RoiAlign<sampling_ratio = 1>(x, boxes, at)
            y4 = local.Unpool(x, places)
            y5 = Div(a, b) y6 = Mod(a, b)
            y7 = GridSample<padding_mode = "reflection">(ramp, far)"""
        unpool = """<domain: "local", opset_import: ["" : 18]>
            Unpool (x, i) => (y) { y = MaxUnpool<kernel_shape = [2, 2]>(x, i) }"""
        tame = {"ramp": np.arange(8, dtype="f").reshape(1, 1, 2, 4)}
        tame["far"] = np.linspace(-9, 11, 32, dtype="f").reshape(1, 4, 4, 2)
        inputs = tame | {
            "x": np.full((1, 1, 2, 4), 7, "f"),
            "grid": WILD_FLOATS.reshape(1, 2, 2, 2),
            "boxes": np.ones((8, 4), "f"),
            "at": WILD,
            "places": WILD.reshape(1, 1, 2, 4),
            "a": np.array([7, -(2**31), 7, 7, -7], "i"),
            "b": np.array([0, -1, -1, 2, 2], "i"),
        }
        got = self.run_model(textual.parse(body, inputs, functions=unpool), *inputs.values())
        for sampled in got[:3]:
            np.testing.assert_allclose(sampled, 7, 1e-6)
        self.assertEqual(np.flatnonzero(got[3]).tolist(), [0, 1, 5])
        self.assertEqual([each.tolist() for each in got[4:6]], [[0, -(2**31), -7, 3, -3], [0, 0, 0, 1, 1]])
        (wanted,) = textual.reference(textual.parse(body.splitlines()[-1], tame), tame)
        np.testing.assert_allclose(got[6], wanted, atol=1e-4)

    def test_nor_do_they_in_a_model_that_only_this_engine_runs(self):
        body = """
            d = Det(square) zero = Cast<to = 7>(d) y1 = Div(at, zero)
            f = Cast<to = 1>(y1) stretched = Add(square, f) y2 = Det(stretched)
            y3 = RoiAlign(x, boxes, at)"""
        inputs = {"square": np.ones((2, 2), "f"), "at": np.array([0, 9]), "x": np.full((1, 1, 2, 4), 7, "f")}
        inputs["boxes"] = np.array([[0, 0, 2, 2], [0, 0, 5e8, 5e8]], "f")
        got = self.run_model(textual.parse(body, inputs), *inputs.values())
        self.assertEqual([each.ravel().tolist() for each in got], [[0, 0], [0], [7, 7]])

    def test_products_of_8_bits_do_not_saturate(self):
        """By default they do, on an x86 without VNNI."""
        constants = {"one": np.float32(1), "zero": np.uint8(0), "signed": np.int8(0), "step": np.float32(16 * 127)}
        nodes = [
            make_node("QuantizeLinear", ["x", "one", "zero"], ["x8"]),
            make_node("DequantizeLinear", ["x8", "one", "zero"], ["a"]),
        ]
        for count in 1, 2:  # The second layer shares the first's zero point.
            constants[f"w8{count}"] = np.full((16, 16, 1, 1), 127, "i1")
            nodes += [
                make_node("DequantizeLinear", [f"w8{count}", "one", "signed"], [f"w{count}"]),
                make_node("Conv", ["a", f"w{count}"], [f"b{count}"]),
                make_node("QuantizeLinear", [f"b{count}", "step", "zero"], [f"b8{count}"]),
                make_node("DequantizeLinear", [f"b8{count}", "step", "zero"], [f"y{count}"]),
            ]
            outputs = [value(f"y{i + 1}") for i in range(count)]
            model = make_model(nodes, [value("x", [1, 16, 4, 4])], outputs, constants)
            np.testing.assert_array_equal(self.run_model(model, np.full((1, 16, 4, 4), 255, "f")), 16 * 127 * 255)

    def test_filters_and_graph_files_at_another_size_than_the_traced_one(self):
        nodes = [make_node("Neg", ["x"], ["z"]), make_node("Add", ["z", "one"], ["y"])]
        model = make_model(nodes, [value("x", [1, 3, 8, 8])], [value("y", [1, 3, 8, 8])], {"one": np.float32(1)})
        path = self.save(onnx.shape_inference.infer_shapes(model))
        (self.folder / "g.xpu").write_text("version 1\nmodel model.onnx input output mean=0 std=255\n")
        files = [self.folder / name for name in ("plain", "inverse", "back")]
        save = [f"tee name=t{i} ! queue ! filesink location={file} async=false t{i}." for i, file in enumerate(files)]
        rgba = "video/x-raw,format=RGBA"
        line = f"xpuruntime {FRAME} ! {save[0]} ! xpufilter device=cpu model-file={path} mean=0 std=255 ! {rgba}"
        line += f" ! {save[1]} ! xpufilter device=cpu graph-file={self.folder}/g.xpu ! {rgba} ! {save[2]}"
        done, _ = self.launch(line, GST_XPU_DISABLE="onnxruntime")
        self.assertEqual(done.returncode, 0, done.stderr)
        plain, inverse, back = (np.fromfile(file, "u1").reshape(-1, 4)[:, :3] for file in files)
        np.testing.assert_array_equal([255 - inverse, back], [plain, plain])
        self.assertNotRegex(
            done.stdout.replace("\\", ""), r"model, name=\(string\)model.onnx[^,]*, device=\(string\)gpu"
        )

    def test_a_refused_model_is_recognised_by_what_follows_the_refused_nodes(self):
        nodes = [
            make_node("SplitToSequence", ["x"], ["planes"], axis=1),
            make_node("ConcatFromSequence", ["planes"], ["whole"], axis=1),
            make_node("Slice", ["whole", "start", "end", "axes"], ["corner"]),
            make_node("Add", ["corner", "lift"], ["matrices"]),
            make_node("Det", ["matrices"], ["logits"]),
            make_node("Softmax", ["logits"], ["y"]),
        ]
        constants = {"start": [0, 0], "end": [2, 2], "axes": [2, 3]}
        constants["lift"] = np.array([np.eye(2) * size for size in (0, 1, 1.5)], "f")
        path = self.save(make_model(nodes, [value("x", PICTURE)], [value("y")], constants))
        line = f"{FRAME.replace('snow', 'black')} ! xpuinfer model-file={path} mean=0 std=255 threshold=0"
        done, (frame,) = self.launch(line)
        self.assertEqual(setup_of(done)["decoder"], "classifier")
        scores = np.exp([2.25, 1, 0])
        np.testing.assert_allclose([each["confidence"] for each in frame["classes"]], scores / scores.sum(), atol=1e-4)
        self.assert_one_error("SplitToSequence, which is not supported.*device=cpu", "bench", path, "--device=gpu0")

    def test_a_refused_detector_may_find_any_number_of_objects(self):
        """One for each distinct level of red."""
        nodes = [
            make_node("Gather", ["x", "zero"], ["red"], axis=1),
            make_node("Unique", ["red"], ["levels"]),
            make_node("Unsqueeze", ["levels", "one"], ["column"]),
            make_node("Mul", ["column", "spread"], ["moves"]),
            make_node("Add", ["moves", "box"], ["boxes"]),
            make_node("Sigmoid", ["levels"], ["scores"]),
            make_node("Cast", ["levels"], ["labels"], to=TensorProto.INT64),
        ]
        constants = {"zero": 0, "one": [1], "spread": np.full(4, 8, "f"), "box": np.array([1, 2, 6, 7], "f")}
        outputs = [value("boxes"), value("scores"), value("labels", None, TensorProto.INT64)]
        path = self.save(make_model(nodes, [value("x", PICTURE)], outputs, constants))
        line = f"{FRAME.replace('snow', 'checkers-8')} ! xpuinfer model-file={path} mean=0 std=255 decoder=boxes"
        (frame,) = self.frames(line)
        found = [(each["label"], each["box"]) for each in frame["objects"]]
        self.assertEqual(found, [("1", [9, 10, 5, 5]), ("0", [1, 2, 5, 5])])

    def test_auto_goes_back_to_vulkan_for_what_only_that_runs(self):
        nodes = [make_node("Cast", ["x"], ["z"], to=TensorProto.DOUBLE), make_node("Erf", ["z"], ["y"])]
        path = self.save(make_model(nodes, [value("x", [4])], [value("y", None, TensorProto.DOUBLE)]))
        done = self.tool("compile", path)
        self.assertRegex(done.stderr, "ONNX Runtime .* refuses it: .*Erf.* So it runs on llvmpipe")
        self.assertRegex(done.stdout, "^gpu0: ")
        self.assert_one_error("model.onnx: ONNX Runtime .* refuses it: .*Erf", "compile", path, "--device=cpu")
        product = make_node("Einsum", ["x", "w"], ["y"], equation="...ij,...ji")  # on which ONNX's library crashes
        path = self.save(make_model([product], [value("x", [2, 7, 6]), value("w", [3, 1, 6, 7])], [value("y")]))
        self.assert_one_error("ellipses of different lengths", "compile", path, "--device=cpu")

    def test_auto_keeps_to_vulkan_for_a_profile(self):
        path = self.save(make_model([make_node("Relu", ["x"], ["y"])], [value("x", [4])], [value("y")]))
        self.assertEqual(len(self.report("bench", path, "--profile")["kernels"]), 1)
        self.assertNotIn("dispatches", self.report("bench", path))

    def test_a_loop_with_no_end_is_an_error(self):
        steps = [make_node("Neg", ["a"], ["b"]), make_node("IsNaN", ["a"], ["is"]), make_node("Not", ["is"], ["on"])]
        ends = [value("i", [], TensorProto.INT64), value("was_on", [], TensorProto.BOOL), value("a", [])]
        body = helper.make_graph(steps, "body", ends, [value("on", [], TensorProto.BOOL), value("b", [])])
        nodes = [make_node("Loop", ["", "true", "x"], ["y"], body=body)]
        path = self.save(make_model(nodes, [value("x", [])], [value("y")], {"true": True}))
        self.assert_one_error("has not ended in 1 s", "compile", path, GST_XPU_TIMEOUT="1")

    def test_constants_have_their_limit(self):
        oversized.many_constants(self.folder / "m.onnx")
        self.assert_one_error("constants beyond the limit", "compile", self.folder / "m.onnx")

    def test_external_data_stays_in_the_folder(self):
        (self.folder / "inner").mkdir()
        for file in "secret", "inner/weights":
            np.arange(4, dtype="f").tofile(self.folder / file)
        (self.folder / "inner/link").symlink_to("../secret")

        def tensor(location):
            weights = numpy_helper.from_array(np.zeros(4, "f"), "w")
            onnx.external_data_helper.set_external_data(weights, str(location))
            weights.ClearField("raw_data")
            return weights

        def adder(*nodes):
            return make_model([*nodes, make_node("Add", ["x", "w"], ["y"])], [value("x", [4])], [value("y")])

        def direct(location):
            model = adder()
            model.graph.initializer.append(tensor(location))
            return model

        # Our importer never reads the branch that is not taken.
        def in_branch(location):
            def branch(weights):
                return helper.make_graph([make_node("Constant", [], ["v"], value=weights)], "b", [], [value("v")])

            branches = {"then_branch": branch(tensor("weights")), "else_branch": branch(tensor(location))}
            true = make_node("Constant", [], ["true"], value=numpy_helper.from_array(np.array(True)))
            return adder(true, make_node("If", ["true"], ["w"], **branches))

        sparse = direct("weights")
        places = numpy_helper.from_array(np.arange(4))
        sparse.graph.sparse_initializer.append(helper.make_sparse_tensor(tensor("../secret"), places, [4]))
        for model, cause in (
            (direct("../secret"), "outside the model's folder"),
            (in_branch(self.folder / "secret"), "outside the model's folder"),
            (in_branch("link"), "a link that leads outside"),
            (sparse, "sparse tensors"),
        ):
            with self.subTest(cause):
                self.assert_one_error(cause, "compile", self.save(model, "inner/m.onnx"), "--device=cpu")
        support.save_tensor(self.folder / "input_0.pb", np.ones(4, "f"))
        folders = f"--input-dir={self.folder}", f"--output-dir={self.folder}"
        self.tool("run", self.save(in_branch("weights"), "inner/m.onnx"), "--device=cpu", *folders)
        np.testing.assert_array_equal(support.load_tensor(self.folder / "output_0.pb"), [1, 2, 3, 4])

    def test_a_library_that_is_missing_or_too_old_is_one_error(self):
        path = self.save(make_model([make_node("Relu", ["x"], ["y"])], [value("x", [4])], [value("y")]))
        fake, log = os.environ["XPU_TEST_FAKE_RUNTIME"], self.folder / "log"
        for library, cause in {
            "/absent.so": "GST_XPU_ONNXRUNTIME names cannot be loaded: /absent.so",
            "libm.so.6": "libm.so.6 is not ONNX Runtime",
            fake: r"is ONNX Runtime 1\.16\.3, but 1\.21 or a later",
        }.items():
            knobs = {"GST_XPU_ONNXRUNTIME": library, "FAKE_VERSION": "1.16.3", "FAKE_LOG": str(log)}
            self.assert_one_error(cause, "compile", path, **knobs, ORT_DISABLE_TELEMETRY="0")
        self.assertEqual(log.read_text(), "telemetry-off=1\n")
        report = self.report("doctor", GST_XPU_ONNXRUNTIME="/absent.so")["onnxruntime"]
        self.assertEqual((report["usable"], "/absent.so" in report["problem"]), (False, True))


if __name__ == "__main__":
    support.main()
