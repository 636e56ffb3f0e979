#!/usr/bin/env python3
"""Finds the objects in a picture, a video or a camera's stream, and saves it with their boxes drawn on.

In a video it also tracks the objects, and counts those that cross the middle. With no argument it takes samples.
"""

import argparse
import json
import math
import os
import shlex
import signal
import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import gi
import samples
from hub import fetch_model
from source import Source, inspect
from tqdm import tqdm

gi.require_version("Gst", "1.0")
from gi.repository import Gst  # noqa: E402

TOP = Path(__file__).resolve().parents[2]
MODEL, RESULTS, ZONES = (
    Path(os.path.relpath(TOP / name))
    for name in ("models/detr-resnet-50.onnx", "results", "examples/demo/middle.zones")
)
THRESHOLD = 0.9  # DETR is sure of what is there, and gives guesses and second boxes as much as 0.8.
PICTURE_PIXELS, VIDEO_PIXELS = 800 * 600, 640 * 384
INFERENCES_A_SECOND = 5  # of a video. The tracker moves the boxes in between.
STRIDE = 32


def detector(source: Source) -> list[str]:
    """DETR was trained on pictures that kept their shapes, so its input gets the source's."""
    height = math.sqrt((PICTURE_PIXELS if source.kind == "picture" else VIDEO_PIXELS) / source.aspect)
    size = "x".join(str(max(round(side / STRIDE), 1) * STRIDE) for side in (height * source.aspect, height))
    element = ["xpuinfer", f"model-file={MODEL}", f"input-size={size}", f"threshold={THRESHOLD}"]
    if source.kind == "video":
        element.append(f"inference-interval={max(round(source.frames_a_second / INFERENCES_A_SECOND), 1)}")
    if source.kind == "camera":
        element.append("skip-when-busy=true")
    return element


