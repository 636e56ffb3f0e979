# gst-xpu-1.0 quantize.
