"""GstXpu.read_frame() gives what xpujson writes of the same frame."""

import pickle
import unittest

import numpy as np
import support
from onnx.helper import make_node

try:
    import gi

    gi.require_versions({"Gst": "1.0", "GstAnalytics": "1.0", "GstVideo": "1.0", "GstXpu": "1.0"})
    from gi.repository import GLib, Gst, GstAnalytics, GstVideo, GstXpu
except (ImportError, ValueError):
    GstXpu = None

CAPS = "video/x-raw,format=RGB,width=64,height=64,framerate=30/1"
FRAMES = f"videotestsrc num-buffers=2 ! {CAPS}"


def mask_as_json(mask):
    runs = np.split(mask.values.ravel(), np.flatnonzero(np.diff(mask.values.ravel())) + 1)
    written = {"box": mask.box, "size": mask.values.shape[::-1], "runs": [[run[0], len(run)] for run in runs]}
    return written | ({"labels": {str(region): name for region, name in mask.labels.items()}} if mask.labels else {})


def depth_as_json(depth):
    values = depth.values
    return {"box": depth.box, "size": values.shape[::-1], "range": [values.min(), values.max()], "data": values.ravel()}


def as_json(found):
    """Of an object or of a frame."""
    written = {
        "classes": [each._asdict() for each in found.classes],
        "mask": found.mask and mask_as_json(found.mask),
        "other_masks": [mask_as_json(mask) for mask in found.masks[1:]],
        "text": found.text,
        "text_confidence": found.text_confidence,
        "other_texts": [each.text for each in found.texts[1:]],
        "embedding": None if found.embedding is None else found.embedding.tolist(),
        "other_embeddings": found.embeddings[1:],
        "depth": found.depth and depth_as_json(found.depth),
        "other_depths": [depth_as_json(depth) for depth in found.depths[1:]],
        "tensors": [{"name": t.name, "dims": t.values.shape, "data": t.values.ravel()} for t in found.tensors],
    }
    if isinstance(found, GstXpu.Frame):
        written |= {"pts": found.pts, "inferred": found.inferred, "truncated": found.truncated or None}
        written["objects"] = tuple(map(as_json, found.objects))
    else:
        written |= {name: getattr(found, name) for name in ("label", "confidence", "box", "track")}
        written |= {"angle": found.angle or None, "keypoints": [np.round(each, 2) for each in found.keypoints]}
    return {key: value for key, value in written.items() if value is not None and value != []}


