/* A GStreamer pipeline that ends in an appsink named "sink". */
#pragma once

#include <gst/gst.h>

typedef GstElement Pipeline;

Pipeline *pipeline_parse(const char *description, GError **error);
void pipeline_stop(Pipeline *pipeline);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pipeline, pipeline_stop)

/* The next sample, or NULL with no error at the end. It gives up after @patience, which may be
 * GST_CLOCK_TIME_NONE. */
GstSample *pipeline_pull(Pipeline *pipeline, GstClockTime patience, GError **error);
