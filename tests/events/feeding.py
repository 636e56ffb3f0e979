"""Feeds xpuevents frames with the metadata of a made-up tracker, in this process."""

import gi
import numpy as np
import support

gi.require_versions({"Gst": "1.0", "GstAnalytics": "1.0"})
from gi.repository import GLib, Gst, GstAnalytics  # noqa: E402

Gst.init([])


def make_frame(pixels, boxes, confidence=0.9, label="person"):
    """`boxes` has x, y, width and height by track."""
    frame = Gst.Buffer.new_wrapped(np.uint8(pixels).tobytes())
    meta = GstAnalytics.buffer_add_analytics_relation_meta(frame)
    objects = {
        track: meta.add_od_mtd(GLib.quark_from_string(label), *map(int, box), confidence)[1].id
        for track, box in boxes.items()
    }
    for track in sorted(boxes):
        meta.set_relation(GstAnalytics.RelTypes.RELATE_TO, objects[track], meta.add_tracking_mtd(track, 0)[1].id)
    return frame


class TestCase(support.TestCase):
    def start(self, groups, width, height, properties="", before="", after="", pixels="RGBA"):
        (self.folder / "a.zones").write_text(f"[zones]\nversion=1\n{groups}")
        self.pipeline = Gst.parse_launch(
            f"appsrc name=source format=time caps=video/x-raw,format={pixels},width={width},"
            f"height={height} {before} ! xpuevents name=events zones-file={self.folder}/a.zones {properties}"
            f" ! xpujson emit=events append=false location={self.folder}/out.jsonl {after}"
            " ! appsink name=sink sync=false"
        )
        self.addCleanup(self.pipeline.set_state, Gst.State.NULL)
        self.pipeline.set_state(Gst.State.PLAYING)
        self.n_frames = 0

    def push(self, frame):
        """Returns the frame that comes out. Each lasts 0.1 s."""
        frame.pts = self.n_frames * Gst.SECOND // 10
        self.n_frames += 1
        self.pipeline.get_by_name("source").emit("push-buffer", frame)
        sample = self.pipeline.get_by_name("sink").emit("try-pull-sample", 120 * Gst.SECOND)
        self.assertIsNotNone(sample)
        return sample.get_buffer()

    def finish(self):
        """Returns the lines for zones and lines, and keeps the `warnings` and the `messages` of events."""
        self.pipeline.get_by_name("source").emit("end-of-stream")
        self.warnings, self.messages = [], []
        while (message := self.pipeline.get_bus().timed_pop(120 * Gst.SECOND)).type != Gst.MessageType.EOS:
            self.assertNotEqual(message.type, Gst.MessageType.ERROR)
            if message.type == Gst.MessageType.WARNING and "lavapipe" not in str(message.parse_warning()[0]):
                self.warnings.append(message.parse_warning()[0].message)
            if message.has_name("xpu-event"):
                self.messages.append(message.get_structure().copy())
        self.pipeline.set_state(Gst.State.NULL)
        return [line for line in support.read_lines(self.folder / "out.jsonl") if "count" in line]
