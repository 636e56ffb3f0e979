#!/usr/bin/python3
"""Prints what a detector finds in a picture or video, and then what that cost: detections.py MODEL LABELS FILE"""

import sys

import gi

gi.require_versions({"Gst": "1.0", "GstXpu": "1.0"})
from gi.repository import Gst, GstXpu


def print_objects(pad: Gst.Pad, probe: Gst.PadProbeInfo) -> Gst.PadProbeReturn:
    """A probe leaves the frames on the GPU. A sink that hands them to the application would not."""
    for found in GstXpu.read_objects(probe.get_buffer()):
        x, y, width, height = found.box
        print(f"{found.label} {found.confidence:.0%}: {width}x{height} at {x},{y}")
    return Gst.PadProbeReturn.OK


def print_statistics(stats: Gst.Structure) -> None:
    print(f"frames: {stats['frames']}")
    for model in stats["models"]:
        if model.has_field("compute-latency"):  # A figure that was not measured is left out.
            print(f"{model['name']}: {model['compute-latency'] / Gst.MSECOND:.2f} ms on {model['device']}")


def main(model: str, labels: str, path: str) -> None:
    pipeline = Gst.parse_launch("filesrc name=source decodebin3 name=decoder ! xpuinfer name=infer ! fakesink")
    runtime = GstXpu.Runtime.new()
    pipeline.set_context(runtime.to_context())
    pipeline.get_by_name("source").set_property("location", path)
    pipeline.get_by_name("source").link(pipeline.get_by_name("decoder"))  # only now, since this opens the file
    pipeline.get_by_name("infer").set_properties(model_file=model, labels_file=labels)
    pipeline.get_by_name("infer").get_static_pad("src").add_probe(Gst.PadProbeType.BUFFER, print_objects)
    pipeline.set_state(Gst.State.PLAYING)
    try:
        end = None
        while not end:  # in short waits, so that Ctrl-C is heard
            end = pipeline.get_bus().timed_pop_filtered(Gst.SECOND // 4, Gst.MessageType.EOS | Gst.MessageType.ERROR)
        if end.type == Gst.MessageType.ERROR:
            sys.exit(end.parse_error().gerror.message)
        print_statistics(runtime.get_stats())  # while the model is still loaded
    finally:
        pipeline.set_state(Gst.State.NULL)


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    Gst.init(None)
    main(*sys.argv[1:])
