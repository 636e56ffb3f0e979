#include "frame.h"

#include "base/error.h"

#include <gst/gst.h>

enum { PATIENCE_SECONDS = 30, POLL_MS = 50 };

#define TO_JPEG                                                                                              \
  " caps=video/x-raw ! videoconvert ! videoflip video-direction=auto ! videoconvertscale "                   \
  "! video/x-raw,format=I420,pixel-aspect-ratio=1/1 ! jpegenc quality=92 "                                   \
  "! appsink name=sink sync=false max-buffers=1"

static void pause_element(const GValue *element, gpointer unused)
{
  gst_element_set_state(g_value_get_object(element), GST_STATE_PAUSED);
}

/* uridecodebin3 starts its source before its decoder. If data comes in between, nothing ever plays. */
static void start_decoder_first(GstElement *decoder, GstElement *source, gpointer unused)
{
  g_autoptr(GstIterator) inner = gst_bin_iterate_all_by_element_factory_name(GST_BIN(decoder), "decodebin3");
  gst_iterator_foreach(inner, pause_element, NULL);
}

/* A file goes straight to decodebin3, which has failed an assertion behind urisourcebin. */
static GstElement *make_pipeline(const char *uri, GError **error)
{
  gboolean is_file = gst_uri_has_protocol(uri, "file");
  g_autoptr(GstElement) pipeline = gst_parse_launch_full(
      is_file ? "filesrc name=source decodebin3 name=decoder" TO_JPEG : "uridecodebin3 name=source" TO_JPEG,
      NULL, GST_PARSE_FLAG_FATAL_ERRORS, error);
  if (!pipeline)
    return NULL;
  g_autoptr(GstElement) source = gst_bin_get_by_name(GST_BIN(gst_object_ref_sink(pipeline)), "source");
  g_autoptr(GstElement) decoder = gst_bin_get_by_name(GST_BIN(pipeline), "decoder");
  if (!is_file) {
    g_object_set(source, "uri", uri, NULL);
    g_signal_connect(source, "source-setup", G_CALLBACK(start_decoder_first), NULL);
  } else if (gst_uri_handler_set_uri(GST_URI_HANDLER(source), uri, error)) {
    gst_element_link(source, decoder); /* only now, since this opens the file */
  } else {
    return NULL;
  }
  return g_steal_pointer(&pipeline);
}

static char *make_uri(const char *source, GError **error)
{
  if (gst_uri_is_valid(source))
    return g_strdup(source);
  if (g_str_has_prefix(source, "/dev/video") || g_str_has_prefix(source, "/dev/v4l/"))
    return g_strconcat("v4l2://", source, NULL);
  return gst_filename_to_uri(source, error);
}

/* What stands between the scheme and the last at sign may be a password, however it is spelled. */
static char *name_source(const char *source)
{
  g_autofree char *name = g_filename_display_name(source);
  const char *host = gst_uri_is_valid(name) ? strstr(name, "://") : NULL,
             *at = host ? strrchr(host, '@') : NULL;
  return at ? g_strdup_printf("%.*s://%s", (int)(host - name), name, at + 1) : g_steal_pointer(&name);
}

static gboolean check_bus(GstElement *pipeline, GError **error)
{
  g_autoptr(GstMessage) message = gst_bus_pop_filtered(GST_ELEMENT_BUS(pipeline), GST_MESSAGE_ERROR);
  if (message)
    gst_message_parse_error(message, error, NULL);
  return !message;
}

/* NULL with no error at the end. */
static GstSample *pull(GstElement *pipeline, GstElement *sink, GError **error)
{
  GstSample *sample = NULL;
  gboolean has_ended = FALSE;
  for (int i = 0; i < PATIENCE_SECONDS * 1000 / POLL_MS; i++) {
    g_signal_emit_by_name(sink, "try-pull-sample", (GstClockTime)POLL_MS * GST_MSECOND, &sample);
    g_object_get(sink, "eos", &has_ended, NULL);
    if (sample || !check_bus(pipeline, error) || has_ended)
      return sample;
  }
  xpu_fail(error, XPU_ERROR_TIMED_OUT, "no frame has come in %d seconds.", PATIENCE_SECONDS);
  return NULL;
}

/* A camera's first frames are often dark. */
static GstSample *take(GstElement *pipeline, double seconds, GError **error)
{
  g_autoptr(GstElement) sink = gst_bin_get_by_name(GST_BIN(pipeline), "sink");
  gboolean is_live = gst_element_set_state(pipeline, GST_STATE_PAUSED) == GST_STATE_CHANGE_NO_PREROLL;
  GstClockTime wait = (GstClockTime)((seconds >= 0 ? seconds : is_live) * GST_SECOND);
  if (!check_bus(pipeline, error))
    return NULL;
  gst_element_set_state(pipeline, GST_STATE_PLAYING);
  GstSample *sample = pull(pipeline, sink, error);
  if (sample && wait && !is_live &&
      gst_element_seek_simple(pipeline, GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH | GST_SEEK_FLAG_ACCURATE,
                              (gint64)wait)) {
    gst_sample_unref(sample);
    return pull(pipeline, sink, error);
  }
  GstClockTime first = sample ? GST_BUFFER_PTS(gst_sample_get_buffer(sample)) : 0;
  while (sample && GST_BUFFER_PTS(gst_sample_get_buffer(sample)) - first < wait) {
    gst_sample_unref(sample);
    sample = pull(pipeline, sink, error);
  }
  return sample;
}

GBytes *zones_take_frame(const char *source, double seconds, GError **error)
{
  gst_init(NULL, NULL);
  g_autoptr(GError) fault = NULL;
  g_autoptr(GstSample) sample = NULL;
  g_autofree char *uri = make_uri(source, &fault), *name = name_source(source);
  g_autoptr(GstElement) pipeline = uri ? make_pipeline(uri, &fault) : NULL;
  if (pipeline) {
    sample = take(pipeline, seconds, &fault);
    gst_element_set_state(pipeline, GST_STATE_NULL);
  }
  if (!sample) {
    g_autoptr(GString) cause = g_string_new(fault ? fault->message : "the video ends before that time.");
    if (gst_uri_is_valid(source))
      g_string_replace(cause, source, name, 0);
    xpu_fail(error, XPU_ERROR_FILE, "%s gives no frame: %s", name, cause->str);
    return NULL;
  }
  gpointer data;
  gsize size;
  gst_buffer_extract_dup(gst_sample_get_buffer(sample), 0, G_MAXSIZE, &data, &size);
  return g_bytes_new_take(data, size);
}