def describe_pipeline(source: Source, lines: Path, annotated: Path) -> list[str]:
    """The words of a launch line."""
    if source.is_grey_jpeg:  # jpegdec silently drops some of those, and avdec_mjpeg fails on some colour ones.
        elements = [["urisourcebin", f"uri={source.uri}"], ["jpegparse"], ["avdec_mjpeg"]]
    elif source.uri.startswith("file:///"):  # On a busy machine, uridecodebin3 may never start to play a file.
        elements = [[source.uri], ["decodebin3"]]
    else:
        elements = [["uridecodebin3", f"uri={source.uri}"]]
    elements += [["videoconvert"], ["videoflip", "video-direction=auto"], detector(source)]
    if source.kind != "picture":
        elements += [["xputrack"], ["xpuevents", f"zones-file={ZONES}"]]
    elements += [["xpujson", f"location={lines}", "append=false"], ["xpuoverlay"], ["videoconvert"]]
    if source.kind == "picture":
        elements.append(["jpegenc", "quality=90"])
    else:
        elements += [["tee", "name=drawn"], ["queue"]]
        elements += [["vp8enc", "deadline=1", "cpu-used=8", "target-bitrate=20000000", "min-quantizer=10"], ["webmmux"]]
    elements.append(["filesink", f"location={annotated}"])
    words = [word for element in elements for word in ["!", *element]][1:]
    if source.kind == "camera" and (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        words += ["drawn.", "!", "queue", "leaky=downstream", "!", "videoconvert", "!", "autovideosink", "sync=false"]
    return words


def show_progress(pipeline: Gst.Pipeline, bar: tqdm) -> None:
    if bar.disable:  # where there is no terminal
        return
    has_position, position = pipeline.query_position(Gst.Format.TIME)
    has_duration, duration = pipeline.query_duration(Gst.Format.TIME)
    if has_duration and duration > 0:
        bar.total = duration / Gst.SECOND
        bar.bar_format = "{l_bar}{bar}| {n:.0f} of {total:.0f} s [{elapsed}, {remaining} to go]"
    bar.update(position / Gst.SECOND - bar.n if has_position and position >= 0 else 0)


def start_decoder_first(decoder: Gst.Bin, _source: Gst.Element) -> None:
    """uridecodebin3 starts its source before its decoder. If data comes in between, nothing ever plays."""
    for inner in decoder.iterate_all_by_element_factory_name("decodebin3"):
        inner.set_state(Gst.State.PAUSED)


def play(source: Source, words: list[str]) -> Counter[str]:
    """Runs the pipeline to its end or to Ctrl+C, and returns the crossings for each direction."""
    pipeline = Gst.parse_launchv(words)
    for decoder in pipeline.iterate_all_by_element_factory_name("uridecodebin3"):
        decoder.connect("source-setup", start_decoder_first)
    crossings: Counter[str] = Counter()

    def finish(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        os.write(sys.stderr.fileno(), b"\nFinishing the frames that are under way. Ctrl+C again stops at once.\n")
        pipeline.send_event(Gst.Event.new_eos())

    earlier_handler = signal.signal(signal.SIGINT, finish)
    with tqdm(desc=source.name, bar_format="{desc}: {elapsed}", leave=False, disable=None, miniters=0) as bar:
        pipeline.set_state(Gst.State.PLAYING)
        try:
            while True:
                message = pipeline.get_bus().timed_pop(Gst.SECOND // 4)
                if source.kind == "video":
                    show_progress(pipeline, bar)
                bar.update(0)
                if not message:
                    continue
                if message.type == Gst.MessageType.EOS:
                    return crossings
                if message.type == Gst.MessageType.ERROR:
                    sys.exit(f"\ndemo: {source.name}: {message.parse_error()[0].message}")
                if message.type == Gst.MessageType.WARNING:
                    warning = message.parse_warning()[0].message.replace("`gst-xpu-1.0", "`./dev exec gst-xpu-1.0")
                    bar.write(f"demo: warning: {warning}", file=sys.stderr)
                if message.has_name("xpu-event") and (event := message.get_structure())["event"] == "line-cross":
                    crossings[event["direction"]] += 1
                    bar.write(
                        f"At {event['running-time'] / Gst.SECOND:.1f} s, {event['label']} {event['track']} "
                        f"crossed the middle to the {event['direction']}."
                    )
        finally:
            pipeline.set_state(Gst.State.NULL)
            signal.signal(signal.SIGINT, earlier_handler)


def count_labels(labels: Iterable[str]) -> str:
    return ", ".join(f"{label} ({count})" for label, count in Counter(labels).most_common()) or "no objects"


def summarise(source: Source, lines: Path, crossings: Counter[str]) -> str:
    with lines.open(encoding="utf-8") as file:
        objects = (found for line in file for found in json.loads(line).get("objects", []))
        if source.kind == "picture":
            return f"found {count_labels(found['label'] for found in objects)}."
        tracked = count_labels({found["track"]: found["label"] for found in objects if "track" in found}.values())
    return f"tracked {tracked}. Crossings: {crossings['left']} to the left, {crossings['right']} to the right."


def run(source: Source) -> None:
    lines = RESULTS / f"{source.name}.jsonl"
    annotated = RESULTS / f"{source.name}-boxes{'.jpg' if source.kind == 'picture' else '.webm'}"
    words = describe_pipeline(source, lines, annotated)
    if source.kind != "picture":
        print("Ctrl+C ends it, and keeps what has been done.", file=sys.stderr)
    crossings = play(source, words)
    if not lines.exists() or not lines.stat().st_size:
        lines.unlink(missing_ok=True)
        annotated.unlink(missing_ok=True)
        sys.exit(f"demo: GStreamer decoded no frame of {source.name}. GST_DEBUG=2 may show why.")
    print(f"\n{source.name}: {summarise(source, lines, crossings)}")
    command = [os.path.join(os.path.relpath(TOP), "dev"), "exec", "gst-launch-1.0", "-e", *words]
    print("This line does the same:\n ", *(word if word == "!" else shlex.quote(word) for word in command))
    print(f"The result is {annotated}, and as JSON {lines}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev demo", description=__doc__)
    parser.add_argument(
        "sources",
        nargs="*",
        metavar="PICTURE|VIDEO|CAMERA",
        help="a file, a device such as /dev/video0, or an address such as rtsp://camera.local/",
    )
    arguments = parser.parse_args()
    Gst.init(None)
    RESULTS.mkdir(exist_ok=True)
    if not arguments.sources:
        samples.write_video(RESULTS / "sample.webm")
    names = arguments.sources or [str(samples.PICTURE), str(RESULTS / "sample.webm")]
    sources = [inspect(name) for name in names]
    if not MODEL.exists():
        fetch_model(MODEL)
    for source in sources:
        run(source)


if __name__ == "__main__":
    main()
