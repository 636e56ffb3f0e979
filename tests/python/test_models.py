"""GstXpu.load_model(), and running what it gives."""

import ctypes.util
import os
import unittest
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import support
from numpy.testing import assert_array_equal
from onnx import helper
from onnx.helper import make_node

try:
    import gi

    gi.require_versions({"Gst": "1.0", "GstXpu": "1.0"})
    from gi.repository import GLib, Gst, GstXpu
except (ImportError, ValueError):
    GstXpu = None


def assert_same(found, expected):
    assert_array_equal(found, expected, strict=True)
    assert found.flags.owndata and found.flags.writeable and found.flags.c_contiguous


@unittest.skipUnless(GstXpu, "PyGObject or the typelib is missing")
class ModelTest(support.TestCase):
    def save(self, nodes, inputs, outputs):
        def declare(name, dtype, shape=None):
            return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)

        graph = helper.make_graph(
            nodes, "test", [declare(*each) for each in inputs], [declare(*each) for each in outputs]
        )
        onnx.save(
            helper.make_model(graph, opset_imports=[helper.make_opsetid("", 14)], ir_version=8), self.folder / "m.onnx"
        )
        return self.folder / "m.onnx"

    def doubler(self, shape, dtype="float32", device="gpu0"):
        path = self.save([make_node("Add", ["x", "x"], ["y"])], [("x", dtype, shape)], [("y", dtype)])
        return GstXpu.load_model(path, device, precision="fp32")

    def own_device(self):
        Gst.init([])
        runtime = GstXpu.Runtime.new()
        return runtime, GstXpu.Device.open(runtime, "gpu0")

    def assert_raises(self, kind, message, call, /, *arguments, **named):
        with self.assertRaises(kind) as caught:
            call(*arguments, **named)
        self.assertIn(message, str(caught.exception))

    def test_arrays_of_any_layout_and_width(self):
        model, x = self.doubler([2, 3]), np.arange(6, dtype="f").reshape(2, 3)
        self.assertEqual(model.inputs, (("x", "float32", (2, 3)),))
        unaligned = np.frombuffer(b"\0" + x.tobytes(), "f", offset=1).reshape(2, 3)
        strided, backwards = x.repeat(2, 1)[:, ::2], x[::-1].copy()[::-1]
        for given in np.asfortranarray(x), strided, backwards, unaligned, *map(x.astype, (">f4", ">f8", "f2")):
            assert_same(model.run(given), 2 * x)
            assert_same(model.run(np.broadcast_to(np.float32(7), (2, 3))), np.full((2, 3), 14, "f"))
        first = model.run([[0, 1, 2], [3, 4, 5]])
        assert_same(model.run(np.full((2, 3), -np.inf)), np.full((2, 3), -np.inf, "f"))
        del model
        assert_same(first, 2 * x)

    def check_several_inputs_and_outputs(self, device):
        nodes = [
            make_node("Sub", ["a:0", "self"], ["difference"]),
            make_node("Greater", ["a:0", "self"], ["more"]),
            make_node("NonZero", ["more"], ["places"]),
            make_node("ReduceMax", ["difference"], ["most"], keepdims=0),
        ]
        outputs = [("places", "int64"), ("difference", "float32"), ("more", "bool"), ("most", "float32")]
        path = self.save(nodes, [("a:0", "float32", ["n"]), ("self", "float32", [])], outputs)
        model, a = GstXpu.load_model(path, device, precision="fp32"), np.float32([5, 1, 7, 2])
        for b, run in (
            (3, lambda: model.run(a, 3)),
            (1, lambda: model.run(a, self=np.float32(1))),
            (9, lambda: model.run({"self": 9.0, "a:0": a})),
        ):
            expected = np.array(np.nonzero(a > b)), a - b, a > b, np.array((a - b).max())
            for found, wanted in zip(run(), expected, strict=True):
                assert_same(found, wanted)
        self.assertEqual(list(model.run_named(a, 3)), [name for name, _ in outputs])
        return model, a

    def test_several_inputs_and_outputs(self):
        model, a = self.check_several_inputs_and_outputs("gpu0")
        self.assert_raises(TypeError, 'm.onnx: input "self" was not given. Its inputs are "a:0", "self".', model.run, a)
        self.assert_raises(TypeError, 'has no input "b"', model.run, a, b=1)
        self.assert_raises(TypeError, 'input "self" was given twice', model.run, a, 1, self=1)
        self.assert_raises(TypeError, "was given 3 arrays", model.run, a, 1, 2)

    def assert_raises_with(self, kind, message, model, given):
        self.assert_raises(kind, f'm.onnx: input "x" {message}', model.run, given)

    def test_on_the_cpu(self):
        if not ctypes.util.find_library("onnxruntime"):
            self.skipTest("ONNX Runtime is missing")
        self.check_several_inputs_and_outputs("cpu")
        path = self.folder / "m.onnx"
        self.assert_raises(GLib.Error, "Nobody", GstXpu.load_model, path, "cpu", provider="Nobody")

    def test_types_are_kept_and_values_that_do_not_fit_are_refused(self):
        for dtype, beyond, held in ("uint8", -1, "uint8"), ("int64", 2**31, "int32"), ("float16", 1e5, "float16"):
            with self.subTest(dtype):
                model, x = self.doubler([2], dtype), np.array([3, 100], dtype)
                self.assert_raises(ValueError, f"beyond the range of {held}", model.run, np.array([0, beyond]))
                assert_same(model.run(x), 2 * x)
        model = self.doubler([2], "int64")
        self.assert_raises_with(TypeError, "is int64, but was given float64", model, [0.5, 1])
        self.assert_raises(ValueError, "32 bits", model.run, [0, 2**30])
        assert_same(model.run([-1, 2**29]), np.int64([-2, 2**30]))

    def test_wrong_arrays(self):
        model, x = self.doubler(["n", 2, 3]), np.zeros((1, 2, 3), "f")
        for kind, message, given in (
            (ValueError, "has the shape [?, 2, 3], but was given [1, 3, 2].", x.reshape(1, 3, 2)),
            (ValueError, "has the shape [?, 2, 3], but was given [2, 3]. Add the axis of the batch", x[0]),
            (ValueError, "was given a number beyond the range of float32", x + np.array([1e300])),
            (ValueError, "was given no array", [[1], [1, 2]]),
            (ValueError, "needs a shape of at most", np.broadcast_to(x, (2**32, 2, 3))),
            (TypeError, "is float32, but was given uint8. Convert it with astype(np.float32).", x.astype("u1")),
            (TypeError, "is float32, but was given complex64.", x.astype("c8")),
            (TypeError, "is float32, but was given NoneType.", None),
            (TypeError, "is float32, but was given bytes.", x.tobytes()),
        ):
            self.assert_raises_with(kind, message, model, given)

    def test_wrong_files_and_options(self):
        load, path = GstXpu.load_model, self.folder / "m.onnx"
        self.assert_raises(FileNotFoundError, "m.onnx", load, path)
        self.assert_raises(OSError, str(self.folder), load, self.folder, "gpu0")
        self.assert_raises(TypeError, "not from bytes", load, b"\x08\x08")
        model = self.doubler(["n"])
        self.assert_raises(ValueError, "fp8", load, path, "gpu0", precision="fp8")
        self.assert_raises(GLib.Error, "gpu99", load, path, "gpu99")
        self.save([make_node("Unheard", ["x"], ["y"])], [("x", "float32", ["n"])], [("y", "float32")])
        self.assert_raises(ValueError, "Unheard", load, path, "gpu0")
        self.assert_raises(OSError, "m.onnx has changed since it was loaded", model.run, [1])
        path.write_text("not a model")
        self.assert_raises(ValueError, "m.onnx", load, path, "gpu0")

    def test_open_shapes_are_compiled_once_and_memory_stays_bounded(self):
        runtime, device = self.own_device()
        model = self.doubler(None, device=device)
        self.assertEqual(model.inputs[0].shape, None)
        shapes = [(), (0, 3), (2, 1, 3), *((1,) * rank for rank in range(1, 7))]
        for shape in shapes:
            x = np.arange(np.prod(shape), dtype="f").reshape(shape) + 1
            assert_same(model.run(x), np.array(2 * x))
        self.assertEqual(len(runtime.get_stats()["models"]), 8)
        before = runtime.get_stats()["live-bytes"]
        (self.folder / "m.onnx").unlink()  # Compiling would need it.
        for number in range(50):
            self.assertEqual(
                model.run(np.full(shapes[1 + number % 8], number, "f")).max(initial=2 * number), 2 * number
            )
        self.assertEqual(runtime.get_stats()["live-bytes"], before)
        del model
        self.assertEqual(runtime.get_stats()["live-bytes"], 0)

    def test_threads_get_their_own_results(self):
        model = self.doubler(["n", 3])
        inputs = [np.full((1 + number % 2, 3), number, "f") for number in range(100)]
        with ThreadPoolExecutor(4) as pool:
            for x, y in zip(inputs, pool.map(model.run, inputs), strict=True):
                assert_same(y, 2 * x)

    def test_forked_process_is_refused(self):
        model = self.doubler([2, 3])
        with warnings.catch_warnings(action="ignore"):
            child = os.fork()
        if not child:
            try:
                model.run(np.zeros((2, 3)))
            except RuntimeError as error:
                os._exit(0 if "spawn" in str(error) else 1)
            finally:
                os._exit(1)
        self.assertEqual(os.waitpid(child, 0)[1], 0)


if __name__ == "__main__":
    support.main()
