"""The parts of gi.overrides.GstXpu. Use them through `from gi.repository import GstXpu`."""
