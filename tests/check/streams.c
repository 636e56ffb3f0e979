/* Many streams through one model: batches, isolation, skipping, changing the model, and cascades. */
#include "elements.h"
#include "faults.h"

#define INFER "xpuinfer model-file=%s/mixer.onnx " ANY_DECODER
#define CLASSIFY                                                                                             \
  "xpuinfer model-file=%s/colours.onnx decoder=classifier resize-mode=stretch mean=0 std=10 "                \
  "inference-region=roi-list"

enum { RESULT_SIZE = 8 * 24 * 32, STEADY = 8, TROUBLED = 4, FRAMES = 24 };

typedef struct {
  GstXpuRuntime *runtime;
  guint index, seed;
  float *expected[FRAMES];
} Stream;

static GstHarness *open_stream(GstXpuRuntime *runtime, guint index, GstVideoInfo *info)
{
  static const GstVideoFormat FORMATS[] = {GST_VIDEO_FORMAT_NV12, GST_VIDEO_FORMAT_RGBA,
                                           GST_VIDEO_FORMAT_GRAY8};
  GstHarness *harness = make_harness_in(runtime, index % 2 ? INFER " mean=100" : INFER);
  *info = set_format(harness, FORMATS[index % 3], 20 + 6 * (int)index, 50 - 2 * (int)index, "");
  return harness;
}

#if HAS_TENSORS
static int is_over;

/* Keeps the results if it has none, and else compares them. Returns @data if all was well. */
static gpointer run_stream(gpointer data)
{
  Stream *stream = data;
  GstVideoInfo info;
  GstHarness *harness = open_stream(stream->runtime, stream->index, &info);
  gboolean is_right = TRUE;
  for (guint i = 0; i < FRAMES; i++)
    is_right &= gst_harness_push(harness, make_noise(info.size, stream->index * FRAMES + i)) == GST_FLOW_OK;
  for (guint i = 0; i < FRAMES; i++) {
    g_autoptr(GstBuffer) frame = gst_harness_pull(harness);
    g_autofree float *result = read_tensor(frame, RESULT_SIZE);
    for (int j = 0; stream->expected[i] && j < RESULT_SIZE; j++)
      is_right &= ABS(result[j] - stream->expected[i][j]) < 1e-5;
    stream->expected[i] = stream->expected[i] ? stream->expected[i] : g_steal_pointer(&result);
  }
  free_harness(harness);
  return is_right ? data : NULL;
}

/* Joins, misbehaves and leaves, over and over. */
static gpointer make_trouble(gpointer data)
{
  const Stream *stream = data;
  g_autoptr(GRand) random = g_rand_new_with_seed(stream->seed);
  for (guint round = 0; !round || !g_atomic_int_get(&is_over); round++) {
    GstVideoInfo info;
    GstHarness *harness = open_stream(stream->runtime, g_rand_int_range(random, 0, STEADY), &info);
    guint trouble = (stream->index + round) % 5;
    if (trouble == 0) /* Its sink blocks. */
      gst_pad_add_probe(GST_PAD_PEER(harness->sinkpad), GST_PAD_PROBE_TYPE_BLOCK | GST_PAD_PROBE_TYPE_BUFFER,
                        NULL, NULL, NULL);
    for (int i = g_rand_int_range(random, 1, 4); i > 0; i--)
      gst_harness_push(harness, make_noise(info.size, g_rand_int(random)));
    if (trouble == 1)
      flush_harness(harness);
    if (trouble == 2)
      gst_harness_push_event(harness, gst_event_new_eos());
    if (trouble == 3)
      gst_harness_push(harness, make_noise(info.size / 2, 0));
    if (trouble == 4)
      info = set_format(harness, GST_VIDEO_FORMAT_RGBA, 9, 9, "");
    if (trouble == 1 || trouble == 4)
      gst_harness_push(harness, make_noise(info.size, 0));
    while (!stream->index && !g_atomic_int_get(&is_over)) /* One stays blocked throughout. */
      g_usleep(1000);
    g_usleep(g_rand_int_range(random, 0, 5000));
    gst_element_set_state(harness->element, GST_STATE_NULL);
    free_harness(harness);
  }
  return NULL;
}

