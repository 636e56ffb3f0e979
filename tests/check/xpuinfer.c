/* xpuinfer as an element: order, flushes, queries, memory and errors. */
#include "elements.h"

#include <math.h>

#define MODEL (HAS_TENSORS ? "identity" : "level")

enum { TENSOR_SIZE = 3 * INPUT_WIDTH * INPUT_HEIGHT, FRAMES_IN_FLIGHT = 3 };

static GstHarness *harness;
static GstVideoInfo info;

/* Not a fixture: gst-check waits for every task to end before it would call ours. */
#define HARNESS_TEST(name)                                                                                   \
  static void name##_body(void);                                                                             \
  GST_START_TEST(name)                                                                                       \
  {                                                                                                          \
    harness = make_harness(MODEL, ANY_DECODER " mean=0 std=1");                                              \
    info = set_format(harness, GST_VIDEO_FORMAT_GRAY8, 64, 48, "");                                          \
    name##_body();                                                                                           \
    free_harness(harness);                                                                                   \
  }                                                                                                          \
  GST_END_TEST;                                                                                              \
  static void name##_body(void)

static GstFlowReturn push_frame(guint8 value)
{
  GstBuffer *frame = make_flat_frame(&info, value);
  GST_BUFFER_OFFSET(frame) = value;
  return gst_harness_push(harness, frame);
}

static void expect_frame(guint8 value)
{
  g_autoptr(GstBuffer) frame = gst_harness_pull(harness);
  fail_unless(frame);
#if HAS_TENSORS
  g_autofree float *tensor = read_tensor(frame, TENSOR_SIZE);
  fail_unless(ABS(tensor[0] - value) < 0.01 && ABS(tensor[TENSOR_SIZE - 1] - value) < 0.01, "%g is not %d",
              tensor[0], value);
#else
  GstAnalyticsClsMtd classes;
  fail_unless(
      gst_analytics_relation_meta_get_cls_mtd(gst_buffer_get_analytics_relation_meta(frame), 0, &classes));
  double share = gst_analytics_cls_mtd_get_level(&classes, 0), level = 50 * log(share / (1 - share));
  fail_unless(ABS(level - value) < 0.01, "%g is not %d", level, value);
#endif
}

static GstPadProbeReturn log_item(GstPad *pad, GstPadProbeInfo *probe, gpointer log)
{
  if (probe->type & GST_PAD_PROBE_TYPE_BUFFER)
    g_string_append_printf(log, "%d ", (int)GST_BUFFER_OFFSET(probe->data));
  else
    g_string_append_printf(log, "%s ", GST_EVENT_TYPE_NAME(probe->data));
  return GST_PAD_PROBE_OK;
}

/* Holds up the source pad at its next frame, until the probe is removed or a flush comes. */
static gulong block_output(void)
{
  return gst_pad_add_probe(GST_PAD_PEER(harness->sinkpad),
                           GST_PAD_PROBE_TYPE_BLOCK | GST_PAD_PROBE_TYPE_BUFFER, NULL, NULL, NULL);
}

HARNESS_TEST(frame_passes_through_untouched)
{
  g_autoptr(GstBuffer) frame = make_flat_frame(&info, 9);
  g_autoptr(GstCaps) clock = gst_caps_new_empty_simple("timestamp/x-test");
  GST_BUFFER_PTS(frame) = 123;
  gst_buffer_add_reference_timestamp_meta(frame, clock, 1, 2);
  /* It comes out with no second frame to push it along. */
  g_autoptr(GstBuffer) result = gst_harness_push_and_pull(harness, gst_buffer_ref(frame));
  fail_unless(gst_buffer_peek_memory(result, 0) == gst_buffer_peek_memory(frame, 0));
  fail_unless(GST_BUFFER_PTS(result) == 123 && gst_buffer_get_reference_timestamp_meta(result, clock));
  fail_if(has_result(frame), "a frame that someone else holds was changed");
}

#if HAS_TENSORS
HARNESS_TEST(shared_frame_keeps_an_earlier_model_s_tensors)
{
  g_autoptr(GstBuffer) once = gst_harness_push_and_pull(harness, make_flat_frame(&info, 9));
  g_autoptr(GstBuffer) twice = gst_harness_push_and_pull(harness, gst_buffer_ref(once));
  fail_unless_equals_int(gst_buffer_get_n_meta(twice, GST_TENSOR_META_API_TYPE), 2);
  g_autofree float *tensor = read_tensor(twice, TENSOR_SIZE);
  fail_unless(ABS(tensor[0] - 9) < 0.01);
}
#endif

