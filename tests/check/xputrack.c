#include "elements.h"

#include "analytics/entries.h"
#include "analytics/objects.h"

typedef enum { UNMARKED, INFERRED, SKIPPED } Mark;
enum { NO_DOG = -1000 };

static GstHarness *make_tracker(const char *more_caps)
{
  GstHarness *harness = gst_harness_new("xputrack");
  set_format(harness, GST_VIDEO_FORMAT_GRAY8, 200, 100, more_caps);
  return harness;
}

/* A negative @ms is no timestamp. */
static GstBuffer *make_frame(int ms, Mark mark, int dog_x)
{
  GstBuffer *frame = gst_buffer_new();
  GstAnalyticsODMtd dog;
  GST_BUFFER_PTS(frame) = ms < 0 ? GST_CLOCK_TIME_NONE : (GstClockTime)ms * GST_MSECOND;
  if (mark != UNMARKED)
    add_mark(frame, mark == INFERRED ? XPU_COVERAGE_FULL : XPU_COVERAGE_BETWEEN, mark == INFERRED);
  if (dog_x != NO_DOG)
    gst_analytics_relation_meta_add_od_mtd(gst_buffer_add_analytics_relation_meta(frame),
                                           g_quark_from_string("dog"), dog_x, 10, 40, 60, 0.75F, &dog);
  return frame;
}

/* Objects as "dog 0.75 x,y wxh #id; ", then tracks as "#id first-last lost; " in milliseconds. */
static char *describe(GstBuffer *frame)
{
  GstAnalyticsRelationMeta *meta = gst_buffer_get_analytics_relation_meta(frame);
  GString *text = g_string_new(NULL);
  GstAnalyticsMtd object, track;
  guint64 id, first, last;
  gboolean lost;
  for (gpointer state = NULL;
       gst_analytics_relation_meta_iterate(meta, &state, gst_analytics_od_mtd_get_mtd_type(), &object);) {
    int x, y, width, height;
    float confidence;
    gst_analytics_od_mtd_get_location(&object, &x, &y, &width, &height, &confidence);
    g_string_append_printf(text, "%s %g %d,%d %dx%d",
                           g_quark_to_string(gst_analytics_od_mtd_get_obj_type(&object)), confidence, x, y,
                           width, height);
    if (gst_analytics_relation_meta_get_direct_related(meta, object.id, GST_ANALYTICS_REL_TYPE_RELATE_TO,
                                                       gst_analytics_tracking_mtd_get_mtd_type(), NULL,
                                                       &track) &&
        gst_analytics_tracking_mtd_get_info(&track, &id, &first, &last, &lost))
      g_string_append_printf(text, " #%d", (int)id);
    g_string_append(text, "; ");
  }
  for (gpointer state = NULL; gst_analytics_relation_meta_iterate(
           meta, &state, gst_analytics_tracking_mtd_get_mtd_type(), &track);) {
    gst_analytics_tracking_mtd_get_info(&track, &id, &first, &last, &lost);
    g_string_append_printf(text, "#%d %d-%d%s; ", (int)id, (int)(first / GST_MSECOND),
                           (int)(last / GST_MSECOND), lost ? " lost" : "");
  }
  return g_string_free(text, FALSE);
}

static void expect(GstHarness *harness, GstBuffer *frame, const char *wanted)
{
  g_autoptr(GstBuffer) result = gst_harness_push_and_pull(harness, frame);
  g_autofree char *got = describe(result);
  fail_unless_equals_string(got, wanted);
}

/* At 100 pixels a second, up to x = 100 at one second. */
static void walk_dog(GstHarness *harness, gboolean timed)
{
  for (int i = 0; i <= 10; i++)
    gst_buffer_unref(gst_harness_push_and_pull(harness, make_frame(timed ? 100 * i : -1, INFERRED, 10 * i)));
}

