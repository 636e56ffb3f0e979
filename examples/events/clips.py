#!/usr/bin/python3
"""Records a clip round each event: clips.py URI MODEL LABELS ZONES FOLDER [SECONDS]

The video is encoded once, and its last seconds are kept in memory. An event writes those to a new file, which
goes on until no event has come for as long. Ctrl+C ends the last clip properly.
"""

import signal
import sys
from collections import deque
from datetime import datetime
from pathlib import Path

import gi

gi.require_version("Gst", "1.0")
from gi.repository import Gst  # noqa: E402

WATCH = """caps=video/x-raw(ANY) ! xpuinfer name=infer ! xputrack ! xpuevents name=events
  ! xpuoverlay ! vp8enc deadline=1 cpu-used=8 target-bitrate=2000000 keyframe-max-dist=30
  ! appsink name=sink sync=false max-buffers=30"""
RECORD = "appsrc name=source format=time ! webmmux offset-to-zero=true ! filesink name=file"


def check(message: Gst.Message) -> None:
    if message.type == Gst.MessageType.ERROR:
        sys.exit(message.parse_error()[0].message)


def time_of(sample: Gst.Sample) -> int:
    return int(sample.get_segment().to_running_time(Gst.Format.TIME, sample.get_buffer().pts))


class Clip:
    def __init__(self, folder: Path) -> None:
        self.path = folder / f"{datetime.now():%Y-%m-%d_%H-%M-%S.%f}.webm"
        self.pipeline = Gst.parse_launch(RECORD)
        self.source = self.pipeline.get_by_name("source")
        self.pipeline.get_by_name("file").set_property("location", str(self.path))
        self.pipeline.set_state(Gst.State.PLAYING)

    def add(self, sample: Gst.Sample) -> None:
        if failure := self.pipeline.get_bus().pop_filtered(Gst.MessageType.ERROR):
            check(failure)
        self.source.emit("push-sample", sample)

    def finish(self) -> None:
        self.source.emit("end-of-stream")
        ends = Gst.MessageType.EOS | Gst.MessageType.ERROR
        check(self.pipeline.get_bus().timed_pop_filtered(Gst.CLOCK_TIME_NONE, ends))
        self.pipeline.set_state(Gst.State.NULL)
        print(self.path, flush=True)


class Recorder:
    def __init__(self, folder: Path, margin: int) -> None:
        self.folder, self.margin = folder, margin
        self.groups: deque[list[Gst.Sample]] = deque()  # Each begins with a keyframe, as a clip must.
        self.events: deque[int] = deque()  # The encoder lags, so these wait for their frames.
        self.clip: Clip | None = None
        self.until = 0

    def add(self, sample: Gst.Sample) -> None:
        now = time_of(sample)
        if not self.groups or not sample.get_buffer().has_flags(Gst.BufferFlags.DELTA_UNIT):
            self.groups.append([])
        self.groups[-1].append(sample)
        while len(self.groups) > 1 and time_of(self.groups[1][0]) <= now - self.margin:
            self.groups.popleft()
        if self.clip:
            self.clip.add(sample)
        while self.events and self.events[0] <= now:
            self.start(self.events.popleft())
        if now >= self.until:
            self.stop()

    def start(self, time: int) -> None:
        self.until = time + self.margin
        if not self.clip:
            self.clip = Clip(self.folder)
            for group in self.groups:
                for sample in group:
                    self.clip.add(sample)

    def stop(self) -> None:
        if self.clip:
            self.clip.finish()
        self.clip = None


def start_decoder_first(decoder: Gst.Bin, _source: Gst.Element) -> None:
    """uridecodebin3 starts its source before its decoder. If data comes in between, nothing ever plays."""
    for inner in decoder.iterate_all_by_element_factory_name("decodebin3"):
        inner.set_state(Gst.State.PAUSED)


def make_pipeline(uri: str) -> Gst.Pipeline:
    if Gst.uri_has_protocol(uri, "file"):  # Behind urisourcebin, decodebin3 has failed an assertion in mid-video.
        pipeline = Gst.parse_launch(f"filesrc name=source decodebin3 name=decoder {WATCH}")
        pipeline.get_by_name("source").set_uri(uri)
        pipeline.get_by_name("source").link(pipeline.get_by_name("decoder"))  # only now, since this opens the file
    else:
        pipeline = Gst.parse_launch(f"uridecodebin3 name=source {WATCH}")
        pipeline.get_by_name("source").set_property("uri", uri)
        pipeline.get_by_name("source").connect("source-setup", start_decoder_first)
    return pipeline


def main(uri: str, model: str, labels: str, zones: str, folder: str, seconds: str = "5") -> None:
    Gst.init([])
    Path(folder).mkdir(parents=True, exist_ok=True)
    recorder = Recorder(Path(folder), int(float(seconds) * Gst.SECOND))
    pipeline = make_pipeline(uri if Gst.uri_is_valid(uri) else Gst.filename_to_uri(uri))
    pipeline.get_by_name("infer").set_properties(model_file=model, labels_file=labels)
    pipeline.get_by_name("events").set_property("zones-file", zones)
    sink, bus = pipeline.get_by_name("sink"), pipeline.get_bus()
    interrupts: list[int] = []
    signal.signal(signal.SIGINT, lambda number, _: interrupts.append(number))
    pipeline.set_state(Gst.State.PLAYING)
    has_ended = False
    try:
        while not has_ended and not interrupts:
            sample = sink.emit("try-pull-sample", Gst.SECOND // 10)
            has_ended = not sample and sink.get_property("eos")
            while message := bus.pop():
                check(message)
                if message.has_name("xpu-event"):
                    recorder.events.append(message.get_structure().get_value("running-time"))
            if sample:
                recorder.add(sample)
        if recorder.events and recorder.groups:  # the exits at the end of the stream
            recorder.start(recorder.events[-1])
    finally:
        recorder.stop()
        pipeline.set_state(Gst.State.NULL)


if __name__ == "__main__":
    if len(sys.argv) not in (6, 7):
        sys.exit(__doc__)
    main(*sys.argv[1:])
