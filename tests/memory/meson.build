# Frames in the memory of CUDA, of GStreamer's Vulkan device, and of strict consumers.
