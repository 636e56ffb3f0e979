#include "elements.h"

GstElement *make_infer(const char *model, const char *properties)
{
  g_autofree char *line = g_strconcat("xpuinfer ", properties, NULL);
  g_autofree char *path = model ? g_strdup_printf("%s/%s.onnx", g_getenv("XPU_TEST_MODELS"), model) : NULL;
  g_autoptr(GstBus) bus = gst_bus_new();
  GstElement *element = gst_parse_launch_full(line, NULL, GST_PARSE_FLAG_FATAL_ERRORS, NULL);
  fail_unless(element, "cannot make %s", line);
  g_object_set(element, "model-file", path, NULL);
  gst_element_set_bus(element, bus);
  return gst_object_ref_sink(element);
}

GstHarness *make_harness(const char *model, const char *properties)
{
  g_autoptr(GstElement) element = make_infer(model, properties);
  return gst_harness_new_with_element(element, "sink", "src");
}

void free_harness(GstHarness *harness)
{
  g_autoptr(GstBus) bus = gst_element_get_bus(harness->element);
  if (bus)
    gst_bus_set_flushing(bus, TRUE);
  gst_harness_teardown(harness);
}

GstVideoInfo set_format(GstHarness *harness, GstVideoFormat format, int width, int height, const char *more)
{
  g_autofree char *text = g_strdup_printf("video/x-raw,format=%s,width=%d,height=%d%s",
                                          gst_video_format_to_string(format), width, height, more);
  GstCaps *caps = gst_caps_from_string(text);
  GstVideoInfo info;
  fail_unless(gst_video_info_from_caps(&info, caps));
  gst_harness_set_src_caps(harness, caps);
  return info;
}

GstBuffer *make_flat_frame(const GstVideoInfo *info, guint8 value)
{
  return gst_buffer_new_wrapped(memset(g_malloc(info->size), value, info->size), info->size);
}

gboolean has_result(GstBuffer *frame)
{
#if HAS_TENSORS
  return gst_buffer_get_tensor_meta(frame) != NULL;
#else
  return gst_buffer_get_analytics_relation_meta(frame) != NULL;
#endif
}

#if HAS_TENSORS
float *read_tensor(GstBuffer *frame, gsize count)
{
  const GstTensorMeta *meta = gst_buffer_get_tensor_meta(frame);
  fail_unless(meta && meta->num_tensors == 1 && meta->tensors[0]->data_type == GST_TENSOR_DATA_TYPE_FLOAT32);
  fail_unless_equals_int(gst_buffer_get_size(meta->tensors[0]->data), count * sizeof(float));
  float *values = g_new0(float, count);
  gst_buffer_extract(meta->tensors[0]->data, 0, values, count * sizeof(float));
  return values;
}
#endif

void expect_one_error(GstElement *element, const char *text)
{
  g_autoptr(GstMessage) message = gst_bus_pop_filtered(GST_ELEMENT_BUS(element), GST_MESSAGE_ERROR);
  g_autoptr(GError) error = NULL;
  fail_unless(message, "no error says \"%s\"", text);
  gst_message_parse_error(message, &error, NULL);
  fail_unless(strstr(error->message, text), "\"%s\" does not say \"%s\"", error->message, text);
  fail_if(gst_bus_pop_filtered(GST_ELEMENT_BUS(element), GST_MESSAGE_ERROR), "there is a second error");
}

GstHarness *make_harness_in(GstXpuRuntime *runtime, const char *line)
{
  g_autoptr(GString) text = g_string_new(line);
  g_string_replace(text, "%s", g_getenv("XPU_TEST_MODELS"), 0);
  g_autoptr(GstElement) element =
      gst_object_ref_sink(gst_parse_launch_full(text->str, NULL, GST_PARSE_FLAG_FATAL_ERRORS, NULL));
  g_autoptr(GstBus) bus = gst_bus_new();
  g_autoptr(GstContext) context = runtime ? gst_xpu_runtime_to_context(runtime) : NULL;
  gst_element_set_bus(element, bus);
  if (context)
    gst_element_set_context(element, context);
  return gst_harness_new_with_element(element, "sink", "src");
}

GstStructure *stream_stats(GstXpuRuntime *runtime, GstHarness *harness)
{
  g_autoptr(GstStructure) stats = gst_xpu_runtime_get_stats(runtime);
  return gst_structure_copy(find_entry(stats, "streams", "name", GST_OBJECT_NAME(harness->element)));
}

void drain_harness(GstHarness *harness)
{
  g_autoptr(GstQuery) query = gst_query_new_drain();
  gst_pad_peer_query(harness->srcpad, query);
}

void flush_harness(GstHarness *harness)
{
  GstSegment segment;
  gst_segment_init(&segment, GST_FORMAT_TIME);
  gst_harness_push_event(harness, gst_event_new_flush_start());
  gst_harness_push_event(harness, gst_event_new_flush_stop(TRUE));
  gst_harness_push_event(harness, gst_event_new_segment(&segment));
}

GstBuffer *make_noise(gsize size, guint32 seed)
{
  g_autoptr(GRand) random = g_rand_new_with_seed(seed);
  guint8 *data = g_malloc(size);
  for (gsize i = 0; i < size; i++)
    data[i] = g_rand_int(random);
  return gst_buffer_new_wrapped(data, size);
}

gboolean same_bytes(GstBuffer *a, GstBuffer *b)
{
  g_autofree void *bytes = NULL;
  gsize size;
  gst_buffer_extract_dup(a, 0, gst_buffer_get_size(a), &bytes, &size);
  return size == gst_buffer_get_size(b) && gst_buffer_memcmp(b, 0, bytes, size) == 0;
}

GstBuffer *add_mark(GstBuffer *frame, XpuCoverage coverage, guint n_objects)
{
  xpu_marks_register();
  xpu_marks_add(frame,
                &(XpuMark){.stream = "door", .detects = TRUE, .coverage = coverage, .n_objects = n_objects});
  return frame;
}

XpuMark first_mark(GstBuffer *frame)
{
  XpuMark mark;
  xpu_marks_register();
  fail_unless(xpu_marks_next(frame, &(gpointer){NULL}, &mark));
  return mark;
}

int count_warnings(GstElement *element, const char *text)
{
  int count = 0;
  for (GstMessage *message; (message = gst_bus_pop_filtered(GST_ELEMENT_BUS(element), GST_MESSAGE_WARNING));
       gst_message_unref(message)) {
    g_autoptr(GError) warning = NULL;
    gst_message_parse_warning(message, &warning, NULL);
    count += strstr(warning->message, text) != NULL;
  }
  return count;
}