HARNESS_TEST(events_keep_their_places_among_frames_in_flight)
{
  g_autoptr(GString) log = g_string_new(NULL);
  drain_harness(harness);
  gst_pad_add_probe(harness->sinkpad, GST_PAD_PROBE_TYPE_DATA_DOWNSTREAM, log_item, log, NULL);
  gulong block = block_output();
  /* None of these calls may wait for a frame to leave. */
  push_frame(1);
  gst_harness_push_event(harness, gst_event_new_gap(0, 1));
  push_frame(2);
  gst_video_info_set_format(&info, GST_VIDEO_FORMAT_RGB, 301, 199);
  g_autoptr(GstCaps) caps = gst_video_info_to_caps(&info);
  gst_harness_push_event(harness, gst_event_new_caps(caps));
  push_frame(3);
  gst_harness_push_event(harness, gst_event_new_eos());
  fail_unless_equals_string(log->str, "");
  gst_pad_remove_probe(GST_PAD_PEER(harness->sinkpad), block);
  drain_harness(harness);
  fail_unless_equals_string(log->str, "1 gap 2 caps 3 eos ");
  for (int i = 1; i <= 3; i++)
    expect_frame(i);
}

HARNESS_TEST(each_frame_gets_its_own_result_as_caps_change)
{
  static const GstVideoFormat formats[] = {GST_VIDEO_FORMAT_GRAY8, GST_VIDEO_FORMAT_BGRx,
                                           GST_VIDEO_FORMAT_RGB};
  for (int i = 0; i < 200; i++) {
    if (i % 5 == 0)
      info = set_format(harness, formats[i % 3], 1 + i * 37 % 500, 1 + i * 91 % 300, "");
    fail_unless_equals_int(push_frame(i), GST_FLOW_OK);
  }
  for (int i = 0; i < 200; i++)
    expect_frame(i);
}

static gpointer push_until_refused(gpointer count)
{
  while (push_frame(1) == GST_FLOW_OK)
    g_atomic_int_inc((int *)count);
  return NULL;
}

/* Returns a thread that is stuck pushing, since nothing leaves. */
static GThread *fill_up(int *count)
{
  GThread *thread = g_thread_new(NULL, push_until_refused, count);
  while (g_atomic_int_get(count) < FRAMES_IN_FLIGHT + 1) /* one more waits at the source pad */
    g_usleep(1000);
  return thread;
}

HARNESS_TEST(flush_drops_frames_and_frees_the_streaming_thread)
{
  for (int round = 0; round < 20; round++) {
    int count = 0;
    GstSegment segment;
    gulong block = block_output();
    GThread *thread = fill_up(&count);
    gst_harness_push_event(harness, gst_event_new_flush_start());
    g_thread_join(thread);
    fail_unless_equals_int(count, FRAMES_IN_FLIGHT + 1);
    gst_pad_remove_probe(GST_PAD_PEER(harness->sinkpad), block);
    gst_harness_push_event(harness, gst_event_new_flush_stop(TRUE));
    gst_segment_init(&segment, GST_FORMAT_TIME);
    gst_harness_push_event(harness, gst_event_new_segment(&segment));
    fail_unless_equals_int(push_frame(100 + round), GST_FLOW_OK);
    expect_frame(100 + round);
  }
}

HARNESS_TEST(caps_outlive_a_flush)
{
  gulong block = block_output();
  push_frame(1);
  info = set_format(harness, GST_VIDEO_FORMAT_RGB, 10, 10, "");
  gst_harness_push_event(harness, gst_event_new_flush_start());
  gst_pad_remove_probe(GST_PAD_PEER(harness->sinkpad), block);
  gst_harness_push_event(harness, gst_event_new_flush_stop(FALSE));
  GstSegment segment;
  gst_segment_init(&segment, GST_FORMAT_TIME);
  gst_harness_push_event(harness, gst_event_new_segment(&segment));
  push_frame(2);
  expect_frame(2);
  g_autoptr(GstCaps) sent = gst_pad_get_current_caps(harness->srcpad),
                     received = gst_pad_get_current_caps(harness->sinkpad);
  fail_unless(gst_caps_is_equal(sent, received));
}