GST_START_TEST(each_stream_gets_its_solo_results_whatever_the_others_do)
{
  g_autoptr(GstXpuRuntime) solo = gst_xpu_runtime_new(), shared = gst_xpu_runtime_new();
  Stream streams[STEADY + TROUBLED] = {0};
  GThread *threads[STEADY + TROUBLED];
  g_object_set(shared, "max-batch-size", __i__ ? 5 : 4, "batch-timeout",
               (guint64)(__i__ ? 3 * GST_MSECOND : 0), NULL);
  GstHarness *keeper = make_harness_in(shared, INFER), *solo_keeper = make_harness_in(solo, INFER);
  for (guint i = 0; i < STEADY; i++) {
    streams[i] = (Stream){solo, i};
    fail_unless(run_stream(&streams[i]));
    streams[i].runtime = shared;
  }
  g_atomic_int_set(&is_over, FALSE);
  for (guint i = STEADY + TROUBLED; i-- > 0;) {
    streams[i] = i < STEADY ? streams[i] : (Stream){shared, i - STEADY, 10 * __i__ + i};
    threads[i] = g_thread_new("stream", i < STEADY ? run_stream : make_trouble, &streams[i]);
  }
  for (guint i = 0; i < STEADY + TROUBLED; i++) {
    g_atomic_int_set(&is_over, i >= STEADY);
    fail_unless(g_thread_join(threads[i]) || i >= STEADY, "stream %u got other results", i);
    for (int j = 0; j < FRAMES; j++)
      g_free(streams[i].expected[j]);
  }
  fail_unless(counter(shared, "submissions") < counter(shared, "frames") && counter(shared, "failures") == 0);
  free_harness(keeper);
  free_harness(solo_keeper);
  fail_unless_equals_int(counter(shared, "live-bytes"), 0);
}
GST_END_TEST;
#endif

GST_START_TEST(batch_waits_until_it_is_full_and_a_flush_ends_that)
{
  g_autoptr(GstXpuRuntime) runtime = gst_xpu_runtime_new();
  g_object_set(runtime, "max-batch-size", 4, "batch-timeout", (guint64)(3600 * GST_SECOND), NULL);
  GstVideoInfo info;
  GstHarness *a = open_stream(runtime, 0, &info), *b = open_stream(runtime, 0, &info);
  gst_harness_push(a, make_noise(info.size, 0));
  flush_harness(a);
  for (int i = 0; i < 4; i++) {
    fail_unless_equals_int(counter(runtime, "submissions"), 0);
    gst_harness_push(i % 2 ? a : b, make_noise(info.size, i));
  }
  drain_harness(a);
  drain_harness(b);
  g_autoptr(GstStructure) stream = stream_stats(runtime, a);
  fail_unless(counter(runtime, "submissions") == 1 && gst_harness_buffers_received(a) == 2);
  fail_unless(count_in(stream, "frames-in") == 3 && count_in(stream, "frames") == 2 &&
              count_in(stream, "skipped-flushed") == 1);
  free_harness(a);
  free_harness(b);
}
GST_END_TEST;

GST_START_TEST(eos_sends_a_partial_batch)
{
  g_autoptr(GstXpuRuntime) runtime = gst_xpu_runtime_new();
  g_object_set(runtime, "max-batch-size", 4, "batch-timeout", (guint64)(3600 * GST_SECOND), NULL);
  GstVideoInfo info;
  GstHarness *silent = __i__ ? open_stream(runtime, 0, &info) : NULL;
  GstHarness *harness = open_stream(runtime, 0, &info);
  gst_harness_push(harness, make_noise(info.size, 0));
  gst_harness_push_event(harness, gst_event_new_eos());
  g_autoptr(GstBuffer) frame = gst_harness_pull(harness);
  fail_unless(frame && has_result(frame));
  g_clear_pointer(&silent, free_harness);
  free_harness(harness);
}
GST_END_TEST;

