/* xpuruntime: who shares a runtime, and what its messages say. */
#include "disable.h"
#include "elements.h"

#define INFER "xpuinfer model-file=%s/mixer.onnx " ANY_DECODER
#define STREAM "videotestsrc num-buffers=5 ! video/x-raw,format=NV12,width=64,height=48 ! " INFER

static GstElement *parse(const char *line)
{
  g_autoptr(GString) text = g_string_new(line);
  g_string_replace(text, "%s", g_getenv("XPU_TEST_MODELS"), 0);
  return gst_object_ref_sink(gst_parse_launch_full(text->str, NULL, GST_PARSE_FLAG_FATAL_ERRORS, NULL));
}

/* The last statistics before EOS. The pipeline is left playing. */
static GstStructure *play(GstElement *pipeline)
{
  GstStructure *stats = NULL;
  gst_element_set_state(pipeline, GST_STATE_PLAYING);
  for (;;) {
    g_autoptr(GstMessage) message = gst_bus_timed_pop(GST_ELEMENT_BUS(pipeline), GST_CLOCK_TIME_NONE);
    fail_if(GST_MESSAGE_TYPE(message) == GST_MESSAGE_ERROR);
    if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_EOS)
      return stats;
    if (gst_message_has_name(message, "xpu-stats")) {
      gst_clear_structure(&stats);
      stats = gst_structure_copy(gst_message_get_structure(message));
    }
  }
}

static void stop(GstElement *pipeline)
{
  gst_element_set_state(pipeline, GST_STATE_NULL);
  gst_object_unref(pipeline);
}

static const char *const PLACES[] = {
    "xpuruntime name=r " STREAM " ! fakesink " STREAM " ! fakesink",
    STREAM " ! fakesink ( ( xpuruntime name=r ) ) ( " STREAM " ! fakesink )",
    "( ( " STREAM " ! fakesink ) " STREAM " ! fakesink ) xpuruntime name=r",
};

GST_START_TEST(works_from_any_place_and_gives_all_memory_back)
{
  GstElement *pipeline = parse(PLACES[__i__]);
  g_autoptr(GstStructure) last = play(pipeline), after = NULL;
  fail_unless(count_in(last, "frames") == 10 && count_entries(last, "streams") == 2 &&
              count_entries(last, "models") == 1);
  fail_unless(count_in(last, "submissions") == 10 && count_in(last, "completions") == 10 &&
              count_in(last, "cpu-copied-bytes") == 0);
  gst_element_set_state(pipeline, GST_STATE_NULL);
  g_autoptr(GstElement) element = gst_bin_get_by_name(GST_BIN(pipeline), "r");
  g_object_get(element, "stats", &after, NULL);
  fail_unless(count_in(after, "frames") == 10 && count_in(after, "live-bytes") == 0 &&
              count_entries(after, "devices") == 0);
  g_autoptr(GstStructure) again = play(pipeline);
  fail_unless_equals_int(count_in(again, "frames"), 20);
  stop(pipeline);
}
GST_END_TEST;

GST_START_TEST(elements_added_later_join)
{
  GstElement *pipeline = parse(STREAM " ! fakesink");
  fail_if(play(pipeline));
  GstElement *late = parse("( xpuruntime " STREAM " ! fakesink async=false )");
  gst_bin_add(GST_BIN(pipeline), late);
  gst_element_sync_state_with_parent(late);
  g_autoptr(GstStructure) stats = NULL;
  while (!stats || count_in(stats, "frames") < 10) {
    g_autoptr(GstMessage) message = gst_bus_timed_pop(GST_ELEMENT_BUS(pipeline), GST_CLOCK_TIME_NONE);
    gst_clear_structure(&stats);
    stats = gst_message_has_name(message, "xpu-stats")
                ? gst_structure_copy(gst_message_get_structure(message))
                : NULL;
  }
  fail_unless(count_entries(stats, "streams") == 2 && count_entries(stats, "models") == 1);
  gst_object_unref(late);
  stop(pipeline);
}
GST_END_TEST;