HARNESS_TEST(stops_and_restarts_with_frames_in_flight)
{
  for (int round = 0; round < 3; round++) {
    int count = 0;
    gulong block = block_output();
    GThread *thread = fill_up(&count);
    fail_unless_equals_int(gst_element_set_state(harness->element, GST_STATE_NULL), GST_STATE_CHANGE_SUCCESS);
    g_thread_join(thread);
    gst_pad_remove_probe(GST_PAD_PEER(harness->sinkpad), block);
    gst_harness_play(harness);
    gst_harness_push_event(harness, gst_event_new_stream_start("again"));
    info = set_format(harness, GST_VIDEO_FORMAT_GRAY8, 8 + round, 8, "");
    push_frame(50);
    expect_frame(50);
  }
}

HARNESS_TEST(empty_buffer_passes_without_a_result)
{
  g_autoptr(GstBuffer) result = gst_harness_push_and_pull(harness, gst_buffer_new());
  fail_unless(result && !has_result(result));
}

HARNESS_TEST(latency_is_reported)
{
  gst_harness_set_upstream_latency(harness, GST_SECOND);
  push_frame(1);
  expect_frame(1);
  g_autoptr(GstMessage) message =
      gst_bus_pop_filtered(GST_ELEMENT_BUS(harness->element), GST_MESSAGE_LATENCY);
  fail_unless(message && gst_harness_query_latency(harness) > GST_SECOND);
}

static GstPadProbeReturn refuse(GstPad *pad, GstPadProbeInfo *probe, gpointer data)
{
  gst_buffer_unref(probe->data);
  GST_PAD_PROBE_INFO_FLOW_RETURN(probe) = GST_FLOW_NOT_NEGOTIATED;
  return GST_PAD_PROBE_HANDLED;
}

HARNESS_TEST(downstream_failure_reaches_upstream)
{
  gst_pad_add_probe(harness->sinkpad, GST_PAD_PROBE_TYPE_BUFFER, refuse, NULL, NULL);
  push_frame(1);
  drain_harness(harness);
  fail_unless_equals_int(push_frame(2), GST_FLOW_NOT_NEGOTIATED);
}

HARNESS_TEST(failure_on_the_last_frame_is_posted)
{
  gst_pad_add_probe(harness->sinkpad, GST_PAD_PROBE_TYPE_BUFFER, refuse, NULL, NULL);
  push_frame(1);
  gst_harness_push_event(harness, gst_event_new_eos());
  drain_harness(harness);
  expect_one_error(harness->element, "data stream error");
}

HARNESS_TEST(device_reads_the_offered_pool_in_place)
{
  g_autoptr(GstCaps) caps = gst_video_info_to_caps(&info);
  g_autoptr(GstQuery) query = gst_query_new_allocation(caps, TRUE);
  g_autoptr(GstBufferPool) pool = NULL;
  GstBuffer *frame = NULL;
  guint least;
  fail_unless(gst_pad_peer_query(harness->srcpad, query));
  gst_query_parse_nth_allocation_pool(query, 0, &pool, NULL, &least, NULL);
  fail_unless(pool && least > FRAMES_IN_FLIGHT && gst_buffer_pool_set_active(pool, TRUE));
  fail_if(gst_query_find_allocation_meta(query, GST_VIDEO_META_API_TYPE, NULL),
          "padding was invited that downstream cannot read");
  fail_unless_equals_int(gst_buffer_pool_acquire_buffer(pool, &frame, NULL), GST_FLOW_OK);
  gst_buffer_memset(frame, 0, 77, info.size);
  /* The CPU cannot map this frame while we hold it for writing, so a copy would fail. */
  GstMapInfo map;
  g_autoptr(GstMemory) memory = gst_buffer_get_memory(frame, 0);
  fail_unless(gst_memory_map(memory, &map, GST_MAP_WRITE));
  fail_unless_equals_int(gst_harness_push(harness, frame), GST_FLOW_OK);
  expect_frame(77);
  gst_memory_unmap(memory, &map);
  gst_buffer_pool_set_active(pool, FALSE);
}

HARNESS_TEST(short_frame_is_an_error)
{
  push_frame(5);
  fail_unless_equals_int(gst_harness_push(harness, gst_buffer_new_allocate(NULL, info.size - 1, NULL)),
                         GST_FLOW_ERROR);
  expect_one_error(harness->element, "a frame of 3071 bytes is too small for 64x48 GRAY8");
  expect_frame(5);
}

HARNESS_TEST(frame_smaller_than_its_metadata_is_an_error)
{
  GstBuffer *frame = gst_buffer_new_allocate(NULL, info.size, NULL);
  gst_buffer_add_video_meta_full(frame, GST_VIDEO_FRAME_FLAG_NONE, GST_VIDEO_FORMAT_GRAY8, 64, 48, 1,
                                 (gsize[GST_VIDEO_MAX_PLANES]){0}, (int[GST_VIDEO_MAX_PLANES]){G_MAXINT});
  fail_unless_equals_int(gst_harness_push(harness, frame), GST_FLOW_ERROR);
  expect_one_error(harness->element, "a frame of 3072 bytes is too small for 64x48 GRAY8");
}

