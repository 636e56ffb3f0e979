#pragma once

#include <gst/gst.h>

/* A picture, or the first frame of a video, in RGBA and as it is stored: see xpu_sample_orientation(). Errors
 * name the file. */
GstSample *xpu_decode_picture(const char *path, GError **error);
