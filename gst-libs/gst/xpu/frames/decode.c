#include "frames/decode.h"

#include "base/error.h"
#include "base/file.h"
#include "frames/tags.h"

enum { TIMEOUT_SECONDS = 60 };

static GstSample *decode(const char *path, GError **error)
{
  g_autoptr(GError) fault = NULL;
  g_autoptr(GstElement) pipeline = gst_parse_launch_full(
      "filesrc name=source ! decodebin ! videoconvert ! video/x-raw,format=RGBA ! fakesink name=sink", NULL,
      GST_PARSE_FLAG_FATAL_ERRORS, &fault);
  GstSample *sample = NULL;
  if (pipeline) {
    gst_object_ref_sink(pipeline);
    gst_child_proxy_set(GST_CHILD_PROXY(pipeline), "source::location", path, NULL);
    gst_element_set_state(pipeline, GST_STATE_PAUSED);
    g_autoptr(GstMessage) message = gst_bus_timed_pop_filtered(
        GST_ELEMENT_BUS(pipeline), TIMEOUT_SECONDS * GST_SECOND, GST_MESSAGE_ASYNC_DONE | GST_MESSAGE_ERROR);
    if (message && GST_MESSAGE_TYPE(message) == GST_MESSAGE_ERROR)
      gst_message_parse_error(message, &fault, NULL);
    gst_child_proxy_get(GST_CHILD_PROXY(pipeline), "sink::last-sample", &sample, NULL);
    g_autoptr(GstElement) sink = gst_bin_get_by_name(GST_BIN(pipeline), "sink");
    if (sample)
      xpu_sample_take_orientation(&sample, sink->sinkpads->data);
    gst_element_set_state(pipeline, GST_STATE_NULL);
  }
  if (!sample)
    xpu_fail(error, XPU_ERROR_INVALID, "cannot be decoded as a picture: %s",
             fault ? fault->message
                   : "GStreamer's decoder gave no frame, as happens with some grey JPEGs. Save it as a PNG.");
  return sample;
}

GstSample *xpu_decode_picture(const char *path, GError **error)
{
  g_auto(XpuFile) file;
  g_autofree char *name = g_filename_display_name(path);
  GstSample *sample = xpu_file_open(&file, path, error) ? decode(path, error) : NULL;
  g_prefix_error(error, "%s: ", name);
  return sample;
}
