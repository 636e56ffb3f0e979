/* Prints what a detector finds in a picture or video, and then what that cost: detections MODEL LABELS FILE
 *
 *   cc -DGST_USE_UNSTABLE_API detections.c $(pkg-config --cflags --libs gstreamer-xpu-1.0
 * gstreamer-analytics-1.0)
 */
#include <gst/analytics/analytics.h>
#include <gst/xpu/xpu.h>

/* A probe leaves the frames on the GPU. A sink that hands them to the application would not. */
static GstPadProbeReturn print_objects(GstPad *pad, GstPadProbeInfo *probe, gpointer data)
{
  GstAnalyticsRelationMeta *meta = gst_buffer_get_analytics_relation_meta(probe->data);
  GstAnalyticsODMtd object;
  for (gpointer state = NULL; meta && gst_analytics_relation_meta_iterate(
                                          meta, &state, gst_analytics_od_mtd_get_mtd_type(), &object);) {
    int x, y, width, height;
    float confidence;
    gst_analytics_od_mtd_get_location(&object, &x, &y, &width, &height, &confidence);
    g_print("%s %.0f%%: %dx%d at %d,%d\n", g_quark_to_string(gst_analytics_od_mtd_get_obj_type(&object)),
            confidence * 100, width, height, x, y);
  }
  return GST_PAD_PROBE_OK;
}

static void print_statistics(GstXpuRuntime *runtime)
{
  g_autoptr(GstStructure) stats = gst_xpu_runtime_get_stats(runtime);
  const GValue *models = gst_structure_get_value(stats, "models");
  guint64 frames = 0, nanoseconds;
  gst_structure_get_uint64(stats, "frames", &frames);
  g_print("frames: %" G_GUINT64_FORMAT "\n", frames);
  for (guint i = 0; i < gst_value_array_get_size(models); i++) {
    const GstStructure *model = gst_value_get_structure(gst_value_array_get_value(models, i));
    /* A figure that was not measured is left out. */
    if (gst_structure_get_uint64(model, "compute-latency", &nanoseconds))
      g_print("%s: %.2f ms on %s\n", gst_structure_get_string(model, "name"),
              (double)nanoseconds / GST_MSECOND, gst_structure_get_string(model, "device"));
  }
}

static void play(GstElement *pipeline, char **arguments, GError **error)
{
  g_autoptr(GstXpuRuntime) runtime = gst_xpu_runtime_new();
  g_autoptr(GstContext) context = gst_xpu_runtime_to_context(runtime);
  g_autoptr(GstElement) source = gst_bin_get_by_name(GST_BIN(pipeline), "source");
  g_autoptr(GstElement) decoder = gst_bin_get_by_name(GST_BIN(pipeline), "decoder");
  g_autoptr(GstElement) infer = gst_bin_get_by_name(GST_BIN(pipeline), "infer");
  g_autoptr(GstPad) results = gst_element_get_static_pad(infer, "src");
  gst_element_set_context(pipeline, context);
  gst_child_proxy_set(GST_CHILD_PROXY(pipeline), "infer::model-file", arguments[0], "infer::labels-file",
                      arguments[1], "source::location", arguments[2], NULL);
  gst_element_link(source, decoder); /* only now, since this opens the file */
  gst_pad_add_probe(results, GST_PAD_PROBE_TYPE_BUFFER, print_objects, NULL, NULL);
  gst_element_set_state(pipeline, GST_STATE_PLAYING);
  g_autoptr(GstMessage) end = gst_bus_timed_pop_filtered(GST_ELEMENT_BUS(pipeline), GST_CLOCK_TIME_NONE,
                                                         GST_MESSAGE_EOS | GST_MESSAGE_ERROR);
  if (GST_MESSAGE_TYPE(end) == GST_MESSAGE_ERROR)
    gst_message_parse_error(end, error, NULL);
  else
    print_statistics(runtime); /* while the model is still loaded */
  gst_element_set_state(pipeline, GST_STATE_NULL);
}

int main(int argc, char **argv)
{
  gst_init(&argc, &argv);
  if (argc != 4) {
    g_printerr("Usage: detections MODEL LABELS FILE\n");
    return 2;
  }
  g_autoptr(GError) error = NULL;
  g_autoptr(GstElement) pipeline = gst_parse_launch(
      "filesrc name=source decodebin3 name=decoder ! xpuinfer name=infer ! fakesink", &error);
  if (!error)
    play(pipeline, argv + 1, &error);
  if (error)
    g_printerr("%s\n", error->message);
  return error != NULL;
}
