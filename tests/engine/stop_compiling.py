"""Stops a pipeline once its provider has been compiling for a second, and prints its progress and errors."""

import sys

import gi

gi.require_version("Gst", "1.0")
from gi.repository import Gst  # noqa: E402

Gst.init(None)
pipeline = Gst.parse_launch(sys.argv[1])
bus = pipeline.get_bus()
pipeline.set_auto_flush_bus(False)
print(pipeline.set_state(Gst.State.PLAYING).value_nick)
kinds = Gst.MessageType.PROGRESS | Gst.MessageType.ERROR
patience = Gst.CLOCK_TIME_NONE
while message := bus.timed_pop_filtered(patience, kinds):
    stage = message.parse_progress()[0].value_nick if message.type == Gst.MessageType.PROGRESS else "error"
    print(stage)
    if stage != "start" and patience:
        pipeline.set_state(Gst.State.NULL)
        patience = 0
sys.exit(7)
