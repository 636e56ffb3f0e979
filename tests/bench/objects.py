#!/usr/bin/env python3
"""Times each element on frames with very many objects: objects.py [COUNT...]

A model gives so many small boxes, apart from each other, on a frame of 1024x1024. Each row is the median wall time
that a frame spends in the element, one frame at a time. The peer is GStreamer's objectdetectionoverlay.
"""

import os
import statistics
import sys
import tempfile
import threading
import time
from pathlib import Path

import gi
import numpy as np
from onnx.helper import make_node

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
import support

gi.require_version("Gst", "1.0")
from gi.repository import Gst  # noqa: E402

SIDE, FRAMES = 1024, 7
# The last element of each is timed.
os.environ["GST_XPU_DISABLE"] = "onnxruntime"  # so that Vulkan is what is timed
CHAINS = {
    "xpuinfer": [],
    "xputrack": ["xputrack min-hits=1"],
    "xpujson": ["xpujson location=/dev/null"],
    "xpujson, tracked": ["xputrack min-hits=1", "xpujson location=/dev/null"],
    "xpuoverlay": ["xpuoverlay draw-labels=false"],
    "xpuoverlay, tracked": ["xputrack min-hits=1", "xpuoverlay draw-labels=false"],
    "xpuoverlay style=blur": ["xpuoverlay style=blur"],
    "objectdetectionoverlay": ["objectdetectionoverlay draw-labels=false"],
}


def save_crowd(path: Path, count: int) -> None:
    rows = np.zeros((1, 6, 21504), "f")
    rows[0, :, :count] = np.transpose([(10 * (i % 100) + 9, 10 * (i // 100) + 9, 6, 6, 0, 0.75) for i in range(count)])
    nodes = [make_node("ReduceMin", ["x"], ["least"], keepdims=0), make_node("Add", ["rows", "least"], ["y"])]
    support.save_model(path, nodes, [1, 3, SIDE, SIDE], {"rows": rows})


def median_ms(elements: list[str]) -> float:
    source = (
        f"videotestsrc name=in pattern=black num-buffers={FRAMES} ! video/x-raw,format=RGBx,width={SIDE},height={SIDE}"
    )
    pipeline = Gst.parse_launch(f"{source} ! {' ! '.join(elements)} name=last ! fakesink name=out signal-handoffs=true")
    turn = threading.Semaphore()
    pipeline.get_by_name("in").srcpads[0].add_probe(
        Gst.PadProbeType.BUFFER, lambda *_: turn.acquire() and Gst.PadProbeReturn.OK
    )
    pipeline.get_by_name("out").connect("handoff", lambda *_: turn.release())
    stamps: list[float] = []

    def stamp(*_: object) -> Gst.PadProbeReturn:
        stamps.append(time.perf_counter())
        return Gst.PadProbeReturn.OK

    for pad in pipeline.get_by_name("last").pads:
        pad.add_probe(Gst.PadProbeType.BUFFER, stamp)
    pipeline.set_state(Gst.State.PLAYING)
    end = pipeline.get_bus().timed_pop_filtered(Gst.CLOCK_TIME_NONE, Gst.MessageType.EOS | Gst.MessageType.ERROR)
    if end.type == Gst.MessageType.ERROR:
        sys.exit(end.parse_error()[0].message)
    pipeline.set_state(Gst.State.NULL)
    return 1e3 * statistics.median(end - start for start, end in zip(stamps[2::2], stamps[3::2], strict=True))


def main() -> None:
    Gst.init(None)
    counts = [int(count) for count in sys.argv[1:]] or [1, 1000, 10000]
    print(f"{'ms for objects:':24}", *(f"{count:8}" for count in counts))
    with tempfile.TemporaryDirectory() as folder:
        for count in counts:
            save_crowd(Path(folder, f"{count}.onnx"), count)
        for name, chain in CHAINS.items():
            infers = [f"xpuinfer model-file={folder}/{n}.onnx decoder=yolo max-detections=10000" for n in counts]
            print(f"{name:24}", *(f"{median_ms([infer, *chain]):8.1f}" for infer in infers), flush=True)


if __name__ == "__main__":
    main()