GST_START_TEST(waiting_frame_keeps_its_deadline_when_the_timeout_grows)
{
  g_autoptr(GstXpuRuntime) runtime = gst_xpu_runtime_new();
  g_object_set(runtime, "max-batch-size", 4, "batch-timeout", (guint64)(GST_SECOND / 4), NULL);
  GstVideoInfo info;
  GstHarness *harness = open_stream(runtime, 0, &info);
  gst_harness_push(harness, make_noise(info.size, 0));
  g_object_set(runtime, "batch-timeout", (guint64)(3600 * GST_SECOND), NULL);
  g_autoptr(GstBuffer) frame = gst_harness_pull(harness);
  fail_unless(frame);
  free_harness(harness);
}
GST_END_TEST;

GST_START_TEST(model_that_cannot_batch_runs_and_says_why)
{
  g_autoptr(GstXpuRuntime) runtime = gst_xpu_runtime_new();
  g_object_set(runtime, "max-batch-size", 2, "batch-timeout", (guint64)(3600 * GST_SECOND), NULL);
  GstHarness *harness = make_harness_in(runtime, "xpuinfer model-file=%s/unbatchable.onnx " ANY_DECODER);
  GstVideoInfo info = set_format(harness, GST_VIDEO_FORMAT_GRAY8, 8, 8, "");
  gst_buffer_unref(gst_harness_push_and_pull(harness, make_flat_frame(&info, 0)));
  g_autoptr(GstStructure) stats = gst_xpu_runtime_get_stats(runtime);
  fail_unless(
      strstr(gst_structure_get_string(find_entry(stats, "suggestions", "name", "unbatched"), "evidence"),
             "\"own/weights\" has weights"));
  free_harness(harness);
}
GST_END_TEST;

static void push_at(GstHarness *harness, const GstVideoInfo *info, int seconds)
{
  GstBuffer *frame = make_flat_frame(info, 0);
  GST_BUFFER_PTS(frame) = seconds * GST_SECOND;
  fail_unless_equals_int(gst_harness_push(harness, frame), GST_FLOW_OK);
}

/* A "1" for each frame that has a result, and a "0" for each that is marked as skipped. */
static void expect_results(GstHarness *harness, const char *pattern)
{
  for (; *pattern; pattern++) {
    g_autoptr(GstBuffer) frame = gst_harness_pull(harness);
    gboolean inferred = first_mark(frame).coverage == XPU_COVERAGE_FULL;
    fail_unless(inferred == (*pattern == '1') && has_result(frame) == inferred, "at %s", pattern);
  }
}

GST_START_TEST(every_skipped_frame_is_counted_with_its_reason)
{
  g_autoptr(GstXpuRuntime) runtime = gst_xpu_runtime_new();
  GstHarness *harness = make_harness_in(runtime, INFER " inference-interval=3");
  GstVideoInfo info = set_format(harness, GST_VIDEO_FORMAT_GRAY8, 8, 8, "");
  for (int i = 0; i < 7; i++)
    push_at(harness, &info, i);
  expect_results(harness, "1001001");
  g_object_set(harness->element, "inference-interval", 1, NULL);
  gst_harness_push_upstream_event(
      harness, gst_event_new_qos(GST_QOS_TYPE_UNDERFLOW, 1, 2 * GST_SECOND + 1, 6 * GST_SECOND));
  for (int i = 7; i < 11; i++)
    push_at(harness, &info, i);
  expect_results(harness, "0011");
  g_object_set(harness->element, "skip-when-busy", TRUE, NULL);
  hold_device(TRUE);
  for (int i = 11; i < 15; i++)
    push_at(harness, &info, i);
  hold_device(FALSE);
  expect_results(harness, "1100");
  g_autoptr(GstStructure) stream = stream_stats(runtime, harness);
  fail_unless(count_in(stream, "frames-in") == 15 && count_in(stream, "frames") == 7 &&
              count_in(stream, "skipped-interval") == 4);
  fail_unless(count_in(stream, "skipped-late") == 2 && count_in(stream, "skipped-busy") == 2);
  free_harness(harness);
}
GST_END_TEST;

