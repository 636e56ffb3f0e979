#include "pipeline.h"

#include "base/error.h"

/* An error does not wake a wait for a sample. */
static const GstClockTime POLL_INTERVAL = 50 * GST_MSECOND;

Pipeline *pipeline_parse(const char *description, GError **error)
{
  Pipeline *pipeline = gst_init_check(NULL, NULL, error)
                           ? gst_parse_launch_full(description, NULL, GST_PARSE_FLAG_FATAL_ERRORS, error)
                           : NULL;
  return pipeline ? gst_object_ref_sink(pipeline) : NULL;
}

void pipeline_stop(Pipeline *pipeline)
{
  gst_element_set_state(pipeline, GST_STATE_NULL);
  gst_object_unref(pipeline);
}

GstSample *pipeline_pull(Pipeline *pipeline, GstClockTime patience, GError **error)
{
  g_autoptr(GstElement) sink = gst_bin_get_by_name(GST_BIN(pipeline), "sink");
  for (GstClockTime waited = 0; waited < patience; waited += POLL_INTERVAL) {
    GstSample *sample = NULL;
    gboolean has_ended;
    g_signal_emit_by_name(sink, "try-pull-sample", POLL_INTERVAL, &sample);
    g_autoptr(GstMessage) message = gst_bus_pop_filtered(GST_ELEMENT_BUS(pipeline), GST_MESSAGE_ERROR);
    if (message) {
      gst_message_parse_error(message, error, NULL);
      g_clear_pointer(&sample, gst_sample_unref);
    }
    g_object_get(sink, "eos", &has_ended, NULL);
    if (sample || message || has_ended)
      return sample;
  }
  xpu_fail(error, XPU_ERROR_TIMED_OUT, "nothing came of it in %d seconds", (int)(patience / GST_SECOND));
  return NULL;
}