GST_START_TEST(application_gives_one_runtime_to_two_pipelines)
{
  g_autoptr(GstXpuRuntime) runtime = gst_xpu_runtime_new();
  g_autoptr(GstContext) context = gst_xpu_runtime_to_context(runtime);
  GstElement *a = parse(STREAM " name=door ! fakesink xpuruntime stats-interval=70000"),
             *b = parse("xpuruntime " STREAM " name=door ! fakesink");
  guint64 budget;
  guint interval;
  g_object_set(runtime, "memory-budget", (guint64)1 << 30, NULL);
  gst_element_set_context(a, context);
  gst_element_set_context(b, context);
  g_autoptr(GstStructure) of_a = play(a), of_b = play(b);
  fail_unless(count_in(of_a, "frames") == 5 && count_in(of_b, "frames") == 10 &&
              count_entries(of_b, "models") == 1);
  fail_unless(find_entry(of_b, "streams", "name", "door") && find_entry(of_b, "streams", "name", "door#2"));
  g_object_get(runtime, "memory-budget", &budget, "stats-interval", &interval, NULL);
  fail_unless(budget == 1 << 30 && interval == 70000);
  stop(a);
  stop(b);
}
GST_END_TEST;

static GstBusSyncReply read_stats(GstBus *bus, GstMessage *message, gpointer element)
{
  g_autoptr(GstStructure) stats = NULL;
  g_object_get(element, "stats", &stats, NULL);
  g_object_set(element, "stats-interval", 1, NULL);
  g_assert(stats);
  return GST_BUS_PASS;
}

GST_START_TEST(synchronous_handler_may_read_the_statistics)
{
  GstElement *pipeline = parse("xpuruntime name=r " STREAM
                               " ! xpufilter ! video/x-raw,format=RGB ! fakesink " STREAM " ! fakesink");
  g_autoptr(GstElement) element = gst_bin_get_by_name(GST_BIN(pipeline), "r");
  gst_bus_set_sync_handler(GST_ELEMENT_BUS(pipeline), read_stats, element, NULL);
  g_autoptr(GstStructure) stats = play(pipeline);
  fail_unless_equals_int(count_in(stats, "frames"), 15);
  stop(pipeline);
}
GST_END_TEST;

/* The timer's messages dawdle, so the stream's last one would overtake them. */
static GstBusSyncReply delay_unfinished(GstBus *bus, GstMessage *message, gpointer data)
{
  if (gst_message_has_name(message, "xpu-stats") &&
      count_in(gst_message_get_structure(message), "frames") < 5)
    g_usleep(100000);
  return GST_BUS_PASS;
}

GST_START_TEST(older_statistics_never_follow_newer)
{
  GstElement *pipeline = parse("xpuruntime stats-interval=1 " STREAM " ! fakesink");
  gst_bus_set_sync_handler(GST_ELEMENT_BUS(pipeline), delay_unfinished, NULL, NULL);
  gst_element_set_state(pipeline, GST_STATE_PLAYING);
  guint64 frames = 0;
  for (int finished = 0; finished < 3;) {
    g_autoptr(GstMessage) message = gst_bus_timed_pop_filtered(GST_ELEMENT_BUS(pipeline), GST_CLOCK_TIME_NONE,
                                                               GST_MESSAGE_ELEMENT | GST_MESSAGE_ERROR);
    fail_if(GST_MESSAGE_TYPE(message) == GST_MESSAGE_ERROR);
    if (!gst_message_has_name(message, "xpu-stats"))
      continue;
    fail_if(count_in(gst_message_get_structure(message), "frames") < frames);
    frames = count_in(gst_message_get_structure(message), "frames");
    finished += frames == 5;
  }
  stop(pipeline);
}
GST_END_TEST;