typedef struct {
  GstHarness *harness;
  GstVideoInfo info;
  int n_pushed; /* atomic */
} Camera;

enum { CAMERA_FRAMES = 40 };

static gpointer run_camera(gpointer data)
{
  Camera *camera = data;
  for (int i = 0; i < CAMERA_FRAMES; i++) {
    GstBuffer *frame = make_flat_frame(&camera->info, 0);
    GST_BUFFER_PTS(frame) = i * GST_SECOND / 30;
    gst_harness_push(camera->harness, frame);
    g_atomic_int_inc(&camera->n_pushed);
  }
  return NULL;
}

/* The device stalls for a second, while the clock goes on to 10 s. Only a live source has frames skipped. */
GST_START_TEST(stalled_stream_holds_what_it_declared_and_catches_up_if_live)
{
  g_autoptr(GstXpuRuntime) runtime = gst_xpu_runtime_new();
  Camera camera = {make_harness_in(runtime, INFER)};
  guint declared = 0;
  gst_harness_set_live(camera.harness, __i__);
  camera.info = set_format(camera.harness, GST_VIDEO_FORMAT_GRAY8, 8, 8, ",framerate=30/1");
  g_autoptr(GstCaps) caps = gst_pad_get_current_caps(camera.harness->srcpad);
  g_autoptr(GstQuery) query = gst_query_new_allocation(caps, FALSE);
  fail_unless(gst_pad_peer_query(camera.harness->srcpad, query));
  gst_query_parse_nth_allocation_pool(query, 0, NULL, NULL, &declared, NULL);
  g_object_set(camera.harness->element, "inference-interval", 8, NULL);
  hold_device(TRUE);
  GThread *thread = g_thread_new("camera", run_camera, &camera);
  while (g_atomic_int_get(&camera.n_pushed) < (int)declared)
    g_usleep(1000);
  g_usleep(G_USEC_PER_SEC);
  int n_held = g_atomic_int_get(&camera.n_pushed);
  g_object_set(camera.harness->element, "inference-interval", 1, NULL);
  gst_harness_set_time(camera.harness, 10 * GST_SECOND);
  hold_device(FALSE);
  g_thread_join(thread);
  drain_harness(camera.harness);
  g_autoptr(GstStructure) stream = stream_stats(runtime, camera.harness);
  fail_unless_equals_int(n_held, declared);
  fail_unless_equals_int(gst_harness_buffers_received(camera.harness), CAMERA_FRAMES);
  fail_unless_equals_int(count_in(stream, "skipped-late") > 0, __i__);
  fail_unless(__i__ ? count_in(stream, "lag") > 8 * GST_SECOND : !gst_structure_has_field(stream, "lag"));
  free_harness(camera.harness);
}
GST_END_TEST;

