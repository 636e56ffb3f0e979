"""examples/python, and what else of the library Python can reach."""

import sys
import unittest

import numpy as np
import support
from onnx import TensorProto
from onnx.helper import make_node

try:
    import gi

    gi.require_versions({"Gst": "1.0", "GstAnalytics": "1.0", "GstXpu": "1.0"})
    from gi.repository import GLib, Gst, GstAnalytics, GstXpu
except (ImportError, ValueError):
    GstXpu = None

EXAMPLES = support.TOP / "examples" / "python"


def run_example(name, *arguments, **environment):
    return support.run(sys.executable, "-W", "error", EXAMPLES / name, *arguments, **environment)


@unittest.skipUnless(GstXpu, "PyGObject or the typelib is missing")
class PythonTest(support.TestCase):
    def test_detections_and_statistics_need_no_numpy(self):
        model, labels, picture = support.save_dog_finder(self.folder)
        (self.folder / "numpy.py").write_text("raise ImportError('NumPy is absent')")
        without_numpy = f"{self.folder}:{support.TOP / 'python'}"
        done = run_example("detections.py", model, labels, picture, PYTHONPATH=without_numpy)
        self.assertRegex(done.stdout, support.FOUND_DOG, done.stderr)
        done = run_example("detections.py", "absent.onnx", labels, picture)
        self.assertEqual((done.returncode, len(done.stderr.splitlines())), (1, 1), done.stderr)
        self.assertIn("absent.onnx", done.stderr)

    def test_kernel(self):
        done = run_example("kernel.py")
        self.assertEqual(done.stdout, f"1000 values: 0.0, 3.5, 9.0 ... {2.5 * 999 + 999**2}\n", done.stderr)

    def test_model(self):
        weights, x = np.arange(35, dtype="f").reshape(5, 7), np.arange(-15, 15).reshape(2, 3, 5)
        nodes = [make_node("Cast", ["x"], ["f"], to=TensorProto.FLOAT), make_node("MatMul", ["f", "w"], ["y"])]
        model = support.save_model(self.folder / "m.onnx", nodes, x.shape, {"w": weights}, TensorProto.INT64)
        files = self.folder / "in.npz", self.folder / "out.npz"
        np.savez(files[0], x=x)
        done = run_example("model.py", model, *files)
        self.assertEqual(done.returncode, 0, done.stderr)
        np.testing.assert_array_equal(np.load(files[1])["y"], x @ weights)
        np.savez(files[0], x=x.T)
        done = run_example("model.py", model, *files)
        message = 'm.onnx: input "x" has the shape [2, 3, 5], but was given [5, 3, 2].\n'
        self.assertEqual((done.returncode, done.stderr), (1, message))

    def test_keypoints(self):
        Gst.init(None)
        rows = np.float32([[[8, 8, 40, 40, 0.9, 0, 10, 20], [0] * 8]])  # corners, score, class and one point
        nodes = [make_node("ReduceMin", ["x"], ["least"], keepdims=0), make_node("Add", ["rows", "least"], ["y"])]
        model = support.save_model(self.folder / "m.onnx", nodes, [1, 3, 64, 64], {"rows": rows})
        (self.folder / "m.modelinfo").write_text("[modelinfo]\nversion=1.0\nxpu-version=1\nxpu-keypoints=1,2\n")
        pipeline = Gst.parse_launch(
            "videotestsrc pattern=black ! video/x-raw,format=RGB,width=128,height=128"
            f" ! xpuinfer model-file={model} ! appsink name=sink"
        )
        self.addCleanup(pipeline.set_state, Gst.State.NULL)
        pipeline.set_state(Gst.State.PAUSED)
        frame = pipeline.get_by_name("sink").emit("try-pull-preroll", support.PATIENCE * Gst.SECOND).get_buffer()
        meta = GstAnalytics.buffer_get_analytics_relation_meta(frame)
        found = (meta.get_mtd(index, GstXpu.keypoints_mtd_get_mtd_type()) for index in (0, 1))
        points = [tuple(GstXpu.keypoints_mtd_get_point(mtd, 0)) for is_there, mtd in found if is_there]
        self.assertEqual(points, [(True, 20, 40, 1)])

    @support.from_1_26
    def test_embedding_tensor_and_depth_of_an_object(self):
        Gst.init(None)
        finder, *_ = support.save_dog_finder(self.folder)
        grey = support.save_model(self.folder / "m.onnx", [make_node("Relu", ["x"], ["y"])], [1, 1, 2, 2])
        row = support.save_model(self.folder / "n.onnx", [make_node("Relu", ["x"], ["y"])], [1, 1, 1, 4])
        each = "inference-region=roi-list mean=-2 std=1"
        pipeline = Gst.parse_launch(
            f"videotestsrc pattern=black ! video/x-raw,format=RGB,width=128,height=128 ! xpuinfer model-file={finder}"
            f" ! xpuinfer model-file={row} decoder=embedding {each} ! xpuinfer model-file={row} decoder=none {each}"
            f" ! xpuinfer model-file={grey} decoder=depth {each} ! appsink name=sink"
        )
        self.addCleanup(pipeline.set_state, Gst.State.NULL)
        pipeline.set_state(Gst.State.PAUSED)
        frame = pipeline.get_by_name("sink").emit("try-pull-preroll", support.PATIENCE * Gst.SECOND).get_buffer()
        meta = GstAnalytics.buffer_get_analytics_relation_meta(frame)

        def part(kind):
            return GstXpu.find_related_mtd(meta, 0, kind, 0).mtd

        embedding, tensor = part(GstXpu.embedding_mtd_get_mtd_type()), part(GstXpu.tensor_mtd_get_mtd_type())
        self.assertEqual(GstXpu.embedding_mtd_get_values(embedding), [0.5] * 4)
        data, name, dtype = GstXpu.tensor_mtd_get_data(tensor)
        values = np.frombuffer(data.get_data(), dtype).reshape(GstXpu.tensor_mtd_get_dims(tensor))
        self.assertEqual((name, values.tolist()), ("y", [[[[2] * 4]]]))
        self.assertEqual(tuple(GstXpu.depth_mtd_get_value(part(GstXpu.depth_mtd_get_mtd_type()), 50, 30)), (True, 2))
        self.assertIsNone(GstXpu.text_mtd_get_text(tensor)[0])

    def test_channel_takes_arrays_and_bytes(self):
        Gst.init(None)
        channel = GstXpu.Channel.new(GstXpu.Device.open(GstXpu.Runtime.new(), None))
        values = np.arange(1000, 1006, dtype=">i4").reshape(2, 3).T
        self.assertEqual(channel.read_array(channel.create(values), np.int32).tolist(), values.flatten().tolist())
        for data in b"\1\2\3\4", bytearray(b"\1\2\3\4"), [1, 2, 3, 4], memoryview(np.array([0x04030201], "<i4")):
            self.assertEqual(channel.read(channel.create(data)).get_data(), b"\1\2\3\4")

    def test_ownership_errors_callbacks_and_outputs(self):
        Gst.init(None)
        runtime = GstXpu.Runtime.new()
        device = GstXpu.Device.open(runtime, None)
        channel, graph = GstXpu.Channel.new(device), GstXpu.Graph.new(device)
        buffer = GstXpu.Buffer.new(device, 16, GstXpu.Engines.GPU | GstXpu.Engines.HOST)
        graph.set_buffer("half", buffer.new_view(8, 8))
        graph.add_fill("half", 0x01020304)
        ended = []
        graph.submit().attach(None, lambda completion, error: ended.append(error))
        while not ended:
            GLib.MainContext.default().iteration(True)
        self.assertEqual(ended, [None])
        self.assertEqual(channel.read_tensor(buffer.new_view(8, 8), [2], [4], 1).get_data(), b"\4\4")
        self.assertEqual(channel.get_resource(buffer).resource.size, 16)
        with self.assertRaises(GLib.Error) as caught:
            buffer.new_view(8, 9)
        self.assertTrue(caught.exception.matches(GstXpu.error_quark(), GstXpu.Error.INVALID))
        self.assertGreater(runtime.get_stats()["live-bytes"], 0)
        del caught, buffer, graph, channel
        self.assertEqual(runtime.get_stats()["live-bytes"], 0)


if __name__ == "__main__":
    support.main()