GST_START_TEST(figures_agree_with_each_other)
{
  GstElement *pipeline = parse("xpuruntime stats-interval=600000 " STREAM " name=s ! fakesink");
  g_autoptr(GstStructure) stats = play(pipeline);
  const GstStructure *model = find_entry(stats, "models", "name", "mixer.onnx"),
                     *stream = find_entry(stats, "streams", "name", "s");
  const GstStructure *device =
      find_entry(stats, "devices", "name", gst_structure_get_string(model, "device"));
  guint64 on_device = count_in(model, "input-latency") + count_in(model, "compute-latency") +
                      count_in(model, "reduce-latency");
  /* Two convolutions over 24x32, with 3 to 8 channels through 3x3, and 8 to 8. */
  double flops = 2.0 * 24 * 32 * 8 * (3 * 9 + 8),
         seconds = (double)count_in(model, "compute-latency") / GST_SECOND;
  fail_unless(
      ABS((gint64)(count_in(model, "total-latency") - on_device - count_in(model, "output-latency"))) <= 3);
  fail_unless(ABS((gint64)(count_in(device, "busy-time") - 5 * on_device)) <= 15);
  fail_unless(ABS(real_in(device, "flops-achieved") * seconds / flops - 1) < 1e-3);
  fail_unless(ABS(real_in(device, "compute-efficiency") * real_in(device, "flops-peak") /
                      real_in(device, "flops-achieved") -
                  1) < 1e-9);
  fail_unless(ABS(real_in(device, "memory-efficiency") / real_in(model, "bandwidth-utilization") - 1) < 1e-9);
  fail_unless(count_in(model, "parameter-buffers") == 2 &&
              count_in(model, "parameter-elements") == 8UL * 27 + 64);
  fail_unless(count_in(model, "dispatches-saved") > 0 && count_in(model, "bytes-saved") > 0 &&
              real_in(model, "batch-fill") == 1);
  fail_unless(real_in(model, "arena-efficiency") > 0.5 && real_in(model, "arena-efficiency") <= 1);
  fail_unless(count_in(stream, "frames-in") == 5 &&
              count_in(stream, "latency-p99") >= count_in(stream, "latency-p50"));
  fail_unless((double)count_in(stream, "latency-p99") * 1.03 >= (double)on_device);
  fail_unless_equals_string(gst_structure_get_string(stream, "memory-path"), "host-pool");
  fail_unless(count_entries(stats, "kernels") == count_in(model, "dispatches") &&
              count_in(find_entry(stats, "kernels", "status", "sampled"), "duration") > 0);
  fail_if(gst_structure_has_field(device, "power-watts") || gst_structure_has_field(stream, "copy-reason") ||
          find_entry(stats, "suggestions", "name", "copy"));
  stop(pipeline);
}
GST_END_TEST;

GST_START_TEST(what_is_not_measured_is_left_out)
{
  disable("timestamps");
  GstElement *pipeline = parse("xpuruntime " STREAM " ! fakesink");
  g_autoptr(GstStructure) stats = play(pipeline);
  fail_if(gst_structure_has_field(find_entry(stats, "models", "name", "mixer.onnx"), "compute-latency"));
  fail_if(gst_structure_has_field(find_entry(stats, "devices", "kind", "cpu"), "utilization") ||
          count_entries(stats, "kernels"));
  stop(pipeline);
  disable("");
}
GST_END_TEST;

GST_START_TEST(copy_is_counted_explained_and_can_be_forbidden)
{
  g_autoptr(GstXpuRuntime) runtime = gst_xpu_runtime_new();
  GstHarness *harness = make_harness_in(runtime, INFER);
  GstVideoInfo info = set_format(harness, GST_VIDEO_FORMAT_I420, 64, 48, "");
  for (int i = 0; i < 3; i++)
    gst_buffer_unref(gst_harness_push_and_pull(harness, make_flat_frame(&info, 0)));
  g_autoptr(GstStructure) stats = gst_xpu_runtime_get_stats(runtime), stream = stream_stats(runtime, harness);
  fail_unless(count_in(stats, "cpu-copied-bytes") == 3 * info.size &&
              count_in(stats, "uploaded-bytes") == 3 * info.size);
  fail_unless(strstr(gst_structure_get_string(stream, "copy-reason"), "system memory") &&
              count_in(stream, "copies") == 3);
  fail_unless(strstr(gst_structure_get_string(find_entry(stats, "suggestions", "name", "copy"), "evidence"),
                     "3 copies were made for 3 frames"));
  g_object_set(runtime, "zero-copy", GST_XPU_ZERO_COPY_REQUIRE, NULL);
  fail_unless_equals_int(gst_harness_push(harness, make_flat_frame(&info, 0)), GST_FLOW_ERROR);
  expect_one_error(harness->element, "zero-copy is require: the frame is in system memory");
  free_harness(harness);
}
GST_END_TEST;

static Suite *xpuruntime_suite(void)
{
  Suite *suite = suite_create("xpuruntime");
  TCase *cases = tcase_create("xpuruntime");
  suite_add_tcase(suite, cases);
  tcase_add_loop_test(cases, works_from_any_place_and_gives_all_memory_back, 0, G_N_ELEMENTS(PLACES));
  tcase_add_test(cases, elements_added_later_join);
  tcase_add_test(cases, application_gives_one_runtime_to_two_pipelines);
  tcase_add_test(cases, synchronous_handler_may_read_the_statistics);
  tcase_add_test(cases, older_statistics_never_follow_newer);
  tcase_add_test(cases, figures_agree_with_each_other);
  tcase_add_test(cases, what_is_not_measured_is_left_out);
  tcase_add_test(cases, copy_is_counted_explained_and_can_be_forbidden);
  return suite;
}

GST_CHECK_MAIN(xpuruntime)