#if HAS_TENSORS
/* Every third frame overflows fp16, in a batch of one, two or three. */
GST_START_TEST(overflow_costs_no_stream_its_result)
{
  g_autoptr(GstXpuRuntime) runtime = gst_xpu_runtime_new();
  g_object_set(runtime, "max-batch-size", 2 + __i__, NULL);
  GstHarness *harnesses[2];
  GstVideoInfo info;
  int n_warnings = 0;
  for (int h = 0; h < 2; h++) {
    harnesses[h] = make_harness_in(
        runtime, "xpuinfer model-file=%s/swelling.onnx decoder=none precision=fp16 mean=0 std=255");
    info = set_format(harnesses[h], GST_VIDEO_FORMAT_RGBx, INPUT_WIDTH, INPUT_HEIGHT, "");
  }
  for (int i = 0; i < 12; i++)
    gst_harness_push(harnesses[i % 2], make_flat_frame(&info, i % 3 == 2 ? 255 - i : i));
  for (int i = 0; i < 12; i++) {
    g_autoptr(GstBuffer) frame = gst_harness_pull(harnesses[i % 2]);
    g_autofree float *values = read_tensor(frame, 3UL * INPUT_WIDTH * INPUT_HEIGHT);
    fail_unless(ABS(255 * values[0] - (i % 3 == 2 ? 255 - i : i)) < 0.3, "frame %d gave %g", i, values[0]);
  }
  for (int h = 0; h < 2; h++) {
    n_warnings += count_warnings(harnesses[h]->element, "beyond the range of fp16");
    free_harness(harnesses[h]);
  }
  fail_unless(n_warnings == 1 && counter(runtime, "live-bytes") == 0);
}
GST_END_TEST;

/* Streams frames until the bus has a message of @type, and returns the size of the next frame's tensor. */
static gsize change_model(GstHarness *harness, const GstVideoInfo *info, const char *name,
                          GstMessageType type)
{
  g_autofree char *path = g_strdup_printf("%s/%s.onnx", g_getenv("XPU_TEST_MODELS"), name);
  g_autoptr(GstMessage) message = NULL;
  gst_bus_set_flushing(GST_ELEMENT_BUS(harness->element), TRUE);
  gst_bus_set_flushing(GST_ELEMENT_BUS(harness->element), FALSE);
  g_object_set(harness->element, "model-file", path, NULL);
  for (; !message; message = gst_bus_pop_filtered(GST_ELEMENT_BUS(harness->element), type)) {
    for (int i = 0; i < 3; i++)
      push_at(harness, info, i);
    expect_results(harness, "111");
  }
  g_autoptr(GstBuffer) frame = gst_harness_push_and_pull(harness, make_flat_frame(info, 0));
  return gst_buffer_get_size(gst_buffer_get_tensor_meta(frame)->tensors[0]->data) / sizeof(float);
}

GST_START_TEST(model_changes_while_playing_and_a_bad_one_does_not)
{
  g_autoptr(GstXpuRuntime) runtime = gst_xpu_runtime_new();
  GstHarness *harness = make_harness_in(runtime, INFER);
  GstVideoInfo info = set_format(harness, GST_VIDEO_FORMAT_GRAY8, 8, 8, "");
  fail_unless_equals_int(change_model(harness, &info, "truncated", GST_MESSAGE_WARNING), RESULT_SIZE);
  g_autofree char *kept = NULL;
  g_object_get(harness->element, "model-file", &kept, NULL);
  fail_unless(g_str_has_suffix(kept, "/mixer.onnx"));
  fail_unless_equals_int(change_model(harness, &info, "identity", GST_MESSAGE_ELEMENT), 3 * 24 * 32);
  drain_harness(harness);
  g_autoptr(GstStructure) stats = gst_xpu_runtime_get_stats(runtime);
  fail_unless(count_entries(stats, "models") == 1 && find_entry(stats, "streams", "model", "identity.onnx"));
  free_harness(harness);
}
GST_END_TEST;
#endif

/* Three upright stripes, of red, green and blue in turn from @shift, with an object on each. The third is
 * small. */
static GstBuffer *make_stripes(const GstVideoInfo *info, int shift)
{
  GstBuffer *frame = make_flat_frame(info, 0);
  GstAnalyticsRelationMeta *meta = gst_buffer_add_analytics_relation_meta(frame);
  for (gsize i = 0; i < info->size / 4; i++)
    gst_buffer_memset(frame, 4 * i + (i % 60 / 20 + shift) % 3, 255, 1);
  for (int i = 0; i < 3; i++) {
    GstAnalyticsODMtd object;
    GstAnalyticsTrackingMtd track;
    gst_analytics_relation_meta_add_od_mtd(meta, g_quark_from_string(i == 1 ? "b" : "a"), i ? 20 * i : -9, -5,
                                           i ? 20 : 29, i == 2 ? 9 : 99, 1, &object);
    gst_analytics_relation_meta_add_tracking_mtd(meta, 7 + i, 0, &track);
    gst_analytics_relation_meta_set_relation(meta, GST_ANALYTICS_REL_TYPE_RELATE_TO, object.id, track.id);
  }
  return frame;
}

