#pragma once

#include <gst/gst.h>

/* Posts an error of the library's on the bus, under the GStreamer code that fits it. */
void gst_xpu_post_error(GstElement *element, const GError *error);
void gst_xpu_post_warning(gpointer element, const char *format, ...) G_GNUC_PRINTF(2, 3);