GST_START_TEST(track_lives_and_ends_in_standard_metadata)
{
  GstHarness *harness = make_tracker("");
  g_object_set(harness->element, "min-hits", 3, "max-age", 100 * GST_MSECOND, NULL);
  expect(harness, make_frame(0, UNMARKED, 5), "dog 0.75 5,10 40x60; ");
  expect(harness, make_frame(40, UNMARKED, 6), "dog 0.75 6,10 40x60; ");
  expect(harness, make_frame(80, UNMARKED, 7), "dog 0.75 7,10 40x60 #1; #1 0-80; ");
  expect(harness, make_frame(180, UNMARKED, NO_DOG), "#1 0-80; ");
  expect(harness, make_frame(181, UNMARKED, NO_DOG), "#1 0-80 lost; ");
  g_object_set(harness->element, "min-hits", 1, "start-threshold", 0.8, NULL);
  expect(harness, make_frame(200, UNMARKED, 7), "dog 0.75 7,10 40x60; ");
  g_object_set(harness->element, "start-threshold", 0.75, NULL);
  expect(harness, make_frame(240, UNMARKED, 7), "dog 0.75 7,10 40x60 #2; #2 240-240; ");
  free_harness(harness);
}
GST_END_TEST;

GST_START_TEST(skipped_frames_get_predictions_and_empty_ones_do_not)
{
  GstHarness *harness = make_tracker("");
  walk_dog(harness, TRUE);
  expect(harness, make_frame(1030, SKIPPED, NO_DOG), "dog 0.75 103,10 40x60 #1; #1 0-1000; ");
  expect(harness, make_frame(1100, SKIPPED, 110),
         "dog 0.75 110,10 40x60 #1; #1 0-1100; "); /* a second model's */
  expect(harness, make_frame(1200, INFERRED, NO_DOG), "#1 0-1100; ");
  expect(harness, make_frame(1300, SKIPPED, NO_DOG), "#1 0-1100; ");
  expect(harness, make_frame(1400, INFERRED, 140), "dog 0.75 140,10 40x60 #1; #1 0-1400; ");
  GstBuffer *cropped = make_frame(1500, SKIPPED, NO_DOG);
  GstVideoCropMeta *crop = gst_buffer_add_video_crop_meta(cropped);
  crop->width = 180;
  crop->height = 50;
  expect(harness, cropped, "dog 0.75 150,10 30x40 #1; #1 0-1400; ");
  expect(harness, make_frame(1900, SKIPPED, NO_DOG), "dog 0.75 190,10 10x60 #1; #1 0-1400; ");
  expect(harness, make_frame(3000, SKIPPED, NO_DOG), "#1 0-1400; ");
  expect(harness, make_frame(3100, INFERRED, NO_DOG), "#1 0-1400 lost; ");
  free_harness(harness);
}
GST_END_TEST;

GST_START_TEST(object_takes_the_label_of_its_track)
{
  GstHarness *harness = make_tracker("");
  g_autoptr(GstBuffer) shared = make_frame(1100, INFERRED, NO_DOG);
  gst_analytics_relation_meta_add_od_mtd(gst_buffer_add_analytics_relation_meta(shared),
                                         g_quark_from_string("cat"), 110, 10, 40, 60, 0.5F,
                                         &(GstAnalyticsODMtd){0});
  walk_dog(harness, TRUE);
  expect(harness, gst_buffer_ref(shared), "dog 0.5 110,10 40x60 #1; #1 0-1100; ");
  g_autofree char *original = describe(shared);
  fail_unless_equals_string(original, "cat 0.5 110,10 40x60; ");
  free_harness(harness);
}
GST_END_TEST;

static GstBuffer *make_embedded_dog(int ms, int x, const float *embedding)
{
  GstBuffer *frame = make_frame(ms, INFERRED, x);
  GstAnalyticsRelationMeta *meta = gst_buffer_get_analytics_relation_meta(frame);
  GstAnalyticsMtd entry;
  xpu_embedding_add(meta, embedding, 2, &entry);
  gst_analytics_relation_meta_set_relation(meta, GST_ANALYTICS_REL_TYPE_RELATE_TO, 0, entry.id);
  return frame;
}