HARNESS_TEST(crop_outside_the_frame_is_an_error)
{
  GstBuffer *frame = make_flat_frame(&info, 0);
  GstVideoCropMeta *crop = gst_buffer_add_video_crop_meta(frame);
  crop->x = G_MAXUINT;
  crop->width = crop->height = 10;
  fail_unless_equals_int(gst_harness_push(harness, frame), GST_FLOW_ERROR);
  expect_one_error(harness->element, "does not hold its visible part");
}

static const char *const BAD_STARTS[][3] = {
    {"absent", "", "absent.onnx: cannot be opened: No such file"},
    {"empty", "", "empty.onnx: is empty"},
    {"truncated", "", "truncated.onnx: is a damaged or incomplete ONNX model"},
    {"pointer", "", "pointer.onnx: is a Git LFS pointer"},
    {"unsupported", "", "unsupported.onnx: node \"head/loop\" uses Scan, which is not supported"},
    {"misshapen", "",
     "misshapen.onnx: node \"head/conv\" (Conv) has weights [4, 5, 1, 1] that do not fit its input [1, 3, "
     "24, 32]"},
    {"identity", "", "identity.onnx: no decoder is sure of the outputs \"y\" [1, 3, 24, 32]"},
    {"identity", "decoder=yolox", "decoder=yolox needs one output of [1, N, 5 + classes]"},
    {"level", "decoder=classifier std=0", "std=0: this model needs one non-zero number"},
    {"level", "decoder=classifier mean=0,5", "mean=0,5: this model needs one number, or three"},
    {"mixer", "decoder=classifier input-size=8x8", "which the input-size 8x8 contradicts"},
    {"level", "decoder=classifier device=gpu99", "there is no device \"gpu99\""},
    {"identity-dynamic", "decoder=none", "has the dynamic shape [?, 3, ?, ?]. Set input-size"},
#if !HAS_TENSORS
    {"identity", "decoder=none", "GStreamer 1.26"},
#endif
    {NULL, "", "Set model-file"},
};

GST_START_TEST(bad_start_is_one_error)
{
  g_autoptr(GstElement) element = make_infer(BAD_STARTS[__i__][0], BAD_STARTS[__i__][1]);
  fail_unless_equals_int(gst_element_set_state(element, GST_STATE_PLAYING), GST_STATE_CHANGE_FAILURE);
  expect_one_error(element, BAD_STARTS[__i__][2]);
  fail_unless_equals_int(gst_element_set_state(element, GST_STATE_NULL), GST_STATE_CHANGE_SUCCESS);
  gst_bus_set_flushing(GST_ELEMENT_BUS(element), TRUE); /* Its messages hold the element. */
}
GST_END_TEST;

static Suite *xpuinfer_suite(void)
{
  Suite *suite = suite_create("xpuinfer");
  TCase *running = tcase_create("running"), *starting = tcase_create("starting");
  suite_add_tcase(suite, running);
  tcase_add_test(running, frame_passes_through_untouched);
#if HAS_TENSORS
  tcase_add_test(running, shared_frame_keeps_an_earlier_model_s_tensors);
#endif
  tcase_add_test(running, events_keep_their_places_among_frames_in_flight);
  tcase_add_test(running, each_frame_gets_its_own_result_as_caps_change);
  tcase_add_test(running, flush_drops_frames_and_frees_the_streaming_thread);
  tcase_add_test(running, caps_outlive_a_flush);
  tcase_add_test(running, stops_and_restarts_with_frames_in_flight);
  tcase_add_test(running, empty_buffer_passes_without_a_result);
  tcase_add_test(running, latency_is_reported);
  tcase_add_test(running, downstream_failure_reaches_upstream);
  tcase_add_test(running, failure_on_the_last_frame_is_posted);
  tcase_add_test(running, device_reads_the_offered_pool_in_place);
  tcase_add_test(running, short_frame_is_an_error);
  tcase_add_test(running, frame_smaller_than_its_metadata_is_an_error);
  tcase_add_test(running, crop_outside_the_frame_is_an_error);
  suite_add_tcase(suite, starting);
  tcase_add_loop_test(starting, bad_start_is_one_error, 0, G_N_ELEMENTS(BAD_STARTS));
  return suite;
}

GST_CHECK_MAIN(xpuinfer)