@unittest.skipUnless(GstXpu, "PyGObject or the typelib is missing")
class ResultsTest(support.TestCase):
    def setUp(self):
        super().setUp()
        Gst.init([])

    def assert_alike(self, ours, written, path="frame"):
        if isinstance(written, dict):
            self.assertEqual(set(ours), set(written), path)
            for key in written:
                self.assert_alike(ours[key], written[key], f"{path}.{key}")
        elif isinstance(written, list):
            self.assertEqual(len(ours), len(written), path)
            for index, pair in enumerate(zip(ours, written, strict=True)):
                self.assert_alike(*pair, f"{path}[{index}]")
        elif isinstance(written, float):
            self.assertAlmostEqual(ours, written, delta=1e-6 + abs(written) * 1e-4, msg=path)
        else:
            self.assertEqual(ours, written, path)

    def gather(self, line, push, sink):
        """The frames as they reach xpujson."""
        pipeline = Gst.parse_launch(f"{line} ! xpujson name=json include-tensors=true ! {sink}")
        samples, json = [], pipeline.get_by_name("json")
        json.props.location = str(self.folder / "out.jsonl")

        def keep(pad, probe):
            samples.append(Gst.Sample.new(probe.get_buffer(), pad.get_current_caps(), None, None))
            return Gst.PadProbeReturn.OK

        json.get_static_pad("sink").add_probe(Gst.PadProbeType.BUFFER, keep)
        pipeline.set_state(Gst.State.PLAYING)
        if push:
            pipeline.get_by_name("source").emit("push-buffer", push)
            pipeline.get_by_name("source").emit("end-of-stream")
        ends = Gst.MessageType.EOS | Gst.MessageType.ERROR
        end = pipeline.get_bus().timed_pop_filtered(support.PATIENCE * Gst.SECOND, ends)
        pipeline.set_state(Gst.State.NULL)
        if end.type == Gst.MessageType.ERROR:
            raise end.parse_error().gerror
        return samples

    def read_sample(self, sample):
        frame, buffer = GstXpu.read_frame(sample), sample.get_buffer()
        self.assertEqual(repr(GstXpu.read_frame(buffer)), repr(frame))
        self.assertEqual(repr(GstXpu.read_objects(buffer)), repr(frame.objects))
        meta = GstAnalytics.buffer_get_analytics_relation_meta(buffer)
        if hasattr(meta, "__iter__"):  # from gst-python 1.26
            self.assertEqual([item.id for item in meta], list(range(GstAnalytics.relation_get_length(meta))))
            self.kinds = {item.get_mtd_type() for item in meta}
        return frame

    def read(self, line, push=None, sink="fakesink"):
        """Returns each frame's results, once its buffer is gone and they are found to be those in the JSON."""
        samples = self.gather(line, push, sink)
        frames = list(map(self.read_sample, samples))
        samples.clear()
        lines = support.read_lines(self.folder / "out.jsonl")
        for line in lines:
            for key in "version", "stream", "frame", "time", "width", "height":
                line.pop(key, None)
        self.assert_alike([as_json(frame) for frame in frames], lines)
        return frames

    def infer(self, name, nodes, shape, constants=None, **metadata):
        path = support.save_model(self.folder / f"{name}.onnx", nodes, shape, constants, metadata=metadata)
        return f"xpuinfer qos=false model-file={path}"

    def constant(self, name, table, shape=(1, 3, 64, 64), **metadata):
        nodes = [make_node("ReduceMin", ["x"], ["least"], keepdims=0), make_node("Min", ["least", "zero"], ["none"])]
        nodes.append(make_node("Add", ["table", "none"], ["y"]))
        constants = {"table": np.float32(table), "zero": np.float32(0)}
        return self.infer(name, nodes, shape, constants, **metadata) + " mean=0 std=1"

    def poser(self):
        rows = np.zeros((1, 8, 84))  # a YOLO head with one keypoint
        rows[0, :, :2] = np.transpose([(32, 16, 20, 10, 0.75, 30, 15, 0.25), (12, 48, 20, 10, 0.5, 10, 50, 1)])
        return self.constant("pose", rows, task="pose", kpt_shape="[1, 3]", names="{0: 'ünit'}")

    @support.from_1_26
    def test_every_kind_of_result_of_objects_and_of_the_frame(self):
        means = self.infer("means", [make_node("ReduceMean", ["x"], ["y"], axes=[2, 3], keepdims=0)], [1, 3, 6, 6])
        masks = self.infer("masks", [make_node("Identity", ["x"], ["y"])], [1, 3, 6, 6]) + " decoder=segmentation"
        depth = self.infer("depth", [make_node("ReduceMean", ["x"], ["y"], axes=[1])], [1, 3, 4, 6]) + " decoder=depth"
        steps = np.eye(3)[None, [1, 0, 2, 2, 0, 0, 0, 0]] * 9
        text = self.constant("text", steps, (1, 3, 8, 32), character="a\n語") + " decoder=text resize-mode=stretch"
        models = masks, depth, text, *(f"{means} decoder={name}" for name in ("embedding", "none"))
        models += (f"{means} decoder=classifier threshold=0",)
        line = f"{FRAMES} ! {self.poser()} ! xputrack min-hits=1"
        line += "".join(f" ! {model} inference-region=roi-list ! {model}" for model in models)
        line += f" ! {masks} ! {means} decoder=none ! {means} decoder=embedding mean=9"
        frame = pickle.loads(pickle.dumps(self.read(line)[1]))
        first = frame.objects[0]
        self.assertEqual((first.label, first.confidence, first.box), ("ünit", 0.75, (22, 11, 20, 10)))
        self.assertEqual((first.keypoints, first.track, frame.objects[1].track), ([(30, 15, 0.25)], 1, 2))
        for found in first, frame:
            self.assertEqual((found.text, found.mask.values.shape, found.depth.values.shape), ("a語", (6, 6), (4, 6)))
            self.assertAlmostEqual(found.embedding @ found.embedding, 1, 5)
            self.assertTrue(found.classes and found.mask.labels and found.tensors)
        self.assertEqual([len(frame.masks), len(frame.tensors), len(frame.embeddings)], [2, 2, 2])
        for name in "depth", "embedding", "keypoints", "tensor", "text":
            self.assertIn(getattr(GstXpu, f"{name}_mtd_get_mtd_type")(), self.kinds)

    def test_cascade_has_parents_and_children(self):
        rows = np.zeros((1, 5, 84))
        rows[0, :, 0] = 32, 32, 16, 16, 0.5
        finder = self.constant("finder", rows) + " decoder=yolo"
        outer, inner = self.read(f"{FRAMES} ! {finder} ! {finder} inference-region=roi-list")[0].objects
        self.assertEqual((outer.parent, outer.children, inner.parent, inner.children), (None, [inner], outer, []))
        self.assertEqual(inner.box, (30, 30, 4, 4))

    def test_skipped_and_truncated_frames(self):
        frames = self.read(f"{FRAMES} ! {self.poser()} max-detections=1 inference-interval=2")
        found = [(frame.inferred, frame.truncated, len(frame.objects)) for frame in frames]
        self.assertEqual(found, [(True, True, 1), (False, False, 0)])

    def test_crop_after_the_model_moves_clips_and_drops_objects(self):
        # xpuoverlay takes crop metadata, so videocrop adds that and leaves the frame and its results as they are.
        line = f"{FRAMES} ! {self.poser()} ! videocrop left=26 top=4"
        (found,) = self.read(line, sink="xpuoverlay ! fakesink")[0].objects
        self.assertEqual((found.box, found.keypoints), ((0, 7, 16, 10), [(4, 11, 0.25)]))

    @support.from_1_26
    def test_metadata_of_other_elements(self):
        buffer, quark = Gst.Buffer.new_wrapped(bytes(64 * 64 * 3)), GLib.quark_from_string
        meta = GstAnalytics.buffer_add_analytics_relation_meta(buffer)
        _, sign = meta.add_oriented_od_mtd(0, -3, 2, 30, 10, 0.5, 0.25)
        _, classes = meta.add_cls_mtd([0.25, 0.75], [quark("go"), quark("stop")])
        _, track = meta.add_tracking_mtd(2**63, 0)
        pixels = Gst.Buffer.new_wrapped(np.array([[1, 300, 300, 9], [0, 0, 1, 9]], ">u2").tobytes())
        GstVideo.buffer_add_video_meta(pixels, GstVideo.VideoFrameFlags.NONE, GstVideo.VideoFormat.GRAY16_BE, 3, 2)
        _, mask = meta.add_segmentation_mtd(pixels, GstAnalytics.SegmentationType.INSTANCE, [1, 300], 1, 2, 30, 20)
        for part in classes, track, mask:
            meta.set_relation(GstAnalytics.RelTypes.CONTAIN, sign.id, part.id)
        (found,) = self.read(f"appsrc name=source format=time caps={CAPS}", buffer)[0].objects
        self.assertEqual((found.label, found.angle, found.track), (None, 0.5, 2**63))
        self.assertEqual(found.classes, [("stop", 0.75), ("go", 0.25)])
        self.assertEqual(found.mask.values.tolist(), [[1, 300, 300], [0, 0, 1]])

    def test_frame_without_results_and_what_is_no_frame(self):
        self.assertEqual(repr(GstXpu.read_frame(Gst.Buffer.new())), "Frame(inferred=False, truncated=False)")
        for wrong in None, Gst.Sample.new(None, None, None, None), "frame":
            self.assertRaisesRegex(TypeError, "from a Gst.Buffer, or a Gst.Sample", GstXpu.read_objects, wrong)


if __name__ == "__main__":
    support.main()