GST_START_TEST(embedding_within_max_distance_brings_a_track_back_until_max_absence)
{
  GstHarness *harness = make_tracker("");
  g_object_set(harness->element, "min-hits", 1, "max-distance", 0.25, "max-absence", 3 * GST_SECOND, NULL);
  expect(harness, make_embedded_dog(0, 0, (float[]){1, 0}), "dog 0.75 0,10 40x60 #1; #1 0-0; ");
  expect(harness, make_frame(1500, INFERRED, NO_DOG), "#1 0-0; ");
  expect(harness, make_embedded_dog(2000, 0, (float[]){0.6F, -0.8F}),
         "dog 0.75 0,10 40x60 #2; #1 0-0; #2 2000-2000; ");
  expect(harness, make_embedded_dog(3000, 150, (float[]){0.8F, 0.6F}),
         "dog 0.75 150,10 40x60 #1; #1 0-3000; #2 2000-2000; ");
  expect(harness, make_frame(5001, SKIPPED, NO_DOG),
         "dog 0.75 150,10 40x60 #1; #1 0-3000; #2 2000-2000 lost; ");
  free_harness(harness);
}
GST_END_TEST;

/* A red and a blue square, which meet at frame 10 and turn back. The first object is the red one. */
static GstBuffer *paint_meeting(int number)
{
  guint8(*pixels)[200][4] = g_malloc0(100 * sizeof *pixels);
  GstBuffer *frame = gst_buffer_new_wrapped(pixels, 100 * sizeof *pixels);
  GstAnalyticsRelationMeta *meta = gst_buffer_add_analytics_relation_meta(frame);
  int apart = 5 * abs(number - 10), lefts[] = {80 - apart, 80 + apart};
  GST_BUFFER_PTS(frame) = number * GST_SECOND / 25;
  for (int i = 0; i < (apart < 10 ? 1 : 2); i++) {
    gst_analytics_relation_meta_add_od_mtd(meta, g_quark_from_string("box"), lefts[i], 30, 20, 20, 1,
                                           &(GstAnalyticsODMtd){0});
    for (int at = 0; at < 20 * 20; at++)
      pixels[30 + at / 20][lefts[i] + at % 20][i ? 2 : 0] = 255;
  }
  return frame;
}

GST_START_TEST(embeddings_from_a_model_keep_the_ids_of_two_that_turn_back)
{
  const char *embedding = "xpuinfer model-file=%s/colours.onnx inference-region=roi-list decoder=embedding";
  GstHarness *embedder = make_harness_in(NULL, embedding), *tracker = make_tracker("");
  gboolean embeds = __i__;
  set_format(embedder, GST_VIDEO_FORMAT_RGBA, 200, 100, "");
  g_autoptr(GstBuffer) last = NULL;
  for (int i = 0; i <= 20; i++) {
    gst_clear_buffer(&last);
    last = gst_harness_push_and_pull(tracker, embeds ? gst_harness_push_and_pull(embedder, paint_meeting(i))
                                                     : paint_meeting(i));
  }
  g_auto(XpuObjects) objects = xpu_objects_read(last, XPU_READ_PARTS);
  fail_unless_equals_uint64(objects.items[0].track, embeds ? 1 : 2);
  fail_unless_equals_uint64(objects.items[1].track, embeds ? 2 : 1);
  free_harness(embedder);
  free_harness(tracker);
}
GST_END_TEST;

GST_START_TEST(frames_without_timestamps_follow_the_frame_rate)
{
  GstHarness *harness = make_tracker(",framerate=10/1");
  walk_dog(harness, FALSE);
  expect(harness, make_frame(-1, SKIPPED, NO_DOG), "dog 0.75 110,10 40x60 #1; #1 0-1000; ");
  free_harness(harness);
}
GST_END_TEST;

GST_START_TEST(tracks_follow_a_change_of_size_and_memory)
{
  GstHarness *harness = make_tracker("");
  walk_dog(harness, TRUE);
  gst_harness_set_src_caps_str(
      harness, "video/x-raw(memory:DMABuf),format=DMA_DRM,drm-format=NV12,width=400,height=50");
  expect(harness, make_frame(1100, SKIPPED, NO_DOG), "dog 0.75 220,5 80x30 #1; #1 0-1000; ");
  free_harness(harness);
}
GST_END_TEST;

