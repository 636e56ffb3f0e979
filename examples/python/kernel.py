#!/usr/bin/python3
"""Runs a GLSL kernel on NumPy arrays: a * x + y."""

import gi
import numpy as np

gi.require_versions({"Gst": "1.0", "GstXpu": "1.0"})
from gi.repository import Gst, GstXpu

SOURCE = """
#pragma xpu in buffer float x
#pragma xpu in buffer float y
#pragma xpu out buffer float result
#pragma xpu parameter float a = 1
layout(local_size_x = 64) in;

void main() {
  uint i = gl_GlobalInvocationID.x;
  result_write(i, a * x_read(i) + y_read(i)); // harmless when out of range
}
"""


def main() -> None:
    device = GstXpu.Device.open(GstXpu.Runtime.new(), "auto")
    kernel, channel = GstXpu.Kernel.new(device, "axpy", SOURCE), GstXpu.Channel.new(device)
    x = np.arange(1000, dtype=np.float32)
    y = x * x
    result = channel.empty(x.nbytes)
    buffers = [channel.create(x), channel.create(y), result]
    channel.execute(kernel, buffers, Gst.Structure("parameters", a=2.5), None, GstXpu.Mode.CHECKED)
    values = channel.read_array(result, np.float32)
    print(f"{values.size} values: {values[0]}, {values[1]}, {values[2]} ... {values[-1]}")


if __name__ == "__main__":
    Gst.init(None)
    main()