/* Each object's best class, or "-". */
static void expect_classes(GstHarness *harness, const char *classes)
{
  g_autoptr(GstBuffer) frame = gst_harness_pull(harness);
  GstAnalyticsRelationMeta *meta = gst_buffer_get_analytics_relation_meta(frame);
  char found[4] = "---";
  for (guint i = 0; i < 3; i++) {
    GstAnalyticsClsMtd answer;
    if (gst_analytics_relation_meta_get_direct_related(meta, 2 * i, GST_ANALYTICS_REL_TYPE_RELATE_TO,
                                                       gst_analytics_cls_mtd_get_mtd_type(),
                                                       &(gpointer){NULL}, &answer))
      found[i] = *g_quark_to_string(gst_analytics_cls_mtd_get_quark(&answer, 0));
  }
  fail_unless_equals_string(found, classes);
}

static const struct {
  const char *line, *classes[4];
  guint submissions;
} CASCADES[] = {
    {CLASSIFY, {"012", "120", "201", "012"}, 4},
    {CLASSIFY " object-class=\"x, a\" min-object-size=5", {"0--", "1--", "2--", "0--"}, 4},
    {CLASSIFY " reclassify-interval=3", {"012", "012", "012", "012"}, 2},
    {CLASSIFY " reclassify-interval=2", {"012", "012", "201", "201"}, 2},
    {CLASSIFY " object-class=x", {"---", "---", "---", "---"}, 0},
};

GST_START_TEST(second_model_looks_into_objects)
{
  g_autoptr(GstXpuRuntime) runtime = gst_xpu_runtime_new();
  g_object_set(runtime, "max-batch-size", 3, NULL);
  GstHarness *harness = make_harness_in(runtime, CASCADES[__i__].line);
  GstVideoInfo info = set_format(harness, GST_VIDEO_FORMAT_RGBx, 60, 30, "");
  for (int i = 0; i < 4; i++) {
    gst_harness_push(harness, make_stripes(&info, i));
    expect_classes(harness, CASCADES[__i__].classes[i]);
  }
  fail_unless_equals_int(counter(runtime, "submissions"), CASCADES[__i__].submissions);
  free_harness(harness);
}
GST_END_TEST;

static Suite *streams_suite(void)
{
  Suite *suite = suite_create("streams");
  TCase *cases = tcase_create("streams");
  suite_add_tcase(suite, cases);
#if HAS_TENSORS
  tcase_add_loop_test(cases, each_stream_gets_its_solo_results_whatever_the_others_do, 0, 2);
#endif
  tcase_add_test(cases, batch_waits_until_it_is_full_and_a_flush_ends_that);
  tcase_add_loop_test(cases, eos_sends_a_partial_batch, 0, 2);
  tcase_add_test(cases, waiting_frame_keeps_its_deadline_when_the_timeout_grows);
  tcase_add_test(cases, model_that_cannot_batch_runs_and_says_why);
  tcase_add_loop_test(cases, stalled_stream_holds_what_it_declared_and_catches_up_if_live, 0, 2);
  tcase_add_test(cases, every_skipped_frame_is_counted_with_its_reason);
#if HAS_TENSORS
  tcase_add_loop_test(cases, overflow_costs_no_stream_its_result, -1, 2);
  tcase_add_test(cases, model_changes_while_playing_and_a_bad_one_does_not);
#endif
  tcase_add_loop_test(cases, second_model_looks_into_objects, 0, G_N_ELEMENTS(CASCADES));
  return suite;
}

GST_CHECK_MAIN(streams)