GST_START_TEST(flush_and_new_stream_drop_tracks_and_reuse_no_id)
{
  GstHarness *harness = make_tracker("");
  GstSegment segment;
  gst_segment_init(&segment, GST_FORMAT_TIME);
  segment.start = GST_SECOND;
  walk_dog(harness, TRUE);
  gst_harness_push_event(harness, gst_event_new_flush_start());
  gst_harness_push_event(harness, gst_event_new_flush_stop(TRUE));
  gst_harness_push_event(harness, gst_event_new_segment(&segment));
  expect(harness, make_frame(2100, INFERRED, 110), "dog 0.75 110,10 40x60; ");
  expect(harness, make_frame(2200, INFERRED, 120), "dog 0.75 120,10 40x60 #2; #2 1100-1200; ");
  gst_harness_push_event(harness, gst_event_new_stream_start("another"));
  expect(harness, make_frame(2300, SKIPPED, NO_DOG), "");
  free_harness(harness);
}
GST_END_TEST;

GST_START_TEST(shared_frame_is_left_alone_and_its_pixels_are_not_copied)
{
  GstHarness *harness = make_tracker("");
  g_object_set(harness->element, "min-hits", 1, NULL);
  g_autoptr(GstBuffer) shared = make_frame(0, INFERRED, 5);
  gst_buffer_append_memory(shared, gst_allocator_alloc(NULL, 20000, NULL));
#if HAS_TENSORS
  GstTensor *tensor =
      gst_tensor_new_simple(1, GST_TENSOR_DATA_TYPE_FLOAT32, gst_buffer_new_memdup(&(float){7}, 4),
                            GST_TENSOR_DIM_ORDER_ROW_MAJOR, 1, (gsize[]){1});
  gst_tensor_meta_set(gst_buffer_add_tensor_meta(shared), 1, g_memdup2(&tensor, sizeof tensor));
#endif
  g_autoptr(GstBuffer) result = gst_harness_push_and_pull(harness, gst_buffer_ref(shared));
#if HAS_TENSORS
  g_autofree float *kept = read_tensor(result, 1);
  fail_unless(*kept == 7);
#endif
  g_autofree char *before = describe(shared), *after = describe(result);
  fail_unless_equals_string(before, "dog 0.75 5,10 40x60; ");
  fail_unless_equals_string(after, "dog 0.75 5,10 40x60 #1; #1 0-0; ");
  fail_unless(gst_buffer_peek_memory(shared, 0) == gst_buffer_peek_memory(result, 0));
  free_harness(harness);
}
GST_END_TEST;

GST_START_TEST(downstream_decides_the_allocation)
{
  GstHarness *harness = make_tracker("");
  g_autoptr(GstCaps) caps = gst_pad_get_current_caps(harness->srcpad);
  g_autoptr(GstQuery) query = gst_query_new_allocation(caps, TRUE);
  gst_harness_add_propose_allocation_meta(harness, GST_VIDEO_META_API_TYPE, NULL);
  fail_unless(gst_pad_peer_query(harness->srcpad, query));
  fail_unless(gst_query_find_allocation_meta(query, GST_VIDEO_META_API_TYPE, NULL));
  free_harness(harness);
}
GST_END_TEST;

static Suite *xputrack_suite(void)
{
  Suite *suite = suite_create("xputrack");
  TCase *cases = tcase_create("xputrack");
  suite_add_tcase(suite, cases);
  tcase_add_test(cases, track_lives_and_ends_in_standard_metadata);
  tcase_add_test(cases, skipped_frames_get_predictions_and_empty_ones_do_not);
  tcase_add_test(cases, object_takes_the_label_of_its_track);
  tcase_add_test(cases, embedding_within_max_distance_brings_a_track_back_until_max_absence);
  tcase_add_loop_test(cases, embeddings_from_a_model_keep_the_ids_of_two_that_turn_back, 0, 2);
  tcase_add_test(cases, frames_without_timestamps_follow_the_frame_rate);
  tcase_add_test(cases, tracks_follow_a_change_of_size_and_memory);
  tcase_add_test(cases, flush_and_new_stream_drop_tracks_and_reuse_no_id);
  tcase_add_test(cases, shared_frame_is_left_alone_and_its_pixels_are_not_copied);
  tcase_add_test(cases, downstream_decides_the_allocation);
  return suite;
}

GST_CHECK_MAIN(xputrack)
